"""JSON Schema (draft 2020-12): the one validator, and helpers that walk a schema."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import jsonschema_rs

from lattice.lir.errors import LatticeError
from lattice.lir.values import Json, Path, compact, has_long_decimal, json_fault, path_text, preview

Schema: TypeAlias = dict[str, Any]
"""`{}` admits anything. Nested schemas may also be `true` or `false`."""

QUOTE = "x-quote"
"""Marks a string in a reply's schema that is copied from `ModelRequest.source`.

Its value says what is copied: "text", "number" or "date".
"""

JSON_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})

_ONE_SCHEMA = frozenset(
    {"items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)
_SCHEMA_LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_SCHEMA_MAPS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
)
_MAX_MESSAGE = 200
_MOST_DETAILED = 5


class SchemaError(LatticeError):
    """The schema itself is wrong; `path` says where in it."""

    code = "bad_schema"
    path: Path = ()


@dataclass(frozen=True, slots=True)
class Violation:
    """One broken rule. For a missing or unexpected field, `path` ends in that field."""

    path: Path
    keyword: str
    message: str
    check: str | None = None
    """The text of the check, where the whole trouble is that a check does not hold."""
    brief: str | None = None
    """The message without its advice to the author or the model, where it has any."""

    def __str__(self) -> str:
        return f"{path_text(self.path)}: {self.message}" if self.path else self.message


class Validator:
    """Validates against a schema. It fetches nothing, and matches patterns in linear time."""

    def __init__(self, schema: Schema | bool, *, formats: bool = True) -> None:
        try:
            self._compiled = jsonschema_rs.validator_for(
                schema,
                offline=True,
                validate_formats=formats,
                pattern_options=jsonschema_rs.RegexOptions(),
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            failure = SchemaError(getattr(error, "message", str(error)))
            failure.path = tuple(getattr(error, "instance_path", ()))
            raise failure from None

    def violations(self, value: Json) -> list[Violation]:
        if fault := json_fault(value):
            return [Violation((), "json", fault)]
        if has_long_decimal(value):  # The validator takes no subclass of float.
            value = json.loads(compact(value))
        if self._compiled.is_valid(value):
            return []
        return [each for error in self._compiled.iter_errors(value) for each in _explain(error)]


def _explain(error: jsonschema_rs.ValidationError) -> list[Violation]:
    path, kind = tuple(error.instance_path), error.kind
    if isinstance(kind, jsonschema_rs.ValidationErrorKind.Required):
        return [Violation((*path, kind.property), "required", "is required but missing")]
    if isinstance(kind, jsonschema_rs.ValidationErrorKind.AdditionalProperties):
        return [
            Violation((*path, name), "additionalProperties", "is not a field of the schema")
            for name in kind.unexpected
        ]
    keyword = str(error.schema_path[-1]) if error.schema_path else "false"
    message = error.message
    if len(message) > _MAX_MESSAGE:  # It opens with the value, and ends with the rule.
        message = f"{preview(error.instance, 60)} … {message[-100:]}"
    return [Violation(path, keyword, message)]


def details_of(violations: Sequence[Violation]) -> dict[str, Json]:
    """Return the `details` of an outcome or an error that these violations caused."""
    problems = [
        {
            "path": [*each.path],
            "rule": each.keyword,
            "text": each.brief or each.message,
            "check": each.check,
        }
        for each in violations[:_MOST_DETAILED]
    ]
    return {"problems": problems, "more": len(violations) - len(problems)}


def summarise(violations: list[Violation], limit: int = 5) -> str:
    more = len(violations) - limit
    return "; ".join(map(str, violations[:limit])) + (f"; and {more} more" if more > 0 else "")


def map_subschemas(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Return a copy with `change` applied to each schema directly inside this one."""

    def apply(child: Json) -> Json:
        return change(child) if isinstance(child, dict) else child

    def rebuilt(keyword: str, value: Json) -> Json:
        if keyword in _SCHEMA_LISTS and isinstance(value, list):
            return [apply(child) for child in value]
        if keyword in _SCHEMA_MAPS and isinstance(value, dict):
            return {name: apply(child) for name, child in value.items()}
        return apply(value) if keyword in _ONE_SCHEMA else value

    return {keyword: rebuilt(keyword, value) for keyword, value in schema.items()}


def without(schema: Schema, *keywords: str) -> Schema:
    return {key: value for key, value in schema.items() if key not in keywords}


def defaults_of(schema: Schema) -> dict[str, Json]:
    """Map each field to its default, leaving out null, which an absent field already reads as."""
    fields = schema.get("properties", {}).items()
    stated = {name: each.get("default") for name, each in fields if isinstance(each, dict)}
    return {name: value for name, value in stated.items() if value is not None}


def with_defaults(value: Json, schema: Schema | bool) -> Json:
    """Return a copy of the value in which each absent field has its schema's `default`."""
    if isinstance(schema, bool) or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [with_defaults(item, schema.get("items", True)) for item in value]
    fields = schema.get("properties", {})
    absent = {name: each for name, each in defaults_of(schema).items() if name not in value}
    return {
        name: with_defaults(each, fields.get(name, True)) for name, each in (value | absent).items()
    }


def once_filled(schema: Schema) -> Schema:
    """Return the schema that a value fits after `with_defaults`."""
    inner: Schema = {key: schema[key] for key in ("properties", "items") if key in schema}
    required = list(dict.fromkeys([*schema.get("required", ()), *defaults_of(schema)]))
    return (
        schema | map_subschemas(inner, once_filled) | ({"required": required} if required else {})
    )


def type_of(value: Json) -> str:
    if isinstance(value, bool):
        return "boolean"
    names = {int: "integer", str: "string", list: "array", dict: "object", type(None): "null"}
    return names.get(type(value), "number")


def types_of(schema: Schema | bool) -> frozenset[str]:
    """Return the JSON types that a schema may admit. "number" always brings "integer"."""
    if isinstance(schema, bool):
        return JSON_TYPES if schema else frozenset()
    admitted = set(JSON_TYPES)
    if "type" in schema:
        admitted = {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
        admitted |= {"integer"} if "number" in admitted else set()
    if "const" in schema or "enum" in schema:
        listed = {type_of(value) for value in schema.get("enum", [schema.get("const")])}
        admitted &= listed | ({"integer"} if "number" in listed else set())
    for keyword in ("anyOf", "oneOf"):
        if keyword in schema:
            admitted &= set().union(*map(types_of, schema[keyword]))
    for part in schema.get("allOf", ()):
        admitted &= types_of(part)
    return frozenset(admitted)


def without_null(schema: Schema | bool) -> Schema:
    """Return the schema without its null alternative, however that is spelt."""
    if isinstance(schema, bool):
        return {}
    for keyword in ("anyOf", "oneOf"):
        others = [each for each in schema.get(keyword, ()) if types_of(each) != {"null"}]
        if len(others) == 1:
            return without_null(others[0]) | without(schema, keyword)
    narrowed = dict(schema)
    if isinstance(schema.get("type"), list):
        kinds = [kind for kind in schema["type"] if kind != "null"] or ["null"]
        narrowed["type"] = kinds[0] if len(kinds) == 1 else kinds
    if "enum" in schema:
        narrowed["enum"] = [value for value in schema["enum"] if value is not None]
    return narrowed


def schema_at(schema: Schema, path: Path) -> Schema:
    """Return the schema of the value at a path, without its null alternative."""
    for step in path:
        schema = without_null(schema)
        inner = schema.get("items") if isinstance(step, int) else None
        schema = inner or schema.get("properties", {}).get(step, {})
    return without_null(schema)
