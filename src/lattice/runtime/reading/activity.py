"""Totals of what was spent and who answered, by workflow and by local hour.

The journal keeps them, so a run is counted again only when it has changed. Counting stops at a
deadline and goes on next time, newest runs first.
"""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from lattice.contracts.journal import Journal
from lattice.contracts.tallies import Counts, UnreadRun
from lattice.lir.errors import JournalError
from lattice.runtime.reading.costs import Sum
from lattice.runtime.reading.run_counts import ANSWERED, SPENT, RunCounter, hour_of
from lattice.runtime.reading.runs import kind_of_failure

_LONG_RUN_EVENTS = 1000
_MOST_KEPT_COUNTERS = 32
_ENDINGS = {"unsure": "unsure_runs", "capped": "capped_runs", "over_budget": "capped_runs"}


@dataclass(slots=True)
class HourCounts:
    """The counts of one workflow in one hour, or a sum of those."""

    numbers: Counter[str] = field(default_factory=Counter)
    """Of `runs`, `failed_runs`, `unsure_runs`, `capped_runs` and `damaged_runs`, and of the steps
    that were `unsure` or are `failed_steps`."""
    answered: Counter[str] = field(default_factory=Counter)
    """By rung: `learned`, a model's class, or `person`."""
    spent: defaultdict[str, Sum] = field(default_factory=lambda: defaultdict(Sum))
    """By model, or by agent for a call that names no model."""

    def add(self, other: "HourCounts") -> None:
        self.numbers.update(other.numbers)
        self.answered.update(other.answered)
        for model, each in other.spent.items():
            self.spent[model].add(each)


def tallies_since(journal: Journal, since: datetime) -> dict[tuple[str, datetime], HourCounts]:
    """Return what has been counted from a local time on, by workflow and hour."""
    tallies: defaultdict[tuple[str, datetime], HourCounts] = defaultdict(HourCounts)
    for workflow, hour, name, amount in journal.tallies.since(since.timestamp()):
        tally = tallies[workflow, datetime.fromtimestamp(hour)]
        kind, _, rest = name.partition(" ")
        if kind == SPENT:
            measure, _, model = rest.partition(" ")
            setattr(tally.spent[model], measure, getattr(tally.spent[model], measure) + amount)
        elif kind == ANSWERED:
            tally.answered[rest] += amount
        else:
            tally.numbers[name] += amount
    return tallies


class Activity:
    """Brings the journal's tallies up to date, for one thread at a time."""

    def __init__(self) -> None:
        self._counters: dict[int, RunCounter] = {}
        """Those of long runs that are under way or half read, so that each goes on from there."""

    def catch_up(self, journal: Journal, seconds: float) -> bool:
        """Count what has changed, for about this long at most. Return whether that was all."""
        deadline = time.monotonic() + seconds
        for page in journal.tallies.unread():
            counted: dict[UnreadRun, Counts] = {}
            for run in page:
                counts = self._count(journal, run, deadline) if run.has_changed else {}
                if counts is None:
                    break
                counted[run] = counts
            journal.tallies.put(counted)
            if time.monotonic() >= deadline:
                return False
        return True

    def _count(self, journal: Journal, run: UnreadRun, deadline: float) -> Counts | None:
        """Return a run's counts, or None if the time ran out in the middle of a long one."""
        counter = self._counters.pop(run.number, None)
        if counter is None or counter.events_read > run.event_count:  # `forget` drops events.
            counter = RunCounter()
        try:
            for event in journal.runs.events(run.run_id, counter.events_read - 1):
                counter.add(event)
                if counter.events_read % _LONG_RUN_EVENTS == 0 and time.monotonic() >= deadline:
                    self._keep(run, counter)
                    return None
            record = journal.runs.get(run.run_id) if counter.has_failed else None
        except JournalError as error:
            if error.code != "journal_damaged":
                raise
            return {**counter.counts(None), (hour_of(run.updated_at), "damaged_runs"): 1}
        if counter.events_read > _LONG_RUN_EVENTS:
            self._keep(run, counter)
        ending = _ENDINGS.get(kind_of_failure(record), "failed_runs") if record else None
        return counter.counts(ending)

    def _keep(self, run: UnreadRun, counter: RunCounter) -> None:
        self._counters[run.number] = counter
        if len(self._counters) > _MOST_KEPT_COUNTERS:
            del self._counters[next(iter(self._counters))]
