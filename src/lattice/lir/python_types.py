"""Python's types and objects as schemas and JSON. A `Decimal` is a number, not a string."""

import json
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
from lattice.lir.values import Json, plain

_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)
_SCALARS = frozenset({str, int, float, bool, type(None)})
_TEXT = frozenset({str})
_ENCODER = json.JSONEncoder(
    default=lambda other: plain(other) if isinstance(other, Decimal) else to_jsonable_python(other)
)


class _Generator(GenerateJsonSchema):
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
        """An object that Python hands over has its defaults filled in."""
        is_written = field["type"] != "typed-dict-field" and "serialization_exclude_if" not in field
        return (self.mode == "serialization" and is_written) or super().field_is_required(
            field, total
        )

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema_of(annotation: Any, mode: JsonSchemaMode = "validation") -> Schema:
    return TypeAdapter(for_pydantic(annotation)).json_schema(mode=mode, schema_generator=_Generator)


def for_pydantic(hint: Any) -> Any:
    """Before Python 3.12, Pydantic refuses `typing.TypedDict` and takes only its backport."""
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
    """A copy of the value made of JSON's types. Raises `ValueError` where there is none."""
    try:
        return _copied(value)
    except (TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _copied(value: Any) -> Json:
    """Only what is not JSON already needs Pydantic, and the way through text."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        return [_copied(item) for item in value]
    if kind is dict and _TEXT.issuperset(map(type, value)):
        return {key: _copied(item) for key, item in value.items()}
    return json.loads(_ENCODER.encode(_ANYTHING.dump_python(value, by_alias=True)))
