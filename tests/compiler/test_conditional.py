"""`a if c else b`, from the parser to the builder."""

import pytest

from lattice import Workflow
from tests.compiler.support import codes, computing, linked, outcome_of, program_of
from tests.compiler.test_expressions import GIVEN, SCHEMA, outcome


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("1 if true else 2", 1),
        ("1 if false else 2 if false else 3", 3),
        ("1 + 1 if false or true else 5 + 5", 2),
        ("not true if false else true", True),
        ("1 / len([]) if false else 0", 0),
        ("0 if true else 1 / len([])", 0),
        ("$in.limit * 2 if exists($in.limit) else 0", 0),
        ("'none' if $in.owner == null else $in.owner.name", "none"),
        ("($in.lines[5].amount if true else 1) ?? 7", 7),
        ("[x.tax + 1 if exists(x.tax) else 0 for x in $in.lines if x.amount > 0]", [2, 0]),
        ("sum(x if x > 1 else 0 for x in ([1, 2] if true else []))", 2),
        ("{if: 1, else: 2}.if if true else {else: 2}.else", 1),
        ("[else if else > 1 else 0 for else in [1, 2]]", [0, 2]),
        ("($in.limit > 1 if exists($in.limit) else false) or true", True),
    ],
)
def test_values(code, value):
    ended = outcome(code)
    assert (ended.ending, ended.value) == ("ok", value)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("1 if $in.text else 2", "type"),
        ("0 if exists($in.limit) else $in.limit * 2", "may_be_null"),
        ("(1 if $in.text == 'a' else null) + 1", "may_be_null"),
        ("(exists($in.limit) if $in.text == 'a' else true) and $in.limit > 1", "may_be_null"),
        ("('a' if $in.text == 'a' else 'b') == 'c'", "unknown_label"),
        ("[x for x in [1] if true else 2]", "bad_expression"),
        ("if(true, 1, 2)", "bad_expression"),
        ("1 if false else " * 500 + "1", "bad_expression"),
    ],
    ids=lambda each: each[:40],
)
def test_mistakes(code, error):
    assert codes(computing(code, SCHEMA)) == [error]


def test_a_missing_else_is_explained():
    [finding] = linked(computing("1 if true")).findings
    assert finding.message.startswith("expected `else`")
    assert "`a if condition else b`" in finding.fix


def test_a_condition_that_turns_out_not_to_be_true_or_false_fails():
    assert outcome("1 if $in.extra else 2").code == "expression"


@pytest.mark.parametrize(
    ("text", "expected"), [("a", {"say": ["Dear a!", 2, "$in.x"]}), ("b", "b")]
)
def test_the_builders_branches_are_read_as_values_are(text, expected):
    wf = Workflow("built", input=SCHEMA)
    said = {"say": [f"Dear {wf.input.text}!", "{{ len($in.lines) }}", {"$literal": "$in.x"}]}
    wf.pack("chosen", wf.if_else(wf.input.text == "a", said, "$in.text"))
    assert outcome_of(program_of(wf), GIVEN | {"text": text}).value == expected
