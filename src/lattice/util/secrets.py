"""Recognises and masks secrets, to keep them out of the journal."""

import base64
import html
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from urllib.parse import quote, quote_plus

from lattice.lir.values import Json

SHORTEST = 8
MASK = "[secret]"

_SHORTEST_WORD = 4
_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|AUTH|CREDENTIAL", re.IGNORECASE)
_REAL_KEY = re.compile(r"\d|.{20}")
_SCHEME = re.compile(r"[A-Za-z-]+ +(\S+)")


def is_real_key(key: str) -> bool:
    """Say whether a key is real, and not a placeholder that may also be a word in the data."""
    return _REAL_KEY.search(key) is not None


def is_secret_name(name: str) -> bool:
    return _NAME.search(name) is not None


def in_environment() -> list[str]:
    named = (value for name, value in os.environ.items() if is_secret_name(name))
    return [value for value in named if len(value) >= SHORTEST]


def spellings(secrets: Iterable[str]) -> list[str]:
    """List each way in which a server might echo these secrets, longest first."""
    found = {
        spelling
        for secret in secrets
        for part in _parts(secret)
        if len(part) >= SHORTEST
        for spelling in (
            part,
            html.escape(part),
            *_in_url(part),
            *_in_json(part),
            *_in_base64(part),
        )
    }
    return sorted(found, key=lambda each: (-len(each), each))


def masked(value: Json, spelt: Sequence[str]) -> Json:
    """Return a copy of a JSON value with these spellings masked, in its keys too."""
    if not spelt:
        return value
    if isinstance(value, dict):
        return {masked(key, spelt): masked(item, spelt) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, spelt) for item in value]
    if isinstance(value, str):
        for spelling in spelt:
            value = value.replace(spelling, MASK)
    return MASK if isinstance(value, int) and str(value) in spelt else value


def split_at_possible_secret(text: str, spelt: Sequence[str]) -> tuple[str, str]:
    """Split a stream's text into what can be masked now, and an end that may begin a secret."""
    longest = len(spelt[0]) if spelt else 0
    starts = range(max(len(text) - longest, 0), len(text))
    cut = next((at for at in starts if any(s.startswith(text[at:]) for s in spelt)), len(text))
    for spelling in spelt:  # A whole secret may end with the start of another.
        if 0 <= (at := text.find(spelling, max(cut - len(spelling) + 1, 0))) < cut:
            cut = at
    return text[:cut], text[cut:]


def without_traces(message: str, secrets: Iterable[str]) -> str:
    """Mask what `spellings` would miss, with false alarms that only an error can afford.

    That is a short secret standing as a word, and a long piece of any other: a cookie's value, or
    a token that a log has cut short or wrapped.
    """
    parts = {part for secret in secrets for part in _parts(secret)}
    parts = {part for part in parts if not _SCHEME.fullmatch(part)}  # `Bearer` is no secret.
    if pieces := {piece for part in parts for piece in _pieces(part)}:
        starts = (at for at, piece in enumerate(_pieces(message)) if piece in pieces)
        hidden = {at for start in starts for at in range(start, start + SHORTEST)}
        runs = groupby(enumerate(message), lambda each: each[0] in hidden)
        message = "".join(MASK if hide else "".join(c for _, c in run) for hide, run in runs)
    for part in sorted(parts):
        if _SHORTEST_WORD <= len(part) < SHORTEST:
            message = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)(?<!\[secret(?=]))", MASK, message)
    return message


def _pieces(text: str) -> Iterator[str]:
    return (text[at : at + SHORTEST] for at in range(len(text) - SHORTEST + 1))


def _parts(secret: str) -> Iterator[str]:
    """Yield a secret and those inside it: the token of `Bearer`, or the password of `Basic`."""
    yield (secret := secret.strip().encode(errors="replace").decode())
    if found := _SCHEME.fullmatch(secret):
        yield found[1]
        if secret.lower().startswith("basic "):
            with suppress(ValueError):
                user, _, password = base64.b64decode(found[1]).decode().partition(":")
                yield password if len(password) > 1 else user


def _in_url(text: str) -> tuple[str, str, str]:
    return quote(text), quote(text, ""), quote_plus(text)


def _in_base64(text: str) -> Iterator[str]:
    """Yield the characters that the text alone decides, at each of its three alignments."""
    for before in range(3):
        data = bytes(before) + text.encode()
        encoded = base64.b64encode(data).decode()[-(-before * 4 // 3) : len(data) * 4 // 3]
        yield from (encoded, encoded.replace("+", "-").replace("/", "_"))


def _in_json(text: str) -> tuple[str, str]:
    escaped = json.dumps(text)[1:-1]
    return escaped, escaped.replace("/", "\\/")
