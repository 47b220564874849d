"""The journal's tables, over either database."""

import json
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path

from lattice.contracts.outbox import Outbox
from lattice.contracts.rate_limits import Limits
from lattice.contracts.runs import FINISHED
from lattice.journal.sql.access_tokens import SqlAccessTokens
from lattice.journal.sql.batches import SqlBatches
from lattice.journal.sql.database import PAGE, Database, Owners
from lattice.journal.sql.holds import SqlHolds
from lattice.journal.sql.ledger import SqlLedger
from lattice.journal.sql.memory import SqlMemory
from lattice.journal.sql.notifications import SqlNotifications
from lattice.journal.sql.originals import SqlOriginals
from lattice.journal.sql.requests import SqlRequests
from lattice.journal.sql.routers import SqlRouters
from lattice.journal.sql.runs import SqlRuns
from lattice.journal.sql.signals import SqlSignals
from lattice.journal.sql.tallies import SqlTallies
from lattice.journal.sql.triggers import SqlTriggers
from lattice.lir.errors import UsageError
from lattice.lir.values import Json, compact

_IS_OLD = f"status IN {tuple(sorted(FINISHED))} AND updated_at < ?1 AND owner IS NULL"

# A batch goes whole or not at all, so that its results can always be exported.
_PRUNE_BATCHES = f"""
DELETE FROM batches WHERE started_at < ?1 AND stored >= wanted AND NOT EXISTS (
    SELECT 1 FROM batch_rows LEFT JOIN runs USING (run_id)
    WHERE batch_rows.batch_id = batches.batch_id AND number < wanted
    AND (run_id IS NULL OR NOT ({_IS_OLD}))
)"""
_OLD_RUNS = f"""
SELECT run_id FROM runs WHERE {_IS_OLD} AND run_id IN (
    SELECT run_id FROM runs
    EXCEPT SELECT run_id FROM batch_rows
    EXCEPT SELECT forked_from FROM runs WHERE NOT ({_IS_OLD})
)"""
_PRUNE_ORIGINALS = """
DELETE FROM row_originals
WHERE NOT EXISTS (SELECT 1 FROM batches WHERE batches.batch_id = row_originals.batch_id)
AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.run_id = row_originals.batch_id)"""
_PRUNE_PROGRAMS = """
DELETE FROM programs WHERE hash NOT IN (SELECT program FROM runs UNION SELECT program FROM batches)
"""


class SqlJournal(ABC):
    """The parts of a `Journal` that SQLite and PostgreSQL share."""

    is_shared: bool
    outbox: Outbox | None = None
    limits: Limits | None = None

    def __init__(
        self, database: Database, runs: SqlRuns, batches: SqlBatches, owners: Owners
    ) -> None:
        self.tables = database
        self.runs = runs
        self.search_index = runs.index
        self.tallies = SqlTallies(database)
        self.requests = SqlRequests(database, self.outbox)
        self.ledger = SqlLedger(database)
        self.batches = batches
        self.originals = SqlOriginals(database)
        self.signals = SqlSignals(database)
        self.memory = SqlMemory(database)
        self.routers = SqlRouters(database)
        self.access_tokens = SqlAccessTokens(database)
        self.notifications = SqlNotifications(database, owners)
        self.triggers = SqlTriggers(database, owners)
        self.holds = SqlHolds(database)
        self._writers = owners
        self.transaction = database.transaction
        self.commit_each = database.commit_each

    @abstractmethod
    def sync(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def snapshot(self, path: Path) -> None:
        """Write all that it holds at one moment to a new SQLite file. No writer has to wait."""

    @abstractmethod
    def exclusively(self) -> AbstractContextManager[None]:
        """Shut other processes out of the block. Raise `in_use` if one is using the journal."""

    @abstractmethod
    def replace_with(self, source: "SqlJournal") -> None:
        """Within `exclusively`: hold what a SQLite journal does and nothing else, atomically."""

    @abstractmethod
    def compact(self) -> None:
        """Rewrite its files, so that no deleted value is left in them."""

    @staticmethod
    def in_use(name: str) -> UsageError:
        return UsageError(
            "another process is running workflows with this journal",
            where=name,
            fix="stop it, whether it is `lattice run`, `lattice serve` or your own program",
            code="journal_in_use",
        )

    def mark_in_use(self) -> None:
        _ = self._writers.me

    def has_program(self, digest: str) -> bool:
        self.tables.hold_off_pruning()
        return bool(self.tables.value("SELECT 1 FROM programs WHERE hash = ?", digest))

    def put_program(self, digest: str, document: dict[str, Json]) -> None:
        packed = zlib.compress(compact(document).encode())
        sql = "INSERT INTO programs VALUES (?, ?) ON CONFLICT DO NOTHING"
        self.tables.write(sql, digest, packed)

    def get_program(self, digest: str) -> dict[str, Json]:
        rows = self.tables.query("SELECT document FROM programs WHERE hash = ?", digest)
        for document in self.tables.decode(lambda row: zlib.decompress(row[0]), rows):
            return dict(json.loads(document))
        raise self.tables.damaged()

    def prune(self, before: float, kept: Collection[str] = ()) -> int:
        with self.transaction(durable=True):
            self.tables.lock("prune")
            self.tables.write(_PRUNE_BATCHES, before)
            self._drop_orphans("batch_rows", "batch_id", "batches.batch_id")
            old = [each for (each,) in self.tables.query(_OLD_RUNS, before) if each not in kept]
            pruned = sum(
                self._delete_runs(old[at : at + PAGE], before) for at in range(0, len(old), PAGE)
            )
            self.tables.write(_PRUNE_ORIGINALS)
            self._drop_orphans("originals", "hash", "row_originals.hash")
            self.triggers.prune(before)
            self._drop_orphans("requests", "run_id", "runs.run_id")
            self._drop_orphans("claims", "by_run", "runs.run_id")
            self.tables.write(_PRUNE_PROGRAMS)
        # Nothing refers to these any more, and they are most of the work, so nobody waits for it.
        self._drop_orphans("events", "run", "runs.id")
        self.search_index.prune()
        self.tallies.prune()
        self.routers.prune(before)
        self.notifications.prune()
        self.signals.prune(before)
        self.memory.expire()
        return pruned

    def _delete_runs(self, run_ids: list[str], before: float) -> int:
        """Delete these runs, except any that has been resumed since it was chosen."""
        listed = ", ".join(f"?{number + 2}" for number in range(len(run_ids)))
        sql = f"DELETE FROM runs WHERE run_id IN ({listed}) AND {_IS_OLD}"
        return self.tables.change(sql, before, *run_ids)

    def _drop_orphans(self, table: str, column: str, parent: str) -> None:
        self.tables.write(
            f"DELETE FROM {table} WHERE NOT EXISTS"
            f" (SELECT 1 FROM {parent.partition('.')[0]} WHERE {parent} = {table}.{column})"
        )
