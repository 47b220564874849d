"""What the payable template does with invoices that must not be posted as they were read."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.local.support import TINY

pytestmark = pytest.mark.model

INVOICE = """Larch Stationery Ltd
{title}
Invoice number | LS-9001
Invoice date | 12 May 2025
Subtotal | 100.00
VAT 20% | 20.00
Total {currency} | 120.00
"""
STATED = {"number": "E-1", "date": "2025-05-12", "seller": "Larch Stationery Ltd"}


@pytest.fixture
def books(project):
    project.lattice("init", "--template", "payable", "--model", f"local:{TINY}")
    return project


def bring(books, title="Invoice", currency="GBP", **more):
    text = INVOICE.format(title=title, currency=currency)
    given = json.dumps({"name": "bill.pdf", "text": text, "attachments": []} | more)
    assert books.lattice("run", "workflow.yaml", "--input", given).status == 3


def answer(books, person, value="yes"):
    """Answer a person's oldest question, and return what it asked."""
    question = books.lattice("inbox", "--by", person, "--json").lines[0]
    said = books.lattice("answer", question["request_id"], value, "--by", person)
    assert said.status in (0, 3), said.err
    return question["ask"]


def posted():
    with closing(sqlite3.connect("books.db")) as database:
        return database.execute("SELECT number, total FROM bills").fetchall()


def test_the_empty_database_is_the_one_that_its_sql_makes(books):
    with closing(sqlite3.connect("books.db")) as database:
        ((made,),) = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
    assert f"{made};".splitlines() == books.read_lines("books.sql") and posted() == []


def test_a_clerk_sets_the_sign_of_a_printed_credit_note(books):
    bring(books, title="Credit note")
    corrected = {"number": "LS-9001", "date": "2025-05-12", "total": -120}
    assert "negative for a credit note" in answer(books, "clerk", json.dumps(corrected))
    assert "Post -120 GBP" in answer(books, "office")
    assert posted() == [("LS-9001", -120)]


def test_another_currency_and_a_refusal_post_nothing(books):
    bring(books, currency="EUR")
    assert "it is in EUR" in answer(books, "clerk")
    bring(books)
    answer(books, "office", "no")
    assert posted() == []


def test_copies_that_wait_together_are_posted_once(books):
    for total in (50, 50, 60):
        bring(books, invoice=STATED | {"total": total, "is_credit": True})
    for _ in range(3):
        answer(books, "office")
    assert "posted meanwhile, with other details" in answer(books, "clerk")
    bring(books, invoice=STATED | {"total": 70, "is_credit": False})
    assert "already in the books, with another total" in answer(books, "clerk")
    assert posted() == [("E-1", -50)]
