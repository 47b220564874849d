"""Writes a workbook for people to read and fill in."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from lattice.lir.errors import FileError
from lattice.lir.values import Json, as_text
from lattice.tables.xlsx_text import (
    LONG_TEXT_SHEET,
    MAX_CELL_LENGTH,
    MAX_SHEET_ROWS,
    continued,
    escape,
)

_ROWS_MEASURED = 50
_MIN_WIDTH, _MAX_WIDTH = 10, 60
_PIECE = 4000  # Fits a cell even if every character needs its seven-character escape.
_WRAPPED = Alignment(wrap_text=True, vertical="top")


class WorkbookWriter:
    def __init__(
        self, file: BinaryIO, columns: Sequence[str], choices: Mapping[str, Sequence[str]]
    ) -> None:
        self._file = file
        self._columns = columns
        self._choices = {name: choices[name] for name in columns if choices.get(name)}
        self._book = Workbook(write_only=True)
        self._sheet: Any = self._book.create_sheet("Results")
        self._rows = 1
        self._long_text_rows = 0
        # Widths go into the file before any row, so the first rows wait to be measured.
        self._waiting: list[Sequence[Json]] | None = []

    def write(self, cells: Sequence[Json]) -> None:
        self._rows += 1
        if self._rows > MAX_SHEET_ROWS:
            raise FileError(
                f"a sheet holds at most {MAX_SHEET_ROWS:,} rows", fix="write .csv or .jsonl instead"
            )
        if self._waiting is None:
            self._append(cells)
            return
        self._waiting.append(list(cells))
        if len(self._waiting) == _ROWS_MEASURED:
            self._lay_out()

    def finish(self) -> None:
        self._lay_out()
        if self._columns:
            self._sheet.auto_filter.ref = f"A1:{get_column_letter(len(self._columns))}{self._rows}"
        if self._choices:
            self._add_drop_downs()
        self._book.save(self._file)

    def abandon(self) -> None:
        for sheet in self._book.worksheets:
            with suppress(OSError):
                sheet.close()

    def _lay_out(self) -> None:
        if self._waiting is None:
            return
        rows, self._waiting = self._waiting, None
        for index, name in enumerate(self._columns):
            shown = [name, *self._choices.get(name, ()), *(row[index] for row in rows)]
            longest = max(len(as_text(cell)) for cell in shown)
            width = min(max(longest + 4, _MIN_WIDTH), _MAX_WIDTH)
            self._sheet.column_dimensions[get_column_letter(index + 1)].width = width
        self._sheet.freeze_panes = "A2"
        header = [_text_cell(self._sheet, name) for name in self._columns]
        for cell in header:
            cell.font = Font(bold=True)
        self._sheet.append(header)
        for row in rows:
            self._append(row)

    def _append(self, cells: Sequence[Json]) -> None:
        self._sheet.append(list(map(self._cell, self._columns, cells)))

    def _cell(self, column: str, value: Json) -> Any:
        if value is None or value == "":
            if column not in self._choices:
                return None
            cell: Any = WriteOnlyCell(self._sheet)
            cell.number_format = "@"  # So that a label such as 007 stays as it is chosen.
            return cell
        # Excel keeps 15 digits of a number, so a longer whole one is kept as text.
        if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
            cell = WriteOnlyCell(self._sheet, value)
        else:
            cell = _text_cell(self._sheet, self._fitted(as_text(value)))
        cell.alignment = _WRAPPED
        return cell

    def _fitted(self, text: str) -> str:
        """The text or, if no cell can hold it, its start and a pointer to the rest."""
        if len(escape(text).encode("utf-16-le")) <= 2 * MAX_CELL_LENGTH:
            return text
        if not self._long_text_rows:
            self._book.create_sheet(LONG_TEXT_SHEET)
        sheet, first = self._book[LONG_TEXT_SHEET], self._long_text_rows + 1
        for start in range(_PIECE, len(text), _PIECE):
            sheet.append([_text_cell(sheet, text[start : start + _PIECE])])
            self._long_text_rows += 1
        return text[:_PIECE] + continued(first, self._long_text_rows)

    def _add_drop_downs(self) -> None:
        """A list written into the rule is limited to 255 characters, so these go on a sheet."""
        lists = self._book.create_sheet("Choices")
        lists.sheet_state = "hidden"
        last = 0
        for name, labels in self._choices.items():
            for label in labels:
                lists.append([_text_cell(lists, label)])
            first, last = last + 1, last + len(labels)
            rule = DataValidation("list", f"Choices!$A${first}:$A${last}", allow_blank=True)
            letter = get_column_letter(self._columns.index(name) + 1)
            rule.add(f"{letter}2:{letter}{max(self._rows, 2)}")
            self._sheet.data_validations.append(rule)


def _text_cell(sheet: Any, text: str) -> Any:
    cell: Any = WriteOnlyCell(sheet, escape(text))
    cell.data_type = "s"  # Not a formula or an error, whatever it starts with.
    if text.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True  # It stays text when someone edits it.
    return cell
