from random import Random

import pytest

from benchmarks import hostile
from lattice.lir.diagnostics import WorstCase
from tests.verify.conftest import CATALOGUE

CENT = 10_000_000
AGENT = "{op: AGENT, agent: clerk, task: Work, retry: {attempts: 1}}"


def model(fields=""):
    limits = "max_input_tokens: 3000, max_output_tokens: 50, repairs: 2, retry: {attempts: 2}"
    return (
        f"nodes: {{m: {{op: LLM_CLASSIFY, input: $in.text, labels: [a, b], {limits}{fields}}}}}\n"
    )


def branches(*conditions):
    nodes = "".join(f"\n  n{place}: {AGENT}" for place in range(len(conditions)))
    edges = "".join(f"\n  - {{from: s, to: n{n}, when: '{c}'}}" for n, c in enumerate(conditions))
    return f"nodes:\n  s: {{op: PACK, value: 1}}{nodes}\nedges:{edges}\n"


def test_the_bound_counts_retries_repairs_and_escalations_even_with_no_budget(check):
    alone = check(model()).report
    assert alone.worst_case == WorstCase(nanos=4 * (3000 * 1000 + 50 * 2000), tokens=4 * 3050)
    assert alone.worst_case.usd == 0.0124
    assert "a run costs at most $0.0124 and 12,200 tokens" in str(alone)
    escalated = check(model(", escalate: [{to: MEDIUM_PLAN, after: [invalid]}]")).report
    assert escalated.worst_case == WorstCase(alone.worst_case.nanos, 8 * 3050)


@pytest.mark.parametrize(
    ("conditions", "most"),
    [
        (("$in.amount > 0", "$in.amount <= 0"), 1),
        (("$in.amount > 0", "$in.amount > 5"), 2),
        (('$in.tier == "gold"', '$in.tier == "tin"', '$in.tier == "silver"'), 1),
        (("$in.amount < 1", "$in.amount < 2", "$in.amount > 3", "$in.amount > 4", "true"), 3),
        (("$in.amount < 1", "$in.amount > 0 and $in.amount < 3", "$in.amount > 2"), 2),
    ],
)
def test_exclusive_branches_are_not_added(check, conditions, most):
    assert check(branches(*conditions)).report.worst_case.nanos == most * CENT


def test_the_solver_sees_what_no_pair_of_branches_shows(check):
    text = branches('$in.tier != "gold"', '$in.tier != "tin"', '$in.tier != "silver"')
    checked = check(text + "budget: {usd: 0.02}")
    assert (checked.problems, checked.report.worst_case.nanos) == ([], 2 * CENT)


def test_items_rounds_and_calls_multiply(check):
    checked = check(
        """
nodes:
  each:
    op: MAP
    over: $in.lines
    as: line
    max_items: 100
    body:
      output: 1
      nodes:
        again:
          {op: LOOP, start: 0, as: n, until: $in.amount > 0, max_rounds: 70,
           body: {output: 1, nodes: {call: {op: CALL, workflow: inner.yaml, input: $in}}}}
""",
        inner=f"nodes: {{a: {AGENT}, b: {AGENT}}}",
    )
    assert checked.report.worst_case.nanos == 5 * 70 * 2 * CENT


def test_steps_that_cost_anything_are_unsafe_under_a_budget_of_zero(check):
    """Most runs would fit, since most cost nothing. A proof is about all of them."""
    checked = check(branches("$in.amount == 12345") + "budget: {usd: 0}")
    finding = checked.refutation("budget")
    assert "`n0` can cost $0.01" in finding.story[-1]
    assert "raise `usd` to 0.01" in finding.fix
    run = hostile.run(checked.program, CATALOGUE, hostile.Script(finding.counterexample), Random(0))
    assert run.nanos == CENT


def test_a_budget_is_kept_to_the_last_token(check):
    assert check(model() + "budget: {tokens: 12200}").problems == []
    check(model() + "budget: {tokens: 12199}").refutation("budget")
    check(model() + "budget: {tokens: 300}").refutation("budget")


def test_prove_false_is_only_a_cap(check):
    checked = check(model() + "budget: {tokens: 300, prove: false}")
    assert checked.problems == []
    assert "is not proved" in str(checked.report)


def test_a_callee_keeps_its_own_budget(check):
    text = "nodes: {call: {op: CALL, workflow: inner.yaml, input: $in}}"
    finding = check(text, inner=model() + "budget: {usd: 0.01}").refutation("budget", "call")
    assert "prove: false" in finding.fix
    unproved = check(text, inner=model() + "budget: {usd: 0.01, prove: false}")
    assert unproved.problems == []
    assert "($0.01) is not proved; a run that reaches it fails" in str(unproved.report)


def test_an_unknown_price_is_not_zero(check):
    unpriced = model(", model: LARGE_JUDGE")
    assert check(unpriced).report.worst_case == WorstCase(None, 12200)
    assert check(unpriced + "budget: {usd: 100}").problems == [("unknown_price", None)]
    assert check(unpriced + "budget: {tokens: 20000}").problems == []


def test_a_dollar_cap_on_free_models_draws_a_warning(check):
    checked = check(model(", model: MEDIUM_PLAN") + "budget: {usd: 1}")
    assert checked.problems == [("free_models", None)]
    assert checked.report.is_safe
