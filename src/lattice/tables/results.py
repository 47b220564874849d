"""Writes results a row at a time, to a file that appears only once it is whole."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from io import StringIO
from pathlib import Path
from typing import BinaryIO, Protocol, Self

from lattice.lir.errors import FileError, LatticeError
from lattice.lir.values import Json, compact
from lattice.tables.atomic_file import AtomicFile
from lattice.tables.delimited import cell_text
from lattice.tables.forms import Blank
from lattice.tables.names import distinct
from lattice.tables.replaceable import mark_replaceable

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".xlsx")


class _Format(Protocol):
    """The protocol of a writer of one format."""

    def write(self, cells: Sequence[Json]) -> None: ...
    def finish(self) -> None: ...
    def abandon(self) -> None: ...


class ResultWriter:
    """Writes a results file inside a `with` block. An error leaves any earlier file as it was.

    A cell is a JSON value, or a `Blank` for a person to fill in. `guard` raises if the file at
    `path` must be kept. It is asked again at the end, as a person may have edited it meanwhile.
    """

    def __init__(
        self, path: Path, columns: Sequence[str], guard: Callable[[], None] = lambda: None
    ) -> None:
        self._path, self._guard = path, guard
        self._columns = distinct(columns)
        self._draft = AtomicFile(path)
        if path.suffix.lower() not in _SUFFIXES:
            raise FileError(
                "its extension is not one that Lattice writes",
                where=str(path),
                fix=f"end the name with one of {', '.join(_SUFFIXES)}",
            )

    def __enter__(self) -> Self:
        self._guard()
        with ExitStack() as stack, self._draft.writing():
            self._file = stack.enter_context(self._draft).scratch()
            stack.callback(self._close)
            self._format = self._start()
            self._cleanup = stack.pop_all()
        return self

    def write(self, cells: Sequence[Json]) -> None:
        if len(cells) != len(self._columns):
            raise ValueError(f"{len(cells)} cells for {len(self._columns)} columns")
        with self._draft.writing():
            self._format.write(cells)

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._cleanup:
            if failure is not None:
                self._format.abandon()
                return
            with self._draft.writing(), self._file:
                self._format.finish()
                self._file.seek(0)
                self._draft.write(self._file)
            self._draft.keep()
            mark_replaceable(self._draft.path)
            try:
                self._guard()
            except LatticeError as error:
                error.fix = f"it was left as it is; the results are in {self._draft.path}"
                raise
            self._draft.publish()

    def _start(self) -> _Format:
        match self._path.suffix.lower():
            case ".xlsx":
                from lattice.tables.xlsx_writer import WorkbookWriter

                return WorkbookWriter(self._file, self._columns)
            case ".json" | ".jsonl" as suffix:
                return _Objects(self._file, self._columns, as_array=suffix == ".json")
            case suffix:
                return _Delimited(self._file, self._columns, "," if suffix == ".csv" else "\t")

    def _close(self) -> None:
        with suppress(OSError):  # On a full disk, closing fails as the write did.
            self._file.close()


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


class _Delimited:
    """Writes CSV or TSV."""

    def __init__(self, file: BinaryIO, columns: Sequence[str], separator: str) -> None:
        self._file = file
        self._separator = separator
        file.write(_encode("\ufeff"))  # Without it, Excel does not read the file as UTF-8.
        self.write(columns)

    def write(self, cells: Sequence[Json]) -> None:
        texts = ["" if isinstance(c, Blank) else cell_text(c, self._separator) for c in cells]
        # Where Excel splits on semicolons, an unquoted one could start a formula.
        risky = any(text.startswith(" ") or re.search(r";\s*[-=+@]", text) for text in texts)
        line = StringIO()
        csv.writer(
            line, delimiter=self._separator, quoting=csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
        ).writerow(texts)
        self._file.write(_encode(line.getvalue()))

    def finish(self) -> None: ...
    def abandon(self) -> None: ...


class _Objects:
    """Writes JSON or JSON Lines."""

    def __init__(self, file: BinaryIO, columns: Sequence[str], *, as_array: bool) -> None:
        self._file = file
        self._columns = columns
        self._as_array = as_array
        self._before = "\n"
        file.write(b"[" if as_array else b"")

    def write(self, cells: Sequence[Json]) -> None:
        values = (None if isinstance(cell, Blank) else cell for cell in cells)
        row = compact(dict(zip(self._columns, values, strict=True)))
        self._file.write(_encode(self._before + row if self._as_array else f"{row}\n"))
        self._before = ",\n"

    def finish(self) -> None:
        self._file.write(b"\n]\n" if self._as_array else b"")

    def abandon(self) -> None: ...
