import re
from contextlib import closing
from mailbox import mbox

import openpyxl
import pytest

from tests.api.serving import eventually
from tests.tutorials.reader import Reader

pytestmark = pytest.mark.model


def test_saved_mail_and_then_new_mail_is_read(tmp_path, mailbox, mail_servers, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(mailbox.server.ca_file))
    books = tmp_path / "books"
    with Reader("read-invoices", tmp_path) as reader:
        reader.follow("Try the samples")

        with closing(mbox(books / "saved.mbox")) as saved:
            saved.add((books / "inbox" / "1-mail-with-pdf.eml").read_bytes())
            saved.add(mail_servers.mail("Lunch on Friday?", subject="Lunch"))
        reader.type("set +e")  # A mail with no invoice makes `run` exit with 1.
        reader.follow("Read your saved mail")
        reader.type("set -e")
        header, *rows = openpyxl.load_workbook(books / "results.xlsx").active.values
        read = [(row[header.index("total")], row[header.index("status")]) for row in rows]
        assert read == [(493.2, "completed"), (None, "failed")]

        own = {"imap.example.com": f"127.0.0.1:{mailbox.server.port}"}
        reader.follow("Watch the mailbox", **own, **{"ap@example.com": mailbox.address})
        eventually(lambda: "working" in reader.type("lattice triggers"))
        invoice = (books / "inbox" / "3-german.pdf").read_bytes()
        mailbox.deliver(mail_servers.mail(attachments={"Rechnung.pdf": invoice}))
        eventually(lambda: "RE-77104" in _completed(reader))
        assert re.search(r'"total": 1438.08\b', reader.follow("See what arrives"))


def _completed(reader):
    return reader.type("sleep 2; lattice runs --status completed --limit 1 --json")
