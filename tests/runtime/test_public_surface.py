"""What `Runtime` shows, what it refuses, and that what it hands out is the caller's own."""

import math
from copy import deepcopy

import pytest

from lattice import LatticeError, Runtime

COPIES = """
nodes:
  first: {op: PACK, value: $in.lines, out: $vars.first}
  second: {op: PACK, value: $vars.first, out: $vars.second}
  approve: {op: HUMAN, ask: "Go on?"}
edges: [{from: first, to: second}, {from: second, to: approve}]
output: $vars.second
"""
LINES = [{"text": f"line {number}"} for number in range(200)]  # Large enough to be stored once.


def shown(made):
    return sorted(name for name in dir(made) if name[0] != "_")


def empty_everything(value):
    if isinstance(value, dict | list):
        for each in list(value.values() if isinstance(value, dict) else value):
            empty_everything(each)
        value.clear()


async def test_what_a_runtime_a_run_and_an_event_show(project):
    async with Runtime() as rt:
        run = await rt.run(project.workflow(COPIES), {"lines": []})
        event, *_ = [each async for each in rt.events(run)]
    assert " ".join(shown(rt)) == (
        "again answer answer_from backup batch cancel cancel_batch check compile copy_journal"
        " costs eval events export export_inbox forget fork get inbox learn prompt prune"
        " release_restore replay resolve restore resume resume_all resume_batch run run_unsure"
        " runs schema signal slips start teach tokens tune unsure_rows"
    )
    assert " ".join(shown(run)) == (
        "batch_id candidate error error_code error_step escalations has_output is_cost_bound"
        " is_unsure model_calls next_step output repairs repeat_note repeat_of run_id started_at"
        " state status to_json tokens total_cost_usd workflow"
    )
    assert " ".join(shown(event)) == "at data kind run_id seq step"


async def test_changing_an_event_changes_no_other_and_nothing_in_the_journal(project):
    async with Runtime() as rt:
        given = deepcopy({"lines": LINES})
        run = await rt.start(project.workflow(COPIES), given)
        empty_everything(given)
        seen = []
        async for event in rt.events(run):
            seen.append(deepcopy(event))
            event.seq, event.kind = 10**6, "changed"
            empty_everything(event.data)
        assert seen == [each async for each in rt.events(run)]
        (request,) = await rt.inbox()
        empty_everything(request.input)
        run = await rt.answer(request, {"approved": True})
        assert run.output == LINES
        empty_everything(run.output)
        assert (await rt.replay(run)).output == LINES


@pytest.mark.parametrize("days", [-1, math.nan])
async def test_prune_refuses_what_is_not_an_age(project, days):
    async with Runtime() as rt:
        await rt.run(project.workflow("nodes: {a: {op: PACK, value: 1}}\noutput: done"))
        with pytest.raises(LatticeError, match="`older_than_days` cannot be"):
            await rt.prune(older_than_days=days)
        assert len(await rt.runs()) == 1


@pytest.mark.parametrize("name", ["limit", "concurrency"])
async def test_a_batch_refuses_a_negative_count_before_it_begins(project, name):
    workflow = project.workflow("nodes: {a: {op: PACK, value: 1}}\noutput: done")
    async with Runtime() as rt:
        with pytest.raises(LatticeError, match=f"`{name}` cannot be -1"):
            await anext(rt.batch(workflow, project.write("rows.csv", "n\n1\n"), **{name: -1}))
        assert await rt.resume_all() == []


async def test_runs_refuses_a_negative_limit():
    async with Runtime() as rt:
        with pytest.raises(LatticeError, match="`limit` cannot be -1"):
            await rt.runs(limit=-1)
