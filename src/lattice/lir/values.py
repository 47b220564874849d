"""JSON values: the only data that a workflow holds."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, ClassVar, TypeAlias

# A recursive alias would need a cast at nearly every use; schemas do the checking.
Json: TypeAlias = Any
Path: TypeAlias = tuple[str | int, ...]

MAX_DEPTH = 64
NANOS_PER_USD = 10**9

_FLOAT_DIGITS = 15
_PATH_STEP = re.compile(r"\[\*\]|[^.\[]+")
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)
_SORTING_ENCODER = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, sort_keys=True
)


class LongDecimal(float):
    """A number with more digits than a float holds. `exact`, `compact` and `parse` keep them."""

    __slots__ = ("_digits",)
    is_in_use: ClassVar[bool] = False
    """Until one is made, no value has to be searched for them."""

    def __init__(self, digits: str) -> None:
        self._digits = digits
        LongDecimal.is_in_use = True

    def __repr__(self) -> str:
        return self._digits

    def is_integer(self) -> bool:
        return False


def fraction(digits: str) -> float:
    """Return a JSON number that has a fraction, as a plain float if that loses no digit."""
    number = float(digits)
    if len(digits) <= _FLOAT_DIGITS or exact(number) == Decimal(digits):
        return number
    return LongDecimal(digits)


def written_fraction(digits: str) -> float:
    """Read such a number from a file or a reply, where `19.989999999999998` is a float's 19.99."""
    if len(digits) <= _FLOAT_DIGITS or "e" in digits.lower() or f"{float(digits):.17g}" == digits:
        return float(digits)
    return fraction(digits)


parse: Callable[[str], Json] = json.JSONDecoder(parse_float=fraction).decode
"""Return the value that `compact` wrote."""


def compact(value: Json) -> str:
    """Return JSON with no white space, and keys in their own order."""
    if has_long_decimal(value):
        return with_long_decimals(value, repr)
    return _ENCODER.encode(value)


def has_long_decimal(value: Json) -> bool:
    if not LongDecimal.is_in_use:
        return False
    if isinstance(value, dict | list | tuple):
        return any(map(has_long_decimal, value.values() if isinstance(value, dict) else value))
    return isinstance(value, LongDecimal)


def with_long_decimals(value: Json, write: Callable[[LongDecimal], str]) -> str:
    """Return compact JSON in which `write` gives the text of each long decimal."""
    if isinstance(value, dict):
        pairs = (f"{compact(str(key))}:{with_long_decimals(v, write)}" for key, v in value.items())
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(with_long_decimals(item, write) for item in value)}]"
    return write(value) if isinstance(value, LongDecimal) else _ENCODER.encode(value)


def canonical(value: Json) -> str:
    """Return JSON with no white space, and keys sorted."""
    return _SORTING_ENCODER.encode(value)


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def as_text(value: Json) -> str:
    """Show a value as a template or a cell does: a string as it is, and the rest as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def preview(value: Json, limit: int = 80) -> str:
    """Show a value in a message, cut to `limit` characters."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def path_text(path: Path) -> str:
    """Format a path: `("lines", 0, "amount")` becomes `lines[0].amount`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")


def path_steps(path: str) -> list[str]:
    """Split a path of `pick` or `quote`: `lines[*].amount` becomes `["lines", "[*]", "amount"]`."""
    return _PATH_STEP.findall(path)


def path_fields(path: str) -> list[str]:
    """Return a path's field names, without its `[*]` steps."""
    return [step for step in path_steps(path) if step != "[*]"]


def exact(number: int | float | Decimal) -> Decimal:
    """Return the decimal that a number is written as."""
    return Decimal(repr(number)) if isinstance(number, float) else Decimal(number)


def plain(number: Decimal) -> int | float:
    """Convert a decimal to a JSON number."""
    return int(number) if number == number.to_integral_value() else float(number)


def to_nanos(usd: int | float | Decimal) -> int:
    """Convert dollars to whole billionths of a dollar, in which sums never drift."""
    return math.ceil(exact(usd) * NANOS_PER_USD)


def to_usd(nanos: int) -> float:
    return nanos / NANOS_PER_USD


def dollars_text(nanos: int) -> str:
    """Format dollars with cents, and any further digits: `$0.50`, `$0.0124`."""
    dollars, _, decimals = f"{exact(nanos) / NANOS_PER_USD:,.9f}".partition(".")
    return f"${dollars}.{decimals.rstrip('0'):0<2}"


def model_nanos(usd_per_mtok: tuple[float, float], input_tokens: int, output_tokens: int) -> int:
    """Price a model call. The verifier and the runtime share this, so a proved budget holds."""
    priced = zip((input_tokens, output_tokens), usd_per_mtok, strict=True)
    return sum(math.ceil(tokens * exact(usd) * 1000) for tokens, usd in priced)


def json_fault(value: object) -> str | None:
    """Return why a value from outside cannot be held as JSON, or None if it can."""
    if (fault := _fault(value, MAX_DEPTH)) is None:
        return None
    path, problem = fault
    return f"{'it' if problem is _TOO_DEEP else path_text(path) or 'it'} {problem}"


def _fault(value: object, room: int) -> tuple[Path, str] | None:
    """Return the first fault and its path. For speed, the path is built only on a fault."""
    if isinstance(value, str):
        return None if _is_text(value) else ((), "holds half of a Unicode surrogate pair")
    if isinstance(value, int):
        return None if value.bit_length() <= 1023 else ((), "is too large a number")
    if isinstance(value, dict):
        for key in value:
            if not _is_text(key):
                return (), "has a key that is not text"
        items: Iterable[tuple[str | int, object]] = value.items()
    elif isinstance(value, list):
        items = enumerate(value)
    elif isinstance(value, float):
        return None if math.isfinite(value) else ((), f"is {value}, which is not a JSON number")
    else:
        return None if value is None else ((), f"is a {type(value).__name__}, which is not JSON")
    if not room:
        return (), _TOO_DEEP
    for key, item in items:
        if fault := _fault(item, room - 1):
            return (key, *fault[0]), fault[1]
    return None


def _is_text(text: object) -> bool:
    if not isinstance(text, str):
        return False
    if text.isascii():
        return True
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
