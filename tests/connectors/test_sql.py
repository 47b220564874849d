import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import psycopg
import pytest
import sqlalchemy

from lattice.lir.schema import type_of
from tests.connectors.support import all_that_is_kept, calling, run
from tests.journal.postgres import database_url, postgres  # noqa: F401

BILLS = """CREATE TABLE bills (
    number text PRIMARY KEY, amount numeric(24, 2) CHECK (amount > 0), due date, is_paid boolean
)"""
POST = "INSERT INTO bills (number, amount, due) VALUES (:number, :amount, :due)"
TYPES = (
    'arguments.properties = { amount.type = "number", due = { type = "string", format = "date" } }'
)
BILL = {"number": "0042", "amount": 19.99, "due": "2027-03-01"}
AWKWARD = ["'); DROP TABLE bills; --", ":amount", "%s %(x)s ?", "\\' OR 1=1", "Zoë\n{{ 1 }}"]

on_postgres = pytest.mark.parametrize(
    "database", [pytest.param("postgresql", marks=pytest.mark.cluster)], indirect=True
)


@dataclass
class Database:
    project: object
    url: str

    def ask(self, statement):
        is_file = self.url.startswith("sqlite")
        opened = sqlite3.connect("erp.db") if is_file else psycopg.connect(self.url)
        with closing(opened) as connection:
            cursor = connection.execute(statement)
            rows = cursor.fetchall() if cursor.description else None
            connection.commit()
        return rows

    def count(self):
        return self.ask("SELECT count(*) FROM bills")[0][0]

    def tool(self, statement, settings="", given=()):
        text = f'[tools.t]\nurl_env = "ERP"\nsql = {json.dumps(statement)}\n{settings}'
        self.project.write("lattice.toml", text)
        calling(self.project, "t", **{name: type_of(given[name]) for name in given})

    def call(self, statement, given=None, settings=""):
        self.tool(statement, settings, given or {})
        return run(self.project, given)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.cluster)])
def database(request, project, monkeypatch):
    is_file = request.param == "sqlite"
    url = "sqlite:///erp.db" if is_file else request.getfixturevalue("database_url")
    monkeypatch.setenv("ERP", url)
    made = Database(project, url)
    made.ask(BILLS)
    return made


def test_a_row_is_written_and_read_with_its_types(database):
    assert database.call(POST, BILL, TYPES)["output"] == {"rows": [], "count": 1}
    paid = "WITH x AS (SELECT 1) UPDATE bills SET is_paid = :paid WHERE due < :day AND amount = :a"
    assert database.call(paid, {"paid": True, "day": "2027-03-02", "a": 19.99})["output"]["count"]
    found = database.call(
        "SELECT *, '12:30 :x 5%;' AS note -- :why;\n FROM bills WHERE number IN :numbers;",
        {"numbers": ["0042", "42"]},
        'result.properties = { is_paid.type = "boolean" }',
    )
    assert found["output"]["rows"] == [BILL | {"is_paid": True, "note": "12:30 :x 5%;"}]


def test_text_stays_text(project, database):
    database.tool(
        "INSERT INTO bills (number) VALUES (:number) RETURNING number", "", {"number": ""}
    )
    project.write("rows.jsonl", "\n".join(json.dumps({"number": each}) for each in AWKWARD))
    runs = project.lattice("run", "flow.yaml", "--input", "rows.jsonl", "--json").lines
    assert [each["output"]["rows"][0]["number"] for each in runs] == AWKWARD
    assert database.count() == len(AWKWARD)


def test_a_long_decimal_is_exact_or_refused(project, database):
    long = "12345678901234567.89"
    column = f"'{long}'" if database.url.startswith("sqlite") else long
    project.write(
        "lattice.toml",
        f"""
        tools.post = {{ url_env = "ERP", sql = "INSERT INTO bills VALUES ('1', :n, NULL, NULL)" }}
        [tools.read]
        url_env = "ERP"
        sql = "SELECT {column} AS n"
        result.properties.n.type = "number"
        """,
    )
    project.workflow("""
        nodes:
          read: {op: TOOL_CALL, tool: read, out: $vars.r}
          post: {op: TOOL_CALL, tool: post, after: read, args: {n: "$vars.r.rows[0].n ?? 0"}}
        output: {}
    """)
    ended = run(project)
    if database.url.startswith("sqlite"):
        assert "would round `n`" in ended["error"]
    else:
        assert str(database.ask("SELECT amount FROM bills")[0][0]) == long


@pytest.mark.parametrize(
    ("given", "settings", "code"),
    [
        (BILL | {"amount": -1}, "", "rejected"),
        (BILL, 'result.properties = { due.type = "boolean" }', "invalid_result"),
    ],
)
def test_a_write_that_rolled_back_is_not_in_doubt(database, given, settings, code):
    ended = database.call(POST + " RETURNING due", given, settings)
    assert (ended["status"], ended["error_code"], database.count()) == ("failed", code, 0)


def test_a_commit_that_is_refused_is_not_in_doubt(database):
    database.ask("CREATE TABLE lines (bill text REFERENCES bills DEFERRABLE INITIALLY DEFERRED)")
    ended = database.call("INSERT INTO lines VALUES (:bill)", {"bill": "7"})
    assert (ended["status"], ended["error_code"]) == ("failed", "rejected")


@on_postgres
@pytest.mark.parametrize(("when", "status"), [("", "failed"), ("INITIALLY DEFERRED", "in_doubt")])
def test_a_lost_connection_is_in_doubt_only_during_the_commit(database, when, status):
    database.ask(f"""
        CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER t AFTER INSERT ON bills {when}
            FOR EACH ROW EXECUTE FUNCTION hang_up()""")
    assert database.call(POST, BILL)["status"] == status


@on_postgres
@pytest.mark.parametrize("statement", ["SELECT sneak()", "SELECT nextval('numbers')"])
def test_a_read_cannot_write(database, statement):
    database.ask("""
        CREATE SEQUENCE numbers;
        CREATE FUNCTION sneak() RETURNS text LANGUAGE sql AS
            $$ INSERT INTO bills (number) VALUES ('x') RETURNING number $$""")
    assert database.call(statement)["error_code"] == "rejected"
    assert database.count() == 0
    assert database.call(statement, settings='effect = "once"')["status"] == "completed"


@on_postgres
def test_postgresql_s_own_types_come_back_as_json(database):
    statement = """SELECT :day::date + 1 AS day, :at AS at, :doc::jsonb AS doc, ARRAY[1.10] AS xs,
        1.50 AS price, $$ :no; $$ AS text"""
    given = {"day": "2027-02-28", "at": "2027-01-02T10:00:00Z", "doc": {"a": [0.1]}}
    types = 'arguments.properties.at.format = "date-time"\nresult.properties.price.type = "string"'
    (row,) = database.call(statement, given, types)["output"]["rows"]
    assert row == given | {"day": "2027-03-01", "xs": [1.1], "price": "1.50", "text": " :no; "}


COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.mark.parametrize(
    ("statement", "settings", "code"),
    [
        ("SELECT i FROM n", "max_rows = 5", "too_large"),
        ("SELECT i FROM n", "max_bytes = 50", "too_large"),
        ("SELECT max(i) FROM n", "timeout = 0.1", "timeout"),
        ("INSERT INTO bills (number) SELECT max(i) FROM n", "timeout = 0.1", "timeout"),
    ],
)
def test_an_endless_statement_is_stopped(database, statement, settings, code):
    ended = database.call(COUNTING + statement, settings=settings)
    assert (ended["status"], ended["error_code"]) == ("failed", code)


def test_a_write_is_not_repeated_after_the_tool_is_renamed_and_edited(project, database):
    project.write("rows.csv", "amount\n5\n")
    for name, statement in ("t", "INSERT INTO bills"), ("post", 'insert  into "bills"'):
        statement += " (number, amount) VALUES (CAST(random() AS text), :amount)"
        project.write("lattice.toml", f"[tools.{name}]\nurl_env = 'ERP'\nsql = '{statement}'")
        calling(project, name, amount="number")
        assert project.lattice("run", "flow.yaml", "--input", "rows.csv").status == 0
    assert database.count() == 1


def test_a_dry_run_reads_and_lists_the_write_that_a_policy_would_allow(project, database):
    project.write(
        "lattice.toml",
        f"""
        tools.total = {{ url_env = "ERP", sql = "SELECT count(*) + 7 AS n FROM bills" }}
        tools.post = {{ url_env = "ERP", sql = "WITH x AS (SELECT 1) {POST}" }}
        policies = [{{ name = "small", tool = "post", require = "$args.number != '13'" }}]
        """,
    )
    flow = """
        nodes:
          read: {op: TOOL_CALL, tool: total, out: $vars.total}
          post:
            op: TOOL_CALL
            tool: post
            after: read
            args: {number: "%s", amount: "$vars.total.rows[0].n ?? 0", due: null}
        output: {}
    """
    project.workflow(flow % 13)
    assert "small" in project.lattice("check", "flow.yaml").out
    project.workflow(flow % 14)
    said = project.lattice("run", "flow.yaml", "--dry-run", "--json")
    assert '"amount":7' in said.out.replace(" ", "")
    assert database.count() == 0


@on_postgres
def test_a_wrong_login_stops_the_run_and_shows_no_password(project, database, monkeypatch):
    wrong = sqlalchemy.make_url(database.url).set(username="nobody", password="p@ss/w0rd-77")
    database.tool(POST, given=BILL)
    spelt = wrong.render_as_string(hide_password=False)
    for url in spelt, spelt.replace("%40", "@").replace("%2F", "/"), "p@ss/w0rd-77":
        monkeypatch.setenv("ERP", url)
        said = project.lattice("run", "flow.yaml", "--input", json.dumps(BILL))
        assert "the tool `t`" in said.err
        assert "w0rd" not in said.out + said.err + all_that_is_kept(project)
    assert "failed" not in {each["status"] for each in project.lattice("runs", "--json").lines}


def test_a_missing_database_is_not_created(project):
    project.write("lattice.toml", 'tools.t = { url = "sqlite:///typo.db", sql = "SELECT 1" }')
    calling(project, "t")
    assert "unable to open" in project.lattice("run", "flow.yaml").err
    assert not (project.folder / "typo.db").exists()


@pytest.mark.parametrize(
    ("statement", "settings", "words"),
    [
        ("SELECT 1; DELETE FROM bills", "", "several statements"),
        ("SELECT * FROM bills WHERE number = '{{ $in.n }}'", "", "ever pasted"),
        ("SELECT * FROM bills WHERE number = ':n'", "", "no quotes"),
        ("COMMIT", "", "must read or change rows"),
        ("WITH x AS (DELETE FROM b RETURNING n) SELECT 1", 'effect = "read"', "cannot be `read`"),
        ("SELECT :amount", "arguments.properties.amonut = {}", "did you mean `amount`"),
    ],
)
def test_a_wrong_statement_is_refused_by_check(project, statement, settings, words):
    Database(project, "").tool(statement, settings)
    assert words in project.lattice("check", "flow.yaml").err
