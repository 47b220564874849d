"""Quoting: a value counts only if the input states it, as whole tokens."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import cache, cached_property
from typing import Generic, NamedTuple, TypeVar

from lattice.lir.schema import type_of
from lattice.lir.values import Json, exact
from lattice.text import notation
from lattice.text.cells import is_document
from lattice.text.folding import UNSPACED, Folded, as_seen, foldings
from lattice.text.visible import DOUBT, Rewritten, Span, visible
from lattice.util.patterns import lazy_pattern

__all__ = ["SourceText", "Span", "is_boundary", "is_start", "number_spans", "overlaps"]

_Value = TypeVar("_Value", Decimal, date)

# Korean joins its particles to its words.
_LETTER = rf"[^\W_{UNSPACED}\uac00-\ud7af]"
_INSIDE_TOKEN = (
    rf"(?<={_LETTER})(?={_LETTER}|[\u0300-\u036f])"
    r"|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)"
    rf"|(?<={_LETTER})(?=[-_]\d)|(?<=\d)(?=[-_]{_LETTER})"
    rf"|(?<={_LETTER}[-_])(?=\d)|(?<=\d[-_])(?={_LETTER})"
)
_AFTER_CODE_PREFIX = lazy_pattern(r"(?<=[A-Za-z]-)")
_BETWEEN_TIMES = lazy_pattern(r"(?<=[\d ][ap]m)-\d|(?<=[\d ][ap]m-)\d", re.IGNORECASE)
# As in "a 5-star hotel" or "3-day", which are no codes.
_COUNT_AND_UNIT = lazy_pattern(r"(?<![\w.,-])\d{1,3}(?:\.\d)?(-)[a-z]{3,}(?![\w-])")
_LONGEST_COUNT = 6
# Hebrew and Arabic join "and", "in", "to" and the like to the start of the next word.
_AFTER_A_PARTICLE = lazy_pattern(r"(?<!\w)(?:ו?(?:כש|ש)?[בכלמה]?ה?|[وف]?[بكل]?)\Z")
_LONGEST_PARTICLE = 4
_SEMITIC = lazy_pattern(r"[\u05d0-\u05ea\u0621-\u064a]{2}")
_DOUBTED_WORD = lazy_pattern(rf"\S{{0,40}}{re.escape(DOUBT)}")


@cache
def _inside_token() -> re.Pattern[str]:
    """Compile the pattern on first use, since its wide ranges would slow every command's start."""
    return re.compile(_INSIDE_TOKEN)


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def is_boundary(text: str, at: int) -> bool:
    """Say whether a quotation may start or end here."""
    if not _inside_token().match(text, at) or _BETWEEN_TIMES.match(text, at):
        return True
    counts = (_COUNT_AND_UNIT.match(text, start) for start in range(at - _LONGEST_COUNT, at))
    return any(found and at in found.span(1) for found in counts)


def is_start(text: str, at: int) -> bool:
    """Say whether a quotation may start here."""
    return is_boundary(text, at) or bool(
        _SEMITIC.match(text, at)
        and _AFTER_A_PARTICLE.search(text, max(0, at - _LONGEST_PARTICLE), at)
    )


def number_spans(text: str, locale: str | None) -> list[Span]:
    """Return the spans of the numbers that may be quoted."""
    return [each.span for each in _numerals(text, locale)]


def _numerals(text: str, locale: str | None) -> Iterator["notation.Numeral"]:
    """Yield a text's numerals, except the digits of a code such as A-1234."""
    for each in notation.find_numerals(text, locale):
        if each.rival or not _AFTER_CODE_PREFIX.match(text, each.span[0]):
            yield each


class _Statement(NamedTuple, Generic[_Value]):
    """A number or a date in the input."""

    span: Span
    readings: tuple[_Value, ...]


class SourceText:
    """One part of an input. The whole input's habits settle how its numbers and dates read."""

    def __init__(self, text: str, locale: str | None, whole: "SourceText | None" = None) -> None:
        self.text = text
        self._locale = locale
        self._whole = whole

    def part(self, text: str) -> "SourceText":
        return SourceText(text, self._locale, self)

    def spelling(self, written: str) -> str | None:
        """Return the input's own spelling of these words, as a reader sees it."""
        span = next(self._places(written), None)
        return as_seen(self.text[slice(*span)], written) if span else None

    def numbers(self, written: Json) -> tuple[Decimal, ...]:
        """Return what the input means by this number: nothing, a value, or several if ambiguous."""
        if type_of(written) in ("integer", "number"):
            return _stated(self._numbers, [exact(written)])
        if not isinstance(written, str):
            return ()
        written = written.strip().removesuffix("%").strip()
        if copied := self._numbers.get(written):
            return copied
        meant = self._read_number(written)
        # A copy may bring its currency, or a dash or brackets that the text leaves open.
        around = (self._number_within(span) for span in self._places(written)) if meant else ()
        if inner := min(filter(None, around), key=len, default=None):
            if agreed := tuple(each for each in inner if each in meant):
                return agreed if len(set(map(abs, inner))) == len(inner) else inner
            return _stated(self._numbers, meant) or (*meant, *inner)
        return _stated(self._numbers, notation.read_number(written))

    def stated_numbers(self) -> list[Decimal]:
        """Return each number that the input states unambiguously, as often as it does."""
        return [each.readings[0] for each in self._number_statements if len(each.readings) == 1]

    def dates(self, written: Json) -> tuple[date, ...]:
        """Return what the input means by this date: nothing, a day, or several if ambiguous."""
        if not isinstance(written, str):
            return ()
        return self._dates.get(written.strip()) or _stated(
            self._dates, notation.read_date(written, self._locale, self._habits)
        )

    def written_as(self, value: Decimal | date) -> str | None:
        """Return how the input writes this value, at best where it has no other reading."""
        stated = self._dates if isinstance(value, date) else self._numbers
        texts = (text for text, readings in stated.items() if value in readings)
        return min(texts, key=lambda text: len(stated[text]), default=None)

    def places_of(self, value: str | Decimal | date) -> list[Span]:
        """Return where the input states this value."""
        if isinstance(value, str):
            return sorted(set(self._places(value)))
        if isinstance(value, date):
            return [each.span for each in self._date_statements if value in each.readings]
        return [each.span for each in self._number_statements if value in each.readings]

    def numbers_at(self, span: Span) -> tuple[Decimal, ...]:
        """Return the readings of the first number that touches this stretch of the input."""
        return _readings_at(self._number_statements, span)

    def dates_at(self, span: Span) -> tuple[date, ...]:
        """Return the readings of the first date that touches this stretch of the input."""
        return _readings_at(self._date_statements, span)

    def surroundings(self, written: str, kind: str) -> str | None:
        """Return the whole number, date or word in which the input has these characters, if any."""
        place = next(self._occurrences(written), None)
        if place is None and kind == "number":  # The reply may have another sign.
            place = next(self._occurrences(written.strip("-−+() ")), None)
        if place is None:
            return None
        start, end = place
        spans = [each.span for each in self._number_statements] if kind == "number" else []
        spans += [each.span for each in self._date_statements] if kind == "date" else []
        for first, last in spans:
            if first < place[1] and place[0] < last:
                start, end = min(start, first), max(end, last)
        while start > 0 and not is_boundary(self.text, start):
            start -= 1
        while not is_boundary(self.text, end):
            end += 1
        return self.text[start:end]

    def is_doubted(self, value: str | Decimal | date) -> bool:
        """Say whether OCR was unsure of this value wherever the input states it."""
        places = self.places_of(value) if DOUBT in self.text else []
        return bool(places) and all(
            DOUBT in self.text[start:end] or _DOUBTED_WORD.match(self.text, end)
            for start, end in places
        )

    def _read_number(self, written: str) -> tuple[Decimal, ...]:
        """Read a number. The input's habits are slow to find, so only an ambiguous one asks."""
        if notation.is_ambiguous(written, self._locale):
            return notation.read_number(written, self._locale, self._habits)
        return notation.read_number(written, self._locale)

    def _places(self, written: str) -> Iterator[Span]:
        shown = self._visible.text
        for start, end in self._occurrences(written):
            seen = self._visible.rewritten((start, end))
            if seen and is_start(shown, seen[0]) and is_boundary(shown, seen[1]):
                yield start, end

    def _occurrences(self, written: str) -> Iterator[Span]:
        """Yield exact copies, and then those that differ in case, spacing or typography."""
        written = written.strip()
        if len(written) > 3 * len(self.text) or not (plain := Folded(written).text.strip()):
            return
        yield from _found(written, self.text)
        for folded in self._foldings:
            yield from map(folded.original, _found(plain, folded.text))

    def _number_within(self, span: Span) -> tuple[Decimal, ...]:
        """Return the readings of the longest number that lies wholly in this span."""
        stated = self._number_statements
        first, last = (bisect_left(stated, at, key=lambda each: each.span[0]) for at in span)
        inside = [each for each in stated[first:last] if each.span[1] <= span[1]]
        longest = max(inside, key=lambda each: each.span[1] - each.span[0], default=None)
        return longest.readings if longest else ()

    @cached_property
    def _visible(self) -> Rewritten:
        return visible(self.text)

    @cached_property
    def _foldings(self) -> list[Folded]:
        return foldings(self.text)

    @cached_property
    def _habits(self) -> "notation.Habits":
        if self._whole:
            return self._whole._habits
        habits = notation.habits_in(self.text)
        is_ordered = habits & (notation.Habits.DAY_FIRST | notation.Habits.MONTH_FIRST)
        if is_ordered or not is_document(self.text):  # A message's writer may be from anywhere.
            return habits
        return habits | notation.region_habits(self.text)

    @cached_property
    def _number_statements(self) -> list[_Statement[Decimal]]:
        def read(span: Span | None) -> tuple[Decimal, ...]:
            return self._read_number(self.text[slice(*span)]) if span else ()

        return [
            _Statement(span, tuple(dict.fromkeys(read(span) + read(rival))))
            for span, rival in _numerals(self.text, self._locale)
        ]

    @cached_property
    def _date_statements(self) -> list[_Statement[date]]:
        def read(start: int, end: int) -> tuple[date, ...]:
            captioned = notation.caption_habits(notation.caption_before(self.text, start))
            return notation.read_date(self.text[start:end], self._locale, self._habits | captioned)

        spans = notation.find_dates(self.text, self._locale)
        return [_Statement(span, read(*span)) for span in spans]

    @cached_property
    def _numbers(self) -> dict[str, tuple[Decimal, ...]]:
        return _by_spelling(self._number_statements, self.text)

    @cached_property
    def _dates(self) -> dict[str, tuple[date, ...]]:
        return _by_spelling(self._date_statements, self.text)


def _readings_at(stated: list[_Statement[_Value]], span: Span) -> tuple[_Value, ...]:
    at = bisect_left(stated, span[0] + 1, key=lambda each: each.span[1])
    return stated[at].readings if at < len(stated) and stated[at].span[0] < span[1] else ()


def _by_spelling(stated: list[_Statement[_Value]], text: str) -> dict[str, tuple[_Value, ...]]:
    """Map each spelling to its readings. Of several places, the one with fewest counts."""
    spellings: dict[str, tuple[_Value, ...]] = {}
    for (start, end), readings in stated:
        known = spellings.setdefault(text[start:end], readings)
        spellings[text[start:end]] = min(known, readings, key=len)
    return spellings


def _found(part: str, text: str) -> Iterator[Span]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start, start + len(part)


def _stated(stated: dict[str, tuple[_Value, ...]], meant: Sequence[_Value]) -> tuple[_Value, ...]:
    """Match the value of a model that converted instead of copying. Its guess settles nothing."""
    found = [readings for readings in stated.values() if any(each in readings for each in meant)]
    certain = [readings for readings in found if len(readings) == 1]
    values = dict.fromkeys(each for readings in certain or found for each in readings)
    return tuple(sorted(values, key=lambda each: each not in meant))
