"""Runs that stop for a reason outside them say why, and go on once it has passed."""

import asyncio
import resource

import pytest

from lattice import LatticeError, Runtime
from lattice.testing import ScriptedModel

APPROVED = """
nodes:
  approve: {op: HUMAN, ask: "Pay?", out: $vars.ok}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: 1}, out: $vars.receipt}
edges: [{from: approve, to: pay, when: $vars.ok.approved}]
output: $vars.receipt ?? null
"""


async def until(runtime, run, status):
    async with asyncio.timeout(20):
        while (await runtime.get(run)).status != status:
            await asyncio.sleep(0.05)


async def answer_without_tools():
    async with Runtime() as bare:
        with pytest.raises(LatticeError, match="recorded"):
            await bare.answer((await bare.inbox())[0], {"approved": True})


async def test_a_run_that_cannot_go_on_here_says_why(project, bank):
    async with Runtime(tools=[bank.pay]) as app:
        await app.run(project.workflow(APPROVED))
    await answer_without_tools()
    async with Runtime() as bare:
        (run,) = await bare.resume_all()
    assert (run.status, run.error_code) == ("interrupted", "missing_tool")
    async with Runtime(tools=[bank.pay]) as app:
        (run,) = await app.resume_all()
    assert (run.status, run.error) == ("completed", None)


async def test_an_open_runtime_finishes_what_was_answered_elsewhere(project, bank):
    async with Runtime(tools=[bank.pay]) as app:
        run = await app.run(project.workflow(APPROVED))
        await answer_without_tools()
        await until(app, run, "completed")
    assert bank.paid == [1]


async def test_a_full_disk_is_raised_and_its_run_is_let_go_afterwards(project):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    async def pay() -> int:
        written = (project.folder / ".lattice/journal.db-wal").stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (written, limits[1]))
        return 7

    workflow = project.workflow("nodes: {pay: {op: TOOL_CALL, tool: pay}}\noutput: done")
    async with Runtime(tools=[pay]) as runtime:
        try:
            with pytest.raises(LatticeError, match="full"):
                await runtime.run(workflow)
            with pytest.raises(LatticeError, match="full"):
                await runtime.resume_all()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        (run,) = await runtime.runs()
        await until(runtime, run, "interrupted")


async def test_a_fork_never_resumes_on_a_model_that_it_was_not_given(project):
    flow = project.workflow(
        "nodes: {kind: {op: LLM_CLASSIFY, input: hello, labels: [a, b]}}\noutput: done"
    )
    # Should the guard fail, nothing is downloaded.
    project.write("lattice.toml", '[models]\nSMALL_EXEC = "local:./no-such-file.gguf"')
    async with Runtime(models=ScriptedModel({"kind": "a"})) as app:
        run = await app.run(flow)
    async with Runtime() as bare:
        with pytest.raises(LatticeError, match="passed in Python"):
            await bare.fork(run, "kind")
        assert [each.error_code for each in await bare.resume_all()] == ["missing_model"]


async def test_a_retry_that_a_person_asks_for_has_all_its_attempts(project, bank):
    bank.faults = ["refuse", "hang up", "refuse"]
    flow = project.workflow(
        """
        nodes:
          pay: {op: TOOL_CALL, tool: pay, args: {amount: 1}, retry: {attempts: 2, backoff: 1ms}}
        output: done
        """
    )
    async with Runtime(tools=[bank.pay]) as runtime:
        run = await runtime.run(flow)
        assert run.status == "in_doubt"
        assert (await runtime.resolve(run, retry=True)).status == "completed"


async def test_a_path_is_not_a_workflow():
    async with Runtime() as runtime:
        with pytest.raises(LatticeError, match=r"Workflow\.load"):
            await runtime.run("flow.yaml")


async def test_a_closed_runtime_starts_nothing(project, bank):
    async with Runtime(tools=[bank.pay]) as runtime:
        pass
    with pytest.raises(LatticeError, match="closed"):
        await runtime.run(project.workflow(APPROVED))
