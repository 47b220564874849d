"""The protocol that every journal meets.

Events are the record. The other rows are what must be found, or decided between processes,
without reading them: who owns a run, which requests are open, which calls were made.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from lattice.contracts.access_tokens import AccessTokens
from lattice.contracts.arrivals import Triggers
from lattice.contracts.batches import Batches
from lattice.contracts.holds import Holds
from lattice.contracts.ledger import Ledger
from lattice.contracts.mailbox import Requests
from lattice.contracts.memory import MemoryStore
from lattice.contracts.notifications import Notifications
from lattice.contracts.originals import Originals
from lattice.contracts.outbox import Outbox
from lattice.contracts.rate_limits import Limits
from lattice.contracts.routers import Routers
from lattice.contracts.runs import Runs
from lattice.contracts.search import SearchIndex
from lattice.contracts.signals import Signals
from lattice.contracts.tallies import Tallies
from lattice.lir.values import Json

UNREACHABLE, NOT_OWNER = "unreachable", "not_owner"
"""Codes of `JournalError`: the database is out of reach; another writer has had the run."""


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
    def search_index(self) -> SearchIndex: ...
    @property
    def tallies(self) -> Tallies: ...
    @property
    def requests(self) -> Requests: ...
    @property
    def ledger(self) -> Ledger: ...
    @property
    def batches(self) -> Batches: ...
    @property
    def originals(self) -> Originals: ...
    @property
    def signals(self) -> Signals: ...
    @property
    def memory(self) -> MemoryStore: ...
    @property
    def routers(self) -> Routers: ...
    @property
    def triggers(self) -> Triggers: ...
    @property
    def notifications(self) -> Notifications: ...
    @property
    def access_tokens(self) -> AccessTokens: ...
    @property
    def holds(self) -> Holds: ...

    def transaction(
        self, *, durable: bool = False, run_id: str | None = None
    ) -> AbstractContextManager[None]:
        """Commit the block whole or not at all. If `durable`, it outlasts a power cut.

        Until it ends, nobody else changes what it has learned from these. Transactions that keep
        to their order, and admit one run each, never wait for each other in a circle:

        1. `triggers.arrival`; then of `batches`: `with_identity`,
           then `save` or `cancel`, and `run_of`
        2. `runs.with_key`
        3. one `signals.lock`, then `requests.answer` and asking to cancel, for any number of runs
        4. the run `run_id`: its owner, its mailbox, and whether it must cancel
        5. `routers.reward`, then `batches.spend` within caps, then `ledger.lock`

        It must not pause for more than a moment, or a shared journal ends it.
        """

    def commit_each(
        self, works: Sequence[Callable[[], object]], *, durable: bool = False
    ) -> list[Exception | None]:
        """Commit each piece of work whole or not at all, and return what each raised."""

    def sync(self) -> None:
        """Make all that has been committed durable."""

    def mark_in_use(self) -> None:
        """Keep the journal from being restored until it is closed, as owning a run does."""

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
