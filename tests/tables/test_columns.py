"""What the rows of a table say together: notation, currency and totals."""

import pytest

from lattice.lir.errors import FileError
from lattice.tables import open_table

NUMBER, TEXT, DATE = {"type": "number"}, {"type": "string"}, {"type": "string", "format": "date"}


def fields(**properties):
    return {"type": "object", "properties": properties}


@pytest.fixture
def column(saved):
    def read(cells, kind, name="x", separator=",", **options):
        text = f"id{separator}{name}\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)
        rows = open_table(saved(text), fields(**{name: kind}), **options)
        return [row.error or row.value[name] for row in rows]

    return read


@pytest.mark.parametrize(
    ("cells", "kind", "options", "values"),
    [
        (["Rs.750", "Rs.2,750.50", "Rs. 40/-"], NUMBER, {}, [750, 2750.5, 40]),
        (["Rp 15.000", "Rp 2.500.000"], NUMBER, {}, [15000, 2500000]),
        (["€1.799", "€45.20"], NUMBER, {}, [1.799, 45.2]),
        (["1.250 €", "12,50 €"], NUMBER, {}, [1250, 12.5]),
        (["$40k", "$1.5 million", "USD 3"], NUMBER, {}, [40000, 1500000, 3]),
        (["04.03.2025"], DATE, {"separator": ";"}, ["2025-03-04"]),
        (["15-03-24", "02-04-24"], DATE, {}, ["2024-03-15", "2024-04-02"]),
        (["25/04/25", "03/05/25"], DATE, {}, ["2025-04-25", "2025-05-03"]),
        (["03/14/24", "03/04/25"], DATE, {}, ["2024-03-14", "2025-03-04"]),
        (["23-11-14", "23-11-20"], DATE, {"locale": "sv"}, ["2023-11-14", "2023-11-20"]),
        (["12/03/58"], DATE, {"locale": "en-GB"}, ["1958-03-12"]),
        (["25/03/41", "01/02/03"], DATE, {"name": "birth_date"}, ["1941-03-25", "2003-02-01"]),
        (["02/11/2566", "02/11/66"], DATE, {"locale": "th"}, ["2023-11-02", "2023-11-02"]),
        (["7. Mai 2014", "3 maart 2021"], DATE, {}, ["2014-05-07", "2021-03-03"]),
    ],
)
def test_a_column_is_read_in_its_own_notation(column, cells, kind, options, values):
    assert column(cells, kind, **options) == values


@pytest.mark.parametrize(
    ("cells", "kind", "options"),
    [
        (["1.250 €"], NUMBER, {}),
        (["12.50", "1.234"], NUMBER, {"locale": "de"}),
        (["23-11-14", "23-11-20"], DATE, {}),
        (["23/11/14", "23/11/20"], DATE, {}),
        (["11/25/2024", "12/01/2024"], DATE, {"locale": "en-GB"}),
        (["25/11/2566"], DATE, {}),
    ],
)
def test_an_ambiguous_column_is_refused(column, cells, kind, options):
    with pytest.raises(FileError, match="ambiguous"):
        column(cells, kind, **options)


def test_a_credit_or_debit_mark_is_not_guessed(column):
    assert all("credit or debit" in error for error in column(["40.00 CR", "9.00 DR"], NUMBER))


def test_a_time_may_have_a_narrow_space(column):
    kind = {"type": "string", "format": "date-time"}
    assert column(["7/24/2023, 4:05\u202fp.m."], kind) == ["2023-07-24T16:05:00Z"]


def test_mixed_currencies_need_a_field_or_a_choice(saved):
    path = saved("id,amount,ccy\nA,£7,GBP\nB,GBP 8,GBP\nC,9 zł,PLN\n")
    with pytest.raises(FileError, match=r"(?s)t.csv:4: .*t.csv:2.*--mixed-currencies") as caught:
        open_table(path, fields(amount=NUMBER))
    assert caught.value.code == "mixed_currencies"
    both = fields(amount=NUMBER, currency=TEXT)
    with pytest.raises(FileError, match="mixes currencies"):
        open_table(path, both)
    for table in (
        open_table(path, both, mapping={"currency": "ccy"}),
        open_table(path, fields(amount=NUMBER, shown=TEXT), mapping={"shown": "amount"}),
        open_table(path, fields(amount=NUMBER), mixed_currencies=True),
    ):
        assert [row.value["amount"] for row in table] == [7, 8, 9]


def test_mixed_abbreviations_stop_only_a_workflow_that_acts(saved):
    path, schema = saved("id,amount\nA,Rs.70\nB,kr. 80\n"), fields(amount=NUMBER)
    with pytest.raises(FileError, match="mixes currencies"):
        open_table(path, schema)
    assert "mixes currencies" in open_table(path, schema, is_only_read=True).warnings[0]


@pytest.mark.parametrize(
    ("row", "is_total"),
    [
        *((f"{label},,1", True) for label in ("Sub-total:", "Zwischensumme", "Итого", "小計")),
        *((f"{label},,1", True) for label in ("Total (GBP)", "Totale generale", "West Total")),
        ("Total payments,2 invoices,35.50", True),
        ("All regions,Total,35.50", True),
        (",,35.50", True),
        ("Total,EUR,1", True),
        ("Balance carried forward,,35.50", True),
        ("Total Fuels Ltd,,12", False),
        ("Summerfield,,35.50", False),
        ("Sum Ying,fee,4", False),
        (",,12", False),
    ],
)
def test_rows_of_totals_are_not_run(saved, row, is_total):
    path = saved(f"payee,note,amount\nWest,a,10\nWest,b,25.50\n{row}\n")
    *others, last = open_table(path, fields(payee=TEXT, amount=NUMBER))
    assert [each.error for each in others] == [None, None]
    assert ("row of totals" in (last.error or "")) is is_total


def test_the_subtotal_of_a_single_row_is_not_run(saved):
    path = saved("payee,amount\nAnn,10\nBo,20\nTotal North,30\nCy,5\nTotal South,5\n")
    rows = open_table(path, fields(payee=TEXT, amount=NUMBER))
    assert [row.value["payee"] for row in rows if not row.error] == ["Ann", "Bo", "Cy"]


def test_the_dash_of_an_accounting_format_is_zero(saved):
    (row,) = open_table(saved("payee,amount\nAnn, $-   \n"), fields(payee=TEXT, amount=NUMBER))
    assert row.value["amount"] == 0
