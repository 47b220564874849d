"""Which environment variables hold secrets, judged strictly enough to mask them in data.

An error can afford to lose anything whose name merely looks secret. A result cannot: `GIT_AUTHOR`,
`SORT_KEY=created_at` and `DB_PASSWORD=postgres` all have values that ordinary data holds too.
"""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from lattice.lir.values import Json
from lattice.util.secrets import MASK

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r".*(token|secret|passw(or)?d|passphrase)s?|(api|access|secret|private|app|auth)?keys?"
    r"|pass|pwd|pat|auth|authorization|credentials?"
)
_ABOUT_A_SECRET = re.compile(
    r"ur[li]|endpoint|host|domain|file|path|dir|sock|id|arn|name|user|username|email|type|method"
    r"|mode|header|prefix|field|column|region|version|ttl|expiry|expires|limit"
)
"""The last word of a name such as `TOKEN_URL`."""
_OTHER_KIND_OF_KEY = re.compile(
    r"\b(sort|partition|primary|foreign|row|cache|project|issue|object|routing|idempotency"
    r"|public|publishable|gpg) key"
)
_SETTING_WORDS = frozenset(
    {"tenant", "org", "organization", "organisation", "company", "account", "workspace"}
    | {"project", "region", "version", "language", "locale", "user", "agent", "from"}
)
_LOCATION = re.compile(r"(\w+://|[A-Za-z]:\\|~?\.*/[\w.-]+/)[\w./\\:-]*|[\w./-]+\.[a-z]{2,4}")
_PLAIN_WORD = "(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15})"
_ORDINARY = re.compile(rf"[\d .:-]{{,11}}|{_PLAIN_WORD}(?:[ _-]{_PLAIN_WORD})?")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_LABEL = r"""(?:(?<![\w-])([\w-]{1,64})["']?\s?[=:]\s?["']?|\bBearer |://[^/\s:@]{0,256}:)"""


def secret_values() -> Iterator[str]:
    """Yield the values of variables that are named as secrets, and the password in any URL."""
    for name, value in os.environ.items():
        yield from map(unquote, _URL_PASSWORD.findall(value))
        if names_a_secret(name) and not _LOCATION.fullmatch(value := value.strip()):
            yield value


def names_a_secret(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)]
    if words in ([], ["pwd"]) or _ABOUT_A_SECRET.fullmatch(words[-1]):
        return False
    is_named = any(map(_SECRET_WORD.fullmatch, words))
    return is_named and not _OTHER_KIND_OF_KEY.search(" ".join(words))


def names_a_setting(name: str) -> bool:
    """Tell whether a name such as `X-Tenant-Id` says that its value is no secret."""
    words = [word.lower() for word in _WORDS.findall(name)]
    return not (_SETTING_WORDS.isdisjoint(words) or any(map(_SECRET_WORD.fullmatch, words)))


def is_ordinary(value: str) -> bool:
    """Tell whether a value could be in anybody's data: a plain word or two, or a short number."""
    return _ORDINARY.fullmatch(value) is not None


def masked_if_labelled(value: Json, words: frozenset[str]) -> Json:
    """Mask these words only where they stand as a secret, as in `password=WORD` or a URL."""
    if not words:
        return value
    if isinstance(value, dict):
        return {
            name: MASK
            if isinstance(item, str) and item in words and names_a_secret(name)
            else masked_if_labelled(item, words)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [masked_if_labelled(item, words) for item in value]
    for word in words if isinstance(value, str) else ():
        if word in value:
            value = re.sub(rf"({_LABEL}){re.escape(word)}(?!\w)", _masked_after_label, value)
    return value


def _masked_after_label(found: re.Match[str]) -> str:
    label, name = found.groups()
    return label + MASK if name is None or names_a_secret(name) else found[0]
