"""Finds a document's PDFs and pictures, and keeps them as JSON until its row is stored."""

from base64 import b64decode, b64encode
from collections.abc import Iterator

from lattice.contracts.originals import MAX_ORIGINAL_BYTES, Original
from lattice.documents import Document
from lattice.lir.values import Json


def originals_json(document: Document, content: bytes) -> Iterator[Json]:
    """Encode the document's originals. The file's own `content` is left out, as it is on disk."""
    if document.original and len(document.original) <= MAX_ORIGINAL_BYTES and document.text:
        words = [[*each[:3], *(round(edge, 4) for edge in each.box)] for each in document.words]
        held = None if document.original is content else b64encode(document.original).decode()
        yield [document.name, held, document.text, words]
    for each in document.attachments:
        yield from originals_json(each, content)


def originals_from(encoded: list[Json], content: bytes) -> list[Original]:
    """Decode what `originals_json` gave for a file with this content."""
    return [
        Original(name, content if held is None else b64decode(held), text, words)
        for name, held, text, words in encoded
    ]
