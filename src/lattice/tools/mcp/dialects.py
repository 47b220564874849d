"""Rewrites a schema of drafts 3 to 7, Swagger or OpenAPI 3.0 as JSON Schema 2020-12."""

from lattice.lir.schema import Schema, SchemaError, Validator, map_subschemas, without

_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_NULLABLE = ("nullable", "x-nullable")
_MAY_REFUSE_NULL = frozenset({"$ref", "allOf", "anyOf", "oneOf", "const"})
_SHARED = ("$defs", "definitions")


def portable(schema: Schema) -> Schema:
    """Translate a server's schema. What cannot be translated is left for the server to check."""
    components = schema.get("components")
    if isinstance(components, dict) and isinstance(named := components.get("schemas"), dict):
        schema = without(schema, "components") | {"$defs": named | schema.get("$defs", {})}
    translated = _translated(schema)
    return translated if _is_valid(translated) else _valid_part(translated)


def _translated(schema: Schema) -> Schema:
    schema = without(schema, "$schema", "id")
    if isinstance(ref := schema.get("$ref"), str):
        schema["$ref"] = ref.replace("#/components/schemas/", "#/$defs/")
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        schema["items"] = schema.pop("additionalItems", True)
    for exclusive, bound in _EXCLUSIVE.items():
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(dependencies := schema.pop("dependencies", None), dict):
        for name, needs in dependencies.items():
            keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            schema[keyword] = schema.get(keyword, {}) | {name: needs}
    return _with_null(map_subschemas(_with_required(schema), _translated))


def _with_required(schema: Schema) -> Schema:
    """Move each field's `required: true` to its object's list."""
    if not isinstance(schema.get("required", []), list):
        schema = without(schema, "required")
    fields = schema.get("properties")
    marked = [
        name
        for name, field in (fields.items() if isinstance(fields, dict) else ())
        if isinstance(field, dict) and field.get("required") is True
    ]
    required = list(dict.fromkeys([*schema.get("required", ()), *marked]))
    return schema | {"required": required} if required else schema


def _with_null(schema: Schema) -> Schema:
    if not any(schema.get(keyword) is True for keyword in _NULLABLE):
        return schema
    schema = without(schema, *_NULLABLE)
    if schema.keys() & _MAY_REFUSE_NULL:
        outer = {key: schema[key] for key in (*_SHARED, "description", "default") if key in schema}
        return outer | {"anyOf": [without(schema, *outer), {"type": "null"}]}
    if kinds := schema.get("type"):
        kinds = kinds if isinstance(kinds, list) else [kinds]
        schema["type"] = list(dict.fromkeys([*kinds, "null"]))
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _valid_part(schema: Schema) -> Schema:
    """Drop each keyword that is not valid, such as a pattern that needs backtracking."""
    inner = map_subschemas(schema, _valid_part)
    shallow = map_subschemas(inner, lambda _: {})
    broken = [key for key in inner if key != "$ref" and not _is_valid({key: shallow[key]})]
    if "patternProperties" in broken:  # The fields that it admitted would count as additional.
        broken.append("additionalProperties")
    return without(inner, *broken)


def _is_valid(schema: Schema) -> bool:
    try:
        Validator(schema)
    except SchemaError:
        return False
    return True
