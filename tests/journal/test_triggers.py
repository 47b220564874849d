"""The store of triggers' leases, failures and arrivals."""

import time
from dataclasses import replace

import pytest

from lattice.contracts.arrivals import ArrivalRecord, Payload, TriggerState
from lattice.lir.errors import JournalError
from tests.journal.records import add_run
from tests.journal.test_originals import SCAN

HELD = ArrivalRecord("inbox", "key", 1.0, "Müller\0.pdf", "unreadable", note="it is damaged")
PAYLOAD = Payload("a.pdf", b"\0\xff", {"scheduled_at": "now"}, is_request=True)


def test_one_journal_has_the_lease_until_it_closes_and_only_it_moves_the_cursor(connect):
    first, second = connect(), connect()
    assert not second.triggers.is_claimed("inbox")
    assert [each.triggers.claim("inbox") for each in (first, second, first)] == [True, False, True]
    assert second.triggers.claim("other")
    first.triggers.advance("inbox", {"uid": 7})
    with pytest.raises(JournalError, match="taken over"):
        second.triggers.advance("inbox", {"uid": 1})
    first.close()
    assert second.triggers.claim("inbox")
    assert second.triggers.state("inbox").cursor == {"uid": 7}


def test_failures_are_counted_from_the_first_and_a_strangers_hides_none(journal):
    store = journal.triggers
    store.fail("inbox", "bad signature", 1.0, counts=False)
    assert store.failing() == []
    store.fail("inbox", "down", 2.0)
    store.fail("inbox", "still down", 3.0)
    store.fail("inbox", "bad signature", 4.0, counts=False)
    assert store.failing() == [TriggerState("inbox", None, 2, 2.0, "still down", 3.0)]
    store.recover("inbox")
    assert store.state("inbox") == TriggerState("inbox", None, 0, None, "still down", 3.0)


def test_a_payload_is_kept_for_as_long_as_its_arrival_is_held(journal):
    store, others = journal.triggers, [replace(HELD, key=each) for each in "xy"]
    for each in (HELD, *others):
        store.record(each, PAYLOAD)
    store.record(HELD)
    assert (store.arrival("inbox", "key"), store.payload("inbox", "key")) == (HELD, PAYLOAD)
    assert store.arrival("other", "key") is None
    assert store.held("inbox", 1, after=HELD) == others[:1]
    store.record(replace(HELD, state="started", run_id="a"))
    assert (store.held("inbox", 9), store.payload("inbox", "key")) == (others, None)


def test_an_unreadable_arrival_goes_with_its_last_mark_and_no_other_does(journal):
    store, waiting = journal.triggers, replace(HELD, key="other", state="waiting")
    for mark, arrival in (("a", HELD), ("copy", HELD), ("b", waiting)):
        store.record(arrival, PAYLOAD)
        store.mark("inbox", mark, arrival.key)
    store.unmark("inbox", ["a", "b"])
    assert (store.marks("inbox"), store.held("inbox", 9)) == ({"copy": "key"}, [HELD, waiting])
    store.unmark("inbox", ["copy"])
    assert (store.held("inbox", 9), store.payload("inbox", "key")) == ([waiting], None)


def test_pruning_takes_an_arrivals_name_and_original_with_its_run_but_not_its_key(journal):
    for run_id, status in (("old", "completed"), ("open", "waiting")):
        add_run(journal, run_id, status)
        journal.originals.add(run_id, 0, [SCAN])
        journal.triggers.record(replace(HELD, key=run_id, state="started", run_id=run_id))
    journal.triggers.record(HELD, PAYLOAD)
    assert journal.prune(time.time() + 9) == 1
    labels = {each.key: each.label for each in journal.triggers.latest("inbox", 9)}
    assert labels == {"old": "", "open": HELD.label, "key": HELD.label}
    assert journal.originals.of_run("old") == []
    (kept,) = journal.originals.of_run("open")
    assert journal.originals.content(kept.content_hash) == SCAN.content
