"""The part of a reply's schema that a compatible server is sent. The whole is enforced locally.

Lengths are never sent: a grammar would enforce one by cutting a value short.
"""

import re

from lattice.lir.schema import Schema, types_of, without_null
from lattice.lir.values import Json

_SHAPE = ("type", "enum")
_BOUNDS = ("minimum", "maximum", "minItems", "maxItems")
_LARGEST_COUNT = 100
# Local servers crash on most escapes, and refuse a pattern that is not anchored.
_PORTABLE_PATTERN = re.compile(r"\^(?:[^\\]|\\\.)*\$")
_DIGIT_OR_CLASS = re.compile(r"\[[^\]]*\]|\\.")


def response_formats(schema: Schema) -> list[Json]:
    """What to try, from the most binding to none at all."""
    formats: list[Json] = []
    for with_rules in (True, False):
        subset = _subset(schema, with_rules)
        body = {"name": "reply", "schema": subset, "strict": _is_strict(subset)}
        formats.append({"type": "json_schema", "json_schema": body})
    return [*formats, {"type": "json_object"}, None]


def _subset(declared: Schema | bool, with_rules: bool) -> Schema:
    schema = without_null(declared)
    subset = {key: schema[key] for key in _SHAPE if key in schema}
    if "const" in schema:
        subset["enum"] = [schema["const"]]
    if "enum" in subset and "type" not in subset:
        kinds = sorted(types_of(schema))
        subset["type"] = kinds[0] if len(kinds) == 1 else kinds
    if with_rules:
        subset |= _rules(schema)
    if "properties" in schema:
        subset |= _object(schema, with_rules)
    elif "items" in schema and "prefixItems" not in schema:
        subset["items"] = _subset(schema["items"], with_rules)
    elif "type" not in subset and (options := schema.get("anyOf") or schema.get("oneOf")):
        return {"anyOf": [_subset(option, with_rules) for option in options]}
    return _nullable(subset) if "null" in types_of(declared) else subset


def _object(schema: Schema, with_rules: bool) -> Schema:
    """Strict mode requires every field, so one that may be left out may be null."""
    required = schema.get("required", ())
    fields = {name: _subset(each, with_rules) for name, each in schema["properties"].items()}
    fields = {name: each if name in required else _nullable(each) for name, each in fields.items()}
    is_open = schema.get("additionalProperties", False) is not False
    shape = {"properties": fields, "required": list(fields), "additionalProperties": is_open}
    return {"type": "object"} | shape


def _rules(schema: Schema) -> Schema:
    rules = {key: schema[key] for key in _BOUNDS if key in schema}
    for key in ("minItems", "maxItems"):  # A grammar spells out each repetition.
        if rules.get(key, 0) > _LARGEST_COUNT:
            del rules[key]
    pattern = _DIGIT_OR_CLASS.sub(_spell_digits, schema.get("pattern", ""))
    return rules | ({"pattern": pattern} if _PORTABLE_PATTERN.fullmatch(pattern) else {})


def _spell_digits(found: re.Match[str]) -> str:
    return found[0].replace(r"\d", "0-9" if found[0].startswith("[") else "[0-9]")


def _nullable(subset: Schema) -> Schema:
    if "null" in types_of(subset):
        return subset
    return {"anyOf": [*subset.get("anyOf", [subset]), {"type": "null"}]}


def _is_strict(subset: Schema) -> bool:
    """Strict mode has no way to say "anything"."""
    if "anyOf" in subset:
        return all(map(_is_strict, subset["anyOf"]))
    if "properties" in subset:
        fields = subset["properties"].values()
        return not subset["additionalProperties"] and all(map(_is_strict, fields))
    if "items" in subset:
        return _is_strict(subset["items"])
    return types_of(subset).isdisjoint({"object", "array"})
