"""Notices and deliveries, in every store."""

import time
from dataclasses import replace

from lattice.contracts.notifications import Notice
from tests.journal.records import add_run, request


def queue_for(journal, name):
    with journal.transaction():
        notices = journal.notifications.take_due(time.time())
        journal.notifications.queue([(name, each) for each in notices], 5.0)
    return notices


def test_a_request_leaves_a_notice_that_is_taken_once_it_is_due(journal, connect):
    add_run(journal, "a")
    journal.requests.add(request("q", opened_at=1.0))
    journal.notifications.add(Notice("q", "reminder", time.time() + 3600))
    assert queue_for(connect(), "lead") == [Notice("q", "opened", 1.0)]
    assert not journal.notifications.has_due(time.time())
    assert journal.notifications.has_due(time.time() + 3601)


def test_a_destination_has_one_sender_and_keeps_what_comes_meanwhile(journal, connect):
    add_run(journal, "a")
    for name in ("closed", "sent", "changed"):
        journal.requests.add(request(name))
    queue_for(journal, "lead")
    journal.requests.close("closed")
    ours, theirs = journal.notifications, connect().notifications
    (seen,) = ours.destinations()
    assert (ours.claim(seen), theirs.claim(seen)) == (2, None)

    journal.requests.amend(journal.requests.get("changed"))
    queue_for(journal, "lead")
    ours.remove("lead")
    ours.release(replace(seen, sent_at=6.0))
    assert theirs.claim(seen) is None
    assert theirs.claim(theirs.destinations()[0]) == 1
    assert [each.subject for each in theirs.claimed("lead", 5)] == ["changed"]


def test_a_dead_sender_s_deliveries_go_to_the_next(journal, connect):
    add_run(journal, "a")
    journal.requests.add(request("q"))
    queue_for(journal, "lead")
    (seen,), dying = journal.notifications.destinations(), connect()
    assert dying.notifications.claim(seen) == 1
    dying.close()
    assert journal.notifications.claim(seen) == 1


def test_a_trigger_is_reported_once_each_way(journal, connect):
    for failing in (["inbox"], []):
        for each in (journal, connect(), journal):
            each.notifications.report_triggers(failing, failing)
    assert [each.kind for each in queue_for(journal, "ops")] == ["failing", "recovered"]


def test_pruning_drops_the_notices_of_closed_requests(journal):
    add_run(journal, "a")
    for name in ("closed", "open"):
        journal.requests.add(request(name))
    journal.requests.close("closed")
    journal.prune(0)
    assert [each.subject for each in queue_for(journal, "lead")] == ["open"]
