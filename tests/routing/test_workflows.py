"""An AGENT step with `agents`, and what it teaches the router."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from lattice import AgentResult, LatticeError, NothingDone, Runtime
from lattice.agents import Critic, HumanAgent, ToolAgent
from lattice.testing import ScriptedModel
from tests.routing.support import Named, team

FLOW = """
input: {type: object, required: [text], properties: {text: {type: string}}}
nodes:
  work: {op: AGENT, agents: [a, b], task: $in.text, retry: {attempts: 1}, out: $vars.done}
output: $vars.done
"""
TASK = {"text": "refund my order"}


@pytest.fixture
def flow(project):
    project.write("lattice.toml", '[router]\nembedder = "words"\nseed = 1')
    return project.workflow(FLOW)


def decisions():
    with closing(sqlite3.connect(".lattice/journal.db")) as database:
        return database.execute("SELECT agent, reward FROM decisions ORDER BY rowid").fetchall()


async def rewards(runtime, run):
    return [event.data async for event in runtime.events(run) if event.kind == "rewarded"]


class Specialist(Named):
    async def execute(self, task, context=None):
        if not task.startswith({"a": "refund", "b": "parcel"}[self.agent_id]):
            raise NothingDone("not my field")
        return await super().execute(task)


async def test_runs_teach_it_and_the_next_process_knows(flow):
    texts = ["refund my order", "parcel is late"]
    for rounds in (10, 1):
        async with Runtime(agents=[Specialist("a"), Specialist("b")]) as runtime:
            runs = [await runtime.run(flow, {"text": text}) for text in texts * rounds]
    assert [run.output for run in runs] == ["a", "b"]
    assert len(decisions()) == 22
    assert {round(reward, 1) for _, reward in decisions()} == {0, 1}


async def test_of_two_that_succeed_it_prefers_the_cheaper(flow):
    class Dear(Named):
        max_cost_usd = 0.05

        async def execute(self, task, context=None):
            return AgentResult(agent_id="a", task=task, output="a", cost_usd=0.01)

    async with Runtime(agents=[Dear("a"), Named("b")]) as runtime:
        runs = [await runtime.run(flow, TASK) for _ in range(16)]
        (dear,) = await rewards(runtime, next(run for run in runs if run.output == "a"))
    assert (dear["nanos"], dear["reward"]) == (10_000_000, pytest.approx(0.9, abs=0.01))
    assert {run.output for run in runs[8:]} == {"b"}


async def test_time_counts(project, flow):
    class Slow(Named):
        async def execute(self, task, context=None):
            await asyncio.sleep(0.05)
            return await super().execute(task)

    project.write("lattice.toml", '[router]\nembedder = "words"\ntypical_seconds = 0.05')
    async with Runtime(agents=[Slow("a"), Slow("b")]) as runtime:
        (slow,) = await rewards(runtime, await runtime.run(flow, TASK))
    assert slow["seconds"] >= 0.05
    assert 0.9 < slow["reward"] <= 0.95


async def test_the_critic_s_score_is_the_quality(flow):
    critic = Critic(principles={"accuracy": 3, "safety": 1}, min_score=0.1, max_revisions=0)
    model = ScriptedModel({"answer": "It is refunded.", "grade": ["yes", "no"], "suggest": "More."})
    agents = [ToolAgent(name, critic=critic) for name in "ab"]
    async with Runtime(agents=agents, models=model) as runtime:
        (graded,) = await rewards(runtime, await runtime.run(flow, TASK))
    assert 0.2 < graded["score"] < 0.8
    assert graded["reward"] == pytest.approx(graded["score"], abs=0.02)


async def test_a_step_that_waits_keeps_its_agent_and_is_rewarded_once(flow):
    async with Runtime(agents=[HumanAgent("a"), HumanAgent("b")]) as runtime:
        run = await runtime.run(flow, TASK)
    assert (run.status, [reward for _, reward in decisions()]) == ("waiting", [None])
    async with Runtime(agents=[HumanAgent("a"), HumanAgent("b")]) as runtime:
        await runtime.resume(run)
        (request,) = await runtime.inbox()
        assert (await runtime.answer(request, "done")).status == "completed"
        await runtime.resume(run)
        (only,) = await rewards(runtime, run)
    assert decisions() == [(only["agent"], 1.0)]


async def test_a_cancelled_step_earns_nothing(flow):
    async with Runtime(agents=[HumanAgent("a"), HumanAgent("b")]) as runtime:
        await runtime.cancel(await runtime.run(flow, TASK))
    assert [reward for _, reward in decisions()] == [None]


async def test_an_agent_that_leaves_runs_in_doubt_is_soon_left_alone(flow):
    class Broken(Named):
        effect = "once"

        async def execute(self, task, context=None):
            raise RuntimeError("broken")

    async with Runtime(agents=[Broken("a"), Named("b")]) as runtime:
        runs = [await runtime.run(flow, TASK) for _ in range(12)]
        doubtful = [run for run in runs if run.status == "in_doubt"]
        assert 1 <= len(doubtful) <= 2
        await runtime.resolve(doubtful[0], done="found")
        assert [each["reward"] for each in await rewards(runtime, doubtful[0])] == [0]


async def test_a_retry_or_fork_inside_a_step_stays_with_its_agent(flow):
    async with Runtime(agents=[Specialist("a"), Specialist("b")]) as runtime:
        runs = [await runtime.run(flow, TASK) for _ in range(2)]
    (failed,) = [run for run in runs if run.status == "failed"]
    async with Runtime(agents=team("ab")) as runtime:
        inside = await runtime.fork(failed, failed.error_step)
        (route,) = [e.data async for e in runtime.events(inside) if "route" in str(e.data)]
        assert (inside.output, route["result"]["value"]["agent"]) == ("b", "b")
        assert (await runtime.fork(failed, "work")).output == "a"
        assert (await runtime.resume(failed, failed=True)).output == "b"
        earned = [(each["agent"], round(each["reward"])) for each in await rewards(runtime, failed)]
        assert earned == [("b", 0), ("b", 1)]
        await runtime.replay(failed)


async def test_each_item_of_a_map_has_its_own_reward(project, flow):
    flow = project.workflow("""
        nodes:
          each:
            op: MAP
            over: [refund 1, parcel 2, refund 3, parcel 4]
            as: text
            max_items: 4
            on_error: skip
            out: $vars.all
            body:
              nodes:
                do: {op: AGENT, agents: [a, b], task: $tmp.text, retry: {attempts: 1}, out: $tmp.x}
              output: $tmp.x
        output: $vars.all
    """)
    async with Runtime(agents=[Specialist("a"), Specialist("b")]) as runtime:
        run = await runtime.run(flow)
        await runtime.replay(run)
    assert len(decisions()) == 4
    assert sorted(agent for agent, reward in decisions() if reward > 0) == sorted(run.output)


async def test_replays_and_forks_teach_nothing(flow):
    async with Runtime(agents=team("ab")) as runtime:
        run = await runtime.run(flow, TASK)
        before = decisions()
        assert (await runtime.replay(run)).output == run.output
        assert (await runtime.fork(run, "work")).status == "completed"
    assert decisions() == before


def test_a_dry_run_and_eval_use_what_it_knows_and_teach_nothing(project, flow):
    project.write("crew.py", "from tests.routing.test_workflows import Specialist")
    agents = "".join(f'[agents.{name}]\npython = "crew:Specialist"\n' for name in "ab")
    project.write("lattice.toml", f'[router]\nembedder = "words"\n{agents}')
    for _ in range(4):
        project.lattice("run", "flow.yaml", "--input", '{"text": "parcel is late"}')
    before = decisions()
    project.write("data.jsonl", '{"input": {"text": "parcel is late"}, "expected": "b"}')
    dry = project.lattice("run", "flow.yaml", "--input", '{"text": "parcel"}', "--dry-run")
    scored = project.lattice("eval", "flow.yaml", "data.jsonl")
    assert (dry.status, scored.status) == (0, 0)
    assert "100" in scored.out
    assert decisions() == before


DYING = """
import os, pathlib
from lattice import AgentResult, BaseAgent

class Dying(BaseAgent):
    effect = "once"

    async def execute(self, task, context=None):
        pathlib.Path("chosen").write_text(self.agent_id)
        os._exit(9)
"""


def test_a_crash_is_not_the_agent_s_fault(project, flow):
    project.write("dying.py", DYING)
    agents = "".join(f'[agents.{name}]\npython = "dying:Dying"\n' for name in "ab")
    project.write("lattice.toml", f'[router]\nembedder = "words"\n{agents}')
    with project.spawn("run", "flow.yaml", "--input", '{"text": "x"}') as process:
        assert process.wait() == 9
    (chosen,) = project.read_lines("chosen")
    run = project.lattice("resume", "--json").line
    assert (run["status"], decisions()) == ("in_doubt", [(chosen, None)])
    assert project.lattice("resolve", run["run_id"], "--done", '"done"').status == 0
    assert decisions() == [(chosen, 1.0)]
    assert "unfinished" not in project.lattice("show", run["run_id"]).out


async def test_an_embedder_that_cannot_load_says_how_to_do_without(project, flow):
    project.write("lattice.toml", '[embedder]\nmodel = "./missing"')
    async with Runtime(agents=team("ab")) as runtime:
        with pytest.raises(LatticeError, match=r'set embedder = "words" under \[router\]'):
            await runtime.run(flow, TASK)
