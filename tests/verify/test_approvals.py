"""Which calls use an approval, and the edit that is offered when one goes without."""

from dataclasses import replace

import pytest

from lattice.lir.program import Policy, Signature
from tests.verify.conftest import CATALOGUE, NUMBER, fields
from tests.verify.test_policies import LIMIT, approves, ask, pay, policy

LARGE = policy(f"{LIMIT} or approved()")
PAYS = "nodes:" + ask("") + pay("", "$in.amount")
LOOK = "\n  look: {op: TOOL_CALL, tool: lookup, args: {}, after: [pay], out: $vars.found}"


@pytest.mark.parametrize(
    ("amount", "iban", "code"),
    [
        ("100", "$in.text", None),
        ("100", "$vars.found.iban", None),
        ("min($vars.found.amount, 100)", "$in.text", None),
        ("101", "$in.text", "shared_approval"),
        ("$in.amount", "$in.text", "shared_approval"),
        ("101", "$vars.found.iban", "unseen_arguments"),
    ],
)
def test_a_later_call_uses_the_approval_only_if_it_needs_one(check, amount, iban, code):
    fee = pay("look", amount, iban, name="fee")
    checked = check(PAYS + LOOK + fee + LARGE + "edges:" + approves("ask", "pay"))
    assert checked.refutation(code, "fee") if code else checked.problems == []


def test_an_amount_that_is_changed_after_its_approval_is_not_approved(check):
    first = "\n  first: {op: PACK, value: $in.amount, out: $vars.n}"
    doubled = "\n  doubled: {op: PACK, value: $vars.n * 2, out: $vars.n}"
    text = "nodes:" + first + ask("first") + doubled + pay("doubled", "$vars.n") + LARGE
    finding = check(text + "edges:" + approves("ask", "doubled")).refutation(
        "unseen_arguments", "pay"
    )
    assert finding.fix.startswith("settle `$vars.n` before `ask` asks")


def test_a_callee_that_needs_an_approval_is_shown_and_cannot_share_it(check):
    text = "nodes:" + ask("") + "\n  call: {op: CALL, workflow: inner.yaml, input: $in}"
    rules = policy("approved()") + "  - {name: called, at: call, require: approved()}\n"
    edges, inner = "edges:" + approves("ask", "call"), "nodes: {n: {op: PACK, value: 1}}"
    shared = check(text + pay("call") + rules + edges + approves("ask", "pay"), inner=inner)
    assert [each.node for each in shared.program.graph.by_id["ask"].permits] == ["call", "pay"]
    assert shared.problems == [("shared_approval", "pay")]


TESTED = "\nedges:" + approves("ask", "pay")
BETWEEN = "\n  log: {op: PACK, value: 1}\nedges: [{from: log, to: pay}, {from: ask, to: log}]"


@pytest.mark.parametrize(
    ("text", "fix", "edits"),
    [
        (
            PAYS.replace("ask: Pay", "ask: Pay, timeout: 1d")
            + TESTED
            + "\n  - {from: ask, to: pay, outcome: failed}",
            "a time-out approves nothing: take `failed` off the edge from `ask` to `pay`",
            {"\n  - {from: ask, to: pay, outcome: failed}": ""},
        ),
        (
            PAYS + BETWEEN,
            "give the edge from `ask` to `log` `when: $vars.ask.approved`",
            {"to: log": "to: log, when: $vars.ask.approved"},
        ),
        (
            PAYS.replace(", out: $vars.ask", "") + "\nedges: [{from: ask, to: pay}]",
            "give `ask` `out: $tmp.answer`, and the edge from `ask` to `pay` "
            "`when: $tmp.answer.approved`",
            {
                "ask: Pay": "ask: Pay, out: $tmp.answer",
                "to: pay": "to: pay, when: $tmp.answer.approved",
            },
        ),
    ],
)
def test_the_fix_that_is_offered_works(check, text, fix, edits):
    assert check(text + LARGE).refutation("policy", "pay").fix == fix
    for old, new in edits.items():
        text = text.replace(old, new)
    assert check(text + LARGE).problems == []


def test_a_constant_that_breaks_a_policy_is_not_blamed_on_an_edge(check):
    finding = check("nodes:" + pay("", "101") + policy(LIMIT)).refutation("policy", "pay")
    assert finding.fix == f"give `pay` arguments for which `{LIMIT}` holds"


@pytest.mark.parametrize(("rounds", "holds"), [(1, True), (2, False)])
def test_a_forbidden_call_counts_in_the_next_round(check, rounds, holds):
    body = "{output: 1, nodes: {pay: {op: TOOL_CALL, tool: pay, args: {amount: 1}}}}"
    loop = f"{{op: LOOP, until: $in.amount > 0, max_rounds: {rounds}, body: {body}}}"
    checked = check(f"nodes: {{each: {loop}}}" + policy('not called("pay")'))
    assert checked.problems == [] if holds else checked.refutation("policy", "each/pay")


@pytest.mark.parametrize(("default", "problems"), [(100, []), (101, [("policy", "pay")])])
def test_a_policy_sees_the_default_of_an_argument_that_is_left_out(check, default, problems):
    signature = Signature(arguments=fields("amount", amount=NUMBER | {"default": default}))
    text = "nodes: {pay: {op: TOOL_CALL, tool: pay, args: {}}}" + policy("$args.amount != 101")
    checked = check(text, replace(CATALOGUE, tools={"pay": signature}))
    assert checked.problems == problems
    assert all('with {"amount": 101}' in str(each.story) for each in checked.report.errors)


@pytest.mark.parametrize(
    ("binds", "code", "fix"),
    [({"tool": "pai"}, "idle_policy", "`pay`"), ({}, "bad_policy", "give `tool`")],
)
def test_a_configured_policy_that_binds_nothing_is_reported(check, binds, code, fix):
    catalogue = replace(CATALOGUE, policies=(Policy(name="small", require=LIMIT, **binds),))
    checked = check("nodes:" + pay("", "101"), catalogue)
    assert checked.problems == [(code, None)]
    assert fix in checked.report.findings[0].fix


def test_a_configured_policy_on_a_node_follows_it_into_a_callee(check):
    catalogue = replace(CATALOGUE, policies=(Policy(name="small", require=LIMIT, at="pay"),))
    text = "nodes: {call: {op: CALL, workflow: inner.yaml, input: $in}}"
    for name, problems in (("pay", [("policy", "call/pay")]), ("repay", [])):
        assert (
            check(text, catalogue, inner="nodes:" + pay("", "101", name=name)).problems == problems
        )
