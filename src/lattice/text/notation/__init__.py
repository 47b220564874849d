"""Numbers and dates as people write them.

A reader returns every plausible reading of a text: none if it is not a number or date, several if
it is ambiguous. Three things settle an ambiguity, in this order: the text itself ("1.234,50" can
be read one way only), a locale, and the habits that the surrounding document or column shows.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lattice.text.notation.conventions import Habits, conventions_of, is_locale
    from lattice.text.notation.dates import caption_before, caption_habits, find_dates, read_date
    from lattice.text.notation.evidence import habits_in
    from lattice.text.notation.number_search import Numeral, find_numbers, find_numerals
    from lattice.text.notation.numbers import currency_of, is_ambiguous, read_number
    from lattice.text.notation.regions import region_habits

__all__ = [
    "Habits",
    "Numeral",
    "caption_before",
    "caption_habits",
    "conventions_of",
    "currency_of",
    "find_dates",
    "find_numbers",
    "find_numerals",
    "habits_in",
    "is_ambiguous",
    "is_locale",
    "read_date",
    "read_number",
    "region_habits",
]

_MODULES = ("conventions", "numbers", "dates", "number_search", "evidence", "regions")


def __getattr__(name: str) -> object:
    """Load a module on first use, since its patterns are slow to compile."""
    for each in _MODULES if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{each}"), name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
