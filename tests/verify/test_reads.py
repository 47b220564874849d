"""Unset reads, races and nodes that never run."""

import pytest

BRANCHES = """
nodes:
  start: {{op: PACK, value: 0}}
  a: {{op: PACK, value: 1, out: $vars.x}}
  b: {{op: PACK, value: 2, out: $vars.x}}
edges:
  - {{from: start, to: a, when: '{}'}}
  - {{from: start, to: b, when: '{}'}}
output: $vars.x
"""
SWITCH = """
nodes:
  tier: {op: SWITCH, value: $in.tier}
  a: {op: PACK, value: 1, out: $vars.x}
  b: {op: PACK, value: 2, out: $vars.x}
  c: {op: PACK, value: 3, out: $vars.x}
output: $vars.x
edges:
  - {from: tier, to: a, case: gold}
  - {from: tier, to: b, case: silver}
"""


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("$in.amount <= 100", "$in.amount > 100"),
        ("$in.amount + 0.1 + 0.2 <= 0.3", "$in.amount > 0"),
        ('$in.tier == "gold"', '$in.tier in ["silver", "tin"]'),
        ("exists($in.tip)", "$in.tip == null"),
        ("len($in.lines) == 0", "len($in.lines) >= 1"),
        ("$in.lines == []", "len($in.lines) > 0"),
        ("sum($in.lines[*].amount) < 5", "sum([x.amount for x in $in.lines]) >= 5"),
        ("all([x.amount < 5 for x in $in.lines])", "any([x.amount >= 5 for x in $in.lines])"),
        ('contains(lower($in.text), "vat")', 'not contains(lower($in.text), "vat")'),
        ('$in.text == ""', "len($in.text) > 0"),
        ('$in.text < "2025-01-01"', '$in.text >= "2025-01-01"'),
        ('len(split($in.text, " ")) > 3', 'len(split($in.text, " ")) <= 3'),
        ("$in.amount / 4 <= 25", "$in.amount / 4 > 25"),
    ],
)
def test_branches_that_split_every_run_in_two_are_safe(check, one, other):
    assert check(BRANCHES.format(one, other)).problems == []


def test_a_gap_between_branches_is_found_exactly(check):
    finding = check(BRANCHES.format("$in.amount < 100", "$in.amount > 100")).refutation("unset")
    assert finding.counterexample["input"]["amount"] == 100
    assert "no branch after `start` covers this run" in str(finding)
    assert finding.at.source_line == "output: $vars.x"


def test_an_overlap_between_branches_is_a_race(check):
    checked = check(BRANCHES.format("$in.amount <= 100", "$in.amount >= 100"))
    assert checked.refutation("race", "b").counterexample["input"]["amount"] == 100


@pytest.mark.parametrize("last", ["case: tin", "default: true"])
def test_a_switch_over_every_label_covers_what_is_read(check, last):
    assert check(SWITCH + f"  - {{from: tier, to: c, {last}}}").problems == []


def test_a_switch_that_lacks_a_case_names_the_label(check):
    lacking = SWITCH.replace("  c: {op: PACK, value: 3, out: $vars.x}\n", "")
    checked = check(lacking)
    (finding,) = checked.report.errors
    assert (finding.code, finding.counterexample["input"]["tier"]) == ("unset", "tin")
    assert "a `case` or a `default`" in str(finding)


MAYBE = """
nodes:
  start: {{op: PACK, value: 0}}
  maybe: {{op: PACK, value: 1, out: $vars.x}}
  use: {{join: any, after: [start, maybe], {}}}
edges:
  - {{from: start, to: maybe, when: $in.amount > 100}}
"""


@pytest.mark.parametrize(
    "use",
    [
        "op: PACK, value: '$vars.x ?? 0'",
        "op: PACK, value: '{{ exists($vars.x) and $vars.x > 0 }}'",
        "op: PACK, value: '$in.amount <= 100 or $vars.x > 0'",
        "op: MERGE, strategy: first, values: [$vars.x, 0]",
    ],
)
def test_a_guarded_read_is_safe(check, use):
    assert check(MAYBE.format(use)).problems == []


@pytest.mark.parametrize(
    "use",
    [
        "op: PACK, value: $vars.x",
        "op: PACK, value: '$in.amount <= 50 or $vars.x > 0'",
        "op: PACK, value: '{{ [$vars.x for line in $in.lines] }}'",
        "op: PACK, value: 1, checks: [$out < $vars.x]",
        "op: HUMAN, ask: 'Is {{ $vars.x }} right?'",
        "op: LLM_WRITE, input: $vars.x, max_words: 5",
    ],
)
def test_an_unguarded_read_is_refuted_wherever_it_stands(check, use):
    check(MAYBE.format(use)).refutation("unset", "use")


def test_a_read_in_a_body_is_refuted_at_its_path(check):
    body = "{nodes: {add: {op: PACK, value: $vars.x}}, output: 1}"
    checked = check(MAYBE.format(f"op: MAP, over: $in.lines, as: line, max_items: 5, body: {body}"))
    assert checked.refutation("unset", "use/add").counterexample["step"] == "use[0]/add"


CORRECTED = """
nodes:
  sort: {op: LLM_CLASSIFY, input: $in.text, labels: [a, b], min_confidence: 0.8, out: $vars.label}
  review: {op: HUMAN, corrects: sort, ask: Which is it, out: $vars.label}
output: $vars.label
edges:
  - {from: sort, to: review, outcome: [unsure, failed]}
"""


def test_a_person_may_correct_an_unsure_node_into_the_same_variable(check):
    assert check(CORRECTED).problems == []


def test_a_handled_failure_leaves_the_variable_unset(check):
    checked = check(CORRECTED.replace("it, out: $vars.label", "it"))
    assert checked.refutation("unset").counterexample["answers"]["sort"]["op"] == "LLM_CLASSIFY"


def test_a_run_that_is_rejected_needs_no_output(check):
    text = BRANCHES.format("$in.amount > 0", "$in.amount <= 0")
    assert check(text.replace("PACK, value: 2, out: $vars.x", "FAIL, message: no")).problems == []


@pytest.mark.parametrize(
    ("first", "when"),
    [
        ("op: PACK, value: 1", "$in.amount > 5 and $in.amount < 3"),
        ("op: PACK, value: 1", "len($in.text) > 200"),
        ("op: PACK, value: 1", "len($in.lines) > 4 and len($in.lines) < 5"),
        ("op: PACK, value: $in.amount, checks: [$out < 10]", "$in.amount * 2 > 30"),
    ],
)
def test_a_node_that_can_never_run_is_reported_once(check, first, when):
    checked = check(f"""
nodes:
  first: {{{first}}}
  dead: {{op: PACK, value: 1}}
  later: {{op: PACK, value: 1, after: [dead]}}
edges:
  - {{from: first, to: dead, when: '{when}'}}
""")
    assert checked.problems == [("never_runs", "dead")]
    assert when in checked.report.errors[0].message


def test_joining_exclusive_branches_suggests_join_any(check):
    text = BRANCHES.format("$in.amount > 0", "$in.amount <= 0")
    checked = check(text.replace("edges:", "  end: {op: PACK, value: 1, after: [a, b]}\nedges:"))
    assert checked.problems == [("never_runs", "end")]
    assert "`join: any`" in checked.report.errors[0].fix


def test_a_caller_need_not_use_every_branch_of_its_callee(check):
    given = "{text: x, amount: 1, tier: tin, lines: []}"
    text = f"nodes: {{call: {{op: CALL, workflow: inner.yaml, input: {given}}}}}"
    assert check(text, inner=BRANCHES.format("$in.amount > 0", "$in.amount <= 0")).problems == []


def test_a_default_that_is_never_needed_is_only_a_warning(check):
    spare = (
        "  spare: {op: PACK, value: 0}\n  tell: {op: FAIL, message: odd, after: [spare]}\noutput:"
    )
    edges = "  - {from: tier, to: c, case: tin}\n  - {from: tier, to: spare, default: true}"
    checked = check(SWITCH.replace("output:", spare) + edges)
    assert checked.problems == [("never_runs", "spare")]
    assert checked.report.is_safe


def test_until_may_compare_a_round_with_the_one_before(check):
    checked = check("""
nodes:
  settle:
    {op: LOOP, start: 8, as: n, until: $out == $tmp.n or $ctx.index > 20, max_rounds: 9,
     out: $vars.n, body: {nodes: {a: {op: PACK, value: 1}}, output: '{{ max($tmp.n - 3, 0) }}'}}
  dead: {op: PACK, value: 1}
edges:
  - {from: settle, to: dead, when: $vars.n > 0}
""")
    assert checked.problems == [("never_runs", "dead")]
