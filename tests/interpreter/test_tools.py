import asyncio
import datetime
import enum
import threading
from decimal import Decimal

import pytest
from pydantic import BaseModel, field_validator

from lattice import AgentResult, BaseAgent, LatticeError, NothingDone, ToolContext, tool


def calling(name, fields=""):
    node = f"op: TOOL_CALL, tool: {name}, out: $vars.r, retry: {{backoff: 1ms}}"
    return f"nodes: {{call: {{{node}, {fields}}}}}\noutput: $vars.r"


class Speed(enum.Enum):
    fast = "fast"


class Line(BaseModel):
    price: Decimal

    @field_validator("price")
    @classmethod
    def is_lucky(cls, price):
        if price == 13:
            raise ValueError("unlucky")
        return price


async def test_a_tool_gets_the_types_that_it_declares(run):
    got = []

    def book(day: datetime.date, speed: Speed, lines: list[Line], json: int = 7) -> Line:
        got.extend([day, speed, lines[0].price, json])
        return lines[0]

    args = "args: {day: 2025-03-01, speed: fast, lines: [{price: 0.1}], json: $in.n ?? null}"
    assert (await run(calling("book", args), tools=[book])).output == {"price": 0.1}
    assert got == [datetime.date(2025, 3, 1), Speed.fast, Decimal("0.1"), 7]


async def test_arguments_that_a_tools_own_validator_refuses_never_reach_it(run):
    def book(line: Line) -> None:
        raise AssertionError

    failed = await run(calling("book", "args: {line: {price: 13}}"), tools=[book])
    assert (failed.status, failed.error_code) == ("failed", "invalid_arguments")
    assert "line.price" in failed.error


async def test_a_tool_cannot_change_the_runs_state(run):
    @tool(effect="read")
    def spoil(data: dict) -> None:
        data["xs"].clear()

    text = "nodes: {call: {op: TOOL_CALL, tool: spoil, args: {data: $in}}}\noutput: $in.xs"
    assert (await run(text, {"xs": [1]}, tools=[spoil])).output == [1]


async def test_blocking_tools_run_side_by_side(run):
    both = threading.Barrier(2, timeout=30)

    @tool(effect="read")
    def meet() -> int:
        return both.wait()

    text = "nodes: {a: {op: TOOL_CALL, tool: meet}, b: {op: TOOL_CALL, tool: meet}}\noutput: met"
    assert (await run(text, tools=[meet])).output == "met"


@pytest.mark.parametrize(
    ("effect", "error", "calls", "status"),
    [
        ("read", OSError, 3, "failed"),
        ("read", SystemExit, 3, "failed"),
        ("read", StopIteration, 3, "failed"),
        ("idempotent", OSError, 3, "failed"),
        ("once", NothingDone, 3, "failed"),
        ("once", OSError, 1, "in_doubt"),
    ],
)
async def test_a_step_that_always_fails_is_called_as_its_effect_allows(
    run, effect, error, calls, status
):
    keys = []

    @tool(effect=effect)
    def flaky(context: ToolContext) -> None:
        keys.append(context.idempotency_key)
        raise error("down")

    ended = await run(calling("flaky"), tools=[flaky])
    assert (len(keys), len(set(keys)), ended.status) == (calls, 1, status)
    assert "down" in ended.error


async def test_pauses_double_with_jitter(run, monkeypatch):
    pauses, sleep = [], asyncio.sleep

    async def record(seconds):
        pauses.append(seconds)
        await sleep(0 if seconds > 1 else seconds)

    @tool(effect="read")
    async def down() -> None:
        raise OSError

    monkeypatch.setattr(asyncio, "sleep", record)
    text = "nodes: {a: {op: TOOL_CALL, tool: down, retry: {attempts: 4, backoff: 4s}}}\noutput: 1"
    await run(text, tools=[down])
    backoffs = [pause for pause in pauses if pause > 1]
    assert all(most / 2 <= each < most for each, most in zip(backoffs, (4, 8, 16), strict=True))


@pytest.mark.parametrize(("effect", "status"), [("read", "failed"), ("once", "in_doubt")])
@pytest.mark.parametrize("is_async", [True, False])
async def test_a_call_that_hangs_times_out(run, effect, status, is_async):
    async def hang_politely() -> None:
        await asyncio.Event().wait()

    def hang() -> None:
        threading.Event().wait(30)

    hanging = tool(hang_politely if is_async else hang, name="hang", effect=effect)
    ended = await run(calling("hang", "timeout: 20ms"), tools=[hanging])
    assert ended.status == status
    assert "within 0.02 s" in ended.error


@pytest.mark.parametrize(
    "result", ["seven", True, float("nan"), object(), pytest.param("\ud800", id="surrogate")]
)
async def test_a_result_that_breaks_its_type_is_never_written(run, result):
    @tool(effect="read")
    def count() -> int:
        return result

    assert (await run(calling("count"), tools=[count])).status == "failed"


async def test_two_idempotent_calls_in_one_scope_get_two_keys(run):
    @tool(effect="idempotent")
    def post(context: ToolContext) -> str:
        return context.idempotency_key

    call = "{op: TOOL_CALL, tool: post, out: $vars.%s}"
    text = f"nodes: {{a: {call % 'a'}, b: {call % 'b'}}}\noutput: $vars.a != $vars.b"
    assert (await run(text, tools=[post])).output is True


async def test_a_type_with_no_schema_is_a_clear_error(run):
    def odd(lock: threading.Event) -> None: ...

    with pytest.raises(LatticeError, match="type hints of tool `odd`"):
        await run(calling("odd"), tools=[odd])


async def test_an_agent_is_charged_what_it_reports(run):
    class Echo(BaseAgent):
        max_cost_usd = 0.5

        async def execute(self, task, context=None):
            return AgentResult(agent_id=self.agent_id, task=task, output=task.upper(), cost_usd=0.2)

    text = "nodes: {a: {op: AGENT, agent: echo, task: hello, out: $vars.a}}\noutput: $vars.a"
    ended = await run(text, agents=[Echo(agent_id="echo", name="Echo")])
    assert (ended.output, ended.total_cost_usd) == ("HELLO", 0.2)
