"""Documents as the rows of a batch: `name`, `text`, and the other fields that the input has."""

import json
import os
import re
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile

from lattice.documents import FIELDS, SUFFIXES, Document, read_document, split_file
from lattice.lir.errors import FileError
from lattice.lir.values import Json
from lattice.tables.cells import Converter
from lattice.tables.names import match_key
from lattice.tables.source import MAX_FILE_BYTES, MB, Record, RecordSource, check_size, reading

_CLUTTER = re.compile(r"\.|~\$|__MACOSX\Z|thumbs\.db\Z|desktop\.ini\Z", re.IGNORECASE)


def list_documents(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """Return the documents under a folder by name, and a warning if other files are there."""
    files = {_printable(path.relative_to(folder).as_posix()): path for path in _walk(folder)}
    documents = {name: at for name, at in files.items() if at.suffix.lower() in SUFFIXES}
    kinds = ", ".join(SUFFIXES)
    if not documents:
        raise FileError(
            f"the folder has no documents ({kinds})",
            where=str(folder),
            fix="to run on a table, name the file itself",
        )
    others = [name for name in files if name not in documents]
    if not others:
        return documents, []
    listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if len(others) > 5 else "")
    return documents, [f"{folder}: skipped {listed}; only {kinds} are read"]


def _walk(folder: Path) -> Iterator[Path]:
    with reading(folder):
        entries = sorted(folder.iterdir())
    for entry in entries:
        if _CLUTTER.match(entry.name):
            continue
        if entry.is_dir() and not entry.is_symlink():
            yield from _walk(entry)
        else:
            yield entry


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def open_documents(
    files: dict[str, Path], encoding: str | None, targets: Mapping[str, Converter]
) -> RecordSource:
    """Give each document as a record. `targets` has the field that each column would feed."""
    extra = {
        name: target
        for name, kind in FIELDS.items()
        if (target := targets.get(match_key(name))) and kind in target.types
    }
    warnings: list[str] = []

    def records() -> Iterator[Record]:
        for name, path in files.items():
            try:
                for part, data in _split(name, path):
                    document = read_document(part, data, encoding)
                    warnings.extend(_warnings(document))
                    yield _record(document, extra)
            except FileError as error:
                yield Record(name, 1, {"name": name}, f"{error.message}; {error.fix}")

    total = sum(_count(name, path) for name, path in files.items())
    headers = ["name", "text", *extra]
    return RecordSource(_Spool(records()), headers, typed=True, total=total, warnings=warnings)


def _split(name: str, path: Path) -> Iterator[tuple[str, bytes]]:
    check_size(path, MAX_FILE_BYTES)
    with reading(path), path.open("rb") as file:
        yield from split_file(name, file)


def _count(name: str, path: Path) -> int:
    with suppress(FileError):
        return sum(1 for _ in _split(name, path))
    return 1  # The row that reports the error.


def _warnings(document: Document) -> Iterator[str]:
    inner = (warning for each in document.attachments for warning in _warnings(each))
    return (f"{document.name}: {warning}" for warning in (*document.warnings, *inner))


def _record(document: Document, extra: Mapping[str, Converter]) -> Record:
    if document.error:
        return Record(document.name, 1, {"name": document.name}, document.error)
    held = document.as_json()
    cells = {name: _declared(held.get(name), target) for name, target in extra.items()}
    return Record(document.name, 1, {"name": document.name, "text": document.text} | cells)


def _declared(value: Json, target: Converter) -> Json:
    """Keep the fields that the schema declares, or all of them where it declares none."""
    if isinstance(value, list):
        items = Converter(target.schema.get("items", True))
        return [_declared(item, items) for item in value]
    if not isinstance(value, dict) or not target.fields:
        return value
    return {
        name: _declared(value.get(name), field)
        for name, field in target.fields.items()
        if value.get(name) is not None or "null" in field.types
    }


class _Spool:
    """Replays records from a temporary file, so that each document is read only once."""

    def __init__(self, records: Iterator[Record]) -> None:
        self._unread = records
        self._file = SpooledTemporaryFile(MB // 4)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __call__(self) -> Iterator[Record]:
        position = 0
        while True:
            self._file.seek(position)
            if line := self._file.readline():
                record = Record(*json.loads(line))
            elif unread := next(self._unread, None):
                record = unread
                stored = [record.where, record.line, record.content, record.error]
                self._file.write(json.dumps(stored).encode() + b"\n")
            else:
                return
            position = self._file.tell()
            yield record
