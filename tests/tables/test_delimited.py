import pytest

from lattice.lir.errors import FileError
from lattice.tables import open_table

CLEAN = "order_id,text,amount\n00123,José’s order,1234.5\n7,late,2\n"
VALUES = [
    {"order_id": "00123", "text": "José’s order", "amount": 1234.5},
    {"order_id": "7", "text": "late", "amount": 2},
]


def values(path, schema, **options):
    return [row.error or row.value for row in open_table(path, schema, **options)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €"),
        "sep=^\n" + CLEAN.replace(",", "^"),
        "Orders, March\nExported by,Ann,today\n\n" + CLEAN,
        CLEAN.replace("order_id,text", "Order ID,TEXT:"),
        CLEAN.replace("00123", '="00123"'),
        CLEAN.replace("1234.5", '"$1,234.50"'),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("\n7", "\norder_id,text,amount\n7"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, order, text):
    assert values(saved(text), order) == VALUES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_unicode_encodings_need_no_option(saved, order, encoding):
    assert values(saved(CLEAN, encoding=encoding), order) == VALUES


def test_excels_unicode_text_is_a_table(saved, order):
    assert values(saved(CLEAN.replace(",", "\t"), "t.txt", "utf-16"), order) == VALUES


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Bäckerei Müller für 5 €"),
        ("cp1252", "José"),
        ("cp1250", "Příliš pozdě doručená zásilka"),
        ("cp1251", "Оплата по счёту за март"),
        ("cp932", "請求書を送ってください"),
        ("utf-8", "é"),
    ],
)
def test_a_code_page_needs_no_option(saved, order, encoding, text):
    path = saved("order_id,text\n" + "1,a\n" * 20_000 + f"2,{text}\n", encoding=encoding)
    assert values(path, order)[-1]["text"] == text


def test_a_named_encoding_is_obeyed(saved, order):
    path = saved("order_id,text\n" + "1,a\n" * 5000 + "2,é\n", encoding="cp1252")
    with pytest.raises(FileError, match=r"(?s)t\.csv:5002: .*CSV UTF-8.*--encoding cp1252"):
        open_table(path, order, encoding="utf-8")
    assert values(path, order, encoding="cp1251")[-1]["text"] == "й"
    assert values(saved(CLEAN, encoding="cp1252"), order, encoding="cp1252") == VALUES
    with pytest.raises(FileError, match="`latin-99` is not a text encoding"):
        open_table(saved(CLEAN), order, encoding="latin-99")


def test_rows_know_their_line_and_original_cells(saved, order):
    table = open_table(saved('Title\nOrder ID,Text,Note\n1,"a\nb", x \n\n2,c\n'), order)
    assert (table.columns, table.total, table.single) == (["Order ID", "Text", "Note"], 2, False)
    assert [(row.number, row.where, row.cells) for row in table] == [
        (0, "t.csv:3", {"Order ID": "1", "Text": "a\nb", "Note": "x "}),
        (1, "t.csv:6", {"Order ID": "2", "Text": "c", "Note": None}),
    ]
    assert "header is on line 2" in table.warnings[0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('2,"never closed,1', "double quote"),
        ("2,hello, world,1", "4 cells"),
        ("2,hello,5,", "4 cells"),
        ("2,b,lots", 'column `amount`: "lots" is not a number'),
        ("2,,1", "column `text` is empty"),
        ("1.23457E+11,b,1", "rounded"),
    ],
)
@pytest.mark.parametrize("later", ["c", '"c"'])
def test_a_bad_row_fails_alone(saved, order, row, cause, later):
    text = f"order_id,text,amount\n1,a,1\n{row}\n3,{later},1\n"
    first, bad, last = open_table(saved(text), order)
    assert (first.error, last.value["text"], last.where) == (None, "c", "t.csv:4")
    assert (bad.where, bad.value) == ("t.csv:3", None)
    assert cause in bad.error


def test_quotes_typed_inside_text_are_kept(saved, order):
    found = values(saved('order_id,text\n1,"Big" box\n2,a 5" nail\n'), order)
    assert [value["text"] for value in found] == ['"Big" box', 'a 5" nail']


def test_one_column_may_hold_bare_commas(saved):
    path = saved("Text\nhello, world\nyes, please; now\n")
    texts = ["hello, world", "yes, please; now"]
    assert values(path, {"properties": {"text": {}}}) == [{"text": text} for text in texts]
    assert values(path, {"type": "string"}) == texts


@pytest.mark.parametrize("schema", [{}, {"type": "object"}])
def test_with_no_fields_every_column_is_kept(saved, schema):
    path = saved("Report\nOrder ID;dueDate;Note;Note\n007;1,5;;b\n")
    assert values(path, schema) == [
        {"order_id": "007", "due_date": "1,5", "note": None, "note_2": "b"}
    ]


def test_a_missing_column_names_the_nearest(saved, order):
    path = saved("Order ID,Ticket text,Amount due\n1,a,5\n")
    with pytest.raises(FileError, match='--map "text=Ticket text"'):
        open_table(path, order)
    table = open_table(path, order, mapping={"text": "ticket text"})
    assert [row.value for row in table] == [{"order_id": "1", "text": "a"}]
    assert '--map "amount=Amount due"' in table.warnings[0]
    with pytest.raises(FileError, match="did you mean `text`"):
        open_table(path, order, mapping={"txt": "Ticket text"})
    with pytest.raises(FileError, match="did you mean `Ticket text`"):
        open_table(path, order, mapping={"text": "Tiket text"})


def test_duplicate_headers_must_be_chosen_between(saved, order):
    path = saved("order_id,text,text\n1,a,b\n")
    with pytest.raises(FileError, match=r'--map "text=text \(2\)"'):
        open_table(path, order)
    assert values(path, order, mapping={"text": "text (2)"})[0]["text"] == "b"


def test_an_empty_cell_is_absent_or_null_and_columns_may_be_nested(saved):
    person = {"type": "object", "properties": {"age": {"type": "integer"}}}
    schema = {
        "required": ["a"],
        "properties": {"a": {"type": ["integer", "null"]}, "b": {}, "person": person},
    }
    assert values(saved("a,b,Person age\n,,40\n1,x,\n"), schema) == [
        {"a": None, "person": {"age": 40}},
        {"a": 1, "b": "x"},
    ]


def test_an_ambiguous_column_is_refused_until_something_settles_it(saved, order):
    text = "order_id;text;amount;due\n1;a;1.234;03/04/2025\n"
    with pytest.raises(FileError, match=r"(?s)t\.csv:2: .*1\.234 or 1234.*--locale"):
        open_table(saved(text), order)
    german = {"order_id": "1", "text": "a", "amount": 1234, "due": "2025-04-03"}
    assert values(saved(text), order, locale="de")[0] == german
    assert values(saved(text + "2;b;7,5;25/04/2025\n"), order)[0] == german
    with pytest.raises(FileError, match="2025-04-03 or 2025-03-04"):
        open_table(saved(text + "2;b;7,5;25/04/2025\n3;c;1;04/25/2025\n"), order)


def test_commas_between_cells_imply_a_decimal_point(saved, order):
    found = values(saved('order_id,text,amount\n1,a,1.234\n2,b,"1,234"\n'), order)
    assert [value["amount"] for value in found] == [1.234, 1234]


def test_a_huge_cell_is_read_up_to_the_limit(saved, order):
    assert len(values(saved(f"order_id,text\n1,{'x' * 10**6}\n"), order)[0]["text"]) == 10**6
    with pytest.raises(FileError, match=r"t\.csv:2: .*10,000,000 characters"):
        open_table(saved(f"order_id,text\n1,{'x' * 10**7}\n"), order)


def test_the_digest_follows_content_and_options_not_the_name(saved, order):
    digest = open_table(saved(CLEAN), order).digest
    assert open_table(saved(CLEAN, "copy.csv"), order).digest == digest
    assert open_table(saved(CLEAN), order, locale="de").digest != digest
    assert open_table(saved(CLEAN + "8,b,1\n"), order).digest != digest


def test_files_that_cannot_be_read(saved, tmp_path):
    for path, cause in [
        (tmp_path / "absent.csv", "No such file"),
        (saved("\n,,\n"), "it is empty"),
        (saved("x", "old.xls"), r"does not read \.xls"),
    ]:
        with pytest.raises(FileError, match=cause):
            open_table(path, {})
    with saved("a\n", "big.csv").open("ab") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(FileError, match="1,024 MB"):
        open_table(tmp_path / "big.csv", {})


def test_a_cell_that_holds_a_fields_name_is_not_the_header(saved):
    schema = {"required": ["text"], "properties": {"text": {"type": "string"}}}
    with pytest.raises(FileError, match="the columns are `id`, `kind`"):
        open_table(saved("id,kind\n1,text\n2,image\n"), schema)


def test_a_row_of_totals_fails_alone(saved, order):
    text = "order_id,text,amount\nA-1,hi,4\nTotal,is an oil company,5\nTotal,,$9.00\n"
    errors = [row.error for row in open_table(saved(text), order)]
    assert errors[:2] == [None, None]
    assert "row of totals" in errors[2]
