"""Symbolic JSON: one `Value` stands for all that a variable could hold, across every run.

Fields and items are made when first asked for, so a large schema costs only what is read of it.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from lattice.lir.values import Json
from lattice.verify.logic import (
    BLANK,
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Formula,
    Undecided,
    any_of,
    const,
    ite,
)

MAX_PARTS = 100_000

_T = TypeVar("_T")


class Memo(dict[Any, _T], Generic[_T]):
    """A table that fills itself from a function."""

    def __init__(self, make: Callable[[Any], _T]) -> None:
        self._make = make

    def __missing__(self, key: Hashable) -> _T:
        made = self[key] = self._make(key)
        return made


class Entry(NamedTuple):
    """A field or an item, with the condition under which it is present."""

    present: Formula
    value: "Value"

    @property
    def size(self) -> Formula:
        return ite(self.present, ONE, ZERO)


@dataclass(slots=True, eq=False)
class ListOrigin:
    """What all the lists made from one list of unknown length share."""

    summaries: dict[Hashable, Formula] = field(default_factory=dict)
    is_being_described: bool = False
    _probes: dict[Hashable, None] = field(default_factory=dict)
    _room: float = math.inf

    def note(self, probe: Hashable) -> Hashable:
        if not self.is_being_described and len(self._probes) < self._room:
            self._probes[probe] = None
        return probe

    def probes(self, own: Hashable) -> list[Hashable]:
        """List the probes to state facts about. Doing so makes more, so they are capped."""
        self._room = min(self._room, len(self._probes) + 2)
        return list(self._probes | {own: None})


@dataclass(frozen=True, slots=True)
class Items:
    """Any number of items, known only through probes.

    A probe is any one item of the source list, and is named by a key. One key picks the same
    item in each list made from that source, where it is `present` if it has not been left out.
    """

    size: Formula
    most: int | None
    probe: Memo[Entry]
    source: ListOrigin
    order: object = field(default_factory=object)
    """Shared by lists whose items stand in the same places."""


Part: TypeAlias = Entry | Items


@dataclass(eq=False)
class Value:
    """A symbolic JSON value. Exactly one of `kinds` holds; what belongs to another is arbitrary."""

    kinds: dict[str, Formula]
    make_scalar: Callable[[str], Formula] = BLANK.__getitem__
    make_member: Callable[[str], Entry] = lambda name: ABSENT
    names: Callable[[], Iterable[str]] = tuple
    make_parts: Callable[[], Iterable[Part]] = tuple
    unnamed: Formula = FALSE
    """It may have fields besides `names`."""
    untyped: Formula = FALSE
    """No schema says what it is."""
    depth: int = 0

    def is_a(self, kind: str) -> Formula:
        return self.kinds.get(kind, FALSE)

    def may_be(self, kind: str) -> bool:
        return self.is_a(kind) is not FALSE

    def scalar(self, kind: str) -> Formula:
        return self._scalars[kind] if self.may_be(kind) else BLANK[kind]

    def member(self, name: str) -> Entry:
        return self._members[name] if self.may_be("object") else ABSENT

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        parts = tuple(self.make_parts()) if self.may_be("array") else ()
        if len(parts) > MAX_PARTS:
            raise Undecided(f"a list is put together from more than {MAX_PARTS:,} parts")
        return parts

    @cached_property
    def _scalars(self) -> Memo[Formula]:
        return Memo(self.make_scalar)

    @cached_property
    def _members(self) -> Memo[Entry]:
        return Memo(self.make_member)


NULL = Value({"null": TRUE})
ABSENT: Entry = Entry(FALSE, NULL)


def scalar(formula: Formula) -> Value:
    return Value({formula.sort: TRUE}, lambda kind: formula)


def constant(value: Json) -> Value:
    if isinstance(value, dict):
        return record({name: constant(item) for name, item in value.items()})
    if isinstance(value, list):
        return listing([Entry(TRUE, constant(item)) for item in value])
    return NULL if value is None else scalar(const(value))


def record(fields: dict[str, Value]) -> Value:
    def member(name: str) -> Entry:
        return Entry(TRUE, fields[name]) if name in fields else ABSENT

    depth = max((each.depth for each in fields.values()), default=0)
    return Value({"object": TRUE}, make_member=member, names=fields.keys, depth=depth)


def listing(parts: Sequence[Part], depth: int = 0) -> Value:
    return Value({"array": TRUE}, make_parts=lambda: parts, depth=depth)


def only_if(condition: Formula, part: Part) -> Part:
    if isinstance(part, Entry):
        return Entry(condition & part.present, part.value)
    if condition is TRUE:
        return part
    probe = Memo(lambda key: Entry(condition & part.probe[key].present, part.probe[key].value))
    return replace(part, size=ite(condition, part.size, ZERO), probe=probe)


def choice(condition: Formula, one: Value, other: Value) -> Value:
    if condition is TRUE or one is other:
        return one
    if condition is FALSE:
        return other

    def make_scalar(kind: str) -> Formula:
        if one.may_be(kind) and other.may_be(kind):
            return ite(condition, one.scalar(kind), other.scalar(kind))
        return (one if one.may_be(kind) else other).scalar(kind)

    def make_member(name: str) -> Entry:
        left, right = one.member(name), other.member(name)
        if not (one.may_be("object") and other.may_be("object")):
            return left if one.may_be("object") else right
        picks = FALSE if left.present is FALSE else TRUE if right.present is FALSE else condition
        present = ite(condition, left.present, right.present)
        return Entry(present, choice(picks, left.value, right.value))

    def make_parts() -> list[Part]:
        if not (one.may_be("array") and other.may_be("array")):
            return [*one.parts, *other.parts]
        left = [only_if(condition, part) for part in one.parts]
        return left + [only_if(~condition, part) for part in other.parts]

    return Value(
        {
            kind: ite(condition, one.is_a(kind), other.is_a(kind))
            for kind in one.kinds | other.kinds
        },
        make_scalar,
        make_member,
        names_of(one, other),
        make_parts,
        ite(condition, one.unnamed, other.unnamed),
        ite(condition, one.untyped, other.untyped),
        max(one.depth, other.depth) + 1,
    )


def first_of(entries: Sequence[Entry]) -> Entry:
    """Select the first present entry, by a balanced tree, since a SWITCH may have hundreds."""
    entries = [each for each in entries if each.present is not FALSE]
    if len(entries) < 2:
        return entries[0] if entries else ABSENT
    left, right = first_of(entries[: len(entries) // 2]), first_of(entries[len(entries) // 2 :])
    present = any_of(each.present for each in entries)
    return Entry(present, choice(left.present, left.value, right.value))


def not_null(value: Value) -> Value:
    """Return the value without its null case, for a place where it is known not to be null."""
    kinds = {kind: holds for kind, holds in value.kinds.items() if kind != "null"}
    if not kinds or not value.may_be("null"):
        return value
    return view(value, kinds=dict.fromkeys(kinds, TRUE) if len(kinds) == 1 else kinds)


def view(value: Value, **changes: Any) -> Value:
    """Return a copy of the value with these changes, which shares its fields and items."""
    same: dict[str, Any] = {"make_scalar": value.scalar, "make_member": value.member}
    same |= {"make_parts": lambda: value.parts, "depth": value.depth + 1}
    return replace(value, **same | changes)


def names_of(*values: Value) -> Callable[[], Iterable[str]]:
    names = Memo(lambda _: list({name: None for value in values for name in value.names()}))
    return lambda: names[None]
