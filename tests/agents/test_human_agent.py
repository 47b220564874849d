import asyncio

import pytest

from lattice import LatticeError, Runtime, Workflow
from lattice.agents import AgentError, HumanAgent


async def test_it_waits_on_the_inbox_and_the_log_says_who_answered():
    human = HumanAgent("expert", schema={"type": "integer"})
    async with Runtime() as runtime:
        asking = asyncio.create_task(human.execute("How many {{ $in }}?", runtime=runtime))
        while not (inbox := await runtime.inbox()):
            await asyncio.sleep(0.01)
        assert [each.status for each in await human.audit_log(runtime)] == ["open"]
        with pytest.raises(LatticeError, match="stays open"):
            await runtime.answer(inbox[0], "some")
        await runtime.answer(inbox[0], 4, by="Ida")
        assert (await asking).output == 4
    async with Runtime() as later:
        (entry,) = await human.audit_log(later)
        assert await HumanAgent("other").audit_log(later) == []
    assert (entry.task, entry.answer, entry.by) == ("How many {{ $in }}?", 4, "Ida")
    assert entry.asked_at <= entry.closed_at


async def test_preloaded_answers_come_first_and_then_it_times_out():
    human = HumanAgent("expert", answers=["one", "two"], timeout="50ms")
    async with Runtime() as runtime:
        assert [(await human.execute(t, runtime=runtime)).output for t in "ab"] == ["one", "two"]
        with pytest.raises(AgentError, match="nobody answered in time"):
            await human.execute("c", runtime=runtime)
        log = [(each.task, each.status) for each in await human.audit_log(runtime)]
    assert log == [("a", "preloaded"), ("b", "preloaded"), ("c", "timed_out")]


async def test_in_a_workflow_it_holds_no_process_and_answers_are_held_to_the_schema():
    workflow = Workflow("ask", input={"properties": {"task": {"type": "string"}}})
    workflow.agent("ask", "expert", task=workflow.input.task)
    human = HumanAgent("expert", answers={"known": "yes", "bad": 3})
    async with Runtime(agents=[human]) as runtime:
        runs = [await runtime.run(workflow, {"task": each}) for each in ("known", "bad", "new")]
    assert [run.status for run in runs] == ["completed", "failed", "waiting"]
    async with Runtime() as elsewhere:
        (request,) = await elsewhere.inbox()
        assert (await elsewhere.answer(request, "no")).output == "no"


@pytest.mark.parametrize("timeout", ["soon", 0, float("nan")])
def test_a_bad_time_out_is_refused(timeout):
    with pytest.raises(LatticeError, match="agent `expert`"):
        HumanAgent("expert", timeout=timeout)
