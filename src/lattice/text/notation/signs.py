"""Finds the sign of a number in running text, where dashes and brackets are also punctuation."""

import re
from functools import cached_property

from lattice.text.notation.adjacent import (
    NUMBER_LAST,
    NUMBER_NEXT,
    REACH,
    SPACE,
    TELLING,
    Belongs,
    Extension,
    precedes,
    with_currency,
)
from lattice.text.notation.conventions import (
    EAST_ASIAN,
)
from lattice.text.notation.currencies import currency_after, currency_before
from lattice.text.notation.numbers import (
    LEDGER_MARKS,
    MINUS_WORDS,
    SWISS_CENTS,
)
from lattice.text.visible import Span
from lattice.util.patterns import lazy_pattern

_WORD_NEXT = lazy_pattern(r"\.?[^\S\n]?[^\W\d]")
_MINUS_WORD = f"(?:{'|'.join(MINUS_WORDS)})"
_LEDGER_MARK = "|".join(LEDGER_MARKS)
_DASH = lazy_pattern(rf"(?P<mark>\(-\)|[-−▲△]|\./\.|—|\b{_MINUS_WORD})(?P<gap>{SPACE}?)\Z")
# Accounts set a currency, with its minus, or a closing bracket in a column of its own.
_SIGN_IN_A_CELL = lazy_pattern(r"(?:^|(?<=\| ))[-−](?:[A-Z]{0,2}[$€£¥₹]|[A-Z]{3}) \| \Z", re.M)
_CLOSING = lazy_pattern(r"(?: \| )?\)")
_ANY_SIGN = lazy_pattern(rf"[-−▲△—(]|\./\.|{_MINUS_WORD}|(?:{_LEDGER_MARK})\b")
_MAY_BE_NEGATIVE = lazy_pattern(
    r"(?i)(?:discount|refund|credit|balance|rounding|rabatt|gutschrift|saldo|remise|avoir|korting"
    r"|descuento|sconto) \Z"
)
_DASHED_AMOUNT = lazy_pattern(r"(?m)(?P<dash> - )?(?<![\d.,])[\d.,]*\d[.,]\d\d\b[^\d\n]{0,4}$")
_COLUMN_BEFORE = lazy_pattern(r"(?:[:=|\t] ?|[^\s]  +|   )\Z")
_COLUMN_AFTER = lazy_pattern(r"[^\S\n]{0,2}(?:\n|\Z|\||[-($€£]{0,2}\d)|\t|  ")
_LINE_END = lazy_pattern(r"[^\S\n]{0,2}(?:\n|\Z|\|)|\t|  ")
_TRAILING_MARK = lazy_pattern(
    rf"(?P<gap>{SPACE}?)(?:(?P<dash>[-−])(?![-\d])|(?P<ledger>{_LEDGER_MARK})(?![\w/-]))"
)


class Signs:
    """The signs of one text, which is in plain forms."""

    def __init__(self, text: str) -> None:
        self._text = text

    def of(self, span: Span) -> Extension:
        """Return a number's span with its sign, and whether that is its own."""
        if not _ANY_SIGN.search(self._text, max(0, span[0] - REACH), span[1] + REACH):
            return Belongs.NO, span
        priced = with_currency(self._text, span)
        for find in (self._leading_sign, self._brackets, self._trailing_sign):
            if (found := find(span, priced))[0] is not Belongs.NO:
                return found
        return Belongs.NO, span

    def _leading_sign(self, span: Span, priced: Span) -> Extension:
        text = self._text
        if apart := precedes(_SIGN_IN_A_CELL, text, span[0]):
            return Belongs.YES, (apart.start(), span[1])
        if not (dash := precedes(_DASH, text, priced[0])):
            return Belongs.NO, span
        at, signed = dash.start(), (dash.start(), span[1])
        last = text[at - 1 : at] if at else "\n"
        is_amount = priced != span or bool(TELLING.search(text, *span))
        currency = currency_before(text, at)
        if precedes(NUMBER_LAST, text, at if currency is None else currency) and (
            dash["gap"] or not last.isspace()
        ):
            return Belongs.NO, span  # A range or a subtraction.
        if dash["mark"] in "▲△":  # Outside Japan's accounts, it may point at a rise.
            return Belongs.YES if self._is_east_asian else Belongs.PERHAPS, signed
        if dash["mark"].isalpha():  # In "the total minus 20", nothing is negative.
            return Belongs.PERHAPS, signed
        if dash["mark"] == "—":  # OCR takes a minus for this dash, which else parts a sentence.
            is_last = is_amount and _LINE_END.match(text, priced[1])
            return Belongs.UNKNOWN if is_last and not dash["gap"] else Belongs.NO, signed
        if dash["mark"] != "-":
            return Belongs.YES, signed
        if currency is not None:
            if SWISS_CENTS.match(text, currency):
                return Belongs.NO, span
            if dash["gap"] and last.isspace():
                return Belongs.PERHAPS, signed
            return Belongs.YES if is_amount or not last.isalpha() else Belongs.NO, signed
        if dash["gap"]:
            is_in_a_column = last != ":" and precedes(_COLUMN_BEFORE, text, at)
            if is_in_a_column and _COLUMN_AFTER.match(text, priced[1]):
                return Belongs.PERHAPS, signed
            is_open = is_amount and self._may_be_a_minus(at, span, priced)
            return Belongs.UNKNOWN if is_open else Belongs.NO, signed
        if re.match(EAST_ASIAN, last):
            return Belongs.YES if is_amount else Belongs.PERHAPS, signed
        if last.isalpha() or last in ")%.":
            return Belongs.PERHAPS if is_amount else Belongs.NO, signed
        return Belongs.NO if last in "-_/" else Belongs.YES, signed

    def _may_be_a_minus(self, at: int, span: Span, priced: Span) -> bool:
        """Say whether a spaced dash after a caption, as in "Total - 84.20", may be a sign."""
        text = self._text
        if not text[max(0, at - 2) : at].strip() or text[at - 1] != " ":
            return False
        if precedes(_MAY_BE_NEGATIVE, text, at):
            return True
        is_bare = priced[0] == span[0] and _LINE_END.match(text, priced[1])
        return bool(is_bare) and not self._lists_with_dashes

    def _brackets(self, span: Span, priced: Span) -> Extension:
        """Decide if brackets make a negative, as in accounts, or an aside, as in a sentence."""
        text, (start, end) = self._text, priced
        if text[start - 1 : start] != "(" or not (closing := _CLOSING.match(text, end)):
            return Belongs.NO, span
        bracketed = (start - 1, closing.end())
        outer = with_currency(text, bracketed)
        if outer[0] < bracketed[0]:
            return Belongs.PERHAPS, bracketed
        if priced != span or TELLING.search(text, *span):
            is_in_a_column = precedes(_COLUMN_BEFORE, text, start - 1) or _COLUMN_AFTER.match(
                text, outer[1]
            )
        else:
            is_plain = re.fullmatch(r"[1-9]\d\d?(?:\.\d)?", text[start:end])
            is_in_a_column = _LINE_END.match(text, outer[1]) if is_plain else None
        return Belongs.PERHAPS if is_in_a_column else Belongs.NO, bracketed

    def _trailing_sign(self, span: Span, priced: Span) -> Extension:
        text = self._text
        if not (mark := _TRAILING_MARK.match(text, priced[1])):
            return Belongs.NO, span
        signed = (span[0], mark.end())
        is_amount = priced != span or bool(TELLING.search(text, *span))
        is_last = _LINE_END.match(text, mark.end())
        if mark["ledger"] == "S":  # German statements mark a debit so; elsewhere it is a tax class.
            is_debit = is_last and re.search(r",\d\d\Z", text[slice(*span)])
            return Belongs.PERHAPS if is_debit else Belongs.NO, signed
        if mark["ledger"]:
            is_a_title = mark["ledger"] in ("Dr", "dr") and _WORD_NEXT.match(text, mark.end())
            is_mark = (is_amount or mark["ledger"] in ("Cr", "cr")) and not is_a_title
            return Belongs.PERHAPS if is_mark else Belongs.NO, signed
        if text[priced[0]] == "¥":
            return Belongs.NO, span
        if mark["gap"]:
            return Belongs.PERHAPS if is_amount and is_last else Belongs.NO, signed
        currency = currency_after(text, mark.end())
        if currency is not None and not NUMBER_NEXT.match(text, currency):
            return Belongs.YES, signed
        if not is_amount or text[mark.end() : mark.end() + 1].strip(" \t\r\n|.,;)"):
            return Belongs.PERHAPS if is_last else Belongs.NO, signed
        return Belongs.YES if is_last else Belongs.PERHAPS, signed

    @cached_property
    def _lists_with_dashes(self) -> bool:
        """Say whether several lines end in an amount, and every one has a dash before it."""
        dashes = [each["dash"] for each in _DASHED_AMOUNT.finditer(self._text)]
        return len(dashes) > 1 and all(dashes)

    @cached_property
    def _is_east_asian(self) -> bool:
        return bool(re.search(EAST_ASIAN, self._text))
