import asyncio
import subprocess
import sys

import pytest

from lattice import LatticeError, Runtime
from lattice.contracts.models import ModelProfile, ModelReply

LABEL = "{op: LLM_CLASSIFY, input: x, labels: [a, b], repairs: 0, retry: {attempts: 1}, %s}"
ONE = f"nodes: {{n: {LABEL % 'timeout: 50ms'}}}\noutput: done"
MANY = f"""
nodes:
  each:
    op: MAP
    over: [1, 2, 3, 4, 5, 6, 7, 8]
    as: n
    max_items: 8
    body: {{nodes: {{n: {LABEL % ""}}}, output: 1}}
output: done
"""


class PaidModel:
    """A dollar a thousand tokens, and every call uses 100 of them."""

    def __init__(self, price=(1000, 1000), seconds=0.002):
        self.profile = ModelProfile("paid", usd_per_mtok=price)
        self.calls = 0
        self._seconds = seconds

    async def complete(self, request):
        self.calls += 1
        await asyncio.sleep(self._seconds)
        return ModelReply('{"label": "a"}', input_tokens=95, output_tokens=5)


@pytest.fixture
async def reserved(project):
    """What one call reserves, in dollars: all that is charged if its usage never comes back."""
    async with Runtime(models=PaidModel(seconds=30), journal=":memory:") as runtime:
        run = await runtime.run(project.workflow(ONE))
    assert run.status == "failed"
    return run.total_cost_usd


async def test_a_call_that_times_out_is_charged_in_full(reserved):
    assert reserved > 0.1


async def test_calls_that_only_reservations_block_wait_their_turn(project, reserved):
    async with Runtime(models=PaidModel()) as runtime:
        run = await runtime.run(project.workflow(MANY), max_usd=0.71 + reserved)
    assert (run.status, run.total_cost_usd, run.tokens) == ("completed", 0.8, 800)


async def test_concurrent_calls_never_pass_a_cap_and_a_higher_one_resumes(project, reserved):
    model = PaidModel()
    async with Runtime(models=model) as runtime:
        run = await runtime.run(project.workflow(MANY), max_usd=0.25 + reserved)
        assert (run.error_code, model.calls, run.total_cost_usd) == ("budget", 3, 0.3)
        await runtime.replay(run)
        assert (await runtime.resume(run)).error_code == "budget"
        run = await runtime.resume(run, max_usd=100)
        await runtime.replay(run)
    assert (run.status, model.calls, run.total_cost_usd) == ("completed", 8, 0.8)


async def test_the_call_that_could_pass_a_limit_of_tokens_is_not_made(project):
    model = PaidModel(price=(0, 0))
    flow = project.workflow(f"budget: {{tokens: 30, prove: false}}\n{ONE}")
    async with Runtime(models=model) as runtime:
        run = await runtime.run(flow)
    assert (run.status, run.error_code, model.calls) == ("failed", "budget", 0)


async def test_warn_at_raises_one_alert(project):
    flow = project.workflow(f"budget: {{usd: 100, warn_at: 0.003, prove: false}}\n{MANY}")
    quiet = project.workflow(f"budget: {{usd: 100, warn_at: 0.01, prove: false}}\n{MANY}", "quiet")
    async with Runtime(models=PaidModel()) as runtime:
        for each, alerts in ((flow, 1), (quiet, 0)):
            kinds = [event.kind async for event in runtime.events(await runtime.run(each))]
            assert kinds.count("alert") == alerts


async def test_an_unknown_price_is_not_zero(project):
    async with Runtime(models=PaidModel(price=None)) as runtime:
        assert (await runtime.run(project.workflow(MANY))).total_cost_usd is None
        with pytest.raises(LatticeError, match="usd_per_mtok"):
            await runtime.run(project.workflow(MANY), max_usd=1)


async def test_a_batchs_cap_covers_all_its_rows_across_commands(project, reserved):
    model, flow = PaidModel(), project.workflow(ONE.replace("50ms", "30s"))
    rows = project.write("rows.csv", "n\n" + "".join(f"{n}\n" for n in range(10)))
    for cap, completed in ((0.25, 3), (0.25, 3), (0.55, 6), (100, 10)):
        async with Runtime(models=model) as runtime:
            runs = [run async for run in runtime.batch(flow, rows, max_usd=cap + reserved)]
        assert sum(run.status == "completed" for run in runs) == model.calls == completed
        assert {run.error_code for run in runs} <= {None, "budget"}


DIES_IN_ITS_SECOND_CALL = """
import asyncio, os, sys
from lattice import Runtime, Workflow
from lattice.contracts.models import ModelProfile

class Dying:
    profile, calls = ModelProfile("paid", usd_per_mtok=(1000, 1000)), 0

    async def complete(self, request):
        self.calls += 1
        await asyncio.sleep(30) if self.calls == 1 else os._exit(9)

async def main(cap, rows=None):
    async with Runtime(models=Dying()) as runtime:
        flow = Workflow.load("flow.yaml")
        if rows:
            [run async for run in runtime.batch(flow, rows, max_usd=float(cap))]
        await runtime.run(flow)

asyncio.run(main(*sys.argv[1:]))
"""


def crash(project, *args):
    command = [sys.executable, "-c", DIES_IN_ITS_SECOND_CALL, *map(str, args)]
    assert subprocess.run(command, cwd=project.folder, check=False).returncode == 9


async def test_calls_that_a_crash_cuts_off_stay_charged_to_the_run(project, reserved):
    cap, model = round(2.5 * reserved, 3), PaidModel()
    project.workflow(f"budget: {{usd: {cap}, prove: false}}\n{MANY}")
    crash(project, cap)
    run_id = (await asyncio.to_thread(project.lattice, "runs", "--json")).line["run_id"]
    async with Runtime(models=model) as runtime:
        run = await runtime.resume(run_id)
        assert (run.error_code, model.calls, run.total_cost_usd) == ("budget", 0, 2 * reserved)
        run = await runtime.resume(run_id, max_usd=100)
    assert (run.status, run.total_cost_usd) == ("completed", pytest.approx(2 * reserved + 0.8))


async def test_calls_that_a_crash_cuts_off_stay_charged_to_the_batch(project, reserved):
    model, flow = PaidModel(), project.workflow(ONE.replace("50ms", "30s"))
    rows = project.write("rows.csv", "n\n" + "".join(f"{n}\n" for n in range(10)))
    crash(project, 2.5 * reserved, rows)
    for cap, completed in ((2.5 * reserved, 0), (3 * reserved + 0.25, 3)):
        async with Runtime(models=model) as runtime:
            runs = [run async for run in runtime.batch(flow, rows, max_usd=cap)]
        assert sum(run.status == "completed" for run in runs) == model.calls == completed
        assert sum(run.total_cost_usd for run in runs) <= cap


async def test_a_callees_cap_holds_for_each_call_of_it_and_after_a_resume(project, reserved):
    project.workflow(f"budget: {{usd: {0.25 + reserved}, prove: false}}\n{MANY}", "inner")
    project.workflow(f"budget: {{usd: {0.05 + reserved}, prove: false}}\n{ONE}", "single")
    each = "{op: MAP, over: [1, 2, 3], max_items: 3, body: {nodes: {c: %s}, output: 1}}"
    calls = each % "{op: CALL, workflow: single.yaml}"
    flow = project.workflow(
        f"nodes: {{few: {calls}, many: {{op: CALL, workflow: inner.yaml, after: few}}}}\noutput: 1"
    )
    model = PaidModel(seconds=0)
    async with Runtime(models=model) as runtime:
        run = await runtime.run(flow)
        assert (run.error_code, model.calls) == ("budget", 3 + 3)
        assert "the workflow that `many` calls" in run.error
        run = await runtime.resume(run, max_usd=100)
    assert (run.error_code, model.calls) == ("budget", 3 + 3)


async def test_a_batch_keeps_its_cap_until_another_is_given(project, reserved):
    flow, model = project.workflow(ONE), PaidModel(seconds=0)
    rows = project.write("rows.csv", "n\n" + "".join(f"{n}\n" for n in range(8)))
    async with Runtime(models=model) as runtime:
        calls = []
        for cap in (0.25 + reserved, None, 100):
            _ = [run async for run in runtime.batch(flow, rows, max_usd=cap)]
            calls.append(model.calls)
    assert calls == [3, 3, 8]
