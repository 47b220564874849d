"""Finds the whole numbers of a running text: each with its groups, its scale and its sign.

The same marks serve other ends. A space parts a quantity from a price, a dash or a bracket is
punctuation, and `m` is a unit. Where the text does not say which is meant, both the longer and the
shorter number are found, and the shorter one names the longer as its rival.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from lattice.text.notation.conventions import (
    EAST_ASIAN,
    MAX_LENGTH,
    THIN_SPACE,
    conventions_of,
    plain_forms,
)
from lattice.text.notation.currencies import currency_after, currency_before
from lattice.text.notation.fragments import unreadable_numbers
from lattice.text.notation.numbers import (
    COMMA_GROUPED,
    LEDGER_MARKS,
    MINUS_WORDS,
    NUMBER_WORDS,
    SWISS_CENTS,
    number_readings,
)
from lattice.text.notation.scales import SCALE, is_always_a_scale, joined_power, powers_of
from lattice.text.visible import Span, visible

_SPACE = rf"[ {THIN_SPACE}]"
_DIGITS = re.compile(
    rf"(?:(?<![\d:/])[1-9]\d{{0,2}}(?:[ {THIN_SPACE}']\d{{3}}(?![\d/:%]|[.,]\d{{3}}[.,]))+"
    r"|\d+|(?<![\w.])\.\d+)(?:[.,]\d+)*+(?:[eE][-+]\d\d?\b| ?[½¼¾]|€\d\d(?![\d.,]*\d))?"
)
_TELLING = re.compile(r"\d[.,]\d\d\Z|\d[.,' ]\d{3}")
_GROUPED_BY_A_MARK = re.compile(r"\d(?:,\d{3}\.|\.\d{3},)\d\d(?!\d)")
_COUNT_CAPTION = re.compile(r"(?i)\b(?:qty|quantity|items?|menge|anzahl|qté|no|nr|pos)\W{0,5}\Z")
_SCALE = re.compile(rf"(?P<gap>\s{{1,3}}|-(?=[a-z]{{4}}))?(?P<word>[kKMT]d?[€$£]|{SCALE})")
_IN_A_CODE = re.compile(r"\d|/[a-z]\b")
_NUMBER_NEXT = re.compile(r"[^\S\n]?-?\d")
_NUMBER_LAST = re.compile(r"\d[^\S\n]?\Z")
_WORD_NEXT = re.compile(r"\.?[^\S\n]?[^\W\d]")
_MINUS_WORD = f"(?:{'|'.join(MINUS_WORDS)})"
_LEDGER_MARK = "|".join(LEDGER_MARKS)
_DASH = re.compile(rf"(?P<mark>\(-\)|[-−▲△]|\./\.|—|\b{_MINUS_WORD})(?P<gap>{_SPACE}?)\Z")
# Accounts set a currency, with its minus, or a closing bracket in a column of its own.
_SIGN_IN_A_CELL = re.compile(r"(?:^|(?<=\| ))[-−](?:[A-Z]{0,2}[$€£¥₹]|[A-Z]{3}) \| \Z", re.M)
_CLOSING = re.compile(r"(?: \| )?\)")
_ANY_SIGN = re.compile(rf"[-−▲△—(]|\./\.|{_MINUS_WORD}|(?:{_LEDGER_MARK})\b")
_MAY_BE_NEGATIVE = re.compile(
    r"(?i)(?:discount|refund|credit|balance|rounding|rabatt|gutschrift|saldo|remise|avoir|korting"
    r"|descuento|sconto) \Z"
)
_DASHED_AMOUNT = re.compile(r"(?m)(?P<dash> - )?(?<![\d.,])[\d.,]*\d[.,]\d\d\b[^\d\n]{0,4}$")
_COLUMN_BEFORE = re.compile(r"(?:[:=|\t] ?|[^\s]  +|   )\Z")
_COLUMN_AFTER = re.compile(r"[^\S\n]{0,2}(?:\n|\Z|\||[-($€£]{0,2}\d)|\t|  ")
_LINE_END = re.compile(r"[^\S\n]{0,2}(?:\n|\Z|\|)|\t|  ")
_TRAILING_MARK = re.compile(
    rf"(?P<gap>{_SPACE}?)(?:(?P<dash>[-−])(?![-\d])|(?P<ledger>{_LEDGER_MARK})(?![\w/-]))"
)
# A whole run of number words is matched, so that "two hundred" does not pass for "two".
_SCALE_IN_WORDS = "(?:hundred|thousand|million|billion|trillion|lakhs?|crores?|dozen|grand)"
_WORD = rf"(?:{_SCALE_IN_WORDS}(?: and)?|{'|'.join(NUMBER_WORDS)})\b"
_NEXT_WORD = (
    rf"(?:[- ]| point | (?:dollars?|pounds?|euros?|rupees?),?(?: and)? ){_WORD}"
    rf"|\s+{_SCALE_IN_WORDS}\b|(?:(?<=hundred)|(?<=thousand)|(?<=illion)|(?<= and)),?\s+{_WORD}"
    r"| (?:k|mil|mio|mn|bn|millions|and a (?:half|quarter)|and \d\d/100)\b"
    r"|[- ](?:half|(?:third|quarter|fifth|tenth)s?)\b"
)
_IN_WORDS = re.compile(rf"\b(?=[bcdefghlmnostz]){_WORD}(?:{_NEXT_WORD})*", re.IGNORECASE)
_REACH = 16
_NEIGHBOURS = 4


class Numeral(NamedTuple):
    """One number of a text."""

    span: Span
    rival: Span | None = None
    """A longer number that this one may be only a part of."""


class _Belongs(Enum):
    """Whether a mark or a word beside some digits is part of their number."""

    NO = auto()
    PERHAPS = auto()
    """A quote of the whole says that it is."""
    UNKNOWN = auto()
    """No quote says which."""
    YES = auto()


_Extension: TypeAlias = tuple[_Belongs, Span]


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


def with_currency(text: str, span: Span) -> Span:
    """Widen a number's span by its currency. One between two numbers goes with the nearer."""
    start, end = span
    before = currency_before(text, start)
    if before is not None and not (
        text[start - 1].isspace() and _precedes(_NUMBER_LAST, text, before) and not _pair(text, end)
    ):
        return before, end
    after = currency_after(text, end)
    if after is None or (
        _NUMBER_NEXT.match(text, after) and not re.search(r"[.,]", text[start:end])
    ):
        return span
    return start, after


def _pair(text: str, end: int) -> bool:
    """Whether a number has cents and no currency after it, so that the one before is its own."""
    return bool(re.fullmatch(r"\.\d\d", text[end - 3 : end])) and currency_after(text, end) is None


def _precedes(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str] | None:
    return pattern.search(text, max(0, at - _REACH), at)


class Search:
    """The search of one text, which is in plain forms."""

    def __init__(self, text: str, locale: str | None) -> None:
        self._text = text
        self._locale = locale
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
        grouped = self._is_grouped(index) if re.search(r" \d", written) else _Belongs.YES
        if grouped is not _Belongs.NO:
            yield Numeral(run)
        if grouped is not _Belongs.YES:
            gap = start + written.index(" ")
            for part in ((start, gap), (gap + 1, end)):
                yield Numeral(part, run if grouped is _Belongs.PERHAPS else None)

    def _is_grouped(self, index: int) -> _Belongs:
        """Decide whether "2 150.00" is one number, or a quantity and a price."""
        text, (start, end) = self._text, self._runs[index]
        tail = text[start:end].partition(" ")[2]
        if with_currency(text, (start, end))[0] < start:
            return _Belongs.YES
        if re.match(r"[A-Za-z][-#]?\Z|.#|.[A-Za-z]", text[max(0, start - 2) : start].rjust(2)):
            return _Belongs.NO  # The head ends a code, as in "A4 120.00".
        if tail[0] == "0":
            return _Belongs.YES
        if self._is_multiplied(index) or _precedes(_COUNT_CAPTION, text, start):
            return _Belongs.NO
        group = conventions_of(self._locale).group
        if group == " " or " " in tail or self._is_product(index):
            return _Belongs.YES
        has_point = "." in tail
        if (has_point and tail in self._standing_alone) or self._groups_by_a_mark:
            return _Belongs.NO
        is_in_a_row = has_point and _NUMBER_NEXT.match(text, end)
        if is_in_a_row or (has_point and (group == "," or self._has_dollars)):
            return _Belongs.PERHAPS if currency_after(text, end) else _Belongs.NO
        return _Belongs.PERHAPS

    def _is_multiplied(self, index: int) -> bool:
        """Whether a later number of the line is the run's first group times the rest."""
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
    def _lists_with_dashes(self) -> bool:
        """Whether several lines end in an amount, and every one has a dash before it."""
        dashes = [each["dash"] for each in _DASHED_AMOUNT.finditer(self._text)]
        return len(dashes) > 1 and all(dashes)

    @cached_property
    def _has_dollars(self) -> bool:
        return bool(COMMA_GROUPED.search(self._text))

    @cached_property
    def _is_east_asian(self) -> bool:
        return bool(re.search(EAST_ASIAN, self._text))

    def _extended(self, numeral: Numeral) -> Iterator[Numeral]:
        """Yield the number with its scale and sign, and without those that may not be its own."""
        span, rival = numeral
        for extend in (self._scale, self._telling_currency, self._sign):
            belongs, longer = extend(span)
            if belongs is _Belongs.PERHAPS and self._values(longer):
                yield Numeral(span, longer)
                span = longer
            elif belongs is _Belongs.UNKNOWN and self._values(longer):
                rival = longer
            elif belongs is _Belongs.YES:
                span = longer
        yield Numeral(span, rival)

    def _scale(self, span: Span) -> _Extension:
        text, (start, end) = self._text, span
        found = _SCALE.match(text, end)
        if not found:
            return _Belongs.NO, span
        word = found["word"]
        is_far = found["gap"] not in (None, " ", THIN_SPACE, "-")
        if joined_power(word) is not None or is_always_a_scale(word, self._locale):
            # A capital may begin the next line or cell, where a small letter goes on from this.
            is_apart = is_far and not word.islower()
            return _Belongs.PERHAPS if is_apart else _Belongs.YES, (
                start,
                self._end_of_terms(found),
            )
        if is_far or not powers_of(word, self._locale) or _IN_A_CODE.match(text, found.end()):
            return _Belongs.NO, span
        last = self._end_of_terms(found)
        past_dot = last + text.startswith(". ", last)
        priced = with_currency(text, (start, past_dot))
        priced = priced if priced[1] > past_dot else (priced[0], last)
        has_cents = re.search(r"[.,]\d\d\Z", text[start:end])
        if priced != (start, last):
            if found["gap"] and has_cents and len(word) == 1:  # "€ 2,99 B" has a tax class.
                return _Belongs.NO if word.isupper() else _Belongs.PERHAPS, priced
            return _Belongs.YES, priced
        if word == "mil" or (word == "k" and not found["gap"]):
            return _Belongs.YES, (start, last)
        is_short = end - start <= 5 and not text[start - 1 : start].isalpha()
        return _Belongs.PERHAPS if is_short else _Belongs.NO, (start, last)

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

    def _telling_currency(self, span: Span) -> _Extension:
        """A currency belongs to the span where it changes the reading, as in "Rp 15.000"."""
        written = self._text[slice(*span)]
        if self._text[span[0] - 1 : span[0]] != "." and not re.search(r"\A\.|[.,]\d{3}\Z", written):
            return _Belongs.NO, span
        priced = with_currency(self._text, span)
        differs = self._values(priced) not in (self._values(span), set())
        return _Belongs.YES if differs else _Belongs.NO, priced

    def _sign(self, span: Span) -> _Extension:
        if not _ANY_SIGN.search(self._text, max(0, span[0] - _REACH), span[1] + _REACH):
            return _Belongs.NO, span
        priced = with_currency(self._text, span)
        for find in (self._leading_sign, self._brackets, self._trailing_sign):
            if (found := find(span, priced))[0] is not _Belongs.NO:
                return found
        return _Belongs.NO, span

    def _leading_sign(self, span: Span, priced: Span) -> _Extension:
        text = self._text
        if apart := _precedes(_SIGN_IN_A_CELL, text, span[0]):
            return _Belongs.YES, (apart.start(), span[1])
        if not (dash := _precedes(_DASH, text, priced[0])):
            return _Belongs.NO, span
        at, signed = dash.start(), (dash.start(), span[1])
        last = text[at - 1 : at] if at else "\n"
        is_amount = priced != span or bool(_TELLING.search(text, *span))
        currency = currency_before(text, at)
        if _precedes(_NUMBER_LAST, text, at if currency is None else currency) and (
            dash["gap"] or not last.isspace()
        ):
            return _Belongs.NO, span  # A range or a subtraction.
        if dash["mark"] in "▲△":  # Outside Japan's accounts, it may point at a rise.
            return _Belongs.YES if self._is_east_asian else _Belongs.PERHAPS, signed
        if dash["mark"].isalpha():  # In "the total minus 20", nothing is negative.
            return _Belongs.PERHAPS, signed
        if dash["mark"] == "—":  # OCR takes a minus for this dash, which else parts a sentence.
            is_last = is_amount and _LINE_END.match(text, priced[1])
            return _Belongs.UNKNOWN if is_last and not dash["gap"] else _Belongs.NO, signed
        if dash["mark"] != "-":
            return _Belongs.YES, signed
        if currency is not None:
            if SWISS_CENTS.match(text, currency):
                return _Belongs.NO, span
            if dash["gap"] and last.isspace():
                return _Belongs.PERHAPS, signed
            return _Belongs.YES if is_amount or not last.isalpha() else _Belongs.NO, signed
        if dash["gap"]:
            is_in_a_column = last != ":" and _precedes(_COLUMN_BEFORE, text, at)
            if is_in_a_column and _COLUMN_AFTER.match(text, priced[1]):
                return _Belongs.PERHAPS, signed
            is_open = is_amount and self._may_be_a_minus(at, span, priced)
            return _Belongs.UNKNOWN if is_open else _Belongs.NO, signed
        if re.match(EAST_ASIAN, last):
            return _Belongs.YES if is_amount else _Belongs.PERHAPS, signed
        if last.isalpha() or last in ")%.":
            return _Belongs.PERHAPS if is_amount else _Belongs.NO, signed
        return _Belongs.NO if last in "-_/" else _Belongs.YES, signed

    def _may_be_a_minus(self, at: int, span: Span, priced: Span) -> bool:
        """Whether a spaced dash after a caption, as in "Total - 84.20", may be a sign."""
        text = self._text
        if not text[max(0, at - 2) : at].strip() or text[at - 1] != " ":
            return False
        if _precedes(_MAY_BE_NEGATIVE, text, at):
            return True
        is_bare = priced[0] == span[0] and _LINE_END.match(text, priced[1])
        return bool(is_bare) and not self._lists_with_dashes

    def _brackets(self, span: Span, priced: Span) -> _Extension:
        """Brackets make a negative in a column of accounts, and an aside in a sentence."""
        text, (start, end) = self._text, priced
        if text[start - 1 : start] != "(" or not (closing := _CLOSING.match(text, end)):
            return _Belongs.NO, span
        bracketed = (start - 1, closing.end())
        outer = with_currency(text, bracketed)
        if outer[0] < bracketed[0]:
            return _Belongs.PERHAPS, bracketed
        if priced != span or _TELLING.search(text, *span):
            is_in_a_column = _precedes(_COLUMN_BEFORE, text, start - 1) or _COLUMN_AFTER.match(
                text, outer[1]
            )
        else:
            is_plain = re.fullmatch(r"[1-9]\d\d?(?:\.\d)?", text[start:end])
            is_in_a_column = _LINE_END.match(text, outer[1]) if is_plain else None
        return _Belongs.PERHAPS if is_in_a_column else _Belongs.NO, bracketed

    def _trailing_sign(self, span: Span, priced: Span) -> _Extension:
        text = self._text
        if not (mark := _TRAILING_MARK.match(text, priced[1])):
            return _Belongs.NO, span
        signed = (span[0], mark.end())
        is_amount = priced != span or bool(_TELLING.search(text, *span))
        is_last = _LINE_END.match(text, mark.end())
        if mark["ledger"] == "S":  # German statements mark a debit so; elsewhere it is a tax class.
            is_debit = is_last and re.search(r",\d\d\Z", text[slice(*span)])
            return _Belongs.PERHAPS if is_debit else _Belongs.NO, signed
        if mark["ledger"]:
            is_a_title = mark["ledger"] in ("Dr", "dr") and _WORD_NEXT.match(text, mark.end())
            is_mark = (is_amount or mark["ledger"] in ("Cr", "cr")) and not is_a_title
            return _Belongs.PERHAPS if is_mark else _Belongs.NO, signed
        if text[priced[0]] == "¥":
            return _Belongs.NO, span
        if mark["gap"]:
            return _Belongs.PERHAPS if is_amount and is_last else _Belongs.NO, signed
        currency = currency_after(text, mark.end())
        if currency is not None and not _NUMBER_NEXT.match(text, currency):
            return _Belongs.YES, signed
        if not is_amount or text[mark.end() : mark.end() + 1].strip(" \t\r\n|.,;)"):
            return _Belongs.PERHAPS if is_last else _Belongs.NO, signed
        return _Belongs.YES if is_last else _Belongs.PERHAPS, signed
