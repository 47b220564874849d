"""The symbolic form of each function in `lir.expressions.functions`.

Each tells `need` what must hold for it to have a value. A bare `Variable` stands for a result that
is not modelled: a proof must hold whatever it is, and no counterexample rests on it.
"""

import decimal
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Protocol

from lattice.lir.expressions.functions import FUNCTIONS, QUOTIENT_DIGITS, EvaluationError
from lattice.verify import lists, logic, texts
from lattice.verify.logic import (
    FALSE,
    TRUE,
    ZERO,
    Formula,
    Scalar,
    Variable,
    all_of,
    any_of,
    at_most,
    call,
    const,
    ite,
    less,
)
from lattice.verify.values import Entry, Part, Value, choice, first_of, listing, scalar

_COMMA = scalar(const(", "))
_PRECISE = decimal.Context(prec=60)


class Preconditions(Protocol):
    """Collects what must hold for an expression to have a value."""

    width: int | None

    def need(self, condition: Formula) -> None: ...


def typed(needs: Preconditions, value: Value, kind: str) -> Formula:
    needs.need(value.is_a(kind))
    return value.scalar(kind)


def listed(needs: Preconditions, value: Value) -> tuple[Part, ...]:
    needs.need(value.is_a("array"))
    return value.parts


def same(left: Value, right: Value) -> Formula:
    if left is right:
        return TRUE
    return any_of(
        all_of((left.is_a(kind), right.is_a(kind), _same_kind(kind, left, right)))
        for kind in left.kinds
        if right.may_be(kind)
    )


def _same_kind(kind: str, left: Value, right: Value) -> Formula:
    if kind == "null":
        return TRUE
    if kind == "object":
        pairs = (
            (left.member(name), right.member(name)) for name in (*left.names(), *right.names())
        )
        rest = (left.unnamed | right.unnamed).implies(Variable("boolean"))
        return all_of((rest, *(_same_entry(*pair) for pair in pairs)))
    if kind != "array":
        return logic.equal(left.scalar(kind), right.scalar(kind))
    size = lists.size_of(left.parts)
    explicit = [each for each in (left, right) if all(isinstance(p, Entry) for p in each.parts)]
    places = map(const, range(min((len(each.parts) for each in explicit), default=0)))
    items = (_same_entry(*(lists.item_at(v.parts, at) for v in (left, right))) for at in places)
    rest = TRUE if explicit else logic.equal(size, ZERO) | Variable("boolean")
    return all_of((logic.equal(size, lists.size_of(right.parts)), rest, *items))


def _same_entry(left: Entry, right: Entry) -> Formula:
    agree = logic.equal(left.present, right.present)
    return agree & left.present.implies(same(left.value, right.value))


def _by_kind(needs: Preconditions, operands: list[Value], **cases: Callable[[], Value]) -> Value:
    """Select the case for the JSON type that all the operands have."""
    applies = {kind: all_of(each.is_a(kind) for each in operands) for kind in cases}
    found = first_of(
        [Entry(when, cases[kind]()) for kind, when in applies.items() if when is not FALSE]
    )
    needs.need(found.present)
    return found.value


def _add(needs: Preconditions, left: Value, right: Value) -> Value:
    return _by_kind(
        needs,
        [left, right],
        number=lambda: scalar(logic.plus(left.scalar("number"), right.scalar("number"))),
        string=lambda: scalar(texts.concatenation(left.scalar("string"), right.scalar("string"))),
        array=lambda: listing([*left.parts, *right.parts]),
    )


def _less(needs: Preconditions, left: Value, right: Value) -> Formula:
    def compare(kind: str) -> Callable[[], Value]:
        return lambda: scalar(less(left.scalar(kind), right.scalar(kind)))

    cases = {kind: compare(kind) for kind in ("number", "string")}
    return _by_kind(needs, [left, right], **cases).scalar("boolean")


def _arithmetic(
    compute: Callable[..., Formula], *, divides: bool = False
) -> Callable[..., Formula]:
    def apply(needs: Preconditions, *operands: Value) -> Formula:
        numbers = [typed(needs, each, "number") for each in operands]
        needs.need(~logic.equal(numbers[-1], ZERO) if divides else TRUE)
        return compute(*numbers)

    return apply


def _minus(left: Formula, right: Formula) -> Formula:
    return logic.plus(left, logic.negative(right))


def _abs(number: Formula) -> Formula:
    return ite(less(number, ZERO), logic.negative(number), number)


def _modulo(left: Formula, right: Formula) -> Formula:
    return _minus(left, logic.times(right, logic.floor(logic.quotient(left, right))))


def _divide(left: Formula, right: Formula) -> Formula:
    def facts(rounded: Variable, left: Formula, right: Formula) -> Iterator[Formula]:
        exact, is_defined = logic.quotient(left, right), ~logic.equal(right, ZERO)
        error = logic.times(_abs(exact), const(Fraction(10, 10**QUOTIENT_DIGITS)))
        yield is_defined.implies(at_most(_abs(_minus(rounded, exact)), error))
        # Rounding never carries a quotient past a number that is itself short enough.
        for limit in list(rounded.compared_with):
            if _rounded_quotient(limit, 1) == limit:
                bound = const(limit)
                yield (is_defined & less(bound, rounded)).implies(less(bound, exact))
                yield (is_defined & less(rounded, bound)).implies(less(exact, bound))

    return call(_rounded_quotient, "number", left, right, facts=facts)


def _rounded_quotient(*numbers: Scalar) -> Scalar:
    decimals = (_PRECISE.divide(each.numerator, each.denominator) for each in numbers)
    return _number_from("/", *decimals) or 0


def _number_from(function: str, *operands: object) -> Scalar:
    try:
        return logic.rational(FUNCTIONS[function](*operands))
    except (EvaluationError, decimal.DecimalException):
        return None


def _round(number: Formula, places: Formula = ZERO) -> Formula:
    if places.op != "const" or not places.whole or abs(places.value) > 300:
        return Variable("number")
    scale = const(Fraction(10) ** places.value)
    halfway = logic.plus(logic.times(_abs(number), scale), const(Fraction(1, 2)))
    size = logic.quotient(logic.floor(halfway), scale)
    return ite(less(number, ZERO), logic.negative(size), size)


def _contains(needs: Preconditions, container: Value, member: Value) -> Value:
    needs.need(container.is_a("array") | member.is_a("string"))
    text = member.scalar("string")
    return _by_kind(
        needs,
        [container],
        array=lambda: scalar(lists.some(container.parts, lambda item: same(member, item))),
        string=lambda: scalar(call(str.__contains__, "boolean", container.scalar("string"), text)),
        object=lambda: scalar(field_at(container, text, container).present),
    )


def field_at(owner: Value, name: Formula, unnamed: Value) -> Entry:
    """Read a field whose name may be symbolic. One that no schema names is `unnamed`."""
    if name.op == "const":
        return owner.member(name.value)
    fields = [(logic.equal(name, const(each)), owner.member(each)) for each in owner.names()]
    named = [Entry(is_it & field.present, field.value) for is_it, field in fields]
    return first_of([*named, Entry(owner.unnamed & Variable("boolean"), unnamed)])


def _length(needs: Preconditions, value: Value) -> Value:
    def fields() -> Value:
        named = lists.size_of([value.member(name) for name in value.names()])
        return scalar(logic.plus(named, ite(value.unnamed, _abs(Variable("number")), ZERO)))

    return _by_kind(
        needs,
        [value],
        array=lambda: scalar(lists.size_of(value.parts)),
        string=lambda: scalar(texts.length(value.scalar("string"))),
        object=fields,
    )


def _all_are(parts: tuple[Part, ...], kind: str) -> Formula:
    return lists.every(parts, lambda item: item.is_a(kind))


def _sum(needs: Preconditions, values: Value) -> Formula:
    needs.need(_all_are(listed(needs, values), "number"))
    return lists.sum_of(values.parts)


def _extreme(*, largest: bool) -> Callable[..., Value]:
    def extreme(needs: Preconditions, *operands: Value) -> Value:
        several = tuple(Entry(TRUE, each) for each in operands)
        parts = listed(needs, operands[0]) if len(operands) == 1 else several
        numbers = _all_are(parts, "number")
        needs.need(less(ZERO, lists.size_of(parts)) & (numbers | _all_are(parts, "string")))
        number, string = (lists.extreme(parts, kind, largest=largest) for kind in _ORDERED)
        return choice(numbers, scalar(number), scalar(string))

    return extreme


def _has(needs: Preconditions, values: Value, wanted: bool) -> Formula:
    """Model `any` or `all`, which stop at their answer and so may never meet a mistyped item."""
    found = lists.some(listed(needs, values), lambda item: same(item, scalar(const(wanted))))
    needs.need(_all_are(values.parts, "boolean") | (found & Variable("boolean")))
    return found


def _matches(needs: Preconditions, text: Value, pattern: Value) -> Formula:
    needs.need(call(texts.is_pattern, "boolean", typed(needs, pattern, "string")))
    return texts.matches(typed(needs, text, "string"), pattern.scalar("string"))


def _join(needs: Preconditions, items: Value, separator: Value = _COMMA) -> Formula:
    glue, parts = typed(needs, separator, "string"), listed(needs, items)
    entries = [each for each in parts if isinstance(each, Entry)]
    pieces = [piece for each in entries for piece in (each.present, texts.shown(each.value))]
    return (
        call(_joined, "string", glue, *pieces) if len(entries) == len(parts) else Variable("string")
    )


def _joined(separator: str, *pieces: Scalar) -> str:
    return separator.join(
        text for kept, text in zip(pieces[::2], pieces[1::2], strict=True) if kept
    )


def _split(needs: Preconditions, text: Value, separator: Value | None = None) -> Value:
    operands = [typed(needs, text, "string"), logic.EMPTY]
    if separator is not None:
        operands[1] = ite(separator.is_a("string"), separator.scalar("string"), logic.EMPTY)
        needs.need(separator.is_a("null") | ~logic.equal(operands[1], logic.EMPTY))
    size = call(_count_pieces, "number", *operands, facts=_piece_count_facts, whole=True)
    if needs.width is None:
        return listing([lists.unknown_items(size, None, lambda: scalar(Variable("string")))])
    pieces = [call(_piece, "string", *operands, const(place)) for place in range(needs.width)]
    numbered = enumerate([*pieces, Variable("string")])
    return listing([Entry(less(const(place), size), scalar(each)) for place, each in numbered])


def _count_pieces(text: str, separator: str) -> int:
    return len(text.split(separator or None))


def _piece_count_facts(size: Formula, text: Formula, separator: Formula) -> Iterator[Formula]:
    yield at_most(ite(logic.equal(separator, logic.EMPTY), ZERO, logic.ONE), size)


def _piece(text: str, separator: str, place: int) -> str:
    return "".join(text.split(separator or None)[place : place + 1])


def _to_number(needs: Preconditions, value: Value) -> Value:
    text = value.scalar("string")
    needs.need(value.is_a("string").implies(call(_is_numeral, "boolean", text)))
    return _by_kind(
        needs,
        [value],
        number=lambda: scalar(value.scalar("number")),
        string=lambda: scalar(call(_numeral, "number", text)),
    )


def _is_numeral(text: str) -> bool:
    return _number_from("number", text) is not None


def _numeral(text: str) -> Scalar:
    return _number_from("number", text) or 0


_ORDERED: tuple[logic.Sort, ...] = ("number", "string")

OPERATORS: dict[str, Callable[..., Value | Formula]] = {
    "+": _add,
    "-": _arithmetic(_minus),
    "*": _arithmetic(logic.times),
    "/": _arithmetic(_divide, divides=True),
    "%": _arithmetic(_modulo, divides=True),
    "neg": _arithmetic(logic.negative),
    "==": lambda needs, left, right: same(left, right),
    "!=": lambda needs, left, right: ~same(left, right),
    "<": _less,
    "<=": lambda needs, left, right: ~_less(needs, right, left),
    ">": lambda needs, left, right: _less(needs, right, left),
    ">=": lambda needs, left, right: ~_less(needs, left, right),
    "in": lambda needs, member, container: _contains(needs, container, member),
    "not": lambda needs, value: ~typed(needs, value, "boolean"),
    "len": _length,
    "sum": _sum,
    "abs": _arithmetic(_abs),
    "min": _extreme(largest=False),
    "max": _extreme(largest=True),
    "round": _arithmetic(_round),
    "any": lambda needs, values: _has(needs, values, True),
    "all": lambda needs, values: ~_has(needs, values, False),
    "contains": _contains,
    "matches": _matches,
    "lower": lambda needs, text: call(str.lower, "string", typed(needs, text, "string")),
    "trim": lambda needs, text: call(
        str.strip, "string", typed(needs, text, "string"), facts=texts.no_longer
    ),
    "join": _join,
    "split": _split,
    "number": _to_number,
    "string": lambda needs, value: texts.shown(value),
}
