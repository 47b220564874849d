"""The examples run, and show what they say that they show."""

import csv
import json
import os
import re
import runpy
import shutil
import socket
import sys
import threading
from pathlib import Path

import openpyxl
import pytest
import uvicorn

from lattice import Runtime, Workflow
from lattice.testing import ScriptedModel
from tests.local.support import TINY
from tests.planning.support import planning_model
from tests.tuning.support import model_for, read_rows

EXAMPLES = Path(__file__).parent.parent / "examples"


async def printed_by(name, capsys, *model):
    await runpy.run_path(str(EXAMPLES / name / f"{name}.py"))["main"](*model)
    return capsys.readouterr().out


async def test_quick_start(capsys):
    _, first, second = (await printed_by("quick_start", capsys, planning_model())).split("\nLook")
    assert "planned by plan_and_solve" in first and "refunded 15.00 on A-1234" in first
    assert "planned by skill, 0 calls" in second and "waiting" in second
    assert '{"amount": 250, "order_id": "A-5678"}' in second and "refunded" not in second


@pytest.mark.model
async def test_quick_start_on_a_real_model(capsys):
    """This model is too small to plan well. Whatever it plans holds only the task's values."""
    printed = await printed_by("quick_start", capsys, f"local:{TINY}")
    assert re.search(r"planned by plan_and_solve, [1-9]\d* calls", printed)
    assert set(re.findall(r"'amount': ([\d.]+)", printed)) <= {"15", "250"}
    assert "refunded 250" not in printed


async def test_research(capsys):
    model = ScriptedModel(
        {
            "pick": "get_sales",
            "pick_next": "null",
            "fill_get_sales": {"product": "kettles"},
            "answer": ["We sold 15% fewer.", "Nobody knows."],
            "grade": ["no", "no", "yes"],
            "suggest": "Use the competitors' prices.",
            "revise": "Competitors cut their prices to $35.",
        }
    )
    printed = await printed_by("research", capsys, model)
    assert "no run can spend more than the budget ($0.25)" in printed
    assert "brief (ok): Competitors cut their prices to $35." in printed
    assert re.search(r"vendor +1 calls +0 tokens +\$0.0200\n", printed)
    assert printed.endswith("in all: $0.0200\n")
    brief = [each for each in model.requests if each.node == "answer"][1]
    assert "15% fewer" in str(brief.messages) and "$35" in str(brief.messages)


async def test_verified_workflows(capsys):
    printed = await printed_by("verified_workflows", capsys)
    codes = ["cycle", "unknown_step", "budget", "capability", "policy"]
    assert re.findall(r"error\[(\w+)\]", printed) == codes
    assert printed.endswith("completed: paid 2,400.00 on INV-2041, for $0.10\n")


def test_the_demo_shows_a_results_file(project, capsys):
    project.write("results.csv", "\ufefftext,run_id,status\n[bold]Where is it?,run_1,completed")
    runpy.run_path(str(EXAMPLES / "demo" / "show.py"))["main"]("results.csv", "text", "status")
    header, _, row = capsys.readouterr().out.strip().splitlines()
    assert (header.split(), row.strip()) == (["text", "status"], "[bold]Where is it? completed")


def copy(name, project):
    shutil.copytree(EXAMPLES / name, project.folder, dirs_exist_ok=True)


@pytest.mark.model
def test_the_helpdesk_improves_after_twenty_answers(project):
    copy("helpdesk", project)
    before = project.lattice("eval", "workflow.yaml", "tuesday.csv", "--json").line
    sheet = ("--rows", 20, "--out", "ask.xlsx")
    assert project.lattice("teach", "workflow.yaml", "--input", "monday.csv", *sheet).status == 0
    teams = dict(csv.reader(project.read_lines("monday-answers.csv")))
    tickets = {row[1]: row[0] for row in csv.reader(project.read_lines("monday.csv"))}
    book = openpyxl.load_workbook("ask.xlsx")
    for subject, _, team, _ in book.active.iter_rows(min_row=2):
        team.value = teams[tickets[subject.value]]
    book.save("ask.xlsx")
    assert project.lattice("learn", "workflow.yaml", "--from", "ask.xlsx").status == 0
    after = project.lattice("eval", "workflow.yaml", "tuesday.csv", "--json").line
    assert after["right"] > 1.5 * before["right"] > 0
    assert after["answered_accuracy"] > 0.8 and after["model_calls"] == 0


def invoice(number, order, sums, *lines):
    fields = ("description", "quantity", "unit_price", "amount")
    items = [dict(zip(fields, line.split("|"), strict=True)) for line in lines]
    totals = dict(zip(("subtotal", "tax", "total"), sums.split(), strict=True))
    return {number: {"invoice_number": number, "order": order, "lines": items} | totals}


READINGS = {
    **invoice(
        "HP-20417",
        "PO-4101",
        "254.20 50.84 305.04",
        "A4 copy paper, 500 sheets|20|4.85|97.00",
        "Lever arch file|12|2.35|28.20",
        "Black toner cartridge|2|64.50|129.00",
    ),
    **invoice(
        "INV-88213",
        "PO-4102",
        "1,254.00 250.80 1,504.80",
        "24-port switch|4|219.00|876.00",
        "Patch cable 2 m|30|3.10|93.00",
        "On-site installation|3|95.00|285.00",
    ),
    **invoice(
        "2025/10392",
        "PO-4103",
        "236.25 47.25 283.50",
        "Sandwich platter|5|36.00|180.00",
        "Coffee beans 1 kg|3|18.75|56.25",
    ),
    **invoice(
        "NT-55108",
        "PO-4104",
        "342.00 68.40 410.40",
        "Cordless drill 18V|2|129.00|258.00",
        "Safety goggles|10|6.40|64.00",
    ),
}


@pytest.fixture
def after_posting(project, monkeypatch):
    """Serves the invoice example. Yields what to do once, between a posting and its response."""
    copy("invoice_payment", project)
    erp, actions = runpy.run_path("erp.py")["app"], []

    @erp.middleware("http")
    async def interfere(request, respond):
        response = await respond(request)
        if request.method == "POST" and actions:
            actions.pop()()
        return response

    server = uvicorn.Server(uvicorn.Config(erp, log_config=None, ws="none"))
    settings = Path("lattice.toml").read_text()
    with socket.create_server(("127.0.0.1", 0)) as listening, model_for(project) as answers:
        answers |= READINGS
        project.write("lattice.toml", Path("lattice.toml").read_text() + settings)
        monkeypatch.setenv("ERP_URL", f"http://127.0.0.1:{listening.getsockname()[1]}")
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        yield actions
        server.should_exit = True
        thread.join()


def test_each_invoice_is_posted_once_though_killed_and_run_again(project, after_posting):
    def posted():
        return [(each["number"], each["total"]) for each in read_rows(project, "ledger.jsonl")]

    command = ("run", "workflow.yaml", "--input", "invoices", "--json")
    after_posting.append(lambda: (process.kill(), process.wait()))
    process = project.spawn(*command)
    process.communicate()
    assert not after_posting and posted() == [("HP-20417", 305.04)]

    runs = project.lattice(*command).lines
    assert [run["status"] for run in runs] == ["completed", *["waiting"] * 3, "repeat"]
    assert runs[0]["output"] == runs[4]["output"] and runs[0]["output"]["entry"] == "E-1"
    asked = {each["node"]: each for each in project.lattice("inbox", "--json").lines}
    assert "Sandwich platter" in asked["query"]["ask"]
    assert "sum($out.lines[*].amount)" in asked["correct"]["reason"]
    project.lattice("answer", asked["approve"]["request_id"], "yes")
    project.lattice("answer", asked["query"]["request_id"], "no")
    project.lattice(*command, "--again")
    assert posted() == [("HP-20417", 305.04), ("INV-88213", 1504.8)]


async def test_stock_questions(project, monkeypatch):
    copy("stock_questions", project)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    model = ScriptedModel(
        {
            "pick": "warehouse.stock",
            "pick_next": "null",
            "fill_warehouse_stock": {"product": "kettle"},
            "answer": "We have 24 kettles.",
            "grade": lambda asked: "no" if "24" in asked.source else "yes",
            "suggest": "Give the count as the evidence does.",
            "revise": "We have 42 kettles.",
        }
    )
    workflow, asked = Workflow.load("workflow.yaml"), {"question": "How many kettles do we have?"}
    async with Runtime("lattice.toml", models=model) as runtime:
        run = await runtime.run(workflow, asked)
        capped = await runtime.run(workflow, asked, max_tokens=2000)
    assert run.output == {"answer": "We have 42 kettles.", "score": 1}
    (answering,) = [each for each in model.requests if each.node == "answer"]
    assert json.dumps({"units_in_stock": 42}) in answering.source
    assert (capped.status, capped.error_code) == ("failed", "budget")
