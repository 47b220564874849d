"""The full-text index in PostgreSQL: `tsvector`s under GIN, cast so that no parser reads them.

A `tsvector` holds at most a megabyte. So a run has one row, whose `part` is 0, or else several
that are numbered from 1, and may have a query's terms in different ones.
"""

from collections.abc import Iterator, Sequence

from lattice.journal.sql.database import Where
from lattice.journal.sql.search_index import SqlSearchIndex
from lattice.journal.sql.search_terms import Term

_TERMS_IN_A_PART = 15_000
_TRIED_IN_TURN = 1000
"""GIN gives its matches in no order, so a common word is found sooner by trying the newest runs."""


class PostgresSearchIndex(SqlSearchIndex):
    """Stores and finds terms with PostgreSQL's text search."""

    def _insert(self, entries: Sequence[tuple[int, set[str]]]) -> None:
        rows = [(number, *part) for number, terms in entries for part in _parts(list(terms))]
        self._database.write_each("INSERT INTO search_terms VALUES (?, ?, ?)", rows)

    def _delete(self, numbers: str, *values: object) -> None:
        self._database.write(f"DELETE FROM search_terms WHERE run IN ({numbers})", *values)

    def _delete_all(self) -> None:
        self._database.write("TRUNCATE search_terms")

    def _compact(self) -> None:
        """Leave it to autovacuum."""

    def _newest(self, terms: Sequence[Term], where: Where, limit: int) -> list[int]:
        each = [f"'{text}'" + ":*" * is_prefix for text, is_prefix in terms]
        every, some = " & ".join(each), " | ".join(each)
        has_each = " AND ".join(["bool_or(terms @@ ?::tsquery)"] * len(each))
        candidates = f"SELECT id FROM runs WHERE {where} ORDER BY id DESC"
        newest = self._database.query(
            f"SELECT id FROM ({candidates} LIMIT {_TRIED_IN_TURN}) AS newest"
            f" WHERE (SELECT {has_each} FROM search_terms WHERE run = id) ORDER BY id DESC LIMIT ?",
            *(*where.values, *each, limit),
        )
        untried = f"{candidates} LIMIT 1 OFFSET {_TRIED_IN_TURN}"
        if len(newest) < limit and self._database.value(untried, *where.values):
            with self._database.transaction():
                # The planner misjudges how rare a prefix is. OFFSET makes it sort, then join.
                self._database.write("SET LOCAL enable_seqscan = off")
                newest = self._database.query(
                    "SELECT run FROM ("
                    " SELECT run FROM search_terms WHERE part = 0 AND terms @@ ?::tsquery UNION ALL"
                    " SELECT run FROM search_terms WHERE part > 0 AND terms @@ ?::tsquery"
                    f" GROUP BY run HAVING {has_each} ORDER BY run DESC OFFSET 0"
                    f") AS matches WHERE (SELECT TRUE FROM runs WHERE id = run AND {where})"
                    " ORDER BY run DESC LIMIT ?",
                    *(every, some, *each, *where.values, limit),
                )
        return [number for (number,) in newest]


def _parts(terms: list[str]) -> Iterator[tuple[int, str]]:
    starts = range(0, len(terms), _TERMS_IN_A_PART)
    for part, start in enumerate(starts, len(starts) > 1):
        yield int(part), " ".join(terms[start : start + _TERMS_IN_A_PART])
