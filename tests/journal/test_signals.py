"""The store of signals and waits, as the contract has it."""

import time
from dataclasses import replace

from lattice.contracts.signals import KEPT_DAYS, SignalRecord
from tests.journal.records import add_run, request


def signal(signal_id, topic="paid", age_days=0):
    sent_at = time.time() - age_days * 86_400
    return SignalRecord(signal_id, topic, "paid", "7", {"n": signal_id}, sent_at)


def wait(request_id, **fields):
    return replace(request(request_id), **{"state": "waiting", "topic": "paid"} | fields)


def test_signals_are_kept_in_order_until_taken_and_an_id_is_stored_once(journal):
    sent = [signal(f"s{99 - n}") for n in range(40)]
    assert all(map(journal.signals.add, [*sent, signal("other", "shipped")]))
    assert not journal.signals.add(replace(sent[0], data="changed"))
    journal.signals.mark_taken(sent[0].signal_id, "w")
    assert list(journal.signals.kept("paid")) == sent[1:]
    journal.signals.give_back("w")
    assert list(journal.signals.kept("paid")) == sent


def test_a_signal_expires_and_pruning_spares_those_that_have_not(journal):
    old, recent = signal("old", age_days=KEPT_DAYS + 1), signal("recent", age_days=KEPT_DAYS - 1)
    assert journal.signals.add(old) and journal.signals.add(recent)
    assert list(journal.signals.kept()) == [recent]
    journal.prune(time.time() + 60)
    assert journal.signals.add(old) and not journal.signals.add(recent)


def test_a_wait_is_no_open_request_but_has_a_deadline_and_takes_one_answer(journal):
    add_run(journal, "a", "waiting")
    waits = [wait("late", deadline=5.0), wait("first", deadline=20.0), wait("second")]
    for each in (*waits, wait("timer", topic=None, deadline=2.0)):
        journal.requests.add(each)
    assert (list(journal.requests.open()), journal.requests.open_counts()) == ([], {})
    assert list(journal.requests.waiting_for("paid", 10.0)) == waits[1:]
    assert [each.request_id for each in journal.requests.overdue(10.0)] == ["timer", "late"]
    assert [journal.requests.answer("first", {"n": n}, None, 11.0) for n in (1, 2)] == [True, False]
    assert [each.request_id for each in journal.requests.waiting("a")] == [
        "late",
        "second",
        "timer",
    ]
