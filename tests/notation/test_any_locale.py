"""An amount or a date, written in any locale's way, is read back exactly or refused."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pytest
from babel import Locale
from babel.dates import format_date
from babel.localedata import locale_identifiers
from babel.numbers import (
    format_compact_currency,
    format_compact_decimal,
    format_currency,
    format_decimal,
    get_territory_currencies,
)

from lattice.text.notation import find_dates, find_numbers, read_date, read_number
from lattice.text.notation.vocabulary import LANGUAGES
from lattice.text.quoting import SourceText

COMMON = [*LANGUAGES.split(), "de_CH", "en_IN", "en_ZA", "pt_PT", "ja", "zh", "zh_TW", "ko", "vi"]
SAMPLED = random.Random(15).sample(sorted(locale_identifiers()), 60)


def amounts(locale, chance):
    """Yield a value and one of the ways in which the locale writes it."""
    territory = Locale.parse(locale).territory or "US"
    for _ in range(8):
        digits = chance.randrange(10 ** chance.randint(1, 10))
        value = Decimal(digits * chance.choice([1, -1])) / chance.choice([1, 100])
        currency = chance.choice(["EUR", "USD", *get_territory_currencies(territory)])
        system = {"locale": locale, "numbering_system": chance.choice(["latn", "default"])}
        yield value, format_decimal(value, **system)
        for kind in ("standard", "accounting"):
            settings = {"format_type": kind, "currency_digits": False, **system}
            yield value, format_currency(value, currency, **settings)


def dates(locale, chance):
    for _ in range(6):
        day = date(1995, 1, 1) + timedelta(chance.randrange(45 * 365))
        for length in ("short", "medium", "long", "full"):
            yield day, format_date(day, length, locale=locale)


@pytest.mark.parametrize("locale", COMMON + SAMPLED)
def test_an_amount_is_never_read_as_another(locale):
    for value, written in amounts(locale, random.Random(locale)):
        for given in (locale, None):
            readings = read_number(written, given)
            assert not readings or value in readings, written
        assert locale not in COMMON or read_number(written, locale) == (value,), written


@pytest.mark.parametrize("locale", COMMON)
def test_no_part_of_an_amount_passes_for_it(locale):
    for value, written in amounts(locale, random.Random(locale)):
        text = f"Total: {written}\nThank you"
        for given in (locale, None):
            source = SourceText(text, given)
            quotes = [text[start:end] for start, end in find_numbers(text, given)]
            assert quotes, written
            for quote in quotes:
                assert value in source.numbers(quote), (written, quote, given)


# Babel miscounts the zeros of Swahili's patterns, and writes 1.5 billion as "15B".
@pytest.mark.parametrize("locale", [each for each in COMMON if each != "sw"])
def test_a_scale_is_never_dropped(locale):
    for value in (Decimal(15) * 10**power for power in range(2, 11)):
        options = {"locale": locale, "fraction_digits": 2}
        in_words = format_compact_decimal(value, format_type="long", **options)
        # With no locale, the letters of "€1.5B" are read as English ones.
        in_letters = format_compact_currency(value, "EUR", **options)
        for written, given in ((in_words, locale), (in_words, None), (in_letters, locale)):
            readings = read_number(written, given)
            assert not readings or value in readings, (written, given)


@pytest.mark.parametrize("locale", COMMON + SAMPLED)
def test_a_date_is_never_read_as_another(locale):
    for day, written in dates(locale, random.Random(locale)):
        text = f"Date: {written}\n"
        found = [read_date(text[a:b], locale) for a, b in find_dates(text, locale)]
        for readings in (read_date(written, locale), *found):
            assert not readings or day in readings, written
        assert locale not in COMMON or day in sum(found, ()), written


@pytest.mark.parametrize("locale", COMMON)
def test_a_month_with_a_name_needs_no_locale(locale):
    for month in range(1, 13):
        day = date(2024, month, 17)
        for length in ("medium", "long"):
            text = f"Date: {format_date(day, length, locale=locale)}\n"
            assert any(day in read_date(text[a:b]) for a, b in find_dates(text)), text
