"""Written dates: reading one, and finding those in a text. A date needs its year."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache

from lattice.text.notation.calendars import YEAR_BEFORE_ERA, gregorian
from lattice.text.notation.conventions import (
    EAST_ASIAN,
    LETTER,
    MAX_LENGTH,
    Habits,
    Readings,
    conventions_of,
    normalized,
    plain_forms,
    settle,
)
from lattice.text.notation.date_names import months_named, weekdays_named
from lattice.text.visible import Span, visible
from lattice.util.patterns import lazy_pattern

_GAP = r"[\s,./»-]{0,4}"
_JOIN = rf"{_GAP}(?:(?:day\sof|of|del?|d'|[คพ]\.ศ\.)\s?)??"
_DAY = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th|er|ste|de|e|\.?º|°|-?го|:[ae])??"
_YEAR = r"'?(?P<year>\d{4}|\d\d(?![:%]|,\d\d\b))"
_WORD = rf"(?:(?!{EAST_ASIAN}){LETTER})"
_NAME = (
    r"(?P<name>[\u0e01-\u0e4e]{1,3}\.[\u0e01-\u0e4e]\.|(?:تشرين|كانون) \w{5,6}"
    rf"|{_WORD}{{3,14}}+|ag|[\u0600-\u09ff]{{2}})"
)
_START = r"(?<![\dA-Za-z])(?<!\d[./])"
_END = r"(?!\d|[./]\d)"
_FORMS = (
    r"(?P<year>\d{4})(?P<by>[-/]|\. ?)(?P<month>\d\d?)(?P=by)(?P<day>\d\d?)",
    r"(?:(?P<era>令和|平成|昭和|民[國国]) ?(?P<count>\d{1,3}|元)|(?P<year>\d{4}|\d\d))"
    r" ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日일号]",
    r"(?P<era>令和|平成|昭和|民[國国]|(?-i:[RHS]))(?P<count>\d{1,3})"
    r"(?P<by>[./])(?P<month>\d\d?)(?P=by)(?P<day>\d\d?)",
    rf"(?P<first>\d\d?)(?P<by>[-/]|\. ?| / | - )(?P<second>\d\d?)(?P=by){_YEAR}",
    r"(?P<first>\d\d)(?P<by>/|\. ?)(?P<second>\d\d?)(?P=by)(?P<year>\d)",
    r"(?P<day>\d\d?)\s(?:th[aá]ng|thg)\s(?P<month>\d\d?),?\s(?:n[aă]m\s)?(?P<year>\d{4})",
    rf"{_DAY}{_JOIN}{_NAME}{_JOIN}{_YEAR}",
    rf"(?<!{_WORD}){_NAME}{_GAP}(?:the\s)?(?!\d\d?[.,]\d\d(?!\d)){_DAY}{_GAP}{_YEAR}",
    rf"(?P<year>\d{{4}})(?:\. gada| m\.)?[-/. ] ?{_NAME}\.?[-/ ]?{_DAY}",
    rf"(?P<year>\d{{4}})\. gada (?P<day>\d\d?)\. {_NAME}",
)
_LEAD = lazy_pattern(
    rf"(?:(?P<weekday>{_WORD}++(?:-feira)?)[., ]+)?(?:(?:the|den|der|le|el|d\.) )?"
)
_TAIL = lazy_pattern(r"(?:(?<=\d) ?(?:г|р|r|d|года|року|roku)| ?\(\w\))?\.?\Z")
_NOT_A_DATE = lazy_pattern(r"(?i)\b(?:sort[ -]?code|version|ver|v|release|build)\W{0,3}\Z")
# In "March 5, 15 people" and "1 maj 1500 kr", what looks like a year counts something else.
_COUNTED = lazy_pattern(
    r"(?<=\s\d\d) (?!(?:at|to|and|or|for|from|in|by|on|is|was|with|until|um|bis|und|et|au)\b)"
    r"[a-z]{2}|(?<=\s(?!19|20)\d{4}) ?(?:[€$£]|kr\b|[A-Z]{3}\b)"
)
_ISO = lazy_pattern(r"(?:19[0-9]|20[0-4])[0-9]-[0-9]{2}-[0-9]{2}")
_BIRTH = lazy_pattern(
    r"(?i)birth|\bborn\b|\bd\.?o\.?b\b|geburt|\bgeb\.|geboren|geboorte|naissance|\bnée? le"
    r"|nacimiento|nascimento|nascita|urodzenia|födelse|рождения"
)
_CAPTION = lazy_pattern(r"[^\d\n]*\Z")
_REACH = 30


def read_date(
    text: str, locale: str | None = None, habits: Habits = Habits.NONE
) -> tuple[date, ...]:
    """Return every plausible reading of the whole text as a date."""
    if _ISO.fullmatch(text):  # Most cells are, and this is much the quickest way.
        with suppress(ValueError):
            return (date.fromisoformat(text),)
    local = conventions_of(locale).habits
    readings = date_readings(text, locale, habits | local)
    is_european = habits & (Habits.DECIMAL_COMMA | Habits.DOTTED_DAY_FIRST)
    dotted = Habits.DAY_FIRST if "." in text and is_european else Habits.NONE
    return settle(readings, local, habits, dotted, _regional_orders(habits, local))


def _regional_orders(habits: Habits, local: Habits) -> Habits:
    """Return the orders that a document's region allows, unless its own dates show one."""
    if (habits | local) & (Habits.DAY_FIRST | Habits.MONTH_FIRST | Habits.YEAR_FIRST):
        return Habits.NONE
    if Habits.DAY_FIRST_REGION in habits:
        return Habits.DAY_FIRST | Habits.YEAR_FIRST
    return Habits.MONTH_FIRST if Habits.MONTH_FIRST_REGION in habits else Habits.NONE


def find_dates(text: str, locale: str | None = None) -> list[Span]:
    """Return the spans of a text's whole dates, in order, without their weekdays."""
    shown = visible(text)
    spans: list[Span] = []
    for start, end in sorted(_matches(plain_forms(shown.text), locale)):
        if spans and start < spans[-1][1]:  # "12 March 3, 2025" also holds "12 March 3".
            spans[-1] = max(spans[-1], (start, end), key=lambda span: span[1] - span[0])
        else:
            spans.append((start, end))
    return [shown.original(span) for span in spans]


def caption_habits(caption: str) -> Habits:
    """Return what a column's name, or the words before a date, say about that date."""
    return Habits.PAST if _BIRTH.search(caption.replace("_", " ")) else Habits.NONE


def caption_before(text: str, at: int) -> str:
    """Return the last words before this place, back to a digit or the start of the line."""
    found = _CAPTION.search(text, max(0, at - _REACH), at)
    return found[0] if found else ""


def _matches(text: str, locale: str | None) -> Iterator[Span]:
    habits = conventions_of(locale).habits
    for form in _forms():
        at = 0
        while found := form.search(text, at):
            at = found.start() + 1
            is_code = "first" in form.groupindex and _NOT_A_DATE.search(
                caption_before(text, at - 1)
            )
            is_count = "name" in form.groupindex and _COUNTED.match(text, found.end())
            if not is_code and not is_count and _read(found, locale, habits):
                yield found.span()


def date_readings(text: str, locale: str | None, habits: Habits) -> Readings[date]:
    """Return the date under each order of its parts that can explain the text."""
    if len(text) > MAX_LENGTH:
        return []
    text = normalized(text).removeprefix("«")
    if re.fullmatch(r"(19|20)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    text = _TAIL.sub("", text, count=1)
    if readings := _without_weekday(text, locale, habits):
        return readings
    if not (lead := _LEAD.match(text.lower())) or not lead.end():
        return []
    weekdays = weekdays_named(lead["weekday"], locale) if lead["weekday"] else set()
    if not weekdays and lead["weekday"] not in (None, "the", "den", "le", "el", "am", "ngày"):
        return []
    readings = _without_weekday(text[lead.end() :], locale, habits)
    return [each for each in readings if each[1].weekday() in weekdays] or readings


def _without_weekday(text: str, locale: str | None, habits: Habits) -> Readings[date]:
    matches = filter(None, (form.fullmatch(text) for form in _forms()))
    return next(filter(None, (_read(found, locale, habits) for found in matches)), [])


def _read(found: re.Match[str], locale: str | None, habits: Habits) -> Readings[date]:
    parts = found.groupdict()
    if re.search(r"[\u0e01-\u0e4e]", found[0]):
        habits |= Habits.BUDDHIST_YEARS
    if era := parts.get("era"):
        count = 1 if parts["count"] == "元" else int(parts["count"])
        parts["year"] = str(YEAR_BEFORE_ERA[era.lower()] + count)
    if "first" in parts:
        orders = list(_orders(parts["first"], parts["second"], parts["year"], parts["by"], habits))
    else:
        months = months_named(parts["name"], locale) if "name" in parts else [int(parts["month"])]
        orders = [(Habits.NONE, parts["year"], month, int(parts["day"])) for month in months]
    language = conventions_of(locale).language
    return [
        (order, each)
        for order, year, month, day in orders
        for each in gregorian(year, month, day, language, habits)
    ]


def _orders(
    first: str, second: str, last: str, separator: str, habits: Habits
) -> Iterator[tuple[Habits, str, int, int]]:
    """Yield each order that is in use, with the year, month and day that it gives."""
    if len(last) > 1:
        yield Habits.DAY_FIRST, last, int(second), int(first)
        yield Habits.MONTH_FIRST, last, int(first), int(second)
    # "24-03-15" is usual wherever the year comes first, and "24/03/15" only in East Asia.
    is_suspected = habits & (Habits.YEAR_FIRST | Habits.MAYBE_YEAR_FIRST)
    is_usual = separator == "-" and len(second) == 2 and Habits.YEAR_LAST not in habits
    if len(last) == 1:  # Without a locale, "24.3.5" is more likely a version.
        is_suspected &= Habits.YEAR_FIRST
    if len(first) == 2 and len(last) <= 2 and (is_suspected or is_usual):
        yield Habits.YEAR_FIRST, first, int(second), int(last)


@cache
def _forms() -> list[re.Pattern[str]]:
    return [re.compile(f"{_START}{form}{_END}", re.IGNORECASE) for form in _FORMS]
