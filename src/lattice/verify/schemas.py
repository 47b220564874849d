"""JSON Schema as formulas: whether a symbolic value fits a schema.

`unknowns` goes the other way. Both use the rules for scalars that are here.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from lattice.lir.schema import Schema, map_subschemas, types_of, without, without_null
from lattice.lir.values import Json
from lattice.verify import lists, logic, texts
from lattice.verify.logic import FALSE, TRUE, Formula, all_of, any_of, at_most, const, less
from lattice.verify.operators import same
from lattice.verify.values import Entry, Value, constant

_NOT_MODELLED = frozenset(
    {"$ref", "$dynamicRef", "not", "if", "oneOf", "contains", "propertyNames", "patternProperties"}
    | {"dependentRequired", "dependentSchemas", "minProperties", "maxProperties"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)


def inlined(root: Schema) -> Schema:
    """Return the schema with local references inlined, except any that leads back to itself."""
    done: dict[str, Json] = {}

    def inline(schema: Schema) -> Schema:
        rest = map_subschemas(without(schema, "$defs"), inline)
        if not (pointer := str(rest.get("$ref"))).startswith("#/$defs/"):
            return rest
        if pointer not in done:
            done[pointer] = {"$ref": pointer}
            target = root["$defs"].get(pointer.removeprefix("#/$defs/"), done[pointer])
            done[pointer] = inline(target) if isinstance(target, dict) else target
        del rest["$ref"]
        return rest | {"allOf": [*rest.get("allOf", ()), done[pointer]]}

    return inline(root) if "$defs" in root else root


def number_rules(number: Formula, schema: Schema) -> Iterator[Formula]:
    if "number" not in types_of(schema):
        yield logic.is_whole(number)
    if "minimum" in schema:
        yield at_most(const(schema["minimum"]), number)
    if "maximum" in schema:
        yield at_most(number, const(schema["maximum"]))
    if "exclusiveMinimum" in schema:
        yield less(const(schema["exclusiveMinimum"]), number)
    if "exclusiveMaximum" in schema:
        yield less(number, const(schema["exclusiveMaximum"]))
    if "multipleOf" in schema:
        yield logic.is_whole(logic.quotient(number, const(schema["multipleOf"])))


def size_rules(size: Formula, schema: Schema, of: str) -> Iterator[Formula]:
    if schema.get(f"min{of}"):
        yield at_most(const(schema[f"min{of}"]), size)
    if f"max{of}" in schema:
        yield at_most(size, const(schema[f"max{of}"]))


def spelling_rules(text: Formula, schema: Schema) -> Iterator[Formula]:
    if "pattern" in schema:
        yield texts.matches(text, const(schema["pattern"]))
    if "format" in schema:
        yield texts.has_format(text, schema["format"])


def kinds_of(schema: Schema | bool) -> set[str]:
    return {"number" if name == "integer" else name for name in types_of(schema)}


def listed_in(schema: Schema) -> list[Json] | None:
    return [schema["const"]] if "const" in schema else schema.get("enum")


@dataclass(frozen=True, slots=True)
class Fit:
    """Builds the formula that a value fits a schema, with one assumption about untranslated
    keywords.
    """

    otherwise: Formula
    """What such a keyword counts as."""
    is_lenient: bool = False
    """Whether to excuse patterns, formats and values that no schema describes."""

    def __call__(self, value: Value, schema: Schema | bool) -> Formula:
        if not isinstance(schema, dict):  # Older drafts have a list under `items`.
            return const(schema) if isinstance(schema, bool) else self.otherwise
        fits = all_of(self._rules(value, schema))
        return value.untyped | fits if self.is_lenient else fits

    def _rules(self, value: Value, schema: Schema) -> Iterator[Formula]:
        admitted = kinds_of(schema)
        yield from (~holds for kind, holds in value.kinds.items() if kind not in admitted)
        if (listed := listed_in(schema)) is not None:
            yield any_of(same(value, constant(each)) for each in listed)
        if schema.keys() & _NOT_MODELLED or schema.get("uniqueItems"):
            yield self.otherwise
        yield from (self(value, part) for part in schema.get("allOf", ()))
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                yield any_of(self(value, option) for option in schema[keyword])
        for kind, holds in value.kinds.items():
            if kind in admitted and holds is not FALSE:
                yield holds.implies(all_of(self._kind_rules(kind, value, schema)))

    def _kind_rules(self, kind: str, value: Value, schema: Schema) -> Iterator[Formula]:
        if kind == "number":
            yield from number_rules(value.scalar(kind), schema)
        elif kind == "string" and schema.keys() & {"minLength", "maxLength", "pattern", "format"}:
            yield from size_rules(texts.length(value.scalar(kind)), schema, "Length")
            yield from () if self.is_lenient else spelling_rules(value.scalar(kind), schema)
        elif kind == "array":
            yield from self._array_rules(value, schema)
        elif kind == "object":
            yield from self._object_rules(value, schema)

    def _array_rules(self, value: Value, schema: Schema) -> Iterator[Formula]:
        yield from size_rules(lists.size_of(value.parts), schema, "Items")
        for place, each in enumerate(schema.get("prefixItems", ())):
            present, item = lists.item_at(value.parts, const(place))
            yield present.implies(self(item, each))
        if "items" in schema and "prefixItems" in schema:
            yield self.otherwise
        elif "items" in schema:
            yield lists.every(value.parts, lambda item: self(item, schema["items"]))

    def _object_rules(self, value: Value, schema: Schema) -> Iterator[Formula]:
        declared = schema.get("properties", {})
        others = "patternProperties" in schema or schema.get("additionalProperties", True)
        yield from (value.member(name).present for name in schema.get("required", ()))
        if others not in (True, {}):
            yield value.unnamed.implies(self.otherwise)
            declared = dict.fromkeys(value.names(), others) | declared
        for name, each in declared.items():
            present, member = value.member(name)
            yield TRUE if present is FALSE else present.implies(self(member, each))


def parts_of(value: Value, schema: Schema) -> Iterator[tuple[str, Entry, Schema | bool]]:
    """Yield each declared field and each kind of item, with its step in a path and its schema."""
    schema = without_null(schema)
    for inner in schema.get("allOf", ()):
        yield from parts_of(value, inner) if isinstance(inner, dict) else ()
    for name, each in schema.get("properties", {}).items():
        yield f".{name}", value.member(name), each
    for part in value.parts if isinstance(schema.get("items"), dict) else ():
        yield "[*]", part if isinstance(part, Entry) else lists.any_item(part), schema["items"]


surely_fits = Fit(FALSE)
may_fit = Fit(TRUE)
plausibly_fits = Fit(TRUE, is_lenient=True)
