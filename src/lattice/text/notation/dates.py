"""Written dates: reading one, and finding those in a text. A date needs its year."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from lattice.text.notation.conventions import Habits, Span, conventions_of, settle

_MAX_LENGTH = 100
_LAST_SHORT_YEAR = 68  # As in POSIX: 68 is 2068, and 69 is 1969.
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"

_GAP = r"[\s,./-]{0,4}"
_JOIN = rf"{_GAP}(?:(?:day\sof|of|del?)\s)?"
_DAY = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th|er|º|°)?"
_YEAR = r"['’]?(?P<year>\d{4}|\d\d(?!:))"
_START = r"(?<![\dA-Za-z])(?<!\d[./])"
_END = r"(?!\d|[./]\d)"


@dataclass(frozen=True, slots=True)
class _Calendar:
    """The names and forms of dates in English and one locale."""

    months: dict[str, int]
    weekdays: dict[str, int]
    weekday: re.Pattern[str]
    forms: tuple[re.Pattern[str], ...]


def read_date(
    text: str, locale: str | None = None, habits: Habits = Habits.NONE
) -> tuple[date, ...]:
    """Every plausible reading of the whole text as a date."""
    # Nobody who writes a decimal comma and dotted dates puts the month first.
    dotted = Habits.DAY_FIRST if "." in text and Habits.DECIMAL_COMMA in habits else Habits.NONE
    return settle(_readings(text, locale), conventions_of(locale).habits, habits, dotted)


def find_dates(text: str, locale: str | None = None) -> list[Span]:
    """The whole dates in a text, in order, without their weekdays."""
    found = (each for form in _calendar(locale).forms for each in form.finditer(text))
    spans: list[Span] = []
    for start, end in sorted(each.span() for each in found if _readings(each[0], locale)):
        if spans and start < spans[-1][1]:  # "12 March 3, 2025" also holds "12 March 3".
            spans[-1] = max(spans[-1], (start, end), key=lambda span: span[1] - span[0])
        else:
            spans.append((start, end))
    return spans


def date_habits(text: str) -> Habits:
    habits = Habits.NONE
    for start, end in find_dates(text):
        if len(readings := _readings(text[start:end], None)) == 1:
            habits |= next(iter(readings))
    return habits


def _readings(text: str, locale: str | None) -> dict[Habits, date]:
    if len(text) > _MAX_LENGTH:
        return {}
    calendar, text = _calendar(locale), " ".join(text.lower().split()).removesuffix(".")
    if re.fullmatch(r"(19|20)\d{6}", text):
        return _dates({Habits.NONE: (text[:4], text[4:6], text[6:])})
    if readings := _without_weekday(text, locale):
        return readings
    if not (lead := calendar.weekday.match(text)):
        return {}
    readings = _without_weekday(text[lead.end() :], locale)
    weekday = calendar.weekdays.get(lead["weekday"])
    return {habit: day for habit, day in readings.items() if day.weekday() == weekday} or readings


def _without_weekday(text: str, locale: str | None) -> dict[Habits, date]:
    calendar = _calendar(locale)
    found = next(filter(None, (form.fullmatch(text) for form in calendar.forms)), None)
    if not found:
        return {}
    if "month" in found.re.groupindex:
        month = str(calendar.months.get(found["month"], found["month"]))
        return _dates({Habits.NONE: (found["year"], month, found["day"])})
    first, second, last = found["first"], found["second"], found["year"]
    orders = {Habits.DAY_FIRST: (last, second, first), Habits.MONTH_FIRST: (last, first, second)}
    if len(first) == len(last) == 2 and Habits.YEAR_FIRST in conventions_of(locale).habits:
        orders[Habits.YEAR_FIRST] = (first, second, last)
    return _dates(orders)


def _dates(orders: dict[Habits, tuple[str, str, str]]) -> dict[Habits, date]:
    dates = {}
    for habit, (year, month, day) in orders.items():
        century = 0 if len(year) == 4 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
        with suppress(ValueError):
            dates[habit] = date(century + int(year), int(month), int(day))
    return dates


@lru_cache(maxsize=64)
def _calendar(locale: str | None) -> _Calendar:
    local = conventions_of(locale)
    months = _english(_MONTHS, 1) | {"sept": 9} | local.months
    weekdays = _english(_WEEKDAYS, 0) | {"tues": 1, "thur": 3, "thurs": 3} | local.weekdays
    month = rf"(?P<month>{_any_of(months)})(?![^\W\d])"
    forms = (
        r"(?P<year>\d{4})(?P<by>[-/]|\. ?)(?P<month>\d\d?)(?P=by)(?P<day>\d\d?)",
        r"(?P<year>\d{4}) ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日일]",
        rf"(?P<first>\d\d?)(?P<by>[-/]|\. ?| / )(?P<second>\d\d?)(?P=by){_YEAR}",
        rf"{_DAY}{_JOIN}{month}{_JOIN}{_YEAR}",
        rf"{month}{_GAP}(?:the\s)?{_DAY}{_GAP}{_YEAR}",
        rf"(?P<year>\d{{4}})[-/. ] ?{month}[-/. ] ?{_DAY}",
    )
    return _Calendar(
        months,
        weekdays,
        re.compile(rf"(?:(?P<weekday>{_any_of(weekdays)})[., ]+)?(?:the |den |le )?"),
        tuple(re.compile(f"{_START}{form}{_END}", re.IGNORECASE) for form in forms),
    )


def _english(names: str, first: int) -> dict[str, int]:
    numbered = enumerate(names.split(), first)
    return {form: number for number, name in numbered for form in (name, name[:3])}


def _any_of(names: dict[str, int]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
