"""Reduces a reply's schema to the subset that a provider takes. The whole is enforced locally.

Lengths are never sent: a grammar would enforce one by cutting a value short.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lattice.lir.schema import Schema, types_of, without_null
from lattice.lir.values import Json

_SHAPE = ("type", "enum")
_BOUNDS = ("minimum", "maximum", "minItems", "maxItems")
_LARGEST_COUNT = 100
# Local servers crash on most escapes, and refuse a pattern that is not anchored.
_PORTABLE_PATTERN = re.compile(r"\^(?:[^\\]|\\\.)*\$")
_DIGIT_OR_CLASS = re.compile(r"\[[^\]]*\]|\\.")

_OPENAI_DEPTH = 10
_OPENAI_PROPERTIES = 5_000
_OPENAI_ENUM_VALUES = 1_000
_OPENAI_CHARACTERS = 120_000
_OPENAI_LARGE_ENUM, _OPENAI_LARGE_ENUM_CHARACTERS = 250, 15_000

_ANTHROPIC_OPTIONAL = 24
_ANTHROPIC_UNIONS = 16


def openai_formats(schema: Schema) -> list[Json]:
    """List OpenAI's formats for a schema. Past strict mode's limits it is sent as not strict."""
    formats: list[Json] = []
    for rules in (_openai_rules, _no_rules):
        subset = _Subsetter(rules).subset(schema)
        is_strict = _is_closed(subset) and _is_within_openais_limits(subset)
        body = {"name": "reply", "schema": subset, "strict": is_strict}
        formats.append({"type": "json_schema", "json_schema": body})
    return [*formats, {"type": "json_object"}, None]


def anthropic_formats(schema: Schema) -> list[Json]:
    """List Anthropic's formats for a schema. One that it cannot take is left to the prompt."""
    formats: list[Json] = []
    for rules in (_anthropic_rules, _no_rules):
        subset = _Subsetter(rules, _ANTHROPIC_OPTIONAL).subset(schema)
        parts = [part for part, _ in _parts(subset)]
        unions = sum("anyOf" in part or isinstance(part.get("type"), list) for part in parts)
        has_nested_values = any(
            isinstance(value, dict | list) for part in parts for value in part.get("enum", ())
        )
        if _is_closed(subset) and unions <= _ANTHROPIC_UNIONS and not has_nested_values:
            formats.append({"type": "json_schema", "schema": subset})
    return [*formats, None]


@dataclass
class _Subsetter:
    """Rewrites a schema with only the keywords that a provider's rules allow."""

    rules: Callable[[Schema], Schema]
    optional_left: int = 0
    """How many more fields may be left out. Beyond those, a field is required and may be null."""

    def subset(self, declared: Schema | bool) -> Schema:
        schema = without_null(declared)
        subset = {key: schema[key] for key in _SHAPE if key in schema}
        if "const" in schema:
            subset["enum"] = [schema["const"]]
        if "enum" in subset and "type" not in subset:
            kinds = sorted(types_of(schema))
            subset["type"] = kinds[0] if len(kinds) == 1 else kinds
        subset |= self.rules(schema)
        if "properties" in schema:
            subset |= self._object(schema)
        elif "items" in schema and "prefixItems" not in schema:
            subset["items"] = self.subset(schema["items"])
        elif "type" not in subset and (options := schema.get("anyOf") or schema.get("oneOf")):
            return {"anyOf": [self.subset(option) for option in options]}
        return _nullable(subset) if "null" in types_of(declared) else subset

    def _object(self, schema: Schema) -> Schema:
        fields, required = {}, []
        for name, declared in schema["properties"].items():
            fields[name] = self.subset(declared)
            if name in schema.get("required", ()):
                required.append(name)
            elif self.optional_left:
                self.optional_left -= 1
                fields[name] = without_null(fields[name])  # Leaving it out says the same.
            else:
                fields[name] = _nullable(fields[name])
                required.append(name)
        is_open = schema.get("additionalProperties", False) is not False
        shape = {"properties": fields, "required": required, "additionalProperties": is_open}
        return {"type": "object"} | shape


def _no_rules(schema: Schema) -> Schema:
    return {}


def _openai_rules(schema: Schema) -> Schema:
    rules = {key: schema[key] for key in _BOUNDS if key in schema}
    for key in ("minItems", "maxItems"):  # A grammar spells out each repetition.
        if rules.get(key, 0) > _LARGEST_COUNT:
            del rules[key]
    return rules | _pattern(schema)


def _anthropic_rules(schema: Schema) -> Schema:
    return ({"minItems": 1} if schema.get("minItems") else {}) | _pattern(schema)


def _pattern(schema: Schema) -> Schema:
    pattern = _DIGIT_OR_CLASS.sub(_spell_digits, schema.get("pattern", ""))
    return {"pattern": pattern} if _PORTABLE_PATTERN.fullmatch(pattern) else {}


def _spell_digits(found: re.Match[str]) -> str:
    return found[0].replace(r"\d", "0-9" if found[0].startswith("[") else "[0-9]")


def _nullable(subset: Schema) -> Schema:
    if "null" in types_of(subset):
        return subset
    return {"anyOf": [*subset.get("anyOf", [subset]), {"type": "null"}]}


def _parts(subset: Schema, depth: int = 0) -> Iterator[tuple[Schema, int]]:
    """Yield every subschema, with the number of objects and lists around it."""
    yield subset, depth
    for option in subset.get("anyOf", ()):
        yield from _parts(option, depth)
    items = [subset["items"]] if "items" in subset else []
    for inner in (*subset.get("properties", {}).values(), *items):
        yield from _parts(inner, depth + 1)


def _is_closed(subset: Schema) -> bool:
    """Say whether no part admits just anything, which neither strict mode can express."""
    return all(
        not part["additionalProperties"]
        if "properties" in part
        else "anyOf" in part or "items" in part or types_of(part).isdisjoint({"object", "array"})
        for part, _ in _parts(subset)
    )


def _is_within_openais_limits(subset: Schema) -> bool:
    parts = list(_parts(subset))
    names = [name for part, _ in parts for name in part.get("properties", ())]
    enums = [[str(value) for value in part["enum"]] for part, _ in parts if "enum" in part]
    values = [value for enum in enums for value in enum]
    large = (enum for enum in enums if len(enum) > _OPENAI_LARGE_ENUM)
    return (
        max(depth for _, depth in parts) <= _OPENAI_DEPTH
        and len(names) <= _OPENAI_PROPERTIES
        and len(values) <= _OPENAI_ENUM_VALUES
        and sum(map(len, names + values)) <= _OPENAI_CHARACTERS
        and all(sum(map(len, enum)) <= _OPENAI_LARGE_ENUM_CHARACTERS for enum in large)
    )
