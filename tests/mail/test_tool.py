"""The mail tool, against a real SMTP server."""

import json
from itertools import accumulate

import pytest

from lattice import LatticeError, Runtime, Workflow
from tests.connectors.support import all_that_is_kept, calling, run
from tests.mail.servers import PASSWORD, Smtp, mail

NOTE = {"to": "Bob <bob@supplier.example>", "subject": "Paid", "text": "It is paid."}
SENDING = """
    input:
      type: object
      required: [to, subject, text]
      properties:
        to: {type: string}
        cc: {type: array, items: {type: string}}
        subject: {type: string}
        text: {type: string}
    nodes:
      send:
        op: TOOL_CALL
        tool: mail
        args: {to: $in.to, cc: $in.cc, subject: $in.subject, text: $in.text}
        retry: {attempts: 3, backoff: 0.001}
        out: $vars.mail
    output: $vars.mail
"""
REPLYING = """
    input: {type: object, required: [thread], properties: {thread: {type: object}}}
    nodes:
      answer:
        op: TOOL_CALL
        tool: mail
        args: {in_reply_to: $in.thread, text: Thank you.}
        out: $vars.mail
    output: $vars.mail
"""


@pytest.fixture
def office(project, smtp):
    project.write("lattice.toml", f"[tools.mail]\n{smtp.settings()}")
    project.workflow(SENDING)
    return project


def send_each(project, rows):
    project.write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    return project.lattice("run", "flow.yaml", "--input", "rows.jsonl", "--json")


def reply_to(project, *mails):
    project.workflow(REPLYING)
    (project.folder / "in").mkdir(exist_ok=True)
    for number, content in enumerate(mails):
        (project.folder / "in" / f"{number:02}.eml").write_bytes(content)
    said = project.lattice("run", "flow.yaml", "--input", "in", "--json")
    assert said.status == 0, said
    return [line["output"] for line in said.lines]


def test_a_mail_is_sent_and_marked_as_automatic(office, smtp):
    result = run(office, NOTE | {"cc": ["eva@straße.example"], "text": "Grüße\n.\nEnde"})["output"]
    (sent,) = smtp.sent
    recipients = ["bob@supplier.example", "eva@xn--strae-oqa.example"]
    assert (sent.sender, sent.recipients) == ("ap@buyer.example", recipients)
    assert result == {"sent": True, "to": recipients, "key": result["key"], "reason": None}
    assert sent.message["Message-ID"].strip() == result["key"]
    assert sent.message["Auto-Submitted"] == "auto-generated"
    assert sent.message.get_content().splitlines() == ["Grüße", ".", "Ende"]
    assert PASSWORD not in all_that_is_kept(office)


def test_text_stays_text(office, smtp):
    subjects = ["a\r\nBcc: x@y.example", "=?utf-8?q?a=0D=0ABcc:_x@y.example?=", "März\u2028b: c"]
    subjects += ["ü" * 400, "x" * 400]
    text = "\r\n.\r\nMAIL FROM:<x@y.example>\r.\r\n\n.\n" + "long " * 1000
    assert send_each(office, [NOTE | {"subject": x, "text": text} for x in subjects]).status == 0
    messages = [each.message for each in smtp.sent]
    assert {x["Subject"].strip() for x in messages} == {" ".join(x.split()) for x in subjects}
    assert len({tuple(each.keys()) for each in messages}) == 1
    assert all(each.get_content().split() == text.split() for each in messages)
    assert [each.recipients for each in smtp.sent] == [["bob@supplier.example"]] * len(subjects)


def test_one_address_never_stands_for_more(office, smtp):
    given = [
        "a@x.example, b@x.example",
        "a@x.example\r\nBcc: b@x.example",
        "a@x.example;b@x.example",
    ]
    given += ["A <a@x.example>, <b@x.example>", "all: a@x.example, b@x.example;", "nobody"]
    given += ["a%y.example@x.example", "a@x.example> NOTIFY=NEVER", "b@x.example <a@x.example>"]
    said = send_each(office, [NOTE | {"to": each} for each in given])
    assert [line["error_code"] for line in said.lines] == ["invalid_arguments"] * len(given)
    assert (smtp.sent, smtp.logins) == ([], [])
    run(office, NOTE | {"to": '"b@x.example, Lee" <a@x.example>'})
    assert smtp.sent[0].recipients == ["a@x.example"]


def test_a_reply_joins_the_thread(office, smtp):
    long_id = f"<{'x' * 90}@supplier.example>"
    original = mail(
        subject="Rechnung März",
        message_id=long_id,
        references="<1@x.example> <2@x.example>",
        reply_to="Billing <billing@supplier.example>, other@supplier.example",
    )
    reply_to(office, original)
    (sent,) = smtp.sent
    assert sent.recipients == ["billing@supplier.example"]
    assert sent.message["Subject"] == "Re: Rechnung März"
    assert sent.message["In-Reply-To"].strip() == long_id
    assert sent.message["References"].split() == ["<1@x.example>", "<2@x.example>", long_id]
    assert sent.message["Auto-Submitted"] == "auto-replied"
    assert sent.content.count(long_id.encode()) == 2


def test_automatic_mail_gets_no_reply(office, smtp):
    ours = " ".join(f"<lattice.run_1.{n:020}.@buyer.example>" for n in range(10))
    results = reply_to(
        office,
        mail(auto_submitted="auto-generated"),
        mail(auto_submitted="Auto-Replied (vacation)"),
        mail(precedence="bulk"),
        mail(list_id="<news.supplier.example>"),
        mail(return_path="<>"),
        mail(from_="MAILER-DAEMON@supplier.example"),
        mail(from_="billing-no-reply@supplier.example"),
        mail(subject="Automatische Antwort: Rechnung"),
        mail(from_="AP@buyer.example"),
        mail(from_=None),
        f"References: {ours}\r\n".encode() + mail(),
    )
    assert smtp.sent == []
    assert all((x["sent"], x["key"]) == (False, "") and x["reason"] for x in results)
    people = [mail(auto_submitted="no"), mail(from_="noreply@x.example", reply_to="jo@x.example")]
    assert [x["sent"] for x in reply_to(office, *people)[:2]] == [True, True]


def test_a_refusal_for_now_is_retried(office, smtp):
    smtp.faults += ["451 4.3.0 Try later"]
    assert run(office, NOTE)["status"] == "completed"
    assert len(smtp.sent) == 1


def test_what_was_certainly_not_sent_is_not_in_doubt(office, smtp):
    smtp.refused["gone@supplier.example"] = "550 5.1.1 No such user"
    refused = run(office, NOTE | {"cc": ["gone@supplier.example"]})
    smtp.faults += ["554 5.7.1 Spam"]
    as_spam = run(office, NOTE)
    smtp.stop()
    codes = [each["error_code"] for each in (refused, as_spam, run(office, NOTE))]
    assert (codes, smtp.sent) == (["rejected", "rejected", "unavailable"], [])
    assert "gone@supplier.example was refused: 550" in refused["error"]


def test_a_lost_answer_is_in_doubt_and_a_retry_has_the_same_id(office, smtp):
    smtp.faults += ["hang up"]
    doubted = run(office, NOTE)
    assert (doubted["status"], len(smtp.sent)) == ("in_doubt", 1)
    assert office.lattice("resolve", doubted["run_id"], "--retry").status == 0
    run(office, NOTE)
    first, again, other = (each.message["Message-ID"] for each in smtp.sent)
    assert first == again != other


def test_a_wrong_password_is_tried_once_and_loses_no_row(office, smtp, monkeypatch):
    rows = [NOTE | {"text": f"Invoice {number}"} for number in range(8)]
    monkeypatch.setenv("MAIL_PASSWORD", "wröng-password")
    assert "refused the password of ap@buyer.example" in send_each(office, rows).err
    assert (smtp.logins, smtp.sent) == (["ap@buyer.example"], [])
    monkeypatch.setenv("MAIL_PASSWORD", PASSWORD)
    assert send_each(office, rows).status == 0
    assert len(smtp.sent) == 8


async def test_a_token_is_read_from_its_file_for_each_mail(office, smtp):
    settings = smtp.settings().replace('password_env = "MAIL_PASSWORD"', 'token_file = "token"')
    office.write("lattice.toml", f"[tools.mail]\n{settings}")
    async with Runtime() as runtime:
        office.write("token", "an-expired-token")
        with pytest.raises(LatticeError, match="refused the token"):
            await runtime.run(Workflow.load("flow.yaml"), NOTE)
        office.write("token", PASSWORD)
        assert (await runtime.run(Workflow.load("flow.yaml"), NOTE)).output["sent"]


@pytest.mark.parametrize(
    ("tls", "edit", "complaint"),
    [
        ("implicit", ("", ""), None),
        ("implicit", ("ca_file", "#"), "is not trusted"),
        ("starttls", ("ca_file", "#"), "is not trusted"),
        (None, ("", ""), "does not offer TLS"),
        (None, ("ca_file", "tls = false\n#"), None),
    ],
)
def test_tls_is_required_and_verified(office, authority, tls, edit, complaint):
    (server := Smtp(authority, tls)).start()
    try:
        office.write("lattice.toml", f"[tools.mail]\n{server.settings().replace(*edit)}")
        said = office.lattice("run", "flow.yaml", "--input", json.dumps(NOTE))
    finally:
        server.stop()
    assert len(server.sent) == len(server.logins) == (complaint is None)
    assert (complaint or "") in said.err


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('mail = "smtp://mail.example"\nfrom = "a@b.example"\ntls = false', "goes only with"),
        ('mail = "smtp://a:hunter22@localhost"\nfrom = "a@b.example"', "`password_env`"),
        ('mail = "smtp://localhost"', "needs `from`"),
        ('mail = "smtp://localhost"\nfrom = "a@b.example, c@b.example"', "one address"),
        ('mail = "smtp://localhost"\nfrom = "a@b.example"\neffect = "read"', "is `once`"),
        ('http = "GET http://localhost"\nfrom = "a@b.example"', "`from` goes only with `mail`"),
    ],
)
def test_wrong_settings_are_named(project, settings, complaint):
    project.write("lattice.toml", f"[tools.mail]\n{settings}")
    calling(project, "mail")
    said = project.lattice("check", "flow.yaml")
    assert complaint in said.err and "hunter22" not in said.err


async def test_a_mail_that_waits_for_a_connection_is_not_yet_recorded(office, smtp):
    """Only a recorded call is in doubt after a kill."""
    changes, steps = [], {"effect_started": 1, "effect_ended": -1}
    flow = Workflow.load(office.folder / "flow.yaml")
    async with Runtime(office.folder / "lattice.toml") as rt:
        runs = [await rt.start(flow, NOTE | {"text": f"No. {n}"}) for n in range(12)]
        for each in runs:
            async for event in rt.events(each):
                changes += [(event.at, steps[event.kind])] if event.kind in steps else []
    assert len(smtp.sent) == 12 and len(changes) == 24
    assert max(accumulate(step for _, step in sorted(changes))) == 3
