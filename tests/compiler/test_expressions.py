import pytest

from tests.compiler.support import NUMBER, STRING, codes, computing, outcome_of, program_of, record

LINE = record(amount=NUMBER, tax=NUMBER, optional=["tax"])
SCHEMA = record(
    text=STRING,
    lines={"type": "array", "items": LINE},
    limit=NUMBER,
    owner=record(name=STRING),
    extra={},
    optional=["limit", "owner"],
)
GIVEN = {"text": " A-12 ", "lines": [{"amount": 0.1, "tax": 1}, {"amount": 0.2}], "extra": {}}


def outcome(code):
    return outcome_of(program_of(computing(code, SCHEMA)), GIVEN)


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("0.1 + 0.2 == 0.3", True),
        ("sum($in.lines[*].amount)", 0.3),
        ("1.1 * 3", 3.3),
        ("1 / 3", 0.333333333333333),
        ("7 % -2", -1),
        ("-7 % 2", 1),
        ("round(2.5) + round(1.005, 2)", 4.01),
        ("1 == 1.0", True),
        ("$in.lines[-1].amount", 0.2),
        ("$in.lines[5].amount ?? 0", 0),
        ("$in.lines[*].tax", [1, None]),
        ("sum([x.tax for x in $in.lines if x.tax != null])", 1),
        ("[{net: x.amount * 2} for x in $in.lines]", [{"net": 0.2}, {"net": 0.4}]),
        ("$in.limit", None),
        ("exists($in.limit)", False),
        ("$in.owner.name ?? 'nobody'", "nobody"),
        ("$in.extra.any.thing ?? 1", 1),
        ("$in.extra.note == null", True),
        ("any(x.amount > 0.1 for x in $in.lines)", True),
        ("false ?? true", False),
        ("true or 1 / len([]) > 0", True),
        ("lower(trim($in.text))", "a-12"),
        (r"matches($in.text, '\bA-\d+')", True),
        ("'A' in $in.text and 3 not in [1, 2]", True),
        ("join(split('a b  c'), '-')", "a-b-c"),
        ("string(number('1.50') + 1)", "2.5"),
        ("max(1, 2) + min([3, 4]) + abs(-1)", 6),
        ("any([]) or not all([])", False),
        ("[1] + [2]", [1, 2]),
        ('\'}}\' + "\\""', '}}"'),
        ("$ctx.workflow", "compute"),
    ],
)
def test_values(code, value):
    ended = outcome(code)
    assert (ended.ending, ended.value, type(ended.value)) == ("ok", value, type(value))


@pytest.mark.parametrize("code", ["1 / len([])", "number($in.text)", "$in.extra + 1", "max([])"])
def test_an_expression_with_no_value_fails_the_run(code):
    assert outcome(code).code == "expression"


@pytest.mark.parametrize(
    "code",
    [
        "exists($in.limit) and $in.limit > 0",
        "$in.limit != null and $in.limit > 0",
        "null == $in.limit or $in.limit > 0",
        "not exists($in.limit) or $in.limit > 0",
        "not ($in.limit == null or $in.text == '') and $in.limit > 0",
        "exists($in.owner.name) and len($in.owner.name) > 0",
        "($in.limit ?? 0) > 5 and $in.limit < 9",
        "($in.limit ?? 0) == 0 or $in.limit < 9",
        "$in.limit in [1, 2] and $in.limit > 0",
        "($in.limit == 1 or $in.limit == 2) and $in.limit > 0",
    ],
)
def test_a_test_for_null_narrows_what_follows(code):
    assert outcome(code).ending == "ok"


@pytest.mark.parametrize(
    "code",
    [
        "$in.limit > 0",
        "$in.limit > 0 and exists($in.limit)",
        "exists($in.limit) or $in.limit > 0",
        "(exists($in.limit) or true) and $in.limit > 0",
        "($in.limit ?? 9) > 5 and $in.limit < 9",
        "$in.limit != 1 and $in.limit > 0",
        "exists($in.lines[0].tax) and $in.lines[1].tax > 0",
        "[[x.tax > 0 for x in $in.lines] for x in $in.lines if exists(x.tax)]",
        "sum($in.lines[*].tax)",
        "$in.owner.name",
    ],
)
def test_what_may_be_null_is_an_error(code):
    assert codes(computing(code, SCHEMA)) == ["may_be_null"]
