from decimal import Decimal

import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from lattice.text.notation import find_numbers, habits_in, is_locale, read_number


def decimals(*values):
    return tuple(map(Decimal, values))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("40", "40"),
        ("40.5", "40.5"),
        ("40,5", "40.5"),
        (".5", "0.5"),
        ("0.125", "0.125"),
        ("0,125", "0.125"),
        ("1234.567", "1234.567"),
        ("1,234.50", "1234.5"),
        ("1.234,50", "1234.5"),
        ("1.234.567", "1234567"),
        ("1 234,50 €", "1234.5"),
        ("1\u202f234,50", "1234.5"),
        ("CHF 1’234.50", "1234.5"),
        ("Fr. 12.-", "12"),
        ("₹1,23,456", "123456"),
        ("$1,200", "1200"),
        ("US$ 1,200", "1200"),
        ("12.50 USD", "12.5"),
        ("($1,234.50)", "-1234.5"),
        ("-$40", "-40"),
        ("$-40", "-40"),
        ("−40", "-40"),
        ("40.00-", "-40"),
        ("+7", "7"),
        ("1.5E-05", "0.000015"),
        ("１２３", "123"),
        ("Twenty-one", "21"),
    ],
)
def test_a_text_with_one_reading_needs_no_locale(text, value):
    assert read_number(text) == decimals(value)


@pytest.mark.parametrize(
    "text",
    [
        *("", "abc", "NaN", "inf", "1,23,4", "1.2.3", "12 34", "A-1234", "--4", "(4", "-4-"),
        *("12%", "5m", "10 kg", "1_000", "3/4", "1e99999", "9" * 500, "two hundred"),
    ],
)
def test_what_is_not_a_number(text):
    assert read_number(text) == ()


def test_a_locale_settles_three_digits_after_one_mark():
    assert read_number("1.234") == decimals("1.234", "1234")
    assert read_number("1,234") == decimals("1234", "1.234")
    assert read_number("$1.200") == decimals("1.2", "1200")
    assert read_number("1.234", "de") == decimals("1234")
    assert read_number("1.234", "en-US") == decimals("1.234")
    assert read_number("1,234.50", "de") == decimals("1234.5")


@pytest.mark.parametrize(
    ("document", "readings"),
    [
        ("1,200 units at 3.50 each", ["1200"]),
        ("1,200 units for $40", ["1200"]),
        ("1,200 kg zu 1.234,50 €", ["1.2"]),
        ("1,200 kg, see section 2.1", ["1200", "1.2"]),
        ("1,200 or 3.75 or 3,50", ["1200", "1.2"]),
    ],
)
def test_the_rest_of_a_document_settles_it(document, readings):
    assert read_number("1,200", habits=habits_in(document)) == decimals(*readings)


@pytest.mark.parametrize(
    ("text", "locale", "found"),
    [
        ("Total: $1,234.50.", None, ["1,234.50"]),
        ("Widget 2 150.00 300.00", None, ["2", "150.00", "300.00"]),
        ("Total 2 150,00 €", "fr", ["2 150,00"]),
        ("Total 2\u00a0150,00 €", None, ["2\u00a0150,00"]),
        ("credit -$40, pages 10-20, A-7", None, ["-$40", "10", "20", "7"]),
        ("credit (40.00), item (3)", None, ["40.00", "3"]),
        ("Net loss  (40.00)", None, ["(40.00)", "40.00"]),
        ("items 1,2,3 on 03.04.2025", None, ["1", "2", "3"]),
        ("someone wants six, not two hundred and five", None, ["six"]),
    ],
)
def test_only_whole_numbers_are_found(text, locale, found):
    assert [text[start:end] for start, end in find_numbers(text, locale)] == found


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.decimals(-(10**9), 10**9, places=2),
    st.sampled_from(["en_US", "en_IN", "de", "fr", "es", "pt_BR", "sv", "nl", "pl"]),
)
def test_what_a_locale_writes_reads_back(number, locale):
    assert read_number(format_decimal(number, locale=locale), locale) == (number,)
    assert read_number(format_currency(number, "EUR", locale=locale), locale) == (number,)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789.,'-() $eE+\u00a0a", max_size=20))
def test_every_span_found_can_be_read(text):
    assert all(read_number(text[start:end]) for start, end in find_numbers(text))


def test_locale_names():
    assert all(map(is_locale, ["de", "de-DE", "de_DE", "pt-br"]))
    assert not any(map(is_locale, ["", "german", "xx", "../de"]))
