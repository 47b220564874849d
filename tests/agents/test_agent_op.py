import pytest

from lattice import AgentResult, BaseAgent, LatticeError, Runtime, Workflow
from lattice.agents import Critic, ToolAgent
from lattice.testing import ScriptedModel
from tests.agents.shop import LOOK_UP, REFUND, Shop


class Worker(BaseAgent):
    effect = "read"

    def __init__(self, agent_id, output="done", cost=0.0, **declared):
        super().__init__(agent_id, **declared)
        self.output, self.max_cost_usd, self.calls = output, cost, 0

    async def execute(self, task, context=None):
        self.calls += 1
        if isinstance(self.output, Exception):
            raise self.output
        return AgentResult(agent_id=self.agent_id, task=task, output=self.output)


class Speller(BaseAgent):
    async def stream(self, task, context=None):
        for letter in task:
            yield letter


def asking(agents=None, budget=None, **keys):
    workflow = Workflow("ask", budget=budget)
    workflow.agent("ask", agents, task="Work", **{"retry": {"backoff": 0}} | keys)
    return workflow


async def errors(workflow, **given):
    async with Runtime(models=ScriptedModel({}), **given) as runtime:
        report = await runtime.check(workflow)
    return [(each.code, f"{each}") for each in report.findings if each.severity == "error"]


async def test_only_eligible_agents_are_routed_to():
    agents = [
        Worker(name, name, capabilities=can)
        for name, can in zip("abc", ["sql", "sql", "web"], strict=True)
    ]
    async with Runtime(agents=agents, journal=":memory:") as runtime:
        workflow = asking(needs="sql")
        runs = [await runtime.run(workflow) for _ in range(8)]
        await runtime.replay(runs[0])
        started = [e.data async for e in runtime.events(runs[0]) if e.kind == "agent_started"]
    assert {run.output for run in runs} <= {"a", "b"}
    assert (started, agents[2].calls) == ([{"agent": runs[0].output}], 0)


async def test_the_router_learns_from_failures_and_from_the_critic():
    weak = ToolAgent("weak", critic=Critic(principles=["accuracy"], max_revisions=0, min_score=0))
    workflow = asking([Worker("broken", OSError()), weak, Worker("good")], retry={"attempts": 1})
    model = ScriptedModel({"answer": "poor", "grade": "no"})
    async with Runtime(models=model, journal=":memory:") as runtime:
        outputs = [(await runtime.run(workflow)).output for _ in range(40)]
    assert outputs[-10:].count("done") >= 8


async def test_a_routed_agents_doubt_and_score_reach_the_workflow():
    critic = Critic(principles=["accuracy"], max_revisions=0)
    workflow = asking([ToolAgent(name, critic=critic) for name in "ab"])
    noted = workflow.pack("noted", ["$ctx.nodes.ask.candidate", "$ctx.nodes.ask.confidence"])
    workflow.edge("ask", noted, outcome="unsure")
    async with Runtime(models=ScriptedModel({"answer": "poor", "grade": "no"})) as runtime:
        assert (await runtime.run(workflow)).output == ["poor", 0]


@pytest.mark.parametrize(
    ("agents", "keys", "code", "said"),
    [
        (["a", "b"], {"needs": ["sql", "web"]}, "capability", "`a` lacks web; `b` lacks sql, web"),
        ("built-in", {"needs": "sql"}, "capability", "`built-in` lacks sql"),
        ([], {}, "capability", "none to choose among"),
        (["a", "built_in"], {}, "unknown_agent", "did you mean `built-in`"),
        (None, {}, "missing_key", "one of `agent` and `agents`"),
        (ToolAgent("x", tools="memory.got"), {}, "unknown_tool", "did you mean `memory.get`"),
        (ToolAgent("x", schema={"type": "txt"}), {}, "bad_schema", "agent `x`"),
    ],
)
async def test_mistakes_are_check_errors(agents, keys, code, said):
    offered = [Worker("a", capabilities="sql"), Worker("b"), ToolAgent("built-in")]
    ((found, text),) = await errors(asking(agents, **keys), agents=offered)
    assert found == code
    assert said in text


async def test_the_worst_case_is_the_dearest_candidates():
    agents, once = [Worker("a", cost=0.01), Worker("b", cost=0.03)], {"attempts": 1}
    assert await errors(asking(agents, {"usd": 0.03}, retry=once)) == []
    ((code, text),) = await errors(asking(agents, {"usd": 0.029}, retry=once))
    assert (code, "$0.03" in text) == ("budget", True)


async def test_the_worst_case_and_the_cap_see_inside_an_agent():
    shop, model = Shop(), ScriptedModel(LOOK_UP)
    async with Runtime(models=model) as runtime:
        few, many = [(await runtime.check(shop.workflow(max_rounds=n))).worst_case for n in (1, 4)]
        run = await runtime.run(shop.workflow(), max_tokens=300)
    assert 0 < 2 * few.tokens < many.tokens
    assert (run.error_code, model.requests) == ("budget", [])


async def test_what_any_agent_wrote_is_generated():
    shop = Shop()
    workflow = Workflow("pay")
    found = workflow.agent("find", [ToolAgent("a"), ToolAgent("b")], task="Find the order")
    workflow.tool("pay", shop.tools[1], args={"id": found, "amount": 1})
    workflow.policy("seen", tool="refund", require="not generated($args.id)")
    assert [code for code, _ in await errors(workflow)] == ["policy"]


async def test_only_a_python_agent_is_an_assumption():
    async with Runtime(models=ScriptedModel({})) as runtime:
        report = await runtime.check(asking([Worker("mine"), ToolAgent("theirs")]))
    (assumed,) = [each.message for each in report.findings if each.code == "assumption"]
    assert "`mine`" in assumed


@pytest.mark.parametrize(
    ("effect", "calls", "status"), [("read", 3, "failed"), ("once", 1, "in_doubt")]
)
@pytest.mark.parametrize("count", [1, 2])
async def test_an_agent_that_always_fails_is_called_a_bounded_number_of_times(
    effect, calls, status, count
):
    agents = [Worker(name, OSError("no")) for name in "ab"[:count]]
    for agent in agents:
        agent.effect = effect
    async with Runtime() as runtime:
        run = await runtime.run(asking(agents))
    assert (sum(each.calls for each in agents), run.status) == (calls, status)


async def test_a_python_agents_text_is_streamed():
    assert (await Speller("s").execute("abc")).output == "abc"
    async with Runtime() as runtime:
        tokens = runtime.tokens(buffer=1)
        run = await runtime.start(asking(Speller("s")))
        heard = []
        async for token in tokens:
            if token.kind != "text":
                break
            heard.append(token.text)
        assert (heard, token.kind) == (list("Work"), "committed")
        assert (await runtime.resume(run)).output == "Work"


async def test_a_python_agent_is_held_to_what_it_declares():
    class Bare(Worker):
        async def execute(self, task, context=None):
            return "text"

    typed = Worker("typed")
    typed.output_schema = int
    async with Runtime() as runtime:
        assert "must return an AgentResult" in (await runtime.run(asking(Bare("b")))).error
        assert (await runtime.run(asking(typed))).error_code == "invalid_result"
    with pytest.raises(LatticeError, match="max_cost_usd"):
        Runtime(agents=[Worker("a", cost=float("nan"))])
    with pytest.raises(LatticeError, match="two agents have the id"):
        Runtime(agents=[Worker("a"), Worker("a")])
    with pytest.raises(LatticeError, match="does nothing"):
        BaseAgent("idle")


@pytest.mark.parametrize(("limit", "called"), [(400, ["refund"]), (399, [])])
async def test_a_workflows_policy_reads_its_own_state_from_inside_an_agent(limit, called):
    shop, workflow = Shop(), Workflow("desk")
    most = workflow.pack("most", limit)
    agents = [ToolAgent(name, tools=shop.tools) for name in "ab"]
    workflow.agent("ask", agents, task="Refund A-1", after=most)
    workflow.policy("limit", tool="refund", require="$args.amount <= $vars.most")
    async with Runtime(models=ScriptedModel(REFUND)) as runtime:
        run = await runtime.run(workflow)
    assert (shop.called, run.is_unsure) == (called, not called)


async def test_a_policy_at_the_step_itself_is_proved():
    workflow = asking(ToolAgent("a"))
    workflow.policy("seen", at="ask", require="approved()")
    assert [code for code, _ in await errors(workflow)] == ["policy"]

    workflow = Workflow("ask")
    workflow.agent(
        "ask", ToolAgent("a"), task="Work", when=workflow.human("ok", ask="Go?").approved
    )
    workflow.policy("seen", at="ask", require="approved()")
    async with Runtime(models=ScriptedModel({})) as runtime:
        await runtime.run(workflow)
        assert (await runtime.inbox())[0].permits == [{"tool": "a", "args": {"task": "Work"}}]
