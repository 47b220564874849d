"""Runs and their events."""

import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields

from lattice.contracts.events import Event
from lattice.contracts.journal import UNFINISHED, RunRecord, Status, Totals
from lattice.journal.packing import Packer, Unpacker
from lattice.journal.sqlite.database import Database
from lattice.journal.sqlite.owners import Owners
from lattice.journal.sqlite.pieces import SqlitePieces
from lattice.journal.sqlite.seals import dump, load, seal, unseal
from lattice.lir.errors import JournalError

PAGE = 256

_PLAIN_COLUMNS = (
    *("run_id", "workflow", "program", "config", "key", "batch_id", "forked_from"),
    *("started_at", "status", "max_nanos", "max_tokens"),
)
_TOTALS = [field.name for field in fields(Totals)]


class SqliteRuns:
    def __init__(self, database: Database, owners: Owners) -> None:
        self._database = database
        self._owners = owners

    def add(self, run: RunRecord) -> None:
        with self._database.transaction():
            number = self._database.value(
                f"INSERT INTO runs ({', '.join(_PLAIN_COLUMNS)}, allow_effects, updated_at, owner,"
                f" totals) VALUES ({', '.join('?' * (len(_PLAIN_COLUMNS) + 4))}) RETURNING id",
                *(getattr(run, column) for column in _PLAIN_COLUMNS),
                *(run.allow_effects, run.started_at, self._owners.me, _totals_json(run.totals)),
            )
            packed = Packer(SqlitePieces(self._database, number)).pack(run.input)
            self._database.change("UPDATE runs SET input = ? WHERE id = ?", seal(packed), number)

    def get(self, run_id: str) -> RunRecord | None:
        return next(self.select("WHERE run_id = ?", run_id), None)

    def starting_with(self, prefix: str, limit: int) -> list[str]:
        sql = "SELECT run_id FROM runs WHERE run_id BETWEEN ? AND ? LIMIT ?"
        return [row[0] for row in self._database.query(sql, prefix, prefix + "~", limit)]

    def with_key(self, workflow: str, key: str) -> RunRecord | None:
        clause = "WHERE workflow = ? AND key = ? AND status != 'failed' ORDER BY id DESC LIMIT 1"
        return next(self.select(f"INDEXED BY runs_by_key {clause}", workflow, key), None)

    def latest(
        self, limit: int | None, workflow: str | None = None, statuses: Collection[str] = ()
    ) -> Iterator[RunRecord]:
        clause = "WHERE id > ?" + (" AND workflow = ?" if workflow else "")
        clause += f" AND status IN ({_marks(statuses)})" if statuses else ""
        filters = [workflow, *statuses] if workflow else list(statuses)
        last_left_out = f"SELECT id FROM runs {clause} ORDER BY id DESC LIMIT 1 OFFSET ?"
        after = 0 if limit is None else self._database.value(last_left_out, 0, *filters, limit) or 0
        sql = f"SELECT * FROM runs {clause} ORDER BY id LIMIT ?"
        while rows := self._database.query(sql, after, *filters, PAGE):
            yield from self._database.decode(self._record, rows)
            after = rows[-1]["id"]

    def unfinished(self, statuses: Collection[Status] = UNFINISHED) -> list[str]:
        sql = f"SELECT run_id FROM runs WHERE status IN ({_marks(statuses)}) ORDER BY id"
        return [row[0] for row in self._database.query(sql, *statuses)]

    def claim(self, run_id: str) -> bool:
        owner = self._owner(run_id)
        if not self._owners.is_me(owner) and self._owners.is_alive(owner):
            return False
        sql = "UPDATE runs SET owner = ? WHERE run_id = ? AND owner IS ?"
        return bool(self._database.change(sql, self._owners.me, run_id, owner))

    def is_owned(self, run_id: str) -> bool:
        return self._owners.is_alive(self._owner(run_id))

    def save(self, run: RunRecord, events: Sequence[Event]) -> None:
        with self._database.transaction():
            sql = "SELECT id FROM runs WHERE run_id = ? AND owner = ?"
            if (number := self._database.value(sql, run.run_id, self._owners.me)) is None:
                raise JournalError(f"run {run.run_id} belongs to another writer", code="not_owner")
            packer = Packer(SqlitePieces(self._database, number))
            self._database.change_each(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
                [(number, *_event_row(event, packer)) for event in events],
            )
            self._database.change(
                "UPDATE runs SET status = ?, outcome = ?, totals = ?, max_nanos = ?,"
                " max_tokens = ?, updated_at = ?, event_count = event_count + ? WHERE id = ?",
                *(run.status, seal(packer.pack(run.outcome)), _totals_json(run.totals)),
                *(run.max_nanos, run.max_tokens, time.time(), len(events), number),
            )

    def release(self, run_id: str) -> None:
        sql = "UPDATE runs SET owner = NULL WHERE run_id = ? AND owner = ?"
        self._database.change(sql, run_id, self._owners.me)

    def events(self, run_id: str, after: int = -1) -> Iterator[Event]:
        found = self._database.query("SELECT id, event_count FROM runs WHERE run_id = ?", run_id)
        number, count = found[0] if found else (None, 0)
        sql = "SELECT * FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?"
        unpacker = Unpacker(SqlitePieces(self._database))
        after = max(after, -1)

        def next_event(row: sqlite3.Row) -> Event:
            nonlocal after
            after += 1
            _, seq, at, kind, step, sealed = row
            data = unpacker.unpack(unseal(sealed, _place(after, kind, step)))
            return Event(run_id, seq, at, kind, step, data)

        while rows := self._database.query(sql, number, after, PAGE):
            yield from self._database.decode(next_event, rows)
        if after + 1 < count:
            raise self._database.damaged()

    def ask_to_cancel(self, run_id: str) -> bool:
        sql = "UPDATE runs SET must_cancel = 1, status = 'running' WHERE run_id = ? AND status IN"
        return bool(self._database.change(f"{sql} ({_marks(UNFINISHED)})", run_id, *UNFINISHED))

    def must_cancel(self, run_id: str) -> bool:
        return bool(self._database.value("SELECT must_cancel FROM runs WHERE run_id = ?", run_id))

    def select(self, clause: str, *values: object) -> Iterator[RunRecord]:
        rows = self._database.query(f"SELECT runs.* FROM runs {clause}", *values)
        return self._database.decode(self._record, rows)

    def _owner(self, run_id: str) -> str | None:
        owner: str | None = self._database.value("SELECT owner FROM runs WHERE run_id = ?", run_id)
        return owner

    def _record(self, row: sqlite3.Row) -> RunRecord:
        unpacker = Unpacker(SqlitePieces(self._database))
        return RunRecord(
            **{column: row[column] for column in _PLAIN_COLUMNS},
            allow_effects=bool(row["allow_effects"]),
            input=unpacker.unpack(unseal(row["input"])),
            outcome=row["outcome"] and unpacker.unpack(unseal(row["outcome"])),
            totals=Totals(**load(row["totals"])),
        )


def _event_row(event: Event, packer: Packer) -> tuple[object, ...]:
    data = seal(packer.pack(event.data), _place(event.seq, event.kind, event.step))
    return event.seq, event.at, event.kind, event.step, data


def _place(seq: int, kind: str, step: str) -> str:
    """Sealed with the event, so that a lost or altered one cannot go unnoticed."""
    return f"{seq} {kind} {step} "


def _totals_json(totals: Totals) -> str:
    return dump({name: count for name in _TOTALS if (count := getattr(totals, name))})


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))
