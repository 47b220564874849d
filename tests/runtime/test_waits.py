"""WAIT steps and the signals that end them, from Python."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel, field_validator

from lattice import LatticeError, Runtime, Workflow
from lattice.lir.errors import JournalError

REPLY = "op: WAIT, event: reply, key: $in.id, schema: {type: number}, out: $vars.sum"
WAITS = f"nodes:\n  reply: {{{REPLY}, checks: $out > 0}}\noutput: $vars.sum"
PAYS = f"""
input: {{type: object, required: [id], properties: {{id: {{type: integer}}}}}}
nodes:
  fee: {{op: TOOL_CALL, tool: pay, args: {{amount: $in.id}}}}
  reply: {{{REPLY}, after: fee}}
  nap: {{op: WAIT, for: 0s, after: reply}}
  pay: {{op: TOOL_CALL, tool: pay, args: {{amount: $vars.sum}}, after: nap}}
output: $vars.sum
"""


async def ended(runtime, run):
    async with asyncio.timeout(30):
        while (run := await runtime.get(run)).status in ("waiting", "running"):
            await asyncio.sleep(0.02)
    return run


async def requests_of(runtime, run):
    return [each.data["request"] async for each in runtime.events(run) if "request" in each.data]


async def test_a_wait_outlives_its_process_is_no_question_and_replays(project, bank):
    async with Runtime(tools=[bank.pay]) as runtime:
        run = await runtime.run(project.workflow(PAYS), {"id": 7})
        assert (run.status, await runtime.inbox()) == ("waiting", [])
        *_, opened = [e async for e in runtime.events(run) if "request_id" in e.data]
        with pytest.raises(LatticeError, match="there is no request"):
            await runtime.answer(opened.data["request_id"], 5)
    async with Runtime(tools=[bank.pay]) as runtime:
        assert (await runtime.signal("reply", "7", 12.5)).output == 12.5
        assert (await runtime.replay(run)).output == 12.5
    assert bank.paid == [7, 12.5]


async def test_each_signal_goes_to_one_wait_in_order_whichever_comes_first(project):
    flow = project.workflow(WAITS)
    async with Runtime() as runtime:
        for amount in (1, 2):
            assert await runtime.signal("reply", "a", amount) is None
        runs = [await runtime.run(flow, {"id": "a"}) for _ in range(4)]
        assert [run.output for run in runs] == [1, 2, None, None]
        for event, key in (("other", "a"), ("reply", "A")):
            assert await runtime.signal(event, key, 3) is None
        assert (await runtime.signal("reply", "a", 4)).run_id == runs[2].run_id
        assert (await runtime.get(runs[3])).status == "waiting"


@pytest.mark.parametrize(
    ("waited", "sent", "matches"),
    [(1042, "1042", True), ("1042 ", 1042.0, True), (1.50, "1.5", True), ("007", 7, False)],
)
async def test_a_number_and_its_digits_are_one_key(project, waited, sent, matches):
    async with Runtime() as runtime:
        await runtime.run(project.workflow(WAITS), {"id": waited})
        assert bool(await runtime.signal("reply", sent, 1)) == matches


async def test_a_delivery_counts_once_before_and_after_it_is_taken(project):
    flow = project.workflow(WAITS)
    async with Runtime() as runtime:
        for amount in (1, 2):
            await runtime.signal("reply", 1, amount, delivery_id="mail-1")
        assert [(await runtime.run(flow, {"id": 1})).output for _ in range(2)] == [1, None]
        assert await runtime.signal("reply", 1, 1, delivery_id="mail-1") is None


async def test_data_that_does_not_fit_is_reported_and_kept_and_blocks_nothing(project):
    async with Runtime() as runtime:
        await runtime.signal("reply", 1, "early")
        await runtime.run(project.workflow(WAITS), {"id": 1})
        with pytest.raises(LatticeError, match=r"\$out > 0") as refused:
            await runtime.signal("reply", 1, -1)
        assert refused.value.code == "invalid_event"
        assert (await runtime.signal("reply", 1, 5)).output == 5
        anything = project.workflow(WAITS.replace("{type: number}", "{}").replace("> 0", "!= 0"))
        assert [(await runtime.run(anything, {"id": 1})).output for _ in range(2)] == ["early", -1]


async def test_a_signal_after_the_time_out_is_kept_though_no_timer_has_fired(project):
    timed = project.workflow(WAITS.replace("checks:", "timeout: 300ms, checks:"))
    async with Runtime() as runtime:
        late = await runtime.run(timed, {"id": 1})
    time.sleep(0.3)
    async with Runtime() as runtime:
        assert await runtime.signal("reply", 1, 5) is None
        assert (await runtime.resume(late)).error_code == "timeout"
        assert (await runtime.resume(late, failed=True)).output == 5
        assert (await runtime.replay(late)).output == 5


async def test_a_run_that_stops_before_it_reads_its_signal_passes_it_on(project):
    both = f"""
    nodes:
      halt: {{op: WAIT, event: halt, key: $in.id}}
      stop: {{op: FAIL, message: Halted., after: halt}}
      reply: {{{REPLY}}}
    output: 1
    """
    async with Runtime() as runtime:
        first = await runtime.run(project.workflow(both, "both"), {"id": 1})
        second = await runtime.run(project.workflow(WAITS), {"id": 1})
        await asyncio.gather(runtime.signal("halt", 1), runtime.signal("reply", 1, 5))
        assert (await runtime.get(first)).error_code == "rejected"
        assert (await ended(runtime, second)).output == 5


async def test_items_wait_side_by_side_and_each_round_takes_the_next_signal(project):
    flow = project.workflow("""
        nodes:
          each:
            op: MAP
            over: [a, b]
            concurrency: 1
            out: $vars.all
            body:
              nodes:
                again:
                  op: LOOP
                  until: $out > 10
                  max_rounds: 3
                  out: $tmp.last
                  body:
                    nodes:
                      w: {op: WAIT, event: e, key: $tmp.item, schema: {type: number}, out: $tmp.n}
                    output: $tmp.n
              output: $tmp.last
        output: $vars.all
    """)
    async with Runtime() as runtime:
        await runtime.run(flow, {})
        sent = (("b", 1), ("a", 2), ("b", 30), ("a", 40))
        runs = [await runtime.signal("e", key, n) for key, n in sent]
        assert [run.output for run in runs] == [None, None, None, [40, 30]]
        assert (await runtime.replay(runs[-1])).output == [40, 30]


async def test_an_early_signal_is_found_after_a_crash_before_the_match(project, monkeypatch):
    def crash(*_):
        raise JournalError("the disk is full")

    async with Runtime() as runtime:
        await runtime.signal("reply", 1, 5)
        with monkeypatch.context() as patch, pytest.raises(JournalError):
            patch.setattr("lattice.runtime.driving.signals.collect", crash)
            await runtime.run(project.workflow(WAITS), {"id": 1})
        assert [run.output for run in await runtime.resume_all()] == [5]


async def test_a_cancelled_run_takes_no_signal(project):
    flow = project.workflow(WAITS)
    async with Runtime() as runtime:
        assert (await runtime.cancel(await runtime.run(flow, {"id": 1}))).status == "cancelled"
        assert await runtime.signal("reply", 1, 5) is None
        assert (await runtime.run(flow, {"id": 1})).output == 5


async def test_more_timers_than_are_fired_at_once_all_fire(project):
    flow = project.workflow("nodes: {nap: {op: WAIT, for: $in.t}}\noutput: 1")
    async with Runtime() as runtime:
        runs = await asyncio.gather(*(runtime.run(flow, {"t": "1s"}) for _ in range(300)))
        assert {(await ended(runtime, run)).status for run in runs} == {"completed"}
        times = [each.at async for each in runtime.events(runs[0]) if each.step == "nap"]
        assert times[-1] - times[0] >= 1


@pytest.mark.parametrize(
    ("until", "zone", "instant"),
    [
        ("2020-07-01", None, "2020-07-01T00:00"),
        ("2020-07-01", "Europe/Berlin", "2020-06-30T22:00"),
        ("2020-01-01 09:00", "Europe/Berlin", "2020-01-01T08:00"),
        ("2020-01-01T09:00:00-05:00", "Europe/Berlin", "2020-01-01T14:00"),
        ("2020-10-25T02:30", "Europe/Berlin", "2020-10-25T00:30"),
        ("2020-03-29T02:30", "Europe/Berlin", "2020-03-29T01:30"),
        ("2020-01-01 09:00", None, None),
        ("01/02/2020", None, None),
    ],
)
async def test_a_time_is_read_in_its_zone_and_one_that_is_past_ends_at_once(until, zone, instant):
    flow = Workflow("due")
    flow.wait("due", until="$in.due", timezone=zone)
    async with Runtime() as runtime:
        run = await runtime.run(flow, {"due": until})
        waited = [each["until"] for each in await requests_of(runtime, run)]
    if instant:
        assert (run.status, waited) == (
            "completed",
            [datetime.fromisoformat(f"{instant}Z").timestamp()],
        )
    else:
        assert (run.status, waited) == ("failed", []) and until in run.error


async def test_the_builder_takes_python_times_and_tests_a_types_own_rules():
    class Reply(BaseModel):
        order: str

        @field_validator("order")
        @classmethod
        def is_upper(cls, order):
            assert order.isupper()
            return order

    flow = Workflow("built")
    nap = flow.wait("nap", timedelta(0))
    due = flow.wait("due", until=datetime(2020, 1, 1, tzinfo=UTC), after=nap)
    flow.wait("reply", event="reply", key="order-{{ $in.id }}", schema=Reply, after=due)
    async with Runtime() as runtime:
        await runtime.run(flow, {"id": 1})
        assert (await runtime.signal("reply", "order-1", {"order": "a"})).status == "waiting"
        assert (await runtime.signal("reply", "order-1", Reply(order="A"))).output == {"order": "A"}


async def test_a_fork_takes_a_signal_only_if_it_has_effects(project, bank):
    async with Runtime(tools=[bank.pay]) as runtime:
        run = await runtime.run(project.workflow(PAYS), {"id": 7})
        assert (await runtime.fork(run, at="reply")).error_code == "effects_not_allowed"
        heir = await runtime.fork(run, at="reply", allow_effects=True)
        assert (await runtime.signal("reply", 7, 5)).run_id == heir.run_id
        await runtime.signal("reply", 7, 6)
        assert (await runtime.fork(heir, at="reply")).output == 5
        assert (await runtime.run(project.workflow(WAITS), {"id": 7})).output == 6
    assert bank.paid == [7, 5]


async def test_a_dry_run_neither_waits_nor_takes_a_signal(project, bank):
    flow = project.workflow(PAYS.replace("for: 0s", "for: 9d"))
    async with Runtime(tools=[bank.pay]) as runtime:
        await runtime.signal("reply", 7, 5)
        dry = await runtime.run(flow, {"id": 7}, dry_run=True)
        assert [call["args"] for call in dry.would_call] == [{"amount": 7}, None]
        assert (await runtime.run(project.workflow(WAITS), {"id": 7})).output == 5


async def test_a_row_that_is_fed_again_takes_its_earlier_event_and_pays_nothing(project, bank):
    flow = project.workflow(PAYS)
    async with Runtime(tools=[bank.pay]) as runtime:
        rows = [run async for run in runtime.batch(flow, project.write("a.csv", "id\n1\n2"))]
        assert [run.status for run in rows] == ["waiting", "waiting"]
        await runtime.signal("reply", 1, 50)
        rows = [run async for run in runtime.batch(flow, project.write("b.csv", "id\n3\n1"))]
        assert [(run.status, run.output) for run in rows] == [("waiting", None), ("repeat", 50)]
    assert sorted(bank.paid) == [1, 2, 3, 50]


@pytest.mark.parametrize(("key", "data"), [("", 1), (None, 1), ("k" * 1001, 1), ("k", "\ud800")])
async def test_a_signal_that_cannot_be_stored_is_refused(key, data):
    async with Runtime() as runtime:
        with pytest.raises(LatticeError, match=r"signal's|JSON"):
            await runtime.signal("reply", key, data)
