"""A batch of inputs. A first pass counts the rows and finds whatever would stop them all."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import islice
from operator import or_
from pathlib import Path
from sys import maxsize

from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError, suggest
from lattice.lir.schema import Schema, type_of
from lattice.lir.values import Json, digest
from lattice.tables.binding import WHOLE_INPUT, Binder, Binding, field_paths
from lattice.tables.cells import AmbiguousCell, CellError, Converter, Style
from lattice.tables.formats import open_source
from lattice.tables.names import distinct, match_key
from lattice.tables.source import MAX_COLUMNS, Record, RecordSource
from lattice.text.notation import Habits, habits_in

# Most cells are as plain as this, and recognising them keeps the first pass quick.
_USUAL = re.compile(r"-?\d*(?P<cents>\.\d\d?)?|\d{4}-\d\d-\d\d")
# Evidence about one of these says nothing about the other.
_QUESTIONS = (
    Habits.DECIMAL_POINT | Habits.DECIMAL_COMMA | Habits.COMMA_GROUPS,
    Habits.DAY_FIRST | Habits.MONTH_FIRST,
)


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """Counts rows from 0."""
    where: str
    cells: dict[str, Json]
    """The original cells, one for each of the table's columns."""
    value: Json
    """The input, converted by the schema but not yet validated; None if there is an `error`."""
    error: str | None = None
    line: int = 1
    content_hash: str | None = None
    """Of the bytes, if the row is a document."""


def open_table(
    path: Path,
    schema: Schema,
    *,
    mapping: Mapping[str, str] = {},
    locale: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> "Table":
    """Raises FileError, before any row is given, if the file is unreadable or ambiguous."""
    converter = Converter(schema)
    fields = list(field_paths(converter)) if "object" in converter.types else [WHOLE_INPUT]
    for name in mapping:
        if fields and name not in fields:
            raise FileError(
                Advice(Option("map"), f" names the field `{name}`, which the input does not have"),
                fix=suggest(name, fields),
            )
    wanted = {match_key(name) for name in (*fields, *mapping.values())}
    targets = {match_key(column): Converter(True) for column in mapping.values()}
    targets |= {match_key(mapping.get(name, name)): to for name, to in converter.fields.items()}
    source, content = open_source(path, wanted, encoding, sheet, targets)
    batch = digest([content, dict(mapping), locale, encoding, sheet])
    return Table(path.name or str(path), source, batch, converter, mapping, locale)


class Table:
    """Rows, streamed from the file on each iteration."""

    def __init__(
        self,
        name: str,
        source: RecordSource,
        digest: str,
        converter: Converter,
        mapping: Mapping[str, str],
        locale: str | None,
    ) -> None:
        self.digest = digest
        """The same for the same content, read with the same options."""
        self.single = source.single
        self.has_documents = source.documents_from is not None
        self.warnings = source.warnings
        """Reading a document may add to these."""
        self.columns = distinct(source.headers)
        self.total = source.total or 0
        self._name = name
        self._source = source
        self._converter = converter
        self._mapping = mapping
        self._keys = dict.fromkeys(self.columns)
        self._fields = set(map(match_key, converter.fields))
        self._styles = {"": Style(locale, source.habits)}
        """By column. The one with no name is the whole file's."""
        self._binding = lru_cache(maxsize=256)(self._bind)

        if source.headers:
            self._check_headers(source.headers)
        if source.total is None:
            self._survey()
        if self.columns and not source.headers and not self.single:
            # A JSON file's columns are the keys that any row has, however it spells them.
            self._check_headers({match_key(key): key for key in self._keys}.values())
        if not self.total:
            self.warnings.append(f"{name}: it has no rows")

    def __iter__(self) -> Iterator[Row]:
        return self.rows(0, None)

    def rows(self, start: int, stop: int | None) -> Iterator[Row]:
        """Yield the rows with these numbers. Documents outside them are not read."""
        after = self._source.documents_from
        records = after(start) if after else islice(self._source.records(), start, None)
        for number, record in zip(
            range(start, maxsize if stop is None else stop), records, strict=False
        ):
            value, error = None, record.error
            if error is None:
                try:
                    value = self._value(record)
                except (CellError, FileError) as failure:
                    error = str(failure).replace("\n  fix: ", "; ")
            held = _cells(record)
            cells = {column: held.get(column) for column in self.columns}
            yield Row(number, record.where, cells, value, error, record.line, record.content_hash)

    def _value(self, record: Record) -> Json:
        is_object = isinstance(record.content, dict)
        if not is_object and self._converter.types == {"object"}:
            raise CellError(f"an object is wanted here, not a JSON {type_of(record.content)}")
        if not is_object:
            return self._converter.from_json(record.content, self._styles[""])
        return self._binding_for(record).read(self._given(record), self._styles, self._source.typed)

    def _given(self, record: Record) -> dict[str, Json]:
        """A row that was labelled for `eval` has the fields under `input`."""
        cells = _cells(record)
        inner = cells.get(WHOLE_INPUT)
        if not isinstance(inner, dict) or not self._fields or self._mapping:
            return cells
        is_inside = self._fields.isdisjoint(map(match_key, cells))
        return inner if is_inside and not self._fields.isdisjoint(map(match_key, inner)) else cells

    def _binding_for(self, record: Record) -> Binding:
        """Each JSON object has its own keys, where a grid's rows share a header."""
        return self._binding(tuple(self._source.headers or self._given(record)))[1]

    def _bind(self, headers: tuple[str, ...]) -> tuple[Binder, Binding]:
        schema = self._converter.schema
        keep_rest = self.single or schema.get("additionalProperties", "properties" not in schema)
        binder = Binder(headers, self._mapping, self._name)
        return binder, binder.bind(
            self._converter, keep_rest=keep_rest is not False, rename=not self._source.typed
        )

    def _check_headers(self, headers: Iterable[str]) -> None:
        binder, _ = self._binding(tuple(headers))
        binder.refuse_missing()
        self.warnings += binder.near_misses()

    def _survey(self) -> None:
        """Counts the rows, and learns each column's way of writing numbers and dates."""
        columns = dict.fromkeys(self.columns)
        shown: dict[str, Habits] = {}
        ambiguous: dict[str, tuple[str, str, Converter]] = {}
        for record in self._source.records():
            self.total += 1
            cells = self._given(record)
            columns |= dict.fromkeys(_cells(record))
            self._keys |= dict.fromkeys(cells)
            if max(len(columns), len(self._keys)) > MAX_COLUMNS:
                raise FileError(f"there are more than {MAX_COLUMNS:,} columns", where=record.where)
            if record.error:
                continue
            for column, converter in self._binding_for(record).leaves():
                cell = cells.get(column)
                if not isinstance(cell, str) or not converter.reads_notation:
                    continue
                usual = _USUAL.fullmatch(cell)
                if usual:
                    habits = Habits.DECIMAL_POINT if usual["cents"] else Habits.NONE
                else:
                    habits = habits_in(cell.strip())
                shown[column] = shown.get(column, Habits.NONE) | habits
                if not usual and column not in ambiguous and _ambiguity(cell, converter, Style()):
                    ambiguous[column] = record.where, cell, converter
        self.columns = list(columns)
        self._settle_styles(shown)
        for column, (where, cell, converter) in ambiguous.items():
            if found := _ambiguity(cell, converter, self._styles[column]):
                raise FileError(f"column `{column}`: {found.message}", where=where, fix=found.fix)

    def _settle_styles(self, shown: dict[str, Habits]) -> None:
        """A column's own cells speak first, then the other columns, then the file's format."""
        default = self._styles[""]
        anywhere = reduce(or_, shown.values(), Habits.NONE)
        for column, own in shown.items():
            answers = (own & q or anywhere & q or default.habits & q for q in _QUESTIONS)
            self._styles[column] = Style(default.locale, reduce(or_, answers))


def _cells(record: Record) -> dict[str, Json]:
    return record.content if isinstance(record.content, dict) else {WHOLE_INPUT: record.content}


def _ambiguity(cell: str, converter: Converter, style: Style) -> AmbiguousCell | None:
    try:
        converter.from_cell(cell, style)
    except CellError as error:
        return error if isinstance(error, AmbiguousCell) else None
    return None
