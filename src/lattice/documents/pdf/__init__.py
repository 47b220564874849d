"""Reads a PDF by the places of its words, with OCR for the pages that are pictures."""

from lattice.documents.context import ReadContext
from lattice.documents.document import Document


def is_pdf(data: bytes) -> bool:
    """Recognise the header. Some programs put a few bytes before it, which viewers allow."""
    before, header, _ = data[:1024].partition(b"%PDF-")
    return bool(header) and (len(before.strip()) < 8 or data.rstrip().endswith(b"%%EOF"))


def read_pdf(data: bytes, reading: ReadContext) -> Document:
    from lattice.documents.pdf import reader  # PDFium loads on first use.

    return reader.read_pdf(data, reading)
