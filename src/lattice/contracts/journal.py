"""What a journal stores, and the protocol that every store meets.

Events are the record. The other rows are what must be found, or decided between processes,
without reading them: who owns a run, which requests are open, which calls were made.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

from lattice.contracts.events import Event
from lattice.contracts.events import Status as Status
from lattice.contracts.ledger import Ledger, Origin
from lattice.contracts.memory import MemoryStore
from lattice.contracts.originals import Originals
from lattice.lir.values import Json

FINISHED: frozenset[Status] = frozenset({"completed", "repeat", "failed", "cancelled"})
UNFINISHED: frozenset[Status] = frozenset({"running", "waiting", "in_doubt"})
UNREACHABLE, NOT_OWNER = "unreachable", "not_owner"
"""Codes of `JournalError`: the database is out of reach; another writer has had the run."""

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


@dataclass(frozen=True, slots=True)
class RunFilter:
    """The conditions of a search for runs. A run must meet all that are set."""

    workflow: str | None = None
    statuses: Collection[str] = ()
    """Here a `running` run with no live owner counts as `interrupted`, unless workers have it."""
    batch_id: str | None = None
    id_prefix: str | None = None
    text: str | None = None
    """In the id, workflow, key, input or outcome, whatever the case of its ASCII letters.
    Only the start of a large input is searched, and none of a large outcome."""


@dataclass(slots=True)
class RequestRecord:
    """A question for a person, and the mailbox for its one answer."""

    request_id: str
    run_id: str
    workflow: str
    step: str
    attempt: int
    asked: dict[str, Json]
    opened_at: float
    deadline: float | None = None
    state: Literal["open", "answered", "closed", "learned"] = "open"
    """Answered until the run has taken the answer in; then closed, as a withdrawn one is."""
    answer: dict[str, Json] | None = None
    answered_by: str | None = None
    answered_at: float | None = None


@dataclass(slots=True)
class BatchRecord:
    """A batch's row: one workflow, run on each row of one file."""

    batch_id: str
    identity: str
    """A hash of the program and of the file as it was read, then one of the models and tools."""
    workflow: str
    program: str
    source: str
    columns: list[str]
    started_at: float
    config: str | None = None
    wanted: int = 0
    """How many rows were asked for. `stored` is less only if storing them was interrupted."""
    stored: int = 0
    max_nanos: int | None = None
    max_tokens: int | None = None
    again: int = 0
    """As in `Origin`."""


@dataclass(frozen=True, slots=True)
class RowRecord:
    """One row of a batch's file, with its input or its error, and its run once that begins."""

    number: int
    where: str
    cells: dict[str, Json]
    input: Json
    content_hash: str | None = None
    """Of the bytes, if the row is a document."""
    error: str | None = None
    run_id: str | None = None
    is_repeat: bool = False
    """Its run is an earlier row's, which it got by the workflow's key."""


@dataclass(frozen=True, slots=True)
class DecisionRecord:
    """A router's choice of an agent, which may be rewarded once."""

    decision_id: str
    router: str
    at: float
    agent: str
    features: bytes
    estimates: dict[str, float]


class Reward(NamedTuple):
    """The reward for one of a router's decisions."""

    number: int
    """Counts its router's rewards from 1, with no gap."""
    agent: str
    features: bytes
    reward: float


class Spent(NamedTuple):
    """What a batch has used so far."""

    nanos: int
    tokens: int
    has_unpriced_calls: bool


class RateLimit(NamedTuple):
    """At most this many requests and tokens in any `window` seconds."""

    requests: int | None
    tokens: int | None
    window: float
    burst: float
    """Requests are spread over the window, and may run this many seconds ahead."""


class OutboxEntry(NamedTuple):
    """A run or a batch that the workers must be told of."""

    target: str
    """The id of a run or a batch."""
    version: int
    order: dict[str, Json] | None


class Runs(Protocol):
    """The table of runs, and their events."""

    def add(self, run: RunRecord) -> None:
        """Store a new run, owned by this journal."""

    def get(self, run_id: str) -> RunRecord | None:
        """Return the run with this id."""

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

    def changed(self, since: float) -> list[tuple[str, str, int]]:
        """Return the id, workflow and event count of each run written since, oldest first."""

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

    def save(self, run: RunRecord, events: Sequence[Event]) -> None:
        """Append the events, numbered without a gap, and store the run's status, outcome,
        totals and caps. Only the run's owner may, and only where the stored events leave off:
        otherwise the transaction fails with NOT_OWNER."""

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


class Requests(Protocol):
    """The mailbox: requests to people, and their answers."""

    def add(self, request: RequestRecord) -> None:
        """Store a request, unless it is there already."""

    def get(self, request_id: str) -> RequestRecord | None: ...

    def open(
        self, workflow: str | None = None, run_id: str | None = None, after: str | None = None
    ) -> Iterator[RequestRecord]:
        """Yield the open requests, oldest first. `after` need not still be open."""

    def open_counts(self) -> dict[str, int]:
        """Count the open requests by workflow."""

    def overdue(self, now: float) -> list[RequestRecord]:
        """Return the open requests whose deadline has passed."""

    def answer(self, request_id: str, answer: dict[str, Json], by: str | None, at: float) -> bool:
        """Store an answer and make its run `running`. Return False unless it was open."""

    def answered(self, run_id: str) -> list[RequestRecord]:
        """Return the answers that the run has yet to take in, in the order that they came."""

    def starting_with(self, prefix: str) -> list[str]:
        """Return the ids that begin with this prefix, whatever their requests' state."""

    def closed(self, run_id: str) -> list[RequestRecord]:
        """Return the run's closed requests, learned or not."""

    def close(self, request_id: str) -> None:
        """Close a request whose answer the run has taken in, or no longer needs."""

    def unlearned(self, workflow: str | None = None) -> list[RequestRecord]:
        """Return the corrections that runs have taken in, and that are not marked as learned."""

    def mark_learned(self, request_ids: Collection[str]) -> None: ...


class Batches(Protocol):
    """The table of batches, and their rows."""

    def save(self, batch: BatchRecord) -> None: ...

    def get(self, batch_id: str) -> BatchRecord | None: ...

    def with_identity(self, identity: str) -> BatchRecord | None:
        """Return the latest batch whose identity starts with this hash."""

    def search(
        self, workflow: str | None, limit: int, cursor: int | None = None
    ) -> Page[BatchRecord]:
        """Return a page of batches, newest first."""

    def counts(self, batch_id: str) -> dict[Status | None, int]:
        """Count a batch's rows by their runs' status. None counts those that have not begun."""

    def with_unstarted_rows(self) -> list[BatchRecord]: ...

    def add_rows(self, batch_id: str, rows: Sequence[RowRecord]) -> None:
        """Store rows, leaving any that is there already as it is."""

    def rows(self, batch_id: str, after: int = -1, *, page_size: int = 64) -> Iterator[RowRecord]:
        """Yield the rows numbered above `after`, in order, reading a page at a time."""

    def failed_rows(self, batch_id: str, after: int = -1) -> Iterator[tuple[int, str]]:
        """Yield the number and run of each row above `after` whose own run has failed."""

    def cancel(self, batch_id: str) -> None:
        """Mark the rows that are stored now, and give up on storing any more."""

    def is_cancelled(self, batch_id: str, number: int) -> bool: ...

    def run_of(self, batch_id: str, number: int) -> str | None: ...

    def set_run(self, batch_id: str, number: int, run_id: str, is_repeat: bool = False) -> None: ...

    def replace_run(self, run_id: str, heir: str) -> None:
        """Give the rows that have one run to the run that has taken over from it."""

    def spend(self, batch_id: str, nanos: int, tokens: int, *, within_caps: bool) -> bool:
        """Add to the batch's spending atomically, or return False if that would pass a cap."""

    def spent(self, batch_id: str) -> Spent: ...

    def is_reserved_elsewhere(self, batch_id: str) -> bool:
        """Tell whether another live writer has a run of it with `reservations`."""


class Routers(Protocol):
    """The state of each router: its latest snapshot, and the rewards that came after it."""

    def add(self, decision: DecisionRecord) -> None: ...

    def reward(self, decision_id: str, reward: float, router: str | None = None) -> bool:
        """Reward a decision. Return False if it is unknown, rewarded, or another router's."""

    def rewards(self, router: str, after: int) -> list[Reward]:
        """Return the rewards after this number, in order, but none that the snapshot holds."""

    def snapshot(self, router: str, after: int) -> tuple[int, bytes] | None:
        """Return the snapshot's number of rewards and content, if it holds over `after`."""

    def put_snapshot(self, router: str, number: int, content: bytes) -> None:
        """Store a snapshot, unless a later one is there."""


class Outbox(Protocol):
    """The runs and batches that workers must be told of, each once.

    An answer, or asking to cancel, puts its run here by itself.
    """

    def put(self, target: str, order: dict[str, Json] | None = None) -> None:
        """Add an entry or give it a new version. It can be taken at once."""

    def put_runs(self, run_ids: Sequence[str]) -> None:
        """Add an entry for each of these runs, which the current transaction has changed."""

    def take(self, limit: int, hide_seconds: float) -> list[OutboxEntry]:
        """Return the oldest entries, and hide them from other takers for that long."""

    def done(self, posted: Sequence[OutboxEntry]) -> None:
        """Forget those that have not been put again since."""


class Limits(Protocol):
    """Each model's rate limits, kept by all who share the journal."""

    def take_turn(self, model: str, tokens: int, pace: RateLimit) -> tuple[float, int]:
        """Return the seconds to wait before asking again; or 0, and the request's ticket."""

    def recount(self, model: str, ticket: int, more_tokens: int) -> None:
        """Correct the tokens that were counted for a ticket."""

    def hold(self, model: str, seconds: float) -> None:
        """Stop all requests to the model for this long."""

    def held_for(self, model: str) -> float:
        """Return the seconds left of a hold. It may be a second late to learn of one."""


class Journal(Protocol):
    """The durable store of runs and of all that they share.

    Every method may raise `JournalError`, and then has changed nothing.
    The exception is UNREACHABLE, which may come between a commit and the word that it was made.
    """

    @property
    def is_shared(self) -> bool:
        """Whether other machines can reach it."""

    @property
    def outbox(self) -> Outbox | None:
        """The outbox, or None unless workers take the runs."""

    @property
    def limits(self) -> Limits | None:
        """The shared rate limits, or None unless the journal is shared."""

    @property
    def runs(self) -> Runs: ...
    @property
    def requests(self) -> Requests: ...
    @property
    def ledger(self) -> Ledger: ...
    @property
    def batches(self) -> Batches: ...
    @property
    def originals(self) -> Originals: ...
    @property
    def memory(self) -> MemoryStore: ...
    @property
    def routers(self) -> Routers: ...

    def transaction(
        self, *, durable: bool = False, run_id: str | None = None
    ) -> AbstractContextManager[None]:
        """Commit the block whole or not at all. If `durable`, it outlasts a power cut.

        Until it ends, nobody else changes what it has learned from these. Transactions that keep
        to their order, and admit one run each, never wait for each other in a circle:

        1. of `batches`: `with_identity`, then `save` or `cancel`, and `run_of`
        2. `runs.with_key`
        3. `requests.answer`, and asking to cancel, for any number of runs
        4. the run `run_id`: its owner, its mailbox, and whether it must cancel
        5. `routers.reward`, then `batches.spend` within caps, then `ledger.lock`

        It must not pause for more than a moment, or a shared journal ends it.
        """

    def sync(self) -> None:
        """Make all that has been committed durable."""

    def has_program(self, digest: str) -> bool: ...

    def put_program(self, digest: str, document: dict[str, Json]) -> None: ...

    def get_program(self, digest: str) -> dict[str, Json]: ...

    def prune(self, before: float, kept: Collection[str] = ()) -> int:
        """Delete runs that ended before this time, and say how many. The ledger stays,
        as do memory and what routers have learned.

        A batch goes whole or not at all, and a run stays while a fork of it does. The runs in
        `kept` stay, though their batches may go.
        """

    def close(self) -> None: ...
