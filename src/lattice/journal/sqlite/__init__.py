"""The journal in one SQLite file, which several processes on one machine may share."""

import json
import zlib
from contextlib import suppress
from pathlib import Path

from lattice.contracts.journal import FINISHED
from lattice.journal.sqlite.batches import SqliteBatches
from lattice.journal.sqlite.database import Database
from lattice.journal.sqlite.keys import SqliteKeys
from lattice.journal.sqlite.memory import SqliteMemory
from lattice.journal.sqlite.owners import Owners
from lattice.journal.sqlite.requests import SqliteRequests
from lattice.journal.sqlite.routers import SqliteRouters
from lattice.journal.sqlite.runs import SqliteRuns
from lattice.lir.errors import JournalError
from lattice.lir.values import Json, compact

_IS_OLD = f"status IN {tuple(sorted(FINISHED))} AND updated_at < ? AND owner IS NULL"

# A batch goes whole or not at all, so that running its command again never repeats a pruned row.
_PRUNE_BATCHES = f"""
DELETE FROM batches WHERE started_at < ? AND stored >= wanted AND NOT EXISTS (
    SELECT 1 FROM batch_rows LEFT JOIN runs USING (run_id)
    WHERE batch_rows.batch_id = batches.batch_id AND number < wanted
    AND (run_id IS NULL OR NOT ({_IS_OLD}))
)"""
_PRUNE_RUNS = f"""
DELETE FROM runs WHERE {_IS_OLD}
AND run_id NOT IN (SELECT run_id FROM batch_rows WHERE run_id IS NOT NULL)
AND run_id NOT IN (SELECT forked_from FROM runs WHERE forked_from IS NOT NULL AND NOT ({_IS_OLD}))
"""
_PRUNE_ROWS = "DELETE FROM batch_rows WHERE batch_id NOT IN (SELECT batch_id FROM batches)"
_PRUNE_ORPHANS = (
    "DELETE FROM events WHERE run NOT IN (SELECT id FROM runs)",
    "DELETE FROM requests WHERE run_id NOT IN (SELECT run_id FROM runs)",
    "DELETE FROM piece_uses WHERE run NOT IN (SELECT id FROM runs)",
    "DELETE FROM pieces WHERE id NOT IN (SELECT piece FROM piece_uses)",
    "DELETE FROM programs WHERE hash NOT IN"
    " (SELECT program FROM runs UNION SELECT program FROM batches)",
)


class SqliteJournal:
    def __init__(self, path: Path | None) -> None:
        """With no path, it keeps nothing."""
        try:
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise JournalError(
                f"the journal's folder cannot be made: {error.strerror}",
                where=str(error.filename),
                fix="set LATTICE_HOME to a folder that you can write to",
            ) from None
        self._database = Database(path)
        self._owners = Owners(path and path.with_name(f"{path.name}-owners"))
        self.runs = SqliteRuns(self._database, self._owners)
        self.requests = SqliteRequests(self._database)
        self.keys = SqliteKeys(self._database)
        self.batches = SqliteBatches(self._database, self.runs)
        self.memory = SqliteMemory(self._database)
        self.routers = SqliteRouters(self._database)
        self.transaction = self._database.transaction
        self.sync = self._database.sync

    def has_program(self, digest: str) -> bool:
        return bool(self._database.value("SELECT 1 FROM programs WHERE hash = ?", digest))

    def put_program(self, digest: str, document: dict[str, Json]) -> None:
        packed = zlib.compress(compact(document).encode())
        self._database.change("INSERT OR IGNORE INTO programs VALUES (?, ?)", digest, packed)

    def get_program(self, digest: str) -> dict[str, Json]:
        rows = self._database.query("SELECT document FROM programs WHERE hash = ?", digest)
        for document in self._database.decode(lambda row: zlib.decompress(row[0]), rows):
            return dict(json.loads(document))
        raise self._database.damaged()

    def prune(self, before: float) -> int:
        with self.transaction(durable=True):
            self._database.change(_PRUNE_BATCHES, before, before)
            self._database.change(_PRUNE_ROWS)
            pruned = self._database.change(_PRUNE_RUNS, before, before)
            for sql in _PRUNE_ORPHANS:
                self._database.change(sql)
            self.routers.prune(before)
            self.memory.expire()
        if pruned:
            with suppress(JournalError):  # With no room to shrink in, its pages are still reused.
                self._database.query("VACUUM")
                self._database.query("PRAGMA wal_checkpoint(TRUNCATE)")
        return pruned

    def close(self) -> None:
        self._database.close()
        self._owners.close()
