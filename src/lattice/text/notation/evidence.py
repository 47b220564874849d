"""Infers how a document or a cell writes numbers and dates, from its unambiguous ones.

Only amounts and dates count. A time, a version or a sort code has their shapes, and shows nothing.
"""

import re

from lattice.text.notation.adjacent import with_currency
from lattice.text.notation.conventions import EAST_ASIAN, Habits, plain_forms
from lattice.text.notation.currencies import usual_decimals
from lattice.text.notation.dates import caption_before, date_readings, find_dates
from lattice.text.notation.number_search import Search
from lattice.text.notation.numbers import COMMA_GROUPED, currency_of, number_readings
from lattice.text.visible import visible
from lattice.util.patterns import lazy_pattern

_CENTS = lazy_pattern(r"\d[.,]\d\d(?!\d)")
_GROUPED = lazy_pattern(r"\d[.,' ]\d{3}[.,]\d|\d,\d\d,\d{3}")
_IP_ADDRESS = lazy_pattern(r"(?:[12]\d\d\.){3}[12]\d\d")
_THREE_DECIMALS = lazy_pattern(r"\D*[1-9]\d{0,2}\.\d{3}\D*")
_TIME_OR_DAY = lazy_pattern(r"(?:[01]?\d|2[0-4])\.[0-5]\d|[23]\d\.(?:0\d|1[0-2])")
_LABEL = lazy_pattern(
    r"(?i)(?:\b(?:v|ver|version|release|build|section|clause|art|no|nr|abschnitt|ziffer|punkt"
    r"|um|ab|bis|kl|klo|om|ore|godz)|§)\W{0,3}\Z"
)
_AFTER_A_TIME = lazy_pattern(r"(?i) ?(?:uhr|uur|h|hrs|[ap]\.?m)\b|\. ?[a-zäöü]| ?- ?\d")
_TIME_NEXT = lazy_pattern(r",?\s+\d\d?:\d\d")
_SHORT_YEAR = lazy_pattern(r"\d\d?[-.] ?\d\d?[-.] ?\d\d")
_BY_CONTENT = {
    Habits.COMMA_GROUPS: COMMA_GROUPED,
    Habits.DOTTED_DAY_FIRST: re.compile(r"€|\b(?:EUR|CHF)\b"),
    # Where these are paid, a short year never comes first. With Canada's dollars, it may.
    Habits.YEAR_LAST: re.compile(r"[€£₹]|\b(?:EUR|GBP|CHF|INR|MYR|RM|Rs)(?![A-Za-z])"),
    Habits.MAYBE_YEAR_FIRST: re.compile(rf"{EAST_ASIAN}|[¥₩]"),
    Habits.BUDDHIST_YEARS: re.compile(r"[\u0e01-\u0e4e]"),
}


def habits_in(text: str) -> Habits:
    """Return the conventions that a document or a cell shows. Combine several with `|`."""
    text = plain_forms(visible(text).text)
    habits = Habits.NONE
    for habit, pattern in _BY_CONTENT.items():
        habits |= habit if pattern.search(text) else Habits.NONE
    if number_readings(text):
        return habits | _shown_by_number(text)
    if date_readings(text, None, habits):
        return habits | _shown_by_date(text, habits)
    return habits | _shown_by_amounts(text) | _shown_by_dates(text, habits)


def _shown_by_number(written: str) -> Habits:
    marks = {habit for habit, _ in number_readings(written)}
    if len(marks) == 1:
        return marks.pop()
    codes = currency_of(written) if _THREE_DECIMALS.fullmatch(written) else None
    return Habits.DOTTED_MONEY if codes and usual_decimals(codes) < 3 else Habits.NONE


def _shown_by_amounts(text: str) -> Habits:
    habits = Habits.NONE
    for span, rival in Search(text, None).numerals():
        written = text[slice(*span)]
        if rival or not re.search("[.,]", written) or _IP_ADDRESS.fullmatch(written):
            continue
        priced = text[slice(*with_currency(text, span))]
        if _GROUPED.search(written) or currency_of(priced):
            habits |= _shown_by_number(priced)
        elif _CENTS.search(written) and not _LABEL.search(caption_before(text, span[0])):
            if not _TIME_OR_DAY.fullmatch(written):
                habits |= _shown_by_number(written)
            elif not _AFTER_A_TIME.match(text, span[1]):
                habits |= Habits.COMMA_GROUPS  # Too little to make a fraction of "1.250".
    return habits


def _shown_by_dates(text: str, known: Habits) -> Habits:
    habits = Habits.NONE
    for start, end in find_dates(text):
        if not _SHORT_YEAR.fullmatch(text, start, end) or _TIME_NEXT.match(text, end):
            habits |= _shown_by_date(text[start:end], known)
    return habits


def _shown_by_date(written: str, known: Habits) -> Habits:
    orders = {order for order, _ in date_readings(written, None, known)}
    return orders.pop() if len(orders) == 1 else Habits.NONE
