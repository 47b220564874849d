import json
from dataclasses import replace

import pytest

from lattice.compiler import Workflow, link
from lattice.lir.program import Policy
from lattice.tables import read_examples
from lattice.verify import verify
from tests.verify.conftest import CATALOGUE

READ = (
    "read: {op: LLM_EXTRACT, input: $in.text, schema: {$ref: '#/schemas/claim'}, out: $vars.claim"
)
LIMIT = "$args.amount <= 100"
SEEN = "not generated($args.iban)"


def policy(rule):
    return f"\npolicies:\n  - {{name: rule, tool: pay, require: '{rule}'}}\n"


def pay(after, amount="1", iban="$in.text", name="pay"):
    args = f"{{amount: '{{{{ {amount} }}}}', iban: '{{{{ {iban} }}}}'}}"
    return f"\n  {name}: {{op: TOOL_CALL, tool: pay, join: any, after: [{after}], args: {args}}}"


def ask(after, name="ask"):
    return f"\n  {name}: {{op: HUMAN, ask: Pay, after: [{after}], out: $vars.{name}}}"


def approves(human, call):
    return f"\n  - {{from: {human}, to: {call}, when: $vars.{human}.approved}}"


@pytest.mark.parametrize(
    ("checks", "amount", "holds"),
    [
        ("$out.amount <= 100", "$vars.claim.amount", True),
        ("$out.amount <= 100.01", "$vars.claim.amount", False),
        ("$out.amount <= 80", "$vars.claim.amount * 1.25", True),
        ("$out.amount <= 80", "$vars.claim.amount * 1.26", False),
        ("$out.amount <= 300", "$vars.claim.amount / 3", True),
        ("$out.amount < 100.5", "round($vars.claim.amount)", True),
        ("$out.amount <= 100.5", "round($vars.claim.amount)", False),
        ("$out.amount < 0", "$vars.claim.amount % 100", True),
        ("$out.amount <= 100", "abs($vars.claim.amount)", False),
        ("$out.amount > 0", "min($vars.claim.amount, 100)", True),
        ("all([x.amount <= 20 for x in $in.lines])", "sum($in.lines[*].amount)", True),
        ("all([x.amount <= 21 for x in $in.lines])", "sum($in.lines[*].amount)", False),
        ("all([x.amount <= 100 for x in $in.lines])", "$in.lines[-1].amount", True),
        ("any([x.amount <= 100 for x in $in.lines])", "min($in.lines[*].amount)", True),
        ("any([x.amount <= 100 for x in $in.lines])", "max($in.lines[*].amount)", False),
    ],
)
def test_checks_and_arithmetic_decide_a_limit(check, checks, amount, holds):
    text = f"nodes:\n  {READ}, checks: ['{checks}']}}" + pay("read", amount) + policy(LIMIT)
    if holds:
        assert check(text).problems == []
    else:
        check(text).refutation("policy", "pay")


def test_a_refutation_tells_the_story_and_its_fix_works(check):
    text = f"nodes:\n  {READ}}}" + pay("", "$vars.claim.amount") + policy(LIMIT)
    finding = check(text + "edges: [{from: read, to: pay}]").refutation("policy", "pay")
    amount = finding.counterexample["answers"]["read"]["value"]["amount"]
    assert amount > 100
    assert finding.story[0].startswith("given the input {")
    assert finding.story[1:] == (
        f'at `read`, the model answers {{"amount": {amount}, "iban": "text"}}',
        "the run goes read → pay",
        f'`pay` calls `pay` with {{"amount": {amount}, "iban": "text"}}',
        "but the policy requires `$args.amount <= 100`",
    )
    assert finding.fix.startswith("give the edge from `read` to `pay` `when: $vars.claim.amount")
    edit = finding.fix.split("`")[5]
    assert check(text + f"edges: [{{from: read, to: pay, {edit}}}]").problems == []


EACH = """
nodes:
  first: {{op: PACK, value: 1, checks: ['{}']}}
  each:
    op: MAP
    after: [first]
    over: '{{{{ {} }}}}'
    as: line
    max_items: 5
    body:
      nodes: {{pay: {{op: TOOL_CALL, tool: pay, args: {{amount: $tmp.line.amount}}}}}}
      output: 1
"""


@pytest.mark.parametrize(
    ("known", "over", "holds"),
    [
        ("all([x.amount < 50 for x in $in.lines])", "$in.lines", True),
        ("max($in.lines[*].amount) < 50", "$in.lines", True),
        ("true", "[x for x in $in.lines if x.amount < 50]", True),
        ("$in.lines[0].amount < 50", "$in.lines", False),
        ("sum($in.lines[*].amount) < 50", "$in.lines", False),
    ],
)
def test_what_is_known_of_a_list_is_known_of_its_item(check, known, over, holds):
    checked = check(EACH.format(known, over) + policy(LIMIT))
    assert checked.problems == [] if holds else checked.refutation("policy", "each/pay")


@pytest.mark.parametrize(
    ("rounds", "until", "holds"), [(3, 900, True), (4, 900, False), (500, 100, True)]
)
def test_a_loop_is_followed_through_its_rounds(check, rounds, until, holds):
    checked = check(f"""
nodes:
  rise:
    op: LOOP
    start: 20
    as: amount
    until: $out > {until}
    max_rounds: {rounds}
    body:
      nodes: {{pay: {{op: TOOL_CALL, tool: pay, args: {{amount: $tmp.amount}}}}}}
      output: $tmp.amount * 2
{policy(LIMIT)}""")
    if holds:
        assert checked.problems == []
    else:
        assert checked.refutation("policy", "rise/pay").counterexample["step"] == "rise[3]/pay"


def test_a_policy_binds_a_call_inside_a_callee(check):
    text = "nodes: {call: {op: CALL, workflow: inner.yaml, input: $in}}" + policy(LIMIT)
    check(text, inner="nodes:" + pay("", "$in.amount")).refutation("policy", "call/pay")


def test_an_approval_must_be_tested_and_shows_its_call(check):
    text = "nodes:" + ask("") + pay("", "$in.amount") + policy("approved()")
    approved = check(text + "edges:" + approves("ask", "pay"))
    assert approved.problems == []
    (permit,) = approved.program.graph.by_id["ask"].permits
    assert (permit.node, permit.tool) == ("pay", "pay")
    finding = check(text + "edges: [{from: ask, to: pay}]").refutation("policy", "pay")
    assert finding.fix == "give the edge from `ask` to `pay` `when: $vars.ask.approved`"


def test_an_approval_outside_a_map_does_not_cover_its_items(check):
    text = EACH.format("true", "$in.lines").replace("after: [first]", "after: []") + ask("")
    checked = check(text + policy("approved()") + "edges:" + approves("ask", "each"))
    assert "in the same graph" in checked.refutation("policy", "each/pay").fix


def test_arguments_must_be_known_when_the_person_is_asked(check):
    text = (
        f"nodes:\n  {READ}}}" + ask("") + pay("read", "$vars.claim.amount") + policy("approved()")
    )
    checked = check(text + "edges:" + approves("ask", "read"))
    assert checked.problems == [("unseen_arguments", "pay")]
    assert "`$vars.claim`" in checked.report.errors[0].message


def test_two_calls_cannot_share_an_approval_unless_only_one_is_made(check):
    text = "nodes:" + ask("") + pay("") + pay("", name="again") + policy("approved()") + "edges:"
    both = approves("ask", "pay") + approves("ask", "again")
    check(text + both).refutation("shared_approval", "pay")
    one = both.replace("}", " and $in.amount > 0}", 1).removesuffix("}") + " and $in.amount <= 0}"
    assert check(text + one).problems == []


def test_in_a_chain_each_payment_has_its_own_approval(check):
    text = "nodes:" + ask("") + pay("") + ask("pay", "second") + pay("", name="again")
    text += policy("approved()") + "edges:" + approves("ask", "pay")
    assert check(text + approves("second", "again")).problems == []
    check(text + "\n  - {from: second, to: again}").refutation("policy", "again")


def _body(output, fields=""):
    return f"body: {{nodes: {{n: {{op: PACK, value: 1}}}}, output: {output}}}{fields}"


@pytest.mark.parametrize(
    ("node", "iban", "is_generated"),
    [
        ("op: PACK, value: $vars.claim", "$vars.x.iban", True),
        ("op: PACK, value: {iban: $in.text, amount: $vars.claim.amount}", "$vars.x.iban", False),
        ("op: PACK, value: 'GB{{ $vars.claim.amount }}'", "trim($vars.x)", True),
        ("op: MERGE, values: [{iban: $in.text}, $vars.claim]", "$vars.x.iban", True),
        ("op: MERGE, values: [$vars.claim, {iban: $in.text}]", "$vars.x.iban", False),
        ("op: MERGE, strategy: first, values: [$in.text, $vars.claim.iban]", "$vars.x", False),
        ("op: TOOL_CALL, tool: lookup, args: {}", "$vars.x.iban", False),
        ("op: AGENT, agent: clerk, task: Find it", "string($vars.x)", True),
        ("op: LLM_CLASSIFY, input: $in.text, labels: [a, b]", "$vars.x", False),
        ("op: LLM_CHOOSE, input: $in.text, from: $in.lines, id: iban", "$vars.x.iban", False),
        ("op: LLM_CHOOSE, input: $in.text, from: [$vars.claim], id: iban", "$vars.x.iban", True),
        ("op: HUMAN, ask: Which, schema: {type: string}", "$vars.x", False),
        ("op: HUMAN, ask: Right, corrects: read", "$vars.x.iban", True),
        ("op: PACK, value: 1", "string($ctx.nodes.read.candidate)", True),
        (
            f"op: MAP, over: [$vars.claim], as: c, max_items: 1, {_body('$tmp.c.iban')}",
            "$vars.x[0]",
            True,
        ),
        (
            f"op: MAP, over: [$vars.claim], as: c, max_items: 1, {_body('$in.text')}",
            "$vars.x[0]",
            False,
        ),
        (
            "op: LOOP, start: {a: x, b: x}, as: c, until: $out.a != $out.b, max_rounds: 3, "
            + _body("{a: $tmp.c.b, b: $vars.claim.iban}"),
            "$vars.x.a",
            True,
        ),
    ],
)
def test_generated_follows_a_value_to_whoever_wrote_it(check, node, iban, is_generated):
    text = f"nodes:\n  {READ}}}\n  x: {{{node}, after: [read], out: $vars.x}}" + pay("x", iban=iban)
    checked = check(text + policy(SEEN))
    assert checked.refutation("policy", "pay") if is_generated else checked.problems == []


@pytest.mark.parametrize(("given", "holds"), [("$in.text", True), ("$vars.claim.iban", False)])
def test_generated_crosses_into_a_callee(check, given, holds):
    inner = "input: {type: object, required: [text], properties: {text: {type: string}}}\nnodes:"
    call = f"call: {{op: CALL, workflow: inner.yaml, after: [read], input: {{text: {given}}}}}"
    checked = check(f"nodes:\n  {READ}}}\n  {call}" + policy(SEEN), inner=inner + pay(""))
    assert checked.problems == [] if holds else checked.refutation("policy", "call/pay")


@pytest.mark.parametrize(
    ("rule", "outcome", "holds"),
    [
        ('called("lookup")', "ok", True),
        ('called("lookup")', "[ok, failed]", False),
        ('not called("lookup")', "failed", False),
        ('called("lookup") == false', "failed", False),
        ('not called("untyped")', "ok", True),
    ],
)
def test_a_failed_call_never_helps_a_policy(check, rule, outcome, holds):
    text = "nodes:\n  look: {op: TOOL_CALL, tool: lookup, args: {}}" + pay("") + policy(rule)
    checked = check(text + f"edges: [{{from: look, to: pay, outcome: {outcome}}}]")
    assert checked.problems == [] if holds else checked.refutation("policy", "pay")


def test_called_sees_a_call_that_a_callee_always_makes(check):
    text = "nodes:\n  call: {op: CALL, workflow: inner.yaml, input: $in}" + pay("call")
    inner = "nodes: {look: {op: TOOL_CALL, tool: lookup, args: {}}}"
    assert check(text + policy('called("lookup")'), inner=inner).problems == []
    check(text + policy('not called("lookup")'), inner=inner).refutation("policy", "pay")


def test_the_configuration_binds_a_compiled_program_anew(check, tmp_path):
    text = f"nodes:\n  {READ}}}" + ask("read") + pay("", iban="$vars.claim.iban") + "\nedges:"
    strict = replace(
        CATALOGUE, policies=(Policy(name="seen", require=f"{SEEN} or approved()", tool="pay"),)
    )

    def relinked(program):
        (path := tmp_path / "program.json").write_text(json.dumps(program.to_json()))
        return link(Workflow.load(path), strict, read_examples=read_examples).program

    unguarded = relinked(check(text + "\n  - {from: ask, to: pay}").program)
    assert [each.code for each in verify(unguarded, strict).errors] == ["policy"]
    guarded = relinked(check(text + approves("ask", "pay")).program)
    assert verify(guarded, strict).is_safe
    assert len(guarded.graph.by_id["ask"].permits) == 1
    assert relinked(guarded).hash == guarded.hash


def test_a_counterexample_puts_what_is_quoted_into_the_input(check):
    text = f"nodes:\n  {READ}, quote: [amount, iban]}}" + pay("read", "$vars.claim.amount")
    example = check(text + policy(LIMIT)).refutation("policy", "pay").counterexample
    assert str(example["answers"]["read"]["value"]["amount"]) in example["input"]["text"]


@pytest.mark.parametrize(
    ("amount", "iban", "rule", "holds"),
    [
        ("$vars.claim.amount if $vars.claim.amount <= 100 else 100", "$in.text", LIMIT, True),
        ("100 if $vars.claim.amount <= 100 else $vars.claim.amount", "$in.text", LIMIT, False),
        ("1", '$in.text if $vars.claim.amount > 5 else "GB1"', SEEN, True),
        ("1", "$in.text if $vars.claim.amount > 5 else $vars.claim.iban", SEEN, False),
        ("1", "$vars.claim.iban if $vars.claim.amount > 5 else $in.text", SEEN, False),
        (
            "$vars.claim.amount",
            "$in.text if $vars.claim.amount > 5 else $vars.claim.iban",
            f"{SEEN} if $args.amount > 5 else true",
            True,
        ),
        ("1", "$in.text", "not generated($in.text if approved() else $vars.claim.iban)", False),
    ],
)
def test_a_conditional_is_proved_branch_by_branch(check, amount, iban, rule, holds):
    checked = check(f"nodes:\n  {READ}}}" + pay("read", amount, iban) + policy(rule))
    assert checked.problems == [] if holds else checked.refutation("policy", "pay")


ONE_PAYMENT = "{op: TOOL_CALL, tool: pay, args: {amount: 1}}"
LOOK = "{op: TOOL_CALL, tool: lookup, args: {}}"


@pytest.mark.parametrize(("over", "is_safe"), [("$in.lines", False), ("[1]", True)])
@pytest.mark.parametrize("rule", ['not called("pay")', 'not called("pay") or $args.amount < 0'])
def test_not_called_sees_the_other_items_of_a_map(check, rule, over, is_safe):
    body = f"{{nodes: {{pay: {ONE_PAYMENT}}}, output: 1}}"
    checked = check(
        f"nodes: {{m: {{op: MAP, over: {over}, max_items: 5, body: {body}}}}}\n{policy(rule)}"
    )
    assert checked.problems == [] if is_safe else checked.refutation("policy", "m/pay")


@pytest.mark.parametrize(("other", "tool"), [(ONE_PAYMENT, "pay"), (LOOK, "lookup")])
@pytest.mark.parametrize(("when", "is_safe"), [("<= 5", True), ("<= 6", False)])
def test_not_called_sees_a_branch_that_can_run_beside_it(check, other, tool, when, is_safe):
    checked = check(f"""
nodes: {{top: {{op: PACK, value: 1}}, via: {{op: PACK, value: 1}}, a: {other}, b: {ONE_PAYMENT}}}
edges:
  - {{from: top, to: via, when: $in.amount {when}}}
  - {{from: via, to: a}}
  - {{from: top, to: b, when: $in.amount > 5}}
{policy(f'not called("{tool}")')}""")
    assert [code for code, _ in checked.problems] == ([] if is_safe else ["policy"])


@pytest.mark.parametrize(
    ("tool", "given", "is_safe"),
    [
        ("tidy", "$vars.said", False),
        ("tidy", "$in.text", True),
        ("on_file", "$vars.said", True),
        ("memory.get", "$in.text", False),
    ],
)
def test_generated_text_stays_so_through_a_tool_or_memory(check, tool, given, is_safe):
    checked = check(f"""
nodes:
  say: {{op: LLM_WRITE, input: $in.text, max_words: 3, out: $vars.said}}
  via: {{op: TOOL_CALL, tool: {tool}, args: {{text: {given}}}, after: say, out: $vars.iban}}
  pay: {{op: TOOL_CALL, tool: pay, args: {{amount: 1, iban: $vars.iban}}, after: via}}
{policy("not generated($args.iban)")}""")
    assert checked.problems == [] if is_safe else checked.refutation("policy", "pay")
