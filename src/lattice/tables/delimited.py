"""CSV and TSV: finding the separator, reading past broken quotes, and keeping text as text."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Set
from functools import partial
from itertools import islice
from pathlib import Path

from lattice.lir.errors import FileError
from lattice.lir.values import Json, as_text
from lattice.tables.grid import Layout, Line, find_layout, grid_source
from lattice.tables.source import MAX_ROW_CHARS, RecordSource, empty_file, read_lines
from lattice.text.notation import Habits

_SEPARATORS = "\t;|,"  # A tie goes to the one least likely to be part of a cell.
_NO_SEPARATOR = "\udfff"  # Decoded text never holds half a surrogate pair.
_DECLARATION = re.compile(r'"?sep=([^"\r\n ])"?[,;\t]*\s*', re.IGNORECASE)
_MAX_CHARS_READ_AGAIN = 5 * MAX_ROW_CHARS
_BROKEN_QUOTE = 'a double quote is unclosed or out of place; inside a quoted cell, write " as ""'

_FORMULA = re.compile(r"'*(?:\s*[=+@]|\s*-(?![\d.,]*\Z)|[\t\r])")
_FORCED_TEXT = re.compile(r'="([^"]*)"')


def _guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def cell_text(cell: Json, separator: str) -> str:
    if cell is None or isinstance(cell, str):
        return _guard(cell or "")
    text = as_text(cell)
    # Without commas between its cells, nothing says that 1.234 is not a thousand and more.
    is_ambiguous = separator != "," and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
    return f"{text}0" if is_ambiguous else text


def _unguard(text: str) -> str:
    if text.startswith("'") and _FORMULA.match(text):
        return text[1:]
    # Exports write ="00123" so that Excel keeps the zeros.
    return forced[1] if (forced := _FORCED_TEXT.fullmatch(text)) else text


def open_delimited(path: Path, wanted: Set[str], encoding: str | None) -> RecordSource:
    separator, layout = find_separator(path, wanted, encoding)
    source = grid_source(
        path, partial(grid_lines, path, encoding, separator), layout, delimited=True
    )
    if separator == "," or (separator == _NO_SEPARATOR and path.suffix.lower() == ".csv"):
        # Where the decimal mark is a comma, programs separate cells with something else.
        source.habits = Habits.DECIMAL_POINT
    elif separator == ";":
        source.habits = Habits.DOTTED_DAY_FIRST
    return source


def is_tab_separated(path: Path, wanted: Set[str], encoding: str | None) -> bool:
    """Say whether a .txt file is a table, as Excel's "Unicode Text" is, and not a document."""
    layout = find_layout(grid_lines(path, encoding, "\t"), wanted)
    return bool(layout and layout.matches and layout.width > 1 and layout.agreement > 0.5)


def find_separator(path: Path, wanted: Set[str], encoding: str | None) -> tuple[str, Layout]:
    def raw_line(number: int) -> str:
        return "".join(text for _, text in islice(read_lines(path, encoding), number - 1, number))

    def layout_with(separator: str) -> Layout:
        if layout := find_layout(grid_lines(path, encoding, separator), wanted):
            return layout
        raise empty_file(path)

    def fit(candidate: tuple[str, Layout]) -> tuple[int, float]:
        _, layout = candidate
        return layout.matches, layout.agreement if len(layout.header.cells) > 1 else 0

    if declared := _DECLARATION.fullmatch(raw_line(1)):
        return declared[1], layout_with(declared[1])
    separator, layout = max(((each, layout_with(each)) for each in _SEPARATORS), key=fit)
    # Under a lone heading, "hello, world" is a sentence and not the real header.
    prose = (
        not layout.matches
        and any(len(title.cells) == 1 for title in layout.titles[:1])
        and f"{separator} " in raw_line(layout.header.number)
    )
    if prose:
        return _NO_SEPARATOR, layout_with(_NO_SEPARATOR)
    return _NO_SEPARATOR if len(layout.header.cells) == 1 else separator, layout


class _Feed:
    """Gives the parser its lines, and can take back those that a stray quote swallowed."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.taken: list[tuple[int, str]] = []
        self._name = path.name
        self._lines = read_lines(path, encoding)
        self._returned: deque[tuple[int, str]] = deque()
        self._chars_taken = self._chars_returned = 0

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        number, text = self._returned.popleft() if self._returned else next(self._lines)
        self.taken.append((number, text))
        self._chars_taken += len(text)
        if self._chars_taken > MAX_ROW_CHARS:
            raise csv.Error
        return text

    def start_row(self) -> None:
        self.taken.clear()
        self._chars_taken = 0

    def keep_first_line_only(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))
        self._chars_returned += self._chars_taken - len(self.taken[0][1])
        if self._chars_returned > _MAX_CHARS_READ_AGAIN:
            raise FileError(_BROKEN_QUOTE, where=f"{self._name}:{self.taken[0][0]}")


def grid_lines(path: Path, encoding: str | None, separator: str) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    feed = _Feed(path, encoding)
    rows = csv.reader(feed, delimiter=separator, strict=True, skipinitialspace=True)
    while True:
        feed.start_row()
        try:
            cells = next(rows, None)
        except csv.Error:
            feed.keep_first_line_only()
            yield _misquoted(*feed.taken[0], separator)
            continue
        if cells is None:
            return
        number, text = feed.taken[0]
        if number > 1 or not _DECLARATION.fullmatch(text):
            yield Line(number, [_unguard(cell) for cell in cells])


def _misquoted(number: int, text: str, separator: str) -> Line:
    """Read a line that is not valid CSV, if its quotes can only be part of the text."""
    cells = [cell.strip() for cell in text.split(separator)]
    if any(cell.count('"') % 2 for cell in cells):
        return Line(number, cells, _BROKEN_QUOTE)
    return Line(number, [re.sub(r'\A"([^"]*)"\Z', r"\1", cell) for cell in cells])
