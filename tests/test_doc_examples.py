"""Every example in the manual is run, proved or parsed, whichever its language allows."""

import ast
import asyncio
import inspect
import re
import shlex
from functools import partial
from pathlib import Path
from textwrap import indent

import pytest
from typer.main import get_command

from lattice import AgentResult, BaseAgent, Runtime, Workflow
from lattice.cli import app
from lattice.runtime.setup.config import load_config
from lattice.testing import ScriptedModel
from tests.local.support import TINY

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

DESK = """
[people]
lead = { groups = "finance" }
[tools]
refund = "shop:refund"
mail = { mail = "smtps://127.0.0.1", from = "ap@example.com" }
supplier = { table = "suppliers.csv", keys = "id", names = "name" }
"time.get_current_time" = { python = "shop:time_in", effect = "read" }
""" + "".join(
    f'[agents.{name}]\ninstruction = "Help."\n'
    for name in ("clerk", "billing", "shipping", "generalist")
)
SHOP = """
def refund(order_id: str, amount: float) -> dict: ...
def time_in(timezone: str) -> dict: ...
"""
AROUND_A_FRAGMENT = """
lattice: 1
name: fragment
input:
  type: object
  required: [text, question, customer, claim]
  properties: {text: {type: string}, question: {type: string}, customer: {type: string}, claim: {}}
output: null
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def each_block(language):
    found = [pytest.param(text, id=page.stem) for page in PAGES for text in blocks(page, language)]
    return pytest.mark.parametrize("text", found)


@each_block("toml")
def test_settings_load(project, text):
    if text.startswith("[agents.clerk.critic]"):
        text = f'[agents.clerk]\ninstruction = "Help."\n{text}'
    assert load_config(project.write("lattice.toml", text)).model_fields_set


@each_block("yaml")
def test_workflows_are_proved_safe(project, text):
    if text.startswith("escalate:"):
        text = "team:\n" + indent(f"op: LLM_CLASSIFY\nlabels: [a, b]\nout: $vars.t\n{text}", "  ")
    if not text.startswith(("lattice:", "nodes:")):
        earlier = "claim: {op: PACK, value: $in.claim, out: $vars.claim}\n"
        text = "nodes:\n" + indent(f"{earlier}{text}  after: claim\n", "  ")
    project.write("flow.yaml", text if text.startswith("lattice:") else AROUND_A_FRAGMENT + text)
    project.write("lattice.toml", DESK)
    project.write("shop.py", SHOP)
    project.write("team.jsonl", "")
    project.write("priority.jsonl", "")
    project.write("team.csv", "input,expected\nWhere is it?,delivery")
    said = project.lattice("check", "flow.yaml")
    assert said.status == 0, said.out + said.err


@each_block("(?:sh|console)")
def test_commands_take_their_options(text):
    commands = get_command(app).commands
    for line in re.findall(r"\blattice ([a-z-]+(?: .*)?)$", text, re.MULTILINE):
        name, *words = shlex.split(re.split(r" [&|>]", line)[0], comments=True)
        assert commands[name].make_context(name, words)


class Desk(BaseAgent):
    capabilities = ("orders",)

    async def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output=task)


def refund(order_id: str, amount: float) -> str:
    return "refunded"


ORDER = {"order_id": {"type": "string"}, "amount": {"type": "number"}}


def claims():
    workflow = Workflow("claims", input={"properties": {"text": {"type": "string"}}})
    workflow.classify("intent", ["refund", "other"], input="$in.text ?? ''")
    workflow.extract("claim", {"type": "object", "properties": ORDER}, input="$in.text ?? ''")
    return workflow


@pytest.mark.model
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_python_runs(project, page, monkeypatch):
    """A page's blocks run in order, given the names that its prose takes for granted."""
    project.write("lattice.toml", f'[models]\nSMALL_EXEC = "local:{TINY}"')
    if page.stem == "agents":  # No answer of so small a model would pass the critic.
        script = {"pick": None, "answer": "It has shipped.", "grade": "yes"}
        monkeypatch.setattr("lattice.Runtime", partial(Runtime, models=ScriptedModel(script)))
    names = {"__name__": "__main__", "Runtime": Runtime, "refund": refund}
    names |= {"workflow": claims(), "billing": Desk("billing"), "shipping": Desk("shipping")}

    async def with_a_runtime(code):
        async with Runtime() as names["runtime"]:
            await eval(code, names)

    for text in blocks(page, "python"):
        code = compile(text, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if code.co_flags & inspect.CO_COROUTINE:
            asyncio.run(with_a_runtime(code))
        else:
            exec(code, names)
