"""Marks the leaves of a result's schema that `quote` names."""

import re
from collections.abc import Iterable
from typing import TypeAlias

from lattice.lir.schema import QUOTE, Schema, types_of, without_null
from lattice.lir.values import canonical

_Pattern: TypeAlias = tuple[str, ...]

EACH = "[*]"
_COMBINATORS = ("allOf", "anyOf", "oneOf")


def mark_quotes(schema: Schema, quote: Iterable[str]) -> Schema:
    """Return the schema with `QUOTE` at the end of each path such as `lines[*].amount`."""
    return _marked(schema, [steps_of(path) for path in quote])


def steps_of(path: str) -> _Pattern:
    return tuple(re.findall(r"\[\*\]|[^.\[]+", path))


def _marked(declared: Schema, patterns: list[_Pattern]) -> Schema:
    if not patterns or not (kinds := types_of(declared)):
        return declared
    schema = _flattened(without_null(declared))
    if () in patterns:
        is_text = "string" in kinds and ("number" not in kinds or "object" in kinds)
        schema[QUOTE] = (
            "date" if schema.get("format") == "date" else "text" if is_text else "number"
        )
    for step in dict.fromkeys(each[0] for each in patterns if each):
        under = [each[1:] for each in patterns if each[:1] == (step,)]
        if step == EACH:
            schema["items"] = _marked(schema.get("items", {}), under)
            continue
        if "properties" not in schema:
            schema.setdefault("additionalProperties", True)
        fields = schema.get("properties", {})
        schema["properties"] = fields | {step: _marked(fields.get(step, {}), under)}
    return or_null(schema) if "null" in kinds else schema


def _flattened(schema: Schema) -> Schema:
    """Merge a schema's branches into one looser shape, so that no branch escapes its quote."""
    if not (inner := branches(schema)):
        return schema
    forms = [schema, *map(_flattened, inner)]
    flat = {key: value for key, value in schema.items() if key not in _COMBINATORS}
    flat["type"] = sorted(types_of(schema) - {"null"})
    if all(each.get("format") == "date" for each in forms[1:]):
        flat["format"] = "date"
    if items := [each["items"] for each in forms if "items" in each]:
        flat["items"] = _either(items)
    declared = [each["properties"] for each in forms if "properties" in each]
    if names := dict.fromkeys(name for fields in declared for name in fields):
        flat["properties"] = {
            name: _either([fields[name] for fields in declared if name in fields]) for name in names
        }
    return flat


def _either(schemas: list[Schema]) -> Schema:
    distinct = list({canonical(each): each for each in schemas}.values())
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def branches(schema: Schema) -> list[Schema]:
    found = (each for keyword in _COMBINATORS for each in schema.get(keyword, ()))
    return [without_null(each) for each in found if types_of(each) - {"null"}]


def or_null(schema: Schema) -> Schema:
    if "null" in types_of(schema):
        return schema
    if "type" not in schema or "const" in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    kinds = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    listed = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": [*kinds, "null"]} | listed
