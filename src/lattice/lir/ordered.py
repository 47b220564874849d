"""Keeps the order of a schema's properties when the LIR is stored.

Canonical JSON sorts keys, but the order of a schema's `properties` is the order of a prompt's
fields and a results file's columns. So a stored schema carries that order beside them.
"""

from typing import Annotated, TypeAlias

from pydantic import AfterValidator, PlainSerializer

from lattice.lir.schema import Schema, map_subschemas

_ORDER = "x-order"


def _with_order(schema: Schema) -> Schema:
    stored = map_subschemas(schema, _with_order)
    if isinstance(properties := schema.get("properties"), dict) and len(properties) > 1:
        stored[_ORDER] = list(properties)
    return stored


def _in_order(stored: Schema) -> Schema:
    schema = map_subschemas(stored, _in_order)
    order, properties = schema.pop(_ORDER, None), schema.get("properties")
    if isinstance(order, list) and isinstance(properties, dict):
        place = {str(name): index for index, name in enumerate(order)}
        schema["properties"] = dict(sorted(properties.items(), key=lambda p: place.get(p[0], 0)))
    return dict(sorted(schema.items()))


OrderedSchema: TypeAlias = Annotated[
    Schema, AfterValidator(_in_order), PlainSerializer(_with_order, return_type=Schema)
]
