"""Puts columns of prose one after another, where reading by rows would interleave them."""

from lattice.documents.layout.rows import LayoutCell, Row

_WORDS_OF_PROSE = 4
_UNSPACED_CHARACTERS = 12
"""Chinese and Japanese have no spaces, so their lines are known by their length."""
_SHARE_OF_PROSE = 0.65
_MOST_COLUMNS = 8


def in_reading_order(rows: list[Row], columns: int = _MOST_COLUMNS) -> list[Row]:
    """Return the rows, with those of a left column of prose before those of its right column."""
    ordered: list[Row] = []
    done = index = 0
    while columns > 1 and index < len(rows):
        gutter = _gutter(rows[index], rows[index - 1] if index else [])
        if gutter is None:
            index += 1
            continue
        start, end = index, index + 1
        while start > done and _is_divided(rows[start - 1], gutter, rows[start]):
            start -= 1
        while end < len(rows) and _is_divided(rows[end], gutter, rows[end - 1]):
            end += 1
        left = [side for row in rows[start:end] if (side := [c for c in row if c.left < gutter])]
        right = [side for row in rows[start:end] if (side := [c for c in row if c.left >= gutter])]
        if _is_column(left) and _is_column(right):
            ordered += rows[done:start] + left + in_reading_order(right, columns - 1)
        else:
            ordered += rows[done:end]
        done = index = end
    return ordered + rows[done:]


def _gutter(row: Row, above: Row) -> float | None:
    """Return a place between two lines of prose. Columns need not share their baselines."""
    left, right = (row[0], row[1]) if len(row) > 1 else ((above or row)[0], row[0])
    if left.right < right.left and _is_prose(left) and _is_prose(right):
        return max(left.right, right.left - 1.2 * right.height) / 2 + right.left / 2
    return None


def _is_divided(row: Row, gutter: float, neighbour: Row) -> bool:
    reach = 3.5 if any(map(_is_prose, row)) else 1.8
    is_near = abs(row[0].top - neighbour[0].top) < reach * row[0].height
    return is_near and not any(cell.left < gutter < cell.right for cell in row)


def _is_column(rows: list[Row]) -> bool:
    """Tell running text from a table's wordy cells, each of which starts anew with a capital."""
    cells = [cell for row in rows for cell in row]
    runs_on = sum(not (cell.text[0].isupper() or cell.text[0].isdigit()) for cell in cells)
    is_wordy = sum(map(_is_prose, cells)) >= _SHARE_OF_PROSE * len(cells)
    return len(rows) > 1 and is_wordy and 4 * runs_on >= len(cells)


def _is_prose(cell: LayoutCell) -> bool:
    words = sum(word[0].isalpha() for word in cell.text.split())
    return words >= _WORDS_OF_PROSE or sum(c >= "\u3040" for c in cell.text) >= _UNSPACED_CHARACTERS
