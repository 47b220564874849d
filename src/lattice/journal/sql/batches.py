"""Batches and their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

from lattice.contracts.batches import BatchRecord, RowGroup, RowRecord, Spent
from lattice.contracts.events import Status
from lattice.contracts.runs import Page
from lattice.journal.sql.checksums import dump, load
from lattice.journal.sql.database import PAGE, PAST_THE_LAST, Database, Owners, Row, Where, marks
from lattice.journal.sql.runs import SqlRuns

_COLUMNS = [field.name for field in fields(BatchRecord)]
_SELECT = f"SELECT rowid, {', '.join(_COLUMNS)} FROM batches"
_SAVE = f"""
INSERT INTO batches ({", ".join(_COLUMNS)}) VALUES ({marks(_COLUMNS)})
ON CONFLICT (batch_id) DO UPDATE SET wanted = excluded.wanted, config = excluded.config,
    identity = excluded.identity,
    max_nanos = excluded.max_nanos, max_tokens = excluded.max_tokens,
    stored = CASE WHEN excluded.stored > batches.stored THEN excluded.stored ELSE batches.stored END
"""
_STATUS = "CASE WHEN is_repeat = 1 AND status = 'completed' THEN 'repeat' ELSE status END"
# Such a run has only the events of its start and of its end.
_NEVER_BEGAN = "status = 'cancelled' AND event_count <= 2"
_ROW_GROUPS = f"""
SELECT {_STATUS},
    CASE WHEN status NOT IN ('completed', 'repeat') AND NOT ({_NEVER_BEGAN}) THEN run_id END,
    coalesce(max(event_count), 0), count(*)
FROM batch_rows LEFT JOIN runs USING (run_id) WHERE batch_rows.batch_id = ?
GROUP BY 1, 2 ORDER BY min(number)"""
_SPEND = """
UPDATE batches SET spent_nanos = spent_nanos + ?2, spent_tokens = spent_tokens + ?3
WHERE batch_id = ?1 AND (NOT ?4 OR
    coalesce(spent_nanos + ?2 <= max_nanos, TRUE)
    AND coalesce(spent_tokens + ?3 <= max_tokens, TRUE)
)"""


class SqlBatches:
    """Implements `Batches` in SQL."""

    _SPENT = "SELECT spent_nanos, spent_tokens FROM batches WHERE batch_id = ?"

    def __init__(self, database: Database, runs: SqlRuns, owners: Owners) -> None:
        self._database = database
        self._runs = runs
        self._owners = owners

    def save(self, batch: BatchRecord) -> None:
        values = asdict(batch) | {"columns": dump(batch.columns)}
        self._database.hold_off_pruning()
        self._database.lock("batch", batch.batch_id)
        self._database.write(_SAVE, *values.values())

    def get(self, batch_id: str) -> BatchRecord | None:
        return next(iter(self._select("batch_id = ?", batch_id)), None)

    def with_identity(self, identity: str) -> BatchRecord | None:
        self._database.hold_off_pruning()
        self._database.lock("identity", identity)
        latest = self._select("identity LIKE ? ORDER BY rowid DESC LIMIT 1", f"{identity}%")
        return next(iter(latest), None)

    def search(
        self, workflow: str | None, limit: int, cursor: int | None = None
    ) -> Page[BatchRecord]:
        where = Where()
        where.add("rowid <= ?", PAST_THE_LAST if cursor is None else cursor)
        where.add_if_given("workflow = ?", workflow)
        sql = f"{_SELECT} WHERE {where} ORDER BY rowid DESC LIMIT ?"
        rows = self._database.query(sql, *where.values, limit + 1)
        return self._database.page(_batch, rows, limit)

    def counts(self, batch_id: str) -> dict[Status | None, int]:
        sql = (
            f"SELECT {_STATUS}, count(*) FROM batch_rows LEFT JOIN runs USING (run_id)"
            " WHERE batch_rows.batch_id = ? GROUP BY 1"
        )
        return dict(self._database.query(sql, batch_id))

    def row_groups(self, batch_id: str) -> list[RowGroup]:
        return [RowGroup(*row) for row in self._database.query(_ROW_GROUPS, batch_id)]

    def advance(self, batch_id: str, seen: int | None) -> int | None:
        self._database.hold_off_pruning()
        self._database.lock("batch", batch_id)
        version: int | None = self._database.value(
            "UPDATE batches SET version = version + 1"
            " WHERE batch_id = ? AND version = coalesce(?, version) RETURNING version",
            *(batch_id, seen),
        )
        return version

    def add_start_key(self, batch_id: str, key: str) -> None:
        sql = "UPDATE batches SET start_keys = start_keys || ? WHERE batch_id = ?"
        self._database.write(sql, f" {key}", batch_id)

    def with_start_key(self, start: str) -> tuple[BatchRecord, str] | None:
        sql = "SELECT batch_id, start_keys FROM batches WHERE start_keys LIKE ? LIMIT 1"
        for batch_id, keys in self._database.query(sql, f"% {start}%"):
            if batch := self.get(batch_id):
                return batch, next(key for key in keys.split() if key.startswith(start))
        return None

    def with_unstarted_rows(self) -> list[BatchRecord]:
        return self._select(
            "stored < wanted OR EXISTS (SELECT 1 FROM batch_rows WHERE run_id IS NULL"
            " AND batch_id = batches.batch_id AND number < wanted) ORDER BY rowid"
        )

    def add_rows(self, batch_id: str, rows: Sequence[RowRecord]) -> None:
        self._database.hold_off_pruning()
        self._database.lock("batch", batch_id)
        self._database.write_each(
            "INSERT INTO batch_rows VALUES (?, ?, ?, ?, NULL, ?, ?, ?, 0) ON CONFLICT DO NOTHING",
            (
                (batch_id, r.number, r.where, r.error, dump(r.cells), dump(r.input), r.content_hash)
                for r in rows
            ),
        )

    def rows(self, batch_id: str, after: int = -1, *, page_size: int = 64) -> Iterator[RowRecord]:
        sql = "SELECT * FROM batch_rows WHERE batch_id = ? AND number > ? ORDER BY number LIMIT ?"
        while page := self._database.query(sql, batch_id, after, page_size):
            yield from self._database.decode(_row, page)
            after = page[-1][1]

    def failed_rows(self, batch_id: str, after: int = -1) -> Iterator[tuple[int, str]]:
        sql = (
            "SELECT number, run_id FROM batch_rows JOIN runs USING (run_id)"
            " WHERE batch_rows.batch_id = ? AND number > ? AND is_repeat = 0"
            " AND status = 'failed' ORDER BY number LIMIT ?"
        )
        while page := self._database.query(sql, batch_id, after, PAGE):
            yield from page
            after = page[-1][0]

    def cancel(self, batch_id: str) -> None:
        self._database.hold_off_pruning()
        self._database.lock("batch", batch_id)
        sql = "UPDATE batches SET wanted = stored, cancelled = stored WHERE batch_id = ?"
        self._database.write(sql, batch_id)

    def uncancel(self, batch_id: str) -> None:
        self._database.lock("batch", batch_id)
        self._database.write("UPDATE batches SET cancelled = 0 WHERE batch_id = ?", batch_id)
        self._database.write(
            "UPDATE batch_rows SET run_id = NULL WHERE batch_id = ? AND EXISTS"
            f" (SELECT 1 FROM runs WHERE runs.run_id = batch_rows.run_id AND {_NEVER_BEGAN})",
            batch_id,
        )

    def is_cancelled(self, batch_id: str, number: int) -> bool:
        sql = "SELECT 1 FROM batches WHERE batch_id = ? AND cancelled > ?"
        return bool(self._database.value(sql, batch_id, number))

    def run_of(self, batch_id: str, number: int) -> str | None:
        self._database.hold_off_pruning()
        self._database.lock("batch", batch_id, shared=True)
        self._database.lock("row", batch_id, number)
        sql = "SELECT run_id FROM batch_rows WHERE batch_id = ? AND number = ?"
        run_id: str | None = self._database.value(sql, batch_id, number)
        return run_id

    def set_run(self, batch_id: str, number: int, run_id: str, is_repeat: bool = False) -> None:
        sql = "UPDATE batch_rows SET run_id = ?, is_repeat = ? WHERE batch_id = ? AND number = ?"
        self._database.write(sql, run_id, int(is_repeat), batch_id, number)

    def replace_run(self, run_id: str, heir: str) -> None:
        self._database.write("UPDATE batch_rows SET run_id = ? WHERE run_id = ?", heir, run_id)

    def spend(self, batch_id: str, nanos: int, tokens: int, *, within_caps: bool) -> bool:
        return bool(self._database.change(_SPEND, batch_id, nanos, tokens, within_caps))

    def spent(self, batch_id: str) -> Spent:
        nanos, tokens = next(iter(self._database.query(self._SPENT, batch_id)), (0, 0))
        sql = "SELECT 1 FROM runs WHERE batch_id = ? AND totals LIKE ? LIMIT 1"
        has = (self._database.value(sql, batch_id, f"%{x}%") for x in ("unpriced", "unreported"))
        return Spent(nanos, tokens, *map(bool, has))

    def is_reserved_elsewhere(self, batch_id: str) -> bool:
        # Joining '' keeps a planner to the running runs, which are fewer than the batch's.
        owners = self._runs.live_owners("reservations > 0 AND batch_id || '' = ?", batch_id)
        return not all(map(self._owners.is_me, owners))

    def _select(self, condition: str, *values: object) -> list[BatchRecord]:
        rows = self._database.query(f"{_SELECT} WHERE {condition}", *values)
        return list(self._database.decode(_batch, rows))


def _batch(row: Row) -> BatchRecord:
    stored = dict(zip(_COLUMNS, row[1:], strict=True))
    return BatchRecord(**stored | {"columns": load(stored["columns"])})


def _row(row: Row) -> RowRecord:
    _, number, where, error, run_id, cells, given, content_hash, is_repeat = row
    return RowRecord(
        number, where, load(cells), load(given), content_hash, error, run_id, bool(is_repeat)
    )
