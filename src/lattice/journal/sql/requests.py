"""Requests to people, each the mailbox for its one answer."""

import heapq
import time
from collections.abc import Collection, Iterator
from dataclasses import fields

from lattice.contracts.codec import request_from, result_from
from lattice.contracts.effects import AskPerson, Returned
from lattice.contracts.mailbox import Approval, RequestRecord
from lattice.contracts.notifications import Notice
from lattice.contracts.outbox import Outbox
from lattice.journal.sql.checksums import dump, load
from lattice.journal.sql.database import PAGE, Database, Row, Where, marks
from lattice.journal.sql.notifications import add_notice
from lattice.lir.values import Json

_COLUMNS = [field.name for field in fields(RequestRecord)]
_SELECT = f"SELECT opened_at, rowid, {', '.join(_COLUMNS)} FROM requests"
_NOBODY = ""
"""The stored assignee of a request that has none. PostgreSQL would sort all that `IS NULL`."""
_FIRST_PAGE = 8
"""Many callers want only the first request."""
_IS_DOUBT = """substr(asked, 9, 15) = '{"type":"doubt"'"""
"""It skips the checksum. The indexes of calls in doubt have this very condition."""
_IS_PENDING = "state IN ('open', 'waiting')"


class SqlRequests:
    """Implements `Requests` in SQL."""

    def __init__(self, database: Database, outbox: Outbox | None = None) -> None:
        self._database = database
        self._outbox = outbox

    def add(self, request: RequestRecord) -> None:
        self._database.write(
            f"INSERT INTO requests ({', '.join(_COLUMNS)}) VALUES ({marks(_COLUMNS)})"
            " ON CONFLICT DO NOTHING",
            *(request.request_id, request.run_id, request.workflow, request.step, request.attempt),
            *(dump(request.asked), request.opened_at, request.deadline, request.state),
            *(request.answer and dump(request.answer), request.answered_by, request.answered_at),
            *(request.assignee or _NOBODY, request.remind, _approvals(request), request.answer_key),
            request.topic,
        )
        if request.state == "open":
            add_notice(self._database, Notice(request.request_id, "opened", request.opened_at))

    def get(self, request_id: str) -> RequestRecord | None:
        return next(iter(self._select("request_id = ?", request_id)), None)

    def open(
        self, workflow: str | None = None, run_id: str | None = None, after: str | None = None
    ) -> Iterator[RequestRecord]:
        where = Where()
        where.add_if_given("workflow = ?", workflow)
        where.add_if_given("run_id = ?", run_id)
        return (record for _, record in self._in_order("open", where, after))

    def doubts(self, run_id: str, step: str | None = None) -> Iterator[RequestRecord]:
        if step is not None:
            condition = f"state = 'open' AND {_IS_DOUBT} AND run_id = ? AND step = ?"
            return iter(self._select(condition, run_id, step))
        where = Where()
        where.add(f"{_IS_DOUBT} AND run_id = ?", run_id)
        return (record for _, record in self._in_order("open", where))

    def open_for(
        self,
        assignees: Collection[str | None],
        workflow: str | None = None,
        after: str | None = None,
    ) -> Iterator[RequestRecord]:
        queues = []  # Each is read in its index's order, so that none is sorted whole.
        for assignee in set(assignees):
            where = Where()
            where.add("assignee = ?", assignee or _NOBODY)
            where.add_if_given("workflow = ?", workflow)
            queues.append(self._in_order("open", where, after))
        return (record for _, record in heapq.merge(*queues))

    def _in_order(
        self, state: str, where: Where, after: str | None = None
    ) -> Iterator[tuple[Row, RequestRecord]]:
        """Yield the requests that meet a condition, each after its place in the order."""
        sql = (
            f"{_SELECT} WHERE state = '{state}' AND (opened_at, rowid) > (?, ?) AND {where}"
            " ORDER BY opened_at, rowid LIMIT ?"
        )
        last = self._database.query(f"{_SELECT} WHERE request_id = ?", after) if after else []
        place, size = last[0][:2] if last else (0.0, 0), _FIRST_PAGE
        while rows := self._database.query(sql, *place, *where.values, size):
            yield from self._database.decode(lambda row: (row[:2], _record(row)), rows)
            place, size = rows[-1][:2], PAGE

    def open_counts(self, assignees: Collection[str | None] | None = None) -> dict[str, int]:
        where = Where()
        if assignees is not None:
            where.add(f"assignee IN ({marks(assignees)})", *(each or _NOBODY for each in assignees))
        sql = f"SELECT workflow, count(*) FROM requests WHERE state = 'open' AND {where} GROUP BY 1"
        return dict(self._database.query(sql, *where.values))

    def assignees(self) -> list[str]:
        sql = "SELECT min(assignee) FROM requests WHERE state = 'open' AND assignee > ?"
        names = [_NOBODY]
        while name := self._database.value(sql, names[-1]):
            names.append(name)
        return names[1:]

    def waiting(self, run_id: str) -> Iterator[RequestRecord]:
        where = Where()
        where.add("run_id = ?", run_id)
        return (record for _, record in self._in_order("waiting", where))

    def awaits_event(self, run_id: str) -> bool:
        sql = "SELECT 1 FROM requests WHERE run_id = ? AND state = 'waiting' AND topic IS NOT NULL"
        return bool(self._database.value(f"{sql} LIMIT 1", run_id))

    def waiting_for(self, topic: str, now: float) -> Iterator[RequestRecord]:
        sql = (
            f"{_SELECT} WHERE state = 'waiting' AND topic = ? AND rowid > ?"
            " AND (deadline IS NULL OR deadline > ?) ORDER BY rowid LIMIT 16"
        )
        after = 0
        while rows := self._database.query(sql, topic, after, now):
            yield from self._database.decode(_record, rows)
            after = rows[-1][1]

    def overdue(self, now: float, limit: int = 256) -> list[RequestRecord]:
        return self._select(
            f"{_IS_PENDING} AND deadline <= ? ORDER BY deadline LIMIT ?", now, limit
        )

    def overdue_in(self, run_id: str, now: float) -> list[RequestRecord]:
        condition = f"run_id = ? AND {_IS_PENDING} AND deadline <= ? ORDER BY deadline"
        return self._select(condition, run_id, now)

    def next_deadline(self, run_id: str) -> float | None:
        sql = (
            f"SELECT deadline FROM requests WHERE run_id = ? AND {_IS_PENDING}"
            " AND deadline IS NOT NULL ORDER BY deadline LIMIT 1"
        )
        deadline: float | None = self._database.value(sql, run_id)
        return deadline

    def answer(self, request_id: str, answer: dict[str, Json], by: str | None, at: float) -> bool:
        is_open = f"request_id = ? AND {_IS_PENDING}"
        self._database.lock("others' runs")
        run_id = self._database.value(f"SELECT run_id FROM requests WHERE {is_open}", request_id)
        if run_id is None:
            return False
        with self._database.transaction(run_id=run_id):
            is_taken = self._database.change(
                "UPDATE requests SET state = 'answered', answer = ?, answered_by = ?,"
                f" answered_at = ? WHERE {is_open}",
                *(dump(answer), by, at, request_id),
            )
            if is_taken:
                self._database.write("UPDATE runs SET status = 'running' WHERE run_id = ?", run_id)
                if self._outbox:
                    self._outbox.put(run_id)
        return bool(is_taken)

    def hold(self, request_id: str) -> RequestRecord | None:
        self._database.lock("others' runs")
        return self.get(request_id)

    def amend(self, request: RequestRecord) -> None:
        self._database.write(
            "UPDATE requests SET assignee = ?, approvals = ?, answer_key = ? WHERE request_id = ?",
            *(request.assignee or _NOBODY, _approvals(request), request.answer_key),
            request.request_id,
        )
        add_notice(self._database, Notice(request.request_id, "changed", time.time()))

    def answered(self, run_id: str) -> list[RequestRecord]:
        return self._select("run_id = ? AND state = 'answered' ORDER BY answered_at", run_id)

    def starting_with(self, prefix: str) -> list[str]:
        sql = "SELECT request_id FROM requests WHERE request_id >= ? AND request_id < ?"
        return [row[0] for row in self._database.query(sql, prefix, f"{prefix}~")]

    def closed(self, run_id: str) -> list[RequestRecord]:
        return self._select("run_id = ? AND state IN ('closed', 'learned')", run_id)

    def close(self, request_id: str) -> None:
        sql = "UPDATE requests SET state = 'closed' WHERE request_id = ?"
        self._database.write(sql, request_id)

    def unlearned(self, workflow: str | None = None) -> list[RequestRecord]:
        where = Where()
        where.add_if_given("workflow = ?", workflow)
        sql = f"{_SELECT} WHERE state = 'closed' AND answer IS NOT NULL AND {where}"
        answered = self._database.decode(_record, self._database.query(sql, *where.values))
        return list(filter(_is_correction, answered))

    def mark_learned(self, request_ids: Collection[str]) -> None:
        sql = "UPDATE requests SET state = 'learned' WHERE request_id = ?"
        self._database.write_each(sql, [(each,) for each in request_ids])

    def _select(self, condition: str, *values: object) -> list[RequestRecord]:
        rows = self._database.query(f"{_SELECT} WHERE {condition}", *values)
        return list(self._database.decode(_record, rows))


def _is_correction(request: RequestRecord) -> bool:
    asked = request_from(request.asked)
    is_asked = isinstance(asked, AskPerson) and asked.context.correction and asked.context.has_input
    return bool(is_asked) and isinstance(result_from(request.answer), Returned)


def _approvals(request: RequestRecord) -> str | None:
    return dump([*map(list, request.approvals)]) if request.approvals else None


def _record(row: Row) -> RequestRecord:
    stored = dict(zip(_COLUMNS, row[2:], strict=True))
    stored["assignee"] = stored["assignee"] or None
    stored["approvals"] = tuple(Approval(*each) for each in load(stored["approvals"]) or ())
    return RequestRecord(**stored | {name: load(stored[name]) for name in ("asked", "answer")})
