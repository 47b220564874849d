"""What a failing run does with the work beside the failure."""

import asyncio
import resource

import pytest

from lattice import LatticeError, NothingDone, Runtime, tool
from lattice.contracts.event_codec import EFFECT_ENDED
from lattice.lir.errors import ConfigError
from lattice.testing import ScriptedModel


class Till:
    """Tools that record their calls. `slow` is held until `refuse` has failed, and a while more."""

    def __init__(self):
        self.calls = []
        self.refuses = True
        self._refused = asyncio.Event()

    def runtime(self, **options):
        tools = [tool(self.slow), tool(self.quick), tool(self.refuse, effect="idempotent")]
        return Runtime(tools=tools, **options)

    async def slow(self, n: int = 0) -> int:
        self.calls.append(f"slow {n}")
        await self._refused.wait()
        await asyncio.sleep(0.1)
        return n

    async def quick(self, n: int = 0) -> int:
        self.calls.append(f"quick {n}")
        await self._refused.wait()
        await asyncio.sleep(0.01)
        return n

    async def refuse(self) -> int:
        self._refused.set()
        if self.refuses:
            raise NothingDone("no")
        return 0


@pytest.fixture
def till():
    return Till()


async def test_a_failure_halts_all_that_it_will_reach_at_once(project, till):
    workflow = project.workflow("""
        nodes:
          first: {op: TOOL_CALL, tool: quick, args: {n: 1}}
          second: {op: TOOL_CALL, tool: quick, args: {n: 2}, after: [first]}
          items:
            op: MAP
            over: [0]
            as: item
            max_items: 1
            body:
              nodes:
                slow: {op: TOOL_CALL, tool: slow}
                refuse: {op: TOOL_CALL, tool: refuse, retry: {attempts: 1}}
              output: 0
        output: 0
    """)
    async with till.runtime() as runtime:
        run = await runtime.run(workflow)
        assert (run.status, run.error_step) == ("failed", "items[0]/refuse")
        assert sorted(till.calls) == ["quick 1", "slow 0"]
        till.refuses = False
        assert (await runtime.resume(run, failed=True)).status == "completed"
        assert sorted(till.calls) == ["quick 1", "quick 2", "slow 0"]
        await runtime.replay(run)


async def test_a_resumed_run_fails_for_the_reason_that_it_first_did(project):
    has_paid = asyncio.Event()

    async def pay(after: float) -> int:
        has_paid.set()
        return await fail(after)

    async def fail(after: float) -> int:
        await has_paid.wait()
        await asyncio.sleep(after)
        raise ValueError("no")

    workflow = project.workflow("""
        nodes:
          a: {op: TOOL_CALL, tool: look, args: {after: 0.05}, retry: {attempts: 1}}
          b: {op: TOOL_CALL, tool: look, args: {after: 0}, retry: {attempts: 1}}
          c: {op: TOOL_CALL, tool: pay, args: {after: 0}}
        output: 0
    """)
    async with Runtime(tools={"look": tool(fail, effect="read"), "pay": pay}) as runtime:
        run = await runtime.resolve(await runtime.run(workflow), done=1)
        assert (run.status, run.error_step) == ("failed", "b")
        await runtime.replay(run)


async def test_a_call_that_waits_for_its_key_is_not_made(project):
    calls, posting = [], asyncio.Event()

    async def post() -> int:
        calls.append("post")
        posting.set()
        await asyncio.sleep(0.1)
        raise NothingDone("try later")

    async def look() -> int:
        await posting.wait()
        raise ValueError("no")

    workflow = project.workflow("""
        nodes:
          one: {op: TOOL_CALL, tool: post, key: '"k"'}
          two: {op: TOOL_CALL, tool: post, key: '"k"'}
          look: {op: TOOL_CALL, tool: look, retry: {attempts: 1}}
        output: 0
    """)
    async with Runtime(tools=[post, tool(look, effect="read")]) as runtime:
        run = await runtime.run(workflow)
        assert (run.error_step, calls) == ("look", ["post"])
        await runtime.replay(run)


async def test_a_question_is_asked_again_after_a_failure_found_on_resuming(project, till):
    workflow = project.workflow("""
        nodes:
          ask: {op: HUMAN, ask: Sure?}
          refuse: {op: TOOL_CALL, tool: refuse, retry: {attempts: 1}}
        output: 0
    """)
    async with till.runtime() as runtime:
        run = await runtime.start(workflow)
        async for event in runtime.events(run):
            if event.kind == EFFECT_ENDED:
                break
    async with till.runtime() as runtime:
        assert (await runtime.resume(run)).status == "failed"
        assert await runtime.inbox() == []
        till.refuses = False
        await runtime.resume(run, failed=True)
        (request,) = await runtime.inbox()
        assert (await runtime.answer(request, {"approved": True})).status == "completed"


async def test_a_step_that_was_resumed_and_then_reopened_asks_afresh(project):
    workflow = project.workflow("""
        nodes:
          pick: {op: LLM_CLASSIFY, input: text, labels: [red, blue], repairs: 1, out: $vars.pick}
        output: $vars.pick
    """)
    model = ScriptedModel({"pick": ["?", ConfigError("a bad key"), "?", "red"]})
    async with Runtime(models=model) as runtime:
        with pytest.raises(ConfigError):
            await runtime.run(workflow)
        (run,) = await runtime.resume_all()
        assert run.status == "failed"
        assert (await runtime.resume(run, failed=True)).output == "red"
        await runtime.replay(run)


async def test_one_runtime_goes_on_once_a_full_disk_is_freed(project):
    limits, calls = resource.getrlimit(resource.RLIMIT_FSIZE), []

    async def pay() -> int:
        calls.append("pay")
        written = (project.folder / ".lattice/journal.db-wal").stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (written, limits[1]))
        return 7

    workflow = project.workflow(
        "nodes: {pay: {op: TOOL_CALL, tool: pay, out: $vars.paid}}\noutput: $vars.paid"
    )
    async with Runtime(tools=[pay]) as runtime:
        try:
            with pytest.raises(LatticeError, match="full"):
                await runtime.run(workflow)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        (run,) = await runtime.resume_all()
        assert run.status == "in_doubt"
        assert (await runtime.resolve(run, done=7)).output == 7
    assert calls == ["pay"]
