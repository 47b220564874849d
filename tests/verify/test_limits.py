"""Bad programs, hard programs, large programs and threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import verifier
from benchmarks.random_workflows import CATALOGUE as TIMED_CATALOGUE
from lattice.lir.nodes import Edge, Graph
from lattice.verify import smt, verify
from tests.verify.conftest import CATALOGUE

CUBES = """
input:
  type: object
  required: [a, b, c]
  properties: {a: &n {type: integer, minimum: 1}, b: *n, c: *n}
nodes: {pay: {op: TOOL_CALL, tool: pay, args: {amount: $in.c}}}
policies:
  - name: cubes
    tool: pay
    require: $in.a * $in.a * $in.a + $in.b * $in.b * $in.b != $in.c * $in.c * $in.c
"""
TWO_STEPS = """
nodes:
  a: {op: PACK, value: {x: 1, y: 2}, pick: [x], out: $vars.total}
  b: {op: PACK, value: $vars.total.x, after: [a]}
"""


def test_a_solver_limit_gives_unknown_and_never_safe(check, monkeypatch):
    monkeypatch.setattr(smt, "WORK_LIMIT", 20_000)
    report = check(CUBES).report
    (finding,) = report.errors
    assert (finding.code, finding.verdict, finding.counterexample) == ("policy", "unknown", None)
    assert "the solver gave up" in str(finding)
    assert "proved: policy" not in str(report)


@pytest.mark.parametrize(
    ("rule", "said", "fix"),
    [
        ("$in.a + $in.b > 1", "the proof needs Lattice's `solver` extra", "pip install"),
        ("$args.amount > 1", "showing a run that breaks it needs", "`when: $in.c > 1`"),
    ],
)
def test_without_z3_each_finding_says_what_it_lacks(check, monkeypatch, rule, said, fix):
    """The first rule holds, and only the solver can tell. The second is a mistake."""
    monkeypatch.setitem(sys.modules, "z3", None)
    (finding,) = check(f"{CUBES.partition('require: ')[0]}require: {rule}").report.errors
    assert finding.verdict == "unknown" and said in finding.story[-1] and fix in finding.fix


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("total.x", "total.y", "`y`"),
        ("$vars.total.x", "$vars.totle.x", "total`?"),
        ("after: [a]", "after: [a, missing]", "`missing`"),
        ("pick: [x],", "pick: [x], after: [b],", "cycle"),
        ("$vars.total.x", "$in.amount + max(1, 2)", "quote"),
    ],
)
def test_a_broken_workflow_is_unsafe_and_says_why(check, old, new, said):
    report = check(TWO_STEPS.replace(old, new)).report
    assert not report.is_safe
    assert said in "".join(each.message + each.fix + each.code for each in report.errors)


@pytest.mark.parametrize(
    ("edges", "code"),
    [([("a", "b"), ("b", "a")], "cycle"), ([("gone", "b")], "unknown_node"), ([], "malformed")],
)
def test_a_program_that_no_compiler_made_is_not_trusted(check, edges, code):
    program = check(TWO_STEPS).program
    edges = tuple(Edge(source=source, target=target) for source, target in edges)
    graph = Graph(nodes=program.graph.nodes, edges=edges, output=program.graph.output)
    report = verify(program.model_copy(update={"graph": graph}), CATALOGUE)
    assert [each.code for each in report.errors] == [code]


def test_threads_get_the_verdicts_that_one_thread_gets():
    workflows = [
        verifier.payments_with_fees(8),
        verifier.payments(8, small="{claim}.amount * 0.5 <= 100"),
    ]
    programs = list(map(verifier.compiled, workflows)) * 8

    def verdicts(program):
        return [(f.code, f.node, f.verdict) for f in verify(program, TIMED_CATALOGUE).findings]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(verdicts, programs)) == list(map(verdicts, programs[:2])) * 8
    assert ("policy", "pay0", "refuted") in verdicts(programs[1])


def test_one_slip_at_the_end_of_a_long_workflow_is_found():
    workflow = verifier.payments(120)
    workflow["edges"][-6]["when"] += "1"
    (finding,) = verify(verifier.compiled(workflow), TIMED_CATALOGUE).errors
    assert (finding.node, finding.verdict) == ("pay29", "refuted")
    assert len(finding.story) < 20


def test_a_value_may_pass_through_many_branches(check):
    nodes, edges = ["n0: {op: PACK, value: {n: $in.amount}, out: $vars.x}"], []
    for n in range(1, 120, 2):
        nodes += [f"n{n}: {{op: PACK, value: {{n: {n}}}, out: $vars.y}}"]
        merge = "op: MERGE, values: [$vars.x, $vars.y], join: any, out: $vars.x"
        nodes += [f"n{n + 1}: {{{merge}, after: [n{n - 1}, n{n}]}}"]
        edges += [f"- {{from: n{n - 1}, to: n{n}, when: $in.amount > {n}}}"]
    text = "\n  ".join(["nodes:", *nodes]) + "\n  ".join(["\nedges:", *edges])
    assert check(text + "\noutput: $vars.x.n > 0").problems == []


def test_ordinary_workflows_do_not_load_z3(project):
    project.workflow("""
        budget: {tokens: 500000}
        nodes:
          claim:
            op: LLM_EXTRACT
            schema: {required: [amount], properties: {amount: {type: number}}}
            out: $vars.claim
          review: {op: HUMAN, ask: Pay it, out: $vars.review}
          pay: {op: TOOL_CALL, join: any, tool: refund, args: $vars.claim, out: $vars.paid}
        edges:
          - {from: claim, to: pay, when: $vars.claim.amount <= 50}
          - {from: claim, to: review, when: $vars.claim.amount > 50}
          - {from: review, to: pay, when: $vars.review.approved}
        policies:
          - {name: large-refunds, tool: refund, require: $args.amount <= 50 or approved()}
        output: $vars.paid ?? null
    """)
    script = """
import asyncio, sys
from lattice import Runtime, Workflow

def refund(amount: float) -> str: ...

async def main():
    async with Runtime(tools=[refund], journal=":memory:") as runtime:
        assert (await runtime.check(Workflow.load("flow.yaml"))).is_safe

asyncio.run(main())
assert "z3" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("start", "grown", "codes"),
    [
        ("3", "$vars.x * $vars.x", []),
        ("ab", "$vars.x + $vars.x", []),
        ("[1]", "$vars.x + $vars.x", ["too_large"]),
    ],
)
def test_a_value_that_doubles_at_every_step_does_not_fill_the_memory(check, start, grown, codes):
    steps = (
        f"  n{n}: {{op: PACK, value: {grown}, out: $vars.x, after: [n{n - 1}]}}\n"
        for n in range(1, 60)
    )
    checked = check(f"nodes:\n  n0: {{op: PACK, value: {start}, out: $vars.x}}\n" + "".join(steps))
    assert [code for code, _ in checked.problems] == codes
