"""Reads a workbook's cells as their author sees them."""

import datetime as dt
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Set
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError, suggest
from lattice.lir.values import Json
from lattice.tables.cells import NOT_CALCULATED
from lattice.tables.grid import Layout, Line, find_layout, grid_source, join_headers
from lattice.tables.names import match_key
from lattice.tables.source import MAX_FILE_BYTES, MAX_ROW_CHARS, MB, RecordSource, empty_file
from lattice.tables.xlsx_formats import formatted, ledger_mark
from lattice.tables.xlsx_parts import SheetLayout, is_strict, read_outline, write_transitional
from lattice.tables.xlsx_text import CONTINUED, LONG_TEXT_SHEET, MAX_SHEET_ROWS, unescape

_MAX_PACKING = 100
_PACKING_CHECKED_FROM = 32 * MB
_MAX_LOADED_BYTES = 256 * MB

# These are about styles and extensions, which do not affect values.
warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")


def open_workbook(path: Path, wanted: Set[str], sheet: str | None) -> RecordSource:
    with _opened(path) as book:
        names = book.visible_sheets() if sheet is None else [book.sheet_named(sheet)]
        layouts, outlines = {}, {}
        for name in names:
            if layout := find_layout(book.lines(name), wanted):
                outlines[name] = book.outline(name)
                layouts[name] = join_headers(
                    layout, book.lines(name), outlines[name].merged, wanted
                )
    chosen = _choose(path, layouts)

    def lines() -> Iterator[Line]:
        with _opened(path) as book:
            yield from book.lines(chosen, outlines[chosen].hidden_rows)

    source = grid_source(path, lines, layouts[chosen], delimited=False)
    source.has_hidden_rows = bool(outlines[chosen].hidden_rows)
    if len(layouts) > 1:
        read = f"{path.name}: only the sheet `{chosen}` was read; "
        source.warnings.append(Advice(read, Option("sheet"), " chooses another"))
    return source


def _choose(path: Path, layouts: dict[str, Layout]) -> str:
    if not layouts:
        raise empty_file(path)
    most = max(layout.matches for layout in layouts.values())
    best = [name for name, layout in layouts.items() if layout.matches == most]
    if most and len(best) > 1:
        raise FileError(
            f"several sheets have the columns wanted: {', '.join(f'`{name}`' for name in best)}",
            where=path.name,
            fix=Advice("choose one, as in ", Option("sheet"), f' "{best[0]}"'),
            details={"sheets": best},
        )
    return best[0]


@contextmanager
def _opened(path: Path) -> Iterator["_Book"]:
    try:
        _check_packing(path)
        with ExitStack() as stack:
            yield _Book(path, stack)
    except FileError:
        raise
    except Exception as error:  # A damaged workbook can make openpyxl raise anything.
        raise FileError(
            f"it is damaged, protected by a password, or not an xlsx workbook ({error})",
            where=path.name,
            fix="open it in a spreadsheet program, and save it as .xlsx with no password",
        ) from None


def _check_packing(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    total = sum(part.file_size for part in parts)
    # Sheets are streamed, but the shared text and the styles are held in memory.
    loaded = sum(part.file_size for part in parts if "/worksheets/" not in part.filename)
    plausible = max(_PACKING_CHECKED_FROM, _MAX_PACKING * sum(p.compress_size for p in parts))
    if total > min(MAX_FILE_BYTES, plausible) or loaded > _MAX_LOADED_BYTES:
        raise FileError(
            f"it unpacks to {total // MB:,} MB; the limits are {MAX_FILE_BYTES // MB:,} MB in "
            f"all, {_MAX_LOADED_BYTES // MB} MB of text, and {_MAX_PACKING} times its own size",
            where=path.name,
            fix='save the sheet as "CSV UTF-8"',
        )


class _Book:
    """An open workbook, whose sheets are streamed."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        self._stack = stack
        self._values = self._load(data_only=True)

    def visible_sheets(self) -> list[str]:
        sheets = (each for each in self._values.worksheets if each.sheet_state == "visible")
        return [each.title for each in sheets if each.title != LONG_TEXT_SHEET]

    def sheet_named(self, name: str) -> str:
        titles: list[str] = [each.title for each in self._values.worksheets]
        for title in sorted(titles, key=lambda title: title != name):
            if match_key(title) == match_key(name):
                return title
        raise FileError(
            f"it has no sheet `{name}`", where=self._path.name, fix=suggest(name, titles)
        )

    def outline(self, sheet: str) -> SheetLayout:
        with self._values[sheet]._get_source() as xml:
            return read_outline(xml)

    def lines(self, sheet: str, hidden_rows: Set[int] = frozenset()) -> Iterator[Line]:
        formulas = self._formula_rows(sheet)
        for number, row in self._rows(self._values, sheet):
            cells = [self._shown(cell) for cell in row]
            # A formula with no stored result looks like an empty cell, until read as a formula.
            if any(c.value is None and c.data_type == "n" and c is not EMPTY_CELL for c in row):
                written = next(cells for at, cells in formulas if at == number)
                for index, cell in enumerate(row):
                    if cell.data_type == "n" and cell.value is None and written[index].value:
                        cells[index] = NOT_CALCULATED
            too_long = sum(len(cell) for cell in cells if isinstance(cell, str)) > MAX_ROW_CHARS
            error = f"the row holds more than {MAX_ROW_CHARS:,} characters" if too_long else None
            formats = {
                index: found
                for index, value in enumerate(cells)
                if type(value) in (int, float)
                and (found := formatted(value, row[index].number_format))
            }
            for index, each in formats.items():
                if each.text and "00" in row[index].number_format:  # It is a code, not a quantity.
                    cells[index] = each.text
            yield Line(number, cells, error, number in hidden_rows, formats)

    def _file(self) -> IO[bytes]:
        with zipfile.ZipFile(self._path) as archive:
            if not is_strict(archive):
                return self._stack.enter_context(self._path.open("rb"))
        copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        write_transitional(self._path, copy)
        return copy

    def _load(self, *, data_only: bool) -> Any:
        file = self._file()
        book = openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
        return self._stack.enter_context(closing(book))

    @cached_property
    def _formulas(self) -> Any:
        return self._load(data_only=False)

    def _formula_rows(self, sheet: str) -> Iterator[tuple[int, Any]]:
        """Yield a sheet's formulas, opening the workbook again only when the first is wanted."""
        yield from self._rows(self._formulas, sheet)

    def _rows(self, book: Any, sheet: str) -> Iterator[tuple[int, Any]]:
        book[sheet].reset_dimensions()  # Many programs record a sheet's size wrongly.
        for number, row in enumerate(book[sheet].iter_rows(), 1):
            if number > MAX_SHEET_ROWS:
                raise ValueError(f"a sheet has more than {MAX_SHEET_ROWS:,} rows")
            yield number, row

    def _shown(self, cell: Any) -> Json:
        value = cell.value
        if type(value) in (int, float) and (mark := ledger_mark(cell.number_format)):
            return f"{value:.2f} {mark}"
        if isinstance(value, str):
            return self._whole_text(unescape(value))
        if isinstance(value, dt.datetime) and value.time() == dt.time():
            return value.date().isoformat()
        if isinstance(value, dt.date | dt.time):
            return value.isoformat()
        if isinstance(value, dt.timedelta):
            return str(value)
        if isinstance(value, float):
            value = float(f"{value:.15g}")  # Excel shows 0.1 + 0.2 as 0.3.
            value = int(value) if value.is_integer() else value
        return value

    def _whole_text(self, text: str) -> str:
        found = CONTINUED.search(text)
        if not found or LONG_TEXT_SHEET not in self._values:
            return text
        rest = self._long_text[int(found[1]) - 1 : int(found[2])]
        return text[: found.start()] + "".join(rest)

    @cached_property
    def _long_text(self) -> list[str]:
        rows = self._rows(self._values, LONG_TEXT_SHEET)
        return [unescape(str(row[0].value or "")) if row else "" for _, row in rows]
