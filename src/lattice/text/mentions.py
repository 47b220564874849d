"""Finds a name, an address or an id in text, in any case and script, but only as a whole."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from lattice.lir.errors import UsageError
from lattice.lir.values import Json
from lattice.text.folding import UNSPACED

_CONTEXT = 30
_PLAIN = str.maketrans(
    {"ı": "i", "’": "'", "ʼ": "'"}
    | dict.fromkeys("‐‑‒–", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\u0640", "")
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
# Korean has spaces, but writes particles and titles straight after a name.
_NO_BOUNDARY = re.compile(rf"[{UNSPACED}\uac00-\ud7af]")
_NUMBER_BEFORE = re.compile(r"(\d[.,:/-]|\.[a-z]{3,6}:)$")
"""A longer number, date or time, or a file's name before a line's number."""
_NUMBER_AFTER = re.compile(r"[.,:/-]\d")
_ADDRESS_BEFORE, _ADDRESS_AFTER = re.compile(r"[^\W_][._+-]$"), re.compile(r"[.-][^\W_]")
_EXTENSION = re.compile(r"\.(eml|msg|pdf|txt|csv|json|docx|xlsx)\b")


class Mentions:
    """The texts by which one person or company is known."""

    def __init__(self, texts: Iterable[str]) -> None:
        words = [_fold(each).split() if isinstance(each, str) else [] for each in texts]
        if not words or any(sum(map(str.isalnum, "".join(each))) < 2 for each in words):
            raise UsageError(
                "each text to forget needs at least two letters or digits",
                fix="give an address, a name or an id",
            )
        # A name may be wrapped in a quoted mail, or be part of a file's name.
        self._patterns = [re.compile(r"[\s_>+-]+".join(map(re.escape, each))) for each in words]

    def in_text(self, text: str) -> str | None:
        """Return the first mention, folded and with the words around it, or None."""
        for folded in map(_fold, _readings(text)):
            for pattern in self._patterns:
                start = 0
                while found := pattern.search(folded, start):
                    before = folded[max(found.start() - _CONTEXT, 0) : found.start()]
                    after = folded[found.end() : found.end() + _CONTEXT]
                    if _is_whole(before, found[0], after):
                        around = before.rpartition("\0")[2], found[0], after.partition("\0")[0]
                        return " ".join("".join(around).split())
                    start = found.start() + 1
        return None

    def in_value(self, value: Json) -> str | None:
        """Return the first mention in a value's texts, numbers or field names."""
        return self.in_text("\0".join(_texts_of(value)))


def _texts_of(value: Json, name: str = "") -> Iterator[str]:
    """Yield each text and number after the name of its field, which an excerpt then shows."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts_of(item, f"{key}: ")
    elif isinstance(value, list | tuple):
        yield name
        for item in value:
            yield from _texts_of(item)
    elif value is None or isinstance(value, bool):
        yield name
    else:
        yield f"{name}{int(value) if isinstance(value, float) and value.is_integer() else value}"
    if isinstance(value, dict):
        yield name


def _readings(text: str) -> Iterator[str]:
    """Yield the text, and then what it says if it has the escapes of JSON, a URL or HTML."""
    yield text
    plain = _ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), text)
    if (plain := html.unescape(unquote(plain))) != text:
        yield plain


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN)
    return _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), folded.replace("i\u0307", "i"))


def _is_whole(before: str, found: str, after: str) -> bool:
    if _joins(before[-1:], found[0]) or _joins(found[-1], after[:1]):
        return False
    if "@" in found.strip("@"):
        is_longer = _ADDRESS_AFTER.match(after) and not _EXTENSION.match(after)
        return not (_ADDRESS_BEFORE.search(before) or is_longer)
    begins_inside = found[0].isdigit() and _NUMBER_BEFORE.search(before)
    return not (begins_inside or (found[-1].isdigit() and _NUMBER_AFTER.match(after)))


def _joins(left: str, right: str) -> bool:
    """Tell whether two neighbouring characters belong to one word."""
    return all(
        each and unicodedata.category(each)[0] in "LMN" and not _NO_BOUNDARY.match(each)
        for each in (left, right)
    )
