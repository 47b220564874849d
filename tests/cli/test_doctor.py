"""`lattice doctor`, against real servers on this machine."""

import json
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.journal.postgres import ask, database_url, postgres  # noqa: F401
from tests.memory.support import PASSWORD, free_port, redis_server
from tests.providers.servers import Answer, OpenAI

FLOW = "input: {type: object}\nnodes: {one: {op: PACK, value: 1}}\noutput: 1"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LATTICE_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
    return cache


@pytest.fixture
def silent():
    """A port that takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def examine(project, config, *options):
    project.write("lattice.toml", config)
    said = project.lattice("doctor", "--json", *options)
    found = {each["subject"]: each for each in said.lines}
    failed = [each for each in said.lines if each["status"] == "failed"]
    assert said.status == bool(failed)
    assert all(each["fix"] and "\n" not in each["message"] + each["fix"] for each in failed)
    return found


def having(status, found):
    return {subject for subject, each in found.items() if each["status"] == status}


def test_a_new_machine_is_told_what_is_not_downloaded_and_is_left_as_it_was(project, empty_cache):
    said = project.lattice("doctor")
    assert said.status == 0
    assert said.out.count("is not downloaded yet") == 3
    assert "will be made on first use" in said.out
    assert not any(project.folder.iterdir())
    assert not any(each.stat().st_size for each in empty_cache.rglob("*") if each.is_file())


def test_each_wrong_setting_has_its_line(project):
    project.write("lattice.toml", '[models]\nSMALL_EXEK = "local:a/b"\n[memory]\nttl = "soon"')
    said = project.lattice("doctor", "--json")
    assert (said.status, [each["status"] for each in said.lines]) == (1, ["failed", "failed"])
    assert "did you mean `SMALL_EXEC`" in said.lines[0]["message"]


def test_models_are_called_once_and_no_key_is_shown(project, monkeypatch):
    with OpenAI("small") as server:
        monkeypatch.setenv("GOOD", server.key)
        monkeypatch.setenv("BAD", "sk-wrong-0123456789abcdef")
        model = 'model = "openai:small"\nusd_per_mtok = [100, 100]\nbase_url ='
        found = examine(
            project,
            f'[models.SMALL_EXEC]\n{model} "{server.url}"\napi_key_env = "GOOD"\n'
            f'[models.MEDIUM_PLAN]\n{model} "{server.url}"\napi_key_env = "BAD"\n'
            f'[models.LARGE_JUDGE]\n{model} "http://127.0.0.1:{free_port()}/v1"',
        )
    assert having("failed", found) == {"models.MEDIUM_PLAN", "models.LARGE_JUDGE"}
    assert (len(server.billed), "for $0.00" in found["models.SMALL_EXEC"]["message"]) == (1, True)
    assert "0123456789" not in json.dumps(found)


def test_a_model_that_only_thinks_is_not_called_well(project):
    with OpenAI("small") as server:
        server.key, server.answer = None, Answer("", "length", reasoning=16)
        model = f'model = "openai:small"\nusd_per_mtok = [1, 1]\nbase_url = "{server.url}"'
        found = examine(project, f"[models.SMALL_EXEC]\n{model}")["models.SMALL_EXEC"]
    assert (found["status"], "thinking" in found["message"]) == ("warning", True)


def test_every_tool_is_tried_and_none_acts(project, smtp, silent):
    project.write("acts.py", "def pay() -> None:\n    open('paid', 'w')")
    project.write("vendors.csv", "iban,name\nDE1,Acme\n")
    with closing(sqlite3.connect(project.folder / "erp.db")) as erp:
        erp.execute("CREATE TABLE paid (n)")
    clock = json.dumps([sys.executable, "-m", "mcp_server_time"])
    found = examine(
        project,
        f"""
[tools]
pay = "acts:pay"
bad_python = "acts:absent"
post = {{ http = "POST http://127.0.0.1:{silent.getsockname()[1]}/pay" }}
bad_host = {{ http = "GET http://127.0.0.1:{free_port()}/" }}
bad_variable = {{ http = "GET http://127.0.0.1:{silent.getsockname()[1]}/?key=${{UNSET}}" }}
vendor = {{ table = "vendors.csv", keys = ["iban"] }}
bad_column = {{ table = "vendors.csv", keys = ["vat_number"] }}
book = {{ sql = "INSERT INTO paid SELECT :n WHERE 1 IN :all", url = "sqlite:///erp.db" }}
bad_table = {{ sql = "SELECT * FROM payd", url = "sqlite:///erp.db" }}
bad_file = {{ sql = "SELECT 1", url = "sqlite:///absent.db" }}
[tools.mail]
{smtp.settings()}
[tools.bad_login]
{smtp.settings().replace("MAIL_PASSWORD", "LATTICE_CACHE")}
[mcp]
clock = {{ command = {clock} }}
bad_command = {{ command = ["./absent"] }}
""",
    )
    tried = {each for each in found if each.startswith(("tools.", "mcp."))}
    assert len(tried) == 14
    assert having("failed", found) == {each for each in tried if ".bad_" in each}
    assert "accepts its statement" in found["tools.book"]["message"]
    with closing(sqlite3.connect(project.folder / "erp.db")) as erp, silent.accept()[0] as probe:
        assert (erp.execute("SELECT * FROM paid").fetchall(), probe.recv(1)) == ([], b"")
    assert not (smtp.sent or {"paid", "absent.db"} & {x.name for x in project.folder.iterdir()})


def test_triggers_are_tried_and_start_nothing(project, mailbox, silent):
    project.workflow(FLOW)
    project.write("broken.yaml", "lattice: 1\nname: broken\nnodes: {a: {op: NOPE}}")
    project.write("inbox/a.csv", "n\n1\n")
    stalled = mailbox.settings().replace(str(mailbox.server.port), str(silent.getsockname()[1]))
    sources = {
        "files": 'folder = "inbox"',
        "mail": mailbox.settings(),
        "daily": 'cron = "0 9 * * *"\ntimezone = "Europe/Berlin"',
        "bad_folder": 'folder = "absent"',
        "bad_mail_folder": mailbox.settings().replace("INBOX", "Absent"),
        "bad_server": stalled,
        "bad_secret": 'webhook = "UNSET"',
    }
    config = "".join(f'[triggers.{n}]\nworkflow = "flow.yaml"\n{x}\n' for n, x in sources.items())
    config += '[triggers.other]\nworkflow = "broken.yaml"\ncron = "0 9 * * *"'
    found = examine(project, config, "--timeout", 4)
    wrong = {f"triggers.{name}" for name in sources if name.startswith("bad_")}
    assert having("failed", found) == {*wrong, "triggers.other.workflow"}
    assert found["triggers.daily"]["message"].endswith("09:00")
    assert "within 4 s" in found["triggers.bad_server"]["message"]
    assert not (project.folder / ".lattice").exists()


def test_a_notification_is_sent_only_when_asked_for(project, mail_servers, authority):
    (server := mail_servers.Smtp(authority, tls=None, requires_login=False)).start()
    config = f"""
        notify.smtp = "mailto://127.0.0.1:{server.port}?from=lattice@example.com"
        people.lead.notify = "lead@example.com"
        people.clerk.notify = "nonsense://"
    """
    try:
        project.write("lattice.toml", config)
        assert project.lattice("people", "token", "lead").status == 0
        found = examine(project, config)
        assert (having("failed", found), server.sent) == ({"notify.clerk"}, [])
        assert found["people"]["message"].endswith("cannot sign in: clerk")
        examine(project, config, "--notify", "lead")
        assert [each.recipients for each in server.sent] == [["lead@example.com"]]
    finally:
        server.stop()


def test_an_old_journal_is_not_upgraded_and_a_damaged_one_fails(project):
    path = project.write(".lattice/journal.db", "")
    with closing(sqlite3.connect(path)) as old:
        old.executescript("PRAGMA application_id = 0x4c415454; PRAGMA user_version = 4")
    before = path.read_bytes()
    assert "format 4, which its next use upgrades" in examine(project, "")["journal"]["message"]
    assert path.read_bytes() == before
    path.write_text("not a database, but long enough to be read as one " * 9)
    assert having("failed", examine(project, "")) == {"journal"}


def test_a_journal_that_holds_its_calls_is_not_called_well(project):
    project.workflow(FLOW)
    project.lattice("run", "flow.yaml", "--input", "{}")
    project.lattice("backup", "b.db")
    assert examine(project, "")["journal"]["status"] == "ok"
    (project.folder / "b.db").replace(project.folder / ".lattice/journal.db")
    assert "restore --release" in examine(project, "")["journal"]["fix"]


@pytest.mark.cluster
def test_servers_are_tried_and_left_empty(project, database_url, tmp_path, monkeypatch):  # noqa: F811
    ask(database_url, "CREATE TABLE public.paid (n integer)")
    monkeypatch.setenv("DATABASE", database_url)
    with redis_server(tmp_path) as redis:
        config = f"""
            journal.url_env = "DATABASE"
            memory.redis = "{redis}"
            cluster.address = "127.0.0.1:{free_port()}"
            tools.book = {{ sql = "INSERT INTO public.paid VALUES (:n)", url_env = "DATABASE" }}
            tools.typo = {{ sql = "UPDATE public.paid SET m = :n", url_env = "DATABASE" }}
        """
        found = examine(project, config)
        assert having("failed", found) == {"cluster", "tools.typo"}
        assert {"journal", "memory.redis", "tools.book"} <= having("ok", found)
        found = examine(project, config.replace(PASSWORD, "wrong-password"))
    assert "memory.redis" in having("failed", found)
    assert "wrong-password" not in json.dumps(found)
    made = "SELECT count(*) FROM pg_namespace WHERE nspname = 'lattice'"
    assert ask(database_url, f"SELECT ({made}), count(*) FROM public.paid") == [(0, 0)]
