"""Groups words into cells, and cells into rows. Distances are in heights of the text."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

from lattice.documents.layout.direction import RIGHT_TO_LEFT, in_logical_order
from lattice.documents.layout.pieces import Piece, VerticalRule

# The widest gap inside a cell, by whether a space was written there and whether it parts digits.
# Justified text stretches its spaces, but only a narrow one groups a number's thousands.
_WIDEST_GAP = {(True, False): 1.1, (True, True): 0.7, (False, False): 0.7, (False, True): 0.35}
_NARROWEST_SPACE = 0.12
_OVERPRINT_OFFSET = 0.15
_LEADER = re.compile(r"[._·]{4,}|……+")
_ENDS_IN_CENTS = re.compile(r"\d[.,]\d\d\Z")


@dataclass(slots=True)
class LayoutCell:
    """Words that are read together, on one line."""

    words: list[Piece]
    """A piece may be a run of several."""
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


Row = list[LayoutCell]


def rows_of(pieces: Iterable[Piece], rules: Iterable[VerticalRule]) -> list[Row]:
    """Return the rows from top to bottom, each with its cells from left to right."""
    rows: list[Row] = []
    for phrase in sorted(_phrases(_without_leaders(pieces)), key=lambda c: c.top + c.bottom):
        if rows and _is_in_row(phrase, rows[-1]):
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    ruling = sorted(rules)
    return [_cells(row, ruling) if len(row) > 1 else row for row in rows]


def _without_leaders(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Leave a gap for the dots that lead to an amount, and for the line under a form's field."""
    for piece in pieces:
        if not _LEADER.search(piece.text):
            yield piece
            continue
        if piece.inner_edges:
            yield from _without_leaders(piece.words())
            continue
        step = (piece.right - piece.left) / len(piece.text)
        blanked = _LEADER.sub(lambda leader: " " * len(leader[0]), piece.text)
        for part in re.finditer(r"\S+", blanked):
            left, right = (piece.left + step * index for index in part.span())
            yield replace(piece, text=part[0], left=left, right=right, spaced=not part.start())


def _phrases(pieces: Iterable[Piece]) -> list[LayoutCell]:
    """Join the words that were written one after another, with a space between them."""
    phrases: list[LayoutCell] = []
    for word in pieces:
        if phrases and word.spaced and _continues(last := phrases[-1], word):
            last.words.append(word)
            last.right = max(last.right, word.right)
        else:
            phrases.append(LayoutCell([word], word.left, word.top, word.right, word.bottom))
    return phrases


def _continues(phrase: LayoutCell, word: Piece) -> bool:
    before, height = phrase.words[-1], word.bottom - word.top
    if abs(word.bottom - before.bottom) > 0.3 * height:
        return False
    return -0.3 <= (word.left - phrase.right) / height <= _widest_gap(before, word, spaced=True)


def _widest_gap(before: Piece, after: Piece, *, spaced: bool) -> float:
    parts_digits = before.text[-1].isdigit() and after.text[0].isdigit()
    if parts_digits and not spaced and _ENDS_IN_CENTS.search(before.text):
        return _NARROWEST_SPACE
    return _WIDEST_GAP[spaced, parts_digits]


def _is_in_row(phrase: LayoutCell, row: Row) -> bool:
    """Tell whether a phrase is level with the row, and is not under one of the row's phrases."""
    first = row[0]
    height = min(first.height, phrase.height)
    if min(first.bottom, phrase.bottom) - max(first.top, phrase.top) < height / 2:
        return False
    return phrase.top - first.top < 0.2 * height or not any(
        min(each.right, phrase.right) - max(each.left, phrase.left) > height
        and phrase.top - each.top > height / 2
        for each in row
    )


def _cells(phrases: Row, rules: list[VerticalRule]) -> Row:
    cells: Row = []
    for phrase in sorted(phrases, key=attrgetter("left")):
        if not cells:
            cells.append(phrase)
            continue
        cell = cells[-1]
        height = min(cell.height, phrase.height)
        if phrase.left < cell.right + _NARROWEST_SPACE * height:
            for each in (cell, phrase):
                if any(piece.inner_edges for piece in each.words):
                    each.words = [word for piece in each.words for word in piece.words()]
        if phrase.left < cell.right - 0.3 * height:
            phrase.words = [word for word in phrase.words if not _is_overprint(word, cell)]
            if not phrase.words:
                continue
        before, after = cell.words[-1], phrase.words[0]
        gap = (after.left - cell.right) / height
        if gap < 0 and RIGHT_TO_LEFT.match(after.text):  # Vowels and ligatures share a place.
            gap = 0
        if not -0.5 < gap <= _widest_gap(before, after, spaced=False) or _is_ruled(
            rules, cell, phrase
        ):
            cells.append(phrase)
            continue
        is_level = abs(before.bottom - after.bottom) < 0.1 * height
        if abs(gap) < _NARROWEST_SPACE and is_level and not after.spaced:  # Drawn in two parts.
            cell.words[-1] = replace(before, text=before.text + after.text, right=after.right)
            del phrase.words[0]
        cell.words += phrase.words
        cell.right = max(cell.right, phrase.right)
    for cell in cells:
        if not (text := cell.text).isascii() and RIGHT_TO_LEFT.search(text):
            cell.words = in_logical_order(cell.words)
    return cells


def _is_overprint(word: Piece, cell: LayoutCell) -> bool:
    """Tell whether a word is drawn over its twin, which is how some programs make text bold."""
    offset = _OVERPRINT_OFFSET * cell.height
    return any(
        each.text == word.text and abs(each.left - word.left) < offset for each in cell.words
    )


def _is_ruled(rules: list[VerticalRule], left: LayoutCell, right: LayoutCell) -> bool:
    start, end = (bisect(rules, (x,)) for x in (left.right, right.left))
    middle = (right.top + right.bottom) / 2
    return any(rule.top < middle < rule.bottom for rule in rules[start:end])
