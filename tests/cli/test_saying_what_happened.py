"""The commands and the results file tell each row's state, and what to do next."""

import csv
import re

import pytest

from tests.api.desk import STAGES, WITHOUT_USAGE, furnish, model_at
from tests.providers.servers import Ollama

WRITE = """
input: {required: [text], properties: {text: {type: string, maxLength: 20}}}
nodes: {draft: {op: LLM_WRITE, input: $in.text, max_words: 5, out: $vars.reply}}
output: $vars.reply
"""


@pytest.fixture
def desk(project):
    with Ollama("small") as model:
        furnish(project, model_at(model)).workflow(STAGES, "stages")
        project.workflow(WRITE, "write")
        project.write("texts.csv", "text\none\ntwo\n")
        project.model = model
        yield project


def batch_in(said):
    return re.search(r"batch_\w+", said.err)[0]


def results(desk, batch_id):
    desk.lattice("export", batch_id, "--out", "out.csv")
    return list(csv.DictReader((desk.folder / "out.csv").read_text("utf-8-sig").splitlines()))


def test_cancelled_rows_say_whether_they_acted_and_can_be_run_without_a_second_call(desk):
    desk.write("g.open", "")
    desk.write("rows.csv", "gate,kind\ng,paid\ng,lost\ng,asks\n")
    command = ("run", "stages.yaml", "--input", "rows.csv")
    said = desk.lattice(*command)
    assert "1 in doubt. A call may have acted" in said.err
    batch_id = batch_in(said)
    assert "1 cancelled after acting." in desk.lattice("cancel", batch_id).err
    paid, lost, asks = results(desk, batch_id)
    assert (paid["status"], lost["status"], asks["status"]) == (
        "cancelled_after_acting",
        "cancelled_in_doubt",
        "cancelled",
    )
    assert '`deposit` had acted: pay({"gate": "g"})' in paid["error"]
    assert f"lattice resume {batch_id} --cancelled" in desk.lattice(*command).err

    desk.lattice("resume", batch_id, "--cancelled")
    paid, lost, asks = results(desk, batch_id)
    assert (paid["status"], lost["status"], asks["status"]) == ("waiting", "in_doubt", "waiting")
    assert len(desk.read_lines("g.calls")) == len(desk.read_lines("g-lost.calls")) == 1

    desk.lattice("resolve", lost["run_id"], "--fail")
    desk.lattice("cancel", batch_id)
    states = [row["status"] for row in results(desk, batch_id)]
    assert states == ["cancelled_after_acting", "failed", "cancelled"]


@pytest.mark.parametrize("change", ["nothing", "again", "workflow", "file"])
def test_a_file_that_its_cap_stopped_keeps_the_cap_when_it_is_run_again(desk, change):
    command = ["run", "write.yaml", "--input", "texts.csv"]
    first = desk.lattice(*command, "--max-tokens", 5)
    assert "2 stopped at its cap" in first.err
    assert [row["status"] for row in results(desk, batch_in(first))] == ["capped"] * 2
    if change == "workflow":
        desk.workflow(WRITE.replace("max_words: 5", "max_words: 6"), "write")
    elif change == "file":
        desk.write("texts.csv", "text\none\nthree\n")
    said = desk.lattice(*command, *["--again"] * (change == "again"))
    assert (desk.model.requests, "keeps the cap" in said.err) == ([], change != "nothing")
    assert "2 completed" in desk.lattice(*command, "--max-tokens", 90_000).err


def test_a_later_file_of_the_same_name_does_not_take_a_cap_that_stopped_nothing(desk):
    desk.lattice("run", "write.yaml", "--input", "texts.csv", "--max-tokens", 90_000)
    desk.write("texts.csv", "text\nthree\n")
    assert "cap" not in desk.lattice("run", "write.yaml", "--input", "texts.csv").err


def test_a_row_that_the_workflows_own_budget_stopped_is_not_blamed_on_the_batch(desk):
    desk.workflow(WRITE + "budget: {tokens: 5, prove: false}", "write")
    said = desk.lattice("run", "write.yaml", "--input", "texts.csv")
    assert ("2 over budget" in said.err, "stopped at its cap" in said.err) == (True, False)


@pytest.mark.parametrize("is_reported", [False, True])
def test_money_that_was_only_reserved_reads_up_to(desk, is_reported):
    desk.write("lattice.toml", model_at(desk.model).replace(" }", ", usd_per_mtok = [1, 1] }"))
    desk.model.answer = "Sorry" if is_reported else WITHOUT_USAGE
    one = desk.lattice("run", "write.yaml", "--input", '{"text": "a"}').err
    batch = desk.lattice("run", "write.yaml", "--input", "texts.csv").err
    for said in (one, batch, desk.lattice("runs").out):
        assert (", $0.0" in said, ", up to $0.0" in said) == (is_reported, not is_reported)


def test_the_inbox_and_its_sheet_mark_a_trial(project):
    project.workflow('nodes: {approve: {op: HUMAN, ask: "Pay it?"}}\noutput: 1', "asking")
    run_id = project.lattice("run", "asking.yaml", "--input", "{}", "--json").line["run_id"]
    project.lattice("fork", run_id, "--at", "approve")
    assert [each["is_trial"] for each in project.lattice("inbox", "--json").lines] == [False, True]
    project.lattice("inbox", "--out", "sheet.csv")
    for text in (project.lattice("inbox").out, "".join(project.read_lines("sheet.csv"))):
        assert text.count("This is only a trial") == 1
