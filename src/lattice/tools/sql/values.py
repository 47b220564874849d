"""Converts arguments to a database's values, and its rows to JSON, without losing a digit."""

import datetime as dt
from contextlib import suppress
from decimal import Decimal

from lattice.contracts.tools import BadArguments
from lattice.lir.python_types import to_json
from lattice.lir.schema import JSON_TYPES, Schema, types_of, without_null
from lattice.lir.values import Json, LongDecimal, compact, exact, parse


def bound(name: str, value: Json, schema: Schema | bool, *, is_sqlite: bool) -> object:
    """Return what to bind for an argument. SQLite has no dates or decimals of its own."""
    if isinstance(value, dict | list):
        return compact(value)
    if is_sqlite and isinstance(value, LongDecimal):
        raise BadArguments(f"SQLite would round `{name}` to 15 digits; pass it as a string")
    if is_sqlite:
        return value
    if isinstance(value, float):
        return int(value) if types_of(schema) <= {"integer", "null"} else exact(value)
    if isinstance(value, str) and (form := without_null(schema).get("format")):
        with suppress(ValueError):  # A leap second is left to the database.
            if form == "date":
                return dt.date.fromisoformat(value)
            if form == "date-time":
                return dt.datetime.fromisoformat(value.upper())
    return value


def row_of(cells: dict[str, object], schema: Schema) -> dict[str, Json]:
    """Return a row as JSON. NULL leaves out a declared field that is optional and takes no null."""
    fields, row = schema.get("properties", {}), {}
    for column, cell in cells.items():
        field = fields.get(column, True)
        if cell is not None or "null" in types_of(field) or column in schema.get("required", ()):
            try:
                row[column] = _json_of(cell, field)
            except ValueError:
                kind = type(cell).__name__
                problem = f"column `{column}` holds a {kind} that does not fit; cast it in `sql`"
                raise ValueError(problem) from None
    return row


def _json_of(cell: object, schema: Schema | bool) -> Json:
    types, form = types_of(schema), without_null(schema).get("format")
    if isinstance(cell, bytes | memoryview):
        raise ValueError
    if types == JSON_TYPES or cell is None:
        return to_json(cell)
    if isinstance(cell, str) and form in ("date", "date-time"):
        cell = dt.datetime.fromisoformat(cell)
    if isinstance(cell, dt.datetime) and form == "date":
        return cell.date().isoformat()
    if isinstance(cell, dt.datetime) and form == "date-time":
        return to_json(cell.replace(tzinfo=cell.tzinfo or dt.UTC))
    if isinstance(cell, str) and "string" not in types:
        return parse(cell)
    if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
        if "boolean" in types and "integer" not in types and cell in (0, 1):
            return bool(cell)
        if "string" in types and "integer" not in types:
            return f"{exact(cell):f}"
    return to_json(cell)
