"""What a run's WAIT steps are waiting for, as data and in words."""

import time
from dataclasses import dataclass
from itertools import islice

from lattice.contracts.codec import request_from
from lattice.contracts.effects import AwaitEvent, Wait
from lattice.contracts.journal import Journal
from lattice.lir.values import preview
from lattice.runtime.wording import clock_time

_MOST_PROBLEMS = 5


@dataclass(frozen=True)
class PendingWait:
    """A WAIT step that has not ended."""

    step: str
    event: str | None
    key: str | None
    deadline: float | None
    """When a timer ends, or the wait for an event times out."""
    text: str
    """The same in words."""
    problems: list[str]
    """Why signals that came for it were not taken."""


def pending_waits(journal: Journal, run_id: str, limit: int) -> list[PendingWait]:
    """Return the first of a run's waits, oldest first."""
    found = []
    for request in islice(journal.requests.waiting(run_id), limit):
        wait = request_from(request.asked)
        event, key = (wait.event, wait.key) if isinstance(wait, AwaitEvent) else (None, None)
        kept = islice(journal.signals.kept(request.topic), _MOST_PROBLEMS) if request.topic else ()
        problems = [
            f"{each.signal_id} does not fit: {each.problem}" for each in kept if each.problem
        ]
        text = describe(wait, request.opened_at)
        found.append(PendingWait(request.step, event, key, request.deadline, text, problems))
    return found


def describe(wait: Wait, opened_at: float) -> str:
    """Say what a wait is for, as in "waits until 2030-03-01 09:00:00 CET"."""
    if isinstance(wait, AwaitEvent):
        limit = "" if wait.timeout is None else f", until {_zoned(opened_at + wait.timeout)}"
        return f"waits for `{wait.event}` with the key {preview(wait.key, 200)}{limit}"
    deadline = opened_at + (wait.timeout or 0) if wait.until is None else wait.until
    return f"waits until {_zoned(deadline)}"


def _zoned(at: float) -> str:
    return f"{clock_time(at)} {time.localtime(at).tm_zone}"
