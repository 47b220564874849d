"""Reads plain text."""

from lattice.documents.context import ReadContext
from lattice.documents.document import Document
from lattice.lir.errors import FileError
from lattice.text.decoding import detect_encoding, tidy


def read_plain(data: bytes, reading: ReadContext) -> Document:
    """Read the bytes as text. This is the last reader, so it refuses what no other recognised."""
    # A log's colours and bells can make it look binary, but only a binary file has null bytes.
    encoding = reading.encoding or detect_encoding(data) or ("" if b"\0" in data else "utf-8")
    if not encoding or data.startswith(b"{\\rtf"):
        raise FileError(
            "it is not a kind of document that Lattice reads",
            fix="save it as a PDF, a picture, a .docx file or text",
        )
    try:
        text = tidy(data.decode(encoding).removeprefix("\ufeff"))
    except LookupError:
        raise FileError(
            f"`{encoding}` is not a text encoding", fix="use a name such as utf-8 or cp1252"
        ) from None
    except UnicodeError:
        raise FileError(
            f"the text is not in the {encoding.upper()} encoding",
            fix="save it as UTF-8, or name its encoding",
        ) from None
    if not text:
        raise FileError("the file is empty", fix="check that it was saved")
    return Document(reading.name, text)
