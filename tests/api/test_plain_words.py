import pytest

from lattice.lir.schema import Validator, Violation, details_of
from lattice.runtime.people.plain_words import plain_problem


def worded(*violations):
    return plain_problem("", details_of(violations), {})


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("$out.net + $out.sales_tax == $out.total", "net + sales tax must equal total"),
        ("$out.a * ($out.b + 1) > 2", "a × (b + 1) must be more than 2"),
        (
            "sum($out.lines[*].amount) <= $vars.order.total",
            "the sum of each amount in lines must be at most order's total",
        ),
        (
            "all(round(line.count * 2, 2) == line.amount for line in $out.lines)",
            "in each of lines, line's count × 2 (rounded) must equal line's amount",
        ),
        (
            "not exists($out.a) or $out.a >= 3 and $out.b not in ['x', 'y']",
            "a must not be given, or (a must be at least 3, and b must not be among “x”, “y”)",
        ),
        ("not ($out.a > 1 and $out.b > 1)", "“not (a > 1 and b > 1)” does not hold"),
        (
            "all(x > 0 for x in $out if x != 9)",
            "“all(x > 0 for x in the answer if x != 9)” does not hold",
        ),
        (
            "$out.net == null or abs($out.net - $out.total) <= 0.05",
            "net must be empty, or the difference between net and total must be at most 0.05",
        ),
        ("$out.total >", "“total >” does not hold"),
    ],
)
def test_a_broken_check_is_put_in_words_or_else_quoted(check, said):
    assert worded(Violation(("total",), "check", f"`{check}` does not hold", check)) == said


def test_fields_are_named_as_the_form_names_them():
    missing = Violation(("lines", 0, "unit_price"), "required", "is required but missing")
    misquoted = Violation(("tax",), "quote", "advice", brief='"9" is not in the input')
    said = 'lines 1, unit price must be filled in; tax: "9" is not in the input'
    assert worded(missing, misquoted) == said


@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        ({"type": ["number", "null"]}, "12,50", "must be a number"),
        ({"type": "integer"}, 1.5, "must be a whole number"),
        ({"minimum": 0}, -1, "must be at least 0"),
        ({"exclusiveMaximum": 9.5}, 10, "must be less than 9.5"),
        ({"minLength": 1}, "", "must have at least 1 character"),
        ({"maxItems": 2}, [1, 2, 3], "must have at most 2 items"),
        ({"format": "date"}, "31.2.", "must be a date, such as 2025-03-31"),
        ({"enum": ["EUR", "USD"]}, "X", "must be one of “EUR”, “USD”"),
        ({"pattern": "^A-[0-9]+$"}, "7", "is not in the form that is needed"),
        (
            {"anyOf": [{"type": "string", "pattern": "^A"}, {"type": "null"}], "examples": ["A-1"]},
            "7",
            "is not in the form that is needed, such as “A-1”",
        ),
        ({"$ref": "#/$defs/small"}, 7, "is not in the form that is needed"),
    ],
)
def test_a_broken_schema_is_put_in_words(field, value, said):
    schema = {"properties": {"sum_due": field}, "$defs": {"small": {"maximum": 5}}}
    broken = Validator(schema).violations({"sum_due": value})
    assert plain_problem("", details_of(broken), schema) == f"sum due {said}"
