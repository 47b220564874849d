"""`lattice copy-journal`."""

import sqlite3
from contextlib import closing

import pytest

from lattice import Runtime, ScopedMemory
from lattice.contracts.arrivals import ArrivalRecord, Payload
from lattice.contracts.ledger import KnownTool
from lattice.contracts.routers import DecisionRecord
from lattice.contracts.runs import RunFilter
from lattice.lir.errors import JournalError
from lattice.runtime.storage.journal_setup import open_journal
from tests.durability.fixtures.make import DUMPS, tools
from tests.journal.postgres import PASSWORD, ask
from tests.journal.records import add_batch, add_call, add_run, calls, event, request
from tests.journal.test_originals import SCAN

pytestmark = pytest.mark.cluster

LARGE = [f"{n}\0\t\\ " * 300 for n in range(20)]


@pytest.fixture
def place(database_url, project, monkeypatch):
    monkeypatch.setenv("SHOP_DATABASE", database_url)
    project.write("lattice.toml", '[journal]\nurl_env = "SHOP_DATABASE"')
    return database_url


@pytest.fixture
def path(project):
    (project.folder / ".lattice").mkdir()
    return project.folder / ".lattice/journal.db"


def fill(journal):
    journal.put_program("program", {"name": "é"})
    add_run(journal, "a", "waiting", [{"v": LARGE}], input=LARGE[:9], key="k\0\1")
    add_run(journal, "b", "completed", [{"v": LARGE}], max_nanos=10**18)
    add_run(journal, "killed")
    journal.requests.add(request("q", deadline=1_700_000_000.123456))
    add_call(journal, b"k\0", state="in_doubt", result=7)
    journal.ledger.add_tool(KnownTool("pay", "python:shop:pay", "", b"\0salt"))
    add_batch(journal, "batch_1", ["b", None], max_nanos=10)
    journal.originals.add("batch_1", 0, [SCAN])
    journal.triggers.record(ArrivalRecord("t", "k", 1.5, "é", "waiting"), Payload("a", b"\0"))
    journal.triggers.mark("t", "m", "k")
    journal.triggers.claim("t")
    journal.triggers.advance("t", {"uid": 7})
    journal.batches.spend("batch_1", 7, 3, within_caps=True)
    for name in "xyz":
        journal.routers.add(DecisionRecord(name, "r", 1.0, "agent", b"\0\xff", {"agent": 0.5}))
    for name in "xy":
        journal.routers.reward(name, 0.1)
    journal.routers.put_snapshot("r", 1, b"\0snapshot")


def contents(journal):
    runs = list(journal.runs.latest(None))
    return [
        *(runs, [list(journal.runs.events(run.run_id)) for run in runs]),
        *(journal.runs.search(RunFilter(text="flow"), 9), journal.get_program("program")),
        *(list(journal.requests.open()), calls(journal, b"k\0"), journal.ledger.tools()),
        *(journal.batches.get("batch_1"), list(journal.batches.rows("batch_1"))),
        *(journal.batches.spent("batch_1"), journal.routers.snapshot("r", 0)),
        journal.routers.rewards("r", 0),
        *(journal.triggers.state("t"), journal.triggers.latest("t", 9)),
        *(journal.triggers.payload("t", "k"), journal.triggers.marks("t")),
        [(x, journal.originals.content(x.content_hash)) for x in journal.originals.of_run("b")],
    ]


async def test_everything_is_copied_once_and_can_be_added_to(project, path, place, connect):
    with closing(open_journal(path)) as source:
        fill(source)
        expected = contents(source)
    async with ScopedMemory("s", journal=path, embedder="words") as memory:
        await memory.set("old", 1)
    said = project.lattice("copy-journal")
    assert "Copied 3 runs (2 unfinished), 1 batch (1 with rows to start), 1 key" in said.out
    assert PASSWORD not in said.out + said.err
    with closing(open_journal(path)) as source:
        assert source.runs.get("a")
        with pytest.raises(JournalError, match="would repeat calls"):
            source.runs.claim("a")
    again = project.lattice("copy-journal")
    assert (again.status, "copied here before" in again.err) == (2, True)
    journal = connect(with_outbox=True)
    assert contents(journal) == expected
    assert [each.target for each in journal.outbox.take(9, 9)] == ["a", "killed", "batch_1"]

    assert journal.runs.claim("a")
    journal.runs.save(journal.runs.get("a"), [event("a", 1, {"v": [*LARGE, "more" * 300]})])
    assert list(journal.runs.events("a"))[1].data == {"v": [*LARGE, "more" * 300]}
    add_batch(journal, "batch_2", [add_run(journal, "new").run_id])
    journal.requests.add(request("newer"))
    assert len(list(journal.requests.open())) == 2
    assert not journal.batches.spend("batch_1", 4, 0, within_caps=True)
    assert journal.routers.reward("z", 0.2)
    assert [each.number for each in journal.routers.rewards("r", 0)] == [2, 3]
    async with ScopedMemory("s", journal=place, embedder="words") as memory:
        await memory.set("new", 2)
        assert (await memory.get("old"), await memory.get("new")) == (1, 2)


async def test_the_oldest_format_is_finished_there_with_nothing_paid_again(project, path, place):
    with closing(sqlite3.connect(path)) as old:
        old.executescript(DUMPS[0].read_text())
    assert project.lattice("copy-journal", "--json").line["unfinished_runs"] == 3
    path.unlink()
    payments = []
    async with Runtime(tools=tools(payments), journal=place) as runtime:
        (asked,) = await runtime.inbox()
        await runtime.answer(asked, {"approved": True})
        runs = await runtime.resume_all()
        assert [run.status for run in runs] == ["in_doubt", *["completed"] * 4]
        assert (await runtime.resolve(runs[0], done="found")).output == ["found"]
    assert payments == ["large 500", *(f"row{n} 10" for n in range(2, 6))]


def test_a_copy_that_is_refused_or_fails_leaves_nothing(project, path, place, journal):
    def refusal():
        said = project.lattice("copy-journal")
        assert (said.status, ask(place, "SELECT count(*) FROM runs")) == (2, [(0,)])
        return said.err

    assert "no journal to copy" in refusal()
    with closing(open_journal(path)) as source:
        fill(source)
        assert "another process is running" in refusal()
    ask(place, "ALTER TABLE routers ADD CONSTRAINT full_up CHECK (false)")
    assert "full_up" in refusal()
    ask(place, "ALTER TABLE routers DROP CONSTRAINT full_up")
    add_call(journal, b"theirs")
    assert "already holds" in refusal()
    project.write("lattice.toml", "")
    assert "add [journal]" in refusal()
