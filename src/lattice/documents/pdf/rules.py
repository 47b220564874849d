"""Finds the vertical lines that part a table's cells where the text leaves no gap to tell by."""

from ctypes import c_float
from itertools import pairwise

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from lattice.documents.layout import Piece, VerticalRule
from lattice.documents.pdf.words import frame_of

_MOST_OBJECTS = 20_000
"""A page with more is a map or a drawing."""


def vertical_rules(page: pdfium.PdfPage, pieces: list[Piece], angle: float) -> list[VerticalRule]:
    """Return the sides of the page's lines and boxes, unless the gaps alone will do."""
    count = raw.FPDFPage_CountObjects(page)
    if count > _MOST_OBJECTS or not any(map(_are_close, pairwise(pieces))):
        return []
    frame, edges, rules = frame_of(page, angle), [c_float() for _ in range(4)], []
    for index in range(count):
        shape = raw.FPDFPage_GetObject(page.raw, index)
        if raw.FPDFPageObj_GetType(shape) == raw.FPDF_PAGEOBJ_PATH:
            raw.FPDFPageObj_GetBounds(shape, *edges)
            left, top, right, bottom = frame.on_rect(*(edge.value for edge in edges))
            sides = [(left + right) / 2] if right - left < 3 else [left, right]
            rules += [VerticalRule(x, top, bottom) for x in sides if bottom - top > 4]
    return rules


def _are_close(pair: tuple[Piece, Piece]) -> bool:
    before, after = pair
    return not after.spaced and 0 < after.left - before.right < after.bottom - after.top
