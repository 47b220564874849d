"""Finds the invoices among a document and its attachments. It uses no model."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

AMOUNT = re.compile(r"\d[.,]\d\d(?![.,]?\d)|[$€£¥₹] ?\d|\d ?[€円元]")
TOTAL = re.compile(
    r"(total|amount|balance|to pay|summe|gesamt|betrag|montant|à payer|import[eo]|totaal"
    r"|te betalen|razem|zapłaty|celkem|betala|итого|合计|合計).{0,60}\n?.{0,40}\d",
    re.IGNORECASE,
)
TITLE = re.compile(
    r"(^|\| ).{0,20}(invoice|receipt|\bbill\b|credit note|rechnung|gutschrift|quittung"
    r"|fa[ck]?t+u+r|avoir|счёт|счет|发票|請求書).{0,40}($| \|)",
    re.IGNORECASE | re.MULTILINE,
)
CREDIT_TITLE = re.compile(
    r"(^|\| )(credit (note|memo)|gutschrift|(facture d.)?avoir|nota de crédito|nota di credito"
    r"|creditnota)\b[^|\n]*$",
    re.IGNORECASE | re.MULTILINE,
)
# A bare $ belongs to too many currencies to name one.
CURRENCIES = {"EUR": "€", "GBP": "£", "USD": r"US\$", "INR": "₹", "PLN": "zł", "CZK": "Kč"}
CODES = ["CHF", "SEK", "NOK", "DKK", "CAD", "AUD", "NZD", "SGD", "JPY", "CNY", "MYR", "ZAR"]


class Stated(BaseModel):
    """An e-invoice's own fields."""

    file: str
    read_from: str = "e-invoice"
    number: str
    date: str
    due: str | None
    seller: str | None
    currency: str | None
    net: float | None
    tax: float | None
    total: float
    is_credit: bool


class Printed(BaseModel):
    """An invoice whose fields have to be extracted from its text."""

    file: str
    text: str
    currency: str | None
    is_credit: bool


class Found(BaseModel):
    stated: list[Stated]
    printed: list[Printed]
    other_files: list[str]


def find_invoices(document: dict[str, Any]) -> Found:
    """Take the e-invoices, and of the other files those that look most like an invoice."""
    files = [(each, likeness(each)) for each in walk(document)]
    best = max(score for _, score in files)
    invoices = {x["invoice"]["number"]: x for x, _ in reversed(files) if x.get("invoice")}
    stated = [Stated(file=x["name"], **x["invoice"]) for x in reversed(invoices.values())]
    found = Found(stated=stated, printed=[], other_files=[])
    for file, score in files:
        name, text = file["name"], file["text"]
        if file.get("invoice"):
            continue
        is_copy = any(re.search(rf"(?<!\w){re.escape(x)}(?!\w)", text) for x in invoices)
        is_alone = file is document and not file.get("from")
        if is_alone or (score == best > 0 and not is_copy):
            is_credit = bool(CREDIT_TITLE.search(text))
            printed = Printed(file=name, text=text, currency=currency(text), is_credit=is_credit)
            found.printed.append(printed)
        elif error := file.get("error"):
            found.other_files.append(f"{name}: {error}")
        elif not file.get("from"):
            found.other_files.append(name)
    return found


def walk(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield document
    for attachment in document.get("attachments", ()):
        yield from walk(attachment)


def likeness(file: dict[str, Any]) -> float:
    """Score a file by its amounts, total and title. A mail's own text ranks below its files."""
    amount, total, title = (bool(each.search(file["text"])) for each in (AMOUNT, TOTAL, TITLE))
    return amount + 2 * total + 2 * title - (2.5 if file.get("from") else 0)


def currency(text: str) -> str | None:
    """Return the code of the text's currency, if it names exactly one."""
    named = {
        code for code in [*CURRENCIES, *CODES] if re.search(rf"(?<![A-Z]){code}(?![A-Z])", text)
    }
    named |= {code for code, sign in CURRENCIES.items() if re.search(sign, text)}
    return named.pop() if len(named) == 1 else None
