"""Ends the questions and waits whose deadline has passed."""

import time

from lattice.contracts.codec import result_json
from lattice.contracts.effects import AwaitEvent, Failure, Returned
from lattice.contracts.journal import Journal
from lattice.contracts.mailbox import RequestRecord
from lattice.lir.values import preview
from lattice.runtime.driving import signals
from lattice.runtime.people import mailbox


def fire(journal: Journal, request: RequestRecord) -> None:
    """Put the result of running out of time in a request's mailbox, unless it has an answer."""
    if request.state == "open":
        mailbox.time_out(journal, request)
        return
    result: Returned | Failure = Returned(None)
    if isinstance(wanted := mailbox.asked_in(request), AwaitEvent):
        signals.collect(journal, request)  # A process may have died before it made the match.
        problem = f"no `{wanted.event}` with the key {preview(wanted.key)} came in time"
        result = Failure("timeout", problem)
    journal.requests.answer(request.request_id, result_json(result) or {}, None, time.time())


def fire_in_run(journal: Journal, run_id: str) -> bool:
    """Fire one run's timers that are due, and say whether there were any."""
    overdue = journal.requests.overdue_in(run_id, time.time())
    for request in overdue:
        fire(journal, request)
    return bool(overdue)
