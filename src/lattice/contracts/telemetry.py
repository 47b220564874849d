"""What the runtime tells telemetry, beside its events."""

from contextlib import AbstractContextManager, nullcontext

from lattice.contracts.events import Event
from lattice.contracts.journal import RunRecord
from lattice.lir.diagnostics import Report

_NOTHING = nullcontext()


class Telemetry:
    """As it stands, it is off."""

    is_on = False

    def verified(self, workflow: str, program: str | None, report: Report, began: float) -> None:
        """A check has just ended. `program` is the hash of what it linked."""

    def run_entered(self, run: RunRecord, *, trace: str | None, is_resumed: bool) -> str | None:
        """Gives a W3C `traceparent`. The journal keeps the first, and a resume brings it back."""
        return None

    def observe(self, event: Event) -> None: ...

    def run_left(self, run_id: str) -> None:
        """This process has stopped driving the run, for whatever reason."""

    def performing(self, run_id: str, step: str) -> AbstractContextManager[object]:
        """Around an effect, so that a tool's own spans and logs fall under its step."""
        return _NOTHING

    def span(self, name: str) -> AbstractContextManager[object]:
        """Around work that takes several runs, such as planning. They then share its trace."""
        return _NOTHING

    async def flush(self) -> None: ...
