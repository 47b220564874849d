"""Triggers' states, leases, arrivals and marks."""

from collections.abc import Collection
from dataclasses import astuple

from lattice.contracts.arrivals import HELD, Answer, ArrivalRecord, Payload, TriggerState
from lattice.contracts.journal import NOT_OWNER
from lattice.journal.sql.checksums import dump, load, seal_bytes, unseal_bytes
from lattice.journal.sql.database import Database, Owners, Row
from lattice.lir.errors import JournalError
from lattice.lir.values import Json

_IS_HELD = f"state IN {HELD}"
_STATES = f"""
SELECT name, position, failures, failing_since, last_error, last_error_at,
    (SELECT count(*) FROM arrivals WHERE trigger_name = triggers.name AND {_IS_HELD})
FROM triggers"""
_ADD = "INSERT INTO triggers (name) VALUES (?) ON CONFLICT DO NOTHING"
_FAIL = """
UPDATE triggers SET last_error = ?2, last_error_at = ?3, failures = failures + ?4,
    failing_since = CASE WHEN ?4 = 1 THEN coalesce(failing_since, ?3) ELSE failing_since END
WHERE name = ?1 AND (?4 = 1 OR failures = 0)"""
_ARRIVALS = "SELECT * FROM arrivals WHERE trigger_name = ?"
_RECORD = """
INSERT INTO arrivals VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (trigger_name, key) DO UPDATE SET
    state = excluded.state, run_id = excluded.run_id, batch_id = excluded.batch_id,
    note = excluded.note"""
_DROP_PAYLOAD = "DELETE FROM arrival_payloads WHERE trigger_name = ? AND key = ?"
_DROP_UNMARKED = """
DELETE FROM arrivals WHERE trigger_name = ?1 AND key = ?2 AND state = 'unreadable'
AND NOT EXISTS (SELECT 1 FROM trigger_marks WHERE trigger_name = ?1 AND key = ?2)"""
_PRUNE = f"""
UPDATE arrivals SET label = '', note = NULL WHERE at < ? AND label != '' AND NOT {_IS_HELD}
AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.run_id = arrivals.run_id)
AND NOT EXISTS (SELECT 1 FROM batches WHERE batches.batch_id = arrivals.batch_id)"""


class SqlTriggers:
    """Implements `Triggers` in SQL."""

    def __init__(self, database: Database, owners: Owners) -> None:
        self._database = database
        self._owners = owners

    def state(self, name: str) -> TriggerState:
        rows = self._database.query(f"{_STATES} WHERE name = ?", name)
        return next(self._database.decode(_state, rows), TriggerState(name))

    def failing(self) -> list[TriggerState]:
        rows = self._database.query(f"{_STATES} WHERE failures > 0 ORDER BY name")
        return list(self._database.decode(_state, rows))

    def claim(self, name: str) -> bool:
        if self._owners.is_alive(owner := self._owner(name)):
            return self._owners.is_me(owner)
        self._database.write(_ADD, name)
        sql = "UPDATE triggers SET owner = ? WHERE name = ? AND coalesce(owner, '') = ?"
        return bool(self._database.change(sql, self._owners.me, name, owner or ""))

    def is_claimed(self, name: str) -> bool:
        return self._owners.is_alive(self._owner(name))

    def advance(self, name: str, cursor: Json) -> None:
        sql = "UPDATE triggers SET position = ? WHERE name = ? AND owner = ?"
        if not self._database.change(sql, dump(cursor), name, self._owners.me):
            raise JournalError(f"another server has taken over `{name}`", code=NOT_OWNER)

    def fail(self, name: str, error: str, at: float, *, counts: bool = True) -> None:
        with self._database.transaction():
            self._database.write(_ADD, name)
            self._database.write(_FAIL, name, error, at, int(counts))

    def recover(self, name: str) -> None:
        sql = "UPDATE triggers SET failures = 0, failing_since = NULL WHERE name = ?"
        self._database.write(sql, name)

    def arrival(self, name: str, key: str) -> ArrivalRecord | None:
        self._database.hold_off_pruning()
        self._database.lock("arrival", name, key)
        return next(iter(self._arrivals("AND key = ?", name, key)), None)

    def record(self, arrival: ArrivalRecord, payload: Payload | None = None) -> None:
        database, which = self._database, (arrival.trigger, arrival.key)
        with database.transaction():
            database.write(_RECORD, *astuple(arrival))
            if arrival.state not in HELD:
                database.write(_DROP_PAYLOAD, *which)
            elif payload:
                details = dump([payload.file_name, *astuple(payload)[2:]])
                sql = "INSERT INTO arrival_payloads VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
                database.write(sql, *which, details, seal_bytes(payload.content))

    def has_started(self, target: str) -> bool:
        sql = "SELECT 1 FROM arrivals WHERE coalesce(batch_id, run_id) = ? LIMIT 1"
        return bool(self._database.value(sql, target))

    def payload(self, name: str, key: str) -> Payload | None:
        sql = "SELECT details, content FROM arrival_payloads WHERE trigger_name = ? AND key = ?"
        return next(self._database.decode(_payload, self._database.query(sql, name, key)), None)

    def latest(self, name: str, limit: int) -> list[ArrivalRecord]:
        return self._arrivals("ORDER BY at DESC LIMIT ?", name, limit)

    def held(
        self, name: str, limit: int, after: ArrivalRecord | None = None
    ) -> list[ArrivalRecord]:
        start = (after.at, after.key) if after else (0.0, "")
        clause = f"AND {_IS_HELD} AND (at, key) > (?, ?) ORDER BY at, key LIMIT ?"
        return self._arrivals(clause, name, *start, limit)

    def marks(self, name: str) -> dict[str, str]:
        sql = "SELECT mark, key FROM trigger_marks WHERE trigger_name = ?"
        return dict(self._database.query(sql, name))

    def mark(self, name: str, mark: str, key: str) -> None:
        sql = "INSERT INTO trigger_marks VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._database.write(sql, name, mark, key)

    def unmark(self, name: str, marks: Collection[str]) -> None:
        database = self._database
        sql = "DELETE FROM trigger_marks WHERE trigger_name = ? AND mark = ? RETURNING key"
        with database.transaction():
            for mark in marks:
                key = database.value(sql, name, mark)
                if key and database.change(_DROP_UNMARKED, name, key):
                    database.write(_DROP_PAYLOAD, name, key)

    def prune(self, before: float) -> None:
        """Erase the names of old arrivals whose runs are gone. Their keys stay."""
        self._database.write(_PRUNE, before)

    def _owner(self, name: str) -> str | None:
        owner: str | None = self._database.value("SELECT owner FROM triggers WHERE name = ?", name)
        return owner

    def _arrivals(self, clause: str, *values: object) -> list[ArrivalRecord]:
        rows = self._database.query(f"{_ARRIVALS} {clause}", *values)
        return [ArrivalRecord(*row) for row in rows]


def _state(row: Row) -> TriggerState:
    name, cursor, *health = row
    return TriggerState(name, load(cursor), *health)


def _payload(row: Row) -> Payload:
    file_name, offered, is_request, answers, unanswerable = load(row[0])
    content, answers = unseal_bytes(bytes(row[1])), answers and Answer(*answers)
    return Payload(file_name, content, offered, is_request, answers, unanswerable)
