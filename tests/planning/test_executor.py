import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lattice import (
    AgentResult,
    BaseAgent,
    Executor,
    LatticeError,
    NothingDone,
    Plan,
    Planner,
    Runtime,
    tool,
)
from tests.planning.support import Echo


class Worker(BaseAgent):
    effect = "read"

    def __init__(self, work):
        super().__init__("worker")
        self.work, self.tasks = work, []

    async def execute(self, task, context=None):
        self.tasks.append(name := task.partition("\n")[0])
        return AgentResult(agent_id=self.agent_id, task=task, output=await self.work(name) or name)


def chain(*names):
    pairs = zip(names, [[], *names], strict=False)
    return Plan(steps=[{"id": a, "agent": "worker", "task": a, "depends_on": b} for a, b in pairs])


def test_the_documented_example_needs_no_configuration_or_network(project):
    page = (Path(__file__).parents[2] / "docs" / "planning.md").read_text(encoding="utf-8")
    guard = (
        "import sys\n"
        "def offline(event, _):\n"
        "    assert event not in ('socket.connect', 'socket.getaddrinfo', 'subprocess.Popen')\n"
        "sys.addaudithook(offline)\n"
    )
    script = project.write("example.py", guard + re.search(r"```python\n(.*?)```", page, re.S)[1])
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "completed 0.0 {'task': 'SUMMARISE THE MINUTES'}\n", done.stderr


async def test_results_reach_the_steps_that_need_them(runtime, shop, model):
    steps = [
        {"id": "order", "tool": "find_order", "args": {"order_id": "A-1"}},
        {"id": "write", "task": "Apologise", "depends_on": ["order"]},
        {
            "id": "send",
            "tool": "send_email",
            "inputs": {"email": "order.customer_email", "body": "write"},
        },
    ]
    done = await Executor(runtime).execute(Plan(steps=steps))
    assert "item: kettle" in model.requests[0].source
    assert shop.calls[-1] == ("send_email", "kim@example.com", "Sorry!")
    assert done.results == done.output and done.results["send"] == "sent"
    assert (await runtime.replay(done)).status == "completed"


@pytest.mark.parametrize("limit", [None, 2])
async def test_steps_run_side_by_side_up_to_the_limit(limit):
    together, running, most = asyncio.Barrier(limit or 6), set(), []

    async def work(name):
        running.add(name)
        await asyncio.wait_for(together.wait(), 5)
        await asyncio.sleep(0.01)
        most.append(len(running))
        running.remove(name)

    plan = Plan(steps=[{"id": name, "agent": "worker", "task": name} for name in "abcdef"])
    done = await Executor(agents=[Worker(work)], concurrency=limit).execute(plan)
    assert (done.status, max(most)) == ("completed", limit or 6)


async def test_a_failing_step_is_tried_a_bounded_number_of_times_and_can_be_resumed():
    broken = {"b"}

    async def work(name):
        if name in broken:
            raise NothingDone("down")

    worker = Worker(work)
    executor = Executor(agents=[worker], retry={"attempts": 4, "backoff": 0})
    failed = await executor.execute(chain("a", "b", "c"))
    assert (failed.status, failed.error_step, failed.results) == ("failed", "b", {"a": "a"})
    assert failed.steps == {"a": "ok", "b": "failed", "c": "unfinished"}
    broken.clear()
    assert (await executor.resume(failed.run_id, failed=True)).status == "completed"
    assert worker.tasks == ["a", *"bbbb", "b", "c"]


async def test_a_slow_step_times_out():
    worker = Worker(lambda _: asyncio.sleep(60))
    done = await Executor(agents=[worker], timeout="20ms", retry={"attempts": 1}).execute(
        chain("a")
    )
    assert (done.status, done.error_code) == ("failed", "timeout")


async def test_cancel_starts_nothing_new():
    reached, release = asyncio.Event(), asyncio.Event()

    async def work(name):
        if name == "b":
            reached.set()
            await release.wait()

    worker = Worker(work)
    with pytest.raises(LatticeError, match="async with"):
        await Executor(agents=[worker]).start(chain("a"))
    async with Executor(agents=[worker]) as executor:
        started = await executor.start(chain("a", "b", "c"))
        await reached.wait()
        asyncio.get_running_loop().call_later(0.05, release.set)
        done = await executor.cancel(started)
    assert (done.status, done.steps["a"], worker.tasks) == ("cancelled", "ok", ["a", "b"])


async def test_a_killed_process_resumes_after_its_last_finished_step(project):
    script = """
        import asyncio, os, signal
        from lattice import Executor, Plan, tool

        def pay(n: int) -> int:
            print("paid", n, flush=True)
            return n

        @tool(effect="read")
        def check(n: int) -> int:
            os.kill(os.getpid(), signal.SIGKILL)

        steps = [
            {"id": "first", "tool": "pay", "args": {"n": 7}},
            {"id": "check", "tool": "check", "inputs": {"n": "first"}},
            {"id": "second", "tool": "pay", "inputs": {"n": "check"}},
        ]
        asyncio.run(Executor(tools=[pay, check]).execute(Plan(steps=steps)))
    """
    killed = subprocess.run([sys.executable, project.write("go.py", script)], capture_output=True)
    assert (killed.returncode, killed.stdout) == (-9, b"paid 7\n")
    paid = []

    def pay(n: int) -> int:
        paid.append(n)
        return n

    def check(n: int) -> int:
        return n + 1

    async with Runtime(tools=[pay, tool(check, effect="read")]) as runtime:
        (run,) = await runtime.runs()
        done = await Executor(runtime).resume(run)
    assert (done.results, paid) == ({"first": 7, "check": 8, "second": 8}, [8])


async def test_an_unsafe_plan_is_never_run(project):
    echo = Echo(cost=0.01)
    plan = Plan(steps=[{"id": "a", "agent": "echo", "task": "x"}])
    for setup in ({"budget": {"usd": 0}}, {"policies": [lambda plan: False]}):
        with pytest.raises(LatticeError) as raised:
            await Executor(agents=[echo], **setup).execute(plan)
        assert raised.value.code == "check"
    with pytest.raises(LatticeError, match="there is no agent `echo`"):
        await Executor().execute(plan)
    assert echo.tasks == [] and list(project.folder.iterdir()) == []


async def test_costs_add_up_and_a_cap_stops_the_run():
    steps = [{"id": "a", "agent": "echo", "task": "x"}]
    plan = Plan(steps=[*steps, {"id": "b", "agent": "echo", "task": "y", "depends_on": "a"}])
    executor = Executor(agents=[Echo(cost=0.02)])
    capped = await executor.execute(plan, max_usd=0.03)
    assert (capped.error_code, capped.total_cost_usd) == ("budget", 0.02)
    assert (await executor.resume(capped, max_usd=1)).total_cost_usd == 0.04


@pytest.mark.parametrize("approved", [True, False])
async def test_an_approval_shows_the_call_and_guards_it(runtime, shop, approved):
    step = {"id": "pay", "tool": "refund", "args": {"order_id": "A-1", "amount": 9}}
    waiting = await Executor(runtime).execute(Plan(steps=[step | {"approve": True}]))
    (request,) = await runtime.inbox()
    assert waiting.status == "waiting" and '"amount": 9' in request.ask and not shop.calls
    run = await runtime.answer(request, {"approved": approved})
    assert (run.status, len(shop.calls)) == (("completed", 1) if approved else ("failed", 0))


async def test_a_step_is_routed_among_agents():
    agents = [Echo("a", capabilities=["sql"]), Echo("b")]
    plan = Plan(steps=[{"id": "query", "agents": ["a", "b"], "needs": "sql", "task": "count"}])
    assert (await Executor(agents=agents).execute(plan)).results == {"query": "COUNT"}
    assert [each.tasks for each in agents] == [["count"], []]


@pytest.mark.parametrize(
    ("kind", "typed", "meant"),
    [
        (Executor, "concurency", "concurrency"),
        (Executor, "time_out", "timeout"),
        (Executor, "retries", "retry"),
        (Executor, "agent", "agents"),
        (Planner, "repairs", "max_repairs"),
    ],
)
def test_a_misspelt_argument_gets_a_hint(kind, typed, meant):
    with pytest.raises(LatticeError, match=f"no argument `{typed}`\n.*did you mean `{meant}`"):
        kind(**{typed: 1})
