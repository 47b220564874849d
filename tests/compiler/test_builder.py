from datetime import timedelta
from decimal import Decimal
from enum import Enum

import pytest
from pydantic import BaseModel, Field

from lattice import LatticeError, Workflow, tool
from lattice.compiler import functions_in, revision_of
from tests.compiler.support import linked, outcome_of, program_of, saved


class Ticket(BaseModel):
    text: str
    amounts: list[int] = Field(max_length=5)


class Claim(BaseModel):
    order_id: str
    amount: Decimal


def refund(order_id: str, amount: float): ...


def edges_of(workflow):
    edges = program_of(workflow).graph.edges
    return {(edge.source, edge.target): edge.when and edge.when.text for edge in edges}


def result(workflow, *amounts):
    return outcome_of(program_of(workflow), {"text": "hi", "amounts": list(amounts)}).value


def test_references_imply_edges():
    wf = Workflow("refunds", input=Ticket)
    claim = wf.extract("claim", Claim, input=wf.input.text, quote=["order_id"])
    ok = wf.human("approve", ask="Refund {{ $vars.claim.amount }}?", timeout=timedelta(days=1))
    wf.tool("pay", refund, args=claim, when=ok.approved)
    wf.policy("seen", tool=refund, require=lambda args: args.amount > 0)
    assert edges_of(wf) == {
        ("claim", "approve"): None,
        ("claim", "pay"): None,
        ("approve", "pay"): "$vars.approve.approved",
    }
    assert functions_in(wf) == {"refund": refund}
    assert program_of(wf).graph.by_id["pay"].guards[0].require.text == "($args.amount > 0)"


def test_it_gives_the_program_that_a_file_would(tmp_path):
    wf = Workflow("flow")
    wf.pack("b", f"Hello {wf.pack('a', wf.input.name)}")
    nodes = {
        "a": {"op": "PACK", "value": "$in.name", "out": "$vars.a"},
        "b": {"op": "PACK", "value": "Hello {{ $vars.a }}", "after": "a", "out": "$vars.b"},
    }
    assert program_of(wf).hash == program_of(saved(tmp_path, nodes, "$vars.b")).hash


def test_a_condition_may_read_the_input_or_unrelated_nodes():
    wf = Workflow("flow", input=Ticket)
    first, last = wf.pack("first", wf.input.amounts[0]), wf.pack("last", wf.input.amounts[-1])
    rise = wf.pack("rise", last - first, when=(first < last) & ~(wf.input.text == 'say "no"'))
    wf.pack("twice", 2 * rise, when="len($in.amounts) == 2")
    assert [result(wf, 1, 4), result(wf, 4, 1), result(wf, 1, 2, 4)] == [6, None, None]


def test_switch_and_merge():
    wf = Workflow("flow", input=Ticket)
    route = wf.switch("route", wf.input.amounts[0])
    one, other = wf.pack("one", "one"), wf.pack("other", "other")
    wf.edge(route, one, case=1)
    wf.edge(route, other, default=True)
    wf.merge("met", [one, other], strategy="first")
    assert [result(wf, 1), result(wf, 2)] == ["one", "other"]


def test_bodies_and_calls():
    double = Workflow("double")
    double.output(double.input.n * 2)
    wf = Workflow("flow", input=Ticket)
    base = wf.pack("base", 100)

    def each(body, amount):
        doubled = body.call("doubled", double, input={"n": amount})
        body.map("sums", [1, 2], lambda _, step: base + doubled + step)

    sums = wf.map("each", wf.input.amounts, each)
    count = wf.loop("count", lambda _, n: n + 1, start=0, until=lambda n: n >= 3, max_rounds=5)
    wf.output({"sums": sums[:][0], "count": count})
    assert result(wf, 5, 10) == {"sums": [111, 121], "count": 3}


def test_corrects_waits_for_an_answer_that_is_not_ok():
    wf = Workflow("flow", input=Ticket)
    kind = wf.classify("kind", Enum("Kind", {"A": "refund", "B": "other"}), min_confidence=0.8)
    wf.merge("label", [kind, wf.human("review", corrects=kind)], strategy="first")
    graph = program_of(wf).graph
    assert graph.incoming["review"]["kind"][0].outcomes == ("unsure", "failed")
    assert graph.by_id["label"].result == {"type": "string", "enum": ["refund", "other"]}


@pytest.mark.parametrize("alone", ["$in", Workflow("any").input, {"a": 1}])
def test_one_value_may_stand_alone_in_a_merge(alone):
    wf = Workflow("flow")
    wf.merge("all", alone)
    assert outcome_of(program_of(wf), {"a": 1}).value == {"a": 1}


def test_the_revision_and_functions_follow_callees():
    callee, wf = Workflow("callee"), Workflow("flow")
    wf.call("call", callee)
    before, named = revision_of(wf), tool(refund, name="pay")
    callee.tool("pay", named)
    assert revision_of(wf) > before
    assert functions_in(wf) == {"pay": named}
    callee.call("back", wf)
    assert "recursion" in [finding.code for finding in linked(wf).findings]


def test_diagnostics_point_at_the_python_line():
    wf = Workflow("flow", input=Ticket)
    wf.write("reply", input=wf.input.txet, max_word=9)
    findings = linked(wf).findings
    assert {finding.fix for finding in findings} == {
        "did you mean `text`?",
        "did you mean `max_words`?",
    }
    assert {finding.at.file for finding in findings} == {__file__}
    assert all('wf.write("reply"' in finding.at.source_line for finding in findings)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda wf: 0 < wf.input.n < 9, "no value until the workflow runs"),
        (lambda wf: list(wf.input.lines), "no value until the workflow runs"),
        (lambda wf: [wf.pack("a", 1), wf.pack("a", 2)], "already taken"),
        (lambda wf: wf.pack("a", {1, 2}), "not JSON"),
        (lambda wf: wf.pack("a", 1, after=wf.input.n), "not a node"),
        (lambda wf: wf.extract("a", object()), "no JSON Schema"),
        (lambda wf: [wf.tool("a", refund), wf.tool("b", tool(print, name="refund"))], "two tools"),
    ],
)
def test_misuse_is_named_at_once(mistake, message):
    with pytest.raises(LatticeError, match=message) as raised:
        mistake(Workflow("flow"))
    assert raised.value.where.startswith(__file__)


def test_a_loaded_workflow_cannot_be_changed(tmp_path):
    with pytest.raises(LatticeError, match="cannot be changed"):
        Workflow.load(saved(tmp_path, {})).pack("a", 1)
