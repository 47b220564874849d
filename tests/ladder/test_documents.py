"""Extraction from documents, which the field ranker reads in place of an embedded model."""

import csv
import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from lattice.testing import ScriptedModel
from tests.ladder.support import escalating, extract, prompt_of, record
from tests.local.support import TINY

pytestmark = pytest.mark.model

DAY = {"type": "string", "format": "date"}
LINE = record(description="string", quantity="number", unit_price="number", amount="number")
LINES = {"type": "array", "items": LINE}
ENGLISH = """Elm Street Bindery Ltd
INVOICE
Customer no. | 40117
Invoice no. | EB-2291
Order no. | PO-7731
Date | 14 March 2025
Due date | 13 April 2025
Description | Qty | Unit price | Amount
Total restoration of an atlas | 1 | 180.00 | 180.00
| cloth spine, gilt | |
Slip case | 2 | 35.00 | 70.00
| | Subtotal | 250.00
| | VAT 20% | 50.00
| | Total | £300.00
| | Deposit paid | 100.00
| | Balance due | £200.00"""
ITEMS = [
    {
        "description": "Total restoration of an atlas",
        "quantity": 1,
        "unit_price": 180,
        "amount": 180,
    },
    {"description": "Slip case", "quantity": 2, "unit_price": 35, "amount": 70},
]
TWO_TOTALS = """Kiln Pottery
Invoice 5120
Date: 14 March 2025
Goods | 80.00
Tax | 16.00
Total | 96.00
Sheet two
Total | 69.00"""


def quoting(required=True, checks=(), **fields):
    return extract(
        record(required, **fields),
        quote=list(fields),
        instruction="Copy the details of an invoice.",
        checks=list(checks),
    )


ESSENTIALS = quoting(number="string", date=DAY, total="number")


class Llm:
    """A scripted model that does not stand in for the head."""

    def __init__(self, *replies, is_embedded=True, confidence=None):
        scripted = self._scripted = ScriptedModel({"n": list(replies)})
        self.profile = replace(scripted.profile, is_embedded=is_embedded, name=f"m{is_embedded}")
        self.requests, self._confidence = scripted.requests, confidence

    async def complete(self, request):
        return replace(await self._scripted.complete(request), confidence=self._confidence)


@pytest.fixture
def read(ask):
    return lambda node, text: ask(node, text, models=Llm())


def confidences(asked):
    return asked.notes("step_ended")[0]["field_confidences"]


@pytest.mark.parametrize(
    ("text", "number", "total"),
    [
        (ENGLISH, "EB-2291", 300),
        (
            "Imprimerie Roux SARL\nDevis n° 88 du 02/02/2025\nFacture n° F25-031 du 14/03/2025\n"
            "Total HT | 1 000,00 €\nTVA 20 % | 200,00 €\nTotal TTC | 1 200,00 €",
            "F25-031",
            1200,
        ),
        (
            "Fietsen Dekker\nKlantnummer | Factuurnummer | Factuurdatum | Vervaldatum\n"
            "3310 | 2025.118 | 14-03-2025 | 28-03-2025\nSubtotaal | 100,00\nBtw | 21,00\n"
            "Te betalen | € 121,00",
            "2025.118",
            121,
        ),
        (
            "Faktura nr FV 7/03/2025\nData sprzedaży: 2025-03-10\nData wystawienia: 2025-03-14\n"
            "Razem netto: 200,00\nVAT: 46,00\nDo zapłaty: 246,00 zł",
            "FV 7/03/2025",
            246,
        ),
        (
            "Talleres Vidal\n\nFecha         Nº factura      Pedido\n"
            "14/03/2025    A-552           9001\n\n"
            "          Base imponible    50,00\n          Total factura     60,50",
            "A-552",
            60.5,
        ),
        (
            "CORNER MART\nRECEIPT NO 88120\n14/03/2025 09:12\nTEA 4.98\nTOTAL 4.98\n"
            "ROUNDING 0.02\nDUE 5.00\nCASH 20.00\nCHANGE 15.00",
            "88120",
            5,
        ),
    ],
    ids=["English", "French", "Dutch", "Polish", "aligned by spaces", "transcript"],
)
async def test_captions_name_the_fields_with_no_examples_and_no_model(read, text, number, total):
    asked = await read(ESSENTIALS, text)
    assert asked.value == {"number": number, "date": "2025-03-14", "total": total}
    assert asked.calls == 0


def bill(head, *rows):
    return "\n".join([head, "Invoice no. | 7120", "Date | 03/04/2025", "Page | 1", *rows])


@pytest.mark.parametrize(
    ("text", "day"),
    [
        (bill("Oak Yard Ltd", "Total | £40.00"), "2025-04-03"),
        (bill("Verdi S.r.l., P.IVA 0123", "Total | 40,00 €"), "2025-04-03"),
        (bill("Oak Yard, Salem, OR 97301", "Total | $40.00"), "2025-03-04"),
        (bill("Oak Yard Ltd", "Due | 03/28/2025", "Total | £40.00"), "2025-03-04"),
        (bill("Oak Yard", "Total | €40.00"), None),
        (bill("Oak Yard", "Total | $40.00"), None),
        (bill("Oak Yard, Salem, OR 97301", "Total | £40.00"), None),
        (bill("Oak Yard, Haifa, Israel", "To: Ann, Salem, OR 97301", "Total | $40.00"), None),
    ],
)
async def test_a_documents_region_settles_day_and_month_unless_it_is_mixed(read, text, day):
    asked = await read(ESSENTIALS, text)
    assert asked.value["date"] == day if day else asked.outcome == "unsure"


async def test_the_invoice_that_a_credit_note_cites_is_not_its_number(read):
    text = "Vos\nCreditnummer: C-14\nDatum: 14-03-2025\nBetreft factuur: 188\nTotaal | € -60,50"
    asked = await read(ESSENTIALS, text)
    assert asked.outcome == "unsure" or asked.value["number"] == "C-14"


async def test_a_locale_counts_before_a_documents_region(read):
    asked = await read(ESSENTIALS | {"locale": "en-US"}, bill("Oak Yard Ltd", "Total | £40.00"))
    assert asked.value["date"] == "2025-03-04"


@pytest.mark.parametrize(
    "rows",
    [
        "Total | EUR 50.00\nIn local currency\nTotal | SEK 565.00",
        "Total | 50.00\nSuggested tip\n20% | 10.00 | Total 60.00",
        "Plan, Mar 1 - Apr 1, 2025 | 50.00\nTotal | 50.00",
        "Against invoice no. 6001 dated 2 January 2025\nTotal | 50.00",
    ],
)
async def test_other_totals_dates_and_numbers_are_passed_over(read, rows):
    text = f"Oak Yard\nReceipt no. | 7120\nDate | 14 March 2025\n{rows}"
    assert (await read(ESSENTIALS, text)).value == {
        "number": "7120",
        "date": "2025-03-14",
        "total": 50,
    }


@pytest.mark.parametrize(
    ("fields", "rows"),
    [
        ({"tax": "number"}, "Net | 50.00\nCGST 9% | 4.50\nSGST 9% | 4.50\nTotal | 59.00"),
        ({"due_date": DAY}, "Kindly settle up | 28 March 2025\nTotal | 59.00"),
        ({"number": "string"}, "Total | 59.00"),
    ],
)
async def test_a_field_that_may_be_partial_missed_or_anothers_is_unsure(read, fields, rows):
    title = "Remittance advice" if "number" in fields else "Invoice"
    text = f"{title}\nInvoice no. | 7120\nDate | 14 March 2025\n{rows}"
    assert (await read(quoting(required=False, **fields), text)).outcome == "unsure"


def test_a_batch_of_plain_documents_loads_no_model(project):
    nodes = {"read": ESSENTIALS | {"input": "$in.text", "out": "$vars.bill"}}
    flow = {"lattice": 1, "name": "bills", "input": record(text="string"), "nodes": nodes}
    project.write("flow.json", json.dumps(flow | {"output": "$vars.bill"}))
    project.write("lattice.toml", '[models]\nSMALL_EXEC = "local:./broken.gguf"')
    project.write("broken.gguf", "not a model")
    project.write("bill.txt", ENGLISH)
    run = project.lattice("run", "flow.json", "--input", "bill.txt", "--json").line
    assert run["output"]["total"] == 300


async def test_names_and_descriptions_say_which_value_is_meant(read):
    node = quoting(
        Rechnungsnummer="string",
        poNumber="string",
        date=DAY | {"description": "when payment is due, not the date of the invoice"},
        amount_due="number",
        amount={"type": "number", "description": "the amount before tax"},
        vendor="string",
    )
    assert list((await read(node, ENGLISH)).value.values()) == [
        *("EB-2291", "PO-7731", "2025-04-13", 200, 250, "Elm Street Bindery Ltd")
    ]


async def test_values_that_are_not_quoted_are_converted(read):
    currency = {"type": "string", "enum": ["EUR", "GBP"]}
    asked = await read(extract(record(date=DAY, total="number", currency=currency)), ENGLISH)
    assert (asked.value, asked.calls) == (
        {"date": "2025-03-14", "total": 300, "currency": "GBP"},
        0,
    )


async def test_a_field_that_the_document_lacks_is_absent_or_unsure(read):
    text = ENGLISH.replace("Invoice no. | EB-2291\n", "")
    asked = await read(ESSENTIALS, text)
    assert (asked.outcome, asked.calls) == ("unsure", 0)
    assert confidences(asked)["number"] < 0.2 < 0.9 < confidences(asked)["total"]
    optional = quoting(False, number="string", total="number")
    assert (await read(optional, text)).value == {"total": 300}


@pytest.mark.parametrize(
    "text",
    [
        "Elm Street Bindery\nQUOTATION\nNo. 311\nDate: 14 March 2025\nTotal | 300.00",
        "Payment reminder\nDate: 14 March 2025\nInvoice no. 2291\nFee | 5.00\nTotal | 305.00",
        "Chess club\nMinutes no. 14\nDate: 14 March 2025\nPresent: 12\nBoards cost 240.00",
        "Lieferschein\nNr. 7712\nDatum: 14.03.2025\nKabel | 200",
    ],
    ids=["quotation", "reminder", "minutes", "delivery note"],
)
async def test_a_document_that_is_no_invoice_is_unsure(read, text):
    for is_required in (True, False):
        node = quoting(is_required, number="string", date=DAY, total="number")
        assert (await read(node, text)).outcome == "unsure"


@pytest.mark.parametrize(
    "text",
    [
        ENGLISH,
        "Invoice 12\nCode | Omschrijving | Prijs | Aantal | Btw | Bedrag\n"
        "A1 | Total restoration of an atlas | 180,00 | 1 | 21% | 180,00\nPagina 1\n"
        "Code | Omschrijving | Prijs | Aantal | Btw | Bedrag\n"
        "B2 | Slip case | 35,00 | 2 | 21% | 70,00\nSubtotaal | 250,00",
        "Receipt 12\n1 Total restoration of an atlas 180.00 180.00\n2 Slip case 35.00 70.00\n"
        "Total 250.00",
    ],
    ids=["wrapped", "two pages", "no head"],
)
async def test_line_items_come_from_a_table(read, text):
    asked = await read(quoting(lines=LINES), text)
    assert (asked.value, asked.calls) == ({"lines": ITEMS}, 0)


async def test_an_equation_chooses_among_readings(read):
    text = TWO_TOTALS.replace("Tax |", "Carriage |")
    fields = {"net": "number", "shipping": "number", "total": "number"}
    unchecked = await read(quoting(**fields) | {"min_confidence": 0}, text)
    checked = await read(quoting(checks=["$out.net + $out.shipping == $out.total"], **fields), text)
    assert checked.value == {"net": 80, "shipping": 16, "total": 96}
    assert confidences(checked)["total"] > confidences(unchecked)["total"]


async def test_a_check_does_not_excuse_a_plain_value_that_breaks_it(ask, read):
    node = quoting(total="number", checks=["$out.total <= 250"])
    asked = await read(node, ENGLISH)
    assert (asked.outcome, asked.candidate, asked.calls) == ("failed", {"total": 300}, 0)
    models = {"SMALL_EXEC": Llm(), "MEDIUM_PLAN": Llm({"total": "200.00"}, is_embedded=False)}
    assert (await ask(escalating(node, "invalid"), ENGLISH, models=models)).value == {"total": 200}


async def test_the_embedded_model_breaks_a_tie_from_the_candidates_lines(ask):
    text = "Kiln Pottery\nInvoice no: 5120\nInvoice no: 5121\nGlaze | 80.00\nTotal | 96.00"
    node = quoting(number="string", total="number")
    model = Llm({"number": "5121"}, confidence=1.0)
    asked = await ask(node | {"min_confidence": 0.7}, text, models=model)
    assert asked.value == {"number": "5121", "total": 96}
    (request,) = model.requests
    assert request.source == "Invoice no: 5120\nInvoice no: 5121"
    assert "Glaze" not in prompt_of(request)


async def test_a_model_is_asked_only_for_what_no_caption_gives(ask):
    model = Llm({"is_urgent": False})
    node = extract(record(total="number", is_urgent="boolean"), quote=["total"])
    assert (await ask(node, ENGLISH, models=model)).value == {"total": 300, "is_urgent": False}
    assert list(model.requests[0].schema["properties"]) == ["is_urgent"]


async def test_a_hosted_model_reads_a_document_itself(ask):
    model = Llm({"total": "200.00"}, is_embedded=False)
    assert (await ask(quoting(total="number"), ENGLISH, models=model)).value == {"total": 200}


def docket(seed):
    chance = random.Random(seed)
    slot, gate, ticket = chance.sample(range(1000, 9999), 3)
    lines = [f"Zq: {slot}", f"Vx: {gate}", f"Kp: {ticket}", f"Wm: {chance.randint(10, 99)}.50"]
    chance.shuffle(lines)
    return "\n".join(["Yard 7", *lines]), {"berth": str(gate)}


@pytest.mark.parametrize("count", [5, 12])
async def test_a_few_examples_teach_a_caption_that_no_name_suggests(read, tmp_path, count):
    rows = [{"input": text, "expected": answer} for text, answer in map(docket, range(count))]
    (tmp_path / "examples.jsonl").write_text("\n".join(map(json.dumps, rows)))
    node = quoting(berth="string") | {"examples": "examples.jsonl"}
    text, expected = docket(100)
    asked = await read(node, text)
    assert (asked.candidate or asked.value, asked.calls) == (expected, 0)
    assert (await read(node, ENGLISH)).outcome == "unsure"


async def test_an_example_may_differ_from_its_text_in_spacing(read, tmp_path):
    row = {"input": "Kiln Pottery\nNo. 1,High St\nDate: 1 May\nTotal: 9.00"}
    row["expected"] = {"address": "No.1, High St"}
    (tmp_path / "examples.jsonl").write_text(json.dumps(row))
    node = quoting(address="string") | {"examples": "examples.jsonl", "min_confidence": 0}
    assert (await read(node, row["input"])).value == {"address": "No. 1,High St"}


def test_a_reviewer_is_told_which_field_to_check(project):
    flow = {
        "lattice": 1,
        "name": "bills",
        "input": record(text="string"),
        "nodes": {
            "read": ESSENTIALS | {"input": "$in.text", "out": "$vars.bill"},
            "fix": {"op": "HUMAN", "corrects": "read", "out": "$vars.bill"},
        },
        "edges": [{"from": "read", "to": "fix", "outcome": ["unsure"]}],
        "output": "$vars.bill",
    }
    project.write("flow.json", json.dumps(flow))
    project.write("lattice.toml", f'[models]\nSMALL_EXEC = "local:{TINY}"')
    project.write("bill.txt", ENGLISH.replace("Invoice no. | EB-2291\n", ""))
    run = project.lattice("run", "flow.json", "--input", "bill.txt", "--json").line
    project.lattice("inbox", "--out", "sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig") as sheet:
        (row,) = csv.DictReader(sheet)
    assert re.fullmatch(
        r"number: \d% \(check\)\ndate: 9\d%\ntotal: \d+%",
        row["field_confidences"].replace("100%", "99%"),
    )
    assert re.search(r"check `number` .*, not `date`", row["reason"])
    shown = project.lattice("show", run["run_id"]).out
    assert re.search(r"confidence: number 0.0\d, date \S+, total", shown)
