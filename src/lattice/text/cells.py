"""A text as rows of cells, the way the readers write a page and people align columns.

A row is a line. Its cells are divided by ` | `, by a tab, or by two or more spaces. Bars and tabs
keep empty cells, so a cell's column is its number. With spaces, it is where the cell stands.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lattice.util.patterns import lazy_pattern

_LINE = lazy_pattern(r"[^\n\r\f]+")
_BAR = lazy_pattern(r"(?<!\S)\|(?!\S)|\t")
_BETWEEN_SPACES = lazy_pattern(r"\S+(?:\s\S+)*")
_RULE = lazy_pattern(r"[\s|:+*=_.-]*")
_FEWEST_ROWS = 4
_MOST_WORDS = 6


@dataclass(frozen=True, slots=True)
class Cell:
    """A cell's text without the space around it, and where that stands."""

    text: str
    start: int
    row: int
    column: int
    indent: int | None
    """How far along its line it begins, where spaces align the row."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Grid:
    """The cells of a text. Blank lines and ruled lines make no row."""

    def __init__(self, text: str) -> None:
        lines = (line for line in _LINE.finditer(text) if not _RULE.fullmatch(line[0]))
        self.rows = [list(_cells(line, row)) for row, line in enumerate(lines)]

    def cells(self) -> Iterator[Cell]:
        """Yield the cells that are not empty, in reading order."""
        return (cell for row in self.rows for cell in row if cell.text)

    def in_column(self, cell: Cell, row: int) -> Cell | None:
        """Return the cell of another row that stands in this cell's column, if that is known."""
        if not 0 <= row < len(self.rows):
            return None
        own, others = self.rows[cell.row], self.rows[row]
        if len(own) == len(others) and (len(own) > 1 or not cell.indent):
            return others[cell.column]
        if cell.indent is not None and others[0].indent is not None:
            nearest = max(others, key=lambda other: _overlap(cell, other))
            return nearest if _overlap(cell, nearest) > 0 else None
        return others[0] if cell.column == 0 else None


def is_document(text: str) -> bool:
    """Say whether a text is set out as a form, bill or receipt is, and not written as prose."""
    rows = Grid(text).rows
    entries = sum(map(_is_entry, rows))
    return len(rows) >= _FEWEST_ROWS and entries >= max(3, min(len(rows) / 4, 8))


def _is_entry(row: list[Cell]) -> bool:
    """Say whether a row has several cells, or is a few words with a figure or a caption."""
    text = row[0].text
    is_short = len(text.split()) <= _MOST_WORDS and not text.endswith((".", "?", "!", "。"))
    is_sentences = len(row) > 1 and text.endswith((".", "?", "!")) and len(text.split()) > 3
    return (len(row) > 1 and not is_sentences) or (is_short and bool(re.search(r"\d|: \S", text)))


def _cells(line: re.Match[str], row: int) -> Iterator[Cell]:
    text = line[0]
    if not (bars := [each.start() for each in _BAR.finditer(text)]):
        for column, found in enumerate(_BETWEEN_SPACES.finditer(text)):
            yield Cell(found[0], line.start() + found.start(), row, column, found.start())
        return
    for column, (before, end) in enumerate(zip([-1, *bars], [*bars, len(text)], strict=True)):
        written = text[before + 1 : end].lstrip()
        yield Cell(written.rstrip(), line.start() + end - len(written), row, column, None)


def _overlap(one: Cell, other: Cell) -> int:
    first, second = one.indent or 0, other.indent or 0
    return min(first + len(one.text), second + len(other.text)) - max(first, second)
