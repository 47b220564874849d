import datetime as dt
import zipfile

import openpyxl
import pytest

from lattice.lir.errors import FileError
from lattice.tables import open_table

HEADER = ["Order ID", "Text", "Amount", "Due"]


@pytest.fixture
def workbook(tmp_path):
    def save(formats=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return save


def test_cells_read_as_their_author_sees_them(workbook, order):
    rows = [
        ["March orders"],
        [],
        HEADER,
        [123.0, "a_x000D_\nb", 0.1 + 0.7, dt.datetime(2025, 3, 4), None, "a note at the side"],
        [123, 5, None, "4 March 2025"],
    ]
    table = open_table(workbook({"A5": "00000", "C5": "0.00"}, Orders=rows), order)
    assert table.columns == [*HEADER, "column 6"]
    assert {row.where: row.value for row in table} == {
        "t.xlsx:4": {"order_id": "123", "text": "a\nb", "amount": 0.8, "due": "2025-03-04"},
        "t.xlsx:5": {"order_id": "00123", "text": "5", "due": "2025-03-04"},
    }


def test_a_formula_with_no_result_is_not_taken_for_an_empty_cell(workbook, order):
    rows = [HEADER, ["1", "a", 1], ["2", "b", "=C2*2"], ["3", "c", "#DIV/0!"]]
    good, formula, broken = open_table(workbook(Orders=rows), order)
    assert good.error is None
    assert "no stored result" in formula.error
    assert "#DIV/0!" in broken.error


def test_the_sheet_with_the_columns_is_read(workbook, order):
    march, april = [HEADER, ["1", "march"]], [HEADER, ["2", "april"]]
    (row,) = open_table(workbook(Notes=[["Read me"]], March=march), order)
    assert row.value["text"] == "march"
    path = workbook(March=march, April=april)
    with pytest.raises(FileError, match="--sheet"):
        open_table(path, order)
    (row,) = open_table(path, order, sheet="april")
    assert row.value["text"] == "april"
    with pytest.raises(FileError, match="did you mean `April`"):
        open_table(path, order, sheet="Aprl")


def test_a_damaged_workbook_says_so(workbook, saved):
    whole = workbook(Orders=[HEADER]).read_bytes()
    with pytest.raises(FileError, match="damaged"):
        open_table(saved(whole[:-200], "cut.xlsx"), {})


def test_a_zip_bomb_is_refused_unopened(workbook):
    path = workbook(Orders=[HEADER])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 40 * 2**20)
    with pytest.raises(FileError, match="unpacks to 40 MB"):
        open_table(path, {})
