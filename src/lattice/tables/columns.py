"""Infers from a column's cells how its numbers and dates are written, and its currency."""

import re
from collections.abc import Mapping
from functools import reduce
from operator import or_

from lattice.tables.cells import AmbiguousCell, CellError, Converter, Style
from lattice.text.notation import Habits, caption_habits, conventions_of, currency_of, habits_in

# Most cells are as plain as this, and recognising them keeps the first pass quick.
_USUAL = re.compile(r"-?\d*(?P<cents>\.\d\d?)?|\d{4}-\d\d-\d\d")
_SHORT_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d\d)(?:[ T,].*)?")
_SIGN = re.compile(r"[$£¥円元원\u20a0-\u20c0]|[A-Z]{3}")
_MARKS = Habits.DECIMAL_POINT | Habits.DECIMAL_COMMA | Habits.COMMA_GROUPS
_ORDERS = Habits.DAY_FIRST | Habits.MONTH_FIRST | Habits.YEAR_FIRST
_OF_THE_FILE = Habits.DOTTED_DAY_FIRST | Habits.YEAR_LAST | Habits.BUDDHIST_YEARS


class Currencies:
    """Watches amounts for the first whose currency cannot be that of all before it."""

    def __init__(self) -> None:
        self._possible: frozenset[str] = frozenset()
        self._first = ""
        self.mixture: tuple[str, str] | None = None
        """The places of that amount, and of the first in any currency."""

    def add(self, codes: frozenset[str], where: str) -> None:
        if not codes or self.mixture:
            return
        if self._possible and self._possible.isdisjoint(codes):
            self.mixture = where, self._first
        self._possible = self._possible & codes or codes
        self._first = self._first or where


class Column:
    """The evidence in one column of numbers or dates, gathered a cell at a time."""

    def __init__(self, converter: Converter) -> None:
        self._converter = converter
        self._shown = Habits.NONE
        self._short_dates: tuple[set[int], set[int], set[int]] = (set(), set(), set())
        """The values in each of the three places of dates such as 24-03-15."""
        self._tests: dict[str, tuple[str, str]] = {}
        """The place and text of the first cell of each kind that may be ambiguous."""
        self.currencies = Currencies()
        self.signs = Currencies()
        """Those of its currencies that a sign or a code names, and not an abbreviation."""

    def add(self, cell: str, where: str) -> None:
        if usual := _USUAL.fullmatch(cell):
            if usual["cents"] and Habits.DECIMAL_POINT not in self._shown:
                self._shown |= Habits.DECIMAL_POINT
            return
        cell = cell.strip()
        if short := _SHORT_DATE.fullmatch(cell):
            for values, value in zip(self._short_dates, short.group(1, 3, 4), strict=True):
                values.add(int(value))
            self._tests.setdefault("short date", (where, cell))
        else:
            self._shown |= habits_in(cell)
            if "integer" in self._converter.types:
                self.add_currency(currency_of(cell), where, is_sign=bool(_SIGN.search(cell)))
        if "alone" not in self._tests and self._ambiguity_of(cell, Style()):
            self._tests["alone"] = where, cell

    def add_currency(self, codes: frozenset[str], where: str, *, is_sign: bool = True) -> None:
        self.currencies.add(codes, where)
        if is_sign:
            self.signs.add(codes, where)

    @property
    def habits(self) -> Habits:
        """Return the column's notation. In short dates, the end that varies less is the year."""
        firsts, seconds, lasts = self._short_dates
        if not firsts:
            return self._shown
        is_year_last = max(lasts) > 31 or max(seconds) > 12 or len(firsts) > len(lasts)
        if max(firsts) > 31:
            return self._shown | Habits.YEAR_FIRST
        if not is_year_last and len(lasts) > len(firsts):
            return self._shown | Habits.MAYBE_YEAR_FIRST
        habits = self._shown | (Habits.YEAR_LAST if is_year_last else Habits.NONE)
        if max(firsts) > 12 and (is_year_last or "-" not in self._tests["short date"][1]):
            habits |= Habits.DAY_FIRST
        return habits | (Habits.MONTH_FIRST if max(seconds) > 12 else Habits.NONE)

    def ambiguity(self, style: Style) -> tuple[str, AmbiguousCell] | None:
        """Return the place and error of a cell that this style leaves ambiguous."""
        found = ((where, self._ambiguity_of(cell, style)) for where, cell in self._tests.values())
        return next(((where, error) for where, error in found if error), None)

    def _ambiguity_of(self, cell: str, style: Style) -> AmbiguousCell | None:
        try:
            self._converter.from_cell(cell, style)
        except CellError as error:
            return error if isinstance(error, AmbiguousCell) else None
        return None


def styles_of(
    columns: Mapping[str, Column], default: Style, fields: Mapping[str, str]
) -> dict[str, Style]:
    """Return each column's style. `fields` names the field of a column that was mapped.

    A column's own cells speak first, then the locale, the other columns and the file's format.
    """
    anywhere = reduce(or_, (each.habits for each in columns.values()), Habits.NONE)
    local = conventions_of(default.locale).habits
    styles = {}
    for name, column in columns.items():
        own = column.habits
        habits = own | (anywhere | default.habits) & _OF_THE_FILE
        for question in (_MARKS, _ORDERS):
            if not (own | local) & question:
                habits |= anywhere & question or default.habits & question
        # Amounts are pasted in from anywhere, so only their own column can make 1.25 of "1.250 €".
        if Habits.DOTTED_MONEY in own and Habits.DECIMAL_POINT not in own:
            habits &= ~Habits.DECIMAL_POINT
        habits |= caption_habits(f"{name} {fields.get(name, '')}")
        styles[name] = Style(default.locale, habits)
    return styles
