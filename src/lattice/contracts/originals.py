"""The PDFs and pictures that a batch's rows were read from, and the protocol of their store."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

MAX_ORIGINAL_BYTES = 50 * 2**20
"""A larger file is read all the same, but only its text is shown."""


class Original(NamedTuple):
    """A PDF or a picture, which may be an attachment, with what was read on it."""

    name: str
    content: bytes
    text: str
    words: list[list[float]]
    """Each is its start and end in `text`, its page, and its left, top, right and bottom."""


class StoredOriginal(NamedTuple):
    """An original of one row, without its bytes."""

    content_hash: str
    name: str
    text: str
    words: list[list[float]]


class Originals(Protocol):
    """Keeps each original's bytes once, for as long as any batch has a row that came from them."""

    def add(self, batch_id: str, number: int, originals: Sequence[Original]) -> None:
        """Store a row's originals, leaving any that are there already as they are.

        A run with no batch has its own id as `batch_id`, and they are kept as long as it is.
        """

    def of_run(self, run_id: str) -> list[StoredOriginal]:
        """Return the originals of the row that has this run, in the order they were read."""

    def content(self, content_hash: str) -> bytes:
        """Return the bytes of an original that `of_run` has named."""
