import threading

import pytest

from lattice import Runtime, tool
from lattice.documents import read_document
from lattice.lir.errors import FileError
from lattice.server.api.routes.previews import _preview
from lattice.tables import InputFile, open_table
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


MAIL = """From: Ann <ann@example.com>
Subject: Bill
Content-Type: multipart/mixed; boundary=b

--b

See the note.
--b
Content-Disposition: attachment; filename=note.txt

Pay 12
--b--
"""
TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "more"),
    [
        ({}, {}),
        ({"properties": {"name": TEXT, "text": TEXT}}, {}),
        (
            {"properties": {"name": TEXT, "text": TEXT, "subject": TEXT, "invoice": TEXT}},
            {"subject": "Bill"},
        ),
        (
            {
                "additionalProperties": True,
                "properties": {
                    "attachments": {"items": {"properties": {"text": TEXT, "error": TEXT}}}
                },
            },
            {"attachments": [{"text": "Pay 12"}]},
        ),
    ],
)
def test_only_the_fields_that_the_input_declares_are_bound(saved, schema, more):
    (row,) = open_table(saved(MAIL, "a.eml"), schema)
    assert row.value == {"name": "a.eml", "text": "See the note."} | more


@pytest.mark.parametrize("name", ["a.txt", "a.jpg", "scan", "bill 2031.05", "download.bin"])
def test_content_chooses_the_reader(saved, name):
    (row,) = open_table(saved(pdf("Drawn"), name), {})
    assert row.value["text"] == "Drawn"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Un café crème, s'il vous plaît : 4 €", "cp1252"),
        ("plain " * 50_000 + "Zoë", "utf-8"),
        ("\x1b[31mfailed\x1b[0m\x07 at step 3\x0cnext page", "utf-8"),
    ],
    ids=["code page", "late accent", "log"],
)
def test_text_is_read_with_no_option(saved, text, encoding):
    (row,) = open_table(saved(text, "a.log", encoding), {})
    assert row.value["text"] == text


@pytest.fixture
def reads(monkeypatch):
    """The name of each document that is read, and whether that was on the main thread."""
    seen = []

    def watched(name, *more, **options):
        seen.append((name, threading.current_thread() is threading.main_thread()))
        return read_document(name, *more, **options)

    monkeypatch.setattr("lattice.tables.documents.read_document", watched)
    return seen


async def test_a_batch_reads_each_document_once_and_off_the_event_loop(project, saved, reads):
    @tool
    def file_away(text: str) -> str:
        return text

    flow = project.workflow("""
        input: {type: object, required: [text], properties: {text: {type: string}}}
        nodes:
          file: {op: TOOL_CALL, tool: file_away, args: {text: $in.text}, out: $vars.filed}
        output: $vars.filed
    """)
    paths = [saved(pdf(name), f"in/{name}.pdf") for name in "abc"]
    async with Runtime(tools=[file_away]) as runtime:
        for limit in (2, None, None):
            runs = [run async for run in runtime.batch(flow, paths[0].parent, limit=limit)]
    assert [run.output for run in runs] == ["a", "b", "c"]
    assert reads == [(path.name, False) for path in paths]


async def test_a_batch_reads_no_document_that_was_previewed(project, saved, reads):
    flow = project.workflow("""
        input: {type: object, required: [text], properties: {text: {type: string}}}
        nodes: {same: {op: PACK, value: $in.text, out: $vars.text}}
        output: $vars.text
    """)
    folder = saved(pdf("a"), "in/a.pdf").parent
    saved(pdf("b"), "in/b.pdf")
    async with Runtime() as runtime:
        program = runtime._service.workflows.check(flow).runnable().program
        assert [_preview(InputFile(folder), program).rows for _ in range(2)] == [2, 2]
        assert [run.output async for run in runtime.batch(flow, folder)] == ["a", "b"]
    assert [name for name, _ in reads] == ["a.pdf", "b.pdf"]


async def test_an_interrupted_reading_goes_on_where_it_stopped(
    project, saved, reads, monkeypatch, tmp_path
):
    monkeypatch.setenv("LATTICE_CACHE", str(cache := tmp_path / "cache"))
    monkeypatch.setattr("lattice.runtime.actions.batches._SECONDS_BETWEEN_REPORTS", -1)
    flow = project.workflow("""
        input: {type: object, required: [text], properties: {text: {type: string}}}
        nodes: {keep: {op: PACK, value: $in.text, out: $vars.text}}
        output: $vars.text
    """)
    (folder,) = {saved(name, f"in/{name}.txt").parent for name in "abcd"}

    def stop_at_the_last(name, *more, **options):
        if name == "d.txt":
            raise InterruptedError
        return read_document(name, *more, **options)

    async with Runtime() as runtime:
        with monkeypatch.context() as patch, pytest.raises(InterruptedError):
            patch.setattr("lattice.tables.documents.read_document", stop_at_the_last)
            [run async for run in runtime.batch(flow, folder)]
        saved("changed", "in/c.txt")
        outputs = [run.output async for run in runtime.batch(flow, folder)]
    assert outputs == ["a", "b", "changed", "d"]
    assert [name for name, _ in reads] == ["a.txt", "c.txt", "d.txt"]  # Saving began after `a`.
    assert len(list(cache.glob("documents/*"))) == 1  # The earlier `c`, for a week.
