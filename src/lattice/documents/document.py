"""`Document`, which every reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lattice.lir.values import Json

BETWEEN_CELLS = " | "
"""Separates the cells of a table's row, which is one line of a document's text."""

FIELDS = {
    "from": "string",
    "to": "string",
    "subject": "string",
    "date": "string",
    "message_id": "string",
    "reply": "string",
    "thread": "object",
    "invoice": "object",
    "attachments": "array",
}
"""What a document may have besides `name` and `text`, each with its JSON type."""


class Box(NamedTuple):
    """A rectangle, measured from the top left corner."""

    left: float
    top: float
    right: float
    bottom: float


class Word(NamedTuple):
    """The place of `text[start:end]` on the original."""

    start: int
    end: int
    page: int
    """Counts from 1."""
    box: Box
    """In fractions of the page's width and height, as a viewer shows the page."""


@dataclass(slots=True)
class Document:
    """A file or an attachment, as text and fields."""

    name: str
    text: str = ""
    fields: dict[str, Json] = field(default_factory=dict)
    """Those of `FIELDS` that this kind of document has, apart from `attachments`."""
    attachments: list["Document"] = field(default_factory=list)
    words: Sequence[Word] = ()
    """In the order of the text. Only PDFs and pictures have them."""
    original: bytes = field(default=b"", repr=False)
    """The file itself, if it is a PDF or a picture."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    """Why it could not be read, and what to do about that."""

    def as_json(self) -> dict[str, Json]:
        """Return everything that a workflow's input can take from the document."""
        attachments = [each.as_json() for each in self.attachments]
        named = {"name": self.name, "text": self.text, "error": self.error}
        return named | self.fields | {"attachments": attachments}
