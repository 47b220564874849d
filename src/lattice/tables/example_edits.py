"""Removes and adds rows in an examples file. Every other row stays as it was written."""

import csv
import json
from collections.abc import Iterator, Sequence, Set
from io import StringIO
from itertools import pairwise
from pathlib import Path

from lattice.lir.errors import FileError
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.tables.binding import Binder, Binding
from lattice.tables.cells import Converter
from lattice.tables.delimited import cell_text, find_separator, grid_lines
from lattice.tables.examples import (
    ExampleRow,
    columns_named_for_fields,
    source_column,
    wanted_names,
)
from lattice.tables.formats import open_source
from lattice.tables.json_files import is_by_line, json_items
from lattice.tables.names import distinct, match_key
from lattice.tables.source import encoding_of, read_lines

EDITABLE = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".tab")

_BYTE_ORDER_MARK = "\ufeff"


def edited_examples(
    path: Path, parts: dict[str, Schema], removed: Set[int], added: Sequence[ExampleRow]
) -> bytes:
    """Return the edited file. `parts` has the rows' schemas, and `removed` counts from 0."""
    if (suffix := path.suffix.lower()) not in EDITABLE:
        raise FileError(
            "Lattice adds examples only to JSON Lines, JSON, CSV and TSV files",
            where=path.name,
            fix='save it as "CSV UTF-8", and name that file in `examples`',
        )
    lines = dict(read_lines(path, None))
    first = next(iter(lines.values()), "")
    is_grid, is_new = "json" not in suffix, not "".join(lines.values()).strip()
    newline = first[len(first.rstrip("\r\n")) :] or "\n"
    if lines and not lines[len(lines)].endswith(("\r", "\n")):
        lines[len(lines)] += newline
    if is_grid and is_new:
        separator, headers = "," if suffix == ".csv" else "\t", [*parts, source_column(parts)]
        rows = [headers, *_Columns(headers, parts, added).rows()]
        return (_BYTE_ORDER_MARK + _delimited(rows, separator, newline)).encode()
    if is_grid:
        text = "".join(_grid(path, lines, parts, _lines_of(path, parts, removed), added, newline))
    elif suffix != ".json" if is_new else is_by_line(path, None):
        gone = _lines_of(path, parts, removed)
        kept = (line for number, line in lines.items() if number not in gone)
        text = "".join([*kept, *(_object(each) + newline for each in added)])
    else:
        items = [text for at, (_, text) in enumerate(json_items(path, None)) if at not in removed]
        inside = f",{newline}  ".join([*items, *map(_object, added)])
        text = f"[{newline}  {inside}{newline}]{newline}"
    try:
        return text.encode(encoding_of(path))
    except UnicodeEncodeError:  # A new example has a character that the file's code page lacks.
        return text.encode("utf-8-sig")


def _lines_of(path: Path, parts: dict[str, Schema], rows: Set[int]) -> set[int]:
    records = open_source(path, wanted_names(parts), None, None)[0].records() if rows else ()
    return {record.line for at, record in enumerate(records) if at in rows}


def _object(row: ExampleRow) -> str:
    fields = {"input": row.input, "expected": row.expected, "source": row.source}
    return json.dumps(fields, ensure_ascii=False)


def _grid(
    path: Path,
    lines: dict[int, str],
    parts: dict[str, Schema],
    removed: Set[int],
    added: Sequence[ExampleRow],
    newline: str,
) -> Iterator[str]:
    separator, layout = find_separator(path, wanted_names(parts), None)
    headers = [cell.strip() for cell in layout.header.cells]
    columns = _Columns(headers, parts, added)
    more = columns.names[len(headers) :]
    rows = {row.number: row for row in grid_lines(path, None, separator)}
    yield from (lines[number] for number in range(1, min(rows)))
    for start, end in pairwise([*rows, len(lines) + 1]):
        text = "".join(lines[number] for number in range(start, end))
        if more and start >= layout.header.number and rows[start].extent:
            cells = more if rows[start].cells == layout.header.cells else [""] * len(more)
            body = text.rstrip("\r\n")
            text = body + _delimited([["", *cells]], separator, "\n")[:-1] + text[len(body) :]
        if start not in removed:
            yield text
    yield _delimited(list(columns.rows()), separator, newline)


def _delimited(rows: Sequence[Sequence[Json]], separator: str, newline: str) -> str:
    text = StringIO()
    for row in rows:
        cells = [cell_text(cell, separator) for cell in row]
        is_risky = any(mark in cell for cell in cells for mark in ";\r\n")
        csv.writer(
            text,
            delimiter=separator,
            lineterminator=newline,
            quoting=csv.QUOTE_ALL if is_risky else csv.QUOTE_MINIMAL,
        ).writerow(cells)
    return text.getvalue()


class _Columns:
    """The file's own columns, and then any that the new rows need."""

    def __init__(
        self, headers: list[str], parts: dict[str, Schema], added: Sequence[ExampleRow]
    ) -> None:
        self.names = distinct(headers)
        binder = Binder(headers, columns_named_for_fields(headers, parts), "")
        binding = binder.bind(Converter({"properties": parts}), keep_rest=False, rename=False)
        mark = source_column(parts)
        mark = next((each for each in self.names if match_key(each) == match_key(mark)), mark)
        self._cells = [
            dict(_cells(binding, {"input": each.input, "expected": each.expected}, ""))
            | {mark: each.source}
            for each in added
        ]
        self.names = list(dict.fromkeys([*self.names, *(n for e in self._cells for n in e)]))

    def rows(self) -> Iterator[list[Json]]:
        return ([cells.get(name) for name in self.names] for cells in self._cells)


def _cells(binding: Binding | None, value: Json, path: str) -> Iterator[tuple[str, Json]]:
    if binding and binding.column is None and isinstance(value, dict):
        for name, each in value.items():
            yield from _cells(binding.fields.get(name), each, f"{path}.{name}".lstrip("."))
    elif value is not None:
        yield (binding and binding.column) or path, value
