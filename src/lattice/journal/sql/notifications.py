"""The queues of notices and deliveries, and each destination's state."""

import time
from collections.abc import Collection
from dataclasses import fields

from lattice.contracts.notifications import ABOUT_REQUESTS, Destination, Kind, Notice
from lattice.journal.sql.database import PAGE, Database, Owners

_LOCK = "notifications"
"""Held by whoever changes deliveries. Adding a notice takes no lock, so no run ever waits."""

_DESTINATIONS = f"SELECT {', '.join(each.name for each in fields(Destination))} FROM destinations"
_QUEUE = """INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, 0) \
ON CONFLICT (destination, subject, topic) DO UPDATE SET is_claimed = 0"""
_QUEUED_FOR = """
INSERT INTO destinations (name, first_queued_at, last_queued_at) VALUES (?1, ?2, ?2)
ON CONFLICT (name) DO UPDATE SET
    first_queued_at = coalesce(destinations.first_queued_at, ?2), last_queued_at = ?2"""
# Whoever tries something out in a fork with no effects answers its questions themselves.
_DROP_CLOSED = """
DELETE FROM deliveries WHERE destination = ? AND topic = 'request' AND NOT EXISTS (
    SELECT 1 FROM requests JOIN runs USING (run_id)
    WHERE request_id = deliveries.subject AND state = 'open' AND allow_effects = 1
)"""
_RELEASE = """
UPDATE destinations SET owner = NULL, paced_until = ?2, sent_at = ?3, failures = ?4,
    last_error = ?5, last_error_at = ?6,
    first_queued_at = CASE WHEN EXISTS (SELECT 1 FROM deliveries WHERE destination = ?1)
        THEN first_queued_at END
WHERE name = ?1"""
_PRUNE = """
DELETE FROM notices WHERE kind NOT IN ('failing', 'recovered')
AND NOT EXISTS (SELECT 1 FROM requests WHERE request_id = notices.subject AND state = 'open')
AND NOT EXISTS (SELECT 1 FROM runs WHERE run_id = notices.subject)"""


def add_notice(database: Database, notice: Notice) -> None:
    database.write("INSERT INTO notices VALUES (?, ?, ?) ON CONFLICT DO NOTHING", *notice)


class SqlNotifications:
    """Implements `Notifications` in SQL."""

    def __init__(self, database: Database, owners: Owners) -> None:
        self._database = database
        self._owners = owners

    def add(self, notice: Notice) -> None:
        add_notice(self._database, notice)

    def has_due(self, now: float) -> bool:
        return bool(self._database.value("SELECT 1 FROM notices WHERE due <= ? LIMIT 1", now))

    def take_due(self, now: float) -> list[Notice]:
        self._database.lock(_LOCK)
        sql = "SELECT subject, kind, due FROM notices WHERE due <= ? ORDER BY due LIMIT ?"
        rows = self._database.query(sql, now, PAGE)
        sql = "DELETE FROM notices WHERE subject = ? AND kind = ? AND due = ?"
        self._database.write_each(sql, rows)
        return [Notice(*row) for row in rows]

    def report_triggers(self, failing: Collection[str], still_failing: Collection[str]) -> None:
        database = self._database
        reported = {name for (name,) in database.query("SELECT name FROM reported_triggers")}
        report = "INSERT INTO reported_triggers VALUES (?) ON CONFLICT DO NOTHING"
        withdraw = "DELETE FROM reported_triggers WHERE name = ?"
        changes: list[tuple[str, Kind, str]] = [
            *((name, "failing", report) for name in set(failing) - reported),
            *((name, "recovered", withdraw) for name in reported.difference(still_failing)),
        ]
        for name, kind, sql in changes:
            with database.transaction():
                if database.change(sql, name):  # Of two servers, only one changes the row.
                    self.add(Notice(name, kind, time.time()))

    def queue(self, deliveries: Collection[tuple[str, Notice]], now: float) -> None:
        rows = {(name, each.subject, _topic(each)): each for name, each in deliveries}
        self._database.write_each(_QUEUE, [(*key, *each[1:]) for key, each in rows.items()])
        for name in dict.fromkeys(name for name, _ in deliveries):
            self._database.write(_QUEUED_FOR, name, now)

    def destinations(self) -> list[Destination]:
        return [Destination(*row) for row in self._database.query(f"{_DESTINATIONS} ORDER BY 1")]

    def waiting(self, name: str) -> int:
        sql = "SELECT count(*) FROM deliveries WHERE destination = ?"
        return int(self._database.value(sql, name))

    def claim(self, seen: Destination) -> int | None:
        database, name, me = self._database, seen.name, self._owners.me
        with database.transaction():
            database.lock(_LOCK)
            owner = database.value("SELECT owner FROM destinations WHERE name = ?", name)
            if (owner != me and self._owners.is_alive(owner)) or seen not in self.destinations():
                return None
            database.write("UPDATE destinations SET owner = ? WHERE name = ?", me, name)
            database.write(_DROP_CLOSED, name)
            sql = "UPDATE deliveries SET is_claimed = 1 WHERE destination = ? AND is_claimed = 0"
            database.write(sql, name)
            return self.waiting(name)

    def claimed(self, name: str, limit: int) -> list[Notice]:
        sql = "SELECT subject, kind, due FROM deliveries WHERE destination = ? AND is_claimed = 1"
        rows = self._database.query(f"{sql} ORDER BY due LIMIT ?", name, limit)
        return [Notice(*row) for row in rows]

    def remove(self, name: str, notice: Notice | None = None) -> None:
        sql = "DELETE FROM deliveries WHERE destination = ? AND is_claimed = 1"
        which = (notice.subject, _topic(notice)) if notice else ()
        with self._database.transaction():
            self._database.lock(_LOCK)
            self._database.write(sql + " AND subject = ? AND topic = ?" * bool(which), name, *which)

    def release(self, state: Destination) -> None:
        with self._database.transaction():
            self._database.lock(_LOCK)
            self._database.write(
                _RELEASE,
                *(state.name, state.paced_until, state.sent_at),
                *(state.failures, state.last_error, state.last_error_at),
            )

    def prune(self) -> None:
        """Delete the notices that have lost their subject, as where no server ever takes them."""
        self._database.write(_PRUNE)


def _topic(notice: Notice) -> str:
    """A request has one delivery at a destination, however often it is changed or reminded of."""
    return "request" if notice.kind in ABOUT_REQUESTS else notice.kind
