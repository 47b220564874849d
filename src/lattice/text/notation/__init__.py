"""Numbers and dates as people write them.

A reader returns every plausible reading of a text: none if it is not a number or date, several if
it is ambiguous. Three things settle an ambiguity, in this order: the text itself ("1.234,50" can
be read one way only), a locale, and the habits that the surrounding document or column shows.
"""

from lattice.text.notation.conventions import Habits, is_locale
from lattice.text.notation.dates import date_habits, find_dates, read_date
from lattice.text.notation.numbers import find_numbers, number_habits, read_number

__all__ = [
    "Habits",
    "find_dates",
    "find_numbers",
    "habits_in",
    "is_locale",
    "read_date",
    "read_number",
]


def habits_in(text: str) -> Habits:
    """The conventions that a document or cell shows unambiguously. Combine several with `|`."""
    return number_habits(text) | date_habits(text)
