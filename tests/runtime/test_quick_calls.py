"""The short cuts that quick calls take must not show."""

import asyncio
import contextvars
import threading
from datetime import date
from decimal import Decimal
from enum import StrEnum

import pytest

from lattice import Runtime, Workflow, tool
from lattice.runtime.driving import driver
from lattice.tools import python
from lattice.util import threads


@pytest.fixture
def unhurried(monkeypatch):
    """So that the short cuts are taken on a slow machine too."""
    monkeypatch.setattr(driver, "_TURN_SECONDS", 60)
    monkeypatch.setattr(python, "INSTANT", 60)
    monkeypatch.setattr(threads, "INSTANT", 0.02)


def chain(*functions, **keys):
    flow, after = Workflow("chain"), []
    for number, function in enumerate(functions):
        after = [flow.tool(f"s{number}", tool(function, effect="read"), after=after, **keys)]
    return flow


class Gate:
    """A tool that is quick, until it is shut."""

    def __init__(self):
        self.is_open, self.is_reached = threading.Event(), threading.Event()
        self.is_open.set()

        def through() -> bool:
            self.is_reached.set()
            return self.is_open.wait(60)

        self.through = through

    def shut(self):
        self.is_open.clear()
        self.is_reached.clear()


def nothing() -> None:
    pass


async def test_a_quick_tool_that_then_blocks_holds_up_no_other_run(unhurried):
    gate = Gate()
    flow = chain(gate.through)
    async with Runtime(journal=":memory:") as runtime:
        await runtime.run(flow)
        gate.shut()
        blocked = asyncio.create_task(runtime.run(flow))
        assert await asyncio.to_thread(gate.is_reached.wait, 60)
        assert (await runtime.run(chain(nothing))).status == "completed"
        assert not blocked.done()
        gate.is_open.set()
        assert (await blocked).output is True


async def test_a_quick_tool_that_then_blocks_still_times_out(unhurried):
    gate = Gate()
    flow = chain(gate.through, timeout="500ms", retry={"attempts": 1})
    async with Runtime(journal=":memory:") as runtime:
        await runtime.run(flow)
        gate.shut()
        assert (await runtime.run(flow)).error_code == "timeout"
    gate.is_open.set()


async def test_blocking_calls_each_get_a_thread_however_quick_the_last_was(unhurried):
    barrier = threading.Barrier(40, timeout=60)

    def meet(n: int) -> int:
        if n:
            barrier.wait()
        return n

    flow, meeting = Workflow("wide"), tool(meet, effect="read")
    first = flow.tool("first", meeting, args={"n": 0})
    items = list(range(1, 41))

    def body(steps, n):
        return steps.tool("meet", meeting, args={"n": n})

    flow.map("all", items, body, concurrency=40, after=[first])
    async with Runtime(journal=":memory:") as runtime:
        assert (await runtime.run(flow)).output == items


async def test_a_tools_context_variable_does_not_reach_the_next_step(unhurried):
    tenant = contextvars.ContextVar("tenant", default="nobody")

    async def enter() -> None:
        tenant.set("acme")

    async def look() -> str:
        return tenant.get()

    async with Runtime(journal=":memory:") as runtime:
        assert (await runtime.run(chain(enter, look))).output == "nobody"


async def test_a_loop_of_calls_that_never_wait_lets_others_have_a_turn():
    has_had_turn = asyncio.Event()

    async def look() -> bool:
        asyncio.get_running_loop().call_soon(has_had_turn.set)
        return has_had_turn.is_set()

    def body(steps, _):
        return steps.tool("look", tool(look, effect="read"))

    flow = Workflow("spin")
    flow.loop("spin", body, until="$out == true", max_rounds=1000)
    async with Runtime(journal=":memory:") as runtime:
        assert (await runtime.run(flow)).output is True


async def test_a_cancel_during_one_call_of_a_chain_stops_the_next(unhurried):
    made, cancels = [], []

    async def first() -> None:
        (run,) = await runtime.runs()
        cancels.append(asyncio.create_task(runtime.cancel(run)))
        await asyncio.sleep(0)

    async def second() -> None:
        made.append("second")

    async with Runtime(journal=":memory:") as runtime:
        assert (await runtime.run(chain(first, second))).status == "cancelled"
        await cancels[0]
    assert made == []


async def test_a_result_is_a_copy_made_of_jsons_own_types():
    class Colour(StrEnum):
        RED = "red"

    kept = {"plain": [1, {"a": None}], "other": [Colour.RED, Decimal("1.5"), (date(2026, 1, 2),)]}
    kept["keys"] = {1: "one"}

    def give():
        return kept

    def spoil() -> None:
        kept["plain"][1]["a"] = "changed"

    flow = chain(give, spoil)
    flow.output("$vars.s0")
    async with Runtime(journal=":memory:") as runtime:
        assert (await runtime.run(flow)).output == {
            "plain": [1, {"a": None}],
            "other": ["red", 1.5, ["2026-01-02"]],
            "keys": {"1": "one"},
        }
