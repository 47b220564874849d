"""The operators and functions that evaluate all their operands.

Arithmetic is on the decimals that numbers are written as. `+ - * %` are exact, and `/` rounds
to the 15 significant digits that a JSON number keeps.
"""

import decimal
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache

from lattice.lir.errors import LatticeError
from lattice.lir.schema import SchemaError, Validator
from lattice.lir.values import Json, as_text, exact, plain, preview

MAX_LENGTH = 50_000_000
QUOTIENT_DIGITS = 15

_EXACT = decimal.Context(prec=2000, Emax=300, traps=[decimal.Overflow, decimal.InvalidOperation])
_ROUNDED = decimal.Context(prec=QUOTIENT_DIGITS, Emax=300, traps=[decimal.Overflow])
_NUMERAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


class EvaluationError(LatticeError):
    """The expression has no value for this data, which fails its node."""

    code = "expression"


def settled(value: Json) -> Json:
    """Return the value with the evaluator's decimals turned back into JSON numbers."""
    if isinstance(value, Decimal):
        return plain(value)
    if isinstance(value, list):
        return [settled(item) for item in value]
    if isinstance(value, dict):
        return {key: settled(item) for key, item in value.items()}
    return value


def mismatch(wanted: str, value: Json) -> EvaluationError:
    return EvaluationError(f"wanted {wanted}, but got {preview(settled(value))}")


def truth(value: Json) -> bool:
    if not isinstance(value, bool):
        raise mismatch("true or false", value)
    return value


def listed(value: Json) -> list[Json]:
    if not isinstance(value, list):
        raise mismatch("a list", value)
    return value


def whole(value: Json) -> int:
    number = _number(value)
    if number != number.to_integral_value():
        raise mismatch("a whole number", value)
    return int(number)


def text_of(value: Json) -> str:
    return format(_EXACT.normalize(exact(value)), "f") if _is_number(value) else _shown(value)


def bounded(value: Json) -> Json:
    if len(value) > MAX_LENGTH:
        raise EvaluationError(f"the result is longer than the limit of {MAX_LENGTH:,}")
    return value


def same(left: Json, right: Json) -> bool:
    """Compare as JSON, in which `1 == 1.0` but `1 != true`."""
    if _is_number(left) and _is_number(right):
        return exact(left) == exact(right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    return type(left) is type(right) and bool(left == right)


@lru_cache(maxsize=256)
def pattern_matcher(pattern: str) -> Validator:
    """Compile a pattern for `matches`, with the schemas' linear-time regular expressions."""
    try:
        return Validator({"pattern": pattern})
    except SchemaError:
        raise EvaluationError(
            f"{preview(pattern)} is not a pattern that Lattice can match",
            fix="check its brackets; lookaround and backreferences are not supported",
        ) from None


def _shown(value: Json) -> str:
    return as_text(settled(value))


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _number(value: Json) -> Decimal:
    if not _is_number(value):
        raise mismatch("a number", value)
    return exact(value)


def _string(value: Json) -> str:
    if not isinstance(value, str):
        raise mismatch("a string", value)
    return value


def _divisor(value: Json) -> Decimal:
    if not (number := _number(value)):
        raise EvaluationError("division by zero")
    return number


def _add(left: Json, right: Json) -> Json:
    if isinstance(left, str) and not _is_number(right):
        return bounded(left + _string(right))
    if isinstance(left, list):
        return bounded(left + listed(right))
    return _EXACT.add(_number(left), _number(right))


def _modulo(left: Json, right: Json) -> Decimal:
    divisor = _divisor(right)
    rest = _EXACT.remainder(_number(left), divisor)
    return _EXACT.add(rest, divisor) if rest and (rest < 0) != (divisor < 0) else rest


def _ordering(compare: Callable[[Json, Json], bool]) -> Callable[[Json, Json], bool]:
    def ordered(left: Json, right: Json) -> bool:
        if isinstance(left, str) and isinstance(right, str):
            return compare(left, right)
        return compare(_number(left), _number(right))

    return ordered


def _contains(container: Json, member: Json) -> bool:
    if isinstance(container, str | dict):
        return _string(member) in container
    return any(same(member, item) for item in listed(container))


def _length(value: Json) -> int:
    return len(value if isinstance(value, str | dict) else listed(value))


def _sum(values: Json) -> Decimal:
    with decimal.localcontext(_EXACT):
        return sum(map(_number, listed(values)), Decimal(0))


def _extreme(pick: Callable[..., Json]) -> Callable[..., Json]:
    def extreme(*operands: Json) -> Json:
        values = listed(operands[0]) if len(operands) == 1 else operands
        if not values:
            raise EvaluationError(f"an empty list has no {pick.__name__}")
        return pick(map(_string if isinstance(values[0], str) else _number, values))

    return extreme


def _round(value: Json, places: Json = 0) -> Decimal:
    """Round halves away from zero, as on an invoice."""
    unit = _EXACT.scaleb(1, -whole(places))
    return _number(value).quantize(unit, decimal.ROUND_HALF_UP, _EXACT)


def _split(text: Json, separator: Json = None) -> list[str]:
    if separator == "":
        raise EvaluationError("split needs a separator that is not empty")
    return _string(text).split(None if separator is None else _string(separator))


def _join(items: Json, separator: Json = ", ") -> Json:
    return bounded(_string(separator).join(map(text_of, listed(items))))


def _to_number(value: Json) -> Decimal:
    if not isinstance(value, str):
        return _number(value)
    if not _NUMERAL.fullmatch(value.strip()):
        raise mismatch('a number written like "1234.5"', value)
    return _EXACT.create_decimal(value.strip())


FUNCTIONS: dict[str, Callable[..., Json]] = {
    "+": _add,
    "-": lambda left, right: _EXACT.subtract(_number(left), _number(right)),
    "*": lambda left, right: _EXACT.multiply(_number(left), _number(right)),
    "/": lambda left, right: _ROUNDED.divide(_number(left), _divisor(right)),
    "%": _modulo,
    "neg": lambda value: _EXACT.minus(_number(value)),
    "==": same,
    "!=": lambda left, right: not same(left, right),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "in": lambda member, container: _contains(container, member),
    "not": lambda value: not truth(value),
    "len": _length,
    "sum": _sum,
    "abs": lambda value: _EXACT.abs(_number(value)),
    "min": _extreme(min),
    "max": _extreme(max),
    "round": _round,
    "any": lambda values: any(map(truth, listed(values))),
    "all": lambda values: all(map(truth, listed(values))),
    "contains": _contains,
    "matches": lambda text, regex: not pattern_matcher(_string(regex)).violations(_string(text)),
    "lower": lambda text: _string(text).lower(),
    "trim": lambda text: _string(text).strip(),
    "join": _join,
    "split": _split,
    "number": _to_number,
    "string": text_of,
}
