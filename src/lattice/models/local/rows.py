"""Keeps a list's item to its row, where the text is a table.

Going down a table, a small model slips into the row above, repeats the cell that it has just
read, or takes the subtotal beneath for one more row.
"""

from bisect import bisect_left
from collections.abc import Sequence

from lattice.text.quoting import Span

_BETWEEN_CELLS = (" | ", "\t")


class Rows:
    """Finds the row of a text's table in which a list's item stands."""

    def __init__(self, text: str, numbers: Sequence[Span]) -> None:
        self._text = text
        self._numbers = sorted(numbers)
        self._is_number = set(numbers).__contains__

    def numbers_beside(self, item: Sequence[Span]) -> list[Span] | None:
        """Return the numbers in the row of the item's longest text, or None if it is in no row."""
        words = [span for span in item if not self._is_number(span)]
        if not words:
            return None
        at, _ = max(words, key=lambda span: span[1] - span[0])
        start, end = self._text.rfind("\n", 0, at) + 1, self._text.find("\n", at)
        end = len(self._text) if end < 0 else end
        if not any(mark in self._text[start:end] for mark in _BETWEEN_CELLS):
            return None
        first, last = (bisect_left(self._numbers, (place, 0)) for place in (start, end))
        return self._numbers[first:last]

    def is_past_the_table(self, item: Sequence[Span], earlier: Sequence[Sequence[Span]]) -> bool:
        """Say whether the item's row has too few numbers to be one more of the earlier items."""
        return self._fits(item) is False and bool(earlier) and all(map(self._fits, earlier))

    def _fits(self, item: Sequence[Span]) -> bool | None:
        beside = self.numbers_beside(item)
        return None if beside is None else len(beside) >= sum(map(self._is_number, item))
