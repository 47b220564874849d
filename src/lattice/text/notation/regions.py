"""Infers whether a document puts the day or the month first, from where it was made.

Nearly everywhere but the United States, the day comes before the month. A bill shows its region
by its currency, its language and its addresses. One that shows both regions, as an export invoice
does, or neither, settles nothing. Nor do euros alone, in which American software also bills.
"""

import re

from lattice.text.notation.conventions import Habits
from lattice.text.notation.vocabulary import has_locales
from lattice.util.patterns import lazy_pattern

_DAY_FIRST = lazy_pattern(
    r"[£₹]|(?<![A-Za-z])(?:GBP|INR|MYR|AUD|NZD|CHF|GSTIN|ABN|Rs\.? ?\d|RM ?\d)(?![A-Za-z])"
    r"|(?i:\b(?:sdn\.? ?bhd|pvt\.? ltd|pty\.? ltd|factuur|factur[ae]|fattura|fatura|faktura"
    r"|rechnung|tva|iva|btw|mwst|fecha)\b)"
)
_STATES = (
    "AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ "
    "NM NY NC ND OH OK OR PA RI SC SD TN TX UT VT VA WA WV WI WY"
)
_US_ADDRESS = lazy_pattern(
    rf"[A-Za-z]{{2}},? (?:{'|'.join(_STATES.split())}),? \d{{5}}(?:-\d{{4}})?\b"
)
_UNITED_STATES = lazy_pattern(r"\bUSD?A?\b|U\.S\.|(?i:united states)")
_OUTSIDE_THE_US = lazy_pattern(
    r"€|\+ ?[2-9]\d|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]\b"  # A phone number, or a postcode.
    r"|\b(?:EUR|CAD|VAT|[GH]ST|IBAN|SWIFT|BIC|B\.V|S\.A)\b|(?i:\b(?:ltd|limited|gmbh|pte)\b)"
)
_CANADA = lazy_pattern(r"\b(?:CAD|TPS|TVQ|HST|Canada|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b")
"""Canadians use every order, in English and in French."""


def region_habits(document: str) -> Habits:
    """Return the order of day and month that is usual where a bill or a form comes from."""
    if _DAY_FIRST.search(document):
        is_mixed = is_american(document) or _CANADA.search(document)
        return Habits.NONE if is_mixed else Habits.DAY_FIRST_REGION
    if _US_ADDRESS.search(document) and not _is_international(document):
        return Habits.MONTH_FIRST_REGION
    return Habits.NONE


def is_american(document: str) -> bool:
    """Say whether a document names the United States or their dollar, or has an address there."""
    return bool(_UNITED_STATES.search(document) or _US_ADDRESS.search(document))


def _is_international(document: str) -> bool:
    """Say whether a document has a foreign tax, bank, company or country in it."""
    if not has_locales():  # Without the countries' names, it cannot be ruled out.
        return True
    from babel import Locale

    names = Locale("en").territories
    countries = (name for code, name in names.items() if code.isalpha() and code != "US")
    ending_a_line = rf"\b(?:{'|'.join(map(re.escape, countries))}|UK|UAE)\.? *(?:$|\|)"
    return bool(
        _OUTSIDE_THE_US.search(document) or re.search(ending_a_line, document, re.I | re.MULTILINE)
    )
