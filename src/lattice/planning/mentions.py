"""Finds the values and the word stems in a task's text, without a model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lattice.lir.values import Json, plain
from lattice.text import notation

QUOTATION = re.compile(r"\"([^\"]+)\"|“([^“”]+)”|(?<!\w)['‘]([^'‘’\n]+)['’](?!\w)")

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+|\bhttps?://\S*[\w/]")
_COMPOUND = re.compile(r"#?\w++(?:[-/:]\w++)*+")
_CAPITALISED = r"[A-ZÀ-Þ](?:[\w-]|['’](?!s\b)(?=\w))*+"
_NAME = re.compile(rf"(?<=[\w,] )(?!I\b){_CAPITALISED}(?: {_CAPITALISED})*+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")
_FUNCTION_WORDS = re.compile(
    "a|an|the|of|for|on|in|to|by|at|with|and|or|is|are|was|it|its|that|this|what|how|me|we|do"
)


@dataclass(frozen=True)
class Mention:
    """A value that the task mentions, and where."""

    start: int
    end: int
    text: str
    kind: str
    """`quotation`, `address`, `date`, `code`, `number` or `name`."""

    @property
    def value(self) -> Json:
        """Return the value as an argument would hold it, or None if it is ambiguous."""
        if self.kind == "number":
            numbers = notation.read_number(self.text, locale_of(self.text))
            return plain(numbers[0]) if len(numbers) == 1 else None
        if self.kind == "date":
            dates = notation.read_date(self.text)
            return dates[0].isoformat() if len(dates) == 1 else None
        return self.text

    def is_in(self, value: Json) -> bool:
        if isinstance(value, dict | list):
            return any(map(self.is_in, value.values() if isinstance(value, dict) else value))
        if isinstance(value, str) and re.search(rf"(?<!\w){re.escape(self.text)}(?!\w)", value):
            return True
        return not isinstance(value, bool | None) and value in (self.value, self.text.lstrip("#"))


def mentions(text: str) -> list[Mention]:
    """Find a text's values, in order. Of two kinds that overlap, the first in `_spans` wins."""
    taken, found = bytearray(len(text)), []
    for kind, (start, end) in _spans(text):
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            found.append(Mention(start, end, text[start:end], kind))
    return sorted(found, key=lambda each: each.start)


def _spans(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    yield from (("quotation", each.span(each.lastindex or 0)) for each in QUOTATION.finditer(text))
    yield from (("address", each.span()) for each in _ADDRESS.finditer(text))
    yield from (("date", span) for span in notation.find_dates(text))
    yield from (("code", each.span()) for each in _COMPOUND.finditer(text) if _is_code(each[0]))
    yield from (("number", span) for span in notation.find_numbers(text) if text[span[0]] != "(")
    yield from (("name", each.span()) for each in _NAME.finditer(text))


def _is_code(word: str) -> bool:
    return word[0] == "#" or (any(map(str.isdigit, word)) and not word.isdigit())


def locale_of(text: str) -> str | None:
    """Return the locale of a task's numbers: "2,400" is thousands, but "2.400" stays open."""
    return None if re.search(r"\d\.\d{3}\b", text) else "en"


def stems(text: str) -> set[str]:
    """Return the stems of a sentence or an identifier, so that `trackingNumber` meets "track"."""
    words = (word.casefold() for word in _WORD.findall(text))
    return {_ENDING.sub("", word) for word in words if not _FUNCTION_WORDS.fullmatch(word)}
