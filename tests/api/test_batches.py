import csv
import io
import json

import openpyxl
import pytest

from tests.api.desk import await_calls, calls, open_gate, refusal, upload
from tests.api.serving import eventually
from tests.documents.office import workbook_needing_choices
from tests.providers.servers import Refusal


def workbook(*rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def results(desk, batch, format="csv"):
    return desk.api.get(f"/batches/{batch['batch_id']}/results", params={"format": format})


def outputs(desk, batch):
    return [json.loads(line)["output"] for line in results(desk, batch, "jsonl").text.splitlines()]


def counted(batch):
    return {status: rows for status, rows in batch["counts"].items() if rows}


def act(desk, batch, action, **body):
    path = f"/batches/{batch['batch_id']}/{action}"
    return desk.api.post(path, params={"wait": 50}, json=body).json()


@pytest.mark.parametrize(
    ("filename", "content", "options"),
    [
        ("a.csv", b"n\n1.5\n2\n", {}),
        (
            "a.CSV",
            "Zähl;text\n1,5;é\n2;x\n".encode("cp1252"),
            {"map": "n=Zähl", "locale": "de-DE", "encoding": "cp1252"},
        ),
        ("a.tsv", "n\ttext\n1.5\ta\n2\tb\n".encode("utf-16"), {}),
        ("a.jsonl", b'{"n": 1.5}\n{"n": 2}\n', {}),
        ("a.json", b'[{"n": 1.5}, {"n": 2}]', {}),
        ("a.xlsx", workbook(["n"], [1.5], [2]), {"sheet": "Sheet"}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_every_format_is_a_batch(desk, filename, content, options):
    batch = upload(desk, content, filename=filename, wait=50, **options).json()
    assert (batch["status"], batch["source"]) == ("finished", filename)
    assert outputs(desk, batch) == [6, 8]


def test_hidden_rows_and_mixed_currencies_each_need_a_choice(desk):
    def send(**choices):
        content = workbook_needing_choices()
        return upload(desk, content, filename="a.xlsx", map="n=amount", wait=50, **choices)

    assert send().json()["code"] == "hidden_rows"
    assert send(hidden_rows="skip").json()["code"] == "mixed_currencies"
    assert outputs(desk, send(hidden_rows="skip", mixed_currencies=True).json()) == [4, 12]


def test_a_document_is_a_batch_of_one(desk):
    flow = "input: {type: object, properties: {text: {type: string}}, required: [text]}\n"
    desk.project.workflow(
        f"{flow}nodes: {{p: {{op: PACK, value: $in.text, out: $vars.p}}}}\noutput: $vars.p", "echo"
    )
    batch = upload(desk, b"Dear desk", "echo.yaml", "letter.txt", wait=50).json()
    assert outputs(desk, batch) == ["Dear desk"]


def test_a_bad_row_fails_alone_and_a_formula_stays_text(desk):
    batch = upload(desk, b"n,text\n1,=1+1\nmany,b\n", filename="März.csv", wait=50).json()
    assert counted(batch) == {"completed": 1, "failed": 1}
    params = {"batch": batch["batch_id"], "status": "failed"}
    (failed,) = desk.api.get("/runs", params=params).json()["items"]
    assert "März.csv:3" in failed["error"]
    reply = results(desk, batch)
    assert reply.headers["content-disposition"].endswith("M%C3%A4rz-results.csv")
    good, bad = csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig")))
    assert (good["text"], good["output"], bad["status"]) == ("'=1+1", "4.0", "failed")
    cell = openpyxl.load_workbook(io.BytesIO(results(desk, batch, "xlsx").content)).active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    eventually(lambda: not list(desk.scratch.glob("lattice-*")))


def test_the_same_file_continues_its_batch_and_an_edited_one_repeats_no_call(desk):
    open_gate(desk, "twice")
    content = b"gate\ntwice\n"
    first, again = (upload(desk, content, "pay.yaml", wait=50) for _ in range(2))
    assert (first.status_code, again.status_code) == (201, 200)
    assert again.json() == first.json() | {"version": 2}
    edited = upload(desk, content + b"twice\n", "pay.yaml", wait=50).json()
    assert (counted(edited), calls(desk, "twice")) == ({"completed": 1, "repeat": 1}, 2)
    params = {"batch": edited["batch_id"], "status": "repeat"}
    (held,) = desk.api.get("/runs", params=params).json()["items"]
    assert desk.api.get(f"/runs/{held['repeat_of']}").json()["batch_id"] == first.json()["batch_id"]
    made = desk.api.post(f"/runs/{held['run_id']}/again", params={"wait": 50}).json()
    assert (made["status"], calls(desk, "twice")) == ("completed", 3)
    assert refusal(desk.api.post(f"/runs/{held['run_id']}/again")) == (409, "superseded")
    newer = upload(desk, content, "pay.yaml", again=True, wait=50).json()
    assert calls(desk, "twice") == 4
    page = desk.api.get("/batches", params={"workflow": "pay", "limit": 1}).json()
    older = desk.api.get("/batches", params={"workflow": "pay", "cursor": page["next"]}).json()
    assert (page["items"], older["items"][1:2]) == ([newer], [again.json()])


def test_a_batch_shows_its_progress_and_can_be_cancelled(desk):
    batch = upload(desk, b"gate\n" + b"stuck\n" * 20, "hold.yaml").json()
    await_calls(desk, "stuck", 8)
    batch = desk.api.get(f"/batches/{batch['batch_id']}").json()
    assert (batch["status"], counted(batch)) == ("running", {"running": 8, "not_started": 12})
    assert results(desk, batch).text.count("not_started") == 12
    batch = desk.api.post(f"/batches/{batch['batch_id']}/cancel").json()
    assert counted(batch) == {"running": 8, "cancelled": 12}
    open_gate(desk, "stuck")
    batch = desk.api.get(f"/batches/{batch['batch_id']}", params={"wait": 50}).json()
    assert (batch["status"], counted(batch)) == ("finished", {"cancelled": 20})
    assert calls(desk, "stuck") == 8


def test_failed_rows_can_be_tried_again(desk):
    batch = upload(desk, b"gate\nrows\nrows\n", "need.yaml", wait=50).json()
    assert counted(batch) == {"failed": 2}
    open_gate(desk, "rows")
    assert counted(act(desk, batch, "resume", failed=True)) == {"completed": 2}


def test_a_batch_that_needs_a_person_waits_until_it_is_cancelled(desk):
    batch = upload(desk, b"a\n1\n2\n3\n", "ask.yaml", wait=50).json()
    assert batch["status"] == "waiting"
    assert counted(act(desk, batch, "cancel")) == {"cancelled": 3}


def test_a_batch_that_no_row_could_pass_says_why(desk, desk_model):
    desk_model.answer = Refusal(401, "no such key")
    node = "{op: LLM_WRITE, input: Hello, instruction: Thank them., max_words: 5, out: $vars.r}"
    desk.project.workflow(f"nodes: {{r: {node}}}\noutput: $vars.r", "keyless")
    batch = upload(desk, b"a\n1\n2\n", "keyless.yaml", wait=50).json()
    assert (batch["status"], batch["error"]["code"]) == ("interrupted", "bad_key")
    desk_model.answer = "Thanks."
    batch = act(desk, batch, "resume")
    assert (counted(batch), batch["error"]) == ({"completed": 2}, None)


@pytest.mark.parametrize(
    ("filename", "content", "options", "cause"),
    [
        ("a.csv", b"", {}, "empty"),
        ("a.csv", b"text\nx\n", {}, "no column for the required field `n`"),
        ("a.csv", b"n\n1\n", {"map": "n"}, "has no `=`"),
        ("a.csv", b"n\n1\n", {"encoding": "rot13"}, "rot13"),
        ("a.csv", b"n\n1\n", {"locale": "../x"}, "../x"),
        ("a.xlsx", b"PK\3\4 broken", {}, "a.xlsx"),
        ("a.pdf", b"%PDF-1.4 broken", {}, "a.pdf"),
        ("lattice.toml", b"[tools]", {}, "does not read .toml"),
        ("../../desk_tools.py", b"print()", {}, "does not read .py"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(desk, filename, content, options, cause):
    reply = upload(desk, content, filename=filename, **options)
    assert reply.status_code == 422
    assert cause in reply.text
    assert str(desk.scratch) not in reply.text
    assert not list(desk.scratch.glob("lattice-*/" + filename.rpartition("/")[2]))


def test_a_form_is_not_taken_for_a_file(desk):
    params = {"workflow": "ask.yaml", "filename": "a.csv"}
    reply = desk.api.post("/batches", params=params, files={"file": b"n\n1\n"})
    assert refusal(reply) == (415, "not_a_file")


def send_form(desk, *files, to="/batches"):
    desk.project.workflow(
        """
        input: {type: object, properties: {name: {type: string}, text: {type: string}}}
        nodes: {keep: {op: PACK, value: "{{ $in.name }}: {{ $in.text }}", out: $vars.said}}
        output: $vars.said
        """,
        "documents",
    )
    params = {"workflow": "documents.yaml"} | ({"wait": 50} if to == "/batches" else {})
    return desk.api.post(to, params=params, files=[("files", each) for each in files])


def test_the_documents_of_a_form_are_one_batch(desk):
    message = b"From a@example.com Tue Mar  4 09:30:00 2025\nFrom: a@example.com\nSubject: x\n\n"
    files = [
        ("../../März.txt", b"one"),
        ("März.txt", b"<html><p>two"),
        ("in.mbox", message + b"three\n\n" + message + b"four\n"),
        ("rows.csv", b"text\nfive"),
    ]
    preview = send_form(desk, *files, to="/batches/preview").json()
    assert preview["rows"] == 4
    assert preview["warnings"][0].startswith("documents: skipped rows.csv")
    started = send_form(desk, *files)
    assert started.status_code == 201
    said = ["März (2).txt: two", "März.txt: one", "in.mbox#1: three", "in.mbox#2: four"]
    assert outputs(desk, started.json()) == said
    assert str(desk.scratch) not in started.text
    assert not list(desk.scratch.rglob("*.mbox"))
    again = send_form(desk, *files)
    assert (again.status_code, again.json()["batch_id"]) == (200, started.json()["batch_id"])


def test_a_form_may_hold_one_table_but_not_two(desk):
    table = ("rows.csv", b"name,text\na,b")
    assert outputs(desk, send_form(desk, table).json()) == ["a: b"]
    assert "each table by itself" in send_form(desk, table, table).text
    assert refusal(send_form(desk, *[(f"{n}.txt", b"x") for n in range(2001)]))[0] == 413


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'--b\r\nContent-Disposition: form-data; name=f; filename="a.txt"\r\n\r\nx', "cut short"),
        (b"--b\r\nContent-Disposition: form-data; name=limit\r\n\r\n1\r\n--b--", "not a file"),
        (b"nonsense", "the form"),
    ],
)
def test_a_bad_form_starts_nothing(desk, body, cause):
    headers = {"content-type": "multipart/form-data; boundary=b"}
    reply = desk.api.post("/batches?workflow=ask.yaml", content=body, headers=headers)
    assert (refusal(reply), cause in reply.text) == ((422, "bad_request"), True)


def test_a_previews_warning_names_a_parameter_and_not_a_flag(desk):
    desk.project.write(
        "note.yaml",
        "lattice: 1\nname: note\ninput: {type: object, properties: {note: {type: string}}}\n"
        "nodes: {keep: {op: PACK, value: $in, out: $vars.kept}}\noutput: $vars.kept\n",
    )
    preview = upload(desk, b"Id,Notes\n1,a\n", "note.yaml", to="/batches/preview").json()
    # The Studio replaces this ending with words for its own form.
    assert preview["warnings"][0].endswith("to use `Notes`, map it to that field")


def test_a_preview_helps_to_map_columns_and_stores_nothing(desk):
    before, content = desk.api.get("/batches").json(), b"Count,Text\n1,a\nmany,b\n"
    lost = upload(desk, content, to="/batches/preview").json()
    assert (lost["columns"], lost["mapping"]) == (["Count", "Text"], {"n": None, "text": "Text"})
    assert "`n`" in lost["error"]["message"]
    found = upload(desk, content, to="/batches/preview", map="n=Count").json()
    assert (found["rows"], found["bad_rows"], found["mapping"]["n"]) == (2, 1, "Count")
    good, bad = found["sample"]
    assert (good["input"], bad["where"]) == ({"n": 1, "text": "a"}, "rows.csv:3")
    assert desk.api.get("/batches").json() == before
