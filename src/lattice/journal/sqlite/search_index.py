"""The full-text index in SQLite: an FTS5 table with a row for each run."""

from collections.abc import Sequence

from lattice.journal.sql.database import Where
from lattice.journal.sql.search_index import SqlSearchIndex
from lattice.journal.sql.search_terms import Term


class SqliteSearchIndex(SqlSearchIndex):
    """Stores and finds terms with FTS5."""

    def _insert(self, entries: Sequence[tuple[int, set[str]]]) -> None:
        rows = [(number, " ".join(terms)) for number, terms in entries]
        self._database.write_each("INSERT INTO search_terms (rowid, terms) VALUES (?, ?)", rows)

    def _delete(self, numbers: str, *values: object) -> None:
        self._database.write(f"DELETE FROM search_terms WHERE rowid IN ({numbers})", *values)

    def _delete_all(self) -> None:
        self._database.write("DELETE FROM search_terms")
        self._database.write("INSERT INTO search_terms (search_terms) VALUES ('rebuild')")

    def _compact(self) -> None:
        # FTS5 keeps a deleted term, and a note of its deletion, until their segments are merged.
        self._database.write("INSERT INTO search_terms (search_terms) VALUES ('optimize')")

    def _newest(self, terms: Sequence[Term], where: Where, limit: int) -> list[int]:
        query = " ".join(f'"{text}"' + "*" * is_prefix for text, is_prefix in terms)
        rows = self._database.query(
            f"SELECT id FROM runs WHERE {where}"
            " AND id IN (SELECT rowid FROM search_terms WHERE search_terms MATCH ?)"
            " ORDER BY id DESC LIMIT ?",
            *(*where.values, query, limit),
        )
        return [number for (number,) in rows]
