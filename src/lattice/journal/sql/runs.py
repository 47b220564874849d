"""Runs and their events."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields
from functools import lru_cache, partial
from operator import attrgetter

from lattice.contracts.events import Event, Status
from lattice.contracts.journal import NOT_OWNER
from lattice.contracts.ledger import Origin
from lattice.contracts.outbox import Outbox
from lattice.contracts.runs import UNFINISHED, Page, RunFilter, RunRecord, Totals
from lattice.journal.packing import Packer, Unpacker, uncut
from lattice.journal.sql.checksums import dump, load, seal, unseal
from lattice.journal.sql.database import PAGE, PAST_THE_LAST, Database, Owners, Row, Where, marks
from lattice.journal.sql.event_rows import events_in, rows_of
from lattice.journal.sql.search_index import SqlSearchIndex
from lattice.journal.sql.searching import conditions_of
from lattice.journal.sql.unread import BY_ALL
from lattice.lir.errors import JournalError

_PLAIN_COLUMNS = (
    *("run_id", "workflow", "program", "config", "key", "batch_id", "forked_from"),
    *("started_at", "status", "max_nanos", "max_tokens", "repeat_of"),
)
_ADD = (
    f"INSERT INTO runs ({', '.join(_PLAIN_COLUMNS)},"
    " allow_effects, updated_at, owner, totals, origin, input, event_count)"
    f" VALUES ({marks(_PLAIN_COLUMNS)}, ?, ?, ?, ?, ?, ?, ?)"
)
_SELECT = (
    "SELECT id, allow_effects, input, outcome, totals, origin, event_count,"
    f" {', '.join(_PLAIN_COLUMNS)} FROM runs"
)
_TOTALS = [field.name for field in fields(Totals)]
_PLAIN_VALUES = attrgetter(*_PLAIN_COLUMNS)
_ORIGIN_VALUES = attrgetter(*(field.name for field in fields(Origin)))


class SqlRuns:
    """Implements `Runs` in SQL."""

    def __init__(
        self,
        database: Database,
        owners: Owners,
        index: SqlSearchIndex,
        outbox: Outbox | None = None,
    ) -> None:
        self.index = index
        self._database = database
        self._owners = owners
        self._outbox = outbox

    def add(self, run: RunRecord, events: Sequence[Event] = ()) -> None:
        text = uncut(run.input)
        with self._database.transaction():
            number = self._database.insert(
                _ADD,
                *_PLAIN_VALUES(run),
                *(int(run.allow_effects), run.started_at, self._owners.me),
                _totals_json(run.totals.counts()),
                run.origin and dump(_ORIGIN_VALUES(run.origin)),
                text and seal(text),
                len(events),
            )
            packer = self._packer(run.run_id, number)
            self._add_events(number, events, packer)
            if text is None:  # Its pieces need the run's number.
                sql = "UPDATE runs SET input = ? WHERE id = ?"
                self._database.write(sql, seal(packer.pack(run.input)), number)

    def get(self, run_id: str, earlier: RunRecord | None = None) -> RunRecord | None:
        rows = self._database.query(f"{_SELECT} WHERE run_id = ?", run_id)
        return next(self._database.decode(partial(self._record, earlier=earlier), rows), None)

    def starting_with(self, prefix: str, limit: int) -> list[str]:
        sql = "SELECT run_id FROM runs WHERE run_id BETWEEN ? AND ? LIMIT ?"
        return [row[0] for row in self._database.query(sql, prefix, prefix + "~", limit)]

    def with_key(self, workflow: str, key: str) -> RunRecord | None:
        self._database.hold_off_pruning()
        self._database.lock("workflow's key", workflow, key)
        # Adding 0 keeps a planner from walking all the workflow's runs, to save a sort.
        clause = "WHERE workflow = ? AND key == ? ORDER BY id + 0 DESC"
        return next(self.select(f"{clause} LIMIT 1", workflow, key), None)

    def set_origin(self, run_id: str, origin: Origin) -> None:
        sql = "UPDATE runs SET origin = ? WHERE run_id = ?"
        self._database.write(sql, dump(_ORIGIN_VALUES(origin)), run_id)

    def latest(
        self,
        limit: int | None,
        workflow: str | None = None,
        statuses: Collection[str] = (),
    ) -> Iterator[RunRecord]:
        where = Where()
        where.add_if_given("workflow = ?", workflow or None)
        if statuses:
            where.add(f"status IN ({marks(statuses)})", *statuses)
        last_left_out = f"SELECT id FROM runs WHERE {where} ORDER BY id DESC LIMIT 1 OFFSET ?"
        after = limit is not None and self._database.value(last_left_out, *where.values, limit)
        sql = f"{_SELECT} WHERE id > ? AND {where} ORDER BY id LIMIT ?"
        while rows := self._database.query(sql, after or 0, *where.values, PAGE):
            yield from self._database.decode(self._record, rows)
            after = rows[-1][0]

    def ids(self) -> list[str]:
        return [row[0] for row in self._database.query("SELECT run_id FROM runs ORDER BY id")]

    def search(self, wanted: RunFilter, limit: int, cursor: int | None = None) -> Page[RunRecord]:
        # Where there are workers, a run that nobody owns is waiting for one.
        where = conditions_of(wanted, None if self._outbox else self.live_owners)
        where.add("id <= ?", PAST_THE_LAST if cursor is None else cursor)
        if wanted.text:
            numbers, where = self.index.find(wanted.text, where, limit + 1), Where()
            where.add(f"id IN ({marks(numbers)})", *numbers)
        sql = f"{_SELECT} WHERE {where} ORDER BY id DESC LIMIT ?"
        rows = self._database.query(sql, *where.values, limit + 1)
        return self._database.page(self._record, rows, limit)

    def counts(self, workflow: str | None = None, since: float | None = None) -> dict[Status, int]:
        where = Where()
        where.add_if_given("workflow = ?", workflow)
        where.add_if_given("started_at >= ?", since)
        sql = f"SELECT status, count(*) FROM runs WHERE {where} GROUP BY status"
        return dict(self._database.query(sql, *where.values))

    def running(self, run_ids: Collection[str]) -> set[str]:
        ids, found = list(run_ids), set[str]()
        for start in range(0, len(ids), 4 * PAGE):
            some = ids[start : start + 4 * PAGE]
            sql = f"SELECT run_id, status FROM runs WHERE run_id IN ({marks(some)})"
            rows = self._database.query(sql, *some)
            found.update(run_id for run_id, status in rows if status == "running")
        return found

    def unfinished(self, statuses: Collection[Status] = UNFINISHED) -> list[str]:
        sql = f"SELECT run_id FROM runs WHERE status IN ({marks(statuses)}) ORDER BY id"
        return [row[0] for row in self._database.query(sql, *statuses)]

    def claim(self, run_id: str, force: bool = False) -> bool:
        owner = self._owner(run_id)
        if not (force or self._owners.is_me(owner)) and self._owners.is_alive(owner):
            return False
        sql = (
            f"UPDATE runs SET owner = ?, reservations = 0, unread = {BY_ALL}"
            " WHERE run_id = ? AND (? OR coalesce(owner, '') = ?)"
        )
        return bool(self._database.change(sql, self._owners.me, run_id, force, owner or ""))

    def is_owned(self, run_id: str) -> bool:
        return self._owners.is_alive(self._owner(run_id))

    def is_released(self, run_id: str) -> bool:
        return self._owner(run_id) is None

    def holds(self, run_id: str) -> bool:
        return self._owners.is_me(self._owner(run_id))

    def live_owners(self, condition: str = "TRUE", *values: object) -> list[str]:
        """Return the live owners of the running runs that meet the condition."""
        sql = f"SELECT DISTINCT owner FROM runs WHERE status = 'running' AND {condition}"
        owners = self._database.query(sql, *values)
        return [owner for (owner,) in owners if self._owners.is_alive(owner)]

    def save(self, run: RunRecord, events: Sequence[Event], *, releases: bool = False) -> None:
        with self._database.transaction():
            number = self._fence(run.run_id, events[0].seq if events else None)
            packer = self._packer(run.run_id, number)
            self._add_events(number, events, packer)
            self._database.write(
                "UPDATE runs SET status = ?, outcome = ?, totals = ?, max_nanos = ?,"
                " max_tokens = ?, reservations = ?, repeat_of = ?, updated_at = ?,"
                " event_count = event_count + ?, owner = ? WHERE id = ?",
                *(run.status, seal(packer.pack(run.outcome)), _totals_json(run.totals.counts())),
                *(run.max_nanos, run.max_tokens, run.reservations, run.repeat_of),
                *(time.time(), len(events), None if releases else self._owners.me, number),
            )

    def release(self, run_id: str) -> None:
        sql = "UPDATE runs SET owner = NULL WHERE run_id = ? AND owner = ?"
        self._database.write(sql, run_id, self._owners.me)

    def events(self, run_id: str, after: int = -1) -> Iterator[Event]:
        found = self._database.query("SELECT id, event_count FROM runs WHERE run_id = ?", run_id)
        number, count = found[0] if found else (0, 0)
        sql = (
            "SELECT seq, at, kind, step, data FROM events WHERE run = ? AND seq > ?"
            " ORDER BY seq LIMIT ?"
        )
        unpacker = Unpacker(self._database.pieces(number))
        after = max(after, -1)
        read = partial(events_in, run_id=run_id, unpacker=unpacker)
        while rows := self._database.query(sql, number, after, PAGE):
            for group in self._database.decode(read, rows):
                if group[0].seq > after + 1:
                    raise self._database.damaged()
                yield from group[after + 1 - group[0].seq :]
                after = group[-1].seq
        if after + 1 < count:
            raise self._database.damaged()

    def ask_to_cancel(self, run_id: str) -> bool:
        return bool(self._ask_to_cancel("run_id", run_id))

    def ask_batch_to_cancel(self, batch_id: str) -> list[str]:
        return self._ask_to_cancel("batch_id", batch_id)

    def must_cancel(self, run_id: str) -> bool:
        return bool(self._database.value("SELECT must_cancel FROM runs WHERE run_id = ?", run_id))

    def select(self, clause: str, *values: object) -> Iterator[RunRecord]:
        rows = self._database.query(f"{_SELECT} {clause}", *values)
        return self._database.decode(self._record, rows)

    def _ask_to_cancel(self, column: str, value: str) -> list[str]:
        sql = (
            "UPDATE runs SET must_cancel = 1, status = 'running'"
            f" WHERE {column} = ? AND status IN ({marks(UNFINISHED)}) RETURNING run_id"
        )
        self._database.lock("others' runs")
        with self._database.transaction():
            asked = [run_id for (run_id,) in self._database.query(sql, value, *UNFINISHED)]
            if self._outbox:
                self._outbox.put_runs(asked)
        return asked

    def _add_events(self, number: int, events: Sequence[Event], packer: Packer) -> None:
        rows = [(number, *row) for row in rows_of(events, packer)]
        self._database.write_each("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)

    def _fence(self, run_id: str, next_seq: int | None) -> int:
        """Return the run's number, and fail the transaction if another writer has had it."""
        number: int | None = self._database.value(
            "SELECT id FROM runs WHERE run_id = ? AND owner = ?"
            " AND event_count = coalesce(?, event_count)",
            *(run_id, self._owners.me, next_seq),
        )
        if number is None:
            raise not_owner(run_id)
        return number

    def _packer(self, run_id: str, number: int) -> Packer:
        return Packer(self._database.pieces(number))

    def _owner(self, run_id: str) -> str | None:
        owner: str | None = self._database.value("SELECT owner FROM runs WHERE run_id = ?", run_id)
        return owner

    def _record(self, row: Row, earlier: RunRecord | None = None) -> RunRecord:
        number, allow_effects, given, outcome, totals, origin, version, *plain = row
        unpacker = Unpacker(self._database.pieces(number))
        run = RunRecord(
            **dict(zip(_PLAIN_COLUMNS, plain, strict=True)),
            allow_effects=bool(allow_effects),
            input=None,
            outcome=outcome and unpacker.unpack(unseal(outcome)),
            totals=Totals(**load(totals)),
            origin=origin and Origin(*load(origin)),
            version=version,
        )
        # An idempotency key gives a pruned run's id to another.
        if earlier and earlier.started_at == run.started_at:
            run.input = earlier.input
        else:
            run.input = unpacker.unpack(unseal(given))
        return run


def not_owner(run_id: str) -> JournalError:
    return JournalError(f"run {run_id} belongs to another writer", code=NOT_OWNER)


@lru_cache(64)  # Most saves repeat the last one's totals.
def _totals_json(counts: tuple[int, ...]) -> str:
    return dump({name: count for name, count in zip(_TOTALS, counts, strict=True) if count})
