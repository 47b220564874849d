"""Reads a PDF's pages, and the e-invoice that it may carry."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from math import prod
from typing import TYPE_CHECKING

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from lattice.documents import ocr
from lattice.documents.context import ReadContext
from lattice.documents.document import Box, Document
from lattice.documents.layout import PageWords, Piece, Transcript
from lattice.documents.limits import MAX_PIXELS, too_many_pixels
from lattice.documents.pdf.forms import typed_words
from lattice.documents.pdf.rules import vertical_rules
from lattice.documents.pdf.streams import check_streams
from lattice.documents.pdf.words import UNKNOWN, drawn_words
from lattice.lir.errors import ConfigError, FileError

if TYPE_CHECKING:
    from PIL.Image import Image

# PDFium may be in only one thread at a time, even for different files.
_PDFIUM = threading.RLock()

_PICTURE_SHARE = 0.1
"""Pictures that cover less of a page than this are taken for logos."""
_STAMP_SHARE = 0.04
"""Text that covers less than this share of the pictures' area is taken for a stamp on a scan."""
_GARBLED_SHARE = 0.3
"""A font may draw letters without saying which they are. Past this share, the page needs OCR."""
_MOST_PIXELS_A_POINT = 300 / 72


def read_pdf(data: bytes, reading: ReadContext) -> Document:
    check_streams(data, reading.allowance.unpacked_bytes)
    with _opened(data) as pdf:
        document = _read_pages(pdf, reading)
        for name, content in _embedded_xml(pdf, reading):
            if invoice := reading.attachment(name, content).fields.get("invoice"):
                document.fields["invoice"] = invoice
                break
    if not document.text and not document.fields:
        raise FileError("the PDF has no text that can be read", fix="export or scan it again")
    document.original = data
    return document


def picture_of_page(data: bytes, number: int) -> "Image":
    """Draw a page as a viewer shows it, with what has been typed into its form."""
    with _opened(data) as pdf, _PDFIUM, closing(pdf[number - 1]) as page:
        return _drawn(page, with_forms=True)


@contextmanager
def _opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    pdf = None
    try:
        with _PDFIUM:
            pdf = pdfium.PdfDocument(data)
            if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
                raise FileError(
                    "the PDF is an XFA form, which only Adobe's programs can show",
                    fix="print it to a PDF from one of them",
                )
            if pdf.get_formtype() != raw.FORMTYPE_NONE:
                pdf.init_forms()
        yield pdf
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise FileError("the PDF needs a password", fix="save a copy without one") from None
        raise FileError("the PDF is damaged", fix="export it again") from None
    finally:
        with _PDFIUM:
            if pdf is not None:
                pdf.close()


def _read_pages(pdf: pdfium.PdfDocument, reading: ReadContext) -> Document:
    allowance = reading.allowance
    with _PDFIUM:
        count = len(pdf)
    allowance.pages.take(count)
    transcript, warnings = Transcript(), []
    # From the first scan on, pages wait until all are counted, to refuse too many before any OCR.
    waiting: list[tuple[PageWords, bool]] = []
    characters = 0
    for index in range(count):
        page, is_scan = _written(pdf, index)
        characters += sum(len(piece.text) for piece in page.pieces)
        allowance.characters.check(characters)
        allowance.scanned_pages.take(is_scan)
        if is_scan or waiting:
            waiting.append((page, is_scan))
        else:
            transcript.add(page)
    for page, is_scan in waiting:
        try:
            warnings += _add_scanned_words(pdf, page) if is_scan else []
        except ConfigError as missing:
            if not characters or sum(is_scan for _, is_scan in waiting) == count:
                raise
            warnings.append(f"page {page.number} was not read: {missing.message}")
        transcript.add(page)
    document = transcript.document(reading.name)
    document.warnings += warnings
    return document


def _written(pdf: pdfium.PdfDocument, index: int) -> tuple[PageWords, bool]:
    """Return a page with the words that it holds as text, and whether it needs OCR as well."""
    with _PDFIUM, closing(pdf[index]) as page:
        pieces = _legible(drawn_words(page))
        is_scan = _is_scan(page, pieces)
        written_at: Counter[float] = Counter()
        for piece in pieces:
            written_at[piece.angle] += len(piece.text)
        angle = max(written_at, key=written_at.__getitem__, default=0)
        rules = vertical_rules(page, pieces, angle)
        pieces += typed_words(page, angle)
        width, height = page.get_size()
        return PageWords(index + 1, width, height, pieces, rules), is_scan


def _legible(pieces: list[Piece]) -> list[Piece]:
    """Drop the words of unknown characters, or all words if those are many."""
    text = "".join(piece.text for piece in pieces)
    if text.count(UNKNOWN) > _GARBLED_SHARE * len(text):
        return []
    return [piece for piece in pieces if piece.text.strip(UNKNOWN)]


def _is_scan(page: pdfium.PdfPage, pieces: list[Piece]) -> bool:
    if not pieces:  # Its letters may be drawn as shapes.
        return bool(raw.FPDFPage_CountObjects(page))
    width, height = page.get_size()
    written = sum((each.right - each.left) * (each.bottom - each.top) for each in pieces)
    if written >= _STAMP_SHARE * width * height:
        return False
    pictured = 0.0
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        area, part = 1.0, picture
        while part is not None:  # A picture is a unit square, scaled by it and by what holds it.
            a, b, c, d, _, _ = part.get_matrix().get()
            area, part = area * abs(a * d - b * c), part.container
        pictured += area
    return bool(pictured >= _PICTURE_SHARE * width * height and written < _STAMP_SHARE * pictured)


def _add_scanned_words(pdf: pdfium.PdfDocument, page: PageWords) -> list[str]:
    """Add the words that OCR finds beside those that the page holds, and return any warnings."""
    ocr.require()
    with _PDFIUM, closing(pdf[page.number - 1]) as source:
        picture = _drawn(source, with_forms=False)
    scan = ocr.recognise(picture, page.width)
    held = [piece.on_page() for piece in page.pieces]
    found = [piece for piece in scan.pieces if not _is_among(piece.on_page(), held)]
    page.pieces.extend(found)
    return scan._replace(pieces=found).warnings(page.number)


def _drawn(page: pdfium.PdfPage, *, with_forms: bool) -> "Image":
    for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        if prod(each.get_px_size()) > MAX_PIXELS:
            raise too_many_pixels()
    scale = min(ocr.useful_scale(*page.get_size()), _MOST_PIXELS_A_POINT)
    with closing(page.render(scale, may_draw_forms=with_forms)) as bitmap:
        picture: Image = bitmap.to_pil().convert("RGB")
    return picture


def _is_among(box: Box, others: list[Box]) -> bool:
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    return any(
        (each.left <= x <= each.right and each.top <= y <= each.bottom)
        or (box.left < (each.left + each.right) / 2 < box.right and each.top <= y <= each.bottom)
        for each in others
    )


def _embedded_xml(pdf: pdfium.PdfDocument, reading: ReadContext) -> Iterator[tuple[str, bytes]]:
    with _PDFIUM:
        count = pdf.count_attachments()
    for index in range(count):
        content = b""
        with _PDFIUM, suppress(pdfium.PdfiumError):
            attachment = pdf.get_attachment(index)
            if (name := attachment.get_name()).lower().endswith(".xml"):
                content = bytes(attachment.get_data())
        if content:
            reading.allowance.unpacked_bytes.take(len(content))
            yield name, content
