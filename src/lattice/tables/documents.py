"""Documents as the rows of a batch: `name`, `text`, and the other fields that the input has."""

import hashlib
import json
import os
import re
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile

from lattice.documents import FIELDS, SUFFIXES, Document, is_recognised, read_document, split_file
from lattice.lir.errors import FileError
from lattice.lir.schema import Schema
from lattice.lir.values import Json, digest
from lattice.tables.cells import Converter
from lattice.tables.checkpoint import Checkpoint
from lattice.tables.guarded_reading import GuardedReading
from lattice.tables.names import match_key
from lattice.tables.originals import originals_from, originals_json
from lattice.tables.source import MAX_FILE_BYTES, MB, FileRecord, RecordSource, check_size, reading

_CLUTTER = re.compile(r"\.|~\$|__MACOSX\Z|thumbs\.db\Z|desktop\.ini\Z", re.IGNORECASE)
_SUFFIX_OF_A_KIND = re.compile(r"\.(?!bin\Z|dat\Z|tmp\Z)[a-z][a-z\d]*")


def is_document(path: Path) -> bool:
    """Tell by a file's name or, if that names no kind of file, by its content."""
    if _SUFFIX_OF_A_KIND.fullmatch(suffix := path.suffix.lower()):
        return suffix in SUFFIXES
    with suppress(FileError):
        check_size(path, MAX_FILE_BYTES)
        with reading(path), path.open("rb") as file:
            return is_recognised(file.read(MB))
    return False


def list_documents(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """Return the documents under a folder by name, and a warning if other files are there."""
    files = {_printable(path.relative_to(folder).as_posix()): path for path in _walk(folder)}
    documents = {name: at for name, at in files.items() if is_document(at)}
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
    rows = _DocumentRows(files, encoding, extra)
    return RecordSource(
        partial(rows.after, 0),
        ["name", "text", *extra],
        typed=True,
        total=sum(1 for _ in _split(files)),
        documents_from=rows.after,
        checkpoint=rows.checkpoint,
        warnings=rows.warnings,
    )


def fields_of(name: str, content: bytes, schema: Schema) -> Json:
    """Read one document, and return the fields that a schema declares. Raises `FileError`."""
    document = GuardedReading().read(content, partial(read_document, name, content))
    if document.error:
        raise FileError(document.error)
    return _declared(document.as_json(), Converter(schema))


class _DocumentRows:
    """Reads each document once, however many passes are made, and keeps it in a temporary file."""

    def __init__(
        self, files: dict[str, Path], encoding: str | None, extra: Mapping[str, Converter]
    ) -> None:
        self.warnings: list[str] = []
        self.checkpoint = Checkpoint()
        self._files, self._encoding, self._extra = files, encoding, extra
        self._reading = GuardedReading()
        self._positions: dict[int, int] = {}
        self._kept = SpooledTemporaryFile(MB // 4)  # noqa: SIM115
        weakref.finalize(self, self._kept.close)

    def after(self, start: int) -> Iterator[FileRecord]:
        for number, (name, content) in islice(enumerate(_split(self._files)), start, None):
            if number in self._positions:
                self._kept.seek(self._positions[number])
                fields, originals = json.loads(self._kept.readline())
                record = FileRecord(*fields)
            else:
                record, originals = self._read(name, content)
                self._positions[number] = self._kept.seek(0, os.SEEK_END)
                self._kept.write(json.dumps([astuple(record), originals]).encode() + b"\n")
            # The file may have been replaced since the pass that read it.
            hashes = record.content_hash or ""
            if originals and isinstance(content, bytes) and hashes.startswith(_hash(content)):
                record = replace(record, originals=originals_from(originals, content))
            yield record

    def _read(self, name: str, content: bytes | FileError) -> tuple[FileRecord, list[Json]]:
        """Return a document's record, and its originals as JSON."""
        if isinstance(content, FileError):
            return _unread(name, content), []
        content_hash = _hash(content)
        schemas = {field: target.schema for field, target in self._extra.items()}
        key = digest([content_hash, name, self._encoding, schemas])
        if kept := self.checkpoint.load(key):
            self.warnings += kept["warnings"]
            return FileRecord(name, 1, kept["cells"], None, kept["hashes"]), kept["originals"]
        # A PDF's e-invoice is one of its attachments.
        attachments = not self._extra.keys().isdisjoint({"attachments", "invoice"})
        reader = partial(read_document, name, content, self._encoding, attachments=attachments)
        try:
            document = self._reading.read(content, reader)
        except FileError as error:
            return _unread(name, error), []
        if document.error:
            return FileRecord(name, 1, {"name": name}, document.error, ""), []
        self.warnings += (warnings := list(_warnings(document)))
        held = document.as_json()
        cells = {"name": name, "text": document.text}
        cells |= {field: _declared(held.get(field), to) for field, to in self._extra.items()}
        originals = list(originals_json(document, content))
        if document.fields.get("message_id"):  # Mail programs add headers, as to mark it read.
            said = {field: value for field, value in held.items() if field != "thread"}
            content_hash += " " + digest(said | {"name": ""})
        kept = {"cells": cells, "warnings": warnings, "originals": originals}
        self.checkpoint.save(key, kept | {"hashes": content_hash})
        return FileRecord(name, 1, cells, None, content_hash), originals


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _unread(name: str, error: FileError) -> FileRecord:
    return FileRecord(name, 1, {"name": name}, f"{error.message}; {error.fix}", "")


def _split(files: dict[str, Path]) -> Iterator[tuple[str, bytes | FileError]]:
    """Yield each document's name with its bytes, or with the reason that they cannot be had."""
    for name, path in files.items():
        try:
            check_size(path, MAX_FILE_BYTES)
            with reading(path), path.open("rb") as file:
                yield from split_file(name, file)
        except FileError as error:
            yield name, error


def _warnings(document: Document) -> Iterator[str]:
    inner = (warning for each in document.attachments for warning in _warnings(each))
    return (f"{document.name}: {warning}" for warning in (*document.warnings, *inner))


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
