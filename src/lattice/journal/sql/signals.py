"""Signals: the events that have been delivered, and which wait took each."""

import time
from collections.abc import Iterator

from lattice.contracts.signals import KEPT_DAYS, SignalRecord
from lattice.journal.sql.checksums import dump, load
from lattice.journal.sql.database import Database, Row, Where

_COLUMNS = "signal_id, topic, event, key, data, sent_at, request_id, problem"
_PAGE = 16
"""It is small because a signal may be large, and the first one is usually taken."""


class SqlSignals:
    """Implements `Signals` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def lock(self, topic: str) -> None:
        self._database.lock("topic", topic)

    def add(self, signal: SignalRecord) -> bool:
        sql = f"INSERT INTO signals ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        names = signal.signal_id, signal.topic, signal.event, signal.key
        rest = dump(signal.data), signal.sent_at, signal.request_id, signal.problem
        return bool(self._database.change(f"{sql} ON CONFLICT DO NOTHING", *names, *rest))

    def get(self, signal_id: str) -> SignalRecord | None:
        sql = f"SELECT rowid, {_COLUMNS} FROM signals WHERE signal_id = ?"
        return next(self._database.decode(_record, self._database.query(sql, signal_id)), None)

    def kept(self, topic: str | None = None) -> Iterator[SignalRecord]:
        where, after = Where(), 0
        where.add("request_id IS NULL AND sent_at > ?", _oldest_kept())
        where.add_if_given("topic = ?", topic)
        sql = f"SELECT rowid, {_COLUMNS} FROM signals WHERE {where} AND rowid > ?"
        while rows := self._database.query(
            f"{sql} ORDER BY rowid LIMIT ?", *where.values, after, _PAGE
        ):
            yield from self._database.decode(_record, rows)
            after = rows[-1][0]

    def mark_taken(self, signal_id: str, request_id: str) -> None:
        sql = "UPDATE signals SET request_id = ?, problem = NULL WHERE signal_id = ?"
        self._database.write(sql, request_id, signal_id)

    def mark_refused(self, signal_id: str, problem: str) -> None:
        sql = "UPDATE signals SET problem = ? WHERE signal_id = ?"
        self._database.write(sql, problem, signal_id)

    def give_back(self, request_id: str) -> None:
        sql = "UPDATE signals SET request_id = NULL WHERE request_id = ?"
        self._database.write(sql, request_id)

    def prune(self, before: float) -> None:
        """Delete the signals sent before this time, but none within `KEPT_DAYS`."""
        self._database.write("DELETE FROM signals WHERE sent_at < ?", min(before, _oldest_kept()))


def _oldest_kept() -> float:
    return time.time() - KEPT_DAYS * 86_400


def _record(row: Row) -> SignalRecord:
    _, signal_id, topic, event, key, data, *rest = row
    return SignalRecord(signal_id, topic, event, key, load(data), *rest)
