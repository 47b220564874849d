"""Requests to people, each the mailbox for its one answer."""

import sqlite3
from collections.abc import Iterator

from lattice.contracts.journal import RequestRecord
from lattice.journal.sqlite.database import Database
from lattice.journal.sqlite.runs import PAGE
from lattice.journal.sqlite.seals import dump, load
from lattice.lir.values import Json


class SqliteRequests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, request: RequestRecord) -> None:
        self._database.change(
            "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'open', NULL, NULL, NULL)"
            " ON CONFLICT DO NOTHING",
            *(request.request_id, request.run_id, request.workflow, request.step, request.attempt),
            *(dump(request.asked), request.opened_at, request.deadline),
        )

    def get(self, request_id: str) -> RequestRecord | None:
        return next(iter(self._select("request_id = ?", request_id)), None)

    def open(
        self, workflow: str | None = None, run_id: str | None = None
    ) -> Iterator[RequestRecord]:
        filters = {"workflow": workflow, "run_id": run_id}
        filters = {column: value for column, value in filters.items() if value is not None}
        sql = (
            "SELECT rowid, * FROM requests WHERE state = 'open' AND (opened_at, rowid) > (?, ?)"
            + "".join(f" AND {column} = ?" for column in filters)
            + " ORDER BY opened_at, rowid LIMIT ?"
        )
        after = (0.0, 0)
        while rows := self._database.query(sql, *after, *filters.values(), PAGE):
            yield from self._database.decode(_record, rows)
            after = (rows[-1]["opened_at"], rows[-1]["rowid"])

    def overdue(self, now: float) -> list[RequestRecord]:
        return self._select("state = 'open' AND deadline <= ?", now)

    def answer(self, request_id: str, answer: dict[str, Json], by: str | None, at: float) -> bool:
        with self._database.transaction():
            run_id = self._database.value(
                "UPDATE requests SET state = 'answered', answer = ?, answered_by = ?,"
                " answered_at = ? WHERE request_id = ? AND state = 'open' RETURNING run_id",
                *(dump(answer), by, at, request_id),
            )
            self._database.change("UPDATE runs SET status = 'running' WHERE run_id = ?", run_id)
        return run_id is not None

    def answered(self, run_id: str) -> list[RequestRecord]:
        return self._select("run_id = ? AND state = 'answered' ORDER BY answered_at", run_id)

    def close(self, request_id: str) -> None:
        sql = "UPDATE requests SET state = 'closed' WHERE request_id = ?"
        self._database.change(sql, request_id)

    def _select(self, condition: str, *values: object) -> list[RequestRecord]:
        rows = self._database.query(f"SELECT * FROM requests WHERE {condition}", *values)
        return list(self._database.decode(_record, rows))


def _record(row: sqlite3.Row) -> RequestRecord:
    stored = dict(row)
    stored.pop("rowid", None)
    stored |= {column: load(row[column]) for column in ("asked", "answer")}
    return RequestRecord(**stored)
