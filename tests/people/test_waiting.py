"""A run can wait for people through anything, and each request takes one answer."""

import asyncio
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from lattice import LatticeError, Runtime, Workflow
from lattice.interpreter.llm import prompts
from lattice.testing import ScriptedModel
from tests.people.support import REFUND, ask_for_refund, asking, set_up_shop, waiting_on

YES, NO = {"approved": True}, {"approved": False}

ON_YOUR_MARKS = """
import sys
import lattice.cli.people
print("ready", flush=True)
sys.stdin.readline()
lattice.cli.main()
"""


@pytest.fixture
def days_pass(monkeypatch):
    def skip(days):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + days * 86400)

    return skip


def test_of_two_answers_at_the_same_moment_one_wins_and_the_other_is_told(project):
    request = ask_for_refund(project)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", ON_YOUR_MARKS, "answer", request["request_id"], "yes", "--by"]
    people = {name: subprocess.Popen([*command, name], text=True, **pipes) for name in "AB"}
    with closing(sqlite3.connect(project.folder / ".lattice/journal.db")) as lock:
        for process in people.values():
            assert process.stdout.readline() == "ready\n"
        lock.execute("BEGIN IMMEDIATE")  # Both find the request open, and then queue to write.
        for process in people.values():
            print(file=process.stdin, flush=True)
        time.sleep(1)
    errors = {name: process.communicate()[1] for name, process in people.items()}
    winner, loser = sorted(people, key=lambda name: people[name].returncode)
    assert (people[winner].returncode, people[loser].returncode) == (0, 1)
    assert f"already answered by {winner} at" in errors[loser]
    assert project.read_lines("paid.txt") == ["A-1"]


@pytest.mark.parametrize("concurrency", [1, 8])
async def test_approvals_in_a_map_are_answered_out_of_order(project, concurrency):
    set_up_shop(project)
    workflow = project.workflow(f"""
        nodes:
          each:
            op: MAP
            over: [A, B, C]
            as: order
            max_items: 3
            concurrency: {concurrency}
            out: $vars.paid
            body:
              nodes:
                approve: {{op: HUMAN, ask: "Refund?", out: $tmp.said}}
                pay:
                  op: TOOL_CALL
                  tool: refund
                  args: {{order: $tmp.order, amount: 5}}
                  out: $tmp.paid
              edges: [{{from: approve, to: pay, when: $tmp.said.approved}}]
              output: $tmp.paid ?? null
        policies: [{{name: ask-first, tool: refund, require: approved()}}]
        output: $vars.paid
    """)
    async with Runtime() as runtime:
        await runtime.run(workflow)
        a, b, c = await runtime.inbox()
        assert (c.node, c.step, c.input) == ("approve", "each[2]/approve", "C")
        assert c.permits == [{"tool": "refund", "args": {"order": "C", "amount": 5}}]
        assert (await runtime.answer(c, YES)).status == "waiting"
        assert (project.read_lines("paid.txt"), await runtime.inbox()) == (["C"], [a, b])
        assert (await runtime.answer(a, NO)).status == "waiting"
        assert (await runtime.answer(b, YES)).output == [None, "paid B", "paid C"]
    assert project.read_lines("paid.txt") == ["C", "B"]


async def test_two_approvals_in_a_row_each_wait_for_their_own_answer():
    workflow = Workflow("flow")
    clerk = workflow.human("clerk", ask="Go on?")
    manager = workflow.human("manager", ask="Go on?", after=clerk)
    workflow.output([clerk.approved, manager.approved])
    first = await waiting_on(workflow)
    async with Runtime() as runtime:
        assert (await runtime.answer(first, YES)).status == "waiting"
        with pytest.raises(LatticeError, match="already answered"):
            await runtime.answer(first, YES)
        (second,) = await runtime.inbox()
        assert (await runtime.answer(second, NO)).output == [True, False]


def test_a_refused_approval_pays_nothing(project):
    said = project.lattice("answer", ask_for_refund(project)["request_id"], "no", "--json")
    assert (said.line["status"], said.line["output"]) == ("completed", None)
    assert project.read_lines("paid.txt") == []


def test_an_answer_after_the_deadline_is_refused_and_the_run_fails(project, days_pass):
    request = ask_for_refund(project)
    days_pass(3)
    said = project.lattice("answer", request["request_id"], "yes")
    assert said.status == 1 and "timed out at" in said.err
    run = project.lattice("runs", "--json").line
    assert (run["status"], run["error_code"], run["error_step"]) == ("failed", "timeout", "approve")
    assert project.read_lines("paid.txt") == []


@pytest.mark.parametrize("command", ["inbox", "runs", "resume"])
def test_a_command_fires_a_time_out_and_its_edge_is_taken(project, days_pass, command):
    chased = REFUND.replace(
        "edges:",
        "  chase: {op: TOOL_CALL, tool: remind, args: {order: chased, amount: 0}}\n"
        "edges:\n  - {from: approve, to: chase, outcome: failed}",
    )
    set_up_shop(project)
    project.write("lattice.toml", '[tools]\nrefund = "shop:refund"\nremind = "shop:refund"\n')
    project.workflow(chased)
    project.lattice("run", "flow.yaml", "--input", '{"order": "A-1", "amount": 140}')
    days_pass(1)
    project.lattice(command)
    assert project.read_lines("paid.txt") == []
    days_pass(2)
    project.lattice(command)
    assert project.read_lines("paid.txt") == ["chased"]


async def test_an_open_runtime_fires_a_time_out_unasked(days_pass):
    request = await waiting_on(asking(timeout="1d"))
    async with Runtime() as runtime, asyncio.timeout(30):
        days_pass(2)
        while (run := await runtime.get(request.run_id)).status != "failed":
            await asyncio.sleep(0.02)
        assert (run.error_code, await runtime.inbox()) == ("timeout", [])


@pytest.mark.parametrize("change", ["edited", "deleted"])
def test_a_run_finishes_on_the_program_that_it_began_with(project, change):
    request = ask_for_refund(project)
    if change == "edited":
        project.workflow(REFUND.replace("order: $in.order", "order: other"))
    else:
        (project.folder / "flow.yaml").unlink()
    said = project.lattice("answer", request["request_id"], "yes", "--json")
    assert said.line["output"] == "paid A-1"


@pytest.mark.parametrize("is_mid_ladder", [False, True])
async def test_a_run_waits_while_an_upgrade_rewords_the_prompts(monkeypatch, is_mid_ladder):
    workflow = Workflow("flow")
    team = workflow.classify("team", ["billing", "tech"])
    mood = workflow.classify("mood", ["calm", "angry"], after=workflow.human("go", ask="Go on?"))
    workflow.output([team, mood])
    is_repairing = asyncio.Event()

    async def never_comes(request):
        is_repairing.set()
        await asyncio.Event().wait()

    old = ScriptedModel({"team": ["no idea", never_comes if is_mid_ladder else "tech"]})
    async with Runtime(models=old) as runtime:
        run = await runtime.start(workflow, {"text": "It is broken"})
        await (is_repairing.wait() if is_mid_ladder else runtime.resume(run))

    render = prompts.render

    def reworded(*args, **keys):
        return tuple(type(m)(m.role, f"Kindly: {m.content}") for m in render(*args, **keys))

    monkeypatch.setattr(prompts, "render", reworded)
    new = ScriptedModel({"team": "tech", "mood": "calm"})
    async with Runtime(models=new) as runtime:
        (request,) = await runtime.inbox()
        assert (await runtime.answer(request, YES)).output == ["tech", "calm"]
    assert sorted(each.node for each in new.requests) == ["mood"] + ["team"] * is_mid_ladder
    assert all(each.messages[0].content.startswith("Kindly") for each in new.requests)


def test_a_new_process_in_another_folder_answers(project):
    request = ask_for_refund(project)
    elsewhere = type(project)(project.write("elsewhere/note.txt", "").parent)
    process = elsewhere.spawn("answer", request["request_id"], json.dumps(YES), "--json")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert json.loads(out)["output"] == "paid A-1"
    assert project.read_lines("paid.txt") == ["A-1"]


def test_cancelling_closes_the_request(project):
    request = ask_for_refund(project)
    project.lattice("cancel", request["run_id"])
    assert project.lattice("inbox", "--json").lines == []
    said = project.lattice("answer", request["request_id"], "yes")
    assert said.status == 1 and "was closed" in said.err
    assert project.read_lines("paid.txt") == []


def test_an_answer_is_kept_when_the_tools_are_elsewhere(project):
    request = ask_for_refund(project)
    (project.folder / "lattice.toml").rename("moved.toml")
    said = project.lattice("answer", request["request_id"], "yes", "--json")
    assert (said.status, said.line["status"]) == (3, "interrupted")
    assert "the answer is recorded" in said.err
    assert f"lattice resume {request['run_id']}" in said.err
    said = project.lattice("resume", request["run_id"], "--config", "moved.toml", "--json")
    assert said.line["output"] == "paid A-1"


def test_config_says_where_the_tools_are_now(project):
    request = ask_for_refund(project)
    (project.folder / "lattice.toml").rename("moved.toml")
    said = project.lattice("answer", request["request_id"], "yes", "--config", "moved.toml")
    assert (said.status, said.out) == (0, "paid A-1\n")


def test_the_journal_keeps_who_answered_what_and_when(project):
    request, answer = ask_for_refund(project), {"approved": True, "comment": "receipt seen"}
    before = time.time()
    project.lattice("answer", request["request_id"], json.dumps(answer), "--by", "accounts")
    events = project.lattice("show", request["run_id"], "--json").lines
    (record,) = (event["data"] for event in events if "by" in event["data"])
    assert (record["by"], record["result"]["value"]) == ("accounts", answer)
    assert before <= record["at"] <= time.time()
    shown = project.lattice("show", request["run_id"]).out
    assert "by accounts at 20" in shown and "receipt seen" in shown
    assert project.lattice("replay", request["run_id"]).status == 0
