"""Chooses the reader for a path."""

import hashlib
from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path

from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError
from lattice.lir.values import digest
from lattice.tables.cells import Converter
from lattice.tables.delimited import is_tab_separated, open_delimited
from lattice.tables.json_files import open_json
from lattice.tables.source import MAX_FILE_BYTES, RecordSource, check_size, empty_file, reading


def open_source(
    path: Path,
    wanted: Set[str],
    encoding: str | None,
    sheet: str | None,
    targets: Mapping[str, Converter] = {},
) -> tuple[RecordSource, str]:
    """Return a path's records, and a hash of its content.

    `wanted` names help to find a header. `targets` choose what is taken from a document.
    """
    if sheet is not None and path.suffix.lower() not in (".xlsx", ".xlsm"):
        fix = Advice("leave out ", Option("sheet"))
        raise FileError("only a workbook has sheets", where=path.name, fix=fix)
    if not path.is_dir():
        content = _hash(path)
        if not path.stat().st_size:
            raise empty_file(path)
        return _open_file(path, wanted, encoding, sheet, targets), content
    from lattice.tables.documents import list_documents, open_documents

    documents, warnings = list_documents(path)
    source = open_documents(documents, encoding, targets)
    source.warnings += warnings
    hashes = dict.fromkeys(documents, "")
    for name, document in documents.items():
        with suppress(FileError):  # It fails alone, when its row is read.
            hashes[name] = _hash(document)
    return source, digest(hashes)


def _open_file(
    path: Path,
    wanted: Set[str],
    encoding: str | None,
    sheet: str | None,
    targets: Mapping[str, Converter],
) -> RecordSource:
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".tab":
            return open_delimited(path, wanted, encoding)
        case ".txt" if _is_table(path, wanted, encoding):
            return open_delimited(path, wanted, encoding)
        case ".json" | ".jsonl" | ".ndjson":
            return open_json(path, encoding)
        case ".xlsx" | ".xlsm":
            from lattice.tables.xlsx_reader import open_workbook

            return open_workbook(path, wanted, sheet)
        case suffix:
            from lattice.tables.documents import is_document, open_documents

            if is_document(path):
                return open_documents({path.name: path}, encoding, targets)
            raise FileError(
                f"Lattice does not read {suffix} files" if suffix else "its name has no extension",
                where=path.name,
                fix="save it as .csv, .tsv, .xlsx, .jsonl, .json, .txt, .pdf or .docx",
            )


def _is_table(path: Path, wanted: Set[str], encoding: str | None) -> bool:
    with suppress(FileError):  # It may be a document of another kind, with the wrong name.
        return is_tab_separated(path, wanted, encoding)
    return False


def _hash(path: Path) -> str:
    check_size(path, MAX_FILE_BYTES)
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
