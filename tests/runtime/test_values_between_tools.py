"""What one tool returns reaches the next one whole, also by way of the journal."""

from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel, Field

from lattice import Runtime

LONG = Decimal("9876543210987654.321")
FLOW = """
nodes:
  get: {op: TOOL_CALL, tool: get, out: $vars.got}
  approve: {op: HUMAN, ask: "Go on?"}
  put: {op: TOOL_CALL, tool: put, args: {value: $vars.got}, out: $vars.put}
edges: [{from: get, to: approve}, {from: approve, to: put}]
output: $vars.put
"""


class Payment(BaseModel):
    amount: Decimal
    payee: str = Field(validation_alias="PayeeName")


async def passed(project, get, put, flow=FLOW):
    async with Runtime(tools=[get, put]) as runtime:
        await runtime.run(project.workflow(flow), {})
    async with Runtime(tools=[get, put]) as runtime:
        (request,) = await runtime.inbox()
        return (await runtime.answer(request, {"approved": True})).output


@pytest.mark.parametrize("number", [LONG, Decimal("1.000000000000000001"), Decimal(10**19 + 1)])
async def test_a_long_decimal_keeps_its_digits(project, number):
    def get() -> Decimal:
        return number

    def put(value: Decimal) -> str:
        return str(value)

    assert await passed(project, get, put) == str(number)


async def test_a_long_decimal_is_still_a_number(project):
    def get() -> Decimal:
        return LONG

    def put(value: Any) -> bool:
        return isinstance(value, float)

    assert await passed(project, get, put) is True


@pytest.mark.parametrize("value", ["$vars.got", "{PayeeName: Ada, amount: $vars.got.amount}"])
async def test_a_model_with_a_validation_alias_is_taken_under_either_name(project, value):
    def get() -> Payment:
        return Payment(PayeeName="Ada", amount=LONG)

    def put(value: Payment) -> str:
        return f"{value.payee} {value.amount}"

    flow = FLOW.replace("value: $vars.got", f"value: {value}")
    assert await passed(project, get, put, flow) == f"Ada {LONG}"
