"""Symbolic strings: the facts about them, and samples for counterexamples."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from random import Random

from lattice.lir.expressions.functions import EvaluationError, pattern_matcher, text_of
from lattice.lir.schema import Validator
from lattice.verify import logic
from lattice.verify.logic import EMPTY, TRUE, ZERO, Formula, Scalar, Variable, call, const
from lattice.verify.values import Entry, Value, first_of, scalar

SAMPLE_FORMATS = {
    "date": ("2025-03-14", "1999-01-01", "2099-12-31"),
    "date-time": ("2025-03-14T09:30:00Z", "1999-01-01T00:00:00Z", "2099-12-31T00:00:00Z"),
    "time": ("09:30:00Z",),
    "duration": ("P1D",),
    "email": ("someone@example.com", "another@example.org"),
    "hostname": ("example.com",),
    "uri": ("https://example.com/",),
    "uuid": ("00000000-0000-4000-8000-000000000000",),
    "ipv4": ("192.0.2.1",),
    "ipv6": ("2001:db8::1",),
}
LONGEST_SAMPLE = 100_000


def length(text: Formula) -> Formula:
    def facts(size: Formula, text: Formula) -> Iterator[Formula]:
        yield logic.at_most(ZERO, size)
        yield logic.equal(logic.equal(size, ZERO), logic.equal(text, EMPTY))

    return call(len, "number", text, facts=facts, whole=True)


def concatenation(*pieces: Formula) -> Formula:
    def facts(whole: Formula, *pieces: Formula) -> Iterator[Formula]:
        yield logic.equal(length(whole), logic.total(map(length, pieces)))

    return pieces[0] if len(pieces) == 1 else call(_concatenate, "string", *pieces, facts=facts)


def no_longer(result: Formula, text: Formula, *others: Formula) -> Iterator[Formula]:
    yield logic.at_most(length(result), length(text))


def shown(value: Value) -> Formula:
    """Return the value's text, as a template shows it."""

    def text(kind: str) -> Formula:
        if kind in ("array", "object"):
            return Variable("string")
        if kind == "null":
            return const("null")
        own = value.scalar(kind)
        return own if kind == "string" else call(_show, "string", own, facts=_not_empty)

    cases = [Entry(holds, scalar(text(kind))) for kind, holds in value.kinds.items()]
    return first_of(cases).value.scalar("string")


def template(pieces: list[Value]) -> Value:
    """Make a template's value. Most are never examined, so the text is built on demand."""
    return Value({"string": TRUE}, lambda _: concatenation(*map(shown, pieces)))


def matches(text: Formula, pattern: Formula) -> Formula:
    return call(is_match, "boolean", text, pattern)


def has_format(text: Formula, name: str) -> Formula:
    is_checked = not _is_in_format("(% \\", name)
    return call(_is_in_format, "boolean", text, const(name)) if is_checked else TRUE


def is_pattern(pattern: str) -> bool:
    try:
        pattern_matcher(pattern)
    except EvaluationError:
        return False
    return True


def is_match(text: str, pattern: str) -> bool:
    return is_pattern(pattern) and not pattern_matcher(pattern).violations(text)


@lru_cache(maxsize=256)
def sample_matches(pattern: str) -> tuple[str, ...]:
    """Return some strings that match, shortest first, or none if Python cannot read the pattern."""
    from rstr.xeger import Xeger

    counts = [int(count) for count in re.findall(r"[{,](\d+)(?=[,}])", pattern)]
    samples: set[str] = set()
    if sum(counts) < 1000 and len(re.findall(r"\)[*+{]", pattern)) < 3:  # Repeats multiply.
        with suppress(re.error, KeyError, ValueError, IndexError):
            samples = {Xeger(Random(seed)).xeger(pattern) for seed in range(30)}
    good = (each for each in samples if is_match(each, pattern))
    return tuple(sorted(good, key=lambda each: (not each.isprintable(), len(each), each)))


def _concatenate(*pieces: str) -> str:
    return "".join(pieces)


def _show(value: Scalar) -> str:
    return text_of(value if isinstance(value, int) else float(value))


def _not_empty(text: Formula, value: Formula) -> Iterator[Formula]:
    yield logic.less(ZERO, length(text))


def _is_in_format(text: str, name: str) -> bool:
    return not _format_validator(name).violations(text)


@lru_cache(maxsize=64)
def _format_validator(name: str) -> Validator:
    return Validator({"format": name})
