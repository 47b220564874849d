"""Workflows as people first write them, through the compiler, the verifier and a run."""

from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from lattice import Runtime, Workflow, tool
from lattice.testing import ScriptedModel


@tool(effect="read")
def double(n: int) -> int:
    return 2 * n


@tool(effect="read")
def shout(text: str) -> str:
    return text.upper()


async def checked_and_run(workflow, given=None, **replies):
    async with Runtime(
        models=ScriptedModel(replies), tools=[double, shout], journal=":memory:"
    ) as runtime:
        report = await runtime.check(workflow)
        codes = [each.code for each in report.findings if each.severity != "info"]
        return codes, await runtime.run(workflow, given) if report.is_safe else None


DOUBLING = (
    "nodes: {d: {op: TOOL_CALL, tool: double, args: {n: $in.n}, out: $vars.d}}\noutput: $vars.d"
)


async def test_a_schema_with_no_required_draws_a_warning_and_runs(project):
    flow = project.workflow(f"input: {{properties: {{n: {{type: integer}}}}}}\n{DOUBLING}")
    codes, run = await checked_and_run(flow, {"n": 2})
    assert (codes, run.output) == (["may_be_absent"], 4)
    _, run = await checked_and_run(flow, {})
    assert run.status == "failed"
    assert "has no `n`" in run.error


async def test_a_field_left_out_of_required_must_be_guarded(project):
    schema = "{required: [a], properties: {a: {}, n: {type: integer}}}"
    codes, _ = await checked_and_run(project.workflow(f"input: {schema}\n{DOUBLING}"))
    assert codes == ["may_be_null"]


async def test_an_input_with_a_default_needs_no_guard_in_a_callee_either(project):
    schema = "{required: [], properties: {n: {type: integer, default: 5}}}"
    callee = project.workflow(f"input: {schema}\n{DOUBLING}", "callee")
    codes, run = await checked_and_run(callee, {})
    assert (codes, run.output) == ([], 10)
    nodes = "nodes: {c: {op: CALL, workflow: callee.yaml, out: $vars.c}}"
    assert (await checked_and_run(project.workflow(f"{nodes}\noutput: $vars.c")))[1].output == 10


class Line(BaseModel):
    price: Decimal
    count: int = 1


class Invoice(BaseModel):
    total: Decimal
    lines: list[Line] = Field(default_factory=list)
    fee: Decimal = Decimal("0.5")


@pytest.mark.parametrize(
    ("reply", "lines"),
    [({"total": 3, "lines": [{"price": 2.5}]}, [{"price": 2.5, "count": 1}]), ({"total": 0.5}, [])],
)
async def test_an_extraction_gets_its_models_defaults_before_its_checks(reply, lines):
    flow = Workflow("invoice")
    adds_up = "sum(x.price * x.count for x in $out.lines) + $out.fee == $out.total"
    flow.extract("read", Invoice, checks=[adds_up])
    codes, run = await checked_and_run(flow, read=reply)
    assert (codes, run.output) == ([], {"total": reply["total"], "lines": lines, "fee": 0.5})


async def test_a_schema_pasted_from_elsewhere_is_warned_of_and_used():
    flow = Workflow("pasted")
    count = {"type": "integer", "default": "3", "optional": True}
    flow.extract("read", {"type": "object", "properties": {"count": count}})
    codes, run = await checked_and_run(flow, read={})
    assert (sorted(codes), run.output) == (["bad_default", "ignored_keyword"], {})


async def test_an_extraction_may_be_a_list_and_labels_a_literal():
    flow = Workflow("listing")
    lines = flow.extract("lines", list[Line], input="2.50 each", quote=["[*].price"])
    flow.output([lines, flow.classify("kind", Literal["bill", "quote"])])
    _, run = await checked_and_run(flow, lines=[[{"price": "2.50"}]], kind="bill")
    assert run.output == [[{"price": 2.5, "count": 1}], "bill"]


@pytest.mark.parametrize(("until", "value"), [("$out == $tmp.n", 8), ("$ctx.index == 1", 4)])
async def test_until_sees_what_its_round_was_given(project, until, value):
    flow = project.workflow(f"""
        nodes:
          grow:
            op: LOOP
            start: 1
            as: n
            until: {until}
            max_rounds: 9
            body: {{nodes: {{}}, output: "{{{{ min($tmp.n * 2, 8) }}}}"}}
            out: $vars.n
        output: $vars.n
    """)
    assert (await checked_and_run(flow))[1].output == value


async def test_a_failed_nodes_error_is_text_along_its_failed_edge(project):
    flow = project.workflow("""
        nodes:
          no: {op: FAIL, message: too late}
          tell: {op: TOOL_CALL, tool: shout, args: {text: $ctx.nodes.no.error}, out: $vars.told}
        edges: [{from: no, to: tell, outcome: failed}]
        output: $vars.told
    """)
    assert (await checked_and_run(flow))[1].output == "TOO LATE"
