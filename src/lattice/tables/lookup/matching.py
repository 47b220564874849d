"""Holds a file's rows, and decides from all the given columns whether one of them is meant."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from lattice.lir.schema import Schema, Validator, summarise, with_defaults
from lattice.lir.values import Json, as_text
from lattice.tables.grid import is_blank
from lattice.tables.lookup.keys import MAX_CANDIDATES, Found, KeyIndex
from lattice.tables.lookup.names import NameColumn
from lattice.tables.table import Table

MATCHES = ("exact", "approximate", "unsure", "none")


class Rows:
    """A table in memory. Each column is indexed when it is first asked for."""

    def __init__(
        self, table: Table, schema: Schema, keys: Sequence[str], names: Sequence[str]
    ) -> None:
        self._schema, self._validator = schema, Validator(schema)
        self._keys = keys
        self._values: list[Json] = []
        self._lines: list[int] = []
        self._errors: dict[int, str] = {}
        cells: dict[str, list[str]] = {field: [] for field in (*keys, *names)}
        columns = {field: table.column_of(field) for field in cells}
        for row in table:
            # A row that cannot be read is still indexed: it may be the one, or its duplicate.
            if row.error:
                self._errors[row.number] = row.error
            self._values.append(row.value)
            self._lines.append(row.line)
            for field, column in columns.items():
                value = row.value and row.value.get(field)
                if not isinstance(value, str):  # As a number, 00123 would lose its zeros.
                    value = row.cells.get(column)
                cells[field].append("" if is_blank(value) else as_text(value))
        self._index = cache(lambda field: (KeyIndex if field in keys else NameColumn)(cells[field]))

    def match(self, given: Mapping[str, str]) -> Json:
        """Return the tool's result. Its `reason` quotes nothing that was given."""
        found: dict[str, Found] = {field: self._index(field).find(given[field]) for field in given}
        if not found:
            return self._result("none", reason="no value was given")
        same = _in_all(each.same for each in found.values())
        is_exact = all(each.is_exact for each in found.values())
        keyed = [each.same for field, each in found.items() if field in self._keys]
        if not same and keyed and len(_in_all(keyed)) == 1:
            # Identifiers settle a misspelt name, unless it is another row's as it stands.
            names = (f.same or f.misspelt for field, f in found.items() if field not in self._keys)
            same, is_exact = _in_all([*keyed, *names]), False
        if len(same) == 1:
            if problem := self._problem(same[0]):
                return self._result("unsure", reason=problem)
            return self._result("exact" if is_exact else "approximate", same)
        if same:
            lines = ", ".join(str(self._lines[row]) for row in same[:MAX_CANDIDATES])
            return self._result("unsure", same, f"{len(same):,} rows fit, on lines {lines}")
        lists = [*(f.same for f in found.values()), *(f.near for f in found.values())]
        ranked = [row for rows in lists for row in rows[:MAX_CANDIDATES]]
        if not ranked:
            return self._result("none", reason=f"no row has this {' or '.join(found)}")
        return self._result("unsure", list(dict.fromkeys(ranked)), _disagreement(found))

    def _problem(self, row: int) -> str | None:
        """Return why a row does not fit the schema, if it does not."""
        problem = self._errors.get(row) or summarise(self._validator.violations(self._value(row)))
        return f"line {self._lines[row]} cannot be used: {problem}" if problem else None

    def _value(self, row: int) -> Json:
        return with_defaults(self._values[row], self._schema)

    def _result(self, match: str, rows: Sequence[int] = (), reason: str = "") -> Json:
        usable = [self._value(row) for row in rows[:MAX_CANDIDATES] if not self._problem(row)]
        if match == "unsure":
            return {"match": match, "row": None, "candidates": usable, "reason": reason}
        return {"match": match, "row": next(iter(usable), None), "candidates": [], "reason": reason}


def _in_all(lists: Iterable[Sequence[int]]) -> list[int]:
    first, *others = sorted(lists, key=len)
    return sorted(set(first).intersection(*others))


def _disagreement(found: Mapping[str, Found]) -> str:
    known = [field for field, each in found.items() if each.same]
    if len(known) == len(found):
        return f"the {' and the '.join(known)} are those of different rows"
    parts = (
        f"the {field} is {'known' if f.same else 'only like a known one' if f.near else 'unknown'}"
        for field, f in found.items()
    )
    return ", and ".join(parts)
