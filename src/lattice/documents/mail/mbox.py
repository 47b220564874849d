"""Splits a mailbox (.mbox) into its mails, holding one at a time in memory."""

import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from typing import BinaryIO

from lattice.documents.context import ReadContext
from lattice.documents.document import Document
from lattice.documents.limits import MAX_DOCUMENT_BYTES
from lattice.documents.mail.mime import read_mail

# Some programs do not escape a body's "From ", so a separator must also give a time and a year.
_SEPARATOR = re.compile(rb"(\xef\xbb\xbf)?From (\S* +\w{3},? [\w ]{5,12} \d\d?:\d\d.*\d|-? ?\r?$)")
_ESCAPED = re.compile(rb">+From ")


def is_mailbox(data: bytes) -> bool:
    return bool(_SEPARATOR.match(data[:1000].lstrip().replace(b"\r", b"\n").partition(b"\n")[0]))


def split_mailbox(name: str, file: BinaryIO) -> Iterator[tuple[str, bytes]]:
    """Yield each mail, under a name such as `inbox.mbox#3`."""
    for number, mail in enumerate(_mails(file), 1):
        # Some programs save a single mail with a mailbox's first line.
        is_saved_alone = number == 1 and name.lower().endswith(".eml")
        yield name if is_saved_alone else f"{name}#{number}", mail


def _mails(file: BinaryIO) -> Iterator[bytes]:
    """Yield each mail. One that is too large is cut just past the limit, and so is refused."""
    mail = bytearray()
    lines = TextIOWrapper(file, "latin-1", newline="")  # It splits at any kind of line end.
    while line := lines.readline(MAX_DOCUMENT_BYTES).encode("latin-1"):
        if _SEPARATOR.match(line):
            if mail.strip():
                yield bytes(mail)
            mail.clear()
        elif len(mail) <= MAX_DOCUMENT_BYTES:
            mail += line[1:] if _ESCAPED.match(line) else line
    yield bytes(mail)


def read_mailbox(data: bytes, reading: ReadContext) -> Document:
    """Read a mailbox that is an attachment: its mails are its own attachments."""
    mails = list(split_mailbox(reading.name, BytesIO(data)))
    if len(mails) == 1:
        return read_mail(mails[0][1], reading)
    return Document(reading.name, attachments=[reading.attachment(*mail) for mail in mails])
