"""Formulas over booleans, exact numbers and strings.

Constructors fold constants and give back the same object for the same formula, so many claims
about a workflow are settled as they are built. A string is only ever compared; what a function
makes of one is a `call`, of which a solver knows no more than its `facts`.
"""

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import count
from typing import Any, Literal, TypeAlias

from lattice.lir.values import exact

Sort: TypeAlias = Literal["boolean", "number", "string"]
Scalar: TypeAlias = Any
"""A bool, an int, a Fraction or a str."""
Facts: TypeAlias = Callable[[], Iterable["Formula"]]

OPERATIONS: dict[str, Callable[..., Scalar]] = {
    "<": operator.lt,
    "=": operator.eq,
    "+": operator.add,
    "*": operator.mul,
    "/": lambda left, right: Fraction(left) / right if right else 0,
    "floor": math.floor,
}

_LONGEST_TEXT = 1_000_000
_MOST_BITS = 1_020
_serials = count()


class Undecided(Exception):
    """The solver could not decide a query. The message says why."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


class Formula:
    """A node of a formula.

    `op` is `const`, `var`, `call`, `not`, `and`, `ite` or in `OPERATIONS`.
    """

    __slots__ = ("args", "built_on", "key", "op", "sort", "value", "whole")

    def __init__(
        self, op: str, sort: Sort, args: tuple["Formula", ...] = (), whole: bool = False
    ) -> None:
        self.op, self.sort, self.args, self.whole = op, sort, args, whole
        self.value: Scalar = None
        self.key: Any = next(_serials)
        self.built_on: dict[Hashable, Formula] = {}
        """The formulas whose newest operand this is. A global table would outlive the program."""

    def __invert__(self) -> "Formula":
        if self.op == "const":
            return FALSE if self.value else TRUE
        if self.op == "not":
            return self.args[0]
        if "not" not in self.built_on:
            self.built_on["not"] = Formula("not", "boolean", (self,))
        return self.built_on["not"]

    def __and__(self, other: "Formula") -> "Formula":
        return all_of((self, other))

    def __or__(self, other: "Formula") -> "Formula":
        return ~all_of((~self, ~other))

    def implies(self, other: "Formula") -> "Formula":
        return ~all_of((self, ~other))


class Variable(Formula):
    """Something that the run decides, or (a `call`) a function of `args` that only Python knows.

    `facts` must hold in every run, on every path, or a proof could rest on a contradiction.
    """

    __slots__ = ("admits", "compared_with", "example", "facts", "function", "options")

    def __init__(
        self,
        sort: Sort,
        example: Callable[[], Scalar] | None = None,
        facts: Facts = tuple,
        *,
        whole: bool = False,
    ) -> None:
        super().__init__("var", sort, (), whole)
        self.example = example
        """A value that it can have. With none, a counterexample must not depend on it."""
        self.facts = facts
        self.admits: Callable[[Scalar], bool] = lambda value: True
        self.function: Callable[..., Scalar] | None = None
        self.compared_with: dict[Scalar, None] = {}
        self.options: dict[Scalar, None] = {}
        """If there are any, it is one of them."""


def const(value: Scalar) -> Formula:
    if isinstance(value, bool):
        return TRUE if value else FALSE
    return _constant(value if isinstance(value, str) else rational(value))


def rational(number: Scalar) -> int | Fraction:
    if isinstance(number, int):
        return number
    ratio = number if isinstance(number, Fraction) else Fraction(exact(number))
    return ratio.numerator if ratio.denominator == 1 else ratio


def _constant(value: Scalar) -> Formula:
    sort: Sort = "string" if isinstance(value, str) else "number"
    made = Formula("const", "boolean" if isinstance(value, bool) else sort)
    made.value, made.key, made.whole = value, (made.sort, value), isinstance(value, int)
    return made


TRUE, FALSE, ZERO, ONE, EMPTY = map(_constant, (True, False, 0, 1, ""))
BLANK: dict[str, Formula] = {"boolean": FALSE, "number": ZERO, "string": EMPTY}


def free_choice(usually: bool = True) -> Variable:
    """Make a boolean that may go either way. A counterexample prefers the value `usually`."""
    return Variable("boolean", lambda: usually)


def shared(name: Hashable, args: tuple[Formula, ...], make: Callable[[], Formula]) -> Formula:
    """Intern a formula: the same name and operands always give the same object."""
    keys = [each.key for each in args]
    newest = args[keys.index(max(key for key in keys if isinstance(key, int)))]
    key = (name, *keys)
    if (found := newest.built_on.get(key)) is None:
        found = newest.built_on[key] = make()
    return found


def all_of(formulas: Iterable[Formula]) -> Formula:
    kept: dict[Formula, None] = {}
    for each in formulas:
        if each is FALSE:
            return FALSE
        if each is not TRUE:
            kept[each] = None
    if len(kept) < 2:
        return next(iter(kept), TRUE)
    if any(each.op == "not" and each.args[0] in kept for each in kept):
        return FALSE
    args = tuple(kept)
    return shared("and", args, lambda: Formula("and", "boolean", args))


def any_of(formulas: Iterable[Formula]) -> Formula:
    return ~all_of(~each for each in formulas)


def ite(condition: Formula, then: Formula, otherwise: Formula) -> Formula:
    if condition is TRUE or then.key == otherwise.key:
        return then
    if condition is FALSE:
        return otherwise
    if then.sort == "boolean":
        return (condition & then) | (~condition & otherwise)
    args = (condition, then, otherwise)
    return shared("ite", args, lambda: Formula("ite", then.sort, args, _all_whole(args[1:])))


def less(left: Formula, right: Formula) -> Formula:
    return FALSE if left.key == right.key else _apply("<", "boolean", left, right)


def at_most(left: Formula, right: Formula) -> Formula:
    return ~less(right, left)


def equal(left: Formula, right: Formula) -> Formula:
    if left.key == right.key:
        return TRUE
    if left.sort == "boolean":
        return ite(left, right, ~right)
    if left.op == "const" or (right.op != "const" and right.key < left.key):
        left, right = right, left
    return _apply("=", "boolean", left, right)


def plus(left: Formula, right: Formula) -> Formula:
    if ZERO.key in (left.key, right.key):
        return right if left.key == ZERO.key else left
    return _apply("+", "number", left, right)


def total(numbers: Iterable[Formula]) -> Formula:
    return reduce(plus, numbers, ZERO)


def times(left: Formula, right: Formula) -> Formula:
    return _apply("*", "number", left, right)


def negative(number: Formula) -> Formula:
    return times(const(-1), number)


def quotient(left: Formula, right: Formula) -> Formula:
    """Divide exactly. The caller rules out a divisor of zero."""
    if right.op == "const":
        return times(left, const(OPERATIONS["/"](1, right.value)))
    return _apply("/", "number", left, right)


def floor(number: Formula) -> Formula:
    return number if number.whole else _apply("floor", "number", number)


def is_whole(number: Formula) -> Formula:
    return equal(floor(number), number)


def call(
    function: Callable[..., Scalar],
    sort: Sort,
    *args: Formula,
    facts: Callable[..., Iterable[Formula]] = lambda *operands: (),
    whole: bool = False,
) -> Formula:
    """Make the result of a total function. `facts` is given the result, then the operands.

    A solver also learns its value at each constant that a lone operand is compared with.
    """

    def make(*operands: Formula) -> Formula:
        made = Variable(sort, whole=whole)
        made.op, made.args, made.function = "call", operands, function
        made.facts = lambda: (*facts(made, *operands), *_table(made, function))
        return made

    return _distribute(function, function, make, args)


def _table(result: Variable, function: Callable[..., Scalar]) -> Iterator[Formula]:
    unknown = [each for each in result.args if each.op != "const"]
    if len(unknown) == 1 and isinstance(operand := unknown[0], Variable):
        for value in list(operand.compared_with):
            answer = function(*(value if each is operand else each.value for each in result.args))
            yield equal(operand, const(value)).implies(equal(result, const(answer)))


def _apply(op: str, sort: Sort, *args: Formula) -> Formula:
    def make(*operands: Formula) -> Formula:
        for one, other in (operands, operands[::-1]) if sort == "boolean" else ():
            if isinstance(one, Variable) and other.op == "const":
                one.compared_with[other.value] = None
        return Formula(op, sort, operands, op == "floor" or (op != "/" and _all_whole(operands)))

    return _distribute(op, OPERATIONS[op], make, args, over_ite=sort == "boolean")


def _distribute(
    name: Hashable,
    compute: Callable[..., Scalar],
    make: Callable[..., Formula],
    args: tuple[Formula, ...],
    over_ite: bool = True,
) -> Formula:
    """Apply a function, folding constants and moving inside an `ite` that is the only unknown."""
    unknown = [each for each in args if each.op != "const"]
    if not unknown:
        return _folded(compute(*(each.value for each in args)))

    def branch(value: Formula) -> Formula:
        replaced = tuple(value if each is unknown[0] else each for each in args)
        return _distribute(name, compute, make, replaced)

    if over_ite and len(unknown) == 1 and unknown[0].op == "ite":
        condition, then, otherwise = unknown[0].args
        return shared(name, args, lambda: ite(condition, branch(then), branch(otherwise)))
    return shared(name, args, lambda: make(*args))


def _folded(value: Scalar) -> Formula:
    """Make a constant, or an unknown if it is so large that folding further could fill memory."""
    if isinstance(value, str):
        return const(value) if len(value) <= _LONGEST_TEXT else Variable("string")
    is_short = max(abs(value.numerator), value.denominator).bit_length() <= _MOST_BITS
    return const(value) if is_short else Variable("number")


def _all_whole(numbers: tuple[Formula, ...]) -> bool:
    return all(each.whole for each in numbers)


def operands_first(root: Formula, is_done: Callable[[Formula], bool]) -> Iterator[Formula]:
    """Yield each formula under `root` after its operands, skipping those that are done.

    The caller marks each one done. This is a loop because a long workflow nests formulas deeper
    than Python can recurse.
    """
    stack = [(root, False)]
    while stack:
        formula, is_ready = stack.pop()
        if is_ready:
            yield formula
        elif not is_done(formula):
            stack.append((formula, True))
            stack += [(each, False) for each in formula.args]
