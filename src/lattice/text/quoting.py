"""Quoting: a value counts only if the input states it, as whole tokens."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import TypeAlias, TypeVar

from lattice.lir.schema import type_of
from lattice.lir.values import Json, exact
from lattice.text import notation

Span: TypeAlias = tuple[int, int]

_Value = TypeVar("_Value", Decimal, date)

# Thai, Lao, Burmese, Khmer, Chinese and Japanese put no space between words; Korean joins its
# particles to them.
_LETTER = r"[^\W_\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af]"
_INSIDE_TOKEN = re.compile(
    rf"(?<={_LETTER})(?={_LETTER}|[\u0300-\u036f])"
    r"|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)"
    rf"|(?<={_LETTER})(?=[-_]\d)|(?<=\d)(?=[-_]{_LETTER})"
    rf"|(?<={_LETTER}[-_])(?=\d)|(?<=\d[-_])(?={_LETTER})"
)
_AFTER_CODE_PREFIX = re.compile(r"(?<=[A-Za-z]-)")
_BETWEEN_TIMES = re.compile(r"(?<=[\d ][ap]m)-\d|(?<=[\d ][ap]m-)\d", re.IGNORECASE)
# As in "a 5-star hotel" or "3-day", which are no codes.
_COUNT_AND_UNIT = re.compile(r"(?<![\w.,-])\d{1,3}(?:\.\d)?(-)[a-z]{3,}(?![\w-])")
_LONGEST_COUNT = 6
_GAP_OR_CHARACTER = re.compile(r"\s+|\S")
_LOOKALIKES = {each: kin[0] for kin in ("'’‘", '"“”„', "-‐‑–—") for each in kin}


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def is_boundary(text: str, at: int) -> bool:
    """Whether a quotation may start or end here."""
    if not _INSIDE_TOKEN.match(text, at) or _BETWEEN_TIMES.match(text, at):
        return True
    counts = (_COUNT_AND_UNIT.match(text, start) for start in range(at - _LONGEST_COUNT, at))
    return any(found and at in found.span(1) for found in counts)


def number_spans(text: str, locale: str | None) -> list[Span]:
    """The numbers that may be quoted. The digits of a code such as A-1234 are not one."""
    spans = notation.find_numbers(text, locale)
    return [span for span in spans if not _AFTER_CODE_PREFIX.match(text, span[0])]


class SourceText:
    """One part of an input. The whole input's habits settle how its numbers and dates read."""

    def __init__(self, text: str, locale: str | None, whole: "SourceText | None" = None) -> None:
        self.text = text
        self._locale = locale
        self._whole = whole

    def part(self, text: str) -> "SourceText":
        return SourceText(text, self._locale, self)

    def spelling(self, written: str) -> str | None:
        """The input's own spelling of these words."""
        if "".join(written.split()) and (span := next(self._places(written), None)):
            return self.text[span[0] : span[1]]
        return None

    def numbers(self, written: Json) -> tuple[Decimal, ...]:
        """What the input means by this number: nothing, one value, or several if ambiguous."""
        if type_of(written) in ("integer", "number"):
            return _stated(self._numbers, [exact(written)])
        if not isinstance(written, str):
            return ()
        written = written.strip().removesuffix("%").strip()
        if copied := self._numbers.get(written):
            return copied
        # A copy may bring its currency, or a sign that stands apart, as in "40.00-".
        readings = self._read(notation.read_number, written)
        if readings and any(
            start <= first and last <= end
            for start, end in self._places(written)
            for first, last in self._number_spans
        ):
            return readings
        return _stated(self._numbers, notation.read_number(written))

    def stated_numbers(self) -> list[Decimal]:
        """Each number that the input states unambiguously, as often as it does."""
        readings = (self._numbers[self.text[start:end]] for start, end in self._number_spans)
        return [each[0] for each in readings if len(each) == 1]

    def dates(self, written: Json) -> tuple[date, ...]:
        if not isinstance(written, str):
            return ()
        return self._dates.get(written.strip()) or _stated(
            self._dates, self._read(notation.read_date, written)
        )

    def written_as(self, value: Decimal | date) -> str | None:
        """How the input writes this value."""
        stated = self._dates if isinstance(value, date) else self._numbers
        return next((text for text, readings in stated.items() if value in readings), None)

    def places_of(self, value: str | Decimal | date) -> list[Span]:
        """Where the input states this value."""
        if isinstance(value, str):
            return sorted(set(self._places(value)))
        if isinstance(value, date):
            dates = notation.find_dates(self.text, self._locale)
            return [(a, b) for a, b in dates if value in self._dates[self.text[a:b]]]
        return [(a, b) for a, b in self._number_spans if value in self._numbers[self.text[a:b]]]

    def _places(self, written: str) -> Iterator[Span]:
        """Exact copies come first; then those that differ in case, spacing or typography."""
        written = written.strip()
        if not 0 < len(written) <= 2 * len(self.text):
            return
        for start, end in _occurrences(written, self.text):
            if self._is_whole(start, end):
                yield start, end
        text, origins = self._folded
        for form in dict.fromkeys(unicodedata.normalize(each, written) for each in ("NFC", "NFD")):
            for start, end in _occurrences(_folded(form)[0], text):
                if self._is_whole(*(span := (origins[start], origins[end - 1] + 1))):
                    yield span

    def _is_whole(self, start: int, end: int) -> bool:
        return is_boundary(self.text, start) and is_boundary(self.text, end)

    def _read(self, read: Callable[..., tuple[_Value, ...]], text: str) -> tuple[_Value, ...]:
        readings = read(text, self._locale)
        if len(readings) < 2:
            return readings
        return read(text, self._locale, (self._whole or self)._habits)

    @cached_property
    def _folded(self) -> tuple[str, list[int]]:
        return _folded(self.text)

    @cached_property
    def _habits(self) -> notation.Habits:
        return notation.habits_in(self.text)

    @cached_property
    def _number_spans(self) -> list[Span]:
        return number_spans(self.text, self._locale)

    @cached_property
    def _numbers(self) -> dict[str, tuple[Decimal, ...]]:
        texts = dict.fromkeys(self.text[start:end] for start, end in self._number_spans)
        return {text: self._read(notation.read_number, text) for text in texts}

    @cached_property
    def _dates(self) -> dict[str, tuple[date, ...]]:
        texts = (self.text[a:b] for a, b in notation.find_dates(self.text, self._locale))
        return {text: self._read(notation.read_date, text) for text in texts}


def _occurrences(part: str, text: str) -> Iterator[Span]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start, start + len(part)


def _folded(text: str) -> tuple[str, list[int]]:
    """The text in one case, spacing and typography, and where each of its characters was."""
    origins = [found.start() for found in _GAP_OR_CHARACTER.finditer(text)]
    plain = {c: " " if c.isspace() else _LOOKALIKES.get(c, _caseless(c)) for c in set(text)}
    return "".join(plain[text[at]] for at in origins), origins


def _caseless(character: str) -> str:
    return folded if len(folded := character.casefold()) == 1 else character.lower()[0]


def _stated(stated: dict[str, tuple[_Value, ...]], meant: Sequence[_Value]) -> tuple[_Value, ...]:
    """For a model that converted instead of copying. Its guess settles no ambiguity."""
    found = [readings for readings in stated.values() if any(each in readings for each in meant)]
    certain = [readings for readings in found if len(readings) == 1]
    values = dict.fromkeys(each for readings in certain or found for each in readings)
    return tuple(sorted(values, key=lambda each: each not in meant))
