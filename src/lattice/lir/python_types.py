"""Converts Python's types to schemas, and its objects to JSON. A `Decimal` becomes a number."""

import json
import math
import sys
import typing
from decimal import Decimal
from types import UnionType
from typing import Any

import typing_extensions
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import core_schema, to_jsonable_python

from lattice.lir.schema import Schema
from lattice.lir.values import Json, LongDecimal, fraction, plain

_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)
_SCALARS = frozenset({str, int, float, LongDecimal, bool, type(None)})
_TEXT = frozenset({str})
_MARK = "\ud800"  # Half a surrogate pair, which no text that is JSON holds.


class _Generator(GenerateJsonSchema):
    """Pydantic's schema generator, adjusted to the JSON that `to_json` gives."""

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Schema:
        given: dict[str, Any] = dict(schema)
        bounds = {word: plain(Decimal(given[key])) for key, word in _BOUNDS.items() if key in given}
        return {"type": "number", **bounds}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Schema:
        # The `date-time` format demands an offset, which a plain `datetime` need not have.
        aware = schema.get("tz_constraint") == "aware"
        return super().datetime_schema(schema) if aware else {"type": "string"}

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        factory: Any = schema.get("default_factory")
        return factory() if factory in (list, dict) else super().get_default_value(schema)

    def encode_default(self, dft: Any) -> Any:
        return plain(dft) if isinstance(dft, Decimal) else super().encode_default(dft)

    def field_is_required(self, field: Any, total: bool) -> bool:
        """Count a field with a default as required in output, where Python has filled it in."""
        is_written = field["type"] != "typed-dict-field" and "serialization_exclude_if" not in field
        return (self.mode == "serialization" and is_written) or super().field_is_required(
            field, total
        )

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class _ArgumentsGenerator(_Generator):
    """A schema generator that accepts a field's own name as well as its validation alias."""

    def model_fields_schema(self, schema: core_schema.ModelFieldsSchema) -> Schema:
        by_alias = super().model_fields_schema(schema)
        fields = schema["fields"]
        unwritten = {
            name
            for name, field in fields.items()
            if "validation_alias" in field and "serialization_alias" not in field
        }
        if not unwritten:
            return by_alias
        renamed: Any = {
            name: {**field, "validation_alias": name} if name in unwritten else field
            for name, field in fields.items()
        }
        by_name = super().model_fields_schema({**schema, "fields": renamed})
        return by_alias if by_name == by_alias else {"anyOf": [by_alias, by_name]}


def arguments_schema(model: Any) -> Schema:
    """Return the schema of a tool's arguments, which may be what another tool gave."""
    return TypeAdapter(model).json_schema(schema_generator=_ArgumentsGenerator)


def schema_of(annotation: Any, mode: JsonSchemaMode = "validation") -> Schema:
    return TypeAdapter(for_pydantic(annotation)).json_schema(mode=mode, schema_generator=_Generator)


def for_pydantic(hint: Any) -> Any:
    """Swap `typing.TypedDict` for its backport, which Pydantic needs before Python 3.12."""
    if sys.version_info < (3, 12) and typing.is_typeddict(hint):
        fields = typing.get_type_hints(hint, include_extras=True)
        backport: Any = typing_extensions.TypedDict
        inner = {name: for_pydantic(each) for name, each in fields.items()}
        return backport(hint.__name__, inner, total=hint.__total__)
    given = typing.get_args(hint)
    if (inside := tuple(map(for_pydantic, given))) == given:
        return hint
    origin: Any = typing.get_origin(hint)
    return (typing.Union if origin is UnionType else origin)[inside if inside[1:] else inside[0]]


def to_json(value: object) -> Json:
    """Return a copy of the value in JSON's types, or raise `ValueError` if it has none."""
    try:
        return _copied(value)
    except (TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _copied(value: Any) -> Json:
    """Copy plain JSON directly, and convert anything else through Pydantic."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        return [_copied(item) for item in value]
    if kind is dict and _TEXT.issuperset(map(type, value)):
        return {key: _copied(item) for key, item in value.items()}
    text = _ENCODER.encode(_ANYTHING.dump_python(value, by_alias=True))
    return json.loads(text, object_hook=_unmarked if "\\ud800" in text else None)


def _encoded(other: object) -> Json:
    """Encode a value that is not JSON. A long decimal becomes marked text, to avoid rounding."""
    if not isinstance(other, Decimal):
        return to_jsonable_python(other)
    if isinstance(number := plain(other), float) and math.isfinite(number):
        return {_MARK: str(other)} if isinstance(fraction(str(other)), LongDecimal) else number
    return number


def _unmarked(fields: dict[str, Json]) -> Json:
    return fraction(fields[_MARK]) if _MARK in fields else fields


_ENCODER = json.JSONEncoder(default=_encoded)
