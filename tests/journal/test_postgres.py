"""What is particular to PostgreSQL: migrations, leases, outages and the outbox."""

import os
import signal
import socket
from contextlib import closing

import pytest

from lattice.contracts.runs import RunFilter
from lattice.journal.backups import back_up
from lattice.journal.postgres import leases, migrations, pool
from lattice.lir.errors import ConfigError, JournalError
from lattice.runtime.storage.journal_setup import open_journal
from tests.journal.postgres import PASSWORD, ask
from tests.journal.processes import FORK, together, until
from tests.journal.records import add_call, add_run, calls, event, ids, request

pytestmark = pytest.mark.cluster


@pytest.fixture
def place(database_url):
    return database_url


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.5)


def open_all_at_once(url, count):
    def join(meet):
        meet()
        with closing(open_journal(url)) as journal:
            add_run(journal, f"r{os.getpid()}", "waiting")

    together(*[join] * count)


def refusal(url):
    with pytest.raises((JournalError, ConfigError)) as raised:
        open_journal(url)
    assert PASSWORD not in str(raised.value)
    return raised.value


def test_processes_that_start_together_create_and_upgrade_it_once(place, monkeypatch):
    open_all_at_once(place, 5)
    added = "CREATE TABLE upgraded AS SELECT count(*) FROM runs"
    with monkeypatch.context() as later:
        later.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, added))
        open_all_at_once(place, 5)
    assert ask(place, "SELECT *, (SELECT count(*) FROM runs) FROM upgraded") == [(5, 10)]
    assert "upgrade to a newer Lattice" in str(refusal(place))


def test_a_migration_that_fails_changes_nothing(place, journal, connect, monkeypatch):
    add_run(journal, "a")
    with monkeypatch.context() as later:
        later.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, "DELETE FROM runs; NO"))
        refusal(place)
    assert ids(connect().runs.latest(None)) == ["a"]


def test_a_database_that_will_not_do_says_why(place, postgres):
    assert "password authentication failed" in str(refusal(place.replace("@", "x@")))
    assert "does not exist" in str(refusal(place + "x"))
    latin = postgres.new_database("ENCODING LATIN1 TEMPLATE template0")
    assert "needs a database in UTF8" in str(refusal(latin))
    ask(place, f"CREATE USER guest PASSWORD '{PASSWORD}'")
    as_guest = place.replace("lattice:", "guest:")
    assert "closed to this user" in str(refusal(as_guest))
    ask(place, "CREATE SCHEMA lattice AUTHORIZATION guest; CREATE TABLE lattice.theirs ()")
    assert "not a Lattice journal" in str(refusal(place))
    ask(place, "DROP TABLE theirs")
    open_journal(as_guest).close()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{}/x@127.0.0.1:{}/db",
        "postgresql://me:a@{}@127.0.0.1:{}/db",
        "postgresql://me:{}%zz@127.0.0.1:{}/db",
        "postgresql://me:{}%00@127.0.0.1:{}/db",
        "postgresql://me@127.0.0.1:{1}/db?{0}",
        "mysql://me:{}@127.0.0.1:{}/db",
    ],
)
def test_a_bad_url_is_never_quoted(url, postgres):
    assert refusal(url.format(PASSWORD, postgres.port)).code == "journal_url"


def test_a_server_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(pool, "_FIRST_CONNECT_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        error = refusal(f"postgresql://me:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/db")
    assert (error.code, "does not answer" in error.message) == ("unreachable", True)


def test_a_server_that_stops_working_is_given_up_on_but_a_slow_one_is_not(
    place, postgres, monkeypatch
):
    monkeypatch.setattr(pool, "_SILENCE_SECONDS", 0.1)
    with closing(open_journal(f"{place}?connect_timeout=2")) as journal:
        assert journal.database.value("SELECT 1 FROM pg_sleep(0.5)")
        with postgres.frozen(), pytest.raises(JournalError, match="does not answer") as raised:
            journal.runs.get("a")
        assert raised.value.code == "unreachable"
        assert journal.runs.get("a") is None


def test_a_crash_loses_no_commit_and_the_journal_carries_on(place, connect, postgres):
    ask(place, f"ALTER DATABASE {place.rpartition('/')[2]} SET synchronous_commit = off")
    journal = connect()
    run = add_run(journal, "a")
    journal.runs.save(run, [event("a", 0)])
    with pytest.raises(JournalError) as cut_short, journal.transaction():
        add_call(journal, b"k")
        assert calls(journal, b"k")
        postgres.stop(crash=True)
        with pytest.raises(JournalError, match="cannot be reached") as outage:
            journal.runs.get("a")
        assert PASSWORD not in str(outage.value)
        assert refusal(place).code == "unreachable"
        postgres.start()
        journal.runs.save(run, [event("a", 1, {"half": "of a transaction"})])
    assert cut_short.value.code == "unreachable"
    assert (calls(journal, b"k"), len(list(journal.runs.events("a")))) == ([], 1)
    postgres.restart()
    journal.runs.save(run, [event("a", 1)])  # Its connection is stale, which costs no error.
    assert not connect().runs.claim("a")


def test_a_lease_outlasts_an_outage_that_was_longer_than_it(place, journal):
    add_run(journal, "a")
    row = "'cut off', pg_postmaster_start_time() - interval '1 day', '1 hour'"
    ask(place, f"INSERT INTO leases VALUES ({row}); UPDATE runs SET owner = 'cut off'")
    assert not journal.runs.claim("a")
    ask(place, "UPDATE leases SET term = '1 microsecond' WHERE owner = 'cut off'")
    assert journal.runs.claim("a")


def test_a_lease_is_renewed_while_its_holder_is_busy(short_lease, place, journal, connect):
    add_run(journal, "a")
    ((first,),) = ask(place, "SELECT renewed FROM leases")
    until(lambda: (ask(place, "SELECT renewed FROM leases")[0][0] - first).total_seconds() > 0.5)
    until(lambda: connect().runs.is_owned("a"))


def test_a_writer_frozen_in_a_transaction_is_replaced_and_then_shut_out(
    short_lease, place, connect
):
    def freeze():
        frozen = open_journal(place)
        run = add_run(frozen, "a")
        with pytest.raises(JournalError), frozen.transaction(run_id="a"):
            add_call(frozen, b"k")
            frozen.ledger.lock([b"k"])
            os.kill(os.getpid(), signal.SIGSTOP)
        with pytest.raises(JournalError, match="another writer"):
            frozen.runs.save(run, [event("a", 0)])

    (process := FORK.Process(target=freeze)).start()
    try:
        os.waitpid(process.pid, os.WUNTRACED)
        journal = connect()
        until(lambda: not journal.runs.is_owned("a"))
        assert journal.runs.claim("a")
        with journal.transaction():
            assert not journal.ledger.lock([b"k"])
    finally:
        os.kill(process.pid, signal.SIGCONT)
        process.join()
    assert process.exitcode == 0


def test_the_outbox_forgets_only_what_was_sent(connect):
    outbox, other = connect(with_outbox=True).outbox, connect(with_outbox=True).outbox
    for target in "abc":
        outbox.put(target, {"limit": 1} if target == "b" else None)
    taken = outbox.take(2, 60)
    assert [(each.target, each.order) for each in taken] == [("a", None), ("b", {"limit": 1})]
    other.put("a")
    outbox.done(taken)
    assert [each.target for each in other.take(9, 0)] == ["c", "a"]
    assert len(other.take(9, 60)) == 2
    assert outbox.take(9, 60) == []


def test_an_answer_or_a_cancel_is_in_the_outbox_only_if_it_was_taken(connect):
    journal = connect(with_outbox=True)
    for run_id, status in ("a", "waiting"), ("b", "waiting"), ("c", "completed"), ("d", "waiting"):
        add_run(journal, run_id, status)
    journal.requests.add(request("q"))
    journal.requests.answer("q", {}, None, 1.0)
    journal.runs.ask_to_cancel("b")
    journal.runs.ask_to_cancel("c")
    with pytest.raises(ZeroDivisionError), journal.transaction():
        journal.runs.ask_to_cancel("d")
        _ = 1 / 0
    assert [each.target for each in journal.outbox.take(9, 60)] == ["a", "b"]
    assert ids(journal.runs.search(RunFilter(statuses=["running"]), 9).items) == ["b", "a"]
    assert connect().outbox is None


def test_a_journal_behind_a_pooler_is_backed_up_and_compacted(postgres, place, tmp_path):
    with postgres.pooled(place) as url, closing(open_journal(url)) as journal:
        add_run(journal, "a", "completed", [{"n": 1}])
        assert back_up(journal, tmp_path / "b.db").runs == 1
        file = ask(place, "SELECT pg_relation_filenode('lattice.runs')")
        journal.compact()
        assert ask(place, "SELECT pg_relation_filenode('lattice.runs')") != file


def test_a_pooler_in_transaction_mode_keeps_the_journal_and_its_settings(postgres, place):
    database = place.rpartition("/")[2]
    ask(place, f"ALTER DATABASE {database} SET synchronous_commit = off")
    ask(place, f"ALTER DATABASE {database} SET default_transaction_isolation = serializable")
    with postgres.pooled(place) as url:
        open_all_at_once(url, 3)
        ask(
            place,
            "ALTER TABLE runs ADD seen text DEFAULT "
            "current_setting('synchronous_commit') || current_setting('transaction_isolation')",
        )
        with closing(open_journal(url)) as journal:
            add_run(journal, "last", "waiting")
            assert len(journal.runs.unfinished()) == 4
    assert ask(place, "SELECT seen FROM runs WHERE run_id = 'last'") == [("onread committed",)]
