"""What is proved across a WAIT."""

import pytest

from tests.verify.test_policies import LIMIT, approves, ask, pay, policy


def wait(after="", keys="schema: {type: number}"):
    return f"\n  wait: {{op: WAIT, event: e, key: k, after: [{after}], out: $vars.sum, {keys}}}"


@pytest.mark.parametrize(
    ("keys", "holds"),
    [
        ("schema: {type: number}", False),
        ("schema: {type: number, maximum: 100}", True),
        ("schema: {type: number}, checks: $out <= 100", True),
    ],
)
def test_an_event_may_bring_anything_that_its_schema_and_checks_allow(check, keys, holds):
    checked = check("nodes:" + wait(keys=keys) + pay("wait", "$vars.sum") + policy(LIMIT))
    assert checked.problems == [] if holds else checked.refutation("policy", "pay")


@pytest.mark.parametrize(("amount", "holds"), [("$in.amount", True), ("$vars.sum", False)])
def test_an_approval_outlasts_a_wait_but_does_not_cover_what_it_brings(check, amount, holds):
    nodes = "nodes:" + ask("") + wait() + pay("wait", amount)
    checked = check(nodes + policy("approved()") + "edges:" + approves("ask", "wait"))
    assert checked.problems == [] if holds else checked.refutation("unseen_arguments", "pay")


def test_an_event_is_never_an_approval(check):
    schema = "schema: {type: object, required: [approved], properties: {approved: {const: true}}}"
    checked = check("nodes:" + wait(keys=schema) + pay("wait") + policy("approved()"))
    assert checked.problems != []
