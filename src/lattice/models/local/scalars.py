"""Writes the strings and numbers that a model composes, keeping them well formed."""

import json
import math
from codecs import getincrementaldecoder
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import regex

from lattice.lir.schema import Schema
from lattice.models.local.token_writer import TokenWriter

_CHARACTERS = rb'(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4})*+'
_STRING = regex.compile(_CHARACTERS + b'"')
_INTEGER = regex.compile(rb"-?(?:0|[1-9]\d{0,30})")
_NUMBER = regex.compile(_INTEGER.pattern + rb"(?:\.\d{1,17})?(?:[eE][-+]?\d{1,2})?")
_DATE, _TIME = r"\d{4}-[01]\d-[0-3]\d", r"[0-2]\d:[0-5]\d:[0-6]\d(Z|[-+][0-2]\d:[0-5]\d)"
_FORMATS = {"date": f"^{_DATE}$", "time": f"^{_TIME}$", "date-time": f"^{_DATE}T{_TIME}$"}
_LAST_RESORT = dict.fromkeys((bytes([byte]) for byte in b'"' + bytes(range(32, 127))), 1e-9)
_PATTERN_SECONDS = 0.05
_NEGLIGIBLE = 1e-3


class _Step(NamedTuple):
    """What a token adds to a value, and whether it ends it."""

    text: bytes
    ends: bool


async def write_text(writer: TokenWriter, on_text: Callable[[str], Awaitable[None]] | None) -> str:
    """Write plain text until the model ends its turn. A token may hold half a character."""
    characters = getincrementaldecoder("utf-8")(errors="replace")

    async def pass_on(step: _Step) -> None:
        if on_text:
            await on_text(characters.decode(step.text, step.ends))

    text = await _write(
        writer, lambda _, token: _Step(token, not token), [b""], per_token=True, taken=pass_on
    )
    return text.decode(errors="replace")


async def write_string(writer: TokenWriter, schema: Schema) -> str:
    """Write the rest of a string, after its opening mark.

    `maxLength` is left to validation: a string that was stopped there would pass for a whole one.
    """
    fits = _matcher(schema.get("pattern") or _FORMATS.get(schema.get("format", ""), ""))

    def step(value: bytes, token: bytes) -> _Step | None:
        match = _STRING.match(value + token, partial=True)
        if not token or not match:
            return None
        if match.partial:
            return _Step(token, False) if fits(match[0], True) else None
        long_enough = len(match[0]) > min(1, schema.get("minLength", 0))
        if long_enough and fits(match[0][:-1], False):
            return _Step(match[0][len(value) :], True)
        return None

    text = await _write(writer, step, [b""], per_token=True)
    return str(json.loads('"' + text.decode(errors="replace")))


async def write_number(writer: TokenWriter, *, integer: bool) -> float:
    form = _INTEGER if integer else _NUMBER

    def step(value: bytes, token: bytes) -> _Step | None:
        if token and form.fullmatch(value + token, partial=True):
            return _Step(token, False)
        whole = form.fullmatch(value) and not token[:1].isdigit()
        return _Step(b"", True) if whole else None

    number: float = json.loads(await _write(writer, step, [b"1", b"-1"], per_token=False))
    return number


async def _write(
    writer: TokenWriter,
    step: Callable[[bytes, bytes], _Step | None],
    samples: list[bytes],
    *,
    per_token: bool,
    taken: Callable[[_Step], Awaitable[None]] | None = None,
) -> bytes:
    """Write a value token by token. With `per_token`, its confidence is the tokens' mean."""
    value, shares = b"", []
    while True:
        continuations = await writer.continuations([b""] if value else samples)
        weights = _weigh(step, value, continuations) or _weigh(step, value, _LAST_RESORT)
        # A pattern that no character can satisfy ends the string, for validation to reject.
        weights = weights or {_Step(b'"', True): 1e-9}
        best = max(weights, key=weights.__getitem__)
        shares.append(weights[best] / sum(weights.values()))
        value += best.text
        writer.write(best.text)
        if taken:
            await taken(best)
        if best.ends:
            writer.confidence *= math.prod(
                s ** (1 / len(shares) if per_token else 1) for s in shares
            )
            return value


def _weigh(
    step: Callable[[bytes, bytes], _Step | None], value: bytes, continuations: dict[bytes, float]
) -> dict[_Step, float]:
    weights: dict[_Step, float] = {}
    for token, probability in sorted(continuations.items(), key=lambda each: -each[1]):
        if probability < _NEGLIGIBLE * sum(weights.values()):
            break
        if allowed := step(value, token):
            weights[allowed] = weights.get(allowed, 0) + probability
    return weights


def _matcher(pattern: str) -> Callable[[bytes, bool], bool]:
    """Return a test of whether a JSON string matches a pattern or, if partial, still could."""

    def fits(spelling: bytes, partial: bool) -> bool:
        # What cannot be judged here (half an escape, a slow or foreign pattern) is let through.
        with suppress(ValueError, TimeoutError, regex.error):
            text = json.loads(b'"' + spelling + b'"')
            return bool(regex.search(pattern, text, partial=partial, timeout=_PATTERN_SECONDS))
        return True

    return fits if pattern else lambda *_: True
