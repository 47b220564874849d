"""Writes laid-out pages as one text, and keeps the place of each word."""

import unicodedata
from array import array
from collections.abc import Sequence
from typing import NamedTuple, overload

from lattice.documents.document import BETWEEN_CELLS, Box, Document, Word
from lattice.documents.layout.pieces import Piece
from lattice.documents.layout.prose import in_reading_order
from lattice.documents.layout.rows import rows_of
from lattice.documents.layout.tables import Line, TableFinder

_DEGREES_OF_A_DIRECTION = 15
_BAR = BETWEEN_CELLS.strip()


class Page(NamedTuple):
    """The words found on a page, and its size as it is shown, in the same unit."""

    number: int
    width: float
    height: float
    pieces: list[Piece]


class Transcript:
    """The text of a document's pages, which are added in order."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._words = _PackedWords()
        self._tables = TableFinder()

    def add(self, page: Page) -> None:
        """Add the page's main text, then whatever runs another way, such as a note in a margin."""
        by_direction: dict[int, list[Piece]] = {}
        for piece in page.pieces:
            direction = round(piece.angle / _DEGREES_OF_A_DIRECTION) * _DEGREES_OF_A_DIRECTION
            by_direction.setdefault(direction % 360, []).append(piece)
        parts: list[str] = []
        for pieces in sorted(by_direction.values(), key=len, reverse=True):
            for line in self._tables.lines(in_reading_order(rows_of(pieces))):
                if self._length:
                    parts.append("\n" if parts else "\n\n")
                    self._length += len(parts[-1])
                parts.append(self._write(line, page))
        self._parts.append("".join(parts))

    def document(self, name: str) -> Document:
        return Document(name, "".join(self._parts), words=self._words)

    def _write(self, line: Line, page: Page) -> str:
        tokens: list[str] = []
        start = self._length
        for index, cell in enumerate(line):
            if index:
                tokens.append(_BAR)
                start += len(_BAR) + 1
            for word in cell.words if cell else ():
                tokens.append(text := unicodedata.normalize("NFC", word.text))
                self._words.append(start, start + len(text), page, word.on_page())
                start += len(text) + 1
        self._length = start - 1
        return " ".join(tokens)


class _PackedWords(Sequence[Word]):
    """Words as plain numbers, in a tenth of the memory that objects would take."""

    def __init__(self) -> None:
        self._places = array("I")
        self._boxes = array("f")

    def append(self, start: int, end: int, page: Page, box: Box) -> None:
        number, width, height, _ = page
        self._places.extend((start, end, number))
        self._boxes.extend((box[0] / width, box[1] / height, box[2] / width, box[3] / height))

    def __len__(self) -> int:
        return len(self._places) // 3

    @overload
    def __getitem__(self, index: int) -> Word: ...
    @overload
    def __getitem__(self, index: slice) -> list[Word]: ...
    def __getitem__(self, index: int | slice) -> Word | list[Word]:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[each] for each in at]
        start, end, page = self._places[3 * at : 3 * at + 3]
        edges = (min(max(edge, 0.0), 1.0) for edge in self._boxes[4 * at : 4 * at + 4])
        return Word(start, end, page, Box(*edges))
