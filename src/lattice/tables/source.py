"""The records that every format's reader gives, and the limits that the readers share."""

import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO

from lattice.contracts.originals import Original
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError
from lattice.lir.values import Json
from lattice.tables.checkpoint import Checkpoint
from lattice.text.decoding import detect_encoding
from lattice.text.notation import Habits

MB = 2**20
MAX_FILE_BYTES = 1024 * MB
MAX_ROW_CHARS = 10_000_000
MAX_COLUMNS = 16_384
_SAMPLE_BYTES = 2**16


@dataclass(frozen=True, slots=True)
class Formatted:
    """A number in a workbook, and what its format shows beyond it."""

    number: int | float
    text: str | None = None
    """As in `INV-00042`."""
    currency: frozenset[str] = frozenset()
    """The codes that its currency may have."""


@dataclass(frozen=True, slots=True)
class FileRecord:
    """One row of a file, before its cells are converted."""

    where: str
    line: int
    content: Json
    """Cells by column or, from a JSON file, any value."""
    error: str | None = None
    content_hash: str | None = None
    """Of a document's bytes and, after a space, of what a mail says. Empty if it is unread."""
    is_hidden: bool = False
    formats: Mapping[str, Formatted] = field(default_factory=dict)
    """By column."""
    originals: Sequence[Original] = ()
    """A document's PDFs and pictures."""


@dataclass(slots=True)
class RecordSource:
    """An opened file: its records, and what is known of them all."""

    records: Callable[[], Iterator[FileRecord]]
    """Reads the file afresh on each call."""
    headers: list[str] = field(default_factory=list)
    typed: bool = False
    """Values are exact, as in JSON, and not text typed into cells."""
    habits: Habits = Habits.NONE
    """What the format suggests, where the cells do not say."""
    total: int | None = None
    """Given where a pass over the records would be slow."""
    single: bool = False
    documents_from: Callable[[int], Iterator[FileRecord]] | None = None
    """For documents, which are slow to read: the records after so many, which are passed over."""
    checkpoint: Checkpoint | None = None
    """For documents."""
    has_hidden_rows: bool = False
    warnings: list[str] = field(default_factory=list)


def empty_file(path: Path) -> FileError:
    return FileError(
        "it is empty", where=path.name, fix="check that it was saved", code="empty_file"
    )


def row_too_long(where: str) -> FileError:
    return FileError(
        f"it holds more than {MAX_ROW_CHARS:,} characters, the limit for one input",
        where=where,
        fix="split it into smaller inputs",
    )


def check_size(path: Path, limit: int) -> None:
    with reading(path):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise FileError("it is not a regular file", where=str(path), fix="save it to a file first")
    if status.st_size > limit:
        raise FileError(
            f"it is larger than the limit of {limit // MB:,} MB", where=path.name, fix="split it"
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(
            f"cannot read it: {error.strerror or error}",
            where=str(path),
            fix="check the path and its permissions",
        ) from None


def encoding_of(path: Path) -> str:
    """Return the encoding of a text file, judged by its first lines that are not plain ASCII."""
    status = path.stat()
    return _encoding_of(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=16)
def _encoding_of(path: Path, size: int, modified: int) -> str:
    """Detect a file's encoding. `size` and `modified` are there only as the cache's key."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
        if b"\0" not in sample:  # Otherwise it is UTF-16 or UTF-32, whose start is telling enough.
            file.seek(0)
            sample = _lines_beyond_ascii(file)
    return (detect_encoding(sample) if sample else None) or "utf-8"


def _lines_beyond_ascii(file: BinaryIO) -> bytes:
    lines = b""
    while len(lines) < _SAMPLE_BYTES and (piece := file.read(_SAMPLE_BYTES) + file.readline(MB)):
        if not piece.isascii():
            lines += b"".join(line for line in piece.splitlines(True) if not line.isascii())
    return lines


def read_text(path: Path, encoding: str | None, size: int = MAX_ROW_CHARS + 1) -> Iterator[str]:
    """Yield a file's lines with their endings. A long one comes in pieces of `size` characters."""
    with reading(path), path.open("rb") as binary:
        encoding = encoding or encoding_of(path)
        line = 1
        try:
            with TextIOWrapper(binary, encoding, newline="") as text:
                piece = text.readline(size).removeprefix("\ufeff")
                while piece:
                    yield piece
                    line += piece.endswith(("\n", "\r"))
                    piece = text.readline(size)
        except LookupError:
            raise FileError(
                f"`{encoding}` is not a text encoding", fix="use a name such as utf-8 or cp1252"
            ) from None
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise FileError(
                f"the text is not in the {encoding.removesuffix('-sig').upper()} encoding",
                where=f"{path.name}:{line}",
                fix=Advice(
                    'save it as UTF-8 ("CSV UTF-8" in Excel), or name its encoding, as in ',
                    Option("encoding"),
                    " cp1252",
                ),
                code="encoding",
            ) from None


def read_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_text(path, encoding), 1):
        if len(line) > MAX_ROW_CHARS:
            raise row_too_long(f"{path.name}:{number}")
        yield number, line
