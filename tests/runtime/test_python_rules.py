"""A Pydantic type's own rules hold wherever the type is given."""

import asyncio
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, HttpUrl, model_validator

from lattice import AgentResult, BaseAgent, LatticeError, Runtime, Workflow, tool
from lattice.agents import ToolAgent
from lattice.lir.python_rules import PythonRules
from lattice.testing import ScriptedModel

WRONG, RIGHT = {"first": 9, "last": 2}, {"first": 2, "last": 9}
WHY = "the stay ends before it begins"


class Stay(BaseModel):
    first: int
    last: int

    @model_validator(mode="after")
    def is_in_order(self):
        if self.last < self.first:
            raise ValueError(WHY)
        return self


class Plain(BaseModel):
    type: Literal["a", "b"] = "a"
    strict: list[date] = Field(default_factory=list, max_length=3)
    amount: Decimal | None = Field(default=None, ge=0)


@pytest.mark.parametrize(
    ("kind", "valid", "invalid"),
    [
        (datetime, "2025-03-04T10:00:00", "soon"),
        (Annotated[Decimal, Field(decimal_places=0)], 2, 2.5),
        (Annotated[date, Field(ge=date(2025, 1, 1))], "2025-01-01", "2024-12-31"),
        (HttpUrl, "https://example.com", "ftp://example.com"),
        (dict[str, list[Stay | None]], {"a": [RIGHT]}, {"a": [WRONG]}),
    ],
)
def test_a_rule_that_no_schema_states_is_found(kind, valid, invalid):
    rules = PythonRules.of(kind)
    assert (rules.violations(valid), bool(rules.violations(invalid))) == ([], True)


def test_a_type_that_its_schema_states_has_no_rules_of_its_own():
    assert PythonRules.of(Plain) is None


async def test_a_broken_rule_is_repaired_and_replays_without_the_type(project):
    flow, model = Workflow("flow"), ScriptedModel({"stay": [WRONG, RIGHT]})
    flow.extract("stay", Stay, input="from the 2nd to the 9th")
    async with Runtime(models=model) as runtime:
        run = await runtime.run(flow)
    assert run.output == RIGHT
    first, second = (str(each.messages) + str(each.schema) for each in model.requests)
    assert WHY in second and "x-lattice" not in first
    for command in ("replay", "show"):
        assert (await asyncio.to_thread(project.lattice, command, run.run_id)).status == 0


async def test_a_person_is_held_to_the_rules_wherever_they_answer(project):
    flow = Workflow("flow")
    flow.human("fix", corrects=flow.extract("stay", Stay, input="some days"))
    async with Runtime(models=ScriptedModel({"stay": WRONG})) as runtime:
        run = await runtime.run(flow)
        (request,) = await runtime.inbox()
        with pytest.raises(LatticeError, match=WHY):
            await runtime.answer(request, request.candidate)
    said = await asyncio.to_thread(project.lattice, "answer", request.request_id, "ok")
    assert "`Stay`" in said.err
    async with Runtime(models=ScriptedModel({})) as runtime:
        await runtime.check(flow)
        assert (await runtime.resume(run)).status == "waiting"
        (again,) = await runtime.inbox()
        assert WHY in again.ask
        assert (await runtime.answer(again, RIGHT)).output == RIGHT
        await runtime.replay(run)


async def test_an_input_is_held_to_the_rules_in_a_callee_too(project):
    inner, outer = Workflow("inner", input=Stay), Workflow("outer")
    inner.pack("nights", inner.input.last - inner.input.first)
    outer.call("call", inner, input=WRONG)
    async with Runtime() as runtime:
        for run in (await runtime.run(inner, WRONG), await runtime.run(outer)):
            assert (run.error_code, WHY in run.error) == ("invalid_input", True)
        assert (await runtime.run(inner, RIGHT)).output == 7


async def test_an_agent_repairs_a_tools_arguments_and_its_own_answer(project):
    booked = []

    def book(stay: Stay) -> str:
        booked.append(stay.model_dump())
        return "booked"

    replies = {"pick": "book", "pick_next": None, "answer": [WRONG, RIGHT]}
    replies["fill_book"] = [{"stay": WRONG}, {"stay": RIGHT}]
    async with Runtime(models=ScriptedModel(replies)) as runtime:
        result = await ToolAgent("clerk", tools=[book], schema=Stay).execute(
            "Book", runtime=runtime
        )
    assert (booked, result.output) == ([RIGHT], RIGHT)


async def test_a_result_that_only_stands_in_for_its_type_is_held_to_the_rules(project):
    @tool(effect="read")
    def find() -> Stay:
        return WRONG

    class Finder(BaseAgent):
        effect, output_schema = "read", Stay

        async def execute(self, task, context=None):
            return AgentResult(agent_id=self.agent_id, task=task, output=WRONG)

    by_tool, by_agent = Workflow("tool"), Workflow("agent")
    by_tool.tool("find", find, retry={"attempts": 1})
    by_agent.agent("find", Finder("finder"), task="Find it", retry={"attempts": 1})
    async with Runtime() as runtime:
        for flow in (by_tool, by_agent):
            run = await runtime.run(flow)
            assert (run.error_code, WHY in run.error) == ("invalid_result", True)
