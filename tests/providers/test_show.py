import asyncio

import pytest

from lattice import AgentResult, BaseAgent, Runtime
from tests.providers.servers import Answer
from tests.providers.support import INTENT, TEXT, one_node


def shown(project, *command):
    run = project.lattice("run", *command, "--json").line
    return project.lattice("show", run["run_id"]).out


def test_show_names_the_rung_and_the_cached_tokens(hosted):
    one_node(hosted.project, INTENT)
    hosted.server.answer = Answer("refund", fresh=10, cache_read=64, reasoning=5)
    trace = shown(hosted.project, "flow.json", "--input", '{"text": "hello"}')
    assert "ok  by SMALL_EXEC" in trace
    assert "80 tokens, 64 cached, 5 of reasoning" in trace


@pytest.mark.model
def test_show_gives_the_learned_tiers_guess(project):
    one_node(project, INTENT | {"labels": ["refund", "delivery"], "learned": True})
    trace = shown(project, "flow.json", "--input", f'{{"text": "{TEXT}"}}')
    assert "by the learned tier" in trace
    assert "learned tier: refund" in trace
    assert ", delivery 0." in trace


class Echo(BaseAgent):
    async def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output=task)


async def test_show_gives_the_routers_decision_and_reward(project):
    project.write("lattice.toml", '[router]\nembedder = "words"')
    workflow = project.workflow(
        """
        nodes: {ask: {op: AGENT, agents: [a, b], task: Say hello., out: $vars.said}}
        output: $vars.said
        """
    )
    async with Runtime(agents=[Echo("a"), Echo("b")]) as runtime:
        run = await runtime.run(workflow)
    trace = (await asyncio.to_thread(project.lattice, "show", run.run_id)).out
    assert any(f"routed to {name}, of a, b" in trace and f"agent: {name}" in trace for name in "ab")
    assert "the router's reward: " in trace
