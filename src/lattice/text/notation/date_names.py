"""The names of months and weekdays in the common languages.

`date_names.json` holds them, so that no process has to load each language's locale. It is made from
the Unicode CLDR, by way of Babel: `REFRESH=1 pytest tests/notation/test_dates.py` writes it.
"""

import json
from functools import cache
from pathlib import Path

from lattice.text.notation.conventions import conventions_of, name_key

NAMES_FILE = Path(__file__).with_name("date_names.json")

# Abbreviations that people and older programs write, and the CLDR does not.
_OTHER_MONTHS = {"mrz": 3, "maerz": 3, "fev": 2, "juill": 7, "agt": 8, "ags": 8, "nop": 11}
_OTHER_WEEKDAYS = {"tues": 1, "thur": 3, "thurs": 3}


def months_named(name: str, locale: str | None) -> list[int]:
    """Return the months that a word may name. `listopad` is October or November, by language."""
    key = name_key(name).removeprefix("ב")  # Hebrew joins "in" to the name.
    if own := conventions_of(locale).months.get(key) or _OTHER_MONTHS.get(key):
        return [own]
    return _numbers_by_name("months").get(key, [])


def weekdays_named(name: str, locale: str | None) -> set[int]:
    """Return the weekdays that a word may name, with 0 for Monday."""
    key = name_key(name)
    if (own := conventions_of(locale).weekdays.get(key, _OTHER_WEEKDAYS.get(key))) is not None:
        return {own}
    return {number - 1 for number in _numbers_by_name("weekdays").get(key, [])}


@cache
def _numbers_by_name(unit: str) -> dict[str, list[int]]:
    numbers: dict[str, list[int]] = {}
    for number, names in enumerate(json.loads(NAMES_FILE.read_bytes())[unit], 1):
        for name in names.split(", "):
            numbers.setdefault(name, []).append(number)
    return numbers
