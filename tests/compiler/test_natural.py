"""Workflows as people first write them, through the compiler, the verifier and a run."""

from decimal import Decimal
from typing import Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field

from lattice import Runtime, Workflow, tool
from lattice.testing import ScriptedModel
from tests.compiler.support import linked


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


async def test_a_callee_fills_in_its_defaults_however_its_input_is_passed(project):
    def taking(qty):
        return f"input: {{required: [xs], properties: {{xs: {{items: {{properties: {qty}}}}}}}}}"

    total = "nodes: {s: {op: PACK, value: '{{ sum($in.xs[*].qty) }}', out: $vars.s}}"
    project.workflow(
        f"{taking('{qty: {type: integer, default: 5}}')}\n{total}\noutput: $vars.s", "sum"
    )
    call = "nodes: {c: {op: CALL, workflow: sum.yaml, input: $in, out: $vars.c}}\noutput: $vars.c"
    flow = project.workflow(f"{taking('{qty: {type: integer}}')}\n{call}")
    codes, run = await checked_and_run(flow, {"xs": [{"qty": 1}, {}]})
    assert (codes, run.output) == ([], 6)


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


def with_examples(project, node, *rows):
    project.write("rows.jsonl", "\n".join(rows))
    nodes = f"nodes: {{n: {{{node}, input: $in.text, examples: rows.jsonl}}}}"
    return linked(project.workflow(f"{nodes}\noutput: null"))


def test_an_example_may_give_the_whole_input_and_the_chosen_item(project):
    row = '{"input": {"text": "hi"}, "expected": {"id": "a", "size": 1}}'
    program = with_examples(project, "op: LLM_CHOOSE, from: [{id: a}]", row).program
    assert list(program.examples.values()) == [('["hi","a"]',)]


def test_every_bad_example_is_reported(project):
    rows = ['{"input": "a", "expected": "z"}', "{", '{"input": null, "expected": "y"}']
    findings = with_examples(project, "op: LLM_CLASSIFY, labels: [x, y]", *rows).findings
    assert [each.at.line for each in findings] == [1, 2, 3]


async def test_one_scripted_model_plays_every_class():
    flow = Workflow("rising")
    flow.classify("kind", ["a", "b"], repairs=0, escalate={"to": "LARGE_JUDGE"})
    codes, run = await checked_and_run(flow, kind=["neither", "b"])
    assert (codes, run.output, run.escalations) == ([], "b", 1)


class Item(TypedDict):
    price: float
    note: NotRequired[str]


class Basket(TypedDict):
    items: list[Item]


async def test_a_tool_may_take_and_give_typed_dicts():
    def basket(first: Item | None) -> Basket:
        return {"items": [first]}

    flow = Workflow("shop")
    flow.output(flow.tool("fill", basket, args={"first": {"price": 2}}).items[0].price + 1)
    assert (await checked_and_run(flow))[1].output == 3
    flow.output("$vars.fill.items[0].prize")
    assert (await checked_and_run(flow))[0] == ["unknown_field"]


@pytest.mark.parametrize(
    ("result", "output"), [(Line(price=2), 2), ({"price": 2}, 2), ({"price": True}, None)]
)
async def test_a_tools_result_has_the_fields_that_its_model_defaults(result, output):
    @tool(effect="read")
    def line() -> Line:
        return result

    flow = Workflow("shop")
    found = flow.tool("find", line, retry={"attempts": 1})
    flow.output(found.price * found.count)
    assert (await checked_and_run(flow))[1].output == output
