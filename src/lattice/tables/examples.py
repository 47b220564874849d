"""A node's examples: pairs of an input and the answer expected for it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lattice.lir.errors import FileError
from lattice.lir.schema import Schema, without_null
from lattice.lir.values import Json, as_text
from lattice.tables.formats import open_source
from lattice.tables.input_file import InputFile
from lattice.tables.names import match_key
from lattice.tables.source import RecordSource
from lattice.tables.table import Table

PERSON, MODEL = "person", "model"

_USUAL_NAMES = {"input": "text", "expected": "label"}


class ExampleRow(NamedTuple):
    """One row of an examples file."""

    line: int
    input: Json
    expected: Json
    source: str = ""
    """`person` or `model`, where the row says so. One that does not is taken as a person's."""


def read_examples(
    path: Path, input_schema: Schema, expected_schema: Schema | None
) -> Iterator[tuple[int, Json, Json, bool] | FileError]:
    """Yield each example's line, input, answer and whether a model gave it, or else its error.

    With no `expected_schema` the rows are unlabelled, and each answer is None.
    """
    if expected_schema is None:
        yield from _unlabelled_rows(path, input_schema)
        return
    for row in example_rows(path, input_schema, expected_schema):
        yield row if isinstance(row, FileError) else (*row[:3], row.source == MODEL)


def example_rows(
    path: Path, input_schema: Schema, expected_schema: Schema
) -> Iterator[ExampleRow | FileError]:
    parts = {"input": input_schema, "expected": expected_schema}
    try:
        source, table = _open(path, parts)
    except FileError as error:
        if error.code == "empty_file":
            return
        if "unbound_fields" in error.details:
            error.fix = "give each example one `input` and one `expected`"
        raise
    wanted = match_key(source_column({} if source.typed else parts))
    marks = [column for column in table.columns if match_key(column) == wanted]
    for row in table:
        if row.error:
            yield FileError(row.error, where=row.where)
        elif not isinstance(row.value, dict) or not row.value.keys() >= parts.keys():
            yield FileError("an example needs both `input` and `expected`", where=row.where)
        else:
            mark = "".join(as_text(row.cells[each] or "") for each in marks).strip().lower()
            mark = mark if mark in (PERSON, MODEL) else ""
            yield ExampleRow(row.line, row.value["input"], row.value["expected"], mark)


def _unlabelled_rows(
    path: Path, schema: Schema
) -> Iterator[tuple[int, Json, None, bool] | FileError]:
    """Read rows that have an `input`, or else rows that have the input's own fields."""
    try:
        table, is_wrapped = _open(path, {"input": schema})[1], True
    except FileError as error:
        if error.code == "empty_file":
            return
        if "unbound_fields" not in error.details or "properties" not in schema:
            error.fix = (
                "give each row an `input`" if "unbound_fields" in error.details else error.fix
            )
            raise
        table, is_wrapped = InputFile(path).labelled_rows(schema), False
    for row in (each for each in table if not each.is_empty):
        if row.error:
            yield FileError(row.error, where=row.where)
        elif not is_wrapped:
            yield row.line, row.value, None, False
        elif isinstance(row.value, dict):
            yield row.line, row.value.get("input"), None, False
        else:
            yield FileError("an unlabelled row needs an `input`", where=row.where)


def _open(path: Path, parts: dict[str, Schema]) -> tuple[RecordSource, Table]:
    source = open_source(path, wanted_names(parts), None, None)[0]
    mapping = columns_named_for_fields(source.headers, parts)
    schema = {"properties": parts, "required": list(parts)}
    return source, InputFile(path, mapping).labelled_rows(schema)


def source_column(parts: dict[str, Schema]) -> str:
    """Name the column that says who gave an example, avoiding any field called `source`."""
    return "example_source" if "source" in map(match_key, _fields(parts).values()) else "source"


def wanted_names(parts: dict[str, Schema]) -> set[str]:
    fields = _fields(parts)
    return {match_key(name) for name in (*parts, *fields, *fields.values())}


def columns_named_for_fields(headers: list[str], parts: dict[str, Schema]) -> dict[str, str]:
    """Map bare column names to fields, such as `amount` to `expected.amount`."""
    present = set(map(match_key, headers))
    return {
        field: name
        for field, name in _fields(parts).items()
        if match_key(name) in present and match_key(field) not in present
    }


def _fields(parts: dict[str, Schema]) -> dict[str, str]:
    named = {
        f"{part}.{name}": name
        for part, schema in parts.items()
        for name in without_null(schema).get("properties", ())
    }
    plain = [part for part, schema in parts.items() if "properties" not in without_null(schema)]
    usual = {part: _USUAL_NAMES[part] for part in plain}
    return named | {part: name for part, name in usual.items() if name not in named.values()}
