"""What `lattice.contracts.journal` promises. Every store in conftest.py must pass."""

import json
import random
from dataclasses import replace

import pytest

from lattice.contracts.ledger import CallId, Origin
from lattice.contracts.runs import Totals
from lattice.lir.errors import JournalError
from tests.journal.records import (
    add_batch,
    add_call,
    add_run,
    awkward,
    calls,
    event,
    ids,
    request,
    row,
)


def test_a_run_comes_back_with_every_field(journal, connect):
    run = add_run(
        journal,
        "a",
        **{"config": "lattice.toml", "key": "k\x00", "batch_id": "b", "forked_from": "f"},
        **{"allow_effects": False, "max_nanos": 10**18, "max_tokens": 0, "input": [1]},
    )
    assert connect().runs.get("a") == run
    run = replace(run, status="failed", outcome={"code": "x"}, totals=Totals(*range(1, 7)))
    run.max_nanos, run.max_tokens = None, 5
    journal.runs.save(run, [])
    assert connect().runs.get("a") == run
    assert journal.runs.get("b") is None


@pytest.mark.parametrize("seed", range(12))
def test_values_come_back_as_they_were_written(seed, journal, connect):
    chance = random.Random(seed)
    values = [awkward(chance) for _ in range(3)]
    run = add_run(journal, "a", input=values[0])
    run.outcome = {"value": values[1]}
    journal.runs.save(run, [event("a", seq, {"v": each}) for seq, each in enumerate(values)])
    journal.ledger.keep_result(call := CallId("a", "step"), values[2])
    other = connect()
    stored = other.runs.get("a")
    read = [stored.input, stored.outcome["value"], *other.ledger.kept_result(call)]
    # As text, since == tells neither 1 from 1.0 or true, nor one order of keys from another.
    assert json.dumps(read) == json.dumps(values)
    assert json.dumps([each.data["v"] for each in other.runs.events("a")]) == json.dumps(values)


def test_events_come_back_in_order_from_any_point(journal):
    runs = [add_run(journal, "a"), add_run(journal, "b")]
    for start in range(0, 600, 200):
        for run in runs:
            journal.runs.save(run, [event(run.run_id, start + n) for n in range(200)])
    assert list(journal.runs.events("a")) == [event("a", seq) for seq in range(600)]
    assert list(journal.runs.events("b", after=597)) == [event("b", 598), event("b", 599)]
    assert list(journal.runs.events("c")) == []


def test_an_event_is_never_overwritten(journal):
    run = add_run(journal, "a")
    journal.runs.save(run, [event("a", 0)])
    with pytest.raises(JournalError):
        journal.runs.save(replace(run, status="failed"), [event("a", 1), event("a", 0, {"x": 1})])
    assert list(journal.runs.events("a")) == [event("a", 0)]
    assert journal.runs.get("a").status == "running"


def test_runs_are_listed_and_found(journal):
    for n in range(300):
        status = ("completed", "waiting", "failed")[n % 3]
        add_run(journal, f"r{n:03}", status, workflow="even" if n % 2 == 0 else "odd")
    assert ids(journal.runs.latest(None)) == [f"r{n:03}" for n in range(300)]
    assert ids(journal.runs.latest(2)) == ["r298", "r299"]
    assert ids(journal.runs.latest(2, "even", ["failed"])) == ["r290", "r296"]
    assert ids(journal.runs.latest(0)) == ids(journal.runs.latest(5, "none")) == []
    assert journal.runs.unfinished() == [f"r{n:03}" for n in range(1, 300, 3)]
    assert len(journal.runs.starting_with("r29", 99)) == 10
    assert len(journal.runs.starting_with("r29", 2)) == 2
    assert journal.runs.starting_with("r_9", 2) == journal.runs.starting_with("%", 2) == []


def test_a_key_finds_its_workflows_latest_run(journal):
    add_run(journal, "a", "failed", key="k")
    add_run(journal, "b", "completed", key="k", workflow="other")
    assert journal.runs.with_key("flow", "k").run_id == "a"
    add_run(journal, "c", "waiting", key="k")
    assert journal.runs.with_key("flow", "k").run_id == "c"
    assert journal.runs.with_key("flow", "K") is None


def test_a_run_has_one_writer(journal, connect):
    other, run = connect(), add_run(journal, "a")
    assert other.runs.is_owned("a")
    assert not other.runs.claim("a")
    other.runs.release("a")
    with pytest.raises(JournalError, match="another writer"):
        other.runs.save(run, [event("a", 0)])
    journal.runs.release("a")
    assert not other.runs.is_owned("a")
    assert other.runs.claim("a")
    with pytest.raises(JournalError, match="another writer"):
        journal.runs.save(run, [event("a", 0)])
    assert not journal.runs.claim("missing")


def test_a_writer_that_has_gone_owns_nothing(journal, connect):
    other = connect()
    add_run(other, "a")
    assert journal.runs.is_owned("a")
    other.close()
    assert not journal.runs.is_owned("a")
    assert journal.runs.claim("a")


def test_cancelling_a_batch_covers_the_rows_and_runs_that_it_has_now(journal):
    for run_id, status in ("a", "waiting"), ("b", "completed"):
        add_run(journal, run_id, status, batch_id="batch")
    add_run(journal, "another's", "waiting")
    stale = add_batch(journal, "batch", ["a", "b", "another's", None], wanted=9)
    assert not journal.batches.is_cancelled("batch", 3)
    journal.batches.cancel("batch")
    assert journal.runs.ask_batch_to_cancel("batch") == ["a"]
    assert journal.batches.get("batch").wanted == 4
    journal.batches.save(stale)
    assert [journal.batches.is_cancelled("batch", number) for number in (3, 4)] == [True, False]


def test_undoing_a_cancel_frees_only_the_rows_that_never_began(journal):
    add_run(journal, "never", "cancelled", [{}] * 2)
    add_run(journal, "began", "cancelled", [{}] * 4)
    add_batch(journal, "batch", ["never", "began"])
    journal.batches.cancel("batch")
    journal.batches.uncancel("batch")
    assert [row.run_id for row in journal.batches.rows("batch")] == [None, "began"]
    assert not journal.batches.is_cancelled("batch", 0)


def test_a_batch_counts_its_actions_and_keeps_the_keys_that_started_it(journal):
    stale = add_batch(journal, "batch", [])
    assert [journal.batches.advance("batch", seen) for seen in (0, 0, None)] == [1, None, 2]
    for key in ("aa11", "bb22"):
        journal.batches.add_start_key("batch", key)
    journal.batches.save(stale)
    batch, key = journal.batches.with_start_key("aa")
    assert (batch.version, key, journal.batches.with_start_key("11")) == (2, "aa11", None)


def test_only_an_unfinished_run_can_be_asked_to_cancel(journal):
    add_run(journal, "a", "waiting")
    add_run(journal, "b", "completed")
    assert not journal.runs.must_cancel("a")
    assert [journal.runs.ask_to_cancel(each) for each in "abc"] == [True, False, False]
    assert [journal.runs.must_cancel(each) for each in "abc"] == [True, False, False]
    assert journal.runs.unfinished(["running"]) == ["a"]


@pytest.mark.parametrize("durable", [False, True])
def test_a_transaction_is_all_or_nothing(durable, journal, connect):
    other, large = connect(), {"text": "x" * 9000}
    with pytest.raises(ZeroDivisionError), journal.transaction(durable=durable):
        with journal.transaction():
            add_run(journal, "a", input=large)
        add_call(journal, b"k")
        _ = 1 / 0
    assert (journal.runs.get("a"), calls(journal, b"k")) == (None, [])
    with journal.transaction(durable=durable):
        add_run(journal, "a", input=large)
        assert other.runs.get("a") is None
    journal.sync()
    assert other.runs.get("a").input == large


@pytest.mark.parametrize("durable", [False, True])
def test_work_that_fails_is_undone_alone(durable, journal, connect):
    large = {"text": "x" * 9000}

    def fail():
        add_run(journal, "b", input=large)
        raise KeyError("b")

    works = [lambda: add_run(journal, "a"), fail, lambda: add_run(journal, "c", input=large)]
    errors = journal.commit_each(works, durable=durable)
    assert [type(each) for each in errors] == [type(None), KeyError, type(None)]
    other = connect()
    assert (other.runs.unfinished(), other.runs.get("c").input) == (["a", "c"], large)


def test_a_request_takes_one_answer(journal, connect):
    add_run(journal, "a", "waiting")
    journal.requests.add(request("q"))
    assert journal.requests.get("q") == request("q")
    assert journal.requests.answer("q", {"value": 1}, "first", 5.0)
    assert not connect().requests.answer("q", {"value": 2}, "second", 6.0)
    journal.requests.add(request("q"))
    taken = {"answer": {"value": 1}, "answered_by": "first", "answered_at": 5.0}
    assert journal.requests.answered("a") == [replace(request("q"), state="answered", **taken)]
    assert journal.runs.get("a").status == "running"
    journal.requests.close("q")
    assert journal.requests.answered("a") == []
    assert journal.requests.get("q") == replace(request("q"), state="closed", **taken)


def test_a_closed_request_takes_none(journal):
    add_run(journal, "a", "failed")
    journal.requests.add(request("q"))
    journal.requests.close("q")
    assert not journal.requests.answer("q", {}, None, 5.0)
    assert not journal.requests.answer("missing", {}, None, 5.0)
    assert journal.runs.get("a").status == "failed"


def test_requests_are_listed_in_order(journal):
    same_moment = [request(f"q{n}", opened_at=2.0) for n in range(300)]
    oldest = request("oldest", "b", 1.0, "other", deadline=9.0)
    for each in (*same_moment, oldest):
        journal.requests.add(each)
    assert list(journal.requests.open()) == [oldest, *same_moment]
    assert list(journal.requests.open("flow")) == same_moment
    assert list(journal.requests.open(run_id="b")) == [oldest]
    assert (journal.requests.overdue(8.9), journal.requests.overdue(9.0)) == ([], [oldest])
    for at, name in enumerate(("q7", "q3", "oldest")):
        journal.requests.answer(name, {}, None, at)
    assert [each.request_id for each in journal.requests.answered("a")] == ["q7", "q3"]
    assert journal.requests.overdue(9.0) == []


def test_the_ledger_follows_a_call_from_its_start_to_its_end(journal):
    first, second = (add_call(journal, b"k", each, "calling") for each in "ab")
    journal.ledger.mark(first, "in_doubt")
    assert calls(journal, b"k") == [("a", "in_doubt"), ("b", "calling")]
    journal.ledger.remove(second)
    journal.ledger.take_over(first, Origin("c", "c"), heir := CallId("c", "step"))
    assert journal.ledger.unsettled(heir).idempotency_key == "sent"
    journal.ledger.mark(heir, "done")
    journal.ledger.remove(heir)
    assert (calls(journal, b"k"), calls(journal, b"other")) == ([("c", "done")], [])


def test_a_call_stands_in_for_one_row_of_each_source(journal):
    made = [add_call(journal, b"k", f"r{n}") for n in range(40)]
    for source in ("monday", "tuesday"):
        claimed = []
        for n in range(42):
            origin, call = Origin(source, f"{source}{n}"), CallId(f"{source}{n}", "step")
            if entry := next(journal.ledger.unclaimed(b"k", origin, call, 0), None):
                journal.ledger.claim(entry.call, origin, call)
                claimed.append(entry.call)
        assert claimed == made


def test_a_program_is_kept_by_its_hash(journal):
    assert not journal.has_program("h")
    for _ in range(2):
        journal.put_program("h", {"z": 1, "a": "é"})
    assert journal.has_program("h")
    assert list(journal.get_program("h").items()) == [("z", 1), ("a", "é")]
    with pytest.raises(JournalError):
        journal.get_program("other")


def test_a_batch_keeps_its_rows_and_their_runs(journal):
    add_batch(journal, "earlier", ["x"])
    batch = add_batch(journal, "b", ["a"] + [None] * 199)
    journal.batches.add_rows("b", [replace(row(0), input="changed")])
    journal.batches.save(replace(batch, stored=3))
    assert journal.batches.get("b") == journal.batches.with_identity("same") == batch
    rows = [replace(row(0), run_id="a"), *map(row, range(1, 200))]
    assert list(journal.batches.rows("b")) == rows
    assert [journal.batches.run_of("b", n) for n in (0, 1)] == ["a", None]
    half_read = add_batch(journal, "c", ["y"], wanted=2)
    assert journal.batches.with_unstarted_rows() == [batch, half_read]


def test_a_batch_never_spends_past_a_cap(journal):
    batch = add_batch(journal, "b", [], max_nanos=10, max_tokens=5)
    spend = journal.batches.spend
    assert spend("b", 10, 4, within_caps=True)
    journal.batches.save(batch)
    assert not spend("b", 1, 0, within_caps=True)
    assert not spend("b", 0, 2, within_caps=True)
    assert spend("b", -3, 0, within_caps=False)
    assert spend("b", 3, 1, within_caps=True)
    assert spend("b", 1, 1, within_caps=False)


def test_a_value_that_cannot_be_held_is_an_error(journal):
    with pytest.raises(JournalError, match="cannot hold"):
        journal.runs.get("\udcff")
    with pytest.raises(JournalError, match="cannot hold"):
        add_run(journal, "a", max_tokens=2**64)
    assert journal.runs.get("a") is None


def test_a_run_taken_by_force_shuts_its_old_writer_out(journal, connect):
    other, run = connect(), add_run(journal, "a")
    assert other.runs.claim("a", force=True)
    assert (journal.runs.holds("a"), other.runs.holds("a")) == (False, True)
    with pytest.raises(JournalError) as refusal, journal.transaction(run_id="a"):
        add_call(journal, b"k")
        journal.runs.save(run, [event("a", 0)])
    assert (refusal.value.code, calls(other, b"k")) == ("not_owner", [])


@pytest.mark.parametrize("seq", [0, 2])
def test_events_that_do_not_follow_the_stored_ones_are_refused(seq, journal):
    run = add_run(journal, "a")
    journal.runs.save(run, [event("a", 0)])
    with pytest.raises(JournalError) as refusal:
        journal.runs.save(run, [event("a", seq)])
    assert refusal.value.code == "not_owner"


def test_large_values_outlast_a_rollback_and_a_change_of_writer(journal, connect):
    other, run = connect(), add_run(journal, "a")
    values = [{"v": [f"{n} " * 400 for n in range(size)]} for size in (20, 30, 40)]
    with pytest.raises(ZeroDivisionError), journal.transaction():
        journal.runs.save(run, [event("a", 0, values[0])])
        _ = 1 / 0
    for seq, writer in enumerate((journal, other, journal)):
        assert seq == 0 or writer.runs.claim("a", force=True)
        writer.runs.save(run, [event("a", seq, values[seq])])
    assert [each.data for each in other.runs.events("a")] == values


def test_any_text_is_a_key_of_its_own(journal):
    long = random.Random(0).randbytes(10_000).hex()
    keys = [
        "",
        "\0",
        "\1",
        "\1\1",
        "\1\2",
        "a\0b",
        "a",
        "a ",
        "'\\'; --",
        "%s ?1",
        long,
        long + "!",
    ]
    for n, key in enumerate(keys):
        add_run(journal, f"r{n}", key=key)
    for n, key in enumerate(keys):
        run = journal.runs.with_key("flow", key)
        assert (run.run_id, run.key) == (f"r{n}", key)


def test_only_a_live_writers_reservations_count_elsewhere(journal, connect):
    other = connect()
    run = add_run(other, "a", batch_id="b")
    assert not journal.batches.is_reserved_elsewhere("b")
    other.runs.save(replace(run, reservations=1), [])
    assert journal.batches.is_reserved_elsewhere("b")
    assert not journal.batches.is_reserved_elsewhere("c")
    assert not other.batches.is_reserved_elsewhere("b")
    other.close()
    assert not journal.batches.is_reserved_elsewhere("b")
    journal.runs.claim("a")
    assert not connect().batches.is_reserved_elsewhere("b")


def test_events_are_read_from_any_point(journal):
    data = [{"text": "x" * 20_000} if n == 70 else {"n": n} for n in range(150)]
    add_run(journal, "a", "waiting", data)
    saved = [event("a", seq, each) for seq, each in enumerate(data)]
    for after in range(-1, 151):
        assert list(journal.runs.events("a", after)) == saved[after + 1 :]
