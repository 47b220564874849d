import pytest

from lattice.lir.errors import FileError
from lattice.tables import open_table
from tests.documents.pages import pdf


def test_a_folder_gives_each_documents_name_and_text(saved, tmp_path):
    saved("Dear Zoë, \r\nhello\r\n", "b.txt", "utf-16")
    saved(pdf("Invoice 1", "", "Total 5"), "a.PDF")
    saved(pdf("Further down"), "more/c.pdf")
    saved("x", ".DS_Store")
    saved("x", "song.mp3")
    table = open_table(tmp_path, {})
    assert table.total == 3
    assert [row.value for row in table] == [
        {"name": "a.PDF", "text": "Invoice 1\n\nTotal 5"},
        {"name": "b.txt", "text": "Dear Zoë,\nhello"},
        {"name": "more/c.pdf", "text": "Further down"},
    ]
    (skipped,) = table.warnings
    assert "skipped song.mp3;" in skipped


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf(""), "has no text"),
        ("a.pdf", pdf("secret", encrypt="word"), "needs a password"),
        ("a.pdf", pdf("cut")[:150], "damaged"),
        ("a.txt", b" \n", "empty"),
        ("a.txt", bytes(range(256)), "not a kind of document"),
    ],
    ids=["blank", "encrypted", "damaged", "empty", "binary"],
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
