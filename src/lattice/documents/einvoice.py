"""Reads e-invoices: UBL, and CII as XRechnung, Factur-X and both generations of ZUGFeRD use it."""

import datetime as dt
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from lattice.documents.context import ReadContext
from lattice.documents.document import Document
from lattice.documents.markup import opening
from lattice.documents.markup_tables import row_line
from lattice.documents.safe_xml import parse_xml
from lattice.lir.errors import FileError
from lattice.lir.values import Json
from lattice.text.decoding import tidy


class _Syntax(NamedTuple):
    """Where a syntax keeps each value. Of several paths, the first with a value counts."""

    type_code: str
    notes: str
    lines: str
    header: dict[str, tuple[str, ...]]
    line: dict[str, tuple[str, ...]]


_UBL = _Syntax(
    type_code="InvoiceTypeCode",
    notes="Note",
    lines="*[LineExtensionAmount][Item]",
    header={
        "number": ("ID",),
        "date": ("IssueDate",),
        "due": ("DueDate", "PaymentMeans/PaymentDueDate", "PaymentTerms/PaymentDueDate"),
        "seller": (
            "AccountingSupplierParty/Party/PartyLegalEntity/RegistrationName",
            "AccountingSupplierParty/Party/PartyName/Name",
        ),
        "buyer": (
            "AccountingCustomerParty/Party/PartyLegalEntity/RegistrationName",
            "AccountingCustomerParty/Party/PartyName/Name",
        ),
        "order": ("OrderReference/ID",),
        "currency": ("DocumentCurrencyCode",),
        "net": ("LegalMonetaryTotal/TaxExclusiveAmount",),
        "tax": ("TaxTotal/TaxAmount",),
        "total": ("LegalMonetaryTotal/TaxInclusiveAmount", "LegalMonetaryTotal/PayableAmount"),
        "payable": ("LegalMonetaryTotal/PayableAmount",),
    },
    line={
        "description": ("Item/Name", "Item/Description"),
        "quantity": ("InvoicedQuantity", "CreditedQuantity"),
        "unit_price": ("Price/PriceAmount",),
        "price_per": ("Price/BaseQuantity",),
        "amount": ("LineExtensionAmount",),
    },
)

# A `*` stands for an element that ZUGFeRD 1 names differently from later versions.
_CII = _Syntax(
    type_code="*[IssueDateTime]/TypeCode",
    notes="*/IncludedNote/Content",
    lines="*/IncludedSupplyChainTradeLineItem[SpecifiedTradeProduct]",
    header={
        "number": ("ExchangedDocument/ID", "HeaderExchangedDocument/ID"),
        "date": ("*/IssueDateTime/*",),
        "due": ("*/*/SpecifiedTradePaymentTerms/DueDateDateTime/*",),
        "seller": ("*/*/SellerTradeParty/Name",),
        "buyer": ("*/*/BuyerTradeParty/Name",),
        "order": (
            "*/*/BuyerOrderReferencedDocument/IssuerAssignedID",
            "*/*/BuyerOrderReferencedDocument/ID",
        ),
        "currency": ("*/*/InvoiceCurrencyCode",),
        "net": ("*/*/*/TaxBasisTotalAmount",),
        "tax": ("*/*/*/TaxTotalAmount",),
        "total": ("*/*/*/GrandTotalAmount",),
        "payable": ("*/*/*/DuePayableAmount",),
    },
    line={
        "description": ("SpecifiedTradeProduct/Name",),
        "quantity": ("*/BilledQuantity",),
        "unit_price": ("*/NetPriceProductTradePrice/ChargeAmount",),
        "price_per": ("*/NetPriceProductTradePrice/BasisQuantity",),
        "amount": ("*/*/LineTotalAmount",),
    },
)

_SYNTAXES = {
    "Invoice": _UBL,
    "CreditNote": _UBL,
    "CrossIndustryInvoice": _CII,
    "CrossIndustryDocument": _CII,
}
_NAMESPACE = re.compile(
    r"""xmlns(:[\w.-]+)?\s*=\s*["']urn:(oasis:names:specification:ubl:schema:xsd:"""
    r"(Invoice|CreditNote)-2|[\w:]*:CrossIndustry(Invoice|Document):)"
)
# The document types of UNTDID 1001 that EN 16931 counts as credit notes.
_CREDIT_CODES = {"81", "83", "261", "262", "296", "308", "381", "396", "420", "458", "532"}
_DATES = {"date", "due"}
_NUMBERS = {"net", "tax", "total", "payable", "quantity", "unit_price", "price_per", "amount"}
_DECIMAL = re.compile(r"[+-]?([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)")
_CAPTIONS = {
    "date": "Date",
    "due": "Due date",
    "seller": "Seller",
    "buyer": "Buyer",
    "order": "Order",
    "currency": "Currency",
    "net": "Net",
    "tax": "Tax",
    "total": "Total",
    "payable": "Left to pay",
}


def is_einvoice(data: bytes) -> bool:
    start = opening(data)
    return bool(_NAMESPACE.search(start)) and start.startswith("<")


def read_einvoice(data: bytes, reading: ReadContext) -> Document:
    """Read the invoice's fields, and write them out as the document's text."""
    # Peppol delivers an invoice inside an envelope.
    root = next((each for each in parse_xml(data).iter() if each.tag in _SYNTAXES), None)
    if root is None:
        raise FileError("its XML holds no invoice", fix="ask the sender for the invoice")
    syntax = _SYNTAXES[root.tag]
    currency = _stated(root, syntax.header["currency"], None)
    header = _values(root, syntax.header, currency)
    if missing := [name for name in ("number", "date", "total") if header[name] is None]:
        raise _invalid(f"the e-invoice has no {' or '.join(missing)}")
    lines = [_values(line, syntax.line, currency) for line in root.iterfind(syntax.lines)]
    code = root.findtext(syntax.type_code, "").strip()
    is_credit = root.tag == "CreditNote" or code in _CREDIT_CODES
    notes = [tidy(each.text or "") for each in root.iterfind(syntax.notes)]
    text = "\n".join([*_written(header, lines, is_credit), "", *notes])
    invoice: Json = header | {"is_credit": is_credit, "lines": list(lines)}
    return Document(reading.name, tidy(text), {"invoice": invoice})


def _values(
    parent: Element, paths: dict[str, tuple[str, ...]], currency: str | None
) -> dict[str, Json]:
    return {name: _typed(name, _stated(parent, each, currency)) for name, each in paths.items()}


def _stated(parent: Element, paths: tuple[str, ...], currency: str | None) -> str | None:
    for element in (each for path in paths for each in parent.iterfind(path)):
        # The tax may be stated again in the currency of the seller's tax office.
        is_foreign = currency and element.get("currencyID", currency).strip() != currency
        if (text := (element.text or "").strip()) and not is_foreign:
            return text
    return None


def _typed(name: str, text: str | None) -> Json:
    if text is not None and name in _NUMBERS:
        if not _DECIMAL.fullmatch(text):
            raise _invalid(f"the e-invoice's {name}, `{text[:40]}`, is not a number like 1234.50")
        return float(text)
    if text is not None and name in _DATES:
        try:
            return dt.date.fromisoformat(text[:10] if "-" in text[:5] else text[:8]).isoformat()
        except ValueError:
            raise _invalid(f"the e-invoice's {name}, `{text[:40]}`, is not a date") from None
    return text


def _invalid(problem: str) -> FileError:
    return FileError(problem, fix="ask the sender for a valid one")


def _written(
    header: dict[str, Json], lines: list[dict[str, Json]], is_credit: bool
) -> Iterator[str]:
    yield f"{'Credit note' if is_credit else 'Invoice'} number: {header['number']}"
    for name, caption in _CAPTIONS.items():
        if header[name] is not None:
            yield f"{caption}: {_shown(header[name])}"
    if lines:
        yield "\n" + row_line(["Description", "Quantity", "Unit price", "Amount"])
    for line in lines:
        cells = (line[name] for name in ("description", "quantity", "unit_price", "amount"))
        yield row_line(map(_shown, cells))


def _shown(value: Json) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if round(value, 2) == value else f"{value:.10f}".rstrip("0")
    return " ".join(str(value or "").split())
