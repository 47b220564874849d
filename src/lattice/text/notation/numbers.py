"""Reads one written number, with its sign, groups, currency and scale."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import lru_cache
from itertools import product

from lattice.text.notation.conventions import (
    MAX_LENGTH,
    Habits,
    Readings,
    conventions_of,
    normalized,
    settle,
)
from lattice.text.notation.currencies import split_currencies, usual_decimals
from lattice.text.notation.scales import SCALE, is_always_a_scale, joined_power, powers_of
from lattice.util.patterns import lazy_pattern

# "$1.200" is twelve hundred in Chile, so these currencies speak only for the comma.
COMMA_GROUPED = lazy_pattern(
    r"(?:(?<!R)\$|[£¥₹₩฿₱]|\b(?:USD|GBP|INR|RM|MYR|Rs\.?)) ?[-(]?\d|€\d"
    r"|\d ?(?:(?:USD|GBP|dollars)\b|[円元원万])"
)
SWISS_CENTS = lazy_pattern(r"(?:CHF|S?Fr\.?) ?-(?=\.\d\d)")
"""In `Fr. -.50`, the dash stands for no francs."""

_PLAIN = lazy_pattern(r"(?:-(?=[1-9]))?[0-9]+(?P<cents>\.[0-9]{1,2})?")
_EXACT = Context(prec=4 * MAX_LENGTH)
_PARTS = lazy_pattern(r"(?P<before>\D*?)(?P<body>[.,]?\d(?:.*\d)?)(?P<after>\D*)")
_TERM = lazy_pattern(r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<exponent>[eE][-+]?\d{1,3}\Z)?")
_SCALE_WORD = lazy_pattern(rf" ?(?P<word>[kKMT]d?[€$£]|{SCALE})\.? ?")
_NO_CENTS = lazy_pattern(r"\A(?:[.,](?:--?|—)|/[-=]|\.)")
_SIGN_FOR_A_COMMA = lazy_pattern(r"(?<=\d)€(\d\d)\Z")
_FRACTIONS = {"½": ".50", "¼": ".25", "¾": ".75"}
_FRACTION = lazy_pattern(r"(?<=\d) ?([½¼¾])")
MINUS_WORDS = ("minus", "Minus", "negative", "Negative", "moins", "Moins")
LEDGER_MARKS = ("CR", "Cr", "cr", "DR", "Dr", "dr", "DB", "OD", "S")
_PLUS, _MINUS, _EITHER = (1,), (-1,), (-1, 1)
# A credit is money in on a bank's statement, and money off on a bill. A debit is the opposite.
_SIGNS: dict[tuple[str, str], tuple[int, ...]] = {
    **dict.fromkeys([("", ""), ("+", ""), ("", "+")], _PLUS),
    **dict.fromkeys([("-", ""), ("", "-"), ("(", ")"), ("(-", ")"), ("(-)", "")], _MINUS),
    **{(mark, ""): _MINUS for mark in ("▲", "△", "./.", "—", *MINUS_WORDS)},
    **{("", mark): _EITHER for mark in LEDGER_MARKS},
}
_CRORE = 7


def _shape(decimal: str, group: str) -> re.Pattern[str]:
    groups = rf"(?!0)\d{{1,3}}(?P<by>[{group} '])\d{{3}}(?:(?P=by)\d{{3}})*"
    indian = r"|(?!0)\d\d?(?:,\d\d)+,\d{3}" if group == "," else ""
    return lazy_pattern(rf"(?P<whole>\d*|{groups}{indian})(?:[{decimal}](?P<fraction>\d+))?")


_SHAPES = {Habits.DECIMAL_POINT: _shape(".", ","), Habits.DECIMAL_COMMA: _shape(",", ".")}

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    f"{ten} {unit}".removesuffix(" zero"): 10 * tens + units
    for tens, ten in enumerate(_TENS.split(), 2)
    for units, unit in enumerate(_SMALL.split()[:10])
}
NUMBER_WORDS = (*_SMALL.split(), *_TENS.split())


@dataclass(frozen=True, slots=True)
class _Term:
    """Digits and the scales that follow them. `1億2000万` has two terms."""

    digits: str
    exponent: str
    scales: tuple[tuple[int, ...], ...]
    """For each scale word, the powers of ten that it may stand for."""


def read_number(
    text: str, locale: str | None = None, habits: Habits = Habits.NONE
) -> tuple[Decimal, ...]:
    """Return every plausible reading of the whole text as a number."""
    if len(text) <= MAX_LENGTH and _PLAIN.fullmatch(text):
        return (Decimal(text),)
    readings = number_readings(text, locale)
    grouped = Habits.NONE
    written = normalized(text) if len(readings) > 1 else ""
    if "," in written and (Habits.COMMA_GROUPS in habits or COMMA_GROUPED.search(written)):
        grouped = Habits.DECIMAL_POINT
    return settle(readings, conventions_of(locale).habits, habits, grouped)


def is_ambiguous(text: str, locale: str | None = None) -> bool:
    """Say whether the text has several readings as a number, so that habits can matter."""
    return len({value for _, value in number_readings(text, locale)}) > 1


def currency_of(text: str) -> frozenset[str]:
    """Return the codes that an amount's currency may have: none if it names no currency."""
    parts = len(text) <= MAX_LENGTH and _PARTS.fullmatch(normalized(text))
    return split_currencies(f"{parts['before']} {parts['after']}")[1] if parts else frozenset()


def number_readings(text: str, locale: str | None = None) -> Readings[Decimal]:
    """Return the number under each decimal mark that can explain the text."""
    return _readings(text, locale) if len(text) <= MAX_LENGTH else []


@lru_cache(maxsize=4096)
def _readings(text: str, locale: str | None) -> Readings[Decimal]:
    if plain := _PLAIN.fullmatch(text):  # Most numbers are, and this is much the quickest way.
        marks = [Habits.DECIMAL_POINT] if plain["cents"] else _SHAPES
        return [(habit, Decimal(text)) for habit in marks]
    text = SWISS_CENTS.sub("CHF 0", normalized(text).replace("−", "-"))
    if (named := _WORDS.get(text.lower().replace("-", " "))) is not None and text[0] != "-":
        return [(habit, Decimal(named)) for habit in _SHAPES]
    text = _FRACTION.sub(lambda found: _FRACTIONS[found[1]], _SIGN_FOR_A_COMMA.sub(r",\1 €", text))
    if not (parts := _PARTS.fullmatch(text)):
        return []
    before, body, after = parts.groups()
    return [each for way in _bodies(before, body) for each in _read(before, way, after, locale)]


def _bodies(before: str, body: str) -> tuple[str, ...]:
    """List the readings of a leading dot: an abbreviation in `Rs.500`, a decimal in `$.75`."""
    if body[0] != "." or not (before[-1:].isalpha() or before.endswith(("/", "₹", "₨"))):
        return (body,)
    is_code = re.search(r"(?:[A-Z]{3}|RM|\bR)\Z", before)
    return (body, body[1:]) if is_code and len(body) <= 3 else (body[1:],)


def _read(before: str, body: str, after: str, locale: str | None) -> Readings[Decimal]:
    before, leading = split_currencies(before)
    has_currency = bool(leading or split_currencies(after)[1])
    terms, after = _terms(body, after, locale, has_currency)
    after, trailing = split_currencies(_NO_CENTS.sub("", after))
    codes = leading or trailing
    if after == "-" and "JPY" in leading:  # It closes the amount, so that no digit can be added.
        after = ""
    if not terms or not (signs := _SIGNS.get((before, after.removesuffix(".")))):
        return []
    readings: Readings[Decimal] = []
    for habit, shape in _SHAPES.items():
        for size in _sizes(terms, shape):
            readings += [(habit, size.copy_negate() if s < 0 and size else size) for s in signs]
            if after.startswith(("Cr", "cr")):
                readings.append((habit, _scaled(size, _CRORE)))
    if not usual_decimals(codes) and not terms[0].scales and re.fullmatch(r"\d+[.,]\d{3}", body):
        grouping = Habits.DECIMAL_COMMA if "." in body else Habits.DECIMAL_POINT
        return [each for each in readings if each[0] is grouping] or readings
    return readings


def _terms(
    body: str, after: str, locale: str | None, has_currency: bool
) -> tuple[list[_Term], str]:
    """Return the terms, or none if the digits make no number, and the rest of `after`."""
    text, at, terms = body + after, 0, []
    while at < len(body):
        if not (term := _TERM.match(text, at, len(body))):
            return [], after
        at = term.end()
        scales: list[tuple[int, ...]] = []
        while found := _SCALE_WORD.match(text, at):
            word = found["word"]
            is_joined = found.start("word") == term.end() and word in ("k", "K", "M")
            if (power := joined_power(word)) is not None:
                scales.append((power,))
            elif (
                has_currency or is_joined or word == "mil" or is_always_a_scale(word, locale)
            ) and (powers := powers_of(word, locale)):
                scales.append(powers)
            else:
                break
            at = found.end()
        if (at < len(body) and not scales) or len(scales) > 3:
            return [], after
        terms.append(_Term(term["digits"], term["exponent"] or "", tuple(scales)))
    # Spoken Chinese and Japanese drop the last scale: "3万5" may be 35,000.
    is_clipped = len(terms) > 1 and len(terms[-1].digits) == 1 and not terms[-1].scales
    too_many = sum(len(powers) > 1 for term in terms for powers in term.scales) > 2
    return [] if is_clipped or too_many else terms, text[at:]


def _sizes(terms: list[_Term], shape: re.Pattern[str]) -> Iterator[Decimal]:
    values = []
    for term in terms:
        if not (found := shape.fullmatch(term.digits)):
            return
        whole = re.sub(r"\D", "", found["whole"])
        fraction = f".{found['fraction']}" if found["fraction"] else ""
        values.append(Decimal(f"{whole}{fraction}{term.exponent}"))
    for powers in product(*(product(*term.scales) for term in terms)):
        yield _total(values, powers)


def _total(values: list[Decimal], powers: tuple[tuple[int, ...], ...]) -> Decimal:
    """Add up the terms. A scale multiplies smaller ones before it: `2千5百万` is 25 million."""
    parts: list[tuple[int, Decimal]] = []
    for value, scales in zip(values, powers, strict=True):
        for power in scales:
            while parts and parts[-1][0] < power:
                value = _EXACT.add(value, parts.pop()[1])
            value = _scaled(value, power)
        parts.append((max(scales, default=0), value))
    total = parts.pop()[1]
    for _, value in parts:
        total = _EXACT.add(total, value)
    return total


def _scaled(value: Decimal, power: int) -> Decimal:
    scaled = _EXACT.multiply(value, 10**power)
    return whole if (whole := scaled.to_integral_value()) == scaled else scaled
