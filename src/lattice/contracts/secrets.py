"""What is taken for a secret, and so kept out of the journal."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from urllib.parse import quote, quote_plus

from lattice.lir.values import Json

SHORTEST = 8
MASK = "[secret]"

_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|AUTH|CREDENTIAL", re.IGNORECASE)
_SCHEME = re.compile(r"[A-Za-z-]+ +(\S+)")


def is_secret_name(name: str) -> bool:
    return _NAME.search(name) is not None


def in_environment() -> list[str]:
    named = (value for name, value in os.environ.items() if is_secret_name(name))
    return [value for value in named if len(value) >= SHORTEST]


def spellings(secrets: Iterable[str]) -> list[str]:
    """Each way in which a server might echo them, longest first."""
    found = {
        spelling
        for secret in secrets
        for part in _parts(secret.strip().encode(errors="replace").decode())
        if len(part) >= SHORTEST
        for spelling in (part, quote(part), quote(part, ""), quote_plus(part), *_in_json(part))
    }
    return sorted(found, key=lambda each: (-len(each), each))


def masked(value: Json, spelt: Sequence[str]) -> Json:
    """A copy of a JSON value without these spellings, in its keys too."""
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


def _parts(secret: str) -> Iterator[str]:
    """`Bearer X` also gives away X, and `Basic X` a password."""
    yield secret
    if found := _SCHEME.fullmatch(secret):
        yield found[1]
        if secret.lower().startswith("basic "):
            with suppress(ValueError):
                user, _, password = base64.b64decode(found[1]).decode().partition(":")
                yield password or user


def _in_json(text: str) -> tuple[str, str]:
    escaped = json.dumps(text)[1:-1]
    return escaped, escaped.replace("/", "\\/")
