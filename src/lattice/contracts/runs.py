"""A run's row and events, as a journal stores and finds them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Generic, NamedTuple, Protocol, TypeVar

from lattice.contracts.events import Event, Status
from lattice.contracts.ledger import Origin
from lattice.lir.values import Json

FINISHED: frozenset[Status] = frozenset({"completed", "repeat", "failed", "cancelled"})
UNFINISHED: frozenset[Status] = frozenset({"running", "waiting", "in_doubt"})

_T = TypeVar("_T")


class Page(NamedTuple, Generic[_T]):
    """One page of a listing."""

    items: list[_T]
    next: int | None
    """The cursor of the page after this one, if there is one."""


@dataclass(slots=True)
class Totals:
    """What a run has used. A call counts at its maximum until its usage comes back."""

    nanos: int = 0
    tokens: int = 0
    model_calls: int = 0
    unpriced_calls: int = 0
    repairs: int = 0
    escalations: int = 0
    unreported_calls: int = 0
    """The calls whose cost still counts at its maximum, so that `nanos` is only an upper bound."""

    def counts(self) -> tuple[int, ...]:
        """Return the fields in their order."""
        counts: tuple[int, ...] = _COUNTS(self)
        return counts


_COUNTS = attrgetter(*(each.name for each in fields(Totals)))


@dataclass(slots=True)
class RunRecord:
    """A run's row: what it runs, on which input, and where it stands."""

    run_id: str
    workflow: str
    program: str
    input: Json
    started_at: float
    config: str | None = None
    key: str | None = None
    status: Status = "running"
    outcome: dict[str, Json] | None = None
    totals: Totals = field(default_factory=Totals)
    batch_id: str | None = None
    forked_from: str | None = None
    allow_effects: bool = True
    max_nanos: int | None = None
    max_tokens: int | None = None
    reservations: int = 0
    """Calls under way that may yet give some of their cost back. It is saved, but read as 0."""
    origin: Origin | None = None
    """None for a run whose input was given singly, or that can repeat nothing."""
    repeat_of: str | None = None
    """The run that had made a call which this one therefore did not make."""
    version: int = field(default=0, compare=False)
    """How many events the run had when this was read. It is never saved."""


@dataclass(frozen=True, slots=True)
class RunFilter:
    """The conditions of a search for runs. A run must meet all that are set."""

    workflow: str | None = None
    statuses: Collection[str] = ()
    """Here a `running` run with no live owner counts as `interrupted`, unless workers have it."""
    batch_id: str | None = None
    id_prefix: str | None = None
    text: str | None = None
    """Words that must all be in the id, workflow, key, input, outcome or the cells of its row."""


class Runs(Protocol):
    """The table of runs, and their events."""

    def add(self, run: RunRecord, events: Sequence[Event] = ()) -> None:
        """Store a new run, owned by this journal, with its first events."""

    def get(self, run_id: str, earlier: RunRecord | None = None) -> RunRecord | None:
        """Return the run with this id. An `earlier` record of it saves reading its input."""

    def starting_with(self, prefix: str, limit: int) -> list[str]:
        """Return the ids of up to `limit` runs that begin with this prefix."""

    def with_key(self, workflow: str, key: str) -> RunRecord | None:
        """Return the latest run with this key."""

    def set_origin(self, run_id: str, origin: Origin) -> None:
        """Give its origin to a run from before the ledger."""

    def latest(
        self,
        limit: int | None,
        workflow: str | None = None,
        statuses: Collection[str] = (),
    ) -> Iterator[RunRecord]:
        """Yield the newest runs that match, oldest first."""

    def ids(self) -> list[str]:
        """Return the id of every run, oldest first."""

    def search(self, wanted: RunFilter, limit: int, cursor: int | None = None) -> Page[RunRecord]:
        """Return a page of the runs that match, newest first."""

    def counts(self, workflow: str | None = None, since: float | None = None) -> dict[Status, int]:
        """Count, by status, the runs that began since then."""

    def running(self, run_ids: Collection[str]) -> set[str]:
        """Return those of these runs whose status is `running`."""

    def unfinished(self, statuses: Collection[Status] = UNFINISHED) -> list[str]:
        """Return the ids of the runs that have these statuses, oldest first."""

    def claim(self, run_id: str, force: bool = False) -> bool:
        """Become the run's one writer. Return False if a live one has it, unless `force` is set."""

    def is_owned(self, run_id: str) -> bool:
        """Tell whether any live process is the run's writer."""

    def is_released(self, run_id: str) -> bool:
        """Tell whether the run's last writer let go of it, as one that died did not."""

    def holds(self, run_id: str) -> bool:
        """Tell whether this journal is still the run's writer."""

    def save(self, run: RunRecord, events: Sequence[Event], *, releases: bool = False) -> None:
        """Append the events, numbered without a gap, and store the run's status, outcome,
        totals and caps. Only the run's owner may, and only where the stored events leave off:
        otherwise the transaction fails with NOT_OWNER. With `releases`, also let go of the run."""

    def release(self, run_id: str) -> None:
        """Stop being the run's writer."""

    def events(self, run_id: str, after: int = -1) -> Iterator[Event]:
        """Yield the run's events in order, from the one after number `after`."""

    def ask_to_cancel(self, run_id: str) -> bool:
        """Mark the run for cancelling, and return False if it has already ended."""

    def ask_batch_to_cancel(self, batch_id: str) -> list[str]:
        """Mark a batch's runs for cancelling, and return those that had not ended."""

    def must_cancel(self, run_id: str) -> bool:
        """Tell whether the run has been marked for cancelling."""
