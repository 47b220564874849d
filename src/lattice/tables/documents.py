"""Text and PDF files, each as a row of `name` and `text`."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from lattice.lir.errors import FileError, missing_extra
from lattice.tables.pdf_layout import page_text
from lattice.tables.source import (
    MAX_ROW_CHARS,
    MB,
    Record,
    RecordSource,
    check_size,
    read_text,
    reading,
    row_too_long,
    tidy,
)

DOCUMENT_SUFFIXES = (".txt", ".text", ".md", ".eml", ".log", ".pdf")
MAX_DOCUMENT_BYTES = 100 * MB
MAX_PAGES = 2000

_CLUTTER = re.compile(r"\.|~\$|__MACOSX\Z|thumbs\.db\Z|desktop\.ini\Z", re.IGNORECASE)

# pypdf logs each flaw that it works around, which Python would print for want of a handler.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def list_documents(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The documents under a folder by name, in order, and a warning if other files are there."""
    files = {_printable(path.relative_to(folder).as_posix()): path for path in _walk(folder)}
    documents = {name: at for name, at in files.items() if at.suffix.lower() in DOCUMENT_SUFFIXES}
    kinds = ", ".join(DOCUMENT_SUFFIXES)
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


def open_documents(documents: dict[str, Path], encoding: str | None) -> RecordSource:
    def records() -> Iterator[Record]:
        for name, path in documents.items():
            try:
                yield Record(name, 1, {"name": name, "text": text_of(name, path)})
            except FileError as error:
                yield Record(name, 1, {"name": name}, f"{error.message}; {error.fix}")

    def text_of(name: str, path: Path) -> str:
        check_size(path, MAX_DOCUMENT_BYTES)
        if path.suffix.lower() == ".pdf":
            return _pdf_text(name, path, source.warnings)
        text = tidy("".join(_within_limit(read_text(path, encoding))))
        if not text:
            raise FileError("the file is empty", fix="check that it was saved")
        return text

    source = RecordSource(records, ["name", "text"], typed=True, total=len(documents))
    return source


def _within_limit(parts: Iterable[str]) -> Iterator[str]:
    length = 0
    for part in parts:
        length += len(part)
        if length > MAX_ROW_CHARS:
            raise row_too_long("")
        yield part


def _pdf_text(name: str, path: Path, warnings: list[str]) -> str:
    import pypdf

    try:
        with reading(path), path.open("rb") as file:
            pages = pypdf.PdfReader(file).pages
            if len(pages) > MAX_PAGES:
                raise FileError(f"the PDF has more than {MAX_PAGES:,} pages", fix="split it")
            texts = list(_within_limit(tidy(page_text(page)) for page in pages))
    except FileError:
        raise
    except pypdf.errors.DependencyError:
        missing = missing_extra("files", "an encrypted PDF")
        raise FileError(missing.message, fix=missing.fix) from None
    except pypdf.errors.FileNotDecryptedError:
        raise FileError("the PDF needs a password", fix="save a copy without one") from None
    except Exception as error:  # A damaged PDF can make pypdf raise anything.
        raise FileError(f"the PDF is damaged ({error})", fix="export it again") from None
    if not any(texts):
        raise FileError(
            "the PDF has no text, so it is probably a scan",
            fix="add the text with an OCR program such as ocrmypdf",
        )
    if blank := [str(number) for number, text in enumerate(texts, 1) if not text]:
        warnings.append(f"{name}: no text on page {', '.join(blank)}, which may be scanned")
    text = "\n\n".join(filter(None, texts)).encode(errors="replace").decode()
    return re.sub("[ﬀ-ﬆ]", lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
