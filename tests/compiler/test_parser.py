import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lattice.lir.diagnostics import Location
from lattice.lir.expressions import terms
from lattice.lir.expressions.parser import MAX_LENGTH, ParseError, parse, parse_template

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)

BINARY = ["+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "in", "??", "and", "or"]
PIECES = [*BINARY, *"()[]{},.:\"'\\$ ", "not", "for", "if", "$in", "x", "1", "1e999", "{{", "}}"]


def apply(function, *items):
    return terms.Apply(function=function, items=items)


# In a string, \b and \f are left as they are for patterns.
strings = st.text(st.characters(codec="utf-8", exclude_characters="\b\f"))
leaves = st.one_of(
    st.builds(terms.Const, value=st.one_of(st.none(), st.booleans(), st.integers(), strings)),
    st.builds(terms.Const, value=st.floats(allow_nan=False, allow_infinity=False)),
    st.builds(terms.Local, name=st.sampled_from(["$in", "$out", "größe"])),
)
trees = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.builds(apply, st.sampled_from(BINARY), inner, inner),
        st.builds(apply, st.sampled_from(["not", "len"]), inner),
        st.builds(terms.Member, of=inner, name=st.sampled_from(["a", "in", "for"])),
        st.builds(terms.ListOf, items=st.lists(inner, max_size=3).map(tuple)),
        st.builds(terms.Comprehension, name=st.just("x"), over=inner, item=inner, where=inner),
    ),
    max_leaves=8,
)


def printed(term):
    match term:
        case terms.Const():
            return json.dumps(term.value)
        case terms.Local():
            return term.name
        case terms.Member():
            return f"({printed(term.of)}).{term.name}"
        case terms.ListOf():
            return f"[{', '.join(map(printed, term.items))}]"
        case terms.Comprehension():
            return f"[{printed(term.item)} for x in {printed(term.over)} if {printed(term.where)}]"
        case terms.Apply(items=[only]):
            return f"({term.function} ({printed(only)}))"
    return f"({printed(term.items[0])} {term.function} {printed(term.items[1])})"


@seeded
@given(trees)
def test_a_printed_term_parses_back(term):
    assert parse(printed(term)) == term
    assert parse_template(f"{{{{{printed(term)}}}}}") == term


@seeded
@given(st.one_of(st.lists(st.sampled_from(PIECES)).map("".join), st.text()))
def test_any_text_gives_a_located_term_or_a_located_error(text):
    def locate(start, end):
        assert 0 <= start <= end <= len(text)
        return Location("text", 1, start + 1, end - start)

    for read in (parse, parse_template):
        try:
            assert all(term.at for term in terms.walk(read(text, locate)))
        except ParseError as error:
            assert error.at


@pytest.mark.parametrize(
    ("bare", "bracketed"),
    [
        ("a + b * c", "a + (b * c)"),
        ("a - b - c", "(a - b) - c"),
        ("-a * b", "(-a) * b"),
        ("a ?? 0 > 1", "(a ?? 0) > 1"),
        ("a ?? b + 1", "a ?? (b + 1)"),
        ("not a == b", "not (a == b)"),
        ("not not a and b", "(not (not a)) and b"),
        ("a or b and c", "a or (b and c)"),
        ("a not in b", "not (a in b)"),
        ("a['b']", "a.b"),
        ("$ctx.nodes.read-it.outcome", "$ctx.nodes['read-it'].outcome"),
        ("$in.a-b", "$in.a - b"),
    ],
)
def test_precedence(bare, bracketed):
    assert parse(bare) == parse(bracketed)


@pytest.mark.parametrize(
    "text",
    [
        "(" * 3000 + "1" + ")" * 3000,
        "[" * 3000,
        "{a:" * 3000,
        "-" * 3000 + "x",
        "not " * 2000 + "x",
        "x" + ".y" * 3000,
        "x" + "[*]" * 3000,
        "x" + " + x" * 2000,
        "len(" * 2000,
        f"'{'x' * MAX_LENGTH}'",
    ],
    ids=lambda text: text[:8],
)
def test_limits_are_errors(text):
    with pytest.raises(ParseError, match=r"limit|levels deep"):
        parse(text)


def test_a_long_conjunction_is_not_deep():
    assert len(parse(" and ".join(["x"] * 500)).items) == 500
