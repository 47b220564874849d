"""Splits an output into the fields that are scored: every value but a record. A list is one."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from lattice.lir.schema import Schema, types_of, without_null
from lattice.lir.values import Json, canonical, exact, plain
from lattice.tables import tidy

Field: TypeAlias = tuple[str, ...]
"""The names that lead to a value. Empty for an output that is no record."""

Values: TypeAlias = dict[Field, Json]


@dataclass(frozen=True)
class Leaf:
    """One scored field of an output, and how its values are compared."""

    schema: Schema
    """What it is when it is not null."""
    is_optional: bool
    """Its record may leave it out."""
    may_be_null: bool

    @cached_property
    def is_list(self) -> bool:
        return types_of(self.schema) == {"array"}

    @cached_property
    def is_label(self) -> bool:
        """Say whether the field holds one of a few known values, or a set of them."""
        each = without_null(self.schema.get("items", True)) if self.is_list else self.schema
        return "enum" in each or types_of(each) == {"boolean"}

    def same(self, one: Json, other: Json) -> bool:
        if self.is_list and self.is_label:
            return set(map(key_of, one or ())) == set(map(key_of, other or ()))
        return key_of(one) == key_of(other)


def name_of(field: Field) -> str:
    return ".".join(field) or "output"


def leaves_of(
    schema: Schema | bool, field: Field = (), optional: bool = False, nullable: bool = False
) -> dict[Field, Leaf]:
    shape, nullable = without_null(schema), nullable or optional or "null" in types_of(schema)
    if not shape.get("properties"):
        return {field: Leaf(shape, optional, nullable)}
    found: dict[Field, Leaf] = {}
    for name, each in shape["properties"].items():
        found |= leaves_of(each, (*field, name), name not in shape.get("required", ()), nullable)
    return found


def value_at(value: Json, field: Field) -> Json:
    for name in field:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def nested(values: Mapping[Field, Json]) -> Json:
    """Build the record that has these fields."""
    if () in values:
        return values[()]
    names = dict.fromkeys(field[0] for field in values)
    return {
        name: nested({field[1:]: each for field, each in values.items() if field[0] == name})
        for name in names
    }


def key_of(value: Json) -> str:
    """Return a key that ignores 1 against 1.0, spacing, and null against absent."""
    return canonical(_evened(value))


def pairs_in(value: Json) -> Counter[tuple[Field, str]]:
    """Find each value inside that is not null, and the names that lead to it. F1 counts these."""
    return Counter(_pairs(_evened(value), ()))


def _pairs(value: Json, field: Field) -> Iterator[tuple[Field, str]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _pairs(each, (*field, name))
    elif isinstance(value, list):
        for each in value:
            yield from _pairs(each, field)
    elif value is not None:
        yield field, canonical(value)


def _evened(value: Json) -> Json:
    if isinstance(value, dict):
        evened = ((name, _evened(each)) for name, each in value.items())
        return {name: each for name, each in evened if each is not None} or None
    if isinstance(value, list):
        return [_evened(each) for each in value] or None
    if isinstance(value, str):
        return " ".join(tidy(value).split()) or None
    return plain(exact(value)) if isinstance(value, float) else value
