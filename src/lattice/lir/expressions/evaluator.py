"""Turns a term into a closure, once, so that evaluating it walks no tree."""

import decimal
from collections.abc import Callable, Mapping
from typing import Protocol, TypeAlias

from lattice.lir.expressions import terms
from lattice.lir.expressions.functions import (
    FUNCTIONS,
    EvaluationError,
    bounded,
    listed,
    mismatch,
    settled,
    text_of,
    truth,
    whole,
)
from lattice.lir.values import Json, preview


class Unset(EvaluationError):
    """A read found nothing. `??`, `exists` and MERGE catch this."""

    code = "unset"


class State(Protocol):
    """Where an expression's reads get their values."""

    def read(self, term: terms.Read) -> Json:
        """Return the value that a read names, or raise `Unset`."""


Locals: TypeAlias = Mapping[str, Json]
Evaluator: TypeAlias = Callable[[State, Locals], Json]


def compile_term(term: terms.Term) -> Evaluator:
    evaluate = _compile(term)
    if not any(isinstance(each, terms.Apply) for each in terms.walk(term)):
        return evaluate

    def evaluate_to_json(state: State, names: Locals) -> Json:
        try:
            return settled(evaluate(state, names))
        except decimal.DecimalException:
            raise EvaluationError("a number grew too large") from None

    return evaluate_to_json


def _compile(term: terms.Term) -> Evaluator:
    match term:
        case terms.Const(value=value):
            return lambda state, names: value
        case terms.Local(name=name):
            return lambda state, names: names[name]
        case terms.Member():
            return _member(term)
        case terms.Item():
            of, index = _compile(term.of), _compile(term.index)
            return lambda state, names: _item(of(state, names), index(state, names))
        case terms.Comprehension():
            return _comprehension(term)
        case terms.Apply():
            return _apply(term.function, [_compile(item) for item in term.items])
        case terms.ListOf():
            items = [_compile(item) for item in term.items]
            return lambda state, names: [item(state, names) for item in items]
        case terms.Record():
            fields = list(zip(term.names, map(_compile, term.items), strict=True))
            return lambda state, names: {key: item(state, names) for key, item in fields}
        case terms.Template():
            parts = [_compile(item) for item in term.items]
            return lambda state, names: bounded(
                "".join(text_of(part(state, names)) for part in parts)
            )
        case _:
            return lambda state, names: state.read(term)


def _member(term: terms.Member) -> Evaluator:
    of, name, optional = _compile(term.of), term.name, term.optional

    def member(state: State, names: Locals) -> Json:
        owner = of(state, names)
        if isinstance(owner, dict) and (optional or name in owner):
            return owner.get(name)
        return _item(owner, name)

    return member


def _item(owner: Json, key: Json) -> Json:
    if isinstance(owner, list) and not isinstance(key, str):
        if -len(owner) <= (index := whole(key)) < len(owner):
            return owner[index]
        raise Unset(f"a list of {len(owner)} has no item {index}")
    if isinstance(owner, dict) and isinstance(key, str):
        if key in owner:
            return owner[key]
    elif owner is not None:
        raise mismatch("an object" if isinstance(key, str) else "a list", owner)
    raise Unset(f"{preview(settled(owner))} has no `{key}`")


def _comprehension(term: terms.Comprehension) -> Evaluator:
    over, item = _compile(term.over), _compile(term.item)
    where = _compile(term.where or terms.Const(value=True))

    def each(state: State, names: Locals) -> Json:
        bindings = ({**names, term.name: element} for element in listed(over(state, names)))
        return [item(state, inner) for inner in bindings if truth(where(state, inner))]

    return each


def _apply(function: str, operands: list[Evaluator]) -> Evaluator:
    if function in SPECIAL_FORMS:
        return SPECIAL_FORMS[function](*operands)
    call = FUNCTIONS[function]
    return lambda state, names: call(*[each(state, names) for each in operands])


def _and(*operands: Evaluator) -> Evaluator:
    return lambda state, names: all(truth(each(state, names)) for each in operands)


def _or(*operands: Evaluator) -> Evaluator:
    return lambda state, names: any(truth(each(state, names)) for each in operands)


def _conditional(condition: Evaluator, then: Evaluator, otherwise: Evaluator) -> Evaluator:
    def conditional(state: State, names: Locals) -> Json:
        branch = then if truth(condition(state, names)) else otherwise
        return branch(state, names)

    return conditional


def _default(first: Evaluator, second: Evaluator) -> Evaluator:
    def default(state: State, names: Locals) -> Json:
        value = _null_if_unset(first, state, names)
        return second(state, names) if value is None else value

    return default


def _exists(operand: Evaluator) -> Evaluator:
    return lambda state, names: _null_if_unset(operand, state, names) is not None


def _null_if_unset(operand: Evaluator, state: State, names: Locals) -> Json:
    try:
        return operand(state, names)
    except Unset:
        return None


SPECIAL_FORMS: dict[str, Callable[..., Evaluator]] = {
    "and": _and,
    "or": _or,
    "if": _conditional,
    "??": _default,
    "exists": _exists,
}
"""The operators that may skip an operand, or catch its being unset. The rest are `FUNCTIONS`."""
