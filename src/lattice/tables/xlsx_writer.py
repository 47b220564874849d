"""Writes a workbook for people to read and fill in."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from lattice.lir.errors import FileError
from lattice.lir.values import Json, as_text
from lattice.tables.forms import Blank
from lattice.tables.xlsx_text import (
    LONG_TEXT_SHEET,
    MAX_CELL_LENGTH,
    MAX_SHEET_ROWS,
    continued,
    escape,
)

_ROWS_MEASURED = 50
_MIN_WIDTH, _BLANK_WIDTH, _MAX_WIDTH = 10, 16, 60
_PIECE = 4000  # Fits a cell even if every character needs its seven-character escape.
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_TO_FILL_IN = PatternFill("solid", fgColor="FFF8DC")
_MAX_DROP_DOWNS = 10_000  # Different ones. Excel takes a sheet with 65,535 for damaged.


class WorkbookWriter:
    """Writes an xlsx file a row at a time, with drop-down lists for the cells to fill in."""

    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        self._file = file
        self._columns = columns
        # For each column and list of choices, the stretches of rows that offer it.
        self._drop_downs: dict[tuple[int, tuple[str, ...]], list[range]] = {}
        self._book = Workbook(write_only=True)
        self._sheet: Any = self._book.create_sheet("Results")
        self._rows = 1
        self._long_text_rows = 0
        # Rows wait in a nameless file, as openpyxl's own would be left behind by a crash.
        self._waiting = TemporaryFile()  # noqa: SIM115

    def write(self, cells: Sequence[Json]) -> None:
        self._rows += 1
        if self._rows > MAX_SHEET_ROWS:
            raise FileError(
                f"a sheet holds at most {MAX_SHEET_ROWS:,} rows", fix="write .csv or .jsonl instead"
            )
        for column, cell in enumerate(cells, 1):
            if isinstance(cell, Blank) and cell.choices:
                self._offer(column, cell.choices)
        pickle.dump(list(cells), self._waiting)

    def finish(self) -> None:
        with self._waiting:
            self._waiting.seek(0)
            rows = (pickle.load(self._waiting) for _ in range(self._rows - 1))
            self._lay_out(first := list(islice(rows, _ROWS_MEASURED)))
            for row in chain(first, rows):
                self._sheet.append(list(map(self._cell, row)))
        if self._columns:
            self._sheet.auto_filter.ref = f"A1:{get_column_letter(len(self._columns))}{self._rows}"
        if self._drop_downs:
            self._add_drop_downs()
        self._book.save(self._file)

    def abandon(self) -> None:
        with suppress(OSError):
            self._waiting.close()

    def _lay_out(self, rows: Sequence[Sequence[Json]]) -> None:
        """Write the columns' widths, which come before any row, and the header."""
        for index, name in enumerate(self._columns):
            longest = max(map(_length, (name, *(row[index] for row in rows))))
            width = min(max(longest + 4, _MIN_WIDTH), _MAX_WIDTH)
            self._sheet.column_dimensions[get_column_letter(index + 1)].width = width
        self._sheet.freeze_panes = "A2"
        header = [_text_cell(self._sheet, name) for name in self._columns]
        for cell in header:
            cell.font = Font(bold=True)
        self._sheet.append(header)

    def _cell(self, value: Json) -> Any:
        if value is None or value == "":
            return None
        if isinstance(value, Blank):
            cell: Any = WriteOnlyCell(self._sheet)
            cell.fill, cell.alignment = _TO_FILL_IN, _WRAPPED
            cell.number_format = "@" if value.is_text else "General"
            return cell
        # Excel keeps 15 digits of a number, so a longer whole one is kept as text.
        if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
            cell = WriteOnlyCell(self._sheet, value)
        else:
            cell = _text_cell(self._sheet, self._fitted(as_text(value)))
        cell.alignment = _WRAPPED
        return cell

    def _fitted(self, text: str) -> str:
        """Return the text or, if no cell can hold it, its start and a pointer to the rest."""
        if len(escape(text).encode("utf-16-le")) <= 2 * MAX_CELL_LENGTH:
            return text
        if not self._long_text_rows:
            self._book.create_sheet(LONG_TEXT_SHEET)
        sheet, first = self._book[LONG_TEXT_SHEET], self._long_text_rows + 1
        for start in range(_PIECE, len(text), _PIECE):
            sheet.append([_text_cell(sheet, text[start : start + _PIECE])])
            self._long_text_rows += 1
        return text[:_PIECE] + continued(first, self._long_text_rows)

    def _offer(self, column: int, choices: tuple[str, ...]) -> None:
        if (column, choices) in self._drop_downs or len(self._drop_downs) < _MAX_DROP_DOWNS:
            stretches = self._drop_downs.setdefault((column, choices), [])
            goes_on = stretches and stretches[-1].stop == self._rows
            stretches.append(
                range(stretches.pop().start if goes_on else self._rows, self._rows + 1)
            )

    def _add_drop_downs(self) -> None:
        """Add the drop-down lists from a hidden sheet, as a rule holds only 255 characters."""
        lists = self._book.create_sheet("Choices")
        lists.sheet_state = "hidden"
        last = 0
        for (column, choices), stretches in self._drop_downs.items():
            first, last = last + 1, last + len(choices)
            if last > MAX_SHEET_ROWS:
                break
            for choice in choices:
                lists.append([_text_cell(lists, choice)])
            source = f"Choices!$A${first}:$A${last}"
            letter = get_column_letter(column)
            cells = " ".join(f"{letter}{rows[0]}:{letter}{rows[-1]}" for rows in stretches)
            rule = DataValidation("list", source, allow_blank=True, sqref=cells)
            self._sheet.data_validations.append(rule)


def _length(cell: Json) -> int:
    if isinstance(cell, Blank):
        return max(map(len, cell.choices), default=_BLANK_WIDTH)
    return max(map(len, as_text(cell).splitlines()), default=0)


def _text_cell(sheet: Any, text: str) -> Any:
    cell: Any = WriteOnlyCell(sheet, escape(text))
    cell.data_type = "s"  # Not a formula or an error, whatever it starts with.
    if text.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True  # It stays text when someone edits it.
    return cell
