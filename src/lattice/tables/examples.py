"""A node's examples: pairs of an input and the answer expected for it."""

from collections.abc import Iterator
from pathlib import Path

from lattice.lir.errors import FileError
from lattice.lir.schema import Schema, without_null
from lattice.lir.values import Json
from lattice.tables.formats import open_source
from lattice.tables.names import match_key
from lattice.tables.table import open_table


def read_examples(
    path: Path, input_schema: Schema, expected_schema: Schema
) -> Iterator[tuple[int, Json, Json] | FileError]:
    """Each example's line, input and expected answer, or else what is wrong with it."""
    parts = {"input": input_schema, "expected": expected_schema}
    try:
        mapping = _columns_named_for_fields(path, parts)
        table = open_table(path, {"properties": parts, "required": list(parts)}, mapping=mapping)
    except FileError as error:
        if error.code == "empty_file":
            return
        if "--map" in error.fix:
            error.fix = "give each example one `input` and one `expected`"
        raise
    for row in table:
        if row.error:
            yield FileError(row.error, where=row.where)
        elif not isinstance(row.value, dict) or not row.value.keys() >= parts.keys():
            yield FileError("an example needs both `input` and `expected`", where=row.where)
        else:
            yield row.line, row.value["input"], row.value["expected"]


def _columns_named_for_fields(path: Path, parts: dict[str, Schema]) -> dict[str, str]:
    """Lets a column `amount` stand for `expected.amount`."""
    fields = {
        f"{part}.{name}": name
        for part, schema in parts.items()
        for name in without_null(schema).get("properties", ())
    }
    wanted = {match_key(name) for name in (*parts, *fields, *fields.values())}
    present = set(map(match_key, open_source(path, wanted, None, None)[0].headers))
    return {
        field: name
        for field, name in fields.items()
        if match_key(name) in present and match_key(field) not in present
    }
