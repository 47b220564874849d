"""Validates scopes, keys, values and times, and converts them to their stored form."""

import math
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import pydantic_core

from lattice.contracts.memory import Scopes
from lattice.lir.errors import LatticeError, UsageError
from lattice.lir.python_types import to_json
from lattice.lir.values import MAX_DEPTH, Json, json_fault, preview

MAX_KEY_CHARS = 20_000
MAX_SCOPE_CHARS = 1000
MAX_VALUE_BYTES = 16_000_000
MAX_TTL = 100 * 365 * 86400
MAX_TEXT_CHARS = 4000
"""Only so much of a text is compared."""

TEXT, VECTOR = b"t", b"v"
"""An entry's `about`, which is what a search compares, is empty or begins with one of these."""

_ATOMS = frozenset({str, bool, type(None)})


def inside(outer: Scopes, path: object) -> Scopes:
    """Return the scopes that a path such as `a/b` opens, innermost first, and then `outer`."""
    if not isinstance(path, str):
        problem = f"a scope is text, not of type {type(path).__name__}"
        raise _refused(problem, 'write it like "customers/42"')
    if "://" in path:  # It is not quoted, as it may hold a password.
        raise _refused("a scope cannot be a URL", "for memory in Redis, pass it as `redis=`")
    if json_fault(path) or not path.isprintable():
        problem = f"{preview(ascii(path))} is not a scope"
        raise _refused(problem, 'write printable text, such as "customers/42"')
    names = path.split("/") if path else []
    if "" in names:  # `customers/{{ id }}` with no id must not reach every customer's scope.
        raise _refused(f"the scope {preview(path)} has an empty name", 'write it like "a/b"')
    if len(outer[0]) + len(path) > MAX_SCOPE_CHARS:
        raise _refused(f"a scope's path has at most {MAX_SCOPE_CHARS:,} characters", "shorten it")
    for name in names:
        outer = (f"{outer[0]}{name}/", *outer)
    return outer


def check_key(key: object) -> None:
    if not isinstance(key, str):
        raise _refused(f"a key is text, not of type {type(key).__name__}", "pass `str(key)`")
    if not key or json_fault(key):
        raise _refused(f"{preview(ascii(key))} is not a key", "use text that is not empty")
    if len(key) > MAX_KEY_CHARS:
        raise _refused(
            f"a key has at most {MAX_KEY_CHARS:,} characters", "put the rest in the value"
        )


def checked_text(text: object) -> str:
    if not isinstance(text, str) or not text.strip() or json_fault(text):
        raise UsageError("the text to compare is empty, or is not text", code="memory_input")
    return text[:MAX_TEXT_CHARS]


def checked_ttl(ttl: object) -> float:
    seconds: Any = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
    if not is_number(seconds) or not 0 < seconds <= MAX_TTL:
        fix = "give seconds or a timedelta, above 0 and within 100 years, or leave it out"
        raise _refused(f"{preview(ttl)} is not a time to live", fix)
    return float(seconds)


def is_number(given: object) -> bool:
    """Say whether a value is a number. NumPy's numbers count, and booleans do not."""
    return isinstance(given, (int, float, Real)) and not isinstance(given, bool)


def checked_count(name: str, count: object) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or not 0 < int(count) < 2**53:
        raise _refused(f"`{name}` cannot be {preview(count)}", "give a whole number, 1 or more")
    return int(count)


def encode(value: object) -> bytes:
    try:
        if type(value) not in _ATOMS and not _is_plain(value, 0):
            value = to_json(value)
            if fault := json_fault(value):
                raise ValueError(fault)
        data = pydantic_core.to_json(value)
    except ValueError as error:
        fix = "store JSON's types, dates, dataclasses or Pydantic models"
        raise _refused(f"the value cannot be remembered: {error}", fix) from None
    if len(data) > MAX_VALUE_BYTES:
        problem = f"the value is over the limit of {MAX_VALUE_BYTES:,} bytes"
        raise _refused(problem, "store a file's name, not its content")
    return data


def decode(data: bytes) -> Json:
    try:
        return pydantic_core.from_json(data)
    except ValueError:
        problem = "an entry in memory is damaged"
        raise LatticeError(problem, fix="set or delete it", code="memory_damaged") from None


def is_same(one: Json, other: Json) -> bool:
    """Compare as JSON: key order is ignored, 1 equals 1.0, and `true` does not equal 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _is_plain(value: Any, depth: int) -> bool:
    """Say whether a value is plain JSON already. Converting takes ten times as long."""
    kind = type(value)
    if kind is int:
        return bool(value.bit_length() <= 64)
    if kind is float:
        return math.isfinite(value)
    if kind is dict:
        for key in value:
            if type(key) is not str:
                return False
        value = value.values()
    elif kind is not list:
        return False
    if depth >= MAX_DEPTH:
        return False
    for item in value:  # noqa: SIM110 (a generator would double the time)
        if type(item) not in _ATOMS and not _is_plain(item, depth + 1):
            return False
    return True


def _refused(problem: str, fix: str) -> UsageError:
    return UsageError(problem, fix=fix, code="memory_input")
