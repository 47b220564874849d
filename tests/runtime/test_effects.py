"""Calls in doubt, keys, and trying a failed run again."""

import asyncio

import pytest

from lattice import LatticeError, Runtime, tool

PAY = """
input:
  type: object
  required: [amount]
  properties: {amount: {type: number}, invoice: {type: string}}
%s
nodes:
  pay: {op: TOOL_CALL, tool: pay, args: {amount: $in.amount}, retry: {attempts: 1},
        out: $vars.r, %s}
output: $vars.r
"""
PLAIN = PAY % ("", "")
KEYED_CALL = PAY % ("", 'key: $in.invoice ?? ""')
KEYED_RUN = PAY % ('key: $in.invoice ?? ""', "")
INVOICE = {"amount": 5, "invoice": "I-1"}


@pytest.fixture
async def runtime(bank):
    async with Runtime(tools=[bank.pay]) as runtime:
        yield runtime


async def test_a_tool_that_acts_and_then_raises_waits_for_a_person(project, runtime, bank):
    handled = PLAIN.replace(
        "output: $vars.r",
        "  plan_b: {op: PACK, value: 1}\noutput: 1\n"
        "edges: [{from: pay, to: plan_b, outcome: failed}]",
    )
    bank.faults = ["hang up"]
    run = await runtime.run(project.workflow(handled), INVOICE)
    assert (run.status, run.error_step) == ("in_doubt", "pay")
    assert f"lattice resolve {run.run_id}" in run.next_step
    assert (await runtime.resume(run, failed=True)).status == "in_doubt"
    assert bank.paid == [5]


@pytest.mark.parametrize(
    ("verdict", "status", "output", "paid"),
    [
        ({"done": "by hand"}, "completed", "by hand", [5]),
        ({"retry": True}, "completed", "receipt 2", [5, 5]),
        ({"fail": True}, "failed", None, [5]),
    ],
)
async def test_resolve_says_what_happened(project, runtime, bank, verdict, status, output, paid):
    bank.faults = ["hang up"]
    run = await runtime.resolve(await runtime.run(project.workflow(PLAIN), INVOICE), **verdict)
    assert (run.status, run.output, bank.paid) == (status, output, paid)
    await runtime.replay(run)


async def test_a_result_given_by_hand_is_validated(project, runtime, bank):
    bank.faults = ["hang up"]
    run = await runtime.run(project.workflow(PLAIN), INVOICE)
    with pytest.raises(LatticeError, match="not valid"):
        await runtime.resolve(run, done=7)
    assert (await runtime.get(run)).status == "in_doubt"


async def test_a_result_that_comes_after_its_time_out_settles_the_doubt(project):
    go_on, calls = asyncio.Event(), []

    @tool
    async def pay(amount: float) -> str:
        calls.append(amount)
        await go_on.wait()
        return "late"

    async with Runtime(tools=[pay]) as runtime:
        run = await runtime.run(project.workflow(PAY % ("", "timeout: 10ms")), INVOICE)
        assert run.status == "in_doubt"
        go_on.set()
        async with asyncio.timeout(30):
            while (run := await runtime.get(run)).status != "completed":
                await asyncio.sleep(0.01)
    assert (run.output, calls) == ("late", [5])


async def test_a_failed_run_goes_on_from_the_step_that_failed(project, runtime, bank):
    text = """
    nodes:
      first: {op: TOOL_CALL, tool: pay, args: {amount: 1}}
      second: {op: TOOL_CALL, tool: pay, args: {amount: 2}, retry: {attempts: 1}, after: [first]}
    output: done
    """
    bank.faults = [None, "refuse"]
    run = await runtime.run(project.workflow(text))
    assert (await runtime.resume(run)).status == "failed"
    assert (await runtime.resume(run, failed=True)).output == "done"
    assert bank.paid == [1, 2]
    await runtime.replay(run)


async def test_a_run_with_bad_input_is_never_reopened(project, runtime, bank):
    run = await runtime.run(project.workflow(PLAIN), {"amount": "five"})
    assert (await runtime.resume(run, failed=True)).error_code == "invalid_input"
    assert bank.paid == []


async def test_a_calls_key_holds_across_runs_and_outlives_prune(project, runtime, bank):
    flow = project.workflow(KEYED_CALL)
    runs = await asyncio.gather(*(runtime.run(flow, INVOICE) for _ in range(4)))
    assert await runtime.prune(older_than_days=0) == 4
    runs.append(await runtime.run(flow, INVOICE))
    assert {run.output for run in runs} == {"receipt 1"}
    assert (await runtime.run(flow, {"amount": 6, "invoice": "I-2"})).output == "receipt 2"


async def test_a_key_in_doubt_is_not_paid_by_another_run(project, runtime, bank):
    flow, bank.faults = project.workflow(KEYED_CALL), ["hang up"]
    first, second = await runtime.run(flow, INVOICE), await runtime.run(flow, INVOICE)
    assert (second.status, first.run_id in second.error) == ("in_doubt", True)
    await runtime.resolve(first, done="by hand")
    assert (await runtime.resolve(second, retry=True)).output == "by hand"
    assert bank.paid == [5]


async def test_a_key_is_free_again_if_nothing_was_done(project, runtime, bank):
    flow, bank.faults = project.workflow(KEYED_CALL), ["refuse"]
    assert (await runtime.run(flow, INVOICE)).status == "failed"
    assert (await runtime.run(flow, INVOICE)).output == "receipt 1"


@pytest.mark.parametrize("text", [KEYED_CALL, KEYED_RUN])
async def test_an_empty_key_fails_and_is_never_shared(project, runtime, bank, text):
    run = await runtime.run(project.workflow(text), {"amount": 5})
    assert (run.status, bank.paid) == ("failed", [])


async def test_a_keyed_run_that_failed_is_carried_on(project, runtime, bank):
    flow, bank.faults = project.workflow(KEYED_RUN), ["refuse"]
    failed = await runtime.run(flow, INVOICE)
    first, second = await asyncio.gather(runtime.run(flow, INVOICE), runtime.run(flow, INVOICE))
    assert failed.run_id == first.run_id == second.run_id == second.repeat_of
    assert (first.status, first.repeat_of, bank.paid) == ("completed", None, [5])


async def test_cancel_waits_for_the_call_under_way_and_starts_no_other(project):
    began, go_on, done = asyncio.Event(), asyncio.Event(), []

    @tool
    async def pay(amount: float) -> None:
        began.set()
        await go_on.wait()
        done.append(amount)

    text = """
    nodes:
      first: {op: TOOL_CALL, tool: pay, args: {amount: 1}}
      second: {op: TOOL_CALL, tool: pay, args: {amount: 2}, after: [first]}
    output: done
    """
    async with Runtime(tools=[pay]) as runtime:
        run = await runtime.start(project.workflow(text))
        await began.wait()
        asyncio.get_running_loop().call_later(0.01, go_on.set)
        assert (await runtime.cancel(run)).status == "cancelled"
        assert (await runtime.resume(run, failed=True)).status == "cancelled"
        await runtime.replay(run)
    assert done == [1]


async def test_events_follow_a_run_to_its_end(project, runtime):
    run = await runtime.start(project.workflow(PLAIN), INVOICE)
    events = [event async for event in runtime.events(run)]
    assert [event.seq for event in events] == list(range(len(events)))
    assert events[-1].data == {"status": "completed"}
    assert [event.data["value"] for event in events if event.kind == "step_ended"] == ["receipt 1"]


async def test_secrets_in_an_error_never_reach_the_journal(project, monkeypatch):
    monkeypatch.setenv("ERP_TOKEN", "tok-0123456789")

    @tool
    def pay(amount: float) -> str:
        raise OSError("Bearer tok-0123456789 refused by postgres://erp:hunter22@db/orders")

    async with Runtime(tools=[pay]) as runtime:
        run = await runtime.run(project.workflow(PLAIN), INVOICE)
    stored = (project.folder / ".lattice" / "journal.db").read_bytes()
    assert b"refused by" in stored
    assert not any(s in run.error or s.encode() in stored for s in ("tok-0123", "hunter22"))
