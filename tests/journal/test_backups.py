"""`lattice backup` and `lattice restore`, on both databases."""

import json
import shutil
import sqlite3
import stat
import threading
from contextlib import closing
from pathlib import Path

import pytest

from lattice import Runtime, ScopedMemory, Workflow
from lattice.contracts.access_tokens import TokenRecord
from lattice.runtime.storage.journal_setup import open_journal
from tests.cli.conftest import shop  # noqa: F401
from tests.journal.postgres import ask
from tests.journal.records import add_run
from tests.journal.test_copying import contents, fill

LARGE = '{"order_id": "big", "amount": 500}'


@pytest.fixture
def place(place, shop, monkeypatch):  # noqa: F811
    if not isinstance(place, str):
        return shop.folder / ".lattice/journal.db"
    monkeypatch.setenv("SHOP_DATABASE", place)
    settings = "\n".join(shop.read_lines("lattice.toml"))
    shop.write("lattice.toml", f'{settings}\n[journal]\nurl_env = "SHOP_DATABASE"')
    return place


def lose(place):
    if isinstance(place, str):
        ask(place, "DROP SCHEMA lattice CASCADE")
    else:
        shutil.rmtree(place.parent)


def run(project, given):
    return project.lattice("run", "flow.yaml", "--json", "--input", given).lines


def approve(project):
    request = project.lattice("inbox", "--json").line
    return project.lattice("answer", request["request_id"], "yes", "--json").line


def back_up(project):
    assert project.lattice("backup", "b.db").status == 0


async def test_everything_comes_back(project, place):
    token = TokenRecord("digest", "lead", 1.0)
    with closing(open_journal(place)) as journal:
        fill(journal)
        journal.access_tokens.add(token)
        expected = contents(journal)
    async with ScopedMemory("s", journal=place, embedder="words") as memory:
        await memory.set("old", 1)
    path = Path(project.lattice("backup", project.folder, "--json").line["path"])
    saved = path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    lose(place)
    assert project.lattice("restore", path, "--json").line["runs"] == 3
    with closing(open_journal(place)) as journal:
        for found, wanted in zip(contents(journal), expected, strict=True):
            assert found == wanted
        assert journal.access_tokens.all() == [token]
    async with ScopedMemory("s", journal=place, embedder="words") as memory:
        assert await memory.get("old") == 1
    assert path.read_bytes() == saved
    assert [*project.folder.glob("lattice-*"), *project.folder.rglob("*partial*")] == [path]


async def test_a_runtime_backs_up_and_restores(project, place):
    async with Runtime() as runtime:
        first = await runtime.run(Workflow.load("flow.yaml"), {"order_id": "a", "amount": 1})
        made = await runtime.backup("b.db")
        await runtime.prune(older_than_days=0)
        assert (await runtime.restore(made.path)).held_since is None
        assert ((await runtime.get(first.run_id)).output, made.runs) == (first.output, 1)
        assert not await runtime.release_restore()


def test_a_backup_is_of_one_moment_while_runs_are_written(project, place):
    stop, is_writing = threading.Event(), threading.Event()

    def write():
        with closing(open_journal(place)) as journal:
            for number in range(10**6):
                with journal.transaction():
                    add_run(journal, f"r{number}", "completed", [{"n": number}])
                    journal.access_tokens.add(TokenRecord(f"t{number}", "p", 1.0))
                is_writing.set()
                if stop.wait(0.005):
                    return

    (writer := threading.Thread(target=write)).start()
    try:
        assert is_writing.wait(30)
        back_up(project)
    finally:
        stop.set()
        writer.join()
    with closing(open_journal(project.folder / "b.db")) as copy:
        assert len(copy.access_tokens.all()) == copy.runs.counts()["completed"] > 0


def test_a_whole_journal_keeps_what_happened_after_the_backup(project, place):
    (old,) = run(project, '{"order_id": "old", "amount": 1}')
    run(project, LARGE)
    with closing(open_journal(place)) as journal:
        journal.access_tokens.add(TokenRecord("revoked", "lead", 1.0))
    back_up(project)
    project.lattice("prune", "--older-than", "0s")
    approve(project)
    run(project, "rows.csv")
    with closing(open_journal(place)) as journal:
        journal.access_tokens.remove("revoked")

    said = project.lattice("restore", "b.db", "--json")
    assert (said.status, said.line["runs"], said.line["held_since"]) == (0, 5, None)
    assert "paid old" in project.lattice("show", old["run_id"]).out
    assert project.lattice("inbox", "--json").lines == []
    project.write("more.csv", "Order ID,Amount\n001,10\n004,40\n")
    assert [each["status"] for each in run(project, "more.csv")] == ["repeat", "completed"]
    assert sorted(project.read_lines("paid.txt")) == ["001", "002", "003", "004", "big", "old"]
    with closing(open_journal(place)) as journal:
        assert journal.access_tokens.all() == []
    with closing(open_journal(project.folder / said.line["replaced"])) as replaced:
        assert replaced.runs.counts() == {"completed": 4}


def test_a_run_that_was_paid_and_pruned_since_is_held_alone(project, place):
    run(project, LARGE)
    back_up(project)
    approve(project)
    project.lattice("prune", "--older-than", "0s")
    assert project.lattice("restore", "b.db").status == 3
    assert approve(project)["status"] == "in_doubt"
    run(project, '{"order_id": "new", "amount": 1}')
    assert project.read_lines("paid.txt") == ["big", "new"]


@pytest.mark.parametrize("effect", ["once", "idempotent"])
def test_what_a_lost_journal_did_is_in_doubt_and_not_done_again(project, place, effect):
    settings = "\n".join(project.read_lines("lattice.toml"))
    project.write("lattice.toml", settings.replace('refund" }', f'refund", effect = "{effect}" }}'))
    run(project, LARGE)
    back_up(project)
    approve(project)
    project.write("first.csv", "Order ID,Amount\n001,10\n")
    run(project, "first.csv")
    lose(place)
    project.lattice("run", "flow.yaml", "--input", "{}")  # An empty journal knows nothing either.

    said = project.lattice("restore", "b.db")
    assert (said.status, "--release" in said.err) == (3, True)
    one, two, three = run(project, "rows.csv")
    assert {one["status"], two["status"], three["status"]} == {"in_doubt"}
    assert "was restored" in one["error"]
    project.lattice("resolve", one["run_id"], "--done", '"paid 001"')
    project.lattice("resolve", two["run_id"], "--retry")
    assert project.read_lines("paid.txt") == ["big", "001", "002"]
    # An idempotent call is sent with the key that it had the first time.
    assert approve(project)["status"] == ("in_doubt" if effect == "once" else "completed")

    assert project.lattice("restore", "--release").status == 0
    project.write("more.csv", "Order ID,Amount\n001,10\n002,20\n004,40\n")
    assert [each["status"] for each in run(project, "more.csv")] == [*["repeat"] * 2, "completed"]


@pytest.mark.parametrize(("flags", "held"), [((), 2), (("--all",), 0)])
def test_a_release_keeps_holding_what_may_have_been_finished_since(project, place, flags, held):
    run(project, LARGE)
    back_up(project)
    lose(place)
    project.lattice("restore", "b.db")
    run(project, project.write("late.csv", "Order ID,Amount\nlate,500\n"))
    for _ in range(2):
        assert project.lattice("restore", "--release", "--json", *flags).line["still_held"] == held
    for request in project.lattice("inbox", "--json").lines:
        project.lattice("answer", request["request_id"], "yes")
    run(project, '{"order_id": "new", "amount": 1}')
    assert project.read_lines("paid.txt") == (["new"] if held else ["big", "late", "new"])


async def test_a_large_run_that_waits_goes_on_after_its_runtime_restores(project, place):
    steps = "".join(f"  s{n}: {{op: PACK, value: {n}, after: s{n - 1}}}\n" for n in range(1, 60))
    workflow = project.workflow(
        f"input: {{type: object}}\nnodes:\n  s0: {{op: PACK, value: 0}}\n{steps}"
        "  ask: {op: HUMAN, ask: Go on, after: s59}\noutput: 1",
        "long",
    )
    async with Runtime() as runtime:
        await runtime.run(workflow, {})
        await runtime.restore((await runtime.backup("b.db")).path)
        (request,) = await runtime.inbox()
        assert (await runtime.answer(request.request_id, {"approved": True})).output == 1


def test_a_running_server_is_backed_up_but_never_restored_over(project, place):
    run(project, LARGE)
    with project.spawn("serve", "--port", "0") as server:
        try:
            assert "Lattice Studio" in server.stdout.readline()
            back_up(project)
            said = project.lattice("restore", "b.db")
            assert (said.status, "another process" in said.err) == (2, True)
        finally:
            server.terminate()
    assert project.lattice("restore", "b.db").status == 0
    assert approve(project)["status"] == "completed"


@pytest.mark.parametrize("place", ["sqlite"], indirect=True)
class TestFiles:
    def test_a_backup_replaces_nothing(self, project, place):
        assert "no journal" in project.lattice("backup", "b.db").err
        run(project, LARGE)
        rows = project.read_lines("rows.csv")
        for name in ("rows.csv", place, f"{place}-wal", "missing/b.db"):
            assert project.lattice("backup", name).status == 2
        assert project.read_lines("rows.csv") == rows

    def test_a_damaged_journal_gives_no_backup_and_is_kept_by_a_restore(self, project, place):
        run(project, LARGE)
        back_up(project)
        approve(project)
        with closing(sqlite3.connect(place)) as database, database:
            database.execute("UPDATE runs SET input = replace(input, '500', '900')")
        said = project.lattice("backup", "c.db")
        assert ("damaged" in said.err, list(project.folder.glob("*c.db*"))) == (True, [])
        replaced = project.lattice("restore", "b.db", "--json").line["replaced"]
        assert b'"amount":900' in (project.folder / replaced).read_bytes()
        assert approve(project)["status"] == "in_doubt"

    def test_a_bad_backup_changes_nothing(self, project, place):
        run(project, LARGE)
        back_up(project)
        whole, before = (project.folder / "b.db").read_bytes(), place.read_bytes()
        altered = whole.replace(b'"amount":500', b'"amount":900')
        for content in (b"", json.dumps({}).encode(), whole[: len(whole) // 2], altered):
            (project.folder / "bad.db").write_bytes(content)
            said = project.lattice("restore", "bad.db")
            assert (said.status, "cannot be restored" in said.err) == (2, True)
        assert place.read_bytes() == before

    def test_a_reader_prevents_a_restore(self, project, place):
        run(project, LARGE)
        back_up(project)
        with closing(open_journal(place)):
            assert "another process" in project.lattice("restore", "b.db").err

    def test_a_backup_that_is_copied_into_place_holds_calls_too(self, project, place):
        run(project, LARGE)
        back_up(project)
        approve(project)
        shutil.copy(project.folder / "b.db", place)
        assert approve(project)["status"] == "in_doubt"
