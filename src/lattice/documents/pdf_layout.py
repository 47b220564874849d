"""A PDF page's text, with each row of a table on one line and its cells kept apart.

A PDF holds pieces of text in the order of their drawing, which may be a column at a time. Even in
the right order, a quantity of 4 beside a price of 280.00 would read as the number `4 280.00`.
"""

import re
from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pypdf import PageObject

_BETWEEN_CELLS = " | "
_GAP = re.compile(r" {3,}")
_WORDS_OF_PROSE = 5


def page_text(page: "PageObject") -> str:
    drawn = page.extract_text()
    try:
        placed = page.extract_text(extraction_mode="layout", layout_mode_space_vertically=False)
    except Exception:  # pypdf lays out fewer kinds of page than it can read.
        return drawn
    rows = list(map(_cells, placed.splitlines()))
    # Laying out drops rotated and embedded text, and would interleave columns of prose.
    if _characters(placed) != _characters(drawn) or not _is_tabular(rows):
        return drawn
    return "\n".join(map(_BETWEEN_CELLS.join, rows))


def _cells(line: str) -> list[str]:
    return [" ".join(cell.split()) for cell in _GAP.split(line.strip())]


def _characters(text: str) -> Counter[str]:
    return Counter("".join(text.split()))


def _is_tabular(rows: list[list[str]]) -> bool:
    divided = [cells for cells in rows if len(cells) > 1]
    prose = sum(sum(len(cell.split()) >= _WORDS_OF_PROSE for cell in row) > 1 for row in divided)
    return 2 * prose < len(divided)
