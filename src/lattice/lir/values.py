"""JSON values: the only data that a workflow holds."""

import hashlib
import json
import math
from decimal import Decimal
from typing import Any, TypeAlias

# A recursive alias would need a cast at nearly every use; schemas do the checking.
Json: TypeAlias = Any
Path: TypeAlias = tuple[str | int, ...]

MAX_DEPTH = 64
NANOS_PER_USD = 10**9

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)
_SORTING_ENCODER = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, sort_keys=True
)


def compact(value: Json) -> str:
    """JSON with no white space, and keys in their own order."""
    return _ENCODER.encode(value)


def canonical(value: Json) -> str:
    """JSON with no white space, and keys sorted."""
    return _SORTING_ENCODER.encode(value)


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def as_text(value: Json) -> str:
    """A value as a template or a cell shows it: a string as it is, the rest as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def preview(value: Json, limit: int = 80) -> str:
    """A value for a message, cut to a bounded length."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def path_text(path: Path) -> str:
    """`("lines", 0, "amount")` as `lines[0].amount`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")


def exact(number: int | float | Decimal) -> Decimal:
    """The decimal that a number is written as."""
    return Decimal(repr(number)) if isinstance(number, float) else Decimal(number)


def plain(number: Decimal) -> int | float:
    """A decimal as a JSON number."""
    return int(number) if number == number.to_integral_value() else float(number)


def to_nanos(usd: int | float | Decimal) -> int:
    """Money is counted in whole billionths of a dollar, so sums never drift."""
    return math.ceil(exact(usd) * NANOS_PER_USD)


def to_usd(nanos: int) -> float:
    return nanos / NANOS_PER_USD


def json_fault(value: object, _path: Path = ()) -> str | None:
    """Why a value from outside cannot be held as JSON, or None if it can."""
    if isinstance(value, dict | list):
        if len(_path) >= MAX_DEPTH:
            return f"it is nested more than {MAX_DEPTH} levels deep"
        if isinstance(value, dict) and not all(_is_text(key) for key in value):
            return f"{path_text(_path) or 'it'} has a key that is not text"
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if fault := json_fault(item, (*_path, key)):
                return fault
        return None
    if isinstance(value, str):
        problem = None if _is_text(value) else "holds half of a Unicode surrogate pair"
    elif isinstance(value, float):
        problem = None if math.isfinite(value) else f"is {value}, which is not a JSON number"
    elif isinstance(value, int):
        problem = None if value.bit_length() <= 1023 else "is too large a number"
    else:
        problem = None if value is None else f"is a {type(value).__name__}, which is not JSON"
    return problem and f"{path_text(_path) or 'it'} {problem}"


def _is_text(text: object) -> bool:
    if not isinstance(text, str):
        return False
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
