"""Workflows that read mail and write back: replies as events, and loops that must end."""

import pytest

from tests.api.serving import Server, eventually
from tests.journal.postgres import database_url, postgres  # noqa: F401
from tests.mail.servers import mail
from tests.triggers.office import arrival, ended, status

ASKING = """
    input:
      type: object
      required: [thread, subject]
      properties: {thread: {type: object}, subject: {type: string}}
    nodes:
      ask:
        op: TOOL_CALL
        tool: mail
        args: {in_reply_to: $in.thread, text: Which order is it?, answered_by: "@agent.example"}
        out: $vars.asked
      pause: {op: WAIT, after: ask, event: go, key: $in.subject}
      answer:
        op: WAIT
        after: pause
        event: reply
        key: $vars.asked.key
        schema:
          required: [from, reply, attachments]
          properties:
            from: {type: string}
            reply: {type: string}
            attachments: {type: array, items: {properties: {text: {type: string}}}}
        out: $vars.answer
    output: $vars.answer
"""
THANKING = """
    input:
      type: object
      required: [from, subject]
      properties: {from: {type: string}, subject: {type: string}}
    nodes:
      thank:
        op: TOOL_CALL
        tool: mail
        args: {to: $in.from, subject: $in.subject, text: Thank you.}
        out: $vars.mail
    output: $vars.mail
"""


def serving(project, workflow, mailbox, smtp, more=""):
    project.workflow(workflow)
    trigger = f'workflow = "flow.yaml"\nevery = 0.02\nsince = 2020-01-01\n{mailbox.settings()}'
    tool = smtp.settings(mailbox.address)
    project.write("lattice.toml", f"[triggers.inbox]\n{trigger}\n[tools.mail]\n{tool}{more}")
    return Server(project)


def came(server, subject, state="started", sender="ann@supplier.example"):
    return arrival(server, "inbox", f"{subject}, from {sender}", state)


def question(server, mailbox, smtp, subject):
    """Deliver a mail, and return its run's id and the Message-ID of the question that it asks."""
    mailbox.deliver(mail(subject=subject))
    run_id = came(server, subject)["run_id"]
    assert ended(server, run_id)["status"] == "waiting"
    (asked,) = (x.message for x in smtp.sent if x.message["Subject"] == f"Re: {subject}")
    return run_id, asked["Message-ID"].strip()


def output(server, run_id):
    return eventually(lambda: ended(server, run_id)["output"])


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def journal(request, monkeypatch):
    if request.param == "sqlite":
        return ""
    monkeypatch.setenv("DATABASE", request.getfixturevalue("database_url"))
    return '[journal]\nurl_env = "DATABASE"'


def test_a_reply_continues_the_run_that_asked(project, mailbox, smtp, journal):
    with serving(project, ASKING, mailbox, smtp, journal) as server:
        server.api.post("/signals", json={"event": "go", "key": "A"}).raise_for_status()
        run_id, asked = question(server, mailbox, smtp, "A")
        forged = asked.replace("@", "0123456789@")
        checked = "mx.buyer.example; dmarc=fail header.from=supplier.example"

        def answer(text, to=asked, **more):
            return f"In-Reply-To: {to}\r\n".encode() + mail(text, **more)

        reply = answer(
            "Order 7.\n\nOn Mon, 4 Jan 2027 at 09:00, AP <ap@buyer.example> wrote:\n> Which?",
            attachments={"order.txt": b"Ten chairs"},
            subject="the reply",
        )
        mailbox.deliver(
            smtp.sent[0].content,
            answer("I am away.", subject="Exchange", auto_submitted="auto-generated"),
            answer("I am away.", subject="Automatic reply: A"),
            answer("Order 1.", subject="stranger", from_="eve@other.example"),
            answer("Order 2.", subject="failed", authentication_results=checked),
            answer("Order 3.", forged, subject="other id"),
            reply,
            reply,
        )
        assert output(server, run_id) == {
            "from": "Ann Lee <ann@supplier.example>",
            "reply": "Order 7.",
            "attachments": [{"text": "Ten chairs"}],
        }
        assert came(server, "the reply", "signalled")["run_id"] == run_id
        assert run_id in came(server, "Re: A", "skipped", mailbox.address)["note"]
        came(server, "Exchange", "skipped")
        came(server, "Automatic reply: A", "skipped")
        came(server, "stranger", sender="eve@other.example")
        came(server, "failed")
        came(server, "other id")
        mailbox.deliver(answer("And here is the next invoice.", subject="second"))
        came(server, "second")
        assert len(server.api.get("/runs").json()["items"]) == 5

        # One that comes early is kept, and one that is then never waited for is new mail.
        early, asked = question(server, mailbox, smtp, "B")
        dropped, never = question(server, mailbox, smtp, "C")
        mailbox.deliver(answer("Order 8.", asked, subject="early", from_="jo@agent.example"))
        mailbox.deliver(answer("Order 9.", never, subject="unwanted"))
        assert dropped in came(server, "unwanted", "waiting")["note"]
        server.api.post("/signals", json={"event": "go", "key": "B"}).raise_for_status()
        assert output(server, early)["reply"] == "Order 8."
        assert project.lattice("cancel", dropped).status == 0
        came(server, "unwanted")
        assert status(server, "inbox")["failures"] == 0


def test_no_loop_starts_though_the_workflow_answers_everything(project, mailbox, smtp):
    def result_of(subject, text="Hello", sender="ann@supplier.example", **headers):
        mailbox.deliver(mail(text, subject=subject, from_=sender, **headers))
        return output(server, came(server, subject, sender=sender)["run_id"])

    with serving(project, THANKING, mailbox, smtp) as server:
        assert not result_of("invoice", sender="a@x.example", auto_submitted="auto-generated")[
            "sent"
        ]
        turns = [result_of(f"Ticket {n}", f"We opened ticket {n}.") for n in range(11)]
        assert [each["sent"] for each in turns] == [True] * 10 + [False]
        assert "answer every mail" in turns[-1]["reason"]
        for n in range(12):
            files = {"invoice.txt": b"Invoice %d" % n}
            assert result_of(f"Bill {n}", sender="b@x.example", attachments=files)["sent"]
    assert len(smtp.sent) == 22
