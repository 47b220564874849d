"""A batch of inputs. A first pass counts the rows and finds whatever would stop them all."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from sys import maxsize
from typing import Literal, TypeAlias, get_args

from lattice.contracts.originals import Original
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError, suggest
from lattice.lir.schema import Schema, type_of
from lattice.lir.values import Json, digest
from lattice.tables.binding import WHOLE_INPUT, Binder, Binding, field_paths
from lattice.tables.cells import CellError, Converter, Style
from lattice.tables.columns import Column, styles_of
from lattice.tables.formats import open_source
from lattice.tables.grid import is_blank
from lattice.tables.names import distinct, match_key
from lattice.tables.source import MAX_COLUMNS, FileRecord, RecordSource, read_text

HiddenRows: TypeAlias = Literal["skip", "include"]

_CURRENCY_FIELD = re.compile(
    "currenc|ccy|w(?:ä|ae)hrung|devise|divisa|mon?eda|[vw]aluta|通貨|币种|валюта"
)


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a batch: its cells, and its input or its error."""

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
    originals: Sequence[Original] = ()
    """A document's PDFs and pictures."""
    is_empty: bool = False
    """Its `error` is only that every cell which the input reads is blank."""


def open_table(
    path: Path,
    schema: Schema,
    *,
    mapping: Mapping[str, str] = {},
    locale: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    hidden_rows: HiddenRows | None = None,
    mixed_currencies: bool = False,
    is_only_read: bool = False,
) -> "Table":
    """Open a file's rows, or raise FileError if the file is unreadable or ambiguous."""
    if hidden_rows not in (None, *get_args(HiddenRows)):
        raise FileError(Advice(Option("hidden-rows"), f" is skip or include, not `{hidden_rows}`"))
    converter = Converter(schema)
    fields = _fields_of(converter, mapping)
    wanted = {match_key(name) for name in (*fields, *mapping.values())}
    targets = {match_key(column): Converter(True) for column in mapping.values()}
    targets |= {match_key(mapping.get(name, name)): to for name, to in converter.fields.items()}
    source, content = open_source(path, wanted, encoding, sheet, targets)
    skipped = ["visible rows"] if hidden_rows == "skip" and source.has_hidden_rows else []
    batch = digest([content, dict(mapping), locale, encoding, sheet, *skipped])
    name = path.name or str(path)
    return Table(
        name, source, batch, converter, mapping, locale, hidden_rows, mixed_currencies, is_only_read
    )


def check_options(
    schema: Schema, mapping: Mapping[str, str], locale: str | None, encoding: str | None
) -> None:
    """Raise FileError if no file at all could be opened with these options."""
    _fields_of(Converter(schema), mapping)
    Style(locale)
    if encoding:
        list(read_text(Path(os.devnull), encoding))


def _fields_of(converter: Converter, mapping: Mapping[str, str]) -> list[str]:
    """Return an input's fields. Raise if the mapping names another."""
    fields = list(field_paths(converter)) if "object" in converter.types else [WHOLE_INPUT]
    for name in mapping:
        if fields and name not in fields:
            raise FileError(
                Advice(Option("map"), f" names the field `{name}`, which the input does not have"),
                fix=suggest(name, fields),
            )
    return fields


class Table:
    """A file's rows as inputs of a schema, streamed from the file on each iteration."""

    def __init__(
        self,
        name: str,
        source: RecordSource,
        digest: str,
        converter: Converter,
        mapping: Mapping[str, str],
        locale: str | None,
        hidden_rows: HiddenRows | None,
        mixed_currencies: bool,
        is_only_read: bool,
    ) -> None:
        self.digest = digest
        """The same for the same content, read with the same options."""
        self.single = source.single
        self.has_documents = source.documents_from is not None
        self.checkpoint = source.checkpoint
        self.warnings = source.warnings
        """Reading a document may add to these."""
        self.columns = distinct(source.headers)
        self.total = source.total or 0
        self._name = name
        self._source = source
        self._converter = converter
        self._mapping = mapping
        self._hidden_rows = hidden_rows
        self._mixed_currencies = mixed_currencies
        self._is_only_read = is_only_read
        self._keys = dict.fromkeys(self.columns)
        self._fields = set(map(match_key, converter.fields))
        self._styles = {"": Style(locale, source.habits)}
        """By column. The one with no name is the whole file's."""
        # A bound method would make a cycle, which keeps the file's content until a collection.
        self._binding = lru_cache(maxsize=256)(partial(_bind, name, source, converter, mapping))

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
        records = after(start) if after else islice(self._records(), start, None)
        for number, record in zip(
            range(start, maxsize if stop is None else stop), records, strict=False
        ):
            value, error, is_empty = None, record.error, False
            if error is None:
                try:
                    value = self._value(record)
                except (CellError, FileError) as failure:
                    error = str(failure).replace("\n  fix: ", "; ")
                    is_empty = isinstance(failure, CellError) and self._is_empty(record)
            held = _cells(record)
            cells = {column: held.get(column) for column in self.columns}
            document = record.content_hash, record.originals
            yield Row(number, record.where, cells, value, error, record.line, *document, is_empty)

    def column_of(self, field: str) -> str:
        """Return the column that a field is read from, or raise FileError if there is none."""
        bound = self._binding(tuple(self._source.headers or self.columns))[1].fields.get(field)
        if bound is None or bound.column is None:
            fix = suggest(field, self.columns)
            raise FileError(f"it has no column `{field}`", where=self._name, fix=fix)
        return bound.column

    def _is_empty(self, record: FileRecord) -> bool:
        if not isinstance(record.content, dict):
            return False
        cells = self._given(record)
        read = [cells.get(column) for column, _ in self._binding_for(record).leaves()]
        return bool(read) and all(map(is_blank, read))

    def _records(self) -> Iterator[FileRecord]:
        skips = self._hidden_rows == "skip"
        return (each for each in self._source.records() if not (skips and each.is_hidden))

    def _value(self, record: FileRecord) -> Json:
        is_object = isinstance(record.content, dict)
        if not is_object and self._converter.types == {"object"}:
            raise CellError(f"an object is wanted here, not a JSON {type_of(record.content)}")
        if not is_object:
            return self._converter.from_json(record.content, self._styles[""])
        binding, cells = self._binding_for(record), self._given(record)
        for column, converter in binding.leaves() if record.formats else ():
            if (shown := record.formats.get(column)) and shown.text:
                if "string" not in converter.types:
                    cells = cells | {column: shown.number}
                elif "integer" not in converter.types:
                    cells = cells | {column: shown.text}
        return binding.read(cells, self._styles, self._source.typed)

    def _given(self, record: FileRecord) -> dict[str, Json]:
        """Return a record's fields, which a row that was labelled for `eval` has under `input`."""
        cells = _cells(record)
        inner = cells.get(WHOLE_INPUT)
        if not isinstance(inner, dict) or not self._fields or self._mapping:
            return cells
        is_inside = self._fields.isdisjoint(map(match_key, cells))
        return inner if is_inside and not self._fields.isdisjoint(map(match_key, inner)) else cells

    def _binding_for(self, record: FileRecord) -> Binding:
        """Return a record's binding. JSON objects have their own keys, and grids share a header."""
        return self._binding(tuple(self._source.headers or self._given(record)))[1]

    def _check_headers(self, headers: Iterable[str]) -> None:
        binder, _ = self._binding(tuple(headers))
        binder.refuse_missing()
        self.warnings += binder.near_misses()

    def _survey(self) -> None:
        """Count the rows, and learn each column's way of writing numbers and dates."""
        names = dict.fromkeys(self.columns)
        columns: dict[str, Column] = {}
        mixed: set[str] = set()
        for record in self._records():
            if record.is_hidden and self._hidden_rows is None and not record.error:
                raise _hidden_row(record)
            self.total += 1
            cells = self._given(record)
            names |= dict.fromkeys(_cells(record))
            self._keys |= dict.fromkeys(cells)
            if max(len(names), len(self._keys)) > MAX_COLUMNS:
                raise FileError(f"there are more than {MAX_COLUMNS:,} columns", where=record.where)
            if record.error:
                continue
            binding = self._binding_for(record)
            for name, converter in binding.leaves():
                if not converter.reads_notation:
                    continue
                column = columns.get(name) or columns.setdefault(name, Column(converter))
                if shown := record.formats.get(name):
                    column.add_currency(shown.currency, record.where)
                elif isinstance(cell := cells.get(name), str):
                    column.add(cell, record.where)
                if column.currencies.mixture and not _has_currency(binding, name):
                    mixed.add(name)
        for name in sorted(mixed):
            self._report_mixture(name, columns[name])
        self.columns = list(names)
        fields = {column: field for field, column in self._mapping.items()}
        self._styles |= styles_of(columns, self._styles[""], fields)
        for name, column in columns.items():
            if found := column.ambiguity(self._styles[name]):
                where, error = found
                raise FileError(f"column `{name}`: {error.message}", where=where, fix=error.fix)

    def _report_mixture(self, name: str, column: Column) -> None:
        """Refuse mixed currencies. If no tool acts, abbreviations such as `kr.` only warn."""
        mixture = column.signs.mixture or column.currencies.mixture
        if self._mixed_currencies or not mixture:
            return
        error = _mixed_currencies(name, *mixture)
        if column.signs.mixture or not self._is_only_read:
            raise error
        self.warnings.append(f"{error.where}: {error.message}")


def _bind(
    name: str,
    source: RecordSource,
    converter: Converter,
    mapping: Mapping[str, str],
    headers: tuple[str, ...],
) -> tuple[Binder, Binding]:
    schema = converter.schema
    keep_rest = source.single or schema.get("additionalProperties", "properties" not in schema)
    binder = Binder(headers, mapping, name)
    return binder, binder.bind(converter, keep_rest=keep_rest is not False, rename=not source.typed)


def _cells(record: FileRecord) -> dict[str, Json]:
    return record.content if isinstance(record.content, dict) else {WHOLE_INPUT: record.content}


def _has_currency(binding: Binding, amounts: str) -> bool:
    """Say whether a field is given the currency: by its name, or as the text of the amounts."""
    is_text = binding.column == amounts and not binding.converter.reads_notation
    return is_text or any(
        _CURRENCY_FIELD.search(f"{name} {field.column}".lower()) or _has_currency(field, amounts)
        for name, field in binding.fields.items()
        if field.column != amounts or not field.converter.reads_notation
    )


def _hidden_row(record: FileRecord) -> FileError:
    option = Option("hidden-rows")
    return FileError(
        "this row is hidden, by a filter or by hand, so it may not be meant to run",
        where=record.where,
        fix=Advice("choose ", option, " skip for the visible rows alone, or ", option, " include"),
        code="hidden_rows",
    )


def _mixed_currencies(column: str, where: str, earlier: str) -> FileError:
    return FileError(
        f"column `{column}` mixes currencies, and no field carries them: this amount is not in "
        f"the currency of {earlier}",
        where=where,
        fix=Advice(
            "add a `currency` column and field, run each currency's rows apart, or use ",
            Option("mixed-currencies"),
            " to take the numbers as they are",
        ),
        code="mixed_currencies",
        details={"column": column},
    )
