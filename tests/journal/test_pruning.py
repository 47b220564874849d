"""`prune`, as the contract has it."""

import time

import pytest

from tests.journal.records import add_batch, add_call, add_run, calls, ids, request


def prune_all(journal):
    return journal.prune(time.time() + 60)


def test_only_runs_that_have_ended_go(journal):
    for status in ("completed", "failed", "cancelled", "waiting", "in_doubt", "running"):
        add_run(journal, status, status, [{"n": 1}])
        journal.requests.add(request(f"to {status}", status))
    call = add_call(journal, b"k", "completed", result=7)
    assert journal.prune(time.time() - 60) == 0
    assert prune_all(journal) == 3
    kept = ["waiting", "in_doubt", "running"]
    assert ids(journal.runs.latest(None)) == ids(journal.requests.open()) == kept
    assert [len(list(journal.runs.events(each))) for each in ("failed", "waiting")] == [0, 1]
    assert (calls(journal, b"k"), journal.ledger.kept_result(call)) == (
        [("completed", "done")],
        (7,),
    )


def test_what_another_run_shares_stays(journal):
    shared = [f"{n} " * 500 for n in range(100)]
    for digest in ("old", "program"):
        journal.put_program(digest, {})
    add_run(journal, "a", "completed", [{"v": shared}], program="old")
    add_run(journal, "b", "waiting", [{"v": [*shared, "more"]}], input=shared[:70])
    assert prune_all(journal) == 1
    assert next(journal.runs.events("b")).data == {"v": [*shared, "more"]}
    assert journal.runs.get("b").input == shared[:70]
    assert (journal.has_program("old"), journal.has_program("program")) == (False, True)
    add_run(journal, "c", "waiting", input=shared)
    assert journal.runs.get("c").input == shared


def test_a_run_stays_for_its_fork_and_for_whoever_is_reopening_it(journal):
    add_run(journal, "original", "completed")
    add_run(journal, "fork", "waiting", forked_from="original")
    add_run(journal, "reopened", "failed")
    journal.runs.claim("reopened")
    assert prune_all(journal) == 0


@pytest.mark.parametrize(
    ("rows", "wanted"), [(["done", "waits"], 2), (["done", None], 2), (["done"], 2)]
)
def test_an_unfinished_batch_keeps_all_its_runs(rows, wanted, journal):
    add_run(journal, "done", "completed")
    add_run(journal, "waits", "waiting")
    add_batch(journal, "b", rows, wanted=wanted)
    assert prune_all(journal) == 0
    assert ids(journal.batches.rows("b")) == rows


def test_a_finished_batch_goes_whole(journal):
    for run_id in "ab":
        add_run(journal, run_id, "completed")
    add_batch(journal, "batch", ["a", "b"])
    assert prune_all(journal) == 2
    assert journal.batches.with_identity("same") is None
    assert list(journal.batches.rows("batch")) == []


def test_a_run_that_is_kept_outlives_its_batch(journal):
    for run_id in "ab":
        add_run(journal, run_id, "completed")
    add_batch(journal, "batch", ["a", "b"])
    assert journal.prune(time.time() + 60, {"b"}) == 1
    assert (ids(journal.runs.latest(None)), journal.requests.unlearned("flow")) == (["b"], [])
