"""The journal's tables, over either database."""

import json
import zlib
from collections.abc import Collection

from lattice.contracts.outbox import Outbox
from lattice.contracts.rate_limits import Limits
from lattice.contracts.runs import FINISHED
from lattice.journal.sql.access_tokens import SqlAccessTokens
from lattice.journal.sql.batches import SqlBatches
from lattice.journal.sql.database import PAGE, Database, Owners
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


class SqlJournal:
    """The parts of a `Journal` that SQLite and PostgreSQL share."""

    outbox: Outbox | None = None
    limits: Limits | None = None

    def __init__(
        self, database: Database, runs: SqlRuns, batches: SqlBatches, owners: Owners
    ) -> None:
        self._tables = database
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
        self.transaction = database.transaction
        self.commit_each = database.commit_each

    def has_program(self, digest: str) -> bool:
        self._tables.hold_off_pruning()
        return bool(self._tables.value("SELECT 1 FROM programs WHERE hash = ?", digest))

    def put_program(self, digest: str, document: dict[str, Json]) -> None:
        packed = zlib.compress(compact(document).encode())
        sql = "INSERT INTO programs VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._tables.write(sql, digest, packed)

    def get_program(self, digest: str) -> dict[str, Json]:
        rows = self._tables.query("SELECT document FROM programs WHERE hash = ?", digest)
        for document in self._tables.decode(lambda row: zlib.decompress(row[0]), rows):
            return dict(json.loads(document))
        raise self._tables.damaged()

    def prune(self, before: float, kept: Collection[str] = ()) -> int:
        with self.transaction(durable=True):
            self._tables.lock("prune")
            self._tables.write(_PRUNE_BATCHES, before)
            self._drop_orphans("batch_rows", "batch_id", "batches.batch_id")
            old = [each for (each,) in self._tables.query(_OLD_RUNS, before) if each not in kept]
            pruned = sum(
                self._delete_runs(old[at : at + PAGE], before) for at in range(0, len(old), PAGE)
            )
            self._tables.write(_PRUNE_ORIGINALS)
            self._drop_orphans("originals", "hash", "row_originals.hash")
            self.triggers.prune(before)
            self._drop_orphans("requests", "run_id", "runs.run_id")
            self._drop_orphans("claims", "by_run", "runs.run_id")
            self._tables.write(_PRUNE_PROGRAMS)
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
        return self._tables.change(sql, before, *run_ids)

    def _drop_orphans(self, table: str, column: str, parent: str) -> None:
        self._tables.write(
            f"DELETE FROM {table} WHERE NOT EXISTS"
            f" (SELECT 1 FROM {parent.partition('.')[0]} WHERE {parent} = {table}.{column})"
        )
