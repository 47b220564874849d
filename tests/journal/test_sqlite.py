"""What is particular to the SQLite file: migrations, and processes that share it."""

import multiprocessing
import os
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from lattice.journal.sqlite import SqliteJournal, database
from lattice.lir.errors import JournalError
from tests.journal.records import add_batch, add_run, ids, request

FORK = multiprocessing.get_context("fork")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.db"


def ask(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def open_all_at_once(path, names):
    def join(name):
        barrier.wait()
        with closing(SqliteJournal(path)) as journal:
            add_run(journal, name, "waiting")

    barrier = FORK.Barrier(len(names))
    processes = [FORK.Process(target=join, args=[name]) for name in names]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * len(names)


@pytest.mark.parametrize("_round", range(3))
def test_several_processes_create_one_journal(_round, path):
    open_all_at_once(path, "abcdef")
    with closing(SqliteJournal(path)) as journal:
        assert sorted(ids(journal.runs.latest(None))) == list("abcdef")


def test_an_older_journal_is_upgraded_once(path, monkeypatch):
    open_all_at_once(path, "a")
    added = "CREATE TABLE upgraded (runs); INSERT INTO upgraded SELECT count(*) FROM runs"
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, added))
        open_all_at_once(path, "bcde")
    assert ask(path, "SELECT * FROM upgraded") == [(1,)]
    assert ask(path, "SELECT count(*) FROM runs") == [(5,)]
    with pytest.raises(JournalError, match="upgrade to a newer Lattice"):
        SqliteJournal(path)


def test_a_migration_that_fails_changes_nothing(path, monkeypatch):
    open_all_at_once(path, "a")
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "DELETE FROM runs; NONSENSE"))
        with pytest.raises(JournalError):
            SqliteJournal(path)
    with closing(SqliteJournal(path)) as journal:
        assert ids(journal.runs.latest(None)) == ["a"]


def test_a_killed_process_leaves_its_run_free_and_no_lock_file(path):
    def die():
        add_run(SqliteJournal(path), "a")
        os.kill(os.getpid(), signal.SIGKILL)

    process = FORK.Process(target=die)
    process.start()
    process.join()
    with closing(SqliteJournal(path)) as journal:
        assert journal.runs.claim("a")
    assert list(path.with_name("journal.db-owners").iterdir()) == []


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET data = replace(data, 'once', 'read')",
        "UPDATE events SET seq = seq + 1",
        "DELETE FROM events WHERE seq < 100",
        "DELETE FROM events WHERE seq > 150",
    ],
)
def test_damage_to_events_that_share_a_row_is_reported(damage, path):
    with closing(SqliteJournal(path)) as journal:
        add_run(journal, "a", "waiting", [{"effect": "once"}] * 200)
    ask(path, damage)
    with closing(SqliteJournal(path)) as journal, pytest.raises(JournalError, match="damaged"):
        list(journal.runs.events("a"))


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET data = replace(data, 'once', 'read')",
        "UPDATE events SET step = 'other'",
        "DELETE FROM events WHERE seq = 1",
        "DELETE FROM events WHERE seq = 2",
        "DELETE FROM pieces WHERE rowid = 1",
        "UPDATE pieces SET content = substr(content, 2)",
        "UPDATE runs SET totals = '{\"nanoz\": 1}'",
        "UPDATE runs SET input = x'ff'",
        "UPDATE runs SET input = replace(input, ':40', ':90')",
        "UPDATE requests SET asked = replace(asked, 'q?', 'r?')",
        "UPDATE batch_rows SET input = replace(input, ':0', ':9')",
        "ALTER TABLE runs RENAME outcome TO outcomf",
    ],
)
def test_damage_that_sqlite_cannot_see_is_reported(damage, path):
    with closing(SqliteJournal(path)) as journal:
        add_run(
            journal, "a", "waiting", [{"v": "x" * 9000}, {"effect": "once"}, {}], input={"n": 40}
        )
        journal.requests.add(request("q"))
        add_batch(journal, "b", ["a"])
    ask(path, damage)
    with closing(SqliteJournal(path)) as journal, pytest.raises(JournalError, match="is damaged"):
        list(journal.runs.events(journal.runs.get("a").run_id))
        journal.requests.get("q")
        list(journal.batches.rows("b"))


def test_pruning_gives_the_space_back_while_the_journal_is_open(path):
    with closing(SqliteJournal(path)) as journal:
        empty = journal.database.value("PRAGMA page_count") * 4096
        add_run(journal, "a", "completed", input=os.urandom(500_000).hex())
        journal.prune(time.time() + 60)
        size = sum(each.stat().st_size for each in path.parent.glob("journal.db*"))
        assert size < empty + 100_000
