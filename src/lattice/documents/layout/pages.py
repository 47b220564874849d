"""Writes laid-out pages as one text, and keeps the place of each word."""

import unicodedata
from array import array
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from lattice.documents.document import BETWEEN_CELLS, Box, Document, Word
from lattice.documents.layout.pieces import Piece, VerticalRule
from lattice.documents.layout.prose import in_reading_order
from lattice.documents.layout.rows import rows_of
from lattice.documents.layout.tables import Line, TableFinder

_DEGREES_OF_A_DIRECTION = 15
_BAR = BETWEEN_CELLS.strip()


class PageWords(NamedTuple):
    """The words found on a page, and its size as it is shown, in the same unit."""

    number: int
    width: float
    height: float
    pieces: list[Piece]
    rules: Sequence[VerticalRule] = ()


class Transcript:
    """The text of a document's pages, which are added in order."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._words = _PackedWords()
        self._tables = TableFinder()

    def add(self, page: PageWords) -> None:
        """Add the page's main text, then whatever runs another way, such as a note in a margin."""
        by_direction: dict[int, list[Piece]] = {}
        for piece in page.pieces:
            direction = round(piece.angle / _DEGREES_OF_A_DIRECTION) * _DEGREES_OF_A_DIRECTION
            by_direction.setdefault(direction % 360, []).append(piece)
        parts: list[str] = []
        for rank, pieces in enumerate(sorted(by_direction.values(), key=_characters, reverse=True)):
            rows = rows_of(pieces, () if rank else page.rules)
            for line in self._tables.lines(in_reading_order(rows)):
                if self._length:
                    parts.append("\n" if parts else "\n\n")
                    self._length += len(parts[-1])
                parts.append(self._write(line, page))
        self._parts.append("".join(parts))

    def document(self, name: str) -> Document:
        self._words.text = "".join(self._parts)
        return Document(name, self._words.text, words=self._words)

    def _write(self, line: Line, page: PageWords) -> str:
        tokens: list[str] = []
        start = self._length
        for index, cell in enumerate(line):
            if index:
                tokens.append(_BAR)
                start += len(_BAR) + 1
            for word in cell.words if cell else ():
                tokens.append(text := unicodedata.normalize("NFC", word.text))
                self._words.append(start, start + len(text), page, word)
                start += len(text) + 1
        self._length = start - 1
        return " ".join(tokens)


def _characters(pieces: list[Piece]) -> int:
    return sum(len(piece.text) for piece in pieces)


class _PackedWords(Sequence[Word]):
    """Keeps the pieces as plain numbers, which is quick and small, until a word is asked for."""

    def __init__(self) -> None:
        self.text = ""
        self._numbers = array("d")

    def append(self, start: int, end: int, page: PageWords, piece: Piece) -> None:
        place = piece.left, piece.top, piece.right, piece.bottom, piece.angle
        edges = piece.inner_edges
        self._numbers.fromlist([start, end, *page[:3], *place, len(edges), *edges])

    @cached_property
    def _words(self) -> list[Word]:
        words, numbers = [], iter(self._numbers)
        while packed := list(islice(numbers, 11)):
            start, end, page = map(int, packed[:3])
            width, height, left, top, right, bottom, angle, count = packed[3:]
            edges = list(islice(numbers, int(count)))
            piece = Piece(self.text[start:end], left, top, right, bottom, angle, inner_edges=edges)
            for word in piece.words():
                sides = zip(word.on_page(), (width, height) * 2, strict=True)
                box = Box(*(min(max(edge / side, 0), 1) for edge, side in sides))
                words.append(Word(start, start + len(word.text), page, box))
                start += len(word.text) + 1
        return words

    def __len__(self) -> int:
        return len(self._words)

    def __getitem__(self, index: Any) -> Any:
        return self._words[index]
