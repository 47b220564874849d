"""Policies are tested again on the real arguments, so a proof's assumptions are not relied on."""

import asyncio
import json

import pytest
from pydantic import BaseModel

from lattice import Runtime, Workflow, tool
from lattice.lir.values import digest

POLICY = "policies: [{name: small, tool: pay, require: $args.amount < 100}]\noutput: done\n"
CONFIGURED = '[[policies]]\nname = "small"\ntool = "pay"\nrequire = "$args.amount < 100"'
DOUBLING = """
nodes:
  rise:
    op: LOOP
    start: 20
    until: $out < 0
    max_rounds: 500
    body:
      nodes: {pay: {op: TOOL_CALL, tool: pay, args: {amount: $tmp.previous}}}
      output: $tmp.previous * 2
"""


async def test_a_compiled_program_that_lies_about_its_types_is_stopped(project, bank):
    project.write("bank.py", "def pay(amount: float) -> str: ...")
    project.write("lattice.toml", '[tools]\npay = { python = "bank:pay" }')
    source = project.workflow(DOUBLING + "output: done")
    document = json.loads((await asyncio.to_thread(project.lattice, "compile", "flow.yaml")).out)
    del document["hash"]
    document["graph"]["nodes"][0]["carried"] = {"type": "number", "maximum": 20}
    lying = project.write("lying.json", json.dumps(document | {"hash": digest(document)}))
    project.write("lattice.toml", CONFIGURED)
    async with Runtime(tools=[bank.pay]) as runtime:
        assert not (await runtime.check(source)).is_safe
        assert (await runtime.check(Workflow.load(lying))).is_safe
        run = await runtime.run(Workflow.load(lying))
    assert (run.error_code, run.error_step, bank.paid) == ("policy", "rise[3]/pay", [20, 40, 80])
    assert '`$args.amount < 100` does not hold for {"amount": 160}' in run.error


async def test_an_amount_that_is_rounded_over_the_limit_is_not_paid(project, bank):
    flow = project.workflow(f"""
input: {{required: [off], properties: {{off: {{type: number, exclusiveMinimum: 0}}}}}}
nodes: {{pay: {{op: TOOL_CALL, tool: pay, args: {{amount: "{{{{ 100 - $in.off }}}}"}}}}}}
{POLICY}""")
    async with Runtime(tools=[bank.pay]) as runtime:
        codes = [(await runtime.run(flow, {"off": off})).error_code for off in (1, 1e-30)]
    assert (codes, bank.paid) == ([None, "policy"], [99])


class Terms(BaseModel):
    days: int = 30


@pytest.mark.parametrize(("rule", "is_safe"), [("== 30", True), ("!= 30", False)])
async def test_a_policy_sees_the_defaults_that_the_tool_will_use(project, rule, is_safe):
    @tool
    def bill(terms: Terms) -> int:
        return terms.days

    flow = project.workflow(f"""
nodes: {{bill: {{op: TOOL_CALL, tool: bill, args: {{terms: {{}}}}, out: $vars.days}}}}
policies: [{{name: usual, tool: bill, require: $args.terms.days {rule}}}]
output: $vars.days
""")
    async with Runtime(tools=[bill]) as runtime:
        assert (await runtime.check(flow)).is_safe == is_safe
        assert not is_safe or (await runtime.run(flow)).output == 30


@pytest.mark.parametrize(("rule", "is_safe"), [("== true", True), ("!= true", False)])
async def test_a_policy_sees_the_default_of_a_functions_parameter(project, rule, is_safe):
    @tool
    def wipe(force: bool = True) -> None: ...

    flow = project.workflow(f"""
nodes: {{wipe: {{op: TOOL_CALL, tool: wipe, args: {{}}}}}}
policies: [{{name: gently, tool: wipe, require: $args.force {rule}}}]
output: done
""")
    async with Runtime(tools=[wipe]) as runtime:
        assert (await runtime.check(flow)).is_safe == is_safe


def test_a_default_is_stated_unless_it_is_a_secret(project, monkeypatch):
    monkeypatch.setenv("ERP_AUTH", "from-the-environment")
    project.write(
        "erp.py",
        """
        import os
        from decimal import Decimal

        def post(fee: Decimal = Decimal("2.5"), token="in-the-code", login=os.getenv("ERP_AUTH")):
            return [str(fee), len(token), len(login)]
        """,
    )
    project.write("lattice.toml", '[tools]\npost = "erp:post"')
    project.workflow("nodes: {p: {op: TOOL_CALL, tool: post, out: $vars.p}}\noutput: $vars.p")
    compiled = project.lattice("compile", "flow.yaml").out
    assert '"default":2.5' in compiled
    assert "in-the-code" not in compiled
    assert "from-the-environment" not in compiled
    assert project.lattice("run", "flow.yaml", "--json").line["output"] == ["2.5", 11, 20]


async def test_a_callees_key_keeps_each_of_its_calls_from_being_repeated(project, bank):
    project.workflow(
        """
input: {required: [id], properties: {id: {type: string}}}
key: $in.id
nodes:
  each:
    op: MAP
    over: [5, 5]
    max_items: 2
    body: {nodes: {pay: {op: TOOL_CALL, tool: pay, args: {amount: $tmp.item}}}, output: 1}
output: done
""",
        "inner",
    )
    flow = project.workflow("""
input: {required: [id], properties: {id: {type: string}}}
nodes: {c: {op: CALL, workflow: inner.yaml, input: $in}}
output: done
""")
    async with Runtime(tools=[bank.pay]) as runtime:
        counts = []
        for name in "aab":
            assert (await runtime.run(flow, {"id": name})).status == "completed"
            counts.append(len(bank.paid))
    assert counts == [2, 2, 4]
