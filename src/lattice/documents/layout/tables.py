"""Gives each cell of a table its column, so that an empty cell keeps its place.

A table starts at a row of several cells, and goes on while the rows below fit its columns. A column
is the stretch of the page that its cells cover, so it needs no ruling and no particular alignment.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from lattice.documents.layout.rows import LayoutCell, Row

_WIDEST_ROW_GAP = 3
"""In heights of the text."""
_MOST_COLUMNS = 100
_AMOUNT = re.compile(r".*\d[.,]\d\d\D*|\W*\d[\d.,' ]*\W*")
_EARLIER = -1
"""Stands for the rows of the table that this one continues."""

Line = Sequence[LayoutCell | None]


@dataclass(slots=True, eq=False)
class _Column:
    """The stretch of a page that one column's cells cover."""

    left: float
    right: float
    rows: set[int] = field(default_factory=set)
    cells: dict[int, LayoutCell] = field(default_factory=dict)

    def absorb(self, other: "_Column") -> None:
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        self.rows |= other.rows
        self.cells |= other.cells


class _Table:
    """Rows that share their columns."""

    def __init__(self, first: Row, earlier: "_Table | None") -> None:
        self.columns: list[_Column] = []
        self._rows: list[Row] = []
        if earlier and earlier.is_continued_by(first):
            self.columns = [_Column(c.left, c.right, {_EARLIER}) for c in earlier.columns]
        self.add(first)

    def is_continued_by(self, row: Row) -> bool:
        """Tell whether a row of values lines up with the columns, after a heading or a new page."""
        under = [self._under(cell) for cell in row]
        if any(len(each) != 1 for each in under) or len({each[0] for each in under}) < len(row):
            return False
        is_aligned = all(
            min(abs(cell.left - column.left), abs(cell.right - column.right)) < cell.height / 2
            for cell, (column,) in zip(row, under, strict=True)
        )
        return len(row) > 2 and is_aligned

    def fits(self, row: Row) -> bool:
        above = self._rows[-1][0]
        gap = (row[0].top - above.bottom) / max(above.height, row[0].height)
        if not -1 < gap < _WIDEST_ROW_GAP or len(self.columns) + len(row) > 2 * _MOST_COLUMNS:
            return False
        under = [each for cell in row if (each := self._under(cell))]
        if len(row) == 1:
            return len(under) == 1 and len(under[0]) == 1
        is_one_each = len({each[0] for each in under}) == len(under)
        is_matched = 2 * len(under) > len(row) or (under and len(row) <= len(self.columns))
        return is_one_each and bool(is_matched)

    def add(self, row: Row) -> None:
        if self._rows and self._ends_row_above(row):
            self._rows[-1] = self._rows[-1] + row
        else:
            self._rows.append(row)
        number = len(self._rows) - 1
        places = [self._under(cell) for cell in row]
        touched = Counter(column for under in places for column in under)
        for cell, under in zip(row, places, strict=True):
            own = _Column(cell.left, cell.right, {number}, {number: cell})
            if not under:
                self.columns.append(own)
                continue
            column, last = under[0], under[-1]
            is_last_free = touched[last] == 1
            if len(under) == 2 and is_last_free and self._are_one(column, last):
                column.absorb(last)
                self.columns.remove(last)
            elif len(under) > 1:  # It spans columns, and belongs to the one that it lines up with.
                if is_last_free and abs(cell.right - last.right) < cell.height / 2 < abs(
                    cell.left - column.left
                ):
                    column = last
                own.left, own.right = column.left, column.right
            column.absorb(own)
        self.columns.sort(key=attrgetter("left"))

    def _ends_row_above(self, row: Row) -> bool:
        """Tell whether a lone cell is the last of the row above, which is set a little higher."""
        above, last = self._rows[-1], self.columns[-1]
        return (
            len(row) == 1
            and len(above) > 3
            and row[0].top - above[-1].bottom < row[0].height / 2
            and self._under(row[0]) == [last]
            and len(self._rows) - 1 not in last.rows
        )

    def lines(self) -> Iterator[Line]:
        if self._is_letterhead():
            yield from self._rows
            return
        self._join_headings()
        for number, row in enumerate(self._rows):
            line = [column.cells.get(number) for column in self.columns]
            yield row if len(row) == 1 and line[0] else line

    def _is_letterhead(self) -> bool:
        """Tell whether these are addresses side by side: no headings, no amounts, and few cells."""
        first, *rest = self._rows
        return (
            bool(rest)
            and all(len(row) < 3 < len(self.columns) for row in rest)
            and any(map(str.isdigit, "".join(cell.text for cell in first)))
            and not any(_AMOUNT.fullmatch(cell.text) for row in self._rows for cell in row)
        )

    def _under(self, cell: LayoutCell) -> list[_Column]:
        return [each for each in self.columns if each.left < cell.right and cell.left < each.right]

    def _are_one(self, left: _Column, right: _Column) -> bool:
        return left.rows.isdisjoint(right.rows) and (_has_heading(left) or _has_heading(right))

    def _join_headings(self) -> None:
        """Join values to a heading that they are not under, as when only they are set right."""
        for side in (-1, 1):
            for column in [each for each in self.columns if 0 not in each.rows]:
                index = self.columns.index(column) + side
                if not 0 <= index < len(self.columns):
                    continue
                heading = self.columns[index]
                if heading.rows == {0} and self._are_one(heading, column):
                    heading.absorb(column)
                    self.columns.remove(column)


def _has_heading(column: _Column) -> bool:
    return 0 in column.cells and not any(map(str.isdigit, column.cells[0].text))


class TableFinder:
    """Finds the tables of one document, page after page."""

    def __init__(self) -> None:
        self._earlier: _Table | None = None

    def lines(self, rows: list[Row]) -> Iterator[Line]:
        """Yield each row, with None for each empty cell if the row is in a table."""
        index = 0
        while index < len(rows):
            row, index = rows[index], index + 1
            if not 1 < len(row) <= _MOST_COLUMNS:
                yield row
                continue
            table, start = _Table(row, self._earlier), index
            while index < len(rows) and table.fits(rows[index]):
                table.add(rows[index])
                index += 1
            yield from table.lines()
            if len(table.columns) > 3 and index > start:
                self._earlier = table
