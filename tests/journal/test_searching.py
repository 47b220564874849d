"""Finding, paging and counting, as the contract has them."""

import time
from dataclasses import replace

from lattice.contracts.runs import RunFilter, Totals
from tests.journal.records import add_batch, add_run, event, ids, request


def found(journal, **wanted):
    return ids(journal.runs.search(RunFilter(**wanted), 99).items)


def test_runs_are_paged_newest_first_and_a_new_one_moves_no_page(journal):
    for n in range(6):
        add_run(journal, f"r{n}", "completed")
    first = journal.runs.search(RunFilter(), 3)
    add_run(journal, "newer")
    second = journal.runs.search(RunFilter(), 3, first.next)
    assert (ids(first.items), ids(second.items)) == (["r5", "r4", "r3"], ["r2", "r1", "r0"])
    assert second.next is None


def test_filters_combine(journal):
    add_run(journal, "a1", "failed", batch_id="b")
    add_run(journal, "a2", "waiting", batch_id="b", workflow="other", started_at=5.0)
    add_run(journal, "c1", "failed", workflow="other")
    assert found(journal, batch_id="b") == found(journal, id_prefix="a") == ["a2", "a1"]
    assert found(journal, workflow="other", statuses=["failed", "completed"]) == ["c1"]
    assert found(journal, workflow="flow", id_prefix="c") == []
    assert journal.runs.counts() == {"failed": 2, "waiting": 1}
    assert journal.runs.counts("flow") == {"failed": 1}
    assert journal.runs.counts(since=2) == {"waiting": 1}


def test_a_run_with_no_live_owner_is_interrupted(journal, connect):
    add_run(journal, "live")
    add_run(journal, "left", "running")
    add_run(gone := connect(), "killed")
    gone.close()
    add_run(journal, "done", "completed")
    assert found(journal, statuses=["running"]) == ["live"]
    assert found(journal, statuses=["interrupted", "completed"]) == ["done", "killed", "left"]
    assert len(found(journal, statuses=["interrupted", "running"])) == 3
    many = ["live", "done", *map(str, range(3000)), "left"]
    assert journal.runs.running(many) == {"live", "left"}


def test_tallies_are_replaced_with_their_run_and_pruned_with_it(journal, connect):
    def unread():
        return [run for page in journal.tallies.unread() for run in page]

    add_run(journal, "old", "completed", [{}])
    live = add_run(journal, "live")
    first = {run: {(3600, "runs"): 1, (0, run.run_id): 5} for run in unread()}
    for each in (journal, connect()):  # Two servers count the same runs.
        each.tallies.put(first)
    assert journal.tallies.since(1) == [("flow", 3600, "runs", 2)]
    assert not journal.tallies.has_unread()
    journal.runs.save(live, [event("live", 0)])
    (changed,) = unread()
    journal.tallies.put({changed: {(3600, "runs"): 1, (0, "live"): 7}})
    assert journal.prune(time.time() + 1) == 1
    assert sorted(journal.tallies.since(0)) == [("flow", 0, "live", 7), ("flow", 3600, "runs", 1)]


def test_open_requests_are_counted_and_paged_past_one_that_closed(journal):
    for name, workflow in zip("abcd", ("flow", "flow", "other", "flow"), strict=True):
        journal.requests.add(request(name, workflow=workflow))
    journal.requests.close("b")
    assert journal.requests.open_counts() == {"flow": 2, "other": 1}
    assert [each.request_id for each in journal.requests.open(after="b")] == ["c", "d"]
    assert [each.request_id for each in journal.requests.open("flow", after="?")] == ["a", "d"]


def test_batches_are_paged_and_counted(journal):
    run = add_run(journal, "a", batch_id="b2")
    add_run(journal, "earlier", "completed")
    batches = [add_batch(journal, f"b{n}", ["a", "earlier", None, None]) for n in range(3)]
    add_batch(journal, "b3", [], workflow="other")
    first = journal.batches.search("flow", 2)
    assert first.items == [batches[2], batches[1]]
    assert journal.batches.search("flow", 2, first.next) == ([batches[0]], None)
    assert journal.batches.counts("b2") == {"running": 1, "completed": 1, None: 2}
    groups = [("running", "a", 0, 1), ("completed", None, 0, 1), (None, None, 0, 2)]
    assert journal.batches.row_groups("b2") == groups
    assert [row.number for row in journal.batches.rows("b2", after=1)] == [2, 3]
    journal.batches.spend("b2", 7, 3, within_caps=True)
    assert journal.batches.spent("b2") == (7, 3, False, False)
    journal.runs.save(replace(run, totals=Totals(unpriced_calls=1)), [])
    assert journal.batches.spent("b2").has_unpriced_calls
    assert journal.batches.spent("unknown") == (0, 0, False, False)
