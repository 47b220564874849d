"""A fork is held to the same rules as the run that it came from."""

import pytest
from pydantic import BaseModel, field_validator

from lattice import LatticeError, Runtime, Workflow, tool
from lattice.testing import ScriptedModel

BILL = """
input: {required: [most], properties: {most: {type: number}}}
nodes:
  bill: {op: PACK, value: $in.most - 1, checks: ["$out <= $in.most"], out: $vars.total}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: $vars.total}, after: bill}
output: done
"""


async def test_a_value_that_breaks_its_checks_is_not_paid(project, bank):
    async with Runtime(tools=[bank.pay]) as runtime:
        run = await runtime.run(project.workflow(BILL), {"most": 50})
        with pytest.raises(LatticeError, match="the value for `bill` is not valid"):
            await runtime.fork(run, at="pay", set={"bill": 9000}, allow_effects=True)
        assert len(await runtime.runs()) == 1
        await runtime.fork(run, at="pay", set={"bill": 20}, allow_effects=True)
    assert bank.paid == [49, 20]


async def test_a_check_that_reads_a_step_which_runs_again_fails_the_fork(project, bank):
    flow = project.workflow("""
nodes:
  limit: {op: TOOL_CALL, tool: limit, out: $vars.most}
  bill:
    {op: PACK, value: $vars.most - 45, checks: [$out <= $vars.most], out: $vars.total, after: limit}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: $vars.total}, after: bill}
output: done
""")

    @tool(effect="read")
    def limit() -> int:
        return 50

    async with Runtime(tools=[bank.pay, limit]) as runtime:
        run = await runtime.run(flow)
        fork = await runtime.fork(run, at="limit", set={"bill": 9000}, allow_effects=True)
        assert (fork.error_code, fork.error_step) == ("invalid", "bill")
        await runtime.replay(fork)
        assert (await runtime.resume(fork, failed=True)).status == "failed"
    assert bank.paid == [5]


class Bill(BaseModel):
    total: int

    @field_validator("total")
    @classmethod
    def is_even(cls, total):
        assert total % 2 == 0, "it must be even"
        return total


async def test_a_value_that_breaks_its_python_type_is_refused():
    flow = Workflow("bills")
    flow.extract("bill", input="Total: 4", schema=Bill)
    async with Runtime(models=ScriptedModel({"bill": {"total": 4}})) as runtime:
        run = await runtime.run(flow)
        with pytest.raises(LatticeError, match="it must be even"):
            await runtime.fork(run, at="bill", set={"bill": {"total": 5}})


async def test_a_new_policy_binds_a_fork(project, bank):
    project.write("lattice.toml", "")
    async with Runtime(tools=[bank.pay]) as runtime:
        run = await runtime.run(project.workflow(BILL), {"most": 500})
        policy = '[[policies]]\nname = "new"\ntool = "pay"\nrequire = "$args.amount < 100"'
        project.write("lattice.toml", policy)
        fork = await runtime.fork(run, at="pay", allow_effects=True)
    assert (fork.error_code, bank.paid) == ("policy", [499])
