"""The symbolic forms of PACK and MERGE, of filling in defaults, and of dropping null arguments."""

from collections.abc import Callable
from dataclasses import replace

from lattice.lir.nodes import Merge, Pack
from lattice.lir.schema import Schema, defaults_of, types_of
from lattice.lir.values import path_fields
from lattice.verify import lists, logic, texts
from lattice.verify.evaluation import Evaluation
from lattice.verify.logic import FALSE, TRUE, ZERO, Formula, Variable, const, ite, less
from lattice.verify.values import (
    ABSENT,
    NULL,
    Entry,
    Items,
    Part,
    Value,
    choice,
    constant,
    first_of,
    listing,
    names_of,
    not_null,
    only_if,
    record,
    scalar,
    view,
)


def pack(node: Pack, evaluation: Evaluation) -> Value:
    value = evaluation.value(node.value.term, {})
    if node.pick is not None:
        value = _picked(value, [path_fields(path) for path in node.pick])
    if node.max_items is not None or node.max_chars is not None:
        items, chars = (None if n is None else const(n) for n in (node.max_items, node.max_chars))
        value = _trimmed(value, items, chars)
    if node.max_tokens is not None:
        value = _trimmed(value, _at_least(1), _at_least(0))
    return value


def _at_least(least: int) -> Formula:
    limit: Variable = Variable(
        "number", facts=lambda: [logic.at_most(const(least), limit)], whole=True
    )
    return limit


def _picked(value: Value, paths: list[list[str]]) -> Value:
    if not all(paths):
        return value
    names = dict.fromkeys(path[0] for path in paths)

    def member(name: str) -> Entry:
        present, field = value.member(name) if name in names else ABSENT
        return Entry(present, _picked(field, [path[1:] for path in paths if path[0] == name]))

    def parts() -> list[Part]:
        return _each_item(value, lambda item: _picked(item, paths))

    return view(value, make_member=member, names=names.keys, make_parts=parts, unnamed=FALSE)


def _each_item(value: Value, change: Callable[[Value], Value]) -> list[Part]:
    def entry(old: Entry) -> Entry:
        return Entry(old.present, change(old.value))

    return [lists.changed(part, entry, filters=False) for part in value.parts]


def _trimmed(value: Value, items: Formula | None, chars: Formula | None) -> Value:
    def make_scalar(kind: str) -> Formula:
        own = value.scalar(kind)
        if kind != "string" or chars is None:
            return own
        return logic.call(_cut, "string", own, chars, facts=_cut_facts)

    def member(name: str) -> Entry:
        present, field = value.member(name)
        return Entry(present, _trimmed(field, items, chars))

    def parts() -> list[Part]:
        inner = _each_item(value, lambda item: _trimmed(item, items, chars))
        return inner if items is None else _first(inner, items)

    return view(value, make_scalar=make_scalar, make_member=member, make_parts=parts)


def _cut(text: str, limit: int) -> str:
    return text[:limit]


def _cut_facts(cut: Formula, text: Formula, limit: Formula) -> list[Formula]:
    is_long = less(limit, texts.length(text))
    size = ite(is_long, limit, texts.length(text))
    return [logic.equal(texts.length(cut), size), is_long | logic.equal(cut, text)]


def _first(parts: list[Part], room: Formula) -> list[Part]:
    most, kept = room.value, []
    for part in parts:
        if isinstance(part, Entry):
            kept.append(only_if(less(ZERO, room), part))
        else:
            is_long = less(room, part.size)
            some = lists.changed(part, _leaver(is_long), filters=False)
            assert isinstance(some, Items)
            limit = min((each for each in (most, part.most) if each is not None), default=None)
            kept.append(replace(some, size=ite(is_long, room, part.size), most=limit))
        room = logic.plus(room, logic.negative(kept[-1].size))
    return kept


def _leaver(may_leave: Formula) -> Callable[[Entry], Entry]:
    return lambda entry: Entry(entry.present & ~(may_leave & logic.free_choice()), entry.value)


def merge(node: Merge, evaluation: Evaluation) -> Value:
    entries: list[Entry] = []
    goes_on = TRUE
    for expression in node.values:
        entries.append(evaluation.if_set(expression.term, {}, goes_on))
        goes_on &= ~entries[-1].present if node.strategy == "first" else TRUE

    def all_are(kind: str) -> Formula:
        return lists.every(entries, lambda value: value.is_a(kind))

    if node.strategy == "first":
        return first_of([*entries, Entry(TRUE, NULL)]).value
    if node.strategy == "concat":
        is_text = all_are("string") & logic.any_of(each.present for each in entries)
        evaluation.need(is_text | all_are("array"))
        pieces = [ite(present, value.scalar("string"), logic.EMPTY) for present, value in entries]
        parts = [only_if(present, part) for present, value in entries for part in value.parts]
        return choice(is_text, scalar(texts.concatenation(*pieces)), listing(parts))
    evaluation.need(all_are("object"))
    merged = record({})
    for present, value in entries:
        merged = _overlaid(merged, choice(present, value, record({})), node.strategy == "deep")
    return merged


def _overlaid(earlier: Value, later: Value, deep: bool) -> Value:
    def member(name: str) -> Entry:
        old, new = earlier.member(name), later.member(name)
        both = old.present & old.value.is_a("object") & new.value.is_a("object") if deep else FALSE
        value = choice(both, _overlaid(old.value, new.value, deep), new.value)
        return first_of([Entry(new.present, value), old])

    return Value(
        {"object": TRUE},
        make_member=member,
        names=names_of(earlier, later),
        unnamed=earlier.unnamed | later.unnamed,
        depth=max(earlier.depth, later.depth) + 1,
    )


def arguments(given: Value, schema: Schema) -> Value:
    """Return the arguments without any null that an optional argument does not admit."""

    def member(name: str) -> Entry:
        present, value = given.member(name)
        declared = schema.get("properties", {}).get(name, True)
        if name in schema.get("required", ()) or "null" in types_of(declared):
            return Entry(present, value)
        return Entry(present & ~value.is_a("null"), not_null(value))

    return view(given, kinds={"object": TRUE}, make_member=member)


def with_defaults(value: Value, schema: Schema | bool) -> Value:
    if isinstance(schema, bool) or not _has_defaults(schema):
        return value
    fields, defaults = schema.get("properties", {}), constant(defaults_of(schema))

    def member(name: str) -> Entry:
        present, field = first_of([value.member(name), defaults.member(name)])
        return Entry(present, with_defaults(field, fields.get(name, True)))

    def parts() -> list[Part]:
        return _each_item(value, lambda item: with_defaults(item, schema.get("items", True)))

    return view(value, make_member=member, names=names_of(value, defaults), make_parts=parts)


def _has_defaults(schema: Schema) -> bool:
    inner = (*schema.get("properties", {}).values(), schema.get("items"))
    return bool(defaults_of(schema)) or any(_has_defaults(s) for s in inner if isinstance(s, dict))
