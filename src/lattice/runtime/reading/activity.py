"""Running totals of what was spent and who answered, by workflow and by local hour.

Events are only ever appended, so each is read once: a run is picked up where the last reading
left it. Reading stops at a deadline and goes on next time, newest runs first.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from math import inf

from lattice.contracts import events
from lattice.contracts.effects import AskPerson, Returned
from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event
from lattice.contracts.journal import Journal
from lattice.lir.errors import JournalError
from lattice.runtime.reading.costs import CallPairer, PaidCall, Sum

PERSON = "person"

_SLACK_SECONDS = 120
"""A change may be committed well after it was stamped, or be stamped by another machine's clock."""


@dataclass(slots=True)
class HourCounts:
    """The counts of one workflow in one hour."""

    runs: int = 0
    failed_runs: int = 0
    unsure: int = 0
    answered: Counter[str] = field(default_factory=Counter)
    """By rung: `learned`, a model's class, or `person`."""
    spent: defaultdict[str, Sum] = field(default_factory=lambda: defaultdict(Sum))
    """By model, or by agent for a call that names no model."""

    def add(self, other: "HourCounts") -> None:
        self.runs += other.runs
        self.failed_runs += other.failed_runs
        self.unsure += other.unsure
        self.answered.update(other.answered)
        for model, each in other.spent.items():
            self.spent[model].add(each)


@dataclass(slots=True)
class _Bookmark:
    """How far a run has been read. There is one for every run, so it is kept small."""

    events_read: int = 0
    started_in: HourCounts | None = None
    has_failed: bool = False


@dataclass(slots=True)
class _Unfinished:
    """The calls and questions that a run has begun and not ended."""

    workflow: str
    calls: CallPairer = field(default_factory=CallPairer)
    questions: set[str] = field(default_factory=set)


class Activity:
    """Keeps the tallies up to date with the journal, for one thread at a time.

    A run that is pruned after it was read stays in the totals.
    """

    def __init__(self) -> None:
        self.unread: dict[str, str] = {}
        """Runs with events still to be read, and their workflows. The last is read first."""
        self.damaged: set[str] = set()
        self._tallies: defaultdict[tuple[str, datetime], HourCounts] = defaultdict(HourCounts)
        self._bookmarks: dict[str, _Bookmark] = {}
        self._open: dict[str, _Unfinished] = {}
        self._listed_from, self._listed_at = inf, inf

    def catch_up(self, journal: Journal, since: datetime, seconds: float) -> None:
        """Read what has happened since a local time, for about this long at most."""
        self._list_changes(journal, since.timestamp())
        deadline = time.monotonic() + seconds
        while self.unread:
            run_id, workflow = self.unread.popitem()
            try:
                is_read = self._read(journal, run_id, workflow, deadline)
            except JournalError as error:
                if error.code != "journal_damaged":
                    self.unread[run_id] = workflow
                    raise
                self.damaged.add(run_id)
                continue
            if not is_read:
                self.unread[run_id] = workflow
                return

    def tallies(self, since: datetime) -> Iterator[tuple[str, datetime, HourCounts]]:
        """Yield each tally with its workflow and hour. A call under way counts as it reserved."""
        for (workflow, hour), tally in self._tallies.items():
            if hour >= since:
                yield workflow, hour, tally
        for run in self._open.values():
            for call in run.calls.under_way.values():
                if (hour := _hour(call.at)) >= since:
                    yield run.workflow, hour, _charged(HourCounts(), call)

    def _list_changes(self, journal: Journal, since: float) -> None:
        now = time.time()
        start = min(since if since < self._listed_from else now, self._listed_at)
        for run_id, workflow, length in journal.runs.changed(start - _SLACK_SECONDS):
            bookmark = self._bookmarks.get(run_id)
            if length > (bookmark.events_read if bookmark else 0) and run_id not in self.damaged:
                self.unread[run_id] = workflow
        self._listed_from, self._listed_at = min(since, self._listed_from), now

    def _read(self, journal: Journal, run_id: str, workflow: str, deadline: float) -> bool:
        """Read a run's new events, at least one, and return False if time ran out first."""
        bookmark = self._bookmarks.setdefault(run_id, _Bookmark())
        run = self._open.setdefault(run_id, _Unfinished(workflow))
        for event in journal.runs.events(run_id, bookmark.events_read - 1):
            self._count(event, run, bookmark)
            bookmark.events_read += 1
            if time.monotonic() >= deadline:
                return False
        if not run.calls.under_way and not run.questions:
            del self._open[run_id]
        return True

    def _count(self, event: Event, run: _Unfinished, bookmark: _Bookmark) -> None:
        def tally(at: float = event.at) -> HourCounts:
            return self._tallies[run.workflow, _hour(at)]

        payload = decode(event)
        if call := run.calls.add(event, payload):
            _charged(tally(call.at), call)
        match payload:
            case events.StepEnded(outcome=outcome):
                if outcome.rung is None or payload.inherited_from:
                    return
                if outcome.ending == "ok":
                    tally().answered[outcome.rung] += 1
                else:
                    tally().unsure += 1
            case events.RunStarted():
                bookmark.started_in = tally()
                bookmark.started_in.runs += 1
            case events.RunSettled() | events.RunReopened() if bookmark.started_in:
                has_failed = isinstance(payload, events.RunSettled) and payload.status == "failed"
                bookmark.started_in.failed_runs += has_failed - bookmark.has_failed
                bookmark.has_failed = has_failed
            case events.RequestOpened(request=AskPerson()):
                run.questions.add(event.step)
            case events.RequestAnswered(result=Returned()) if event.step in run.questions:
                run.questions.remove(event.step)
                tally().answered[PERSON] += 1
            case events.RequestAnswered() | events.EffectWithdrawn():
                run.questions.discard(event.step)


def _charged(tally: HourCounts, call: PaidCall) -> HourCounts:
    tally.spent[call.model or call.agent or "tools"].add(call.charge())
    return tally


def _hour(at: float) -> datetime:
    return datetime.fromtimestamp(at).replace(minute=0, second=0, microsecond=0, fold=0)
