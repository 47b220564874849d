"""A document that was paid is not paid again because its text now reads differently.

`paid-by-journal-4.sql` is the journal of a batch over `paid_documents()` with the workflow below,
written by a version of Lattice that read PDFs by their drawing order and mail as raw text.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lattice import Runtime, tool
from tests.documents.pages import pdf, table

PAY = """
input:
  type: object
  required: [name, text]
  properties: {name: {type: string}, text: {type: string}%s}
%s
nodes:
  pay: {op: TOOL_CALL, tool: pay, args: {bill: $in.name}, out: $vars.receipt}
output: $vars.receipt
"""
WORKFLOWS = {
    "plain": PAY % ("", ""),
    "by_name": PAY % ("", "key: $in.name"),
    "by_text": PAY % ("", "key: $in.text"),
}
MAIL = b"""From: ann@example.com
Subject: Bill 7731
Date: Mon, 3 May 2021 09:15:00 +0200
Content-Transfer-Encoding: base64

UGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg==
"""


def bill(number):
    return pdf(table(["Bill", "Credit", "Debit"], [number, "", "417.50"]))


def paid_documents():
    return {"bill.pdf": bill("20931"), "bill.eml": MAIL}


async def pay_for(project, name, documents, folder="in", workflow=None):
    paid = []

    @tool
    def pay(bill: str) -> str:
        paid.append(bill)
        return "paid"

    for file, content in documents.items():
        (project.folder / folder).mkdir(exist_ok=True)
        (project.folder / folder / file).write_bytes(content)
    flow = project.workflow(workflow or WORKFLOWS[name], name)
    async with Runtime(tools=[pay]) as runtime:
        async for _ in runtime.batch(flow, project.folder / folder):
            pass
    return paid


@pytest.fixture
def upgraded(project):
    (project.folder / ".lattice").mkdir()
    with closing(sqlite3.connect(project.folder / ".lattice/journal.db")) as journal:
        journal.executescript((Path(__file__).parent / "paid-by-journal-4.sql").read_text())
    return project


@pytest.mark.parametrize("workflow", ["plain", "by_text"])
@pytest.mark.parametrize(
    ("name", "was"), [("bill.pdf", "bill.pdf"), ("bill.eml", "bill.eml"), ("copy.pdf", "bill.pdf")]
)
async def test_a_document_that_an_old_journal_paid_is_a_repeat(upgraded, workflow, name, was):
    documents = {name: paid_documents()[was], "new.txt": b"Pay 12"}
    assert await pay_for(upgraded, workflow, documents) == ["new.txt"]


async def test_a_key_still_skips_what_an_old_journal_paid(upgraded):
    documents = paid_documents() | {"new.txt": b"Pay 12"}
    assert await pay_for(upgraded, "by_name", documents) == ["new.txt"]


async def test_another_bill_of_the_same_name_is_paid(upgraded):
    assert await pay_for(upgraded, "plain", {"bill.pdf": bill("20932")}) == ["bill.pdf"]
    assert await pay_for(upgraded, "plain", {"bill.pdf": bill("20913")}) == ["bill.pdf"]


async def test_the_same_file_is_known_though_its_input_has_changed(project):
    assert await pay_for(project, "plain", {"bill.eml": MAIL}) == ["bill.eml"]
    with_subject = PAY % (", subject: {type: string}", "")
    assert await pay_for(project, "plain", {"bill.eml": MAIL}, "moved", with_subject) == []
