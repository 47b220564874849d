"""A real server tells people through a real mail server."""

import asyncio
import json
import re
import sqlite3
from contextlib import ExitStack, aclosing, closing

import pytest

from lattice.journal.sql.notifications import SqlNotifications
from lattice.journal.sqlite.migrations import MIGRATIONS
from lattice.lir.errors import JournalError
from lattice.service import Service
from tests.api.serving import Server, eventually
from tests.journal.postgres import database_url, postgres  # noqa: F401

SETTINGS = """
    tools.pay = "bank:pay"

    [people]
    lead = { groups = "finance", notify = "lead@buyer.example" }
    chief = { groups = "finance", notify = "chief@buyer.example" }
    clerk = { notify = "clerk@buyer.example" }

    [notify]
    link = "https://lattice.buyer.example/"
    smtp = "mailtos://ap:${MAIL_PASSWORD}@127.0.0.1:${MAIL_PORT}?from=ap@buyer.example"
    reviewers = "clerk"
    operators = "ops@buyer.example"
    gather = "300ms"
"""
BANK = """
    def pay(bill: str) -> str:
        if bill == "lost":
            raise TimeoutError("the bank hung up")
        return "paid"
"""
INPUT = "input: {required: [bill], properties: {bill: {type: string}}}\n"


class Office:
    def __init__(self, project, smtp):
        self.project, self.smtp = project, smtp
        self.configure()
        project.write("bank.py", BANK)
        paying = "{op: TOOL_CALL, tool: pay, args: {bill: $in.bill}}"
        project.workflow(f"{INPUT}nodes: {{pay: {paying}}}\noutput: {{}}", "pay")

    def configure(self, more=""):
        self.project.write("lattice.toml", SETTINGS + more)

    def ask(self, given, keys=""):
        node = f'{{op: HUMAN, ask: "Pay {{{{ $in.bill }}}}?", {keys}}}'
        self.project.workflow(f"{INPUT}nodes: {{approve: {node}}}\noutput: {{}}", "bills")
        given = given if given.endswith(".csv") else json.dumps({"bill": given})
        said = self.project.lattice("run", "bills.yaml", "--input", given, "--json")
        assert {each["status"] for each in said.lines} == {"waiting"}, said.err

    def mails(self, name, count=0):
        """Return the subjects and texts that someone has, once there are so many."""

        def theirs():
            return [each for each in self.smtp.sent if each.recipients == [f"{name}@buyer.example"]]

        eventually(lambda: len(theirs()) >= count)
        return [(each.message["Subject"], each.message.get_content()) for each in theirs()]

    def status(self, name):
        lines = self.project.lattice("notifications", "--json").lines
        return next(each for each in lines if each["name"] == name)


@pytest.fixture
def office(project, smtp, monkeypatch):
    monkeypatch.setenv("MAIL_PORT", str(smtp.port))
    monkeypatch.setenv("SSL_CERT_FILE", str(smtp.ca_file))
    return Office(project, smtp)


def test_each_is_told_of_their_own_questions(project, office):
    with Server(project) as server:
        office.ask("A-1", "assignee: finance, approvals: 2")
        office.ask("B-2")
        ((subject, text),) = office.mails("lead", 1)
        assert subject == "A question from bills" and "Pay A-1?" in text
        assert office.mails("chief", 1) == [(subject, text)]
        assert ["Pay B-2?" in text for _, text in office.mails("clerk", 1)] == [True]

        (link,) = re.findall(r"https?://\S+", text)
        request = re.fullmatch(r"https://lattice.buyer.example/review/(ask_\w+)", link)[1]
        assert server.stranger.get(f"{server.url}/review/{request}").is_success
        assert project.lattice("answer", request, "yes", "--by", "lead").status in (0, 3)
        subject, text = office.mails("chief", 2)[1]
        assert "further approval" in subject and "by lead" in text

        office.ask("C-3", "assignee: clerk, remind: 2s")
        assert office.mails("clerk", 3)[2][0] == "Reminder: A question from bills"
        assert len(office.mails("lead")) == 1 and not office.mails("ops")
        assert server.reviewer.get("/notifications").status_code == 403
        assert server.api.get("/notifications").json()[0]["sent_at"]


def test_operators_hear_of_doubt_repeats_and_a_trigger_s_failure_and_recovery(project, office):
    trigger = '[triggers.inbox]\n    workflow = "pay.yaml"\n    folder = "inbox"'
    office.configure(f'    failing_for = "1s"\n    {trigger}')
    with Server(project):
        assert office.mails("ops", 1)[0][0] == "The trigger inbox keeps failing"
        project.lattice("run", "pay.yaml", "--input", '{"bill": "lost"}')
        for name, text in ("a.csv", "bill\n7\n"), ("b.csv", "bill\n7\n8\n"):
            project.lattice("run", "pay.yaml", "--input", project.write(name, text))
        (project.folder / "inbox").mkdir()
        assert sorted(subject for subject, _ in office.mails("ops", 4)) == [
            "A run of pay is in doubt",
            "A run of pay was held as a repeat",
            "The trigger inbox keeps failing",
            "The trigger inbox works again",
        ]
    assert not office.mails("clerk")


def test_a_server_takes_over_a_woken_run_and_tells_of_one_that_cannot_go_on(
    project, office, monkeypatch
):
    office.configure("""
    [tools.post]
    url_env = "BOOKS"
    sql = "INSERT INTO bills VALUES (:bill)"
    [triggers.inbox]
    workflow = "post.yaml"
    folder = "inbox"
    settle = "50ms"
    """)
    project.workflow(
        f"{INPUT}nodes:\n  due: {{op: WAIT, event: due, key: $in.bill}}\n"
        "  post: {op: TOOL_CALL, after: due, tool: post, args: {bill: $in.bill}}\noutput: {}",
        "post",
    )
    (project.folder / "inbox").mkdir()
    for bill in "good", "bad", "late":
        project.write(f"inbox/{bill}.json", json.dumps({"bill": bill}))
    monkeypatch.setenv("BOOKS", "sqlite:///books.db")
    books = sqlite3.connect(project.folder / "books.db", isolation_level=None)
    with closing(books), Server(project):
        books.execute("CREATE TABLE bills (bill CHECK (bill != 'bad'))")
        monkeypatch.delenv("BOOKS")
        eventually(lambda: project.lattice("runs").out.count("waiting") == 3)
        for bill in "good", "bad":
            assert "BOOKS" in project.lattice("signal", "due", "--key", bill).err
        eventually(lambda: books.execute("SELECT * FROM bills").fetchall() == [("good",)])
        office.mails("ops", 1)
        books.execute("DROP TABLE bills")
        project.lattice("signal", "due", "--key", "late")
        failed, stopped, *_ = office.mails("ops", 2)
    assert failed[0] == "A run of post has failed" and "CHECK constraint" in failed[1]
    assert stopped[0] == "A run of post has stopped" and "no such table" in stopped[1]


def test_a_failure_is_shown_and_outlasts_a_restart(project, office, mail_servers):
    with Server(project, env={"MAIL_PASSWORD": "the-wr0ng/p@ssword"}) as server:
        office.ask("A-1", "assignee: lead")
        office.ask("B-2", "assignee: lead")
        eventually(lambda: office.status("lead")["failures"])
        said = project.lattice("notifications")
        assert said.status == 1 and "535" in said.out and "2 to send" in said.out
        assert "wr0ng" not in said.out + server.log.read_text()
    first = project.lattice("inbox", "--by", "lead", "--json").lines[0]
    project.lattice("answer", first["request_id"], "no", "--by", "lead")
    with Server(project):
        eventually(lambda: not office.status("lead")["failures"])
    assert ["Pay B-2?" in text for _, text in office.mails("lead")] == [True]


@pytest.mark.parametrize("is_shared", [False, pytest.param(True, marks=pytest.mark.cluster)])
def test_servers_send_one_digest_and_pace_what_follows(request, project, office, is_shared):
    if is_shared:
        office.configure(f'    [journal]\n    url = "{request.getfixturevalue("database_url")}"')
    project.write("rows.csv", "bill\n" + "\n".join(f"N-{number}" for number in range(300)))
    office.ask("rows.csv", "assignee: lead")
    with ExitStack() as servers:
        for _ in range(1 + is_shared):
            servers.enter_context(Server(project))
        ((subject, text),) = office.mails("lead", 1)
        assert subject == "300 questions wait for an answer" and "And 295 more." in text
        for number in range(3):
            office.ask(f"M-{number}", "assignee: finance")
        office.mails("lead", 4)
        office.ask("fifth", "assignee: lead")
        office.mails("lead", 5)
        office.ask("sixth", "assignee: finance")
        office.mails("chief", 4)
    assert (len(office.mails("lead")), len(office.mails("chief"))) == (5, 4)
    assert office.status("lead")["waiting"] == 1


async def test_a_message_is_not_sent_again_while_the_journal_cannot_record_it(office, monkeypatch):
    await asyncio.to_thread(office.ask, "A-1", "assignee: lead")
    remove, refusals = SqlNotifications.remove, [JournalError("the disk is full")] * 2

    def remove_or_fail(*given):
        if refusals:
            raise refusals.pop()
        remove(*given)

    monkeypatch.setattr(SqlNotifications, "remove", remove_or_fail)
    async with aclosing(Service.open()) as service, asyncio.timeout(60):
        service.notifications.start("http://127.0.0.1")
        while not service.notifications.statuses()[0].sent_at:
            await asyncio.sleep(0.1)
    assert (len(office.mails("lead")), refusals) == (1, [])


def test_the_questions_of_an_older_journal_get_notices(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(";".join(MIGRATIONS[:4]))
        for state in ("open", "closed"):
            values = f"'{state}', 'r', 'w', 's', 0, '', 1, NULL, '{state}', NULL, NULL, NULL"
            old.execute(f"INSERT INTO requests VALUES ({values})")
        old.executescript(";".join(MIGRATIONS[4:]))
        assert old.execute("SELECT * FROM notices").fetchall() == [("open", "opened", 1.0)]


def test_a_test_message_is_sent_or_its_obstacle_named(project, office, monkeypatch):
    assert project.lattice("notifications", "--test", "lead").status == 0
    assert office.mails("lead")[0][0] == "A test from Lattice"
    monkeypatch.delenv("MAIL_PASSWORD")
    assert "MAIL_PASSWORD" in project.lattice("notifications", "--test", "lead").err
