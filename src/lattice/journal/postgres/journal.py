"""`PostgresJournal`, and the few tables that behave differently with many writers."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from lattice.contracts.events import Event
from lattice.contracts.outbox import Outbox
from lattice.contracts.runs import RunRecord
from lattice.journal.packing import Packer
from lattice.journal.postgres import transfer
from lattice.journal.postgres.address import PostgresUrl
from lattice.journal.postgres.database import PostgresDatabase
from lattice.journal.postgres.leases import Leases
from lattice.journal.postgres.limits import PostgresLimits
from lattice.journal.postgres.migrations import bring_up_to_date
from lattice.journal.postgres.outbox import PostgresOutbox
from lattice.journal.postgres.pieces import RunPieces
from lattice.journal.postgres.search_index import PostgresSearchIndex
from lattice.journal.sql import SqlJournal
from lattice.journal.sql.batches import SqlBatches
from lattice.journal.sql.runs import SqlRuns
from lattice.journal.sql.unread import BY_ALL
from lattice.journal.sqlite import SqliteJournal

_MAY_PAUSE = "SET LOCAL idle_in_transaction_session_timeout = 0"

_CLAIM = f"""
UPDATE runs SET owner = ?1, reservations = 0, unread = {BY_ALL}
WHERE run_id = ?2 AND (?3 OR owner IS NULL OR owner = ?1 OR NOT is_alive(owner)) RETURNING id"""

_SPENT = """
SELECT coalesce(sum(nanos), 0)::bigint AS nanos, coalesce(sum(tokens), 0)::bigint AS tokens
FROM spending WHERE batch_id = ?1"""
_LOCK_IF_CAPPED = """
SELECT pg_advisory_xact_lock(hashtextextended(batch_id, 0)) FROM batches
WHERE batch_id = ? AND coalesce(max_nanos, max_tokens) IS NOT NULL"""
_SPEND = f"""
INSERT INTO spending SELECT batch_id, pg_backend_pid(), ?2, ?3 FROM batches
WHERE batch_id = ?1 AND (NOT ?4 OR coalesce(max_nanos, max_tokens) IS NULL OR (
    SELECT coalesce(nanos + ?2 <= max_nanos, TRUE) AND coalesce(tokens + ?3 <= max_tokens, TRUE)
    FROM ({_SPENT}) AS spent
))
ON CONFLICT (batch_id, connection)
DO UPDATE SET nanos = spending.nanos + ?2, tokens = spending.tokens + ?3"""


class PostgresJournal(SqlJournal):
    """The journal in PostgreSQL, with leases, an outbox and shared rate limits."""

    is_shared = True

    def __init__(self, address: PostgresUrl, *, with_outbox: bool = False) -> None:
        self.database = database = PostgresDatabase(address)
        try:
            bring_up_to_date(database)
        except BaseException:
            database.close()
            raise
        self._leases = Leases(database)
        self._is_exclusive = False
        self.outbox = PostgresOutbox(database) if with_outbox else None
        self.limits = PostgresLimits(database)
        runs = _Runs(database, self._leases, self.outbox)
        super().__init__(database, runs, _Batches(database, runs, self._leases), self._leases)

    def sync(self) -> None:
        """Do nothing, since every commit was durable."""

    def snapshot(self, path: Path) -> None:
        with closing(SqliteJournal(path)) as copy, copy.transaction(), self.transaction():
            if not self._is_exclusive:
                self.database.write("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            self.database.write(_MAY_PAUSE)
            transfer.dump(self, copy)

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        with self.transaction():
            self._require_no_lease()  # First with no lock, which would hold up those using it.
            self.database.write(_MAY_PAUSE)
            self.database.write(f"LOCK leases, {', '.join(transfer.TABLES)} IN EXCLUSIVE MODE")
            self._require_no_lease()
            self._is_exclusive = True
            try:
                yield
            finally:
                self._is_exclusive = False

    def replace_with(self, source: SqlJournal) -> None:
        assert isinstance(source, SqliteJournal)
        self.database.write(f"TRUNCATE outbox, {', '.join(transfer.TABLES + transfer.DERIVED)}")
        transfer.load(source, self, self.database)

    def compact(self) -> None:
        for table in ("events", "pieces"):  # An interrupted `prune` leaves some.
            self._drop_orphans(table, "run", "runs.id")
        for table in transfer.TABLES:  # The planner's statistics hold samples of values too.
            self.database.vacuum(table)

    def prune(self, before: float, kept: Collection[str] = ()) -> int:
        pruned = super().prune(before, kept)
        self._drop_orphans("pieces", "run", "runs.id")
        self._drop_orphans("spending", "batch_id", "batches.batch_id")
        self._leases.prune()
        return pruned

    def close(self) -> None:
        self._leases.close()
        self.database.close()

    def _require_no_lease(self) -> None:
        if self.database.value("SELECT 1 FROM leases WHERE is_alive(owner) LIMIT 1"):
            raise self.in_use(self.database.name)


class _Runs(SqlRuns):
    """Runs, with their numbers and pieces cached so that saving one asks the server nothing."""

    _database: PostgresDatabase

    def __init__(self, database: PostgresDatabase, leases: Leases, outbox: Outbox | None) -> None:
        super().__init__(database, leases, PostgresSearchIndex(database), outbox)
        self._mine: dict[str, RunPieces] = {}

    def claim(self, run_id: str, force: bool = False) -> bool:
        if (number := self._database.value(_CLAIM, self._owners.me, run_id, force)) is not None:
            self._mine[run_id] = self._database.pieces(number)
        return number is not None

    def save(self, run: RunRecord, events: Sequence[Event], *, releases: bool = False) -> None:
        super().save(run, events, releases=releases)
        if releases:
            self._mine.pop(run.run_id, None)

    def release(self, run_id: str) -> None:
        self._mine.pop(run_id, None)
        super().release(run_id)

    def _fence(self, run_id: str, next_seq: int | None) -> int:
        self._database.write("SELECT fence(?, ?, ?)", run_id, self._owners.me, next_seq)
        if pieces := self._mine.get(run_id):
            return pieces.run
        return int(self._database.value("SELECT id FROM runs WHERE run_id = ?", run_id))

    def _packer(self, run_id: str, number: int) -> Packer:
        self._database.unless_committed(partial(self._mine.pop, run_id, None))
        return Packer(self._mine.setdefault(run_id, self._database.pieces(number)))


class _Batches(SqlBatches):
    """Batches, with a row of spending for each connection so that only a cap makes any wait."""

    _SPENT = _SPENT

    def spend(self, batch_id: str, nanos: int, tokens: int, *, within_caps: bool) -> bool:
        with self._database.transaction():
            if not within_caps:
                self._database.write(_SPEND, batch_id, nanos, tokens, False)
                return True
            self._database.write(_LOCK_IF_CAPPED, batch_id)
            return bool(self._database.change(_SPEND, batch_id, nanos, tokens, True))
