"""Finds a document's table of items: its head, if it has one, and the rows that belong to it."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from lattice.heads.fields.arithmetic import has_cents, size_of
from lattice.heads.fields.candidates import Candidate, Document
from lattice.heads.fields.captions import COLUMN_CONCEPTS
from lattice.text.cells import Cell
from lattice.text.field_roles import MONEY

_SUMMING = ("total", "net", "gross", "tax", "due", "balance")
_COUNT = re.compile(r"\d{1,4}(?: ?[xX×])? ")
_LONGEST_GAP = 6


class ItemCell(NamedTuple):
    """One cell of an item."""

    start: int
    end: int
    number: Candidate | None = None
    """The cell's value, if it holds only a number and perhaps a currency or a unit."""

    @property
    def size(self) -> Decimal | None:
        return size_of(self.number) if self.number else None


class ItemTable(NamedTuple):
    """A document's table of items: its columns' captions and its rows."""

    heads: list[str]
    """Each column's caption. They are empty if the table has no head."""
    rows: list[list[ItemCell | None]]
    is_whole: bool
    """No row among them was passed over that looks like an item."""


class ItemTables:
    """The tables of one document."""

    def __init__(self, document: Document) -> None:
        self._document, self._rows = document, document.grid.rows
        by_cell = groupby(document.candidates("amount"), lambda each: each.cell)
        self._numbers = {cell: list(found) for cell, found in by_cell}

    def best(self) -> ItemTable | None:
        """Return the longest table with a head, or else the longest run of rows like items."""
        heads: dict[tuple[str, ...], list[int]] = {}
        for at, row in enumerate(self._rows):
            if self._is_head(row):  # Each page may repeat it.
                heads.setdefault(tuple(cell.text for cell in row), []).append(at)
        tables = [self._under(list(head), places) for head, places in heads.items()]
        tables = [each for each in tables if each.rows] or list(self._headless())
        return max(tables, key=lambda each: len(each.rows) * len(each.heads), default=None)

    def _is_head(self, row: list[Cell]) -> bool:
        if len(row) < 2 or any(map(self._document.figures.get, row)):
            return False
        concepts = [set(self._document.meaning_of(cell.text).concepts) for cell in row]
        known = sum(bool(each & (COLUMN_CONCEPTS | MONEY)) for each in concepts)
        return known > 1 and any(each & COLUMN_CONCEPTS for each in concepts)

    def _under(self, head: list[str], places: list[int]) -> ItemTable:
        rows, is_whole = [], True
        for first, last in zip(places, [*places[1:], len(self._rows)], strict=True):
            gap = 0
            for row in self._rows[first + 1 : last]:
                if self._is_summary(row) or (gap := gap + 1) > _LONGEST_GAP:
                    break
                cells = [self._document.grid.in_column(e, row[0].row) for e in self._rows[first]]
                entries = [self._entry(each) if cells.count(each) == 1 else None for each in cells]
                filled = [each for each in entries if each]
                if self._is_carried(row):
                    continue
                if len(filled) > 1 and any(each.number for each in filled[1:]):
                    rows.append(entries)
                    gap = 0
                elif len(row) > 1 and any(map(has_cents, self._numbers.get(row[-1], ()))):
                    is_whole = False
        return ItemTable(head, rows, is_whole)

    def _headless(self) -> Iterator[ItemTable]:
        rows: list[list[ItemCell | None]] = []
        for row in self._rows:
            if self._is_summary(row):
                if rows:
                    break
                continue
            entries = [self._entry(each) for each in row] if len(row) > 1 else self._split(row[0])
            numbers = [each.number for each in entries if each and each.number]
            if numbers and has_cents(numbers[-1]) and any(e and not e.number for e in entries):
                rows.append(entries)
        if rows:
            width, count = Counter(map(len, rows)).most_common(1)[0]
            yield ItemTable([""] * width, [e for e in rows if len(e) == width], count == len(rows))

    def _split(self, cell: Cell) -> list[ItemCell | None]:
        """Divide a line of a transcript into the numbers at its ends and the words between."""
        text, numbers = self._document.text, self._numbers.get(cell, [])
        start, end = cell.start, cell.end
        before: list[ItemCell] = []
        after: list[ItemCell] = []
        if len(numbers) > 1 and (count := _COUNT.match(text, start)) and numbers[0].start == start:
            before, start = [ItemCell(start, numbers[0].end, numbers[0])], count.end()
        for each in reversed(numbers[len(before) :]):
            if not re.fullmatch(r"\W*(?:[A-Za-z]{1,3}\W*)?", text[each.end : end]):
                break
            after.insert(0, ItemCell(each.start, each.end, each))
            end = each.start
        words = text[start:end].rstrip(" $€£@:")
        return [*before, ItemCell(start, start + len(words)), *after] if words else []

    def _entry(self, cell: Cell | None) -> ItemCell | None:
        if cell is None or not cell.text:
            return None
        numbers, text = self._numbers.get(cell, []), self._document.text
        if len(numbers) == 1:
            before, after = text[cell.start : numbers[0].start], text[numbers[0].end : cell.end]
            if re.fullmatch(r"\W*(?:[A-Z][A-Za-z]{1,2}\W*)?", before) and len(after.split()) < 2:
                return ItemCell(cell.start, cell.end, numbers[0])
        return ItemCell(cell.start, cell.end)

    def _is_summary(self, row: list[Cell]) -> bool:
        """Say whether a row is a subtotal or the like, and not an item named "Total care"."""
        meaning = self._document.meaning_of(" ".join(cell.text for cell in row)[:200])
        figures = sum(len(self._numbers.get(cell, ())) for cell in row)
        is_plain = not meaning.unknown or (
            figures < 3 and len(meaning.unknown) < 2 and not row[0].text
        )
        return meaning.has(*_SUMMING) and is_plain and not meaning.has("previous", "description")

    def _is_carried(self, row: list[Cell]) -> bool:
        meaning = self._document.meaning_of(" ".join(cell.text for cell in row)[:200])
        return meaning.has("previous", "page") and not meaning.unknown
