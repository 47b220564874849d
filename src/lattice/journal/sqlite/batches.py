"""Batches and their rows."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

from lattice.contracts.journal import BatchRecord, RowRecord, RunRecord
from lattice.journal.sqlite.database import Database
from lattice.journal.sqlite.runs import SqliteRuns
from lattice.journal.sqlite.seals import dump, load

_ROWS_A_PAGE = 64
_COLUMNS = ", ".join(field.name for field in fields(BatchRecord))


class SqliteBatches:
    def __init__(self, database: Database, runs: SqliteRuns) -> None:
        self._database = database
        self._runs = runs

    def save(self, batch: BatchRecord) -> None:
        values = asdict(batch) | {"columns": dump(batch.columns)}
        self._database.change(
            f"INSERT INTO batches ({_COLUMNS}) VALUES ({', '.join('?' * len(values))})"
            " ON CONFLICT DO UPDATE SET wanted = excluded.wanted, config = excluded.config,"
            " stored = max(stored, excluded.stored), max_nanos = excluded.max_nanos,"
            " max_tokens = excluded.max_tokens",
            *values.values(),
        )

    def get(self, batch_id: str) -> BatchRecord | None:
        return next(iter(self._select("batch_id = ?", batch_id)), None)

    def with_identity(self, identity: str) -> BatchRecord | None:
        return next(iter(self._select("identity = ? ORDER BY rowid DESC LIMIT 1", identity)), None)

    def with_unstarted_rows(self) -> list[BatchRecord]:
        return self._select(
            "stored < wanted OR EXISTS (SELECT 1 FROM batch_rows WHERE run_id IS NULL"
            " AND batch_id = batches.batch_id AND number < wanted) ORDER BY rowid"
        )

    def add_rows(self, batch_id: str, rows: Sequence[RowRecord]) -> None:
        self._database.change_each(
            "INSERT INTO batch_rows VALUES (?, ?, ?, ?, ?, NULL, ?, ?) ON CONFLICT DO NOTHING",
            (
                (
                    batch_id,
                    row.number,
                    row.where,
                    row.fingerprint,
                    row.error,
                    dump(row.cells),
                    dump(row.input),
                )
                for row in rows
            ),
        )

    def rows(self, batch_id: str) -> Iterator[RowRecord]:
        sql = "SELECT * FROM batch_rows WHERE batch_id = ? AND number > ? ORDER BY number LIMIT ?"
        after = -1
        while page := self._database.query(sql, batch_id, after, _ROWS_A_PAGE):
            yield from self._database.decode(_row, page)
            after = page[-1]["number"]

    def run_of(self, batch_id: str, number: int) -> str | None:
        sql = "SELECT run_id FROM batch_rows WHERE batch_id = ? AND number = ?"
        run_id: str | None = self._database.value(sql, batch_id, number)
        return run_id

    def set_run(self, batch_id: str, number: int, run_id: str) -> None:
        sql = "UPDATE batch_rows SET run_id = ? WHERE batch_id = ? AND number = ?"
        self._database.change(sql, run_id, batch_id, number)

    def earlier_runs(self, fingerprint: str, workflow: str, source: str) -> list[RunRecord]:
        clause = (
            "WHERE run_id IN (SELECT run_id FROM batch_rows JOIN batches USING (batch_id)"
            " WHERE fingerprint = ? AND run_id IS NOT NULL AND (workflow = ? OR source = ?))"
        )
        return list(self._runs.select(clause, fingerprint, workflow, source))

    def spend(self, batch_id: str, nanos: int, tokens: int, *, within_caps: bool) -> bool:
        sql = (
            "UPDATE batches SET spent_nanos = spent_nanos + ?, spent_tokens = spent_tokens + ?"
            " WHERE batch_id = ? AND (NOT ? OR coalesce("
            "spent_nanos + ? <= max_nanos, 1) AND coalesce(spent_tokens + ? <= max_tokens, 1))"
        )
        return bool(self._database.change(sql, nanos, tokens, batch_id, within_caps, nanos, tokens))

    def _select(self, condition: str, *values: object) -> list[BatchRecord]:
        rows = self._database.query(f"SELECT {_COLUMNS} FROM batches WHERE {condition}", *values)
        return list(self._database.decode(_batch, rows))


def _batch(row: sqlite3.Row) -> BatchRecord:
    return BatchRecord(**dict(row) | {"columns": load(row["columns"])})


def _row(row: sqlite3.Row) -> RowRecord:
    _, number, where, fingerprint, error, run_id, cells, given = row
    value = load(given)
    return RowRecord(number, where, load(cells), value, fingerprint, error, run_id)
