"""The ways in which writers differ, and what a locale says about each."""

from dataclasses import dataclass, field
from enum import Flag, auto
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from lattice.lir.errors import ConfigError, UsageError, needing_extra

if TYPE_CHECKING:
    from babel import Locale

Span: TypeAlias = tuple[int, int]
Reading = TypeVar("Reading")


class Habits(Flag):
    NONE = 0
    DECIMAL_POINT = auto()
    DECIMAL_COMMA = auto()
    DOLLARS = auto()
    """Amounts in dollars, pounds or the like, in which a comma groups thousands."""
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    YEAR_FIRST = auto()


def settle(readings: dict[Habits, Reading], *evidence: Habits) -> tuple[Reading, ...]:
    """The reading that the first decisive evidence points to, or else all that differ."""
    for habits in evidence:
        backed = {reading for habit, reading in readings.items() if habit & habits}
        if len(backed) == 1:
            return tuple(backed)
    return tuple(dict.fromkeys(readings.values()))


@dataclass(frozen=True, slots=True)
class Conventions:
    habits: Habits = Habits.NONE
    groups_by_space: bool = False
    months: dict[str, int] = field(default_factory=dict)
    weekdays: dict[str, int] = field(default_factory=dict)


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
    return Conventions(
        decimal | _date_order(locale),
        symbols["group"].isspace(),
        _names(locale, "months"),
        _names(locale, "days"),
    )


def _date_order(locale: "Locale") -> Habits:
    if str(locale) == "en":  # Britain and America disagree, so the language alone cannot say.
        return Habits.NONE
    orders = {"d": Habits.DAY_FIRST, "M": Habits.MONTH_FIRST, "y": Habits.YEAR_FIRST}
    return next(orders[part] for part in locale.date_formats["short"].pattern if part in orders)


def _names(locale: "Locale", unit: str) -> dict[str, int]:
    return {
        name.lower().rstrip("."): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in getattr(locale, unit)[context][width].items()
        if not name[0].isdigit()
    }
