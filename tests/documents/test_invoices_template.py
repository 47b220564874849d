"""The invoices template. A scripted model shows which documents it chooses to read."""

import csv
import re

import pytest

from lattice import Runtime, Workflow
from lattice.testing import ScriptedModel
from tests.documents.office import mail, ubl

TERMS = "Terms\nAn invoice that is not paid within thirty days of its date costs a fee of 15.00."


def printed(number, total):
    return f"Invoice {number}\nDate: 4 March 2025\nTotal: €{total}"


def essentials(request):
    number, total = re.search(
        r"Invoice (\S+)\n.*\nTotal: €(\S+)", request.messages[-1].content
    ).groups()
    return {"number": number, "date": "4 March 2025", "total": total}


@pytest.fixture
def run(project):
    assert "--input books/inbox" in project.lattice("init", "books", "--template", "invoices").out
    workflow = Workflow.load(project.folder / "books/workflow.yaml")

    async def run(message, essentials=essentials):
        (path := project.folder / "a.eml").write_bytes(message.as_bytes())
        model = ScriptedModel({"essentials": essentials, "details": "?", "seller": "?"})
        async with Runtime(models=model, config="books/lattice.toml") as runtime:
            (result,) = [each async for each in runtime.batch(workflow, path)]
        return result, model

    return run


async def test_an_e_invoice_needs_no_model_and_its_printed_copy_is_not_read(run):
    files = {"copy.txt": printed("U-7", "119.00"), "terms.txt": TERMS, "u.xml": ubl()}
    result, model = await run(mail("Invoice\nTotal: €119.00", attached=files))
    wanted = {"number": "U-7", "total": 119, "seller": "Möbel AG", "read_from": "e-invoice"}
    assert result.output.items() >= (wanted | {"more_invoices": []}).items()
    assert model.requests == []


async def test_every_invoice_among_a_forwarded_mails_files_is_read(run):
    files = {"terms.txt": TERMS, "a.txt": printed("A-1", "10.50"), "b.txt": printed("B-2", "7.00")}
    result, _ = await run(mail(attached={"bad.pdf": b"%PDF-1.7", "f.eml": mail(attached=files)}))
    wanted = {"file": "a.txt", "number": "A-1", "date": "2025-03-04", "total": 10.5, "tax": None}
    assert result.output.items() >= (wanted | {"currency": "EUR", "is_credit": False}).items()
    assert [(x["number"], x["total"]) for x in result.output["more_invoices"]] == [("B-2", 7)]
    damaged, terms = result.output["other_files"]
    assert (damaged.startswith("bad.pdf: "), terms) == (True, "terms.txt")


async def test_a_mails_own_text_is_read_if_no_file_is_an_invoice(run):
    result, _ = await run(mail(printed("C-3", "12.00"), attached={"terms.txt": TERMS}))
    assert (result.output["file"], result.output["number"]) == ("a.eml", "C-3")


async def test_a_mail_with_no_invoice_fails_and_names_what_could_not_be_read(run):
    result, model = await run(mail("See the attachment.", attached={"bad.pdf": b"%PDF-1.7"}))
    assert (result.status, model.requests) == ("failed", [])
    assert "no invoice was found in it; passed over bad.pdf: " in result.error


async def test_a_date_with_two_readings_makes_the_row_unsure(run):
    text = "Invoice D-4\nDate: 03/04/2025\nTotal: 12.00"
    result, _ = await run(mail(text), {"number": "D-4", "date": "03/04/2025", "total": "12.00"})
    assert result.is_unsure


@pytest.mark.model
def test_the_samples_give_their_invoices(project):
    project.lattice("init", ".", "--template", "invoices")
    settings = project.folder / "lattice.toml"
    settings.write_text(settings.read_text().replace("1.7B", "135M"))
    assert project.lattice("run", "workflow.yaml", "--input", "inbox", "--out", "a.csv").status == 0
    rows = csv.DictReader(project.read_lines("a.csv"))
    assert [(row["number"], row["date"], float(row["total"])) for row in rows] == [
        ("FP-20318", "2025-03-18", 493.2),
        ("2025-0412", "2025-03-21", 1282.6),
        ("RE-77104", "2025-03-24", 1438.08),
        ("58213", "2025-03-26", 22.5),
        ("BC-0931", "2025-03-31", 168),
        ("2025-C031", "2025-04-02", 64.13),
    ]
