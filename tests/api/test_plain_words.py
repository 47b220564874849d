import pytest

from lattice.lir.schema import Violation, details_of
from lattice.runtime.people.plain_words import plain_problem


def worded(*violations):
    return plain_problem("", details_of(violations))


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
        ("$out.total >", "“total >” does not hold"),
    ],
)
def test_a_broken_check_is_put_in_words_or_else_quoted(check, said):
    assert worded(Violation(("total",), "check", f"`{check}` does not hold", check)) == said


def test_fields_are_named_as_the_form_names_them():
    missing = Violation(("lines", 0, "unit_price"), "required", "is required but missing")
    misquoted = Violation(("tax",), "quote", "advice", brief='"9" is not in the input')
    said = 'lines 1, unit price is required but missing; tax: "9" is not in the input'
    assert worded(missing, misquoted) == said
