"""Finds the caption of a value: the words before it, the cell to its left, or its column's head."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from lattice.text.cells import Cell, Grid
from lattice.text.glossary import Meaning
from lattice.text.notation.currencies import currency_after
from lattice.text.quoting import Span

PERCENTAGE = re.compile(r"(\d+(?:[.,]\d+)?) ?%")
COLUMN_CONCEPTS = frozenset({"description", "item", "quantity", "price", "unit"})

_SENTENCE_END = re.compile(r"(?<=[^\W\d]{5})[.!?] +(?=[^\W\d])|[;•·]| [-–] (?=[^\W\d])")
_LONGEST_CAPTION = 8
_LONGEST_OPENING = 20
"""Only a currency or the like may stand before a value that takes its column's caption."""
_TALLEST_TABLE = 60


class Caption(NamedTuple):
    """The words that label a value, and what they mean."""

    text: str = ""
    meaning: Meaning = Meaning()
    is_above: bool = False
    skipped: int = 0
    """How many other values stand between it and this one."""
    is_in_items: bool = False
    """The value is in a row of a table of items."""


class Captions:
    """The captions of one document. `figures` are its tokens with digits, but no percentages."""

    def __init__(
        self,
        text: str,
        grid: Grid,
        figures: dict[Cell, Sequence[Span]],
        meaning_of: Callable[[str], Meaning],
    ) -> None:
        self._text, self._grid, self._figures, self._meaning_of = text, grid, figures, meaning_of

    def of(self, cell: Cell, start: int, head: str) -> Caption:
        """Return the caption of the value at `start`. `head` is the concept of its kind."""
        left = self._left(cell, start, head)
        opening = self._text[cell.start : start] if start - cell.start < _LONGEST_OPENING else None
        is_first = (
            opening is not None and not re.search(r"\d", opening) and not self._meaning(opening)
        )
        above = self._above(cell) if is_first else Caption()
        if not above.meaning.concepts:
            return left if left.meaning else above
        if above.is_in_items and (left.meaning.unknown or not left.meaning.concepts):
            return above
        if not left.meaning.concepts:
            return above
        if head != "amount":
            is_better = left.skipped or (above.meaning.has(head) and not left.meaning.has(head))
            return above if is_better else left
        if sum(bool(self._figures.get(each)) for each in self._grid.rows[cell.row]) > 1:
            return Caption(f"{left.text} {above.text}", left.meaning.joined(above.meaning))
        return left

    def _left(self, cell: Cell, start: int, head: str) -> Caption:
        pieces = self._pieces_before(cell, start)
        skipped = 0
        for at, piece in enumerate(pieces):
            if piece is None:
                skipped += 1
                continue
            meaning = self._meaning(piece)
            if meaning.concepts == ("dated",) and pieces[at + 1 : at + 2] == [None]:
                continue
            if not meaning:
                continue
            before = pieces[at + 1] if at + 1 < len(pieces) else None
            is_title = (
                before and self._meaning(before).concepts and not self._meaning(before).unknown
            )
            if before and is_title and meaning.concepts == ("number",):  # As in "Invoice | No. 12".
                piece = f"{before} {piece}"
                meaning = self._meaning(before).joined(meaning)
            terms = pieces[at + 2 : at + 3] if pieces[at + 1 : at + 2] == [None] else []
            if head == "date" and not skipped and set(meaning.concepts) <= {"net"} and terms:
                # "Payable within 30 days, by 3 May" gives the due date.
                earlier = self._meaning(terms[0] or "")
                if earlier.has("due", "discount") and not earlier.has("date", "amount", "total"):
                    return Caption(piece, Meaning(tuple(e for e in earlier.concepts if e != "net")))
            if not skipped or head == "amount":
                return Caption(piece, meaning, skipped=skipped)
            is_joined = any(char.isalpha() for each in pieces[:at] for char in each or "")
            if head == "date" and is_joined and not meaning.has("date"):
                # "Order 12 of 3 May" gives the order's date.
                concepts = (*(each for each in meaning.concepts if each != "number"), "date")
                return Caption(piece, meaning._replace(concepts=concepts))
            return Caption()
        return Caption()

    def _pieces_before(self, cell: Cell, start: int) -> list[str | None]:
        """Return the row's words before `start`, nearest first, with None for each figure."""
        pieces: list[str | None] = []
        for each in self._grid.rows[cell.row][max(0, cell.column - 8) : cell.column + 1]:
            at, end = each.start, min(each.end, start)
            count = bisect_right(self._figures.get(each, ()), end, key=lambda span: span[1])
            figures = self._figures.get(each, ())[max(0, count - _LONGEST_CAPTION) : count]
            if count > _LONGEST_CAPTION:
                pieces, at = [], figures[0][0]
            for first, last in figures:
                pieces += [self._text[at:first], None]
                at = last
            pieces.append(self._text[at:end])
        return [each and _last_words(each) for each in pieces[::-1] if each is None or each.strip()]

    def _above(self, cell: Cell) -> Caption:
        rows = self._grid.rows
        for depth, row in enumerate(range(cell.row - 1, max(cell.row - _TALLEST_TABLE, -1), -1)):
            other = self._grid.in_column(cell, row)
            if other is None and len(rows[row]) == 1 < len(rows[cell.row]):
                continue  # A description that wraps.
            if other is None or (depth and len(rows[cell.row]) == 1):
                break
            if not other.text or self._figures[other]:
                continue
            if depth and any(map(self._figures.get, rows[row])):
                break
            heads = [self._meaning(each.text) for each in rows[row]]
            columns = sum(not COLUMN_CONCEPTS.isdisjoint(each.concepts) for each in heads)
            if len(other.text.split()) > _LONGEST_CAPTION:
                break
            return Caption(other.text, self._meaning(other.text), True, depth, columns > 1)
        return Caption()

    def _meaning(self, words: str) -> Meaning:
        return self._meaning_of(bare(words))


@lru_cache(maxsize=1 << 12)
def bare(caption: str) -> str:
    """Return a caption without its percentages, its currencies and the marks around it."""
    words = PERCENTAGE.sub(" ", caption).split()
    return " ".join(each for each in words if not _is_currency(each)).strip(" :.,-()")


def _is_currency(word: str) -> bool:
    name = word.strip(":.,()[]")
    return bool(name) and currency_after(name, 0) == len(name)


def _last_words(text: str) -> str:
    words = text[-200:].split()[-_LONGEST_CAPTION:]
    return _SENTENCE_END.split(" ".join(words))[-1] or " "
