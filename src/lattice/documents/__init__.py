"""Reads mail, PDFs, scans, Word files, web pages and e-invoices into text and fields.

`read_document` chooses a reader by a file's content. Readers take bytes, so an attachment is read
by the same function as a file, and draws on the same `Allowance`.
"""

from lattice.documents.document import FIELDS, Box, Document, Word
from lattice.documents.limits import MAX_DOCUMENT_BYTES
from lattice.documents.readers import SUFFIXES, is_recognised, read_document, split_file
from lattice.documents.rendering import render_page

__all__ = [
    "FIELDS",
    "MAX_DOCUMENT_BYTES",
    "SUFFIXES",
    "Box",
    "Document",
    "Word",
    "is_recognised",
    "read_document",
    "render_page",
    "split_file",
]
