"""The review sheet: `inbox --out` and `answer --from`."""

import asyncio
import json
from datetime import datetime

import openpyxl
import pytest

from lattice import Runtime, Workflow
from lattice.contracts.models import ModelError
from lattice.runtime.people.respelling import is_as_written
from tests.people.support import (
    CANDIDATE,
    INVOICE,
    SUPPLIERS,
    TEAMS,
    ask_for_refund,
    asking,
    correcting,
    read_rows,
    save_rows,
    waiting_on,
)


def pay() -> str:
    return "paid"


def paying_on_a_correction():
    workflow = Workflow("flow")
    fields = {"approved": {"type": "boolean"}, "why": {"type": "string"}}
    guess = workflow.extract("guess", {"type": "object", "properties": fields}, min_confidence=0.9)
    workflow.human("fix", corrects=guess)
    workflow.tool("pay", pay, when="$vars.fix.approved == true")
    workflow.policy("ask-first", tool=pay, require="approved()")
    return workflow


QUESTIONS = {
    "invoice": (correcting("extract", INVOICE), CANDIDATE),
    "label": (correcting("classify", TEAMS), "billing"),
    "labels": (correcting("classify", TEAMS, multiple=True), ["billing"]),
    "label called ok": (correcting("classify", ["ok", "broken"]), "broken"),
    "candidate called ok": (correcting("classify", ["ok", "broken"]), "ok"),
    "choice": (correcting("choose", SUPPLIERS, allow_none=True), "s1"),
    "text": (correcting("write", max_words=20), "Thank you"),
    "no text": (correcting("write", max_words=20), ModelError("refused", "no")),
    "approval": (asking(), None),
    "model's approval": (paying_on_a_correction(), {"approved": True, "why": "small"}),
    "anything": (asking({}), None),
}


def without(name):
    return {key: value for key, value in CANDIDATE.items() if key != name}


async def review_with(project, question, cells):
    await waiting_on(*QUESTIONS[question])
    path = project.folder / "review.csv"
    async with Runtime(tools=[pay]) as runtime:
        assert await runtime.export_inbox(path) == 1
        save_rows(path, [row | cells for row in read_rows(path)])
        return await runtime.answer_from(path), await runtime.inbox()


@pytest.mark.parametrize(
    ("question", "cells", "meant"),
    [
        ("invoice", {"answer": " OK. "}, CANDIDATE),
        ("invoice", {"answer": "ok", "answer.number": "ok", "answer.total": "ok"}, CANDIDATE),
        ("invoice", {"answer.total": "ok"}, CANDIDATE),
        (
            "invoice",
            {"answer.total": "$1,234.50", "answer.due": "5 March 2025", "answer.urgent": "TRUE"},
            CANDIDATE | {"total": 1234.5, "due": "2025-03-05", "urgent": True},
        ),
        ("invoice", {"answer": "ok", "answer.number": "007"}, CANDIDATE | {"number": "007"}),
        ("invoice", {"answer.note": "“ok”"}, CANDIDATE | {"note": "ok"}),
        ("invoice", {"answer.due": "(empty)"}, without("due")),
        ("invoice", {"answer.note": "(Empty)"}, CANDIDATE | {"note": None}),
        (
            "invoice",
            {"answer.supplier.city": "York", "answer.tags": "a; b"},
            CANDIDATE | {"supplier": {"name": "Acme", "city": "York"}, "tags": ["a", "b"]},
        ),
        ("invoice", {"answer.lines": '[{"amount": 50}]'}, CANDIDATE | {"lines": [{"amount": 50}]}),
        (
            "invoice",
            {"answer.lines[1].amount": "31"},
            CANDIDATE | {"lines": [{"amount": 20}, {"amount": 31}]},
        ),
        ("invoice", {"answer": '{"number": "B", "total": 1}'}, {"number": "B", "total": 1}),
        ("label", {"answer": "Card Lost", "Answered by": "accounts"}, "card_lost"),
        ("labels", {"answer": "007, BILLING"}, ["007", "billing"]),
        ("labels", {"answer": "(empty)"}, []),
        ("label called ok", {"answer": '"ok"'}, "ok"),
        ("candidate called ok", {"answer": "ok"}, "ok"),
        ("choice", {"answer": "2"}, SUPPLIERS[1]),
        ("choice", {"answer": "ok"}, SUPPLIERS[0]),
        ("choice", {"answer": "none"}, None),
        ("text", {"answer": "ok"}, "Thank you"),
        ("text", {"answer": "{{ $in.text }}"}, "{{ $in.text }}"),
        ("approval", {"answer.approved": "No"}, {"approved": False}),
        (
            "approval",
            {"answer": "yes", "answer.comment": "ok"},
            {"approved": True, "comment": "ok"},
        ),
        ("model's approval", {"answer": "ok", "answer.approved": "yes"}, "paid"),
        ("anything", {"answer": "[1, 2]"}, [1, 2]),
    ],
)
async def test_what_a_row_means(project, question, cells, meant):
    review, _ = await review_with(project, question, cells)
    assert review.errors == []
    assert [(run.status, run.output) for run in review.runs] == [("completed", meant)]


@pytest.mark.parametrize(
    ("question", "cells", "why"),
    [
        ("invoice", {"answer.total": "lots"}, '`answer.total`: "lots" is not a number'),
        ("invoice", {"answer.total": "(empty)"}, "cannot be empty"),
        ("invoice", {"answer.due": "03/04/2025"}, "--locale"),
        ("invoice", {"answer.due": "-"}, "could mean no value, or no answer"),
        ("invoice", {"answer.note": "ok"}, "could be the value itself"),
        ("invoice", {"answer.totl": "5"}, "did you mean `answer.total`?"),
        ("label", {"answer": "biling"}, "did you mean `billing`?"),
        ("label", {"answer": "ok", "candidate": "card_lost"}, "has been edited"),
        ("label", {"answer": "ok", "request_id": "ask_0"}, "there is no request"),
        ("label", {"answer": "ok", "request_id": ""}, "no `request_id`"),
        ("label called ok", {"answer": "ok"}, "could be the value itself"),
        ("no text", {"answer": "ok"}, "no candidate to accept"),
        ("approval", {"answer": "ok"}, "write yes or no"),
        ("approval", {"answer.approved": "ok"}, "write yes or no"),
        ("approval", {"answer.comment": "fine"}, "approved: is required"),
        ("approval", {"answer": "yes", "answer.approved": "no"}, "contradicts"),
        ("model's approval", {"answer": "ok"}, "does not say whether the call is approved"),
        ("model's approval", {"answer.why": "big"}, "does not say whether the call is approved"),
    ],
)
async def test_a_doubtful_row_is_refused_with_its_line(project, question, cells, why):
    review, still_open = await review_with(project, question, cells)
    (error,) = review.errors
    assert error.where == "review.csv:2" and why in str(error)
    assert (review.runs, len(still_open)) == ([], 1)


@pytest.fixture
def mixed(project):
    """An approval, and then corrections of a label, an invoice and a choice."""
    ask_for_refund(project)
    for question in ("label", "invoice", "choice"):
        asyncio.run(waiting_on(*QUESTIONS[question], {"text": "=1+1 Müller"}))


def outputs(said):
    return [line["output"] for line in said.lines]


def test_a_workbook_gives_each_row_its_own_drop_downs_and_is_read_back(project, mixed):
    assert project.lattice("inbox", "--out", "r.xlsx", "--json").line["rows"] == 4
    book = openpyxl.load_workbook("r.xlsx")
    sheet = book.active
    at = {cell.value: cell.column_letter for cell in sheet[1]}

    def offered(column, row):
        rules = sheet.data_validations.dataValidation
        (source,) = (rule.formula1 for rule in rules if f"{at[column]}{row}" in rule.sqref)
        return [cell.value for (cell,) in book["Choices"][source.partition("!")[2]]]

    assert offered("answer.approved", 2) == ["yes", "no"]
    assert offered("answer", 3) == ["ok", *TEAMS]
    assert offered("answer", 5) == ["ok", "s1", "2", "(empty)"]
    assert sheet[f"{at['permits']}2"].value == 'refund(amount=140, order="A-1")'
    assert sheet[f"{at['input']}2"].value == "order: A-1\namount: 140"
    assert sheet[f"{at['answer.number']}4"].number_format == "@"
    for column, row, value in [
        ("answer.approved", 2, True),
        ("answer", 3, "007"),
        ("answer.total", 4, 12.5),
        ("answer.due", 4, datetime(2025, 4, 3)),
        ("answer", 5, 2),
    ]:
        sheet[f"{at[column]}{row}"] = value
    book.save("r.xlsx")
    said = project.lattice("answer", "--from", "r.xlsx", "--json")
    invoice = CANDIDATE | {"total": 12.5, "due": "2025-04-03"}
    assert (said.status, outputs(said)) == (0, ["paid A-1", "007", invoice, SUPPLIERS[1]])


def test_json_lines_keep_their_types(project, mixed):
    project.lattice("inbox", "--out", "r.jsonl")
    rows = [json.loads(line) for line in project.read_lines("r.jsonl")]
    assert (rows[2]["candidate"], rows[2]["answer.total"]) == (CANDIDATE, None)
    rows[0]["answer"], rows[2]["answer.tags"] = {"approved": False}, ["a;b"]
    project.write("r.jsonl", "\n".join(map(json.dumps, rows)))
    said = project.lattice("answer", "--from", "r.jsonl", "--json")
    assert (said.status, outputs(said)) == (3, [None, CANDIDATE | {"tags": ["a;b"]}])
    assert "2 answers taken, 2 left blank" in said.err


def test_a_sheet_is_sorted_trimmed_and_saved_by_a_german_excel(project, mixed):
    path = project.folder / "r.csv"
    project.lattice("inbox", "--out", path)
    approval, _, invoice, choice = read_rows(path)
    approval["answer.approved"], choice["answer"] = "WAHR", "S1"
    invoice |= {"answer.total": "1.234", "answer.due": "03.04.2025", "answer.note": "Grüße"}
    rows = [{"Notiz": "geprüft"} | row for row in (choice, invoice, approval, {})]
    rows = [{name.upper(): row[name] for name in row if name != "input"} for row in rows]
    save_rows(path, rows, "cp1252", delimiter=";")
    said = project.lattice("answer", "--from", path, "--encoding=utf-8")
    assert said.status == 2 and "--encoding cp1252" in said.err
    assert "may hold answers" in project.lattice("inbox", "--out", path).err
    assert len(project.lattice("inbox", "--json").lines) == 4
    said = project.lattice("answer", "--from", path, "--locale=de", "--json")
    invoice = CANDIDATE | {"total": 1234, "due": "2025-04-03", "note": "Grüße"}
    assert (said.status, outputs(said)) == (0, [SUPPLIERS[0], invoice, "paid A-1"])


def test_a_bad_row_fails_alone_and_a_second_import_is_harmless(project, mixed):
    path = project.folder / "r.csv"
    project.lattice("inbox", "--out", path)
    approval, label, invoice, choice = rows = read_rows(path)
    approval["answer"], label["answer"], invoice["answer.approved"] = "yes", "ok", "yes"
    save_rows(path, rows)
    first, second = (project.lattice("answer", "--from", path, "--by", "desk") for _ in range(2))
    assert "2 answers taken, 1 refused, 1 left blank" in first.err
    assert "0 answers taken, 2 taken before, 1 refused, 1 left blank" in second.err
    assert "`answer.approved` is not a part of this row's question" in first.err
    assert (first.status, first.out) == (1, second.out)
    save_rows(path, [approval | {"answer": "no"}])
    said = project.lattice("answer", "--from", path)
    assert said.status == 1 and "r.csv:2: the request was already answered by desk" in said.err
    assert project.read_lines("paid.txt") == ["A-1"]
    still_open = [line["request_id"] for line in project.lattice("inbox", "--json").lines]
    assert still_open == [invoice["request_id"], choice["request_id"]]


def test_two_rows_that_disagree_answer_nothing(project):
    request_id = ask_for_refund(project)["request_id"]
    project.write("r.csv", f"request_id,answer\n{request_id},yes\n{request_id},no\n")
    said = project.lattice("answer", "--from", "r.csv")
    assert said.status == 1 and "r.csv:3" in said.err and "r.csv:2 answers it" in said.err
    assert project.lattice("inbox", "--json").line["request_id"] == request_id


@pytest.mark.parametrize("header", ["text,answer", "request_id,verdict"])
def test_a_file_that_is_no_review_sheet_is_refused(project, header):
    project.write("r.csv", f"{header}\nask_1,yes\n")
    said = project.lattice("answer", "--from", "r.csv")
    assert said.status == 2 and "r.csv: it has no" in said.err


def test_answers_that_were_not_taken_are_not_overwritten(project):
    request_id = ask_for_refund(project)["request_id"]
    project.write("r.csv", f"request_id,answer\n{request_id},yes\n")
    said = project.lattice("inbox", "--out", "r.csv")
    assert said.status == 2 and "have not been taken" in said.err
    assert project.lattice("answer", "--from", "r.csv").status == 0
    assert project.lattice("inbox", "--out", "r.csv").status == 0
    assert project.lattice("answer", "--from", "r.csv").status == 0


async def test_text_stays_text(project):
    formula = "=SUM(1,2)"
    await waiting_on(correcting("write", max_words=5, input="$in.text"), formula, {"text": "@A1"})
    async with Runtime() as runtime:
        await runtime.export_inbox("r.xlsx")
        await runtime.export_inbox(path := project.folder / "r.csv")
        cells = {cell.value: cell.data_type for cell in openpyxl.load_workbook("r.xlsx").active[2]}
        assert cells[formula] == cells["@A1"] == "s"
        (row,) = read_rows(path)
        assert (row["input"], row["candidate"]) == ("'@A1", f"'{formula}")
        save_rows(path, [row | {"answer": "ok"}])
        assert (await runtime.answer_from(path)).runs[0].output == formula


async def test_a_thousand_answers_to_one_map_cost_one_resume(project):
    workflow = Workflow("flow")

    def ask(steps, item):
        return steps.human("double", ask="Twice this?", schema=int)

    workflow.map("each", workflow.input.numbers, ask, max_items=1000)
    path = project.folder / "r.csv"
    async with Runtime() as runtime:
        await runtime.run(workflow, {"numbers": list(range(1000))})
        await runtime.export_inbox(path, workflow)
        save_rows(path, [row | {"answer": 2 * int(row["input"])} for row in read_rows(path)][::-1])
        (run,) = (await runtime.answer_from(path)).runs
        assert run.output == list(range(0, 2000, 2))
        assert [event.kind async for event in runtime.events(run)].count("run_resumed") == 1


def test_runs_whose_tools_are_elsewhere_hold_up_no_other(project, mixed):
    path = project.folder / "r.csv"
    project.lattice("inbox", "--out", path)
    approval, label, *_ = read_rows(path)
    save_rows(path, [approval | {"answer": "yes"}, label | {"answer": "ok"}])
    empty = project.write("empty.toml", "")
    said = project.lattice("answer", "--from", path, "--config", empty, "--json")
    assert [line["status"] for line in said.lines] == ["interrupted", "completed"]
    assert said.status == 3 and "the answer is recorded" in said.err
    assert outputs(project.lattice("answer", "--from", path, "--json")) == ["paid A-1", "billing"]


@pytest.mark.parametrize(
    "change",
    [
        {"ask": "Refund 14.0?"},
        {"permits": 'refund(amount=14, order="A-1")'},
        {"permits": ""},
        {"input": "order: A-2\namount: 140"},
        {"run_id": "run_0123456789abcdef"},
    ],
)
def test_a_row_that_no_longer_shows_its_request_is_refused(project, change):
    ask_for_refund(project)
    project.lattice("inbox", "--out", path := project.folder / "r.csv")
    (row,) = read_rows(path)
    save_rows(path, [row | change | {"answer": "yes"}])
    said = project.lattice("answer", "--from", path)
    assert (said.status, project.read_lines("paid.txt")) == (1, [])
    assert f"the row's `{next(iter(change))}` is not that of" in said.err
    assert "may hold answers" in project.lattice("inbox", "--out", path).err
    save_rows(path, [row | {"answer": "yes", "input": row["input"].replace("\n", " \r\n")}])
    project.lattice("answer", "--from", path)
    assert project.read_lines("paid.txt") == ["A-1"]


@pytest.mark.parametrize(
    ("written", "saved", "edited"),
    [
        ("007", "7", "70"),
        (99.99, "99,99", "9999"),
        ("4111111111111111", "4.11111E+15", "4111111111119999"),
        (True, "WAHR", "FALSCH"),
        ("2025-03-14", "3/14/2025", "3/15/2025"),
        ("2025-03-14 17:05:09", "3/14/2025 5:05 PM", "3/14/2025 5:05 AM"),
        ("1-2", "2-Jan", "1-3"),
        ("Pay Łódź 東京?", "Pay ?ódz ???", "Pay Łódź 大阪?"),
        ("Pay -5?", " Pay  -5?\r\n", "Pay 5?"),
        ("5 EUR", "5\u00a0EUR", "5 USD"),
    ],
)
def test_a_spreadsheets_own_spelling_is_told_from_an_edit(written, saved, edited):
    assert is_as_written(saved, written)
    assert not is_as_written(edited, written)
