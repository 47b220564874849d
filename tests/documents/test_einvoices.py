import json
import os
from pathlib import Path

import pytest

from lattice.documents import read_document
from tests.documents.office import ubl

EXPECTED = {
    "number": "U-7",
    "date": "2025-03-04",
    "due": "2025-04-03",
    "seller": "Möbel AG",
    "buyer": "Tea & Co",
    "order": None,
    "currency": "EUR",
    "net": 100,
    "tax": 19,
    "total": 119,
    "payable": 69,
    "is_credit": False,
    "lines": [
        {"description": "Stool", "quantity": 4, "unit_price": 25, "price_per": None, "amount": 100}
    ],
}
CII = """<?xml version="1.0"?><!-- An invoice -->
<r:CrossIndustryInvoice xmlns:r="urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100">
  <ExchangedDocument>
    <ID>U-7</ID><TypeCode>380</TypeCode>
    <IssueDateTime><DateTimeString format="102">20250304</DateTimeString></IssueDateTime>
  </ExchangedDocument>
  <SupplyChainTradeTransaction>
    <IncludedSupplyChainTradeLineItem>
      <SpecifiedTradeProduct><Name>Stool</Name></SpecifiedTradeProduct>
      <SpecifiedLineTradeAgreement>
        <NetPriceProductTradePrice><ChargeAmount>25.000</ChargeAmount></NetPriceProductTradePrice>
      </SpecifiedLineTradeAgreement>
      <SpecifiedLineTradeDelivery><BilledQuantity>4</BilledQuantity></SpecifiedLineTradeDelivery>
      <SpecifiedLineTradeSettlement><SpecifiedTradeSettlementLineMonetarySummation>
        <LineTotalAmount>100</LineTotalAmount><TaxTotalAmount>1</TaxTotalAmount>
      </SpecifiedTradeSettlementLineMonetarySummation></SpecifiedLineTradeSettlement>
    </IncludedSupplyChainTradeLineItem>
    <ApplicableHeaderTradeAgreement>
      <SellerTradeParty><Name>Möbel AG</Name></SellerTradeParty>
      <BuyerTradeParty><Name>Tea &amp; Co</Name></BuyerTradeParty>
    </ApplicableHeaderTradeAgreement>
    <ApplicableHeaderTradeSettlement>
      <InvoiceCurrencyCode>EUR</InvoiceCurrencyCode>
      <SpecifiedTradePaymentTerms>
        <DueDateDateTime><DateTimeString format="102">20250403</DateTimeString></DueDateDateTime>
      </SpecifiedTradePaymentTerms>
      <SpecifiedTradeSettlementHeaderMonetarySummation>
        <TaxBasisTotalAmount>100.00</TaxBasisTotalAmount>
        <TaxTotalAmount currencyID="SEK">210.00</TaxTotalAmount>
        <TaxTotalAmount currencyID="EUR">19.00</TaxTotalAmount>
        <GrandTotalAmount>119.00</GrandTotalAmount><DuePayableAmount>69</DuePayableAmount>
      </SpecifiedTradeSettlementHeaderMonetarySummation>
    </ApplicableHeaderTradeSettlement>
  </SupplyChainTradeTransaction>
</r:CrossIndustryInvoice>"""
UBL = ubl(more="<DueDate>2025-04-03+01:00</DueDate>")
ZUGFERD_1 = (
    CII.replace("un:unece:uncefact:data:standard", "ferd")
    .replace("CrossIndustryInvoice", "CrossIndustryDocument")
    .replace("ExchangedDocument", "HeaderExchangedDocument")
    .replace("ApplicableHeader", "ApplicableSupplyChain")
)


def invoice_of(data):
    return read_document("a", data).fields["invoice"]


@pytest.mark.parametrize(
    "data",
    [
        UBL,
        b"<StandardBusinessDocument><Header/>%s</StandardBusinessDocument>" % UBL,
        b'<?xml version="1.0" encoding="ISO-8859-1"?>' + UBL.decode().encode("latin-1"),
        CII.encode("utf-8-sig"),
        CII.encode("utf-16"),
        ZUGFERD_1.encode(),
    ],
    ids=["UBL", "envelope", "Latin-1", "CII", "UTF-16", "ZUGFeRD 1"],
)
def test_each_syntax_gives_the_same_fields(data):
    assert invoice_of(data) == EXPECTED
    assert "Total: 119.00\n" in read_document("a", data).text


def test_a_credit_note_keeps_its_amounts_as_stated():
    for data in ubl(root="CreditNote"), CII.replace(">380<", ">381<").encode():
        assert (invoice_of(data)["is_credit"], invoice_of(data)["total"]) == (True, 119)
    negative = invoice_of(ubl(total="-119.00"))
    assert (negative["is_credit"], negative["total"]) == (False, -119)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (ubl(total="1.190,00"), "total, `1.190,00`, is not a number"),
        (ubl(total="NaN"), "is not a number"),
        (ubl(more="<DueDate>2025-02-30</DueDate>"), "`2025-02-30`, is not a date"),
        (ubl(number=""), "has no number"),
        (ubl()[:-30], "damaged"),
        (b'<!DOCTYPE d [<!ENTITY e "U-7">]>' + ubl("&e;"), "entities"),
        (b'<!DOCTYPE d [<!ENTITY e SYSTEM "beside.txt">]>' + ubl("&e;"), "entities"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_e_invoice_says_why(data, cause):
    assert cause in read_document("a.xml", data).error


def test_the_public_sample_invoices_give_their_fields():
    folder = Path(os.environ.get("LATTICE_DATA", "absent")) / "invoices"
    if not folder.is_dir():
        pytest.skip("needs the sample invoices in $LATTICE_DATA")
    for row in map(json.loads, (folder / "expected.jsonl").read_text("utf-8").splitlines()):
        invoice = invoice_of((folder / "issued" / row["file"]).read_bytes())
        assert {name: invoice[name] for name in row["expected"]} == row["expected"]
