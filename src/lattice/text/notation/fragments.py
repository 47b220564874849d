"""Finds the numbers that Lattice cannot read whole, so that no part of one passes for a number."""

import re
from collections.abc import Iterator

from lattice.text.visible import Span
from lattice.util.patterns import lazy_pattern

_UNIT = r"(?:euros?|dollars?|pounds?|francs?|franken|rupees?|€)"
_SUBUNIT = r"(?:cents?|centimes?|centavos?|pence|paise|rappen)\b"
_IN_DIGITS = lazy_pattern(
    r"(?<![\d.,])(?=\d)(?:"
    r"\d[\d,]*+·\d\d?(?!\d)"  # An old-fashioned decimal point.
    r"|\d{1,3}(?: \d{3}){1,4}\n\d{3},\d\d(?!\d)"  # A line that wraps between two groups.
    r"|\d++ (?:1/[2348]|2/3|3/[48]|[57]/8)(?![\d/])"
    r"|[\d.,]++ ?[x×] ?10(?:\^-?\d+|[⁻²³⁴-⁹])"
    rf"|[\d.,]++ (?:{_UNIT},? )?(?:and|und|et|y) \d\d? {_SUBUNIT}"
    rf"|\d++ {_UNIT} \d\d(?: {_SUBUNIT}|(?=[^\S\n]*(?:[.,;]?(?:\n|\Z)|[.,;] )))"
    r"|[\d.,]++ ?(?:dozen\b|t\. ?kr\b|т\. ?р\b|tr\d+|mdp\b)"
    r"|(?:(?<=₹)|(?<=₹ )|(?<=Rs )|(?<=INR ))[\d.]++ ?L\b"  # Lakhs, or litres.
    r")",
    re.IGNORECASE,
)
_RANGE = lazy_pattern(
    r"(?<![\d.,])(?P<low>\d{1,3})(?:[.,]\d\d?)?(?= ?(?:-|to|and|or|bis|und|à|a|tot) ?[$€£]?"
    r"(?P<high>\d{1,3})(?:[.,]\d\d?)?(?:k\b| ?(?:[Mm]il[lij]|Mio|Mrd|bn|billion|thousand|lakh)))"
)


def unreadable_numbers(text: str) -> Iterator[Span]:
    """Yield spans such as `1 1/2` and `12 euros 50`, and the `2` of `2 to 3 million`."""
    yield from (each.span() for each in _IN_DIGITS.finditer(text))
    for each in _RANGE.finditer(text):
        if int(each["low"]) <= int(each["high"]):
            yield each.span()
