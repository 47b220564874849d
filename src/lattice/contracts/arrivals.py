"""What the journal keeps of triggers: each one's state and lease, and every arrival."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias

from lattice.lir.values import Json, digest

ArrivalState: TypeAlias = Literal["started", "signalled", "skipped", "waiting", "unreadable"]
HELD: tuple[ArrivalState, ...] = ("waiting", "unreadable")
"""An arrival in these states may yet start: its workflow is not ready, or cannot take it."""


def stored_key(key: str) -> str:
    """Return the hash under which the journal keeps a source's key."""
    return digest(key)[:32]


class Answer(NamedTuple):
    """The event that a mail is, if the run that it replies to waits for it."""

    run_id: str
    event: str
    key: str


@dataclass(frozen=True, slots=True)
class Payload:
    """What an arrival brings. It is read as `lattice run --input` reads a file of this name."""

    file_name: str
    content: bytes
    offered: dict[str, Json] | None = None
    """More fields for a single run's input. Each is given only if the workflow declares it."""
    is_request: bool = False
    """A JSON object is a new request, whose calls are made even if an equal one made them."""
    answers: Answer | None = None
    unanswerable: dict[str, str] = field(default_factory=dict)
    """As in `Origin`."""


@dataclass(frozen=True, slots=True)
class ArrivalRecord:
    """One arrival, and what became of it. It outlives its run, so that it is never new again."""

    trigger: str
    key: str
    """The `stored_key` of what the source knows it by."""
    at: float
    label: str
    """What people call it, such as a file's name or a mail's subject."""
    state: ArrivalState
    run_id: str | None = None
    batch_id: str | None = None
    note: str | None = None
    """Why it was held or skipped, or what reading it warned of."""

    def to_json(self) -> dict[str, Json]:
        return {name: value for name, value in asdict(self).items() if name != "trigger"}


@dataclass(frozen=True, slots=True)
class TriggerState:
    """A trigger's position in its source, and its health."""

    name: str
    cursor: Json = None
    failures: int = 0
    """How many times in a row it has failed. It is not 0 again while an arrival is held."""
    failing_since: float | None = None
    last_error: str | None = None
    """It stays after the trigger has recovered."""
    last_error_at: float | None = None
    held: int = 0
    """How many of its arrivals have yet to start."""


class Triggers(Protocol):
    """The store of triggers' states and arrivals."""

    def state(self, name: str) -> TriggerState: ...

    def failing(self) -> list[TriggerState]:
        """Return the triggers whose `failures` is not 0."""

    def claim(self, name: str) -> bool:
        """Take or keep the lease to poll. Return False if another live process has it."""

    def is_claimed(self, name: str) -> bool:
        """Tell whether any live process has the lease."""

    def advance(self, name: str, cursor: Json) -> None:
        """Store the cursor. Fail with NOT_OWNER if this journal has lost the lease."""

    def fail(self, name: str, error: str, at: float, *, counts: bool = True) -> None:
        """Store an error and add one to the failures. One that does not count hides none."""

    def recover(self, name: str) -> None:
        """Set the failures to 0."""

    def arrival(self, name: str, key: str) -> ArrivalRecord | None:
        """Return an arrival. In a transaction, nobody else records it until that ends."""

    def record(self, arrival: ArrivalRecord, payload: Payload | None = None) -> None:
        """Store an arrival, or replace it. A payload is kept until the arrival is not held."""

    def has_started(self, target: str) -> bool:
        """Tell whether an arrival started this batch or single run, or was a reply to it."""

    def payload(self, name: str, key: str) -> Payload | None: ...

    def latest(self, name: str, limit: int) -> list[ArrivalRecord]:
        """Return the newest arrivals, newest first."""

    def held(
        self, name: str, limit: int, after: ArrivalRecord | None = None
    ) -> list[ArrivalRecord]:
        """Return a page of the held arrivals, oldest first."""

    def marks(self, name: str) -> dict[str, str]:
        """Return each mark with its arrival's key. A mark tells a source what it need not read."""

    def mark(self, name: str, mark: str, key: str) -> None: ...

    def unmark(self, name: str, marks: Collection[str]) -> None:
        """Delete marks, and each unreadable arrival that is then left with none."""
