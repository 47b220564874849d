"""The engine's work grows no faster than its job. These tests count it, and time nothing."""

import asyncio
import sqlite3
from collections import Counter
from functools import partial

import pytest

from lattice import NothingDone, Runtime, tool
from lattice.runtime.reading.history import History

SMALL, LARGE = 40, 300


@pytest.fixture
def work(monkeypatch):
    """Count SQLite's statements and instructions, and the events that are read back."""
    counts, apply = Counter(), History.apply

    class Counting(sqlite3.Connection):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.set_trace_callback(lambda sql: counts.update(["statements", sql]))
            self.set_progress_handler(lambda: counts.update(["instructions"]), 20)

    def counted(history, event):
        counts["events"] += 1
        apply(history, event)

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Counting))
    monkeypatch.setattr(History, "apply", counted)
    return counts


async def pay(id: str) -> str:
    raise ConnectionError("the line went dead")


def each_item(project, *nodes):
    body = ", ".join(f"{name}: {{{node}}}" for name, node in zip("ab", nodes, strict=False))
    return project.workflow(f"""
        input: {{type: object, required: [ids], properties: {{ids: {{type: array,
          items: {{type: string}}, maxItems: {LARGE}}}}}}}
        nodes:
          all: {{op: MAP, over: $in.ids, on_error: skip,
            body: {{nodes: {{{body}}}, output: 0}}}}
        output: 0
    """)


ASK = "op: HUMAN, ask: 'May I?', timeout: 9h"
PAY = "op: TOOL_CALL, tool: pay, args: {id: $tmp.item}"


async def answer(runtime, run, question):
    return await runtime.answer(question, {"approved": True})


async def signal(runtime, run, _):
    return await runtime.signal("paid", "invoice 20")


async def time_out(runtime, run, question):
    engine = runtime._service.runs._engine
    engine.journal.database.write(
        "UPDATE requests SET deadline = 1 WHERE request_id = ?", question.request_id
    )
    assert engine.fire_timers()
    await engine.idle()
    return await runtime.get(run)


async def resolve(runtime, run, _):
    return await runtime.resolve(run, done="paid", step="all[20]/a")


@pytest.mark.parametrize(
    ("node", "wake"),
    [
        (ASK, answer),
        (ASK, time_out),
        ("op: WAIT, event: paid, key: $tmp.item, timeout: 9h", signal),
        (PAY, resolve),
    ],
)
async def test_waking_one_item_costs_the_same_in_a_larger_map(project, work, node, wake):
    workflow, costs = each_item(project, node), []
    for size in (SMALL, LARGE):
        async with Runtime(tools=[pay], journal=":memory:") as runtime:
            run = await runtime.run(workflow, {"ids": [f"invoice {n}" for n in range(size)]})
            question = next(iter((await runtime.inbox())[20:]), None)
            work.clear()
            woken = await wake(runtime, run, question)
            costs.append(Counter(work))
            assert woken.status == run.status
            assert "all[20]" in [each.step async for each in runtime.events(run)]
    small, large = costs
    assert large["events"] == 0
    assert large["statements"] < 1.3 * small["statements"]
    assert large["instructions"] < 1.3 * small["instructions"]


async def test_a_run_that_another_process_has_taken_further_is_read_again(project):
    paid = []

    async def pay(id: str) -> str:
        paid.append(id)
        return id

    workflow, ids = each_item(project, ASK, f"{PAY}, after: [a]"), list(map(str, range(60)))
    async with Runtime(tools=[pay]) as one, Runtime(tools=[pay]) as other:
        await one.run(workflow, given := {"ids": list(ids)})
        given["ids"].reverse()
        for number, question in enumerate(await one.inbox()):
            run = await (other if number % 7 == 3 else one).answer(question, {"approved": True})
        assert (run.status, paid) == ("completed", ids)
        await other.replay(run)


@pytest.mark.parametrize("cell", ["{}", "same"])
async def test_resuming_failed_rows_costs_the_same_for_each_in_a_larger_batch(project, work, cell):
    async def pay(id: str) -> str:
        raise NothingDone("the bank is closed")

    workflow = project.workflow("""
        input: {type: object, required: [id],
          properties: {id: {type: string}, currency: {type: string, default: EUR}}}
        nodes: {pay: {op: TOOL_CALL, tool: pay, args: {id: $in.id}, retry: {attempts: 1}}}
        output: 0
    """)
    costs = []
    for size in (20, 120):
        project.write("rows.csv", "\n".join(["id", *map(cell.format, range(size))]))
        async with Runtime(tools=[pay], journal=":memory:") as runtime:
            assert {run.status async for run in runtime.batch(workflow, "rows.csv")} == {"failed"}
            work.clear()
            assert len(await runtime.resume_all(failed=True)) == size
            costs.append(work["instructions"] / size)
    assert costs[1] < 1.15 * costs[0]


async def test_items_and_rows_that_are_ready_together_share_a_commit(project, work):
    async def pay(id: str) -> str:
        await asyncio.sleep(0)
        return id

    async with Runtime(tools=[pay], journal=":memory:") as runtime:
        await runtime.run(each_item(project, PAY), {"ids": list(map(str, range(160)))})
    assert 20 <= work["PRAGMA synchronous = FULL"] <= 50

    workflow = project.workflow("""
        input: {type: object, required: [id], properties: {id: {type: string}}}
        nodes: {look: {op: TOOL_CALL, tool: pay, args: {id: $in.id}}}
        output: 0
    """)
    project.write("rows.csv", "\n".join(["id", *map(str, range(160))]))
    async with Runtime(tools=[tool(pay, effect="read")], journal=":memory:") as runtime:
        work.clear()
        assert {run.status async for run in runtime.batch(workflow, "rows.csv")} == {"completed"}
    assert work["COMMIT"] <= 80
    assert 1 <= work["PRAGMA synchronous = FULL"] <= 10
