from datetime import date

import pytest
from babel.dates import format_date
from hypothesis import given, settings
from hypothesis import strategies as st

from lattice.text.notation import find_dates, habits_in, read_date
from lattice.text.notation.vocabulary import vocabulary

MARCH_4, APRIL_3 = date(2025, 3, 4), date(2025, 4, 3)


@pytest.mark.parametrize(
    "text",
    [
        *("2025-03-04", "2025/3/4", "20250304", "2025年3月4日", "4 March 2025", "04-Mar-25"),
        *("March 4th, 2025", "Mar. 4 '25", "Tuesday, the 4th of March, 2025", "04MAR2025"),
        *("Tue 03/04/2025", "2025 Mar 4", "4\u00a0March\n2025"),
    ],
)
def test_a_text_with_one_reading_needs_no_locale(text):
    assert read_date(text) == (MARCH_4,)


@pytest.mark.parametrize(
    "text", ["", "March 2025", "4 March", "31/02/2025", "13/13/2025", "1.2.3", "4 Boxes 2025"]
)
def test_what_is_not_a_date(text):
    assert read_date(text) == ()


def test_a_locale_settles_the_order():
    assert read_date("03/04/2025") == read_date("03/04/2025", "en") == (APRIL_3, MARCH_4)
    assert read_date("03/04/2025", "en-GB") == (APRIL_3,)
    assert read_date("03/04/25", "en_US") == (MARCH_4,)
    assert read_date("25/04/2025", "en_US") == (date(2025, 4, 25),)
    assert read_date("04/04/99") == (date(1999, 4, 4),)


def test_the_rest_of_a_document_settles_it():
    assert read_date("03/04/2025", habits=habits_in("due 25/04/2025")) == (APRIL_3,)
    assert read_date("03/04/2025", habits=habits_in("due 4/25/2025")) == (MARCH_4,)
    assert read_date("03.04.2025", habits=habits_in("Summe 12,50 €")) == (APRIL_3,)
    assert len(read_date("03/04/2025", habits=habits_in("$40, 2025-04-25, 25 May 2025"))) == 2


def test_only_whole_dates_are_found():
    text = "No. 12 March 3, 2025; due 13/04/2025. Host 10.1.10.25, at 2025-01-02T10:00, May 2025"
    found = [text[start:end] for start, end in find_dates(text)]
    assert found == ["March 3, 2025", "13/04/2025", "2025-01-02"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.dates(date(1970, 1, 1), date(2049, 1, 1)),
    st.sampled_from(["en_US", "en_GB", "de", "fr", "es", "pt_BR", "it", "nl", "pl", "sv"]),
    st.sampled_from(["short", "medium", "long", "full"]),
)
def test_what_a_locale_writes_is_found_and_read(day, locale, length):
    written = format_date(day, length, locale=locale)
    assert read_date(written, locale) == (day,)
    text = f"Due: {written}."
    assert [read_date(text[a:b], locale) for a, b in find_dates(text, locale)] == [(day,)]


def test_names_are_read_whatever_state_the_cache_is_in(tmp_path, monkeypatch):
    def read_afresh():
        vocabulary.cache_clear()
        return read_date("4 maart 2025")

    monkeypatch.setenv("LATTICE_CACHE", str(tmp_path))
    assert read_afresh() == read_afresh() == (MARCH_4,)
    (saved,) = tmp_path.rglob("*.json")
    saved.write_text('{"months": {"maa')
    assert read_afresh() == (MARCH_4,)
    monkeypatch.setenv("LATTICE_CACHE", str(saved))  # No folder can be made in a file.
    assert read_afresh() == (MARCH_4,)
