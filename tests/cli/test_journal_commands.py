import json

import pytest

from lattice import Runtime
from lattice.testing import ScriptedModel


def start(shop, amount):
    given = f'{{"order_id": "001", "amount": {amount}}}'
    return shop.lattice("run", "flow.yaml", "--input", given, "--json").line["run_id"]


def test_runs_lists_in_order_and_filters(shop):
    ids = [start(shop, amount) for amount in (1, 500, 2)]

    def listed(*args):
        return [line["run_id"] for line in shop.lattice("runs", "--json", *args).lines]

    assert listed() == listed("flow.yaml") == ids
    assert listed("--limit", 2) == ids[1:]
    assert listed("--status", "waiting") == [ids[1]]
    assert listed("another") == []


@pytest.mark.parametrize("command", ["show", "replay", "resume", "cancel"])
def test_an_unknown_run_is_bad_usage(shop, command):
    said = shop.lattice(command, "run_nope")
    assert (said.status, "lattice runs" in said.err) == (2, True)


@pytest.mark.parametrize("command", ["runs", "inbox", "resume", "prune"])
def test_looking_for_runs_leaves_no_journal(project, command):
    assert project.lattice(command).status == 0
    assert list(project.folder.iterdir()) == []


def test_show_tells_what_each_item_of_a_map_waits_for(shop):
    shop.workflow(
        """
        nodes:
          each:
            op: MAP
            over: [1, 13]
            as: n
            max_items: 2
            body:
              nodes:
                ask: {op: HUMAN, ask: "Happy?"}
                pay: {op: TOOL_CALL, tool: refund, args: {order_id: A, amount: $tmp.n}}
              output: done
        output: done
        """
    )
    run_id = shop.lattice("run", "flow.yaml", "--json").line["run_id"]
    shown = shop.lattice("show", run_id).out
    assert (shown.count("ask  HUMAN  waiting"), shown.count("TOOL_CALL  in doubt")) == (2, 1)
    shop.lattice("resolve", run_id, "--done", '"überwiesen"')
    shown = shop.lattice("show", run_id, "--step", "each/pay").out
    assert (shown.count("TOOL_CALL  ok"), shown.count("überwiesen"), "HUMAN" in shown) == (
        2,
        2,
        False,
    )
    assert "did you mean `each/pay`" in shop.lattice("show", run_id, "--step", "each/pya").err


def test_json_stays_pure_whatever_a_tool_starts_or_returns(shop):
    shop.write(
        "shop.py",
        """
        import os

        def refund(order_id: str, amount: float) -> str:
            os.system("echo chatter")
            return "two\\u2028lines"
        """,
    )
    process = shop.spawn("run", "flow.yaml", "--json", "--input", '{"order_id": "1", "amount": 1}')
    out, err = process.communicate()
    (line,) = out.splitlines()
    assert (json.loads(line)["output"], err) == ({"receipt": "two\u2028lines"}, "chatter\n")


def test_resolve_works_from_another_folder_and_by_a_prefix(shop, monkeypatch, tmp_path_factory):
    run_id = start(shop, 13)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert shop.lattice("resolve", run_id).status == 2
    said = shop.lattice("resolve", run_id[:10], "--done", '"by hand"', "--by", "ops", "--json")
    assert (said.status, said.line["output"]) == (0, {"receipt": "by hand"})
    assert "by ops at" in shop.lattice("show", run_id).out


def test_fork_and_replay_pay_nothing(shop):
    run_id = start(shop, 10)
    fork = shop.lattice("fork", run_id, "--at", "start", "--json").line
    replay = shop.lattice("replay", run_id, "--json").line
    assert fork["output"] == replay["output"] == {"receipt": "paid 001"}
    assert shop.read_lines("paid.txt") == ["001"]


def test_prune_keeps_what_is_recent_or_unfinished(shop):
    _, waiting = start(shop, 1), start(shop, 500)
    assert shop.lattice("prune", "--json").line == {"pruned": 0}
    assert shop.lattice("prune", "--older-than", "soon").status == 2
    assert shop.lattice("prune", "--older-than", "0s", "--json").line == {"pruned": 1}
    assert shop.lattice("runs", "--json").line["run_id"] == waiting


def test_a_run_whose_tool_has_gone_waits_unharmed(shop):
    run_id = start(shop, 13)
    shop.write("lattice.toml", "")
    assert "`refund`, which is not set up" in shop.lattice("resolve", run_id, "--retry").err
    shop.write("lattice.toml", '[tools]\nrefund = { python = "shop:refund" }')
    assert shop.read_lines("paid.txt") == ["001"]
    shop.lattice("resume")
    assert shop.read_lines("paid.txt") == ["001", "001"]


def test_a_run_can_be_cancelled_with_its_project_gone(shop):
    run_id = start(shop, 500)
    (shop.folder / "lattice.toml").unlink()
    assert shop.lattice("cancel", run_id, "--json").line["status"] == "cancelled"
    assert shop.lattice("inbox", "--json").lines == []


@pytest.fixture
async def escalated(project):
    flow = project.workflow(
        """
        nodes:
          claim:
            op: LLM_EXTRACT
            input: $in.text
            schema: {type: object, required: [n], properties: {n: {type: integer}}}
            checks: [$out.n > 0]
            repairs: 1
            escalate: [{to: MEDIUM_PLAN, after: [invalid]}]
            out: $vars.claim
        output: $vars.claim
        """
    )
    small, medium = ScriptedModel({"claim": {"n": -3}}), ScriptedModel({"claim": {"n": 3}})
    async with Runtime(models={"SMALL_EXEC": small, "MEDIUM_PLAN": medium}) as runtime:
        return await runtime.run(flow, {"text": "three crates arrived"})


def test_a_run_never_goes_on_with_a_model_that_it_was_not_given(project, escalated):
    said = project.lattice("fork", escalated.run_id, "--at", "claim")
    assert (said.status, "passed in Python" in said.err) == (2, True)


def test_show_tells_each_prompt_reply_repair_and_escalation(project, escalated):
    shown = project.lattice("show", escalated.run_id).out
    for part in (
        "claim  LLM_EXTRACT  ok",
        "three crates arrived",
        "-3",
        "repair packet",
        "escalated from SMALL_EXEC to MEDIUM_PLAN: invalid",
        "3 model calls",
    ):
        assert part in shown
    kinds = {line["kind"] for line in project.lattice("show", escalated.run_id, "--json").lines}
    assert {"effect_started", "repair", "escalation", "step_ended"} <= kinds
