"""Writes a table of a Word file or a web page as lines of text."""

from collections.abc import Iterable
from itertools import chain

from lattice.documents.document import BETWEEN_CELLS

Cell = list[str]
"""The lines of one cell."""

MAX_SPAN = 100
_LINES_IN_A_CELL = 8


def table_lines(rows: list[list[Cell]], *, is_layout: bool = False) -> list[str]:
    """Return a line for each row, with ` | ` between its cells and the empty cells kept.

    Tables also arrange pages, and nearly every designed mail is made of them. A table with one
    column in use, and a row that holds whole passages, are therefore read cell after cell.
    """
    used = {at for row in rows for at, cell in enumerate(row) if any(cell)}
    lines: list[str] = []
    for row in rows:
        filled = [cell for cell in row if any(cell)]
        if len(used) < 2 or any(map(_is_passage, filled)):
            lines += chain.from_iterable(filled)
        elif filled:
            cells = filled if is_layout else row
            lines.append(row_line(map(" ".join, cells)))
    return lines


def row_line(cells: Iterable[str]) -> str:
    """Write a row on one line. An empty cell is `| |`, as it is in a PDF's text."""
    return " ".join(BETWEEN_CELLS.join(cells).split())


def _is_passage(cell: Cell) -> bool:
    lines = [line for line in cell if line]
    return len(lines) > _LINES_IN_A_CELL or (
        len(lines) > 1 and any(BETWEEN_CELLS in x for x in lines)
    )
