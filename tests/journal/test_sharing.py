"""Runtimes in several processes, on one journal: keys, caps and rate limits."""

import asyncio
import time
from contextlib import aclosing
from itertools import chain

import pytest

from lattice import Runtime, tool
from lattice.contracts.rate_limits import RateLimit
from lattice.journal.sql.runs import SqlRuns
from lattice.models import ModelProfile, ModelReply
from lattice.runtime.actions import batches
from lattice.runtime.actions.continuing import BatchIdentity
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup import bindings, rate_limit
from lattice.runtime.setup.bindings import Provided
from lattice.runtime.setup.rate_limit import RateLimitedModel
from lattice.tables import open_table
from tests.journal.processes import together

INPUT = "input: {type: object, required: [id], properties: {id: {type: string}}}\n"
PAY = "nodes: {pay: {op: TOOL_CALL, tool: pay, args: {id: $in.id}, key: $in.id}}\noutput: done"
LABEL = "nodes: {n: {op: LLM_CLASSIFY, input: $in.id, labels: [a, b], repairs: 0}}\noutput: done"

on_postgres = pytest.mark.parametrize(
    "place", [pytest.param("postgres", marks=pytest.mark.cluster)], indirect=True
)


class Paid:
    """A dollar a thousand tokens, and every call uses 10 of them."""

    profile = ModelProfile("paid", usd_per_mtok=(1000, 1000))

    def __init__(self):
        self.sent_at = []

    async def complete(self, request):
        self.sent_at.append(time.monotonic())
        await asyncio.sleep(0.02)
        return ModelReply('{"label": "a"}', input_tokens=9, output_tokens=1)


async def test_a_cancel_that_is_cut_short_still_starts_no_row(place, project):
    flow, count, paid = project.workflow(INPUT + PAY), 150, []
    rows = project.write("rows.csv", "id\n" + "".join(f"r{n}\n" for n in range(count)))

    @tool
    async def pay(id: str) -> str:
        paid.append(id)
        return id

    async with aclosing(Engine(Provided.of(None, [pay], ()), journal=place)) as engine:
        runnable = engine.check(flow).linked
        table = open_table(rows, runnable.program.input)
        identity = BatchIdentity.of(runnable, table)
        batch = batches.open_batch(engine, runnable, rows, table, identity).batch
        cancelling = asyncio.ensure_future(anext(batches.cancel(engine, batch)))
        await asyncio.sleep(0)
        cancelling.cancel()
        assert 0 < engine.journal.batches.counts(batch.batch_id)[None] < count
    async with Runtime(tools=[pay], journal=place) as runtime:
        statuses = [run.status async for run in runtime.batch(flow, rows)]
    assert (statuses, paid) == (["cancelled"] * count, [])


def test_a_keyed_call_is_made_once_whoever_comes_to_it(place, project):
    flow = project.workflow(INPUT + PAY)

    async def work(meet):
        paid = []

        @tool
        async def pay(id: str) -> str:
            paid.append(id)
            return id

        async with Runtime(tools=[pay], journal=place) as runtime:
            await runtime.check(flow)
            meet()
            runs = await asyncio.gather(*(runtime.run(flow, {"id": f"{n}"}) for n in range(10)))
        assert {(run.status, run.error) for run in runs} == {("completed", None)}
        return paid

    assert sorted(chain(*together(work, work, work))) == list("0123456789")


def test_a_call_that_ends_while_its_twin_looks_is_not_in_doubt(place, project, monkeypatch):
    flow, is_owned = project.workflow(INPUT + PAY), SqlRuns.is_owned

    async def run(pay):
        async with Runtime(tools={"pay": pay}, journal=place) as runtime:
            return (await runtime.run(flow, {"id": "1"})).status

    def first(meet):
        async def pay(id: str) -> str:
            meet()  # The key is taken.
            meet()  # The twin has seen that, and is about to ask whether this run is alive.
            return id

        return run(pay)

    def twin(meet):
        def slowly(runs, run_id):
            monkeypatch.setattr(SqlRuns, "is_owned", is_owned)
            meet()
            time.sleep(0.2)
            return is_owned(runs, run_id)

        def pay(id: str) -> str:
            raise AssertionError("it was paid twice")

        monkeypatch.setattr(SqlRuns, "is_owned", slowly)
        meet()
        return run(pay)

    assert together(first, twin) == ["completed", "completed"]


def test_a_row_that_only_another_process_blocks_waits_for_it(place, project):
    flow, rows = project.workflow(INPUT + LABEL), project.write("rows.csv", "id\n" + "1\n" * 8)

    async def reserved(meet):
        async with Runtime(models=Paid(), journal=":memory:") as runtime:
            events = [e async for e in runtime.events(await runtime.run(flow, {"id": "1"}))]
        return next(e.data["reserved"]["nanos"] for e in events if "reserved" in e.data) / 1e9

    async def work(meet):
        async with Runtime(models=(model := Paid()), journal=place) as runtime:
            await runtime.check(flow)
            meet()
            runs = [run async for run in runtime.batch(flow, rows, max_usd=cap)]
        return [run.status for run in runs], len(model.sent_at)

    # There is room for one call at a time, and for six in all.
    cap = together(reserved)[0] + 0.055
    statuses, calls = zip(*together(work, work), strict=True)
    assert [each.count("completed") for each in statuses] == [6, 6]
    assert sum(calls) == 6


@on_postgres
def test_rpm_holds_across_processes(place, project, monkeypatch):
    flow = project.workflow(INPUT + LABEL)
    project.write("lattice.toml", '[models]\nSMALL_EXEC = {model = "openai:paid", rpm = 6}')
    monkeypatch.setattr(rate_limit, "_WINDOW", 0.8)

    async def work(meet):
        model = Paid()
        monkeypatch.setattr(bindings, "build_model", lambda *_: model)
        async with Runtime(journal=place) as runtime:
            await runtime.check(flow)
            meet()
            began = time.monotonic()
            await asyncio.gather(*(runtime.run(flow, {"id": f"{n}"}) for n in range(5)))
        return began, model.sent_at

    began, sent = zip(*together(work, work, work), strict=True)
    waited = sorted(at - min(began) for at in chain(*sent))
    assert len(waited) == 15
    assert all(seconds >= 0.8 * (n // 6) for n, seconds in enumerate(waited))


@on_postgres
def test_tokens_are_counted_at_their_most_until_the_answer_comes(journal, connect):
    ours, theirs, pace = journal.limits, connect().limits, RateLimit(None, 100, 600, 1)
    wait, ticket = ours.take_turn("m", 80, pace)
    assert wait == 0
    assert 500 < theirs.take_turn("m", 30, pace)[0] <= 605
    assert theirs.take_turn("other", 500, pace)[0] == 0
    ours.recount("m", ticket, -10)
    assert theirs.take_turn("m", 30, pace)[0] == 0
    assert ours.take_turn("m", 1, pace)[0] > 0


@on_postgres
@pytest.mark.parametrize("limits", [{}, {"tpm": 1000}])
async def test_a_providers_hold_reaches_other_processes(limits, journal, connect):
    ours, theirs = RateLimitedModel(Paid(), **limits), RateLimitedModel(Paid(), **limits)
    async with ours.turn(1, journal.limits):
        began = time.monotonic()
        ours.throttled(0.3)
    async with theirs.turn(1, connect().limits):
        assert time.monotonic() - began >= 0.29
