"""Static types: JSON Schemas in one normal form.

A type is `{}` (anything), `NEVER`, one branch (`{"type": name, …}`), or an `anyOf` of branches of
different kinds. Every operation here errs on the wide side: whatever a run can produce fits the
type that was inferred for it, which is what lets the verifier assume it.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeAlias

from lattice.lir.schema import JSON_TYPES, Schema, map_subschemas, type_of, types_of, without
from lattice.lir.values import Json

Type: TypeAlias = Schema

ANY: Type = {}
NEVER: Type = {"enum": []}
NULL: Type = {"type": "null"}
ABSENT: Type = NULL | {"description": "absent"}
"""What a field may read as, in an object whose schema says nothing of `required`."""
BOOLEAN: Type = {"type": "boolean"}
INTEGER: Type = {"type": "integer"}
NUMBER: Type = {"type": "number"}
STRING: Type = {"type": "string"}

KINDS = ("object", "array", "string", "number", "boolean", "null")

_MAX_PARTS = 2000
_MAX_DEPTH = 16
_LONGEST_BOUND = 10**9
_NOUNS = dict(
    zip(
        KINDS, ("an object", "a list", "a string", "a number", "true or false", "null"), strict=True
    )
)
_BOUNDS = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "array": ("minItems", "maxItems"),
}


def of_schema(schema: Schema | bool) -> Type:
    """Convert a schema to a type. Keywords that types do not track are dropped, which widens it."""
    if isinstance(schema, bool):
        return ANY if schema else NEVER
    if parts := schema.get("allOf"):
        return of_schema(reduce(_both, parts, without(schema, "allOf")))
    for keyword in ("anyOf", "oneOf"):
        if keyword in schema:
            rest = map_subschemas(without(schema, keyword), of_schema)  # Once, not for each part.
            return union(
                of_schema(_both(rest, part)) for part in schema[keyword] if part is not False
            )
    admitted = types_of(schema)
    if admitted == JSON_TYPES:
        return ANY
    if "const" in schema or "enum" in schema:  # 1.0 is an integer too.
        admitted |= types_of({"type": schema.get("type", [])}) & {"integer"}
    names = admitted - {"integer"} if "number" in admitted else admitted
    return union(_branch(name, schema) for name in sorted(names))


def _both(first: Schema, second: Schema | bool) -> Schema:
    """Return a schema that admits at least every value that both admit."""
    if isinstance(second, bool):
        return first
    both = first | second
    if "properties" in first and "properties" in second:
        both["properties"] = first["properties"] | second["properties"]
    if "required" in first and "required" in second:
        both["required"] = list(dict.fromkeys(first["required"] + second["required"]))
    return both


def _branch(name: str, schema: Schema) -> Type:
    kind = "number" if name == "integer" else name
    branch = {"type": name} | {key: schema[key] for key in _BOUNDS.get(kind, ()) if key in schema}
    listed = [schema["const"]] if "const" in schema else schema.get("enum")
    if listed is not None and kind in ("string", "number", "boolean"):
        branch["enum"] = [value for value in listed if _kind_of(of_value(value)) == kind]
    if kind == "array" and "items" in schema and "prefixItems" not in schema:
        branch["items"] = of_schema(schema["items"])
    if kind == "object":
        required = schema.get("required", [])
        if "properties" in schema:
            declared = {key: of_schema(each) for key, each in schema["properties"].items()}
            branch["properties"] = declared | {key: ANY for key in required if key not in declared}
        branch |= {"required": required} if required else {}
        if "additionalProperties" in schema and "patternProperties" not in schema:
            others = schema["additionalProperties"]
            branch["additionalProperties"] = others if others is False else of_schema(others)
        elif "patternProperties" in schema:
            branch["additionalProperties"] = ANY
    return branch | {key: schema[key] for key in ("description",) if key in schema}


def of_value(value: Json) -> Type:
    if value is None or isinstance(value, dict | list):
        return {"type": type_of(value)}
    return {"type": type_of(value), "enum": [value]}


def record(
    fields: dict[str, Type], required: Iterable[str] | None = None, *, closed: bool = True
) -> Type:
    names = list(fields if required is None else required)
    shape = {"type": "object", "properties": fields} | ({"required": names} if names else {})
    return shape | ({"additionalProperties": False} if closed else {})


def list_of(item: Type, least: int = 0, most: int | None = None) -> Type:
    if item == NEVER:
        return {"type": "array", "maxItems": 0}
    bounds = ({"minItems": least} if least else {}) | ({} if most is None else {"maxItems": most})
    return {"type": "array", "items": item} | bounds


def text(most: int | None) -> Type:
    """Make a string type. A huge bound is dropped, since `join(split(…))` squares it each time."""
    return STRING if most is None or most > _LONGEST_BOUND else STRING | {"maxLength": most}


def branches(shape: Type) -> list[Type]:
    return list(shape["anyOf"]) if "anyOf" in shape else [shape] if "type" in shape else []


def _kind_of(branch: Type) -> str:
    return "number" if branch["type"] == "integer" else str(branch["type"])


def kinds(shape: Type) -> frozenset[str]:
    return frozenset(map(_kind_of, branches(shape)) if shape else KINDS)


def only(shape: Type, kind: str) -> Type:
    """Narrow a type to one kind."""
    if not shape:
        return {"type": kind}
    return next((each for each in branches(shape) if _kind_of(each) == kind), NEVER)


def may_be_null(shape: Type) -> bool:
    """Tell whether null is declared. A value of unknown type is not assumed to be null."""
    return bool(shape) and "null" in kinds(shape)


def not_null(shape: Type) -> Type:
    return union(each for each in branches(shape) if each["type"] != "null") if shape else ANY


def or_null(shape: Type) -> Type:
    return union([shape, NULL])


def element(shape: Type) -> Type:
    array = only(shape, "array")
    return NEVER if array == NEVER or array.get("maxItems") == 0 else array.get("items", ANY)


def field(branch: Type, name: str) -> Type:
    """Return the type of an object's field, for when the field is present."""
    found = branch.get("properties", {}).get(name, branch.get("additionalProperties", ANY))
    return NEVER if found is False else dict(found)


def is_closed(branch: Type) -> bool:
    return branch.get("additionalProperties") is False


def lists_its_fields(branch: Type) -> bool:
    """Say whether reading a name outside `properties` is a mistake."""
    is_open = isinstance(branch.get("additionalProperties"), dict)
    return is_closed(branch) or (bool(branch.get("properties")) and not is_open)


def longest(branch: Type) -> int | None:
    """Return the greatest length of a string or a list, or None if it has no bound."""
    if branch.get("type") == "string" and "enum" in branch:
        return max(map(len, branch["enum"]), default=0)
    most = branch.get("maxLength", branch.get("maxItems"))
    return None if most is None else int(most)


def union(shapes: Iterable[Type]) -> Type:
    by_kind: dict[str, Type] = {}
    for shape in shapes:
        if not shape:
            return ANY
        for branch in branches(shape):
            kind = _kind_of(branch)
            by_kind[kind] = _hull(by_kind[kind], branch) if kind in by_kind else branch
    found = [by_kind[kind] for kind in KINDS if kind in by_kind]
    return {"anyOf": found} if len(found) > 1 else found[0] if found else NEVER


def _hull(first: Type, second: Type) -> Type:
    """Return one branch that covers two of the same kind."""
    if first == second:
        return first
    kind = _kind_of(first)
    if kind == "object":
        return _object_hull(first, second)
    hull = {key: value for key, value in first.items() if second.get(key) == value}
    hull.setdefault("type", kind)
    if "enum" in first and "enum" in second:
        return hull | {"enum": list(dict.fromkeys(first["enum"] + second["enum"]))}
    for keyword in _BOUNDS.get(kind, ()):
        bounds = [_bound(each, keyword) for each in (first, second)]
        if keyword.startswith(("min", "max")) and None not in bounds:
            hull[keyword] = min(bounds) if keyword.startswith("min") else max(bounds)
    if kind == "array":
        hull["items"] = union([element(first), element(second)])
    return hull


def _bound(branch: Type, keyword: str) -> Json:
    if keyword == "maxLength":
        return longest(branch)
    if keyword in ("minimum", "maximum") and branch.get("enum"):
        return min(branch["enum"]) if keyword == "minimum" else max(branch["enum"])
    return branch.get(keyword)


def _object_hull(first: Type, second: Type) -> Type:
    names = first.get("properties", {}) | second.get("properties", {})
    fields = {name: union([field(first, name), field(second, name)]) for name in names}
    required = [name for name in first.get("required", ()) if name in second.get("required", ())]
    return blended(fields, required, first, second)


def blended(fields: dict[str, Type], required: Iterable[str], *origins: Type) -> Type:
    """Make an object type with these fields, which is open if any of its origins is."""
    shape = record(fields, required, closed=all(map(is_closed, origins)))
    return shape if all(map(lists_its_fields, origins)) else shape | {"additionalProperties": ANY}


def map_branches(shape: Type, change: Callable[[Type], Type]) -> Type:
    """Return the type with `change` applied to every branch in it, however deep."""
    inner = map_subschemas(shape, lambda child: map_branches(child, change))
    return change(inner) if "type" in inner else inner


def widened(shape: Type) -> Type:
    """Return the type without its bounds and enums."""
    bounds = ("enum", *(keyword for keywords in _BOUNDS.values() for keyword in keywords))
    return map_branches(
        shape, lambda branch: branch if branch.get("maxItems") == 0 else without(branch, *bounds)
    )


def limited(shape: Type) -> Type:
    """Widen the parts of a type that lie past a fixed size, since types can double at each node."""
    parts = 0

    def kept(part: Type, depth: int) -> Type:
        nonlocal parts
        parts += 1
        if parts > _MAX_PARTS or depth > _MAX_DEPTH:
            return ANY
        pruned = map_subschemas(part, lambda child: kept(child, depth + ("type" in part)))
        return ANY if ANY in pruned.get("anyOf", ()) else pruned

    return kept(shape, 0)


def describe(names: Iterable[str]) -> str:
    return " or ".join(_NOUNS[kind] for kind in KINDS if kind in names) or "nothing"
