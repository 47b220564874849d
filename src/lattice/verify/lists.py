"""Builds formulas about symbolic lists.

For a list of unknown length, "some item is P" is a variable with two kinds of fact: if it is
true, a probe of its own is P; and if any probe is P, it is true. So what a check says of all
lines is known of the line that a MAP is working on.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from lattice.verify import logic
from lattice.verify.logic import FALSE, TRUE, ZERO, Formula, Variable, at_most, ite, less
from lattice.verify.values import Entry, Items, ListOrigin, Memo, Part, Value, first_of

_T = TypeVar("_T")

_TYPICAL = object()
"""The probe that tells whether two questions about a list are the same. No fact mentions it."""


def unknown_items(size: Formula, most: int | None, make: Callable[[], Value]) -> Items:
    source = ListOrigin()

    def probe(key: Hashable) -> Entry:
        source.note(key)
        return Entry(less(ZERO, size), make())

    return Items(size, most, Memo(probe), source)


def size_of(parts: Iterable[Part]) -> Formula:
    return logic.total(part.size for part in parts)


def most_of(parts: Iterable[Part]) -> int | None:
    limits = [part.most if isinstance(part, Items) else 1 for part in parts]
    return None if None in limits else sum(filter(None, limits))


def any_item(items: Items) -> Entry:
    """Return an arbitrary item, of which only what holds of every item is known."""
    return items.probe[items.source.note(object())]


def typical(items: Items, describe: Callable[[Entry], _T]) -> _T | None:
    """Apply `describe` to an arbitrary item. Inside another such call, return None."""
    if items.source.is_being_described:
        return None
    items.source.is_being_described = True
    try:
        return describe(items.probe[_TYPICAL])
    finally:
        items.source.is_being_described = False


def some(parts: Iterable[Part], test: Callable[[Value], Formula]) -> Formula:
    def holds(entry: Entry) -> Formula:
        return entry.present & test(entry.value)

    return logic.any_of(
        holds(part) if isinstance(part, Entry) else some_probe(part, holds) for part in parts
    )


def every(parts: Iterable[Part], test: Callable[[Value], Formula]) -> Formula:
    return ~some(parts, lambda value: ~test(value))


def some_probe(items: Items, holds: Callable[[Entry], Formula]) -> Formula:
    def make() -> Formula:
        witness = items.source.note(object())
        at = Memo(lambda key: holds(items.probe[key]))

        def facts() -> Iterator[Formula]:
            yield found.implies(at[witness])
            yield from (at[key].implies(found) for key in items.source.probes(witness))

        found = Variable("boolean", facts=facts)
        return found

    form = typical(items, holds)
    return FALSE if form is FALSE else _summary(items, "some", form, make)


def changed(part: Part, change: Callable[[Entry], Entry], *, filters: bool) -> Part:
    """Map a function over a list's part. It may drop items only if `filters` is true."""
    if isinstance(part, Entry):
        return change(part)
    items = replace(part, probe=Memo(lambda key: change(part.probe[key])))
    return filtered(items) if filters else items


def filtered(items: Items) -> Items:
    """Recount a list after some of its items may have been dropped."""

    def facts() -> Iterator[Formula]:
        yield at_most(ZERO, size) & at_most(size, items.size)
        yield logic.equal(less(ZERO, size), some([items], lambda value: TRUE))

    form = typical(items, lambda entry: entry.present)
    size = _summary(items, "size", form, lambda: Variable("number", facts=facts, whole=True))
    return replace(items, size=size, order=size)


def item_at(parts: Sequence[Part], index: Formula) -> Entry:
    place = ite(less(index, ZERO), logic.plus(index, size_of(parts)), index)
    entries, start = [], ZERO
    for part in parts:
        if isinstance(part, Entry):
            entries.append(Entry(part.present & logic.equal(place, start), part.value))
        else:
            offset = logic.plus(place, logic.negative(start))
            inside = at_most(ZERO, offset) & less(offset, part.size)
            entries.append(Entry(inside, part.probe[part.order, offset.key].value))
        start = logic.plus(start, part.size)
    return first_of(entries)


def extreme(parts: Iterable[Part], kind: logic.Sort, *, largest: bool) -> Formula:
    best, found = logic.BLANK[kind], FALSE
    for part in parts:
        if isinstance(part, Entry):
            present, value = part.present, part.value.scalar(kind)
        else:
            present, value = less(ZERO, part.size), _extreme(part, kind, largest)
        beats = less(best, value) if largest else less(value, best)
        best = value if found is FALSE else ite(present & (~found | beats), value, best)
        found |= present
    return best


def sum_of(parts: Iterable[Part]) -> Formula:
    return logic.total(
        ite(part.present, part.value.scalar("number"), ZERO)
        if isinstance(part, Entry)
        else _sum(part)
        for part in parts
    )


def _extreme(items: Items, kind: logic.Sort, largest: bool) -> Formula:
    def make() -> Formula:
        witness = items.source.note(object())

        def facts() -> Iterator[Formula]:
            yield logic.equal(best, items.probe[witness].value.scalar(kind))
            for present, value in (items.probe[key] for key in items.source.probes(witness)):
                pair = (value.scalar(kind), best) if largest else (best, value.scalar(kind))
                yield present.implies(items.probe[witness].present & at_most(*pair))

        best = Variable(kind, facts=facts)
        return best

    return _summary(items, (kind, largest), typical(items, _scalar_form(kind)), make)


def _sum(items: Items) -> Formula:
    def make() -> Formula:
        low, high = _extreme(items, "number", False), _extreme(items, "number", True)
        has_items = some([items], lambda value: TRUE)

        def facts() -> Iterator[Formula]:
            yield (~has_items).implies(logic.equal(result, ZERO))
            yield (has_items & at_most(ZERO, low)).implies(at_most(high, result))
            yield (has_items & at_most(high, ZERO)).implies(at_most(result, low))
            if items.most is not None:
                most = logic.const(items.most)
                ceiling = ite(less(ZERO, high), logic.times(most, high), high)
                bottom = ite(less(low, ZERO), logic.times(most, low), low)
                yield has_items.implies(at_most(bottom, result) & at_most(result, ceiling))

        whole = typical(items, lambda entry: entry.value.scalar("number").whole)
        result = Variable("number", facts=facts, whole=bool(whole))
        return result

    return _summary(items, "sum", typical(items, _scalar_form("number")), make)


def _scalar_form(kind: logic.Sort) -> Callable[[Entry], Hashable]:
    return lambda entry: (entry.present, entry.value.scalar(kind).key)


def _summary(
    items: Items, query: Hashable, form: Hashable | None, make: Callable[[], Formula]
) -> Formula:
    if form is None:
        return make()
    if (query, form) not in items.source.summaries:
        items.source.summaries[query, form] = make()
    return items.source.summaries[query, form]
