"""The ledger's tables.

`ledger` has a row for each fingerprint of each call, numbered within the fingerprint. It grows for
good, so it has only one index. A call is done unless it is in `unsettled_calls`,
so its result changes only that small table. A call that did nothing keeps its rows, with no run, so
that a number is never used twice.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import starmap
from typing import Literal

from lattice.contracts.ledger import CallId, Entry, KnownTool, Origin
from lattice.journal.sql.checksums import dump, load
from lattice.journal.sql.database import PAST_THE_LAST, Database, Row
from lattice.lir.values import Json

_PAGE = 16
_MOST_BOOKMARKS = 10_000

_ENTRIES = """
SELECT number, run_id, step, state, detail, idempotency_key
FROM ledger LEFT JOIN unsettled_calls USING (run_id, step, fingerprint)
WHERE fingerprint = ?1 AND number > ?2 AND run_id != ''"""
_IN_ORDER = f" ORDER BY number LIMIT {_PAGE}"
_UNCLAIMED = f"""{_ENTRIES}
AND run_id != ?5 AND CASE WHEN source = ?3 THEN item = ?4 ELSE epoch >= ?7 END
AND NOT EXISTS (
    SELECT 1 FROM claims WHERE claims.source = ?3
    AND claims.run_id = ledger.run_id AND claims.step = ledger.step
    AND (claims.item != ?4 OR (by_run = ?5 AND by_step != ?6))
){_IN_ORDER}"""
_LAST = "(SELECT max(number) FROM ledger WHERE fingerprint = ?)"
_NEXT = "(SELECT coalesce(max(number), 0) + 1 FROM ledger WHERE fingerprint = ?1)"
_EPOCH = "(SELECT epoch FROM ledger_state)"
_ADD = f"INSERT INTO ledger VALUES (?1, {_NEXT}, ?2, ?3, ?4, ?5, {_EPOCH}, ?6)"
_COPY = f"""
INSERT INTO ledger SELECT ?1, {_NEXT}, run_id, step, source, item, epoch, ?2
FROM ledger WHERE fingerprint = ?3 AND run_id = ?4 AND step = ?5 LIMIT 1"""
_IS_CALL = "run_id = ?1 AND step = ?2"
# A fingerprint may have a row for each of many equal calls, and an unsettled one is near the end.
_IS_UNSETTLED = f"""(fingerprint, number) IN (
    SELECT fingerprint, (
        SELECT number FROM ledger WHERE ledger.fingerprint = calls.fingerprint AND {_IS_CALL}
        ORDER BY number DESC LIMIT 1
    ) FROM unsettled_calls AS calls WHERE {_IS_CALL}
)"""
_UNSETTLED = "SELECT 0, run_id, step, state, NULL, idempotency_key FROM unsettled_calls"
_CLAIM = "INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"


class SqlLedger:
    """Implements `Ledger` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._bookmarks: dict[tuple[bytes, str, int | None], int] = {}
        """How far a source has used up a fingerprint's calls. This keeps equal rows linear."""

    def tools(self) -> list[KnownTool]:
        self._database.lock("tools")
        sql = "SELECT name, target, code, salt FROM ledger_tools ORDER BY rowid"
        return list(starmap(KnownTool, self._database.query(sql)))

    def add_tool(self, tool: KnownTool) -> None:
        sql = "INSERT INTO ledger_tools (name, target, code, salt) VALUES (?, ?, ?, ?)"
        self._database.write(sql, *tool)

    def next_epoch(self) -> int:
        sql = "UPDATE ledger_state SET epoch = epoch + 1 RETURNING epoch"
        return int(self._database.value(sql))

    def lock(self, fingerprints: Collection[bytes]) -> set[bytes]:
        ordered = sorted(fingerprints)
        for each in ordered:
            self._database.lock("call", each)
        (numbers,) = self._database.query(f"SELECT {', '.join([_LAST] * len(ordered))}", *ordered)
        return {each for each, number in zip(ordered, numbers, strict=True) if number}

    def entries(self, fingerprint: bytes) -> Iterator[Entry]:
        return map(_entry, self._rows(_ENTRIES + _IN_ORDER, fingerprint, 0))

    def unclaimed(
        self, fingerprint: bytes, origin: Origin, call: CallId, since: int | None
    ) -> Iterator[Entry]:
        # A fork or a copied document may have calls that the source's other rows may not.
        is_plain_row = origin.item == call.run_id
        place = fingerprint, origin.source, since
        after = self._bookmarks.get(place, 0) if is_plain_row else 0
        epoch = PAST_THE_LAST if since is None else since
        rows = self._rows(_UNCLAIMED, fingerprint, after, origin.source, origin.item, *call, epoch)
        first = next(rows, None)
        used = first[0] - 1 if first else self._database.value(f"SELECT {_LAST}", fingerprint)
        if is_plain_row and (used or 0) > _PAGE:
            if len(self._bookmarks) > _MOST_BOOKMARKS:
                self._bookmarks.clear()
            self._bookmarks[place] = used
        if first:
            yield _entry(first)
            yield from map(_entry, rows)

    def claim(self, earlier: CallId, origin: Origin, call: CallId) -> None:
        self._database.write(_CLAIM, origin.source, *earlier, origin.item, *call)

    def inherit(self, original: str, steps: Collection[str], origin: Origin, fork: str) -> None:
        sql = "SELECT run_id, step, by_step FROM claims WHERE source = ? AND by_run = ?"
        claimed = self._database.query(sql, origin.source, original)
        for run_id, step, by_step in (*claimed, *((original, step, step) for step in steps)):
            if by_step in steps:
                self.claim(CallId(run_id, step), origin, CallId(fork, by_step))

    def add(self, call: CallId, origin: Origin, details: Mapping[bytes, bytes | None]) -> None:
        for each in sorted(details):
            self._database.lock("call", each)
            self._database.write(_ADD, each, *call, origin.source, origin.item, details[each])

    def rekey(
        self, call: CallId, old: Collection[bytes], new: Mapping[bytes, bytes | None]
    ) -> None:
        sql = f"SELECT 1 FROM ledger WHERE {_IS_CALL} AND fingerprint = ?3"
        had = [each for each in old if self._database.value(sql, *call, each)]
        for each, detail in new.items() if had else ():
            self._database.write(_COPY, each, detail, had[0], *call)
        for each in had:
            sql = f"UPDATE ledger SET run_id = '' WHERE {_IS_CALL} AND fingerprint = ?3"
            self._database.write(sql, *call, each)

    def begin(self, call: CallId, fingerprints: Collection[bytes], idempotency_key: str) -> None:
        self._database.write_each(
            "INSERT INTO unsettled_calls VALUES (?, ?, ?, 'calling', ?) ON CONFLICT DO NOTHING",
            [(*call, each, idempotency_key) for each in fingerprints],
        )

    def unsettled(self, call: CallId) -> Entry | None:
        rows = self._database.query(f"{_UNSETTLED} WHERE {_IS_CALL} LIMIT 1", *call)
        return _entry(rows[0]) if rows else None

    def unsettled_in(self, origin: Origin, step: str) -> Entry | None:
        sql = f"""{_UNSETTLED} AS calls WHERE step = ? AND EXISTS (
            SELECT 1 FROM ledger WHERE ledger.fingerprint = calls.fingerprint
            AND ledger.run_id = calls.run_id AND source = ? AND item = ?
        ) LIMIT 1"""
        rows = self._database.query(sql, step, origin.source, origin.item)
        return _entry(rows[0]) if rows else None

    def mark(self, call: CallId, state: Literal["calling", "in_doubt", "done"]) -> None:
        if state == "done":
            self._database.write(f"DELETE FROM unsettled_calls WHERE {_IS_CALL}", *call)
        else:
            sql = f"UPDATE unsettled_calls SET state = ?3 WHERE {_IS_CALL}"
            self._database.write(sql, *call, state)

    def take_over(self, earlier: CallId, origin: Origin, call: CallId) -> None:
        moved = "SET run_id = ?3, step = ?4"
        self.claim(call, origin, call)
        self._database.write(f"UPDATE ledger {moved} WHERE {_IS_UNSETTLED}", *earlier, *call)
        self._database.write(f"UPDATE unsettled_calls {moved} WHERE {_IS_CALL}", *earlier, *call)

    def remove(self, call: CallId, *, even_if_done: bool = False) -> None:
        which = _IS_CALL if even_if_done else _IS_UNSETTLED
        self._database.write(f"UPDATE ledger SET run_id = '' WHERE {which}", *call)
        self.mark(call, "done")

    def keep_result(self, call: CallId, result: Json) -> None:
        self._database.write(
            "INSERT INTO key_results VALUES (?, ?, ?)"
            " ON CONFLICT (run_id, step) DO UPDATE SET result = excluded.result",
            *(*call, dump(result)),
        )

    def kept_result(self, call: CallId) -> tuple[Json] | None:
        rows = self._database.query(f"SELECT result FROM key_results WHERE {_IS_CALL}", *call)
        return next(self._database.decode(lambda row: (load(row[0]),), rows), None)

    def is_filled(self) -> bool:
        self._database.lock("filling")
        return bool(self._database.value("SELECT is_filled FROM ledger_state"))

    def older_keys(self, limit: int) -> list[tuple[str, str, Entry, Json]]:
        def read(row: Row) -> tuple[str, str, Entry, Json]:
            tool, key, run_id, step, state, result = row
            return tool, key, Entry(CallId(run_id, step), state), load(result)

        sql = (
            "DELETE FROM tool_keys WHERE rowid IN (SELECT rowid FROM tool_keys LIMIT ?)"
            " RETURNING tool, key, run_id, step, state, result"
        )
        return list(self._database.decode(read, self._database.query(sql, limit)))

    def finish_filling(self) -> None:
        self._database.write("UPDATE ledger_state SET is_filled = 1")

    def _rows(self, sql: str, fingerprint: bytes, after: int, *values: object) -> Iterator[Row]:
        while rows := self._database.query(sql, fingerprint, after, *values):
            yield from rows
            if len(rows) < _PAGE:
                return
            after = rows[-1][0]


def _entry(row: Row) -> Entry:
    _, run_id, step, state, detail, idempotency_key = row
    return Entry(CallId(run_id, step), state or "done", detail, idempotency_key)
