"""Keeps the full-text index up to date with the runs. Each database supplies the index itself."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from math import inf

from lattice.contracts.tallies import UnreadRun
from lattice.journal.packing import Unpacker
from lattice.journal.sql.checksums import load, unseal
from lattice.journal.sql.database import Database, Row, Where, marks
from lattice.journal.sql.search_terms import Term, indexed_terms, query_terms
from lattice.journal.sql.unread import SEARCH, UnreadRuns
from lattice.lir.errors import JournalError
from lattice.lir.values import Json, as_text

# A run's input never changes, and its outcome begins with its checksum.
_VERSION = "coalesce(substr(outcome, 1, 8), '')"
_SOURCES = """
SELECT id, runs.run_id, workflow, key, runs.input, outcome, place, cells
FROM runs LEFT JOIN batch_rows ON batch_rows.run_id = runs.run_id AND is_repeat = 0"""
_TERMS_AT_ONCE = 30_000
"""Keeps each transaction short, since in SQLite every other writer waits for it."""
_RUN_ID_PREFIX = re.compile(r"\brun_(?=[0-9a-f])", re.IGNORECASE)
"""Left out of ids and of queries, since every run would otherwise have the word."""


class SqlSearchIndex(ABC):
    """Implements `SearchIndex`, over a table `search_terms` that is each database's own."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unread = UnreadRuns(database, SEARCH, "indexed_runs", _VERSION)
        self.has_unread = self._unread.exist

    def update(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        for page in self._unread.pages():
            for terms in self._in_groups(page):
                self._store(terms)
                if time.monotonic() >= deadline:
                    return False
        return True

    def find(self, text: str, where: Where, limit: int) -> list[int]:
        """Return the numbers of the newest runs that have the text and meet the conditions."""
        terms = query_terms(_RUN_ID_PREFIX.sub("", text))
        if not terms:
            return []
        self.update(inf)
        return self._newest(terms, where, limit)

    def prune(self) -> None:
        """Delete the entries of the runs that have been deleted."""
        gone = "FROM indexed_runs WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = run)"
        with self._unread.locked():
            if self._database.value(f"SELECT 1 {gone} LIMIT 1"):
                self._delete(f"SELECT run {gone}")
                self._database.write(f"DELETE {gone}")
                self._compact()

    def clear(self) -> None:
        with self._unread.locked():
            self._delete_all()
            self._database.write("DELETE FROM indexed_runs")
            self._database.lock("others' runs")
            sql = f"UPDATE runs SET unread = unread | {SEARCH} WHERE unread & {SEARCH} = 0"
            self._database.write(sql)

    @abstractmethod
    def _insert(self, entries: Sequence[tuple[int, set[str]]]) -> None: ...

    @abstractmethod
    def _delete(self, numbers: str, *values: object) -> None:
        """Delete the terms of the runs whose numbers this SQL lists."""

    @abstractmethod
    def _delete_all(self) -> None: ...

    @abstractmethod
    def _compact(self) -> None:
        """Free the room of the terms that were deleted."""

    @abstractmethod
    def _newest(self, terms: Sequence[Term], where: Where, limit: int) -> list[int]: ...

    def _in_groups(self, page: list[UnreadRun]) -> Iterator[dict[UnreadRun, set[str]]]:
        """Yield the runs' terms, in groups that are each small enough for one transaction."""
        changed = {run.number: run for run in page if run.has_changed}
        group, size = {run: set[str]() for run in page if not run.has_changed}, 0
        for row in self._database.query(f"{_SOURCES} WHERE id IN ({marks(changed)})", *changed):
            terms = group[changed[row[0]]] = self._terms_of(row)
            if (size := size + len(terms)) >= _TERMS_AT_ONCE:
                yield group
                group, size = {}, 0
        if group:
            yield group

    def _terms_of(self, row: Row) -> set[str]:
        number, run_id, workflow, key, given, outcome, place, cells = row
        unpacker = Unpacker(self._database.pieces(number))

        def unpacked(sealed: str | None) -> Json:
            return sealed and unpacker.unpack(unseal(sealed))

        def read(_: Row) -> list[Json]:
            ended = unpacked(outcome) or {}
            result = [ended.get(name) for name in ("value", "code", "message", "step")]
            return [unpacked(given), result, place, list((load(cells) or {}).values())]

        values: list[Json] = [workflow, key]
        try:
            values += self._database.decode(read, [row])
        except JournalError as error:  # One damaged run must not stop every search.
            if error.code != "journal_damaged":
                raise
        own_id = indexed_terms(_RUN_ID_PREFIX.sub("", run_id), with_parts=False)
        return indexed_terms(" ".join(_texts_in(values))) | own_id

    def _store(self, terms: dict[UnreadRun, set[str]]) -> None:
        with self._unread.storing(terms) as changed:
            if old := [run.number for run in changed if run.stored_version is not None]:
                self._delete(marks(old), *old)
            self._database.write_each(
                "INSERT INTO indexed_runs VALUES (?, ?)"
                " ON CONFLICT (run) DO UPDATE SET version = excluded.version",
                [(run.number, run.version) for run in changed],
            )
            self._insert([(run.number, terms[run]) for run in sorted(changed)])


def _texts_in(value: Json) -> Iterator[str]:
    """Yield each text, number and field name in a value, in order."""
    left = [value]
    while left:
        match each := left.pop():
            case str():
                yield each
            case dict():
                left += (list(each), list(each.values()))
            case list():
                left += reversed(each)
            case _ if each is not None:
                yield as_text(each)
