"""The accounts-payable job, from a real mailbox to a real PostgreSQL, approved on a phone."""

import re
from pathlib import Path

import pytest

from tests.api.serving import Server, eventually
from tests.journal.postgres import ask, database_url, postgres  # noqa: F401
from tests.local.support import TINY
from tests.mail.servers import mail
from tests.studio.payable import approve, link_in
from tests.studio.test_people import PHONE

pytestmark = [pytest.mark.cluster, pytest.mark.browser, pytest.mark.model]

PEOPLE = ("clerk", "office", "workshop", "controller")
SENDER = "ann@supplier.example"


def switch_to_servers(mailbox, smtp):
    """Make the changes to lattice.toml that the example's README lists."""
    text = Path("lattice.toml").read_text()
    text = text.replace('folder = "inbox"\n', f'{mailbox.settings()}every = "300ms"\n')
    text = re.sub(
        r"mail = .*\nfrom = .*\npassword_env = .*\n", smtp.settings(mailbox.address), text
    )
    text = text.replace('url = "sqlite:///books.db"', 'url_env = "BOOKS_URL"')
    text = re.sub(r"(?m)^((\w+) = \{ groups = .*) \}", r'\1, notify = "\2@buyer.example" }', text)
    server = f"mailtos://ap:${{MAIL_PASSWORD}}@127.0.0.1:{smtp.port}?from=ap@buyer.example"
    Path("lattice.toml").write_text(f'{text}\n[notify]\nsmtp = "{server}"\ngather = "200ms"\n')


def test_mailed_invoices_are_approved_and_posted_once(project, mailbox, smtp, database_url, visit):  # noqa: F811
    def printed(*command):
        return project.spawn(*command).communicate()[0]  # Playwright has this thread's event loop.

    project.lattice("init", "--template", "payable", "--model", f"local:{TINY}")
    switch_to_servers(mailbox, smtp)
    ask(database_url, "SET search_path = public;" + Path("books.sql").read_text())
    tokens = {name: printed("people", "token", name).strip() for name in PEOPLE}

    def send(path):
        terms = b"Our terms: payment is due within thirty days."
        files = {"terms.txt": terms, "invoice.pdf": Path(path).read_bytes()}
        mailbox.deliver(mail(attachments=files, to=mailbox.address))

    def next_mail(address):
        sent = eventually(lambda: [each for each in smtp.sent if each.recipients == [address]])[0]
        smtp.sent.remove(sent)
        return sent

    def approve_as(name, question):
        link = link_in(next_mail(f"{name}@buyer.example"))
        approve(visit(server, link, token=None, **PHONE), tokens[name], question)

    def answer_as_clerk(words, answer):
        told = next_mail("clerk@buyer.example")
        assert words in told.message.get_content()
        request = link_in(told).rpartition("/")[2]
        reply = server.client(tokens["clerk"]).post(
            f"/inbox/{request}/answer", json={"value": answer}
        )
        assert reply.is_success, reply.text

    def results(count):
        def ended():
            runs = server.api.get("/runs").json()["items"]
            return [run["status"] for run in runs] == ["completed"] * count and runs

        runs = [server.api.get(f"/runs/{run['run_id']}").json() for run in eventually(ended)]
        return [each["result"] for run in runs for each in run["output"]["invoices"]]

    def bills():
        sql = "SELECT supplier, number, date::text, total::text, currency, purchase_order"
        return ask(database_url, f"{sql} FROM public.bills ORDER BY supplier")

    env = {"BOOKS_URL": database_url, "SSL_CERT_FILE": str(smtp.ca_file)}
    with Server(project, env=env) as server:
        send("samples/large.pdf")
        approve_as("workshop", "Post 6747.3 EUR to Ostwerk Maschinen GmbH")
        eventually(lambda: smtp.sent)
        assert bills() == []
        approve_as("controller", "Post 6747.3 EUR to Ostwerk Maschinen GmbH")
        assert results(1) == ["posted"]
        send("samples/large.pdf")
        assert results(2) == ["already posted", "posted"]

        send("samples/no-order.pdf")
        asked = next_mail(SENDER).message
        assert "TF-77120" in asked.get_content()
        mailbox.deliver(mail("PO-8841", in_reply_to=asked["Message-ID"], subject="Re: Invoice"))
        # So small a model is not sure of the reply, and a clerk reads it.
        answer_as_clerk("They replied: PO-8841", {"order_number": "PO-8841"})
        approve_as("workshop", "Post 378 GBP to Tern Freight Ltd")

        send("samples/doubtful-supplier.pdf")
        answer_as_clerk("It may be S-104, Millbrook Cleaning Ltd.", {"id": "S-104"})
        approve_as("office", "Post 180 GBP to Millbrook Cleaning Ltd")

        mailbox.deliver(mail("Are you open on Friday?"))
        answer_as_clerk(
            "0 if this is no invoice", {"number": "-", "date": "2025-05-20", "total": 0}
        )
        assert results(5) == ["no invoice", "posted", "posted", "already posted", "posted"]

    assert smtp.sent == []
    assert bills() == [
        ("S-102", "OM-2025-117", "2025-05-14", "6747.30", "EUR", None),
        ("S-103", "TF-77120", "2025-05-15", "378.00", "GBP", "PO-8841"),
        ("S-104", "MC-5409", "2025-05-16", "180.00", "GBP", None),
    ]
