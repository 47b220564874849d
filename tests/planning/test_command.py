"""`lattice plan`, with the model that a lattice.toml names replaced by a scripted one."""

import shutil
from pathlib import Path

import pytest

from tests.planning.support import planning_model

EXAMPLE = Path(__file__).parents[2] / "examples" / "verified_workflows"
TASK = "Pay 40 on invoice INV-7"


@pytest.fixture(autouse=True)
def ledger(project, monkeypatch):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)

    def fill(request):
        _, amount, *_, number = request.source.split()
        return {"invoice_number": number, "amount": amount}

    def choose(request):
        return {"Pay": "pay_invoice", "Audit": "auditor"}.get(request.source.split()[0], "other")

    model = planning_model(choose=choose, fill_pay_invoice=fill)
    monkeypatch.setattr("lattice.runtime.setup.bindings.build_model", lambda *_: model)


def test_it_prints_a_workflow_that_check_and_run_accept(project):
    said = project.lattice("plan", TASK)
    assert said.status == 0 and "Planned 2 steps (react): 2 model calls" in said.err
    assert {run["workflow"] for run in project.lattice("runs", "--json").lines} == {"planning"}
    project.write("flow.yaml", said.out.replace("amount: 40", "amount: 41"))
    assert project.lattice("check", "flow.yaml").status == 0
    ran = project.lattice("run", "flow.yaml", "--json").line
    assert ran["output"]["pay_invoice"] == "paid 41.00 on INV-7"
    project.write("flow.yaml", said.out.replace("amount: 40", "amount: 4000"))
    assert project.lattice("check", "flow.yaml").status == 1


def test_out_writes_the_same_program_as_yaml_or_json_and_overwrites_nothing(project):
    for name in ("a.yaml", "a.json"):
        assert project.lattice("plan", TASK, "--out", name).out == ""
    hashes = {project.lattice("compile", name).line["hash"] for name in ("a.yaml", "a.json")}
    assert len(hashes) == 1
    for name in ("a.yaml", "missing/a.yaml"):
        assert project.lattice("plan", "Audit it", "--out", name).status == 2
    assert "pay_invoice" in (project.folder / "a.yaml").read_text()


def test_run_runs_it_and_the_next_command_reuses_it(project):
    said = project.lattice("plan", "-", "--run", "--json", stdin=f"\ufeff{TASK}\r\n")
    assert (said.status, said.line["output"]["pay_invoice"]) == (0, "paid 40.00 on INV-7")
    said = project.lattice("plan", "Pay 2,400 on invoice INV-8", "--run", "--json")
    assert (said.status, said.line["status"]) == (3, "waiting") and "(skill)" in said.err
    request = project.lattice("inbox", "--json").line["request_id"]
    answered = project.lattice("answer", request, '{"approved": true}', "--json").line
    assert answered["output"]["pay_invoice"] == "paid 2,400.00 on INV-8"
    assert "(react)" in project.lattice("plan", TASK, "--fresh").err


def test_json_gives_the_plan_its_workflow_and_the_proof(project):
    line = project.lattice("plan", TASK, "--json", "--budget-usd", 0).line
    assert line["is_safe"] and line["workflow"]["budget"] == {"usd": 0}
    assert [step["tool"] for step in line["plan"]["steps"]] == ["find_invoice", "pay_invoice"]
    assert "policy" in {each["code"] for each in line["findings"] if each.get("verdict")}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["Audit the ledger", "--budget-usd", 0], "more than the budget"),
        (["Book a flight"], "no tool or agent here can do"),
        ([TASK, "--tool", "pay_invoice"], "look-the-invoice-up-first"),
        ([TASK, "--max-tokens", 10], "planning failed"),
    ],
)
def test_an_unsafe_plan_is_neither_written_nor_run(project, arguments, said):
    result = project.lattice("plan", *arguments, "--run", "--out", "flow.yaml")
    assert (result.status, result.out) == (1, "") and said in result.err
    assert not (project.folder / "flow.yaml").exists()
    assert {run["workflow"] for run in project.lattice("runs", "--json").lines} == {"planning"}


def test_a_cap_covers_the_run(project):
    said = project.lattice("plan", "Audit the ledger", "--run", "--json", "--max-usd", 0.01)
    assert (said.status, said.line["error_code"]) == (1, "budget")


@pytest.mark.parametrize("arguments", [[""], [TASK, "--agent", "nobody"], [TASK, "--config", "no"]])
def test_bad_usage(project, arguments):
    said = project.lattice("plan", *arguments)
    assert said.status == 2 and said.err.startswith("error: ")


def test_with_no_configuration_the_workflow_says_that_there_was_no_model(project):
    (project.folder / "lattice.toml").unlink()
    said = project.lattice("plan", "Summarise the minutes")
    assert said.out.startswith("# No model is set")
    assert project.lattice("check", project.write("flow.yaml", said.out)).status == 0
