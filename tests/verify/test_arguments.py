"""Tools' arguments, callees' inputs and agents' capabilities."""

from dataclasses import replace
from random import Random

import pytest

from benchmarks import hostile
from lattice.lir.program import Signature
from tests.verify.conftest import CATALOGUE, fields


def posting(args, schema="{type: string}", checks="[]"):
    return f"""
nodes:
  read: {{op: LLM_EXTRACT, input: $in.text, out: $vars.v, checks: {checks},
          schema: {{type: object, required: [x], properties: {{x: {schema}}}}}}}
  post: {{op: TOOL_CALL, tool: post, after: [read], args: {args}}}
"""


@pytest.mark.parametrize(
    "text",
    [
        posting("{amount: $vars.v.x}", "{type: number, minimum: 0.01}"),
        posting("{amount: $vars.v.x}", "{type: number}", "[$out.x > 0]"),
        posting("{amount: $vars.v.x}", "{type: [number, 'null'], minimum: 1}"),
        posting("{count: $vars.v.x * 2 + 1}", "{type: integer}"),
        posting("{count: '{{ round($vars.v.x) }}'}", "{type: number}"),
        posting("{code: $vars.v.x}", "{type: string, pattern: '^A-[0-9]{4}$', maxLength: 6}"),
        posting("{code: $vars.v.x}", "{enum: [A-1234, A-9999]}"),
        posting("{kind: '{{ lower($vars.v.x) }}'}", "{enum: [Debit, CREDIT]}"),
        posting("{lines: $vars.v.x}", "{type: array, items: {type: number, maximum: 9}}"),
        posting("{lines: '{{ [x.amount for x in $in.lines if x.amount < 3] }}'}"),
    ],
)
def test_arguments_that_always_fit_are_proved(check, text):
    assert check(text).problems == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (posting("{amount: $vars.v.x}", "{type: number, minimum: 0}"), "amount: 0 is less than or"),
        (posting("{count: $vars.v.x / 2}", "{type: integer}"), 'is not of type "integer"'),
        (posting("{kind: $vars.v.x}", "{enum: [debit, other]}"), '"other" is not one of'),
        (posting("{code: $vars.v.x}"), "is longer than 8 characters"),
        (posting("{lines: '$in.lines[*].amount'}"), "greater than the maximum of 10"),
    ],
)
def test_arguments_that_can_miss_are_refuted_with_the_value(check, text, cause):
    assert cause in check(text).refutation("arguments", "post").story[-1]


@pytest.mark.parametrize(
    "text",
    [
        posting("{code: $vars.v.x}", "{type: string, maxLength: 8}"),
        posting("{amount: $vars.v.x}", "{}"),
        """
nodes:
  get: {op: TOOL_CALL, tool: untyped, args: {}, out: $vars.v}
  post: {op: TOOL_CALL, tool: post, after: [get], args: {amount: $vars.v.total}}
""",
    ],
)
def test_what_no_schema_settles_is_a_warning_and_not_called_proved(check, text):
    checked = check(text)
    assert checked.problems == [("arguments", "post")]
    assert checked.report.is_safe
    assert checked.report.findings[0].verdict == "unknown"
    assert "all arguments fit" not in str(checked.report)


def test_a_schema_that_nothing_fits_proves_nothing_elsewhere(check):
    checked = check("""
nodes:
  read: {op: LLM_EXTRACT, input: $in.text, out: $vars.v,
         schema: {type: object, properties: {x: {type: number, minimum: 5, maximum: 1}}}}
  post: {op: TOOL_CALL, tool: post, after: [read], args: {amount: '$vars.v.x ?? $in.amount'}}
""")
    assert ("arguments", "post") in checked.problems


def test_a_callee_must_be_given_what_its_schema_asks(check):
    inner = """
input: {type: object, required: [n], properties: {n: {type: number, maximum: 5}}}
nodes: {n: {op: PACK, value: $in.n}}
"""
    text = "nodes: {call: {op: CALL, workflow: inner.yaml, input: {n: $in.amount}}}"
    check(text, inner=inner).refutation("arguments", "call")


def test_an_agent_needs_the_capabilities_of_its_step_and_is_an_assumption(check):
    text = "nodes: {{find: {{op: AGENT, agent: clerk, task: Find it, needs: [{}]}}}}"
    able = check(text.format("search"))
    assert able.problems == []
    assert "assumed: the agent `clerk`" in str(able.report)
    unable = check(text.format("search, pay"))
    assert unable.problems == [("capability", "find")]
    assert "`pay`" in unable.report.errors[0].message


def test_a_quote_is_never_empty(check):
    needs_text = Signature(arguments=fields(name={"type": "string", "minLength": 1}))
    catalogue = replace(CATALOGUE, tools={"post": needs_text})
    text = posting("{name: $vars.v.x}")
    assert not check(text, catalogue).report.is_safe
    assert check(text.replace("checks: []", "quote: [x]"), catalogue).problems == []


def test_the_warning_names_the_argument(check):
    checked = check(posting("{amount: 1, code: $vars.v.x}", "{type: string, maxLength: 8}"))
    assert checked.report.findings[0].message.startswith("the argument `code` at `post`")


def test_an_extracted_object_has_no_stray_fields_and_may_be_passed_whole(check):
    text = posting("$vars.v", "{type: integer}").replace("[x]", "[count]").replace("{x:", "{count:")
    checked = check(text)
    assert checked.problems == []
    given = {"text": "", "amount": 1, "tier": "tin", "lines": []}
    answers = {"read": {"value": {"count": 1, "stray": 2}}, "post": {"value": None}}
    script = hostile.Script({"input": given, "answers": answers})
    assert hostile.run(checked.program, CATALOGUE, script, Random(0)).endings[""]["ending"] == "ok"


@pytest.mark.parametrize("source", ["$in", "$vars.v"])
def test_a_field_with_a_default_is_always_there(check, source):
    schema = "{type: object, properties: {amount: {type: number, default: 1}}"
    checked = check(f"""
input: {schema}, additionalProperties: false}}
nodes:
  read: {{op: LLM_EXTRACT, input: $in, schema: {schema}}}, out: $vars.v}}
  pay: {{op: TOOL_CALL, tool: pay, after: [read], args: {source}}}
""")
    assert checked.problems == []
