"""The table of readers. A document's content chooses its reader, whatever its name says."""

from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from lattice.documents.context import ReadContext
from lattice.documents.document import Document
from lattice.documents.einvoice import is_einvoice, read_einvoice
from lattice.documents.html import is_html, read_html
from lattice.documents.limits import MAX_DOCUMENT_BYTES, MB
from lattice.documents.mail.mbox import is_mailbox, read_mailbox, split_mailbox
from lattice.documents.mail.mime import is_mail, read_mail
from lattice.documents.mail.outlook import is_outlook, read_outlook
from lattice.documents.pdf import is_pdf, read_pdf
from lattice.documents.pictures import PICTURE_SUFFIXES, is_picture, read_picture
from lattice.documents.plain import read_plain
from lattice.documents.word import is_word, read_word
from lattice.lir.errors import FileError


class Reader(NamedTuple):
    """How to recognise and read one kind of document."""

    kind: str
    suffixes: tuple[str, ...]
    """They tell documents from tables and from a folder's other files, and choose no reader."""
    recognises: Callable[[bytes], bool]
    read: Callable[[bytes, ReadContext], Document]


# The first that recognises the content reads it.
READERS = (
    Reader("mailbox", (".mbox",), is_mailbox, read_mailbox),
    Reader("mail", (".eml",), is_mail, read_mail),
    Reader("Outlook mail", (".msg",), is_outlook, read_outlook),
    Reader("Word file", (".docx",), is_word, read_word),
    Reader("web page", (".html", ".htm"), is_html, read_html),
    Reader("e-invoice", (".xml",), is_einvoice, read_einvoice),
    Reader("PDF", (".pdf",), is_pdf, read_pdf),
    Reader("picture", PICTURE_SUFFIXES, is_picture, read_picture),
    Reader("text", (".txt", ".text", ".md", ".log"), lambda _: True, read_plain),
)
SUFFIXES = tuple(suffix for reader in READERS for suffix in reader.suffixes)


def is_recognised(start: bytes) -> bool:
    """Tell whether a file that starts so is a document of some kind other than plain text."""
    return any(reader.recognises(start) for reader in READERS[:-1])


def split_file(name: str, file: BinaryIO) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the bytes of each document in a file."""
    start = file.read(1000)
    file.seek(0)
    if is_mailbox(start):
        yield from split_mailbox(name, file)
    else:
        yield name, file.read(MAX_DOCUMENT_BYTES + 1)


def read_document(
    name: str, data: bytes, encoding: str | None = None, *, attachments: bool = True
) -> Document:
    """Read a document of any kind. One that cannot be read has an `error`; nothing is raised.

    Without `attachments`, those are only named, which spares the OCR of what nobody will use.
    """
    return ReadContext(name, _read_any, encoding, reads_attachments=attachments).read(data)


def _read_any(data: bytes, reading: ReadContext) -> Document:
    if len(data) > MAX_DOCUMENT_BYTES:
        limit = MAX_DOCUMENT_BYTES // MB
        raise FileError(f"it is larger than the limit of {limit} MB", fix="split it")
    reader = next(each for each in READERS if each.recognises(data))
    return reader.read(data, reading)
