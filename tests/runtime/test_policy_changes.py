"""The policies of lattice.toml bind each call as they stand when it is made."""

import asyncio
import json

import pytest

from lattice import LatticeError, Runtime, Workflow
from lattice.agents import ToolAgent
from lattice.testing import ScriptedModel

PAY = "{op: TOOL_CALL, tool: pay, args: {amount: $in.amount}, after: ask}"
ASKED = f"""
input: {{required: [amount], properties: {{amount: {{type: number}}}}}}
nodes:
  ask: {{op: HUMAN, ask: "Pay?"}}
  pay: {PAY}
output: done
"""
EACH_ASKED = """
nodes:
  each:
    op: MAP
    over: [1, 2, 3]
    max_items: 3
    on_error: skip
    body:
      nodes:
        ask: {op: HUMAN, ask: "{{ string($tmp.item) }}"}
        pay: {op: TOOL_CALL, tool: pay, args: {amount: $tmp.item}, after: ask}
      output: 1
output: done
"""


def require(project, rule, binds='tool = "pay"'):
    policy = f'[[policies]]\nname = "new"\n{binds}\nrequire = {json.dumps(rule)}'
    project.write("lattice.toml", policy)


@pytest.mark.parametrize("has_config", [True, False])
@pytest.mark.parametrize(
    ("rule", "paid"),
    [("$args.amount < 100", [5]), ("approved()", [9000]), ('called("pay")', [])],
)
async def test_a_new_policy_binds_runs_that_wait(project, bank, has_config, rule, paid):
    if has_config:
        project.write("lattice.toml", "")
    flow = project.workflow(ASKED)
    async with Runtime(tools=[bank.pay]) as runtime:
        for amount in (9000, 5):
            await runtime.run(flow, {"amount": amount})
        require(project, rule)
        for request in await runtime.inbox():
            run = await runtime.answer(request, {"approved": request.input["amount"] > 100})
            assert run.error_code == (None if request.input["amount"] in paid else "policy")
            await runtime.replay(run)
        assert not (await runtime.check(flow)).is_safe
    assert bank.paid == paid


async def test_a_refused_call_is_made_once_the_policy_allows_it(project, bank):
    async with Runtime(tools=[bank.pay]) as runtime:
        await runtime.run(project.workflow(ASKED), {"amount": 500})
        require(project, "$args.amount <")
        (request,) = await runtime.inbox()
        with pytest.raises(LatticeError, match="policy `new`"):
            await runtime.answer(request, {"approved": True})
        require(project, "$args.amount < 100")
        run = await runtime.resume(request.run_id)
        assert (run.error_code, bank.paid) == ("policy", [])
        require(project, "$args.amount < 1000")
        run = await runtime.resume(run, failed=True)
    assert (run.status, bank.paid) == ("completed", [500])


@pytest.mark.parametrize(("before", "paid"), [((), [1]), (("3",), [3])])
async def test_not_called_holds_across_the_items_of_a_waiting_run(project, bank, before, paid):
    async with Runtime(tools=[bank.pay]) as runtime:
        await runtime.run(project.workflow(EACH_ASKED))
        for request in await runtime.inbox():
            if request.ask in before:
                await runtime.answer(request, {"approved": True})
        require(project, 'not called("pay")')
        for request in reversed(await runtime.inbox()):
            await runtime.answer(request, {"approved": True})
    assert bank.paid == paid


async def test_a_new_policy_on_a_map_binds_the_calls_inside_it(project, bank):
    async with Runtime(tools=[bank.pay]) as runtime:
        await runtime.run(project.workflow(EACH_ASKED))
        require(project, "approved()", 'at = "each"')
        await runtime.answer((await runtime.inbox())[0], {"approved": True})
    assert bank.paid == []


async def test_agents_side_by_side_do_not_each_make_the_one_call(project, bank):
    require(project, 'not called("pay")')
    flow, clerk = Workflow("flow"), ToolAgent("clerk", tools=[bank.pay], max_rounds=1)
    flow.map(
        "each",
        [1, 2],
        lambda body, _: body.agent("ask", clerk, task="Pay"),
        max_items=2,
        on_error="skip",
    )
    replies = {"pick": "pay", "pick_next": None, "fill_pay": {"amount": 7}, "answer": "Done"}
    async with Runtime(models=ScriptedModel(replies)) as runtime:
        await runtime.run(flow)
    assert bank.paid == [7]


@pytest.mark.parametrize("facts", [True, False])
async def test_a_compiled_program_is_held_to_todays_sources_of_facts(project, facts):
    project.write("erp.py", "def find(name: str) -> str: ...\ndef send(to: str) -> None: ...")
    tools = '[tools]\nsend = "erp:send"\nfind = { python = "erp:find", facts = %s }'
    project.write("lattice.toml", tools % "true")
    source = project.workflow("""
nodes:
  name: {op: LLM_WRITE, max_words: 3, out: $vars.name}
  find: {op: TOOL_CALL, tool: find, args: {name: $vars.name}, after: name, out: $vars.to}
  send: {op: TOOL_CALL, tool: send, args: {to: $vars.to}, after: find}
policies: [{name: known, tool: send, require: not generated($args.to)}]
output: done
""")
    compiled = await asyncio.to_thread(project.lattice, "compile", "flow.yaml")
    project.write("lattice.toml", tools % str(facts).lower())
    async with Runtime(models=ScriptedModel({})) as runtime:
        for flow in (source, Workflow.load(project.write("compiled.json", compiled.out))):
            assert (await runtime.check(flow)).is_safe == facts


async def test_a_new_policy_of_one_call_holds_for_calls_that_are_ready_together(project, bank):
    workflow = project.workflow("""
        nodes:
          ask: {op: HUMAN, ask: "Pay?"}
          each:
            op: MAP
            over: [1, 2, 3]
            max_items: 3
            on_error: skip
            after: ask
            body: {nodes: {pay: {op: TOOL_CALL, tool: pay, args: {amount: $tmp.item}}}, output: 1}
        output: done
    """)
    async with Runtime(tools=[bank.pay]) as runtime:
        await runtime.run(workflow)
        require(project, 'not called("pay")')
        await runtime.answer((await runtime.inbox())[0], {"approved": True})
    assert bank.paid == [1]
