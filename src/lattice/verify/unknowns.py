"""Makes a symbolic value for anything that a schema admits, such as an input or an answer.

A keyword that is left out here only admits more values, which cannot make a proof wrong.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import combinations

from lattice.lir.schema import Schema, type_of, types_of, without
from lattice.lir.values import Json
from lattice.verify import lists, logic, schemas, texts
from lattice.verify.logic import FALSE, TRUE, Formula, Scalar, Variable, all_of, const, free_choice
from lattice.verify.values import ABSENT, NULL, Entry, Part, Value, first_of

_KINDS = ("object", "string", "number", "boolean", "array", "null")
_SHALLOW = {"items": {"type": [kind for kind in _KINDS if kind != "array"]}}
"""For the items of a list that has no schema for them, which must not nest for ever."""
_MAX_UNIONS = 3
_LONGEST_EXACT_LIST = 100


def unknown(schema: Schema, width: int | None) -> Value:
    """Make an arbitrary value of a schema. With a `width`: short lists, and no unnamed fields."""
    return _unknown([schemas.inlined(schema)], width) or NULL


def _unknown(parts: list[Json], width: int | None, unions: int = _MAX_UNIONS) -> Value | None:
    """Make a value that fits all the parts, or return None if plainly none can."""
    if False in (flat := list(_conjuncts(parts))):
        return None
    for place, schema in enumerate(flat if unions else ()):
        if keyword := next((each for each in ("anyOf", "oneOf") if each in schema), None):
            rest = [*flat[:place], without(schema, keyword), *flat[place + 1 :]]
            options = (_unknown([*rest, each], width, unions - 1) for each in schema[keyword])
            return _one_of([each for each in options if each])
    admitted = set(_KINDS).intersection(*map(schemas.kinds_of, flat))
    if not (kinds := [kind for kind in _KINDS if kind in admitted]):
        return None
    names = {
        name: None
        for each in flat
        for name in (*each.get("properties", ()), *each.get("required", ()))
    }
    is_closed = any(
        each.get("additionalProperties") is False and "patternProperties" not in each
        for each in flat
    )

    def member(name: str) -> Entry:
        if (value := _unknown([_field(each, name) for each in flat], width)) is None:
            return ABSENT
        if width is not None:
            names[name] = None
        is_required = any(name in each.get("required", ()) for each in flat)
        return Entry(TRUE if is_required else free_choice(usually=False), value)

    return Value(
        dict(zip(kinds, _exactly_one(len(kinds)), strict=True)),
        lambda kind: _SCALARS[kind](flat),
        member,
        lambda: list(names),
        lambda: _array(flat, width),
        unnamed=free_choice() if width is None and "object" in kinds and not is_closed else FALSE,
        untyped=const(len(kinds) == len(_KINDS)),
    )


def _one_of(values: list[Value]) -> Value | None:
    cases = zip(_exactly_one(len(values)), values, strict=False)
    return first_of([Entry(*case) for case in cases]).value if values else None


def _exactly_one(count: int) -> Iterator[Formula]:
    none_yet = TRUE
    for _ in range(count - 1):
        yield none_yet & (this := free_choice())
        none_yet &= ~this
    yield none_yet


def _conjuncts(parts: Iterable[Json]) -> Iterator[Json]:
    for part in parts:
        if isinstance(part, dict) and "allOf" in part:
            yield from _conjuncts([without(part, "allOf"), *part["allOf"]])
        elif part is False or isinstance(part, dict):
            yield part


def _field(schema: Schema, name: str) -> Json:
    if name in schema.get("properties", ()):
        return schema["properties"][name]
    return "patternProperties" in schema or schema.get("additionalProperties", True)


def _array(flat: list[Schema], width: int | None) -> list[Part]:
    least = int(max((each.get("minItems", 0) for each in flat), default=0))
    most = min((int(each["maxItems"]) for each in flat if "maxItems" in each), default=None)

    def item(place: int | None) -> Value:
        options = [_item_schemas(each, place) for each in flat]
        return (
            _unknown([{"anyOf": each} if each[1:] else each[0] for each in options], width) or NULL
        )

    if width is None:
        size = _number(
            [{"type": "integer", "minimum": least} | ({} if most is None else {"maximum": most})]
        )
        return [lists.unknown_items(size, most, lambda: item(None))]
    if not any(each.get("items") for each in flat):
        flat = [*flat, {"items": _SHALLOW}]
    entries, present = [], TRUE
    for place in range(min(least + width, _LONGEST_EXACT_LIST))[:most]:
        present &= TRUE if place < least else free_choice(usually=False)
        entries.append(Entry(present, item(place)))
    if any(each.get("uniqueItems") for each in flat):
        _keep_apart(entries)
    return list(entries)


def _item_schemas(schema: Schema, place: int | None) -> list[Json]:
    options = [*schema.get("prefixItems", ()), schema.get("items", True)]
    return options if place is None else [options[min(place, len(options) - 1)]]


def _keep_apart(entries: list[Entry]) -> None:
    for (_, earlier), (present, later) in combinations(entries, 2):
        for kind in later.kinds.keys() & {"string", "number"}:
            if isinstance(variable := later.scalar(kind), Variable):
                apart = present.implies(~logic.equal(earlier.scalar(kind), variable))
                variable.facts = lambda old=variable.facts, new=apart: (*old(), new)  # type: ignore[misc]


def _listed(flat: list[Schema], sort: logic.Sort) -> Formula | None:
    """Make a variable for the values of this sort that an `enum` or a `const` lists."""
    listed = next((found for each in flat if (found := schemas.listed_in(each)) is not None), ())
    options = [const(each) for each in listed if type_of(each).replace("integer", "number") == sort]
    if len(options) < 2 or sort == "boolean":
        return options[0] if len(options) == 1 else None
    variable = Variable(sort, lambda: options[0].value, whole=all(each.whole for each in options))
    variable.options = dict.fromkeys(each.value for each in options)
    variable.compared_with = dict(variable.options)
    variable.admits = variable.options.__contains__
    return variable


def _boolean(flat: list[Schema]) -> Formula:
    return _listed(flat, "boolean") or free_choice(usually=True)


def _number(flat: list[Schema]) -> Formula:
    def rules(number: Formula) -> Formula:
        return all_of(rule for each in flat for rule in schemas.number_rules(number, each))

    def example() -> Scalar:
        return next((each for each in _sample_numbers(flat) if rules(const(each)) is TRUE), None)

    whole = any("number" not in types_of(each) for each in flat)
    # A schema that no number fits must not become a fact: it would prove everything.
    variable: Variable = Variable(
        "number", example, lambda: () if example() is None else (rules(variable),), whole=whole
    )
    return _listed(flat, "number") or variable


def _sample_numbers(flat: list[Schema]) -> Iterator[Scalar]:
    yield 1
    keywords = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
    ends = [logic.rational(each[word]) for each in flat for word in keywords if word in each]
    steps = [logic.rational(each["multipleOf"]) for each in flat if "multipleOf" in each]
    for step in (1, *steps):
        yield from ((end // step + shift) * step for end in (*ends, 0) for shift in (0, 1, -1))
    yield from (*ends, *(Fraction(low + high) / 2 for low, high in combinations(ends, 2)))


def _string(flat: list[Schema]) -> Formula:
    least = int(max((each.get("minLength", 0) for each in flat), default=0))
    most = min((each.get("maxLength", math.inf) for each in flat), default=math.inf)

    def rules(text: Formula) -> Iterator[Formula]:
        for each in flat:
            yield from schemas.size_rules(texts.length(text), each, "Length")
            yield from schemas.spelling_rules(text, each)

    def admits(text: str) -> bool:
        return all(rule is TRUE for rule in rules(const(text)))

    def samples() -> Iterator[str]:
        for each in flat:
            yield from texts.SAMPLE_FORMATS.get(each.get("format", ""), ())
            yield from texts.sample_matches(each["pattern"]) if "pattern" in each else ()
        yield from ("text", "x" * min(least, texts.LONGEST_SAMPLE))

    variable = Variable("string", lambda: next(filter(admits, samples()), None))
    variable.admits = admits
    if most >= max(least, 1):
        variable.facts = lambda: rules(variable)
    return _listed(flat, "string") or variable


_SCALARS: dict[str, Callable[[list[Schema]], Formula]] = {
    "boolean": _boolean,
    "number": _number,
    "string": _string,
}
