"""Finds the whole numbers of a running text: each with its groups, its scale and its sign.

The same marks serve other ends. A space parts a quantity from a price, a dash or a bracket is
punctuation, and `m` is a unit. Where the text does not say which is meant, both the longer and the
shorter number are found, and the shorter one names the longer as its rival.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from lattice.text.notation.adjacent import (
    NUMBER_NEXT,
    Belongs,
    Extension,
    precedes,
    with_currency,
)
from lattice.text.notation.conventions import (
    EAST_ASIAN,
    MAX_LENGTH,
    THIN_SPACE,
    conventions_of,
    plain_forms,
)
from lattice.text.notation.currencies import currency_after
from lattice.text.notation.fragments import unreadable_numbers
from lattice.text.notation.numbers import (
    COMMA_GROUPED,
    NUMBER_WORDS,
    number_readings,
)
from lattice.text.notation.scales import SCALE, is_always_a_scale, joined_power, powers_of
from lattice.text.notation.signs import Signs
from lattice.text.visible import Span, visible
from lattice.util.patterns import lazy_pattern

_DIGITS = lazy_pattern(
    rf"(?:(?<![\d:/])[1-9]\d{{0,2}}(?:[ {THIN_SPACE}']\d{{3}}(?![\d/:%]|[.,]\d{{3}}[.,]))+"
    r"|\d+|(?<![\w.])\.\d+)(?:[.,]\d+)*+(?:[eE][-+]\d\d?\b| ?[½¼¾]|€\d\d(?![\d.,]*\d))?"
)
_GROUPED_BY_A_MARK = lazy_pattern(r"\d(?:,\d{3}\.|\.\d{3},)\d\d(?!\d)")
_COUNT_CAPTION = lazy_pattern(r"(?i)\b(?:qty|quantity|items?|menge|anzahl|qté|no|nr|pos)\W{0,5}\Z")
_SCALE = lazy_pattern(rf"(?P<gap>\s{{1,3}}|-(?=[a-z]{{4}}))?(?P<word>[kKMT]d?[€$£]|{SCALE})")
_IN_A_CODE = lazy_pattern(r"\d|/[a-z]\b")
# A whole run of number words is matched, so that "two hundred" does not pass for "two".
_SCALE_IN_WORDS = "(?:hundred|thousand|million|billion|trillion|lakhs?|crores?|dozen|grand)"
_WORD = rf"(?:{_SCALE_IN_WORDS}(?: and)?|{'|'.join(NUMBER_WORDS)})\b"
_NEXT_WORD = (
    rf"(?:[- ]| point | (?:dollars?|pounds?|euros?|rupees?),?(?: and)? ){_WORD}"
    rf"|\s+{_SCALE_IN_WORDS}\b|(?:(?<=hundred)|(?<=thousand)|(?<=illion)|(?<= and)),?\s+{_WORD}"
    r"| (?:k|mil|mio|mn|bn|millions|and a (?:half|quarter)|and \d\d/100)\b"
    r"|[- ](?:half|(?:third|quarter|fifth|tenth)s?)\b"
)
_IN_WORDS = lazy_pattern(rf"\b(?=[bcdefghlmnostz]){_WORD}(?:{_NEXT_WORD})*", re.IGNORECASE)
_NEIGHBOURS = 4


class Numeral(NamedTuple):
    """One number of a text."""

    span: Span
    rival: Span | None = None
    """A longer number that this one may be only a part of."""


def find_numbers(text: str, locale: str | None = None) -> list[Span]:
    """Return the spans of a text's whole numbers, in order. `read_number` can read each."""
    return [each.span for each in find_numerals(text, locale)]


def find_numerals(text: str, locale: str | None = None) -> list[Numeral]:
    """Return a text's whole numbers in order, each with its rival."""
    shown = visible(text)
    return [
        Numeral(shown.original(span), rival and shown.original(rival))
        for span, rival in Search(plain_forms(shown.text), locale).numerals()
    ]


class Search:
    """The search of one text, which is in plain forms."""

    def __init__(self, text: str, locale: str | None) -> None:
        self._text = text
        self._locale = locale
        self._signs = Signs(text)
        self._runs = [each.span() for each in _DIGITS.finditer(text)]

    def numerals(self) -> list[Numeral]:
        found = [Numeral(each.span()) for each in _IN_WORDS.finditer(self._text)]
        reached = 0
        for index, run in enumerate(self._runs):
            if run[0] >= reached:  # Otherwise it is a later term of a number such as "3万5000".
                whole = [each for part in self._parts(index) for each in self._extended(part)]
                reached = max((each.span[1] for each in whole), default=reached)
                found += whole
        unread = {at for span in unreadable_numbers(self._text) for at in range(*span)}
        whole = [x for x in found if unread.isdisjoint(range(*x.span)) and self._values(x.span)]
        return sorted(whole, key=lambda each: each.span)

    def _values(self, span: Span) -> set[Decimal]:
        return {value for _, value in number_readings(self._text[slice(*span)], self._locale)}

    def _parts(self, index: int) -> Iterator[Numeral]:
        """Yield the numbers in a run of digits, marks and spaces."""
        start, end = run = self._runs[index]
        written = self._text[start:end]
        if len(written) > MAX_LENGTH:
            return
        if not self._values(run):  # A list such as "1,2,3".
            for item in re.finditer("[^, ]+", written):
                yield Numeral((start + item.start(), start + item.end()))
            return
        grouped = self._is_grouped(index) if re.search(r" \d", written) else Belongs.YES
        if grouped is not Belongs.NO:
            yield Numeral(run)
        if grouped is not Belongs.YES:
            gap = start + written.index(" ")
            for part in ((start, gap), (gap + 1, end)):
                yield Numeral(part, run if grouped is Belongs.PERHAPS else None)

    def _is_grouped(self, index: int) -> Belongs:
        """Decide whether "2 150.00" is one number, or a quantity and a price."""
        text, (start, end) = self._text, self._runs[index]
        tail = text[start:end].partition(" ")[2]
        if with_currency(text, (start, end))[0] < start:
            return Belongs.YES
        if re.match(r"[A-Za-z][-#]?\Z|.#|.[A-Za-z]", text[max(0, start - 2) : start].rjust(2)):
            return Belongs.NO  # The head ends a code, as in "A4 120.00".
        if tail[0] == "0":
            return Belongs.YES
        if self._is_multiplied(index) or precedes(_COUNT_CAPTION, text, start):
            return Belongs.NO
        group = conventions_of(self._locale).group
        if group == " " or " " in tail or self._is_product(index):
            return Belongs.YES
        has_point = "." in tail
        if (has_point and tail in self._standing_alone) or self._groups_by_a_mark:
            return Belongs.NO
        is_in_a_row = has_point and NUMBER_NEXT.match(text, end)
        if is_in_a_row or (has_point and (group == "," or self._has_dollars)):
            return Belongs.PERHAPS if currency_after(text, end) else Belongs.NO
        return Belongs.PERHAPS

    def _is_multiplied(self, index: int) -> bool:
        """Say whether a later number of the line is the run's first group times the rest."""
        start, end = self._runs[index]
        later = self._runs[index + 1 : index + 1 + _NEIGHBOURS]
        in_line = takewhile(lambda run: self._text.find("\n", end, run[0]) < 0, later)
        products = self._products((start, end))
        return any(products & self._values(run) for run in in_line)

    def _is_product(self, index: int) -> bool:
        earlier = self._runs[max(0, index - _NEIGHBOURS) : index]
        return any(self._products(run) & self._values(self._runs[index]) for run in earlier)

    def _products(self, run: Span) -> set[Decimal]:
        gap = self._text.find(" ", *run)
        if gap < 0:
            return set()
        counts, prices = self._values((run[0], gap)), self._values((gap + 1, run[1]))
        return {count * price for count in counts for price in prices}

    @cached_property
    def _standing_alone(self) -> set[str]:
        return {self._text[start:end] for start, end in self._runs}

    @cached_property
    def _groups_by_a_mark(self) -> bool:
        return bool(_GROUPED_BY_A_MARK.search(self._text))

    @cached_property
    def _has_dollars(self) -> bool:
        return bool(COMMA_GROUPED.search(self._text))

    def _extended(self, numeral: Numeral) -> Iterator[Numeral]:
        """Yield the number with its scale and sign, and without those that may not be its own."""
        span, rival = numeral
        for extend in (self._scale, self._telling_currency, self._signs.of):
            belongs, longer = extend(span)
            if belongs is Belongs.PERHAPS and self._values(longer):
                yield Numeral(span, longer)
                span = longer
            elif belongs is Belongs.UNKNOWN and self._values(longer):
                rival = longer
            elif belongs is Belongs.YES:
                span = longer
        yield Numeral(span, rival)

    def _scale(self, span: Span) -> Extension:
        text, (start, end) = self._text, span
        found = _SCALE.match(text, end)
        if not found:
            return Belongs.NO, span
        word = found["word"]
        is_far = found["gap"] not in (None, " ", THIN_SPACE, "-")
        if joined_power(word) is not None or is_always_a_scale(word, self._locale):
            # A capital may begin the next line or cell, where a small letter goes on from this.
            is_apart = is_far and not word.islower()
            return Belongs.PERHAPS if is_apart else Belongs.YES, (
                start,
                self._end_of_terms(found),
            )
        if is_far or not powers_of(word, self._locale) or _IN_A_CODE.match(text, found.end()):
            return Belongs.NO, span
        last = self._end_of_terms(found)
        past_dot = last + text.startswith(". ", last)
        priced = with_currency(text, (start, past_dot))
        priced = priced if priced[1] > past_dot else (priced[0], last)
        has_cents = re.search(r"[.,]\d\d\Z", text[start:end])
        if priced != (start, last):
            if found["gap"] and has_cents and len(word) == 1:  # "€ 2,99 B" has a tax class.
                return Belongs.NO if word.isupper() else Belongs.PERHAPS, priced
            return Belongs.YES, priced
        if word == "mil" or (word == "k" and not found["gap"]):
            return Belongs.YES, (start, last)
        is_short = end - start <= 5 and not text[start - 1 : start].isalpha()
        return Belongs.PERHAPS if is_short else Belongs.NO, (start, last)

    def _end_of_terms(self, scale: re.Match[str]) -> int:
        """Follow "1億2000万" or "2 lakh 50 thousand" from its first scale to its end."""
        text, end = self._text, scale.end()
        power = max(powers_of(scale["word"], self._locale), default=0)
        is_joined = bool(re.match(EAST_ASIAN, scale["word"]))
        while end - scale.end() < MAX_LENGTH:
            digits = _DIGITS.match(text, end + text.startswith(" ", end))
            more = _SCALE.match(text, digits.end() if digits else end)
            if more and "\n" not in more[0] and is_always_a_scale(more["word"], self._locale):
                following = max(powers_of(more["word"], self._locale))
                if digits and following >= power and not (is_joined and digits.start() == end):
                    break
                end, power = more.end(), following
            elif (
                digits and is_joined and (digits.start() == end or text[digits.end() :][:1] == "원")
            ):
                return digits.end()
            else:
                break
        return end

    def _telling_currency(self, span: Span) -> Extension:
        """Include a currency in the span where it changes the reading, as in "Rp 15.000"."""
        written = self._text[slice(*span)]
        if self._text[span[0] - 1 : span[0]] != "." and not re.search(r"\A\.|[.,]\d{3}\Z", written):
            return Belongs.NO, span
        priced = with_currency(self._text, span)
        differs = self._values(priced) not in (self._values(span), set())
        return Belongs.YES if differs else Belongs.NO, priced
