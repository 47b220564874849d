"""JSON: one value, JSON Lines, and arrays read an item at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from lattice.lir.errors import FileError
from lattice.lir.values import MAX_DEPTH, Json, json_fault, written_fraction
from lattice.tables.source import (
    MAX_ROW_CHARS,
    FileRecord,
    RecordSource,
    empty_file,
    read_lines,
    read_text,
    row_too_long,
)

_PIECE = 2**16
_LOOKAHEAD = 64
_SPACE = re.compile(r"\s*")
_SPANS_LINES = re.compile(r"\[\s*(\{|\]|\Z)|\{\Z")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_SYNTAX_FIX = "JSON needs double quotes around keys and text, and commas only between items"


def _without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise FileError(f"the key {json.dumps(key)} appears twice", fix="keep one of them")
    return fields


# People paste real line breaks and tabs into strings, and mean them.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=written_fraction, strict=False
)
_SKIMMER = json.JSONDecoder(parse_int=str, strict=False)


def read_json(text: str, where: str) -> Json:
    """Parse one JSON value, refusing NaN, repeated keys, and too much depth or length."""
    if len(text) > MAX_ROW_CHARS:
        raise row_too_long(where)
    try:
        value = _DECODER.decode(text.removeprefix("\ufeff"))
    except FileError as error:
        error.where = where
        raise
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        raise _invalid(error, where, f" at {line}column {error.colno}") from None
    except RecursionError:
        raise FileError(_TOO_DEEP, where=where) from None
    except ValueError:
        raise FileError("it holds too large a number", where=where, fix="quote it") from None
    if fault := json_fault(value):
        raise FileError(fault, where=where)
    return value


def _invalid(error: json.JSONDecodeError, where: str, position: str = "") -> FileError:
    problem = error.msg.removesuffix(" at").removesuffix(" starting")
    return FileError(f"it is not valid JSON: {problem}{position}", where=where, fix=_SYNTAX_FIX)


def _opening(path: Path, encoding: str | None) -> str:
    pieces = (piece.strip() for piece in read_text(path, encoding, _PIECE))
    if (opening := next(filter(None, pieces), None)) is None:
        raise empty_file(path)
    return opening


def is_by_line(path: Path, encoding: str | None) -> bool:
    """Say whether a file is JSON Lines, by its content as well as its extension."""
    return path.suffix.lower() != ".json" and not _SPANS_LINES.match(_opening(path, encoding))


def json_items(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Yield the line and text of each item of an array, or of each value in turn."""
    return _Scanner(path, encoding).items()


def open_json(path: Path, encoding: str | None) -> RecordSource:
    opening, by_line = _opening(path, encoding), is_by_line(path, encoding)

    def texts() -> Iterator[tuple[int, str]]:
        if not by_line:
            return json_items(path, encoding)
        # A line may open with the byte-order mark of a file that was joined on.
        lines = (
            (number, text.strip("\ufeff").strip()) for number, text in read_lines(path, encoding)
        )
        return ((number, text.removesuffix(",")) for number, text in lines if text)

    def records() -> Iterator[FileRecord]:
        for line, text in texts():
            where = f"{path.name}:{line}"
            try:
                yield FileRecord(where, line, read_json(text, where))
            except FileError as error:
                yield FileRecord(where, line, {}, error.message)

    single = not by_line and opening.startswith("{") and len(list(islice(texts(), 2))) == 1
    if single:
        read_json(next(texts())[1], path.name)
    return RecordSource(records, typed=True, single=single)


class _Scanner:
    """Cuts a file into an array's items, or into values that follow one another."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._name = path.name
        self._pieces = read_text(path, encoding, _PIECE)
        self._text = ""
        self._at = 0
        self._line = 1

    def items(self) -> Iterator[tuple[int, str]]:
        while self._peek():
            if self._skip("["):
                yield from self._array_items()
            else:
                yield self._line, self._value()
                self._skip(",")

    def _array_items(self) -> Iterator[tuple[int, str]]:
        while not self._skip("]"):
            if not self._peek():
                raise FileError(
                    "the file ends before its array does",
                    where=self._where(),
                    fix="export it again",
                )
            yield self._line, self._value()
            if not self._skip(",") and self._peek() not in ("]", ""):
                raise FileError("it is not valid JSON: a comma is missing", where=self._where())

    def _value(self) -> str:
        while True:
            try:
                _, end = _SKIMMER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_off = self._near_end(error.pos) or error.msg.startswith("Unterminated")
                if not (cut_off and self._read_more()):
                    self._advance(error.pos)
                    raise _invalid(error, self._where()) from None
            except RecursionError:
                raise FileError(_TOO_DEEP, where=self._where()) from None
            else:
                if not (self._near_end(end) and self._read_more()):  # A number may go on.
                    return self._advance(end)

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _skip(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _advance(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self._line += passed.count("\n")
        return passed

    def _near_end(self, position: int) -> bool:
        return position + _LOOKAHEAD > len(self._text)

    def _read_more(self) -> bool:
        """Double the text that is held, so that a long value is parsed only a few times."""
        held = len(self._text) - self._at
        if held > MAX_ROW_CHARS + _LOOKAHEAD:
            raise row_too_long(self._where())
        more, wanted = [], max(held, _PIECE)
        while wanted > 0 and (piece := next(self._pieces, "")):
            more.append(piece)
            wanted -= len(piece)
        if more:
            self._text, self._at = self._text[self._at :] + "".join(more), 0
        return bool(more)

    def _where(self) -> str:
        return f"{self._name}:{self._line}"
