"""The hooks through which the runtime reports to telemetry."""

from contextlib import AbstractContextManager, nullcontext

from lattice.contracts.events import Event
from lattice.contracts.runs import RunRecord
from lattice.lir.diagnostics import Report

_NOTHING = nullcontext()


class Telemetry:
    """The hooks that the runtime calls. This base class does nothing, for when telemetry is off."""

    is_on = False

    def verified(self, workflow: str, program: str | None, report: Report, began: float) -> None:
        """Report a check that has just ended. `program` is the hash of what it linked."""

    def run_entered(self, run: RunRecord, *, trace: str | None, is_resumed: bool) -> str | None:
        """Report that a run begins or resumes, and return its W3C `traceparent`.

        The journal keeps the first one, and a resume passes it back as `trace`.
        """
        return None

    def observe(self, event: Event) -> None: ...

    def run_left(self, run_id: str) -> None:
        """Report that this process has stopped driving the run, for whatever reason."""

    def performing(self, run_id: str, step: str) -> AbstractContextManager[object]:
        """Wrap an effect, so that a tool's own spans and logs fall under its step."""
        return _NOTHING

    def span(self, name: str) -> AbstractContextManager[object]:
        """Wrap work that takes several runs, such as planning, so that they share a trace."""
        return _NOTHING

    async def flush(self) -> None: ...
