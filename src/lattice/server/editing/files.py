"""Workflow files on disk: telling them from other files, and saving without losing an edit."""

import codecs
import hashlib
import json
import os
import re
import secrets
import shutil
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lattice.compiler.parsing.detection import is_workflow
from lattice.compiler.parsing.reader import MAX_CHARACTERS, read_source
from lattice.compiler.parsing.tree import Text
from lattice.lir.diagnostics import CheckError
from lattice.lir.errors import FileError
from lattice.lir.values import Json, json_fault

_MOST_BYTES = 4 * MAX_CHARACTERS
_LINE_END = re.compile(r"\r\n?|\n")
_HEADING = re.compile(r"^(?:name|description):.*(?:\n(?:[ \t].*)?$)*+\n?", re.MULTILINE)
_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}

_saving = threading.Lock()


@dataclass(frozen=True)
class Stored:
    """A workflow file's text, and the bytes that it is stored as."""

    text: str
    """With no byte-order mark, and every line ended by a line feed."""
    content: bytes

    @property
    def version(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def read_workflow(file: Path, *, may_be_blank: bool = False) -> Stored:
    """Read a workflow, and refuse any other file. A blank one holds nothing to protect."""
    try:
        with file.open("rb") as opened:
            content = opened.read(_MOST_BYTES + 1)
    except OSError as error:
        raise FileError(f"it cannot be read: {error.strerror}", where=file.name) from None
    if len(content) > _MOST_BYTES:
        problem = f"it is larger than the limit of {_MOST_BYTES // 10**6} MB"
        raise FileError(problem, where=file.name, code="too_large")
    try:
        text = with_line_feeds(_decoded(content))
    except UnicodeDecodeError:
        raise FileError("it is not UTF-8 text", where=file.name, fix="save it as UTF-8") from None
    if not (may_be_blank and not text.strip()) and not is_workflow(text, file):
        fix = "a workflow has `lattice: 1` at its top level"
        raise FileError("it is not a workflow", where=file.name, fix=fix, code="not_a_workflow")
    return Stored(text, content)


def heading(text: str, file: Path) -> tuple[str, str]:
    """Return a workflow's name and description, parsing only their lines for speed."""
    top: Json = None
    with suppress(CheckError, ValueError, RecursionError):
        if file.suffix.lower() == ".json":
            top = json.loads(text)
        else:
            top = read_source(Text(file.name, "".join(_HEADING.findall(text))), file).tree.data
    name, description = map((top if isinstance(top, dict) else {}).get, ("name", "description"))
    return (
        name if isinstance(name, str) and name and not json_fault(name) else file.stem,
        description if isinstance(description, str) and not json_fault(description) else "",
    )


def with_line_feeds(text: str) -> str:
    return _LINE_END.sub("\n", text)


def create(file: Path, text: str) -> Stored:
    stored = Stored(text, text.encode())
    _require_workflow(text, file)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with _saving:
            file.touch(exist_ok=False)  # Only one program can take the name.
            try:
                _replace(file, stored.content, b"")
            except OSError:
                file.unlink()
                raise
    except OSError as error:
        if os.path.lexists(file):
            problem, fix = "there is already a file of that name", "choose another name"
            raise FileError(problem, where=file.name, fix=fix, code="would_overwrite") from None
        raise _unwritable(file, error) from None
    return stored


def save(file: Path, text: str, version: str) -> Stored:
    """Replace a file's text, keeping its encoding, line endings and permissions."""
    _require_workflow(text, file)
    with _saving:
        try:
            before = read_workflow(file, may_be_blank=True)
        except FileError:
            raise _conflict(file) from None  # It is no longer what was opened.
        if text == before.text:
            return before
        if version != before.version:
            raise _conflict(file)
        if not os.access(file, os.W_OK):
            raise FileError("it is read-only", where=file.name, fix="save a copy")
        stored = Stored(text, _encoded_like(before.content, text))
        try:
            _replace(file, stored.content, before.content)
        except OSError as error:
            raise _unwritable(file, error) from None
    return stored


def _replace(file: Path, content: bytes, expected: bytes) -> None:
    partial = file.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as opened:
            shutil.copymode(file, partial)
            opened.write(content)
            opened.flush()
            os.fsync(opened.fileno())
        if file.read_bytes() != expected:  # Syncing is slow, and other editors take no lock.
            raise _conflict(file)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _require_workflow(text: str, file: Path) -> None:
    if len(text) > MAX_CHARACTERS:
        problem = f"it is longer than the limit of {MAX_CHARACTERS:,} characters"
        raise FileError(problem, where=file.name, code="too_large")
    if not is_workflow(text, file):
        problem, fix = "only a workflow can be saved", "keep `lattice: 1` at its top level"
        raise FileError(problem, where=file.name, fix=fix, code="not_a_workflow")


def _conflict(file: Path) -> FileError:
    fix = "read it again, and save with its new version"
    problem = "it was changed elsewhere since it was opened"
    return FileError(problem, where=file.name, fix=fix, code="would_overwrite")


def _unwritable(file: Path, error: OSError) -> FileError:
    return FileError(f"it cannot be written: {error.strerror}", where=file.name)


def _mark_of(content: bytes) -> bytes:
    return next(mark for mark in _ENCODINGS if content.startswith(mark))


def _decoded(content: bytes) -> str:
    mark = _mark_of(content)
    return content[len(mark) :].decode(_ENCODINGS[mark])


def _encoded_like(before: bytes, text: str) -> bytes:
    """Encode the text as the old file was.

    A line that was there keeps its own ending, and a new one takes the line's before it.
    """
    old = _decoded(before)
    ends = _LINE_END.findall(old)
    known: dict[str, deque[str]] = defaultdict(deque)
    for line, end in zip(_LINE_END.split(old), ends, strict=False):
        known[line].append(end)
    *lines, last = text.split("\n")
    end, written = ends[0] if ends else "\n", []
    for line in lines:
        end = known[line].popleft() if known.get(line) else end
        written.append(line + end)
    mark = _mark_of(before)
    return mark + "".join([*written, last]).encode(_ENCODINGS[mark])
