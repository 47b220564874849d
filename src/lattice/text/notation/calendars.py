"""Turns the years of other calendars, and years of two digits, into Gregorian ones."""

from contextlib import suppress
from datetime import date, timedelta

from lattice.text.notation.conventions import Habits

YEAR_BEFORE_ERA = {
    **dict.fromkeys(("令和", "r"), 2018),
    **dict.fromkeys(("平成", "h"), 1988),
    **dict.fromkeys(("昭和", "s"), 1925),
    **dict.fromkeys(("民國", "民国"), 1911),
}

_LAST_SHORT_YEAR = 49
_BUDDHIST_OFFSET = 543
_BUDDHIST_YEARS = range(2443, 2700)
_SHORT_BUDDHIST_YEARS = range(43, 90)
_HIJRI_YEARS = range(1300, 1500)
_FIRST_NEPALI_YEAR = 2050
_NOWRUZ_1403 = date(2024, 3, 20)


def gregorian(year: str, month: int, day: int, language: str, habits: Habits) -> list[date]:
    """Return the days that these figures may name: none if the calendar is not known."""
    number = int(year)
    if number in _HIJRI_YEARS:  # The lunar calendar's months begin by sight, so it is not read.
        return _solar_hijri(number, month, day) if language == "fa" else []
    if language == "ne" and number >= _FIRST_NEPALI_YEAR:
        return []
    is_thai = Habits.BUDDHIST_YEARS in habits
    if len(year) > 2:
        years = [number - _BUDDHIST_OFFSET] if number in _BUDDHIST_YEARS else []
        years += [] if years and is_thai else [number]
    elif is_thai and number in _SHORT_BUDDHIST_YEARS:
        years = [2500 + number - _BUDDHIST_OFFSET]
    else:
        last = date.today().year % 100 if Habits.PAST in habits else _LAST_SHORT_YEAR
        years = [number + (2000 if number <= last else 1900)]
    days = []
    for each in years:
        with suppress(ValueError):
            days.append(date(each, month, day))
    return days


def _solar_hijri(year: int, month: int, day: int) -> list[date]:
    """Convert a Solar Hijri date. Six months have 31 days, and 8 years in 33 are leap years."""

    def days_before(year: int) -> int:
        return 365 * year + (8 * year + 21) // 33

    into_year = 30 * (month - 1) + min(month - 1, 6) + day - 1
    is_a_day = 1 <= month <= 12 and 1 <= day <= (31 if month <= 6 else 30)
    if not is_a_day or days_before(year) + into_year >= days_before(year + 1):
        return []
    return [_NOWRUZ_1403 + timedelta(days_before(year) - days_before(1403) + into_year)]
