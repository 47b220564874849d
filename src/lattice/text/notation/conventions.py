"""The conventions for writing numbers and dates, and what a locale says about each."""

import re
import unicodedata
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from lattice.lir.errors import ConfigError, UsageError, needing_extra
from lattice.text.visible import visible
from lattice.util.patterns import lazy_pattern

if TYPE_CHECKING:
    from babel import Locale

Value = TypeVar("Value")

LETTER = (
    r"(?:[^\W\d_]|[\u0300-\u036f\u05f3\u064b-\u065f\u0900-\u0963\u0970\u0980-\u09e5\u0e31-\u0e4e])"
)
"""A letter, or one of the accents and vowel signs that Python's `\\w` leaves out."""
EAST_ASIAN = r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
THIN_SPACE = "\u202f"
MAX_LENGTH = 100
"""Nothing longer is a number or a date."""

# Each character stands for one, so that offsets are kept.
_PLAIN_FORMS = str.maketrans(
    dict.fromkeys("\u00a0\u2007\u2009", THIN_SPACE)
    | dict.fromkeys("–‐‑‒﹣", "-")
    | dict.fromkeys("’‘ʼ´", "'")
    | {"٫": ".", "٬": ",", "\u3000": " ", "￥": "¥", "￦": "₩", "￡": "£"}
    | {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
    | {
        chr(zero + digit): str(digit)
        for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50, 0x1040)
        for digit in range(10)
    }
)
_ACCENTS = lazy_pattern(r"[\u0300-\u036f\u05f3\u064b-\u065f\u0970.]")


class Habits(Flag):
    """What a locale, a document or a column shows of how its numbers and dates are written."""

    NONE = 0
    DECIMAL_POINT = auto()
    DECIMAL_COMMA = auto()
    COMMA_GROUPS = auto()
    """A comma groups thousands, as it does in dollars or pounds. A point may do so too."""
    DOTTED_MONEY = auto()
    """An amount such as "1.250 €", which a decimal point would give three decimals."""
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    YEAR_FIRST = auto()
    YEAR_LAST = auto()
    MAYBE_YEAR_FIRST = auto()
    DOTTED_DAY_FIRST = auto()
    """The day comes first in a date with dots, as it does all over Europe."""
    DAY_FIRST_REGION = auto()
    MONTH_FIRST_REGION = auto()
    """The order that is usual where a document comes from, which counts after all else."""
    BUDDHIST_YEARS = auto()
    PAST = auto()
    """Dates cannot lie ahead, as those of births cannot."""


Readings: TypeAlias = list[tuple[Habits, Value]]
"""Each value that a text may have, with the habit of a writer who would mean it."""


def settle(readings: Readings[Value], locale: Habits, *evidence: Habits) -> tuple[Value, ...]:
    """Return the readings that the locale, or else the first telling evidence, points to.

    A locale that the first evidence contradicts settles nothing.
    """
    every = tuple(dict.fromkeys(value for _, value in readings))
    if len(every) < 2:
        return every
    by_locale, *by_evidence = (
        tuple(dict.fromkeys(value for habit, value in readings if habit & habits))
        for habits in (locale, *evidence)
    )
    if by_locale and by_evidence[0] and set(by_locale).isdisjoint(by_evidence[0]):
        return every
    return next((each for each in (by_locale, *by_evidence) if 0 < len(each) < len(every)), every)


def plain_forms(text: str) -> str:
    """Replace full-width, Arabic and typographic characters, one for one, by the usual ones."""
    return text if text.isascii() else text.translate(_PLAIN_FORMS)


def normalized(text: str) -> str:
    """Return one number or date in plain forms, with single spaces."""
    return " ".join(plain_forms(visible(text).text).split())


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Return a word without its case, accents and dots, so that `AOUT` is `août`."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", name.casefold()))
    return unicodedata.normalize("NFC", bare).replace("ı", "i")


@dataclass(frozen=True, slots=True)
class Conventions:
    """What one locale says. The names are keyed by `name_key`."""

    language: str = ""
    habits: Habits = Habits.NONE
    group: str = ""
    """The mark between thousands."""
    months: dict[str, int] = field(default_factory=dict)
    weekdays: dict[str, int] = field(default_factory=dict)
    scales: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The powers of ten for which each word such as `Mio` may stand."""


def is_locale(name: str) -> bool:
    try:
        conventions_of(name)
    except ConfigError:
        raise
    except UsageError:
        return False
    return True


@lru_cache(maxsize=64)
def conventions_of(name: str | None) -> Conventions:
    if name is None:
        return Conventions()
    with needing_extra("files", f"the locale `{name}`"):
        from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse(name.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise UsageError(
            f"`{name}` is not a locale", fix="use a name such as en-US, en-GB or de"
        ) from None
    symbols = locale.number_symbols["latn"]
    decimal = Habits.DECIMAL_COMMA if symbols["decimal"] == "," else Habits.DECIMAL_POINT
    era = Habits.BUDDHIST_YEARS if locale.language == "th" else Habits.NONE
    return Conventions(
        locale.language,
        decimal | era | _date_order(locale),
        normalized(symbols["group"]) or " ",
        _names(locale, "months"),
        _names(locale, "days"),
        _scales(locale),
    )


def _date_order(locale: "Locale") -> Habits:
    if str(locale) == "en":  # Britain and America disagree, so the language alone cannot say.
        return Habits.NONE
    orders = {"d": Habits.DAY_FIRST, "M": Habits.MONTH_FIRST, "y": Habits.YEAR_FIRST}
    return next(orders[part] for part in locale.date_formats["short"].pattern if part in orders)


def _names(locale: "Locale", unit: str) -> dict[str, int]:
    """Return a locale's names of months or days, without a preposition as in `de març`."""
    return {
        name_key(re.sub(r"\Ad(?:e |’)", "", name)): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in getattr(locale, unit)[context][width].items()
        if not any(map(str.isdigit, name))
    }


def _scales(locale: "Locale") -> dict[str, tuple[int, ...]]:
    powers: dict[str, set[int]] = {}
    for by_plural in (
        *locale.compact_decimal_formats.values(),
        *locale.compact_currency_formats.values(),
    ):
        for patterns in by_plural.values():
            for size, pattern in patterns.items():
                positive = pattern.pattern.partition(";")[0].replace("¤", "")
                found = re.fullmatch(r"(0+) ?([^ ;0]+)", normalized(positive))
                if found:
                    word = name_key(found[2].replace("'", ""))
                    powers.setdefault(word, set()).add(len(size) - len(found[1]))
    return {word: tuple(sorted(each)) for word, each in powers.items()}
