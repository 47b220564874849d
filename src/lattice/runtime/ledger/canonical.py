"""Gives one spelling to arguments, or to inputs, that mean the same."""

import re
import unicodedata
from decimal import Decimal

from lattice.lir.schema import Schema, defaults_of, types_of, without_null
from lattice.lir.values import Json, LongDecimal, exact

_NUMBER = re.compile(r"-?(0|[1-9]\d*)\.\d+")


def canonical_value(value: Json, schema: Schema | bool = True) -> Json:
    """Write numbers as text, and leave out the fields that are null or have their defaults.

    Defaults are left out, and not filled in, so that a new optional parameter changes nothing.
    """
    if isinstance(value, str):
        if _NUMBER.fullmatch(value) and types_of(schema) >= _DECIMAL:
            return _number(Decimal(value))
        return unicodedata.normalize("NFC", value)
    if isinstance(value, dict):
        schema = without_null(schema)
        fields, defaults = schema.get("properties", {}), defaults_of(schema)
        given = {name: canonical_value(v, fields.get(name, True)) for name, v in value.items()}
        usual = {name: canonical_value(v, fields[name]) for name, v in defaults.items()}
        return {name: each for name, each in given.items() if each != usual.get(name)}
    if isinstance(value, list):
        items = without_null(schema).get("items", True)
        return [canonical_value(each, items) for each in value]
    if isinstance(value, LongDecimal):  # Earlier versions read it as a float, and called with that.
        value = float(value)
    if value is None or isinstance(value, bool):
        return value
    return str(value) if isinstance(value, int) else _number(exact(value))


_DECIMAL = {"number", "string"}
"""A parameter with both types, such as a decimal or an untyped one, takes "10.50" as 10.5."""


def _number(number: Decimal) -> str:
    text = format(number, "f") if number else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text
