from io import BytesIO

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from lattice.lir.errors import FileError
from lattice.tables import open_table


def names(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
            for key, value in entries.items()
        }
    )


def pdf(*pages, password=None):
    writer = PdfWriter()
    font = names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for text in pages:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")] = names(Font=names(F1=font))
        content = ContentStream(None, None)
        pieces = [(50, 700, text)] if isinstance(text, str) else text
        drawn = (f"BT /F1 12 Tf {x} {y} Td ({piece}) Tj ET" for x, y, piece in pieces)
        content.set_data("\n".join(drawn).encode())
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    file = BytesIO()
    writer.write(file)
    return file.getvalue()


def columns(*texts):
    """Drawn a column at a time."""
    return [
        (50 + 250 * across, 700 - 14 * down, text)
        for across, column in enumerate(texts)
        for down, text in enumerate(column)
    ]


def test_a_pdfs_table_is_read_by_rows_with_its_cells_apart(saved):
    table = columns(["Item", "Oak desk", "Lamp"], ["Units", "4", "12"], ["Sum", "280.00", "60.00"])
    (row,) = open_table(saved(pdf(table), "a.pdf"), {})
    assert row.value["text"] == "Item | Units | Sum\nOak desk | 4 | 280.00\nLamp | 12 | 60.00"


def test_a_pdfs_columns_of_prose_are_not_interleaved(saved):
    left = ["The tenant shall pay the rent", "on the first of each month."]
    right = ["The owner shall mend the roof", "within a week of being told."]
    (row,) = open_table(saved(pdf(columns(left, right)), "a.pdf"), {})
    assert row.value["text"].splitlines() == left + right


def test_a_folder_gives_each_documents_name_and_text(saved, tmp_path):
    saved("Dear Zoë, \r\nhello\r\n", "b.txt", "utf-16")
    saved(pdf("Invoice 1", "", "Total 5"), "a.PDF")
    saved(pdf("Copying is restricted", password=""), "more/c.pdf")
    saved("x", ".DS_Store")
    saved("x", "photo.jpg")
    table = open_table(tmp_path, {})
    assert table.total == 3
    assert [row.value for row in table] == [
        {"name": "a.PDF", "text": "Invoice 1\n\nTotal 5"},
        {"name": "b.txt", "text": "Dear Zoë,\nhello"},
        {"name": "more/c.pdf", "text": "Copying is restricted"},
    ]
    skipped, partly_scanned = table.warnings
    assert "skipped photo.jpg;" in skipped
    assert "a.PDF: no text on page 2" in partly_scanned


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf(""), "has no text"),
        ("a.pdf", pdf("secret", password="word"), "needs a password"),
        ("a.pdf", pdf("cut")[:150], "damaged"),
        ("a.txt", b" \n", "empty"),
        ("a.txt", bytes(range(256)), "not a kind of document"),
    ],
    ids=["scanned", "encrypted", "damaged", "empty", "binary"],
)
def test_a_bad_document_fails_alone(saved, tmp_path, name, content, cause):
    saved(content, name)
    saved("fine", "b.txt")
    bad, good = open_table(tmp_path, {})
    assert (bad.where, good.value["text"]) == (name, "fine")
    assert cause in bad.error


def test_one_document_can_feed_a_field_of_another_name(saved):
    schema = {"required": ["body"], "properties": {"body": {"type": "string"}}}
    (row,) = open_table(saved("Text\tand a tab\nhello", "a.txt"), schema, mapping={"body": "text"})
    assert row.value == {"body": "Text\tand a tab\nhello"}


def test_a_folders_digest_follows_its_content(saved, tmp_path):
    with pytest.raises(FileError, match="no documents"):
        open_table(tmp_path, {})
    saved("one", "a.txt")
    before = open_table(tmp_path, {}).digest
    saved("two", "a.txt")
    assert open_table(tmp_path, {}).digest != before
