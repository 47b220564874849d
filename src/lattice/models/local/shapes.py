"""Reduce a schema to the plain alternatives that can be written.

An alternative never forbids what the schema allows. It may allow more, which validation rejects.
"""

from typing import Any

from lattice.lir.schema import Schema, types_of

_KINDS = ("string", "integer", "number", "boolean", "array", "object", "null")


def alternatives(schema: Schema | bool) -> list[Schema]:
    """List a schema's alternatives, each with one `const`, or one `type` and its keywords."""
    if isinstance(schema, bool):
        return alternatives({}) if schema else []
    if parts := schema.get("allOf"):
        merged = _without(schema, "allOf")
        for part in parts:
            merged = _both(merged, part)
        return alternatives(merged)
    for keyword in ("anyOf", "oneOf"):
        if keyword in schema:
            rest = _without(schema, keyword)
            found = [each for part in schema[keyword] for each in alternatives(_both(rest, part))]
            return _one_of_each_type(found)
    if "const" in schema or "enum" in schema:
        return [{"const": value} for value in schema.get("enum", [schema.get("const")])]
    kinds = types_of(schema)
    kinds -= {"integer"} if "number" in kinds else set()
    constants: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}
    return [
        each
        for kind in _KINDS
        if kind in kinds
        for each in (
            [{"const": value} for value in constants[kind]]
            if kind in constants
            else [schema | {"type": kind}]
        )
    ]


def _without(schema: Schema, keyword: str) -> Schema:
    return {key: value for key, value in schema.items() if key != keyword}


def _both(first: Schema, second: Schema | bool) -> Schema:
    if isinstance(second, bool):
        return first
    ours, theirs = first.get("properties", {}), second.get("properties", {})
    shared = {name: {"allOf": [ours[name], theirs[name]]} for name in ours.keys() & theirs.keys()}
    return (
        first
        | second
        | {
            "properties": ours | theirs | shared,
            "required": [*first.get("required", ()), *second.get("required", ())],
        }
    )


def _one_of_each_type(found: list[Schema]) -> list[Schema]:
    """Merge the alternatives of one type, which begin alike, into one that allows them all."""
    by_type: dict[str, list[Schema]] = {}
    for each in found:
        if "const" not in each:
            by_type.setdefault(each["type"], []).append(each)
    if "number" in by_type:
        by_type.pop("integer", None)
    return [each for each in found if "const" in each] + [_any(each) for each in by_type.values()]


def _any(schemas: list[Schema]) -> Schema:
    if len(schemas) == 1:
        return schemas[0]
    properties: dict[str, Schema] = {}
    for schema in schemas:
        for name, field in schema.get("properties", {}).items():
            properties.setdefault(name, {"anyOf": []})["anyOf"].append(field)
    return {
        "type": schemas[0]["type"],
        "properties": properties,
        "required": list(set.intersection(*(set(each.get("required", ())) for each in schemas))),
        "items": {"anyOf": [each.get("items", {}) for each in schemas]},
    }
