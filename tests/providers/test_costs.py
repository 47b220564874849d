import asyncio
from datetime import date, datetime, timedelta

import pytest
from genai_prices.data_snapshot import get_snapshot

from lattice import AgentResult, BaseAgent, LatticeError, Runtime
from lattice.agents import ToolAgent
from lattice.models import ModelProfile, ModelReply
from lattice.models.prices import TokenCounts, listed_tariff
from tests.providers.servers import Answer
from tests.providers.support import INTENT, TEXT, costs, on, one_node

INPUT = {"text": TEXT}
ESCALATING = INTENT | {"repairs": 1, "escalate": [{"to": "MEDIUM_PLAN", "after": ["invalid"]}]}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("hosted", "settings", "micros"),
    [
        ("openai", {}, (100 + 20) * 0.15 + 60 * 0.075 + 31 * 0.6),
        ("litellm", {}, (100 + 20) * 0.15 + 60 * 0.075 + 31 * 0.6),
        ("anthropic", {}, 100 * 1 + 60 * 0.1 + 20 * 1.25 + 31 * 5),
        ("anthropic", {"usd_per_mtok": [2, 7]}, 180 * 2 + 31 * 7),
        ("openai", {"usd_per_mtok": [2, 7], "cache_usd_per_mtok": [1, 3]}, 200 + 60 + 60 + 31 * 7),
    ],
    indirect=["hosted"],
)
async def test_cached_and_reasoning_tokens_are_priced_once(hosted, settings, micros, streamed):
    hosted.configure(**settings)
    answer = Answer("refund", fresh=100, cache_read=60, cache_write=20, reasoning=30)
    run = await hosted.run(INTENT, answer, streamed=streamed)
    assert (run.total_cost_usd, run.tokens) == (pytest.approx(micros / 1e6), 211)
    counts = {"cached_tokens": 60, "cache_write_tokens": 20, "reasoning_tokens": 30}
    assert hosted.reply.items() >= counts.items()
    (started,) = (event.data for event in hosted.events if event.kind == "effect_started")
    assert f"{started['provider']}:{started['model_id']}" == hosted.name


async def test_reasoning_that_only_the_total_shows_is_charged(hosted):
    hosted.configure(usd_per_mtok=[0, 1])
    hosted.server.usage = lambda _: {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 60}
    assert (await hosted.run(INTENT)).total_cost_usd == 51 / 1e6


def test_a_tier_applies_to_the_whole_call():
    tariff = listed_tariff("anthropic", "claude-sonnet-4-5", None)
    assert tariff.usd(TokenCounts(200_000, 0, 0, 1000, 0)) == 0.615
    assert tariff.usd(TokenCounts(300_000, 100_000, 0, 1000, 0)) == 1.2825


def test_no_listed_model_can_cost_more_than_it_reserves():
    priced = 0
    for provider in get_snapshot().providers:
        for model in provider.models[::5]:
            if tariff := listed_tariff(provider.id, model.id, None):
                priced += 1
                for size in (1000, 2_000_000):
                    most = sum(tariff.highest) * size / 1e6 * (1 + 1e-12)
                    assert tariff.usd(TokenCounts(size, 0, size, size, size)) <= most
                    assert tariff.usd(TokenCounts(size, 0, 0, size, 0)) <= most
    assert priced > 200


def test_a_known_host_is_priced_by_its_own_list():
    groq = "https://api.groq.com/openai/v1"
    assert listed_tariff("openai", "llama-3.1-8b-instant", groq).highest == (0.05, 0.08)
    assert listed_tariff("openai", "gpt-4o-mini", groq) is None


@on("ollama")
async def test_an_unknown_price_is_never_zero(hosted):
    with pytest.raises(LatticeError, match="usd_per_mtok"):
        await hosted.run(INTENT, max_usd=1)
    assert not hosted.server.requests
    assert (await hosted.run(INTENT)).total_cost_usd is None


class Paid:
    """Each call uses 100 tokens."""

    def __init__(self, name, text, usd):
        self.profile = ModelProfile(name, usd_per_mtok=usd and (usd * 10_000, usd * 10_000))
        self.text = text

    async def complete(self, request):
        return ModelReply(self.text, input_tokens=90, output_tokens=10)


async def test_costs_by_each_grouping_with_the_shares_of_repairs_and_escalations(project):
    models = {"SMALL_EXEC": Paid("small", "?", 1), "MEDIUM_PLAN": Paid("large", "refund", 6)}
    async with Runtime(models=models) as runtime:
        for _ in range(2):
            await runtime.run(one_node(project, ESCALATING), INPUT)
        (total,) = await runtime.costs(by=())
        assert await runtime.costs(since=datetime.now() + timedelta(hours=1)) == []
        for since in ("7d", date.today() - timedelta(days=1), "2020-03-01"):
            assert await runtime.costs(by=(), since=since) == [total]
    assert (total.cost_usd, total.calls, total.tokens) == (16, 6, 600)
    assert (total.repair_share, total.escalation_share) == (1 / 8, 6 / 8)
    lines = (await costs(project, "--by", "model,day", "--since", "1h", "--json")).lines
    today = date.today().isoformat()
    rows = [(line["model"], line["day"], line["node"], line["cost_usd"]) for line in lines]
    assert rows == [("large", today, None, 12), ("small", today, None, 4)]
    shown = [line.split() for line in (await costs(project)).out.splitlines()]
    assert ["flow", "n", "$16.00", "6", "600", "0", "12.5%", "75.0%"] in shown
    assert not (await costs(project, "other", "--json")).lines
    assert not (await costs(project, "--since", "2999-01-01", "--json")).lines


async def test_an_unknown_price_is_shown_as_unknown_beside_what_is_known(project):
    models = {"SMALL_EXEC": Paid("small", "?", None), "MEDIUM_PLAN": Paid("large", "refund", 6)}
    async with Runtime(models=models) as runtime:
        await runtime.run(one_node(project, ESCALATING), INPUT)
    line = (await costs(project, "--by", "workflow", "--json")).line
    assert (line["cost_usd"], line["known_cost_usd"], line["unpriced_calls"]) == (None, 6, 2)
    assert "$6.00 + unknown" in (await costs(project)).out


async def test_items_share_a_node_and_a_fork_pays_only_for_what_it_runs(project):
    workflow = project.workflow(
        """
        input: {type: object}
        nodes:
          each:
            op: MAP
            over: [a, b]
            max_items: 2
            body:
              nodes:
                tag: {op: LLM_CLASSIFY, input: $tmp.item, labels: [refund, other], out: $tmp.t}
              output: $tmp.t
            out: $vars.tags
          last: {op: LLM_CLASSIFY, input: $vars.tags, labels: [refund, other], out: $vars.l}
        edges: [{from: each, to: last}]
        output: $vars.l
        """
    )
    async with Runtime(models=Paid("m", "refund", 1)) as runtime:
        run = await runtime.run(workflow)
        await runtime.fork(run, "last")
        await runtime.replay(run)
        spent = {row.node: row.cost_usd for row in await runtime.costs(by="node")}
    assert spent == {"each/tag": 2, "last": 2}


async def test_an_interrupted_call_is_charged_in_full_and_its_repeat_as_well(project):
    model, asked = Paid("m", "refund", 1), asyncio.Event()

    async def hang(request):
        asked.set()
        await asyncio.Event().wait()

    model.complete = hang
    async with Runtime(models=model) as runtime:
        run = await runtime.start(one_node(project, INTENT), INPUT)
        await asked.wait()
    async with Runtime(models=Paid("m", "refund", 1)) as runtime:
        run = await runtime.resume(run)
        (row,) = await runtime.costs()
    assert (row.calls, row.unreported_calls, row.cost_usd) == (2, 1, run.total_cost_usd)
    assert row.cost_usd > 3


class Clerk(BaseAgent):
    max_cost_usd = 5

    async def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output="filed", cost_usd=0.25)


async def test_agents_are_charged_for_their_own_work(project):
    workflow = project.workflow(
        """
        input: {type: object}
        nodes:
          file: {op: AGENT, agent: clerk, task: File it., out: $vars.a}
          reply: {op: AGENT, agent: writer, task: Say so., out: $vars.b}
          tag: {op: LLM_CLASSIFY, input: hello, labels: [refund, other], out: $vars.c}
        output: [$vars.a, $vars.b, $vars.c]
        """
    )
    agents = [Clerk("clerk"), ToolAgent("writer")]
    async with Runtime(models=Paid("m", "refund", 1), agents=agents) as runtime:
        run = await runtime.run(workflow)
        spent = {row.agent: row.cost_usd for row in await runtime.costs(by="agent")}
    assert spent == {"clerk": 0.25, "writer": 1, None: 1}
    assert run.total_cost_usd == 2.25


async def test_an_agent_that_costs_more_than_it_declared_is_counted(project):
    clerk = Clerk("clerk")
    clerk.effect, clerk.max_cost_usd = "read", 0
    workflow = project.workflow(
        """
        input: {type: object}
        nodes: {file: {op: AGENT, agent: clerk, task: File it., out: $vars.a}}
        output: $vars.a
        """
    )
    async with Runtime(agents=[clerk]) as runtime:
        await runtime.run(workflow)
        assert [row.cost_usd for row in await runtime.costs()] == [0.25]


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("--by", "modle", "did you mean `model`?"),
        ("--since", "yesterday", "7d"),
        ("--since", "03/01/2026", "2026-03-01"),
    ],
)
def test_a_wrong_option_is_explained(project, option, value, advice):
    said = project.lattice("costs", option, value)
    assert said.status == 2
    assert advice in said.err


def test_with_no_journal_there_is_nothing_to_show_and_none_is_made(project):
    said = project.lattice("costs")
    assert (said.status, said.out) == (0, "")
    assert not (project.folder / ".lattice").exists()
