"""Looks up the months and weekdays that a word may name."""

from lattice.text.notation.conventions import conventions_of, name_key
from lattice.text.notation.vocabulary import vocabulary

# Abbreviations that people and older programs write, and Babel does not.
_OTHER_MONTHS = {"mrz": 3, "maerz": 3, "fev": 2, "juill": 7, "agt": 8, "ags": 8, "nop": 11}
_OTHER_WEEKDAYS = {"tues": 1, "thur": 3, "thurs": 3}


def months_named(name: str, locale: str | None) -> list[int]:
    """Return the months that a word may name. `listopad` is October or November, by language."""
    key = name_key(name).removeprefix("ב")  # Hebrew joins "in" to the name.
    if own := conventions_of(locale).months.get(key) or _OTHER_MONTHS.get(key):
        return [own]
    return vocabulary()["months"].get(key, [])


def weekdays_named(name: str, locale: str | None) -> set[int]:
    """Return the weekdays that a word may name, with 0 for Monday."""
    key = name_key(name)
    if (own := conventions_of(locale).weekdays.get(key, _OTHER_WEEKDAYS.get(key))) is not None:
        return {own}
    return set(vocabulary()["weekdays"].get(key, ()))
