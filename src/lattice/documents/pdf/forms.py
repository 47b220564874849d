"""Finds what was typed into a PDF's form, or onto its page. Neither is part of the page's text."""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from lattice.documents.document import Box
from lattice.documents.layout import Piece
from lattice.documents.pdf.words import frame_of

_SIZE = 10
"""Of the text, in points, unless its field is too low for that."""
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_UNWRITTEN = (raw.FPDF_FORMFIELD_PUSHBUTTON, raw.FPDF_FORMFIELD_SIGNATURE)


def typed_words(page: pdfium.PdfPage, angle: float) -> Iterator[Piece]:
    """Yield the words of each field and text box, placed in it as writing at this angle."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, rectangle = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        value = _value(page.formenv, annotation)
        raw.FPDFAnnot_GetRect(annotation, rectangle)
        raw.FPDFPage_CloseAnnot(annotation)
        if lines := [line for line in value.splitlines() if line.strip()]:
            edges = rectangle.left, rectangle.bottom, rectangle.right, rectangle.top
            yield from _placed(lines, Box(*frame_of(page, angle).on_rect(*edges)), angle)


def _value(form: Any, annotation: Any) -> str:
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
        return ""
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != raw.FPDF_ANNOT_WIDGET:
        return ""
    if not form:  # Merging PDFs often keeps the fields and loses the form.
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"V")
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind in _TICKED:
        return "☒" if raw.FPDFAnnot_IsChecked(form, annotation) else "☐"
    is_secret = raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    if kind in _UNWRITTEN or is_secret:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
    chosen = [each for each in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, each)]
    labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, n) for n in chosen)
    return labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(function: Any, *arguments: Any) -> str:
    length = function(*arguments, None, 0)
    buffer = (raw.FPDF_WCHAR * (length // 2))()
    function(*arguments, buffer, length)
    return ctypes.string_at(buffer, length).decode("utf-16-le", "replace").rstrip("\0")


def _placed(lines: list[str], field: Box, angle: float) -> Iterator[Piece]:
    left, top, right, bottom = field
    size = max(min(_SIZE, (bottom - top) / len(lines)), 1)
    top += min((bottom - top - size * len(lines)) / 2, size / 2)
    for line in lines:
        words = line.split()
        step, at = min(size / 2, max(right - left, 1) / len(" ".join(words))), left
        for word in words:
            yield Piece(word, at, top, at + step * len(word), top + size, angle, at > left)
            at += step * (len(word) + 1)
        top += size
