"""`lattice forget`, on both databases."""

import asyncio
import json
import re
import shutil
import signal
import zlib
from contextlib import closing, suppress

import pytest
import redis

from lattice import Runtime, ScopedMemory, Workflow
from lattice.contracts.arrivals import ArrivalRecord, Payload
from lattice.contracts.originals import Original
from lattice.contracts.routers import DecisionRecord
from lattice.contracts.runs import RunFilter
from lattice.heads.disk_cache import DiskCache
from lattice.runtime.storage.journal_setup import open_journal
from lattice.testing import ScriptedModel
from tests.cli.conftest import shop  # noqa: F401
from tests.journal.postgres import ask
from tests.journal.test_backups import approve, place, run  # noqa: F401
from tests.memory.support import redis_server

NAME, STREET = "Quillfeather", "Marzipanweg"
"""The street is never asked for, and must go with the name."""
ROWS = f"Order ID,Amount,Note\n001,10,{NAME} of {STREET} {'x' * 2000}\n002,20,{NAME}s Ltd\n"
TRACE = re.compile(f"{NAME}(?!s)|{STREET}".encode(), re.IGNORECASE)

ERASED = """arrival_payloads arrivals batch_rows batches decisions destinations events key_results
    memory memory_scopes originals pieces programs requests row_originals runs search_terms signals
    triggers"""
WITH_NO_TEXT = """access_tokens backups claims deliveries format holds indexed_runs leases ledger
    ledger_state ledger_tools notices outbox paces piece_uses reported_triggers routers run_tallies
    spending sqlite_sequence tallies tool_keys trigger_marks turns unsettled_calls"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LATTICE_CACHE", str(tmp_path / ".cache"))
    return tmp_path / ".cache"


def tables_of(journal):
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'search_terms_%'"
    if journal.is_shared:
        sql = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'lattice'"
    return {name for (name,) in journal.tables.query(sql)}


def traces(place):  # noqa: F811
    """The tables whose values have the customer, compressed or not, and the files that do."""
    found = set()
    with closing(open_journal(place)) as journal:
        for table in tables_of(journal):
            for row in journal.tables.query(f"SELECT * FROM {table}"):
                for value in row:
                    with suppress(zlib.error, TypeError):
                        value = zlib.decompress(value)
                    found.update([table] * bool(TRACE.search(ascii(value).encode())))
    if isinstance(place, str):
        ask(place, "CHECKPOINT")
        sql = """SELECT relname::text, pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
            WHERE relnamespace IN ('lattice'::regnamespace, 'pg_toast'::regnamespace)
            AND relname != 'pg_toast_2619'"""
        files = ask(place, sql)
    else:
        files = [(x.name, x.read_bytes()) for x in place.parent.rglob("*") if x.is_file()]
    return found | {f"file {name}" for name, content in files if TRACE.search(content)}


def forget(project, *flags):
    return project.lattice("forget", NAME.upper(), "--json", *flags)


def edit(project, old, new):
    project.write("flow.yaml", "\n".join(project.read_lines("flow.yaml")).replace(old, new))


async def with_examples(project):
    """Run another customer's ticket with a prompt that has this one as an example."""
    rows = [(f"{NAME} of {STREET} wants money back", "refund"), ("It is broken", "fault")]
    lines = [json.dumps({"input": text, "expected": label}) for text, label in rows]
    project.write("examples.jsonl", "\n".join([*lines, lines[1].replace("broken", "bent")]))
    workflow = project.workflow(
        """
        input: {type: object, required: [text], properties: {text: {type: string}}}
        nodes:
          sort:
            op: LLM_CLASSIFY
            input: $in.text
            labels: [refund, fault]
            examples: examples.jsonl
            out: $vars.label
        output: $vars.label
        """,
        "sort",
    )
    async with Runtime(models=ScriptedModel({"sort": "fault"})) as runtime:
        return await runtime.run(workflow, {"text": "The lid is cracked"})


def fill_the_rest(journal, first):
    text = f"{NAME} of {STREET}"
    journal.originals.add(first["batch_id"], 0, [Original("a.pdf", text.encode(), STREET, [])])
    journal.routers.add(DecisionRecord(f"{first['run_id']}/a", "r", 1.0, "a", STREET.encode(), {}))
    started = ArrivalRecord("t", "1", 1.0, STREET, "started", first["run_id"])
    journal.triggers.record(started)
    held = ArrivalRecord("t", "2", 1.0, "scan", "unreadable")
    journal.triggers.record(held, Payload("scan.xyz", text.encode()))
    journal.triggers.fail("t", text, 1.0)
    journal.tables.write("INSERT INTO destinations (name, last_error) VALUES ('d', ?)", text)
    assert journal.runs.search(RunFilter(text=NAME), 9).items


def test_no_table_is_overlooked(journal):
    assert tables_of(journal) <= {*ERASED.split(), *WITH_NO_TEXT.split()}


def test_a_customer_is_gone_from_every_table_and_file(project, place, cache):  # noqa: F811
    edit(project, "tool: refund", "tool: refund\n    key: $in.order_id")
    edit(project, "Refund {{", "Refund {{ $in.order_id }} with {{")
    first, other = run(project, project.write("rows.csv", ROWS))
    run(project, project.write(f"{NAME}.csv", "Order ID,Amount\n009,1\n"))
    run(project, json.dumps({"order_id": f"{NAME} {'y' * 2000} {STREET}", "amount": 1}))
    (waiting,) = run(project, json.dumps({"order_id": NAME, "amount": 500}))
    project.lattice("signal", "reply", "--key", NAME, f'"{STREET}"')
    sorted_ = asyncio.run(with_examples(project))

    async def remember():
        async with ScopedMemory(journal=place, embedder="words") as memory:
            await memory.scope(f"customers/{NAME}").set("street", STREET)
            await memory.set("kept", f"{NAME}s Ltd")

    asyncio.run(remember())
    for name in ("documents", "heads", "prefixes"):
        project.write(cache / name / "file", NAME)
    DiskCache(None).write_note("embedder", ["model.onnx"])
    with closing(open_journal(place)) as reader:  # It keeps SQLite's log alive, as a server does.
        fill_the_rest(reader, first)
        before = traces(place)
        assert before > set(ERASED.split())

        shown = forget(project).line
        assert (shown["is_erased"], shown["counts"]["runs"]) == (False, 4)
        assert f"{waiting['run_id']} is waiting" in shown["unfinished"]
        assert "--cancel" in forget(project, "--yes").err
        assert traces(place) >= set(ERASED.split())

        said = forget(project, "--yes", "--cancel")
        assert (said.status, said.line["counts"]) == (0, shown["counts"])
        assert traces(place) == set()
        (found,) = reader.runs.search(RunFilter(text=NAME), 9).items
        assert found.run_id == other["run_id"]
    assert list(cache.rglob("file")) == []
    assert DiskCache(None).read_note("embedder") == ["model.onnx"]  # So it needs no network.
    assert ["It is b" in each for each in project.read_lines("examples.jsonl")] == [True, True]
    assert forget(project).line["counts"] == {}
    assert "paid 002" in project.lattice("show", other["run_id"]).out
    kept = project.lattice("show", sorted_.run_id, "--json").out
    assert all(each in kept for each in ("lid is cracked", "It is bent", "[forgotten]"))
    assert "forgotten" in project.lattice("show", first["run_id"]).out
    assert "erased" in project.lattice("fork", first["run_id"], "--at", "pay").err
    assert project.lattice("backup", "b.db").status == 0  # Every checksum holds.
    assert project.lattice("resume", "--failed").status == 0
    assert len(project.read_lines("paid.txt")) == 4


@pytest.mark.parametrize("key", ["", "key: $in.order_id\n"])
def test_what_was_forgotten_is_not_paid_again(project, place, key):  # noqa: F811
    edit(project, "nodes:", f"{key}nodes:")
    single = json.dumps({"order_id": NAME, "amount": 1})
    run(project, project.write("rows.csv", ROWS))
    run(project, single)
    assert forget(project, "--yes").line["counts"]["runs"] == 2
    assert [each["error_code"] for each in run(project, "rows.csv")] == ["forgotten", None]
    again = run(project, project.write("longer.csv", f"{ROWS}003,45,\n"))
    assert [each["status"] for each in again] == ["repeat", "repeat", "completed"]
    if key:
        run(project, single)
    assert sorted(project.read_lines("paid.txt")) == ["001", "002", "003", NAME]


def test_what_an_arrival_named_after_them_started_is_erased(project, place):  # noqa: F811
    (single,) = run(project, json.dumps({"order_id": STREET, "amount": 1}))
    (row,) = run(project, project.write("rows.csv", f"Order ID,Amount\n{STREET} 2,1\n"))
    (other,) = run(project, json.dumps({"order_id": "kept", "amount": 1}))
    with closing(open_journal(place)) as journal:
        for each in (
            ArrivalRecord("t", "1", 1.0, f"From {NAME}", "started", single["run_id"]),
            ArrivalRecord("t", "2", 1.0, f"{NAME}/rows.csv", "started", None, row["batch_id"]),
            ArrivalRecord("t", "3", 1.0, f"From {NAME}s Ltd", "started", other["run_id"]),
        ):
            journal.triggers.record(each)
    assert forget(project, "--yes").line["counts"]["runs"] == 2
    assert traces(place) == set()
    assert "paid kept" in project.lattice("show", other["run_id"]).out


@pytest.mark.parametrize("place", ["sqlite"], indirect=True)
class TestOnOneMachine:
    def test_a_person_is_always_asked(self, project, place, cache, monkeypatch):  # noqa: F811
        def forget_by_typing(answer):
            monkeypatch.setattr("lattice.cli.forgetting.is_attended", lambda: True)
            monkeypatch.setattr("builtins.input", lambda _: answer() or "y")
            return project.lattice("forget", NAME).status

        run(project, json.dumps({"order_id": NAME, "amount": 1}))
        assert forget_by_typing(lambda: signal.raise_signal(signal.SIGINT)) == 130
        assert "runs" in traces(place)
        project.lattice("prune", "--older-than", "0s")
        cached = project.write(cache / "documents/file", NAME)
        assert (forget_by_typing(lambda: "n"), cached.exists()) == (0, True)
        assert (forget_by_typing(lambda: "y"), cached.exists()) == (0, False)

    def test_a_call_in_doubt_stays_in_doubt(self, project, place):  # noqa: F811
        rows = f"Order ID,Amount\n{NAME},13\n"
        run(project, project.write("rows.csv", rows))
        assert forget(project, "--yes", "--cancel").status == 0
        assert traces(place) == set()
        first, _ = run(project, project.write("rows.csv", f"{rows}002,1\n"))
        assert (first["status"], project.read_lines("paid.txt")) == ("in_doubt", [NAME, "002"])

    def test_a_row_that_has_not_begun_never_does(self, project, place):  # noqa: F811
        batch_id = run(project, project.write("rows.csv", ROWS))[0]["batch_id"]
        with closing(open_journal(place)) as journal:
            journal.tables.write("UPDATE batch_rows SET run_id = NULL WHERE number = 0")
        assert "has not begun" in forget(project, "--yes").err
        forget(project, "--yes", "--cancel")
        project.lattice("resume", batch_id)
        assert (traces(place), len(project.read_lines("paid.txt"))) == (set(), 2)

    def test_a_number_is_not_found_in_the_journals_own_figures(self, project, place):  # noqa: F811
        rows = "".join(f"4120{number},1.12\n" for number in range(12))
        run(project, project.write("rows.csv", f"Order ID,Amount\n{rows}12,5\n"))
        assert project.lattice("forget", "12", "--json").line["counts"]["runs"] == 1

    def test_journals_that_were_set_aside_are_erased_too(self, project, place):  # noqa: F811
        run(project, json.dumps({"order_id": NAME, "amount": 500}))
        shutil.copy(place, place.with_suffix(".merged.db"))
        approve(project)
        project.lattice("backup", "b.db")
        project.lattice("restore", "b.db")
        (killed := place.with_name(".lattice-partial-1")).mkdir()
        shutil.copy(place, killed / "unchanged.db")
        assert len([each for each in traces(place) if each.startswith("file")]) == 4
        assert (forget(project, "--yes").status, traces(place)) == (0, set())
        project.lattice("restore", "b.db")
        assert traces(place) == set()

    def test_files_lose_only_the_customers_rows(self, project, place):  # noqa: F811
        step = "{op: LLM_CLASSIFY, examples: a.csv, unlabelled: b.json, instructions: " + NAME + "}"
        project.write("never/run.yaml", f"lattice: 1\nnodes:\n  sort: {step}\n")
        table = f'Text;expected\r\n"Grüße\r\n{NAME}";a\r\nschön;b\r\n'
        (project.folder / "never/a.csv").write_bytes(table.encode("utf-8-sig"))
        project.write("never/b.json", json.dumps([{"input": NAME}, {"input": "kept"}]))
        project.write("taught/teaching.json", "{}")
        project.write("taught/held_out.jsonl", json.dumps({"input": NAME}))
        project.write("taught/export/all.csv", f"Id,Body\n1,kept\n2,{NAME}\n")
        said = forget(project, "--yes")
        assert (said.status, said.line["counts"]) == (1, {"examples": 4})
        assert "run.yaml is a workflow" in said.err
        assert project.read_lines("never/a.csv") == ["Text;expected", "schön;b"]
        assert json.loads("".join(project.read_lines("never/b.json"))) == [{"input": "kept"}]
        assert project.read_lines("taught/held_out.jsonl") == []
        assert project.read_lines("taught/export/all.csv") == ["Id,Body", "1,kept"]

    async def test_a_runtime_forgets_memory_in_redis(self, project, place, tmp_path_factory):  # noqa: F811
        with redis_server(tmp_path_factory.mktemp("redis")) as url:
            settings = "\n".join(project.read_lines("lattice.toml"))
            project.write("lattice.toml", f'{settings}\n[memory]\nredis = "{url}"')
            async with ScopedMemory(redis=url, embedder="words") as memory, Runtime() as runtime:
                await memory.scope(NAME).set("street", STREET)
                await memory.set("kept", 1)
                await memory.set("skill", 1, text=f"pay {NAME}")
                await runtime.run(Workflow.load("flow.yaml"), {"order_id": NAME, "amount": 1})
                assert (await runtime.forget(NAME)).counts == {"runs": 1, "memory": 2}
                assert (await runtime.forget(NAME, erase=True)).is_erased
                assert await memory.keys() == ["kept"]
            with redis.Redis.from_url(url) as client:
                assert not TRACE.search(b" ".join(client.keys()))
