"""The `imap` trigger in a real server, against Dovecot."""

import os
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.serving import Server, eventually
from tests.mail.servers import PASSWORD, Dovecot, mail
from tests.triggers.office import arrival, furnish, status

LONG_AGO = datetime.now(UTC) - timedelta(days=400)


def watching(mailbox, name="inbox", more="", edit=("", "")):
    settings = mailbox.settings().replace(*edit)
    return f'[triggers.{name}]\nworkflow = "post.yaml"\nevery = 0.05\n{settings}{more}\n'


def caught_up(server, mailbox, name="inbox"):
    """Send one more mail and wait for its run, since mail is taken in order."""
    subject = os.urandom(4).hex()
    mailbox.deliver(mail(f"last {subject}", subject=subject))
    arrival(server, name, f"{subject}, from ann@supplier.example")
    eventually(lambda: f"last {subject}" in server.project.read_lines("posted.log"))


def posted(project):
    return sorted(x for x in project.read_lines("posted.log") if not x.startswith("last "))


def renumber(mailbox):
    """Replace the folder by an empty one with another UIDVALIDITY, and return its mail."""
    with mailbox.client() as client:
        client.select_folder("Bills")
        mails = [x[b"BODY[]"] for x in client.fetch(client.search(), ["BODY.PEEK[]"]).values()]
        client.unselect_folder()
        client.delete_folder("Bills")
        client.create_folder("Bills")
    return mails


def test_each_mail_starts_one_run_and_the_mailbox_is_unchanged(project, mailbox):
    first = mail("one", message_id="<same@supplier.example>")
    automatic = mail("four", from_="no-reply@shop.example", auto_submitted="auto-generated")
    with Server(furnish(project, watching(mailbox))) as server:
        mailbox.deliver(
            first,
            b"Received: by other.example\r\nX-Spam-Score: 1\r\n" + first,
            first.replace(b"\r\none", b"\r\ntwo"),
            mail("three a", message_id=None),
            mail("three b", message_id=None),
            automatic,
            mail("five", list_id="<ap.buyer.example>"),
            mail("six", {"invoice.txt": b"5"}, auto_submitted="auto-replied"),
            mail("away", auto_submitted="auto-replied", subject="Away"),
            mail("A question waits", x_application="Lattice"),
            mail("bounced", from_="MAILER-DAEMON@buyer.example"),
        )
        caught_up(server, mailbox)
        with mailbox.client() as client:
            client.create_folder("Other")
            client.select_folder("INBOX")
            assert client.search("SEEN") == []
            client.move(client.search(), "Other")
            client.select_folder("Other")
            client.move(client.search(), "INBOX")
        caught_up(server, mailbox)
        away = arrival(server, "inbox", "Away, from ann@supplier.example", "skipped")
        runs = [each for each in status(server, "inbox")["latest"] if each["run_id"]]
    assert posted(project) == ["five", "four", "one", "six", "three a", "three b", "two"]
    assert len(runs) == len(project.read_lines("posted.log"))
    assert "automatic reply" in away["note"]


def test_old_mail_is_left_alone_and_shown_until_it_is_asked_for(project, mailbox):
    with mailbox.client() as client:
        client.create_folder("Bills")
    mailbox.deliver(mail("ancient"), folder="Bills", received=LONG_AGO)
    mailbox.deliver(mail("old"), folder="Bills", received=LONG_AGO + timedelta(days=300))
    bills = ("INBOX", "Bills")
    with Server(furnish(project, watching(mailbox, edit=bills))) as server:
        assert "`since`" in arrival(server, "inbox", "2 earlier mails", "skipped")["note"]
        mailbox.deliver(mail("archived"), folder="Bills", received=LONG_AGO)
        mailbox.deliver(mail("new", subject="new"), folder="Bills")
        arrival(server, "inbox", "new, from ann@supplier.example")
    assert "2 earlier mails left alone" in server.log.read_text()

    since = f"since = {(LONG_AGO + timedelta(days=200)).date()}"
    with Server(furnish(project, watching(mailbox, more=since, edit=bills))) as server:
        eventually(lambda: posted(project) == ["new", "old"])
        # The new mail takes a UID that has been used.
        mailbox.deliver(mail("newer"), *renumber(mailbox), folder="Bills")
        mailbox.deliver(mail("newest"), folder="Bills")
        eventually(lambda: "newest" in posted(project))
        runs = server.api.get("/runs").json()["items"]
        assert len(runs) == 4
    assert posted(project) == ["new", "newer", "newest", "old"]


def test_only_new_mail_is_fetched_after_a_kill(project, mailbox):
    furnish(project, watching(mailbox, more="since = 2020-01-01"))
    mailbox.deliver(mail("one"), mail("two"))
    with Server(project) as server:
        eventually(lambda: posted(project) == ["one", "two"])
        caught_up(server, mailbox)
        server.process.kill()
    mailbox.deliver(mail("three"))
    with Server(project) as server:
        eventually(lambda: posted(project) == ["one", "three", "two"])

    def bodies():
        pattern = rf"imap\({mailbox.address}\).*Connection closed.*body_count=(\d+)"
        return [int(each) for each in re.findall(pattern, mailbox.server.log())]

    eventually(lambda: len(bodies()) == 2)
    assert bodies()[1] <= 2  # The kill may have come before the last mail's UID was stored.


def test_faults_lose_nothing_and_block_nothing(project, authority, mailbox, monkeypatch):
    (own := Dovecot(authority)).start()
    try:
        box, locked = own.new_mailbox(), mailbox.server.new_mailbox()
        since, token = "since = 2020-01-01", ('password_env = "MAIL_PASSWORD"', 'token_file = "t"')
        project.write("t", "an-expired-token")
        locked.deliver(mail("locked"))
        box.deliver(mail("stuck", subject="stuck"), mail("fine"))
        stuck = next(x for x in own.folder.glob("mail/*/*/*") if b"stuck" in x.read_bytes())
        stuck.chmod(0)
        box.deliver(b"From: a@b.example\r\nContent-Type: multipart/encrypted; boundary=x\r\n\r\n")
        # Dovecot takes a message's size from its file's name.
        (stuck.parent / f"9.huge,S={2**27},W={2**27}").write_bytes(mail("huge", subject="huge"))
        starttls = (f"imaps://127.0.0.1:{own.port}", f"imap://127.0.0.1:{own.plain_port}")
        triggers = watching(box, "inbox", since, starttls) + watching(locked, "token", since, token)
        triggers += watching(mailbox, "untrusted", edit=("ca_file", "#"))
        triggers += watching(mailbox, "misnamed", edit=("INBOX", "INBOKS"))
        with Server(furnish(project, triggers)) as server:
            for name, words in {
                "token": "refused the token",
                "untrusted": "is not trusted",
                "misnamed": "has no folder `INBOKS`",
            }.items():
                assert words in eventually(lambda name=name: status(server, name)["last_error"])
            eventually(lambda: status(server, "token")["failures"] > 1)
            project.write("t", PASSWORD)
            eventually(lambda: status(server, "inbox")["held_count"] == 3)
            eventually(lambda: posted(project) == ["fine"])
            stuck.chmod(0o600)
            eventually(lambda: "stuck" in posted(project))
            eventually(lambda: status(server, "inbox")["held_count"] == 2)
            notes = " ".join(each["note"] for each in status(server, "inbox")["held"])
            assert "is encrypted" in notes and "limit of 100 MB" in notes

            own.stop()
            eventually(lambda: "server is up" in status(server, "inbox")["last_error"])
            own.start()
            box.deliver(mail("later"))
            eventually(lambda: posted(project) == ["fine", "later", "locked", "stuck"])
    finally:
        own.close()
    assert len(re.findall(f"auth failed, 1 .*{locked.address}", mailbox.server.log())) == 1


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('imap = "imaps://mail.example"', "needs a `user`"),
        ('imap = "imap://mail.example"\nuser = "a"\ntoken_env = "T"\ntls = false', "goes only"),
        ('imap = "mail.example"', 'write the server as "imaps://'),
        ('folder = "in"\nuser = "a"', "`user` does not go with `folder`"),
    ],
)
def test_wrong_settings_are_named(project, settings, complaint):
    furnish(project, f'[triggers.inbox]\nworkflow = "post.yaml"\n{settings}')
    assert complaint in project.lattice("check", "post.yaml").err
