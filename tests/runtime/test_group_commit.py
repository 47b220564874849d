"""Calls that share a commit are as safe as those that had one each."""

import asyncio

import pytest

from lattice import Runtime, tool
from lattice.journal.sqlite.database import SqliteDatabase
from lattice.lir.errors import JournalError

IDS = {"ids": list(map(str, range(20)))}
FLOW = """
    input: {type: object, required: [ids],
      properties: {ids: {type: array, items: {type: string}, maxItems: 20}}}
    nodes:
      all:
        op: MAP
        over: $in.ids
        body:
          nodes:
            pay: {op: TOOL_CALL, tool: pay, args: {id: $tmp.item}}
            look: {op: TOOL_CALL, tool: look, args: {id: $tmp.item}, after: [pay]}
          output: 0
    output: 0
"""


async def look(id: str) -> str:
    return id


async def test_a_threads_result_is_committed_before_the_next_call(project):
    def pay(id: str) -> str:
        return id

    async def look(id: str) -> str:
        journal = runtime._service.runs._engine.journal
        stored = {(each.kind, each.step) for each in journal.runs.events(run_id)}
        assert ("effect_ended", f"all[{id}]/pay") in stored
        return id

    reads = tool(look, effect="read")
    async with Runtime(tools=[pay, reads]) as runtime:
        run_id = (await runtime.start(project.workflow(FLOW), IDS)).run_id
        assert (await runtime.resume(run_id)).status == "completed"
        kinds = [each.kind async for each in runtime.events(run_id)]
    assert kinds.count("effect_ended") == 40  # No look was tried twice.


@pytest.mark.parametrize("failing", [2, 3, 4])
async def test_a_group_whose_commit_fails_makes_no_call_and_loses_none(
    project, monkeypatch, failing
):
    paid, commits, write = [], [], SqliteDatabase.write

    def pay(id: str) -> str:
        paid.append(id)
        return id

    def write_or_fail(database, sql, *values):
        if sql == "COMMIT" and paid and commits.append(sql) is None and len(commits) == failing:
            raise JournalError("the disk is full")
        write(database, sql, *values)

    monkeypatch.setattr(SqliteDatabase, "write", write_or_fail)
    workflow, other = project.workflow(FLOW), {"ids": list("abcdefghij")}
    async with Runtime(tools=[pay, tool(look, effect="read")]) as runtime:
        runs = runtime.run(workflow, IDS), runtime.run(workflow, other)
        await asyncio.gather(*runs, return_exceptions=True)
        await runtime.resume_all()
        for run in await runtime.runs():
            assert run.status == "completed"
            await runtime.replay(run)
    assert len(commits) > failing
    assert sorted(paid) == sorted(IDS["ids"] + other["ids"])
