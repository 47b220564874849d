"""Finds the words that a PDF page draws, with their places on the page as it is shown."""

import ctypes
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise, repeat
from math import atan2, degrees, hypot
from statistics import median
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from lattice.documents.layout import Piece
from lattice.documents.layout.direction import RIGHT_TO_LEFT
from lattice.documents.layout.pieces import levelled

UNKNOWN = "\ufffd"
"""Stands for a character that a font draws without saying which it is."""

_ASCENT = 0.8
"""The share of a font's size that is above the baseline."""
_WORD = re.compile(r"[^\s\0\u200b\ufeff]+")
_MEANINGLESS = re.compile("[\x01-\x1f\x7f-\x9f\ue000-\uf8ff\uffff]")
# Beside a slanted stamp, PDFium may start a line at every letter that is spaced out.
_LINE = re.compile(r"\S\S?(?:\s++\S\S?){3,500}(?=\r|\Z)|\S(?:[^\r\n]*\S)?")
_PLAIN_RUN = re.compile(rf"{_WORD.pattern}(?: {_WORD.pattern})*")
_SPACE = re.compile(" ")
_SPACE_IN_DIGITS = re.compile(r" (?<=\d )(?=\d)")
_SHORT_WORDS = re.compile(r"(?<!\S)\S\S?(?P<space>\s)\s?\S\S?\s+\S\S?\s")
_BARE_DIGITS = re.compile(r"[^.,]*?\d \d[^.,]*+")
_LONGEST_MARK = 5
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
# PDFium marks a hyphen that ends a line, and a soft hyphen that is drawn is a plain one.
_AS_SEEN = str.maketrans(
    dict.fromkeys("\x02\xad\ufffe", "-")
    | {each: unicodedata.normalize("NFKC", each) for each in "ﬀﬁﬂﬃﬄﬅﬆ"}
)


def _quick(function: Any, result: Any = ctypes.c_int) -> Any:
    """Bind a call that is made for every word. It keeps the GIL, which is slow to win back."""
    quick = ctypes.PYFUNCTYPE(result)(ctypes.cast(function, ctypes.c_void_p).value or 0)
    quick.argtypes = None  # type: ignore[assignment]
    return quick


_all_text = _quick(raw.FPDFText_GetText)
_character = _quick(raw.FPDFText_GetUnicode)
_origin = _quick(raw.FPDFText_GetCharOrigin)
_advance = _quick(raw.FPDFText_GetLooseCharBox)
_text_object = _quick(raw.FPDFText_GetTextObject, ctypes.c_void_p)
_is_inferred = _quick(raw.FPDFText_IsGenerated)
_matrix = _quick(raw.FPDFText_GetMatrix)
_font_size = _quick(raw.FPDFText_GetFontSize, ctypes.c_double)


def frame_of(page: pdfium.PdfPage, angle: float = 0) -> pdfium.PdfMatrix:
    """Return the transform from a page's own coordinates to those of pieces at this angle."""
    left, bottom, right, top = page.get_bbox()
    corners = {0: (left, top), 90: (left, bottom), 180: (right, bottom), 270: (right, top)}
    x, y = corners[rotation := page.get_rotation()]
    turned = angle - rotation
    return pdfium.PdfMatrix(
        *levelled(1, 0, turned), *levelled(0, -1, turned), *levelled(-x, y, turned)
    )


class _Style(NamedTuple):
    """The size and direction of a run of characters."""

    size: float
    angle: float
    frame: tuple[float, ...]


def drawn_words(page: pdfium.PdfPage) -> list[Piece]:
    """Return the page's words, in the order of their drawing."""
    with closing(page.get_textpage()) as text:
        pieces = list(_Characters(page, text).pieces())
    _settle_marks(pieces)
    return pieces


class _Characters:
    """A page's characters, which PDFium gives with a space wherever it sees a gap."""

    def __init__(self, page: pdfium.PdfPage, text: pdfium.PdfTextPage) -> None:
        self._page, self._rotation = page, page.get_rotation()
        self._handle = ctypes.cast(text.raw, ctypes.c_void_p)
        self._text = self._all(text.count_chars())
        self._styles: dict[int, _Style] = {}
        self._frames: dict[float, tuple[float, ...]] = {}
        self._x, self._y, self._box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        self._to_x, self._to_y, self._to_box = map(ctypes.byref, (self._x, self._y, self._box))

    def _all(self, count: int) -> str:
        """Return a string with one character for each of PDFium's indices."""
        units = ctypes.create_string_buffer(2 * count + 2)
        written = _all_text(self._handle, 0, count, units)
        text = units.raw[:-2].decode("utf-16-le", "replace")
        if written - 1 == count == len(text):
            return text
        codes = map(_character, repeat(self._handle), range(count))
        return "".join([chr(code) if 0 <= code < 0x110000 else UNKNOWN for code in codes])

    def pieces(self) -> Iterator[Piece]:
        for line in _LINE.finditer(self._text):
            if not line[0].isascii() and RIGHT_TO_LEFT.search(line[0]):
                # Programs differ in the order that they store it in, so only places are trusted.
                at = (
                    index
                    for word in _WORD.finditer(self._text, *line.span())
                    for index in range(*word.span())
                )
                yield from (self._piece(index, index + 1, False) for index in at)
            elif run := self._run(*line.span()):
                yield run
            else:
                yield from self._spaced_out(*line.span()) or self._words(*line.span())

    def _run(self, start: int, end: int) -> Piece | None:
        """Return a line as one piece, if it was drawn at one go with ordinary spaces."""
        if not self._is_one_object(start, end) or not _PLAIN_RUN.fullmatch(self._text, start, end):
            return None
        size, _, (a, _, c, _, e, _) = self._style(start)
        if any(
            _is_inferred(self._handle, each.start())
            for each in _SPACE_IN_DIGITS.finditer(self._text, start, end)
        ):
            return None
        spaces = [each.start() for each in _SPACE.finditer(self._text, start, end)]
        edges, x, y = [], self._x, self._y
        for space in spaces:
            for index in (space, space + 1):
                _origin(self._handle, index, self._to_x, self._to_y)
                edges.append(a * x.value + c * y.value + e)
            if not 0 < edges[-1] - edges[-2] < 0.7 * size:
                return None
        run = self._piece(start, end, False)
        run.inner_edges = edges
        return run if _is_compact(run) else None

    def _spaced_out(self, start: int, end: int) -> list[Piece]:
        """Return the words of a line with letter spacing, in which PDFium sees false spaces."""
        text = self._text
        suspects = _SHORT_WORDS.finditer(text, start, end)
        if not any(_is_inferred(self._handle, each.start("space")) for each in suspects):
            return []
        letters = [
            self._piece(at, at + 1, text[at - 1] == " " and not _is_inferred(self._handle, at - 1))
            for word in _WORD.finditer(text, start, end)
            for at in range(*word.span())
        ]
        gaps = [(b.left - a.right) / (b.bottom - b.top) for a, b in pairwise(letters)]
        # Some programs write no spaces at all, so that their "1 2 3" looks just like this.
        is_unclear = _BARE_DIGITS.fullmatch(text, start, end) and not any(x.spaced for x in letters)
        if is_unclear or not 0.06 < (spacing := median(gaps or [0])) < 0.55:
            return []
        words = letters[:1]
        for letter, gap in zip(letters[1:], gaps, strict=True):
            word = words[-1]
            is_level = abs(letter.top - word.top) < (word.bottom - word.top) / 20
            if is_level and not letter.spaced and -0.2 < gap < spacing + 0.1:
                word.text, word.right = word.text + letter.text, letter.right
            else:
                words.append(letter)
        return words

    def _words(self, line_start: int, line_end: int) -> Iterator[Piece]:
        after = -2
        for match in _WORD.finditer(self._text, line_start, line_end):
            start, end = match.span()
            spaced = start == after + 1 and not _is_inferred(self._handle, after)
            after = end
            word = self._piece(start, end, spaced)
            # Looking at every character is slow, so it is kept for words that may be several.
            if _is_compact(word) and self._is_one_object(start, end):
                yield word
            else:
                yield from self._parts(word, start, end)

    def _is_one_object(self, start: int, end: int) -> bool:
        """Tell whether one operator drew the characters, which then share a baseline."""
        return bool(_text_object(self._handle, start) == _text_object(self._handle, end - 1))

    def _piece(self, start: int, end: int, spaced: bool) -> Piece:
        size, angle, (a, b, c, d, e, f) = self._style(start)
        _origin(self._handle, start, self._to_x, self._to_y)
        _advance(self._handle, end - 1, self._to_box)
        x, y, box = self._x.value, self._y.value, self._box
        left, baseline = a * x + c * y + e, b * x + d * y + f
        right = a * (box.right if a > 0 else box.left) + c * (box.top if c > 0 else box.bottom) + e
        right = max(right, left + size / 100)
        text = self._text[start:end]
        if not (text.isascii() and text.isprintable()):
            paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            text = _MEANINGLESS.sub(UNKNOWN, paired.translate(_AS_SEEN))
        top = baseline - _ASCENT * size
        return Piece(text, left, top, right, top + size, angle, spaced)

    def _parts(self, word: Piece, start: int, end: int) -> Iterator[Piece]:
        """Divide a word where its characters leave the baseline or jump along it."""
        size, _, (a, b, c, d, _, _) = self._style(start)
        cuts, last = [start], None
        for index in range(start, end):
            _origin(self._handle, index, self._to_x, self._to_y)
            x, y = self._x.value, self._y.value
            if last:
                dx, dy = x - last[0], y - last[1]
                along, across = (a * dx + c * dy) / size, (b * dx + d * dy) / size
                is_apart = abs(across) > 0.12 or not -0.2 < along < 1.15
                if is_apart or self._starts_after_digits(index, size):
                    cuts.append(index)
            last = x, y
        if len(cuts) == 1:
            yield word
            return
        ends = [*cuts[1:], end]
        parts = [self._piece(*span, False) for span in zip(cuts, ends, strict=True)]
        parts[0].spaced = word.spaced
        yield from parts

    def _starts_after_digits(self, index: int, size: float) -> bool:
        """Tell whether a number ends here at a gap that is too narrow for PDFium to see a space."""
        if not self._text[index - 1].isdigit() or self._is_one_object(index - 1, index + 1):
            return False
        digit, following = (self._piece(at, at + 1, False) for at in (index - 1, index))
        return following.left - digit.right > 0.12 * size

    def _style(self, index: int) -> _Style:
        key = _text_object(self._handle, index)
        if style := self._styles.get(key):
            return style
        m = raw.FS_MATRIX()
        _matrix(self._handle, index, ctypes.byref(m))
        size = _font_size(self._handle, index)
        turn = degrees(atan2(m.b, m.a)) + (180 if size < 0 else 0)
        angle = round((self._rotation - turn) / 15) * 15 % 360
        size = abs(size) * hypot(m.c, m.d)
        if size < 2:  # A bitmap font may keep its scale to itself.
            _advance(self._handle, index, self._to_box)
            size = max(1.4 * (self._box.top - self._box.bottom), size, 0.1)
        if angle not in self._frames:
            self._frames[angle] = frame_of(self._page, angle).get()
        style = self._styles[key] = _Style(size, angle, self._frames[angle])
        return style


def _is_compact(piece: Piece) -> bool:
    """Tell whether a piece is too short to hide a gap between its characters."""
    return piece.right - piece.left < 0.65 * (piece.bottom - piece.top) * len(piece.text)


def _settle_marks(pieces: list[Piece]) -> None:
    """Bring small raised pieces down to the line, as superscripts that cannot join a number."""
    for before, after in pairwise(pieces):
        is_first_larger = before.bottom - before.top > after.bottom - after.top
        base, mark = (before, after) if is_first_larger else (after, before)
        size = base.bottom - base.top
        if mark.bottom - mark.top > 0.9 * size or after.spaced or len(mark.text) > _LONGEST_MARK:
            continue
        rise = (base.bottom - mark.bottom) / size
        if abs(after.left - before.right) < 0.2 * size and -0.4 < rise < 0.8:
            if rise > 0.1 and mark.text != (raised := mark.text.translate(_RAISED)):
                mark.spaced = mark.spaced or (mark is after and before.text[-1].isdecimal())
                mark.text = raised
            mark.top, mark.bottom = base.top, base.bottom
