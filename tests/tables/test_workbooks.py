import datetime as dt
import zipfile

import openpyxl
import pytest

from lattice import Runtime
from lattice.lir.errors import FileError
from lattice.tables import open_table
from tests.documents.office import workbook_needing_choices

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


def edited(path, change):
    book = openpyxl.load_workbook(path)
    change(book.active)
    book.save(path)
    return path


def hiding(*numbers):
    return lambda sheet: [setattr(sheet.row_dimensions[each], "hidden", True) for each in numbers]


def test_hidden_rows_need_a_choice(workbook, order):
    rows = [HEADER, ["1", "due"], ["2", "paid"], [], ["3", "due"]]
    assert open_table(edited(workbook(Orders=rows), hiding(4)), order).total == 3
    path = edited(workbook(Orders=rows), hiding(3))
    with pytest.raises(FileError, match=r"(?s)t.xlsx:3: .*hidden.*--hidden-rows skip") as caught:
        open_table(path, order)
    assert caught.value.code == "hidden_rows"
    visible, every = (open_table(path, order, hidden_rows=way) for way in ("skip", "include"))
    assert ([row.value["order_id"] for row in visible], visible.total) == (["1", "3"], 2)
    assert [row.value["order_id"] for row in every] == ["1", "2", "3"]
    assert visible.digest != every.digest


@pytest.mark.parametrize(
    ("number", "number_format", "shown"),
    [
        (21340042, r"00000\-0000", "02134-0042"),
        (42, '"PO-"00000', "PO-00042"),
        (2134, "[<=99999]00000;00000-0000", "02134"),
        (5550100123, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(555) 010-0123"),
        (12, '0" kg"', "12 kg"),
        (1200, "#,##0", "1200"),
        (1200, '0 "€"', "1200"),
    ],
)
def test_a_format_shows_in_text_and_not_in_a_number(workbook, order, number, number_format, shown):
    formats = dict.fromkeys(("A2", "C2"), number_format)
    (row,) = open_table(workbook(formats, Orders=[HEADER, [number, "a", number]]), order)
    assert (row.value["order_id"], row.value["amount"]) == (shown, number)


def test_currencies_that_only_formats_show_are_noticed(workbook, order):
    rows = [HEADER, ["1", "a", 4.5], ["2", "b", 5]]
    euros = {"C2": "#,##0.00 [$€-407]", "C3": r'_-* #,##0.00\ "€"_-;\-* #,##0.00\ "€"_-'}
    assert open_table(workbook(euros, Orders=rows), order).total == 2
    with pytest.raises(FileError, match="mixes currencies"):
        open_table(workbook(euros | {"C3": '"$"#,##0.00'}, Orders=rows), order)


@pytest.mark.parametrize("names", [("amount_net", "amount_gross"), ("net", "gross")])
def test_a_header_of_two_rows_is_joined(workbook, names):
    rows = [["Payments"], ["Id", "Amount", None], [None, "Net", "Gross"], ["A", 100, 119]]
    merge = lambda sheet: [sheet.merge_cells(each) for each in ("A1:C1", "A2:A3", "B2:C2")]  # noqa: E731
    path = edited(workbook(Orders=rows), merge)
    kinds = {"id": {"type": "string"}} | {name: {"type": "number"} for name in names}
    (row,) = open_table(path, {"type": "object", "properties": kinds})
    assert row.value == {"id": "A", names[0]: 100, names[1]: 119}
    with pytest.raises(FileError, match="`Amount Net`, `Amount Gross`"):
        open_table(path, {"type": "object", "required": ["amount"]})


def test_a_merged_title_is_no_header(workbook, order):
    path = workbook(Orders=[["March"], HEADER, ["1", "a"]])
    assert open_table(edited(path, lambda s: s.merge_cells("A1:C1")), order).columns == HEADER


def test_a_strict_workbook_is_read(workbook, order, tmp_path):
    usual = zipfile.ZipFile(workbook(Orders=[HEADER, ["1", "a", 2.5]]))
    with usual, zipfile.ZipFile(tmp_path / "strict.xlsx", "w") as strict:
        for name in usual.namelist():
            part = usual.read(name)
            for family in (b"spreadsheetml", b"officeDocument", b"drawingml"):
                old = b"http://schemas.openxmlformats.org/" + family + b"/2006/"
                part = part.replace(old, b"http://purl.oclc.org/ooxml/" + family + b"/")
            strict.writestr(name, part)
    (row,) = open_table(tmp_path / "strict.xlsx", order)
    assert row.value == {"order_id": "1", "text": "a", "amount": 2.5}


async def test_a_batch_in_python_takes_the_choices(project, saved):
    flow = project.workflow("""
        input: {type: object, required: [amount], properties: {amount: {type: number}}}
        nodes: {keep: {op: PACK, value: $in.amount, out: $vars.amount}}
        output: $vars.amount
    """)
    path = saved(workbook_needing_choices(), "a.xlsx")
    async with Runtime() as runtime:

        async def amounts(**choices):
            return [run.output async for run in runtime.batch(flow, path, **choices)]

        with pytest.raises(FileError, match="hidden_rows"):
            await amounts()
        with pytest.raises(FileError, match="mixed_currencies"):
            await amounts(hidden_rows="skip")
        assert await amounts(hidden_rows="skip", mixed_currencies=True) == [1, 3]
        assert await amounts(hidden_rows="include", mixed_currencies=True) == [1, 2, 3]


def test_a_credit_that_only_its_format_shows_is_not_run_as_a_plain_amount(workbook):
    def mark(sheet):
        sheet["A2"].number_format = '""0.00" Cr"'
        sheet["A3"].number_format = '0.00" Dr";0.00" Cr"'

    path = edited(workbook(Ledger=[["amount"], [12.5], [-3]]), mark)
    marked, signed = open_table(path, {"properties": {"amount": {"type": "number"}}})
    assert "marked as a credit or debit" in marked.error
    assert signed.value == {"amount": -3}
