"""Agents in lattice.toml, from the command line."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from lattice import Runtime, Workflow
from lattice.testing import ScriptedModel

SHOP = """
    import os, signal
    from lattice import AgentResult, BaseAgent

    def pay(amount: int) -> str:
        "Pay an amount."
        with open("paid", "a") as paid:
            print(amount, file=paid)
        if os.environ.get("DIE_IN") == "pay":
            os.kill(os.getpid(), signal.SIGKILL)
        return "paid"

    class Echo(BaseAgent):
        async def execute(self, task, context=None):
            return AgentResult(agent_id=self.agent_id, task=task, output=task)
"""
CONFIG = """
    [tools]
    pay = "till:pay"

    [agents.clerk]
    instruction = "Pay what is asked."
    tools = ["pay", "memory.*"]
    max_rounds = 2
    critic = { principles = { accuracy = 2, completeness = 1 }, min_score = 0.6, max_revisions = 1 }

    [agents.echo]
    python = "till:Echo"
    critic = { principles = ["accuracy"] }

    [agents.judge]
    kind = "critic"

    [agents.boss]
    kind = "human"
    timeout = "2d"
    capabilities = "sign"

    [[policies]]
    name = "small"
    tool = "pay"
    require = "$args.amount < 100"
"""
SCRIPT = {"pick": "pay", "fill_pay": {"amount": 5}, "pick_next": None, "answer": "Paid."}
SCRIPT |= {"grade": ["yes", "no"]}
DYING = f"""
    import asyncio, os, signal
    from lattice import Runtime, Workflow
    from lattice.testing import ScriptedModel

    die = lambda request: os.kill(os.getpid(), signal.SIGKILL)

    async def main():
        model = ScriptedModel({SCRIPT!r} | {{os.environ["DIE_IN"]: die}})
        async with Runtime(models=model) as runtime:
            await runtime.run(Workflow.load("flow.yaml"))

    asyncio.run(main())
"""


@pytest.fixture
def flow(project):
    project.write("till.py", SHOP)
    project.write("lattice.toml", CONFIG)

    def of(keys="agent: clerk, task: Pay 5"):
        return project.workflow(
            f"nodes: {{a: {{op: AGENT, {keys}, out: $vars.a}}}}\noutput: $vars.a"
        )

    return of


def test_a_compiled_agent_runs_under_the_configurations_policies(project, flow):
    flow()
    project.write("lattice.toml", CONFIG.partition("[[policies]]")[0])
    project.write("flow.json", project.lattice("compile", "flow.yaml").out)
    project.write("lattice.toml", CONFIG)
    model = ScriptedModel(SCRIPT | {"fill_pay": [{"amount": 5}, {"amount": 500}], "grade": "yes"})

    async def run_twice():
        async with Runtime(models=model) as runtime:
            return [await runtime.run(Workflow.load("flow.json")) for _ in range(2)]

    small, large = asyncio.run(run_twice())
    assert (small.output, large.is_unsure, project.read_lines("paid")) == ("Paid.", True, ["5"])
    assert project.lattice("replay", small.run_id).status == 0
    assert "call_pay" in project.lattice("show", small.run_id).out
    assert "clerk" in project.lattice("costs").out
    assert "an agent tests it before each call" in project.lattice("check", "flow.yaml").out


@pytest.mark.parametrize("place", ["pay", "pick_next"])
async def test_a_crash_inside_an_agent_repeats_no_once_call(project, flow, place):
    flow()
    project.write("dying.py", DYING)
    environment = os.environ | {"DIE_IN": place}
    assert subprocess.run([sys.executable, "dying.py"], env=environment).returncode == -9
    model = ScriptedModel(SCRIPT)
    async with Runtime(models=model) as runtime:
        (run,) = await runtime.resume_all()
        if place == "pay":
            assert run.status == "in_doubt"
            run = await runtime.resolve(run, done="paid")
    assert (run.output, project.read_lines("paid")) == ("Paid.", ["5"])
    assert model.requests[0].node == "pick_next"


async def test_a_python_agent_is_scored_and_never_asked_again(flow):
    async with Runtime(models=ScriptedModel({"grade": ["yes", "no"]})) as runtime:
        good, poor = [await runtime.run(flow("agent: echo, task: Hi")) for _ in range(2)]
    assert (good.output, poor.is_unsure, poor.candidate) == ("Hi", True, "Hi")


async def test_a_critic_is_an_agent_too(flow):
    model = ScriptedModel({"grade": "no", "suggest": "Add."})
    async with Runtime(models=model) as runtime:
        run = await runtime.run(flow("agent: judge, task: {task: Add 2 and 2, answer: 5}"))
    assert (run.output["passed"], run.output["suggestion"]) == (False, "Add.")
    assert model.requests[0].messages[-1].content.startswith("Task: Add 2 and 2\nAnswer: 5\n")


def test_a_person_is_an_agent_too(project, flow):
    flow("needs: [sign], task: Sign here")
    assert project.lattice("run", "flow.yaml", "--input", "{}").status == 3
    request = project.lattice("inbox", "--json").line
    said = project.lattice("answer", request["request_id"], json.dumps("Signed"), "--json")
    assert (request["ask"], said.line["output"]) == ("Sign here", "Signed")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("", "give it an `instruction` or `tools`"),
        ('instructions = "x"', "did you mean `instruction`"),
        ('python = "till:Echo"\ntools = ["pay"]', "a Python agent has no `tools`"),
        ('tools = "pay"\nmax_rounds = 0', "max_rounds"),
        ('tools = "pay"\ncritic = { minscore = 1 }', "did you mean `min_score`"),
        ('tools = "pay"\ncritic = { principles = { tone = 1 } }', "not a default principle"),
        ('kind = "human"\ntimeout = "soon"', "not a duration"),
    ],
)
def test_bad_settings_are_named(project, flow, settings, said):
    flow()
    project.write("lattice.toml", f"[agents.clerk]\n{settings}")
    found = project.lattice("check", "flow.yaml")
    assert found.status == 2
    assert said in " ".join(found.err.split())


def test_a_dry_run_lists_an_agents_call_and_makes_none(project, flow):
    async def rehearse():
        async with Runtime(models=ScriptedModel(SCRIPT)) as runtime:
            run = await runtime.run(flow(), dry_run=True)
        return [{key: call[key] for key in call if key != "node"} for call in run.would_call]

    assert asyncio.run(rehearse())[0] == {"tool": "pay", "args": {"amount": 5}, "certain": True}
    assert project.read_lines("paid") == []
