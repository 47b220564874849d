"""Counts what one run spent and who answered in it, by local hour, from its events.

A step counts once, as it last ended, so a retry replaces its earlier result. A run that a fork has
taken over leaves to that fork its own place among the runs, and the steps that had no answer.
"""

from collections import Counter
from dataclasses import fields
from datetime import datetime

from lattice.contracts import events
from lattice.contracts.effects import AskPerson, Returned
from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event
from lattice.contracts.tallies import Counts
from lattice.runtime.reading.costs import CallPairer, PaidCall, Sum

PERSON = "person"
ANSWERED, SPENT = "answered", "spent"
"""Begin the names `answered RUNG` and `spent FIELD MODEL`. Any other name is a single word."""

_BY_A_PERSON = f"{ANSWERED} {PERSON}"
_AMOUNTS = [field.name for field in fields(Sum)]


class RunCounter:
    """Takes in one run's events in order, and can give its counts at any point."""

    def __init__(self) -> None:
        self.events_read = 0
        self.has_failed = False
        self._started_at: float | None = None
        self._is_taken_over = False
        self._spent: Counter[tuple[int, str]] = Counter()
        self._calls = CallPairer()
        self._steps: dict[str, tuple[float, str]] = {}
        """When each step ended, and what it counts as."""
        self._given: dict[str, tuple[float, str]] = {}
        """The same for values that a person gave to the run, which a fork of it inherits."""
        self._questions: dict[str, str] = {}
        """The open ones, each with the step that it answers for: the one it corrects, or itself."""

    def add(self, event: Event) -> None:
        payload, step = decode(event), event.step
        self.events_read += 1
        if call := self._calls.add(event, payload):
            self._spent.update(_charge(call))
        match payload:
            case events.StepEnded():
                if payload.is_replaced:
                    self._given[step] = event.at, _BY_A_PERSON
                elif name := _counted_as(payload):
                    self._steps[step] = event.at, name
            case events.RunStarted():
                self._started_at = event.at
            case events.RunSettled():
                self.has_failed = payload.status == "failed"
            case events.RunReopened():
                self.has_failed = False
                for each in payload.steps:
                    self._steps.pop(each, None)
            case events.RunForked():
                self._is_taken_over = True
            case events.RequestOpened(request=AskPerson(context=context)):
                scope = "".join(step.rpartition("/")[:2])
                corrected = context.correction
                self._questions[step] = scope + corrected.node if corrected else step
            case events.RequestAnswered(result=Returned()) if step in self._questions:
                self._steps[self._questions.pop(step)] = event.at, _BY_A_PERSON
            case events.RequestAnswered() | events.EffectWithdrawn():
                self._questions.pop(step, None)

    def counts(self, ending: str | None) -> Counts:
        """Return the counts so far, in which the run also counts under the name `ending`."""
        counts = self._spent.copy()
        for call in self._calls.under_way.values():
            counts.update(_charge(call))
        found = list(self._steps.values())
        if self._is_taken_over:
            found = [(at, name) for at, name in found if name.startswith(ANSWERED)]
        elif self._started_at is not None:
            found += self._given.values()
            found += ((self._started_at, name) for name in ("runs", ending) if name)
        counts.update((hour_of(at), name) for at, name in found)
        return counts


def hour_of(at: float) -> int:
    """Return the timestamp at which this moment's local hour began."""
    return int(datetime.fromtimestamp(at).replace(minute=0, second=0, microsecond=0).timestamp())


def _counted_as(ended: events.StepEnded) -> str | None:
    outcome = ended.outcome
    if outcome.rung is None or ended.inherited_from:
        return None
    if outcome.ending == "ok":
        return f"{ANSWERED} {outcome.rung}"
    return "unsure" if outcome.ending == "unsure" else "failed_steps"


def _charge(call: PaidCall) -> Counts:
    hour, charge, payee = hour_of(call.at), call.charge(), call.model or call.agent or "tools"
    amounts = ((name, getattr(charge, name)) for name in _AMOUNTS)
    return {(hour, f"{SPENT} {name} {payee}"): amount for name, amount in amounts if amount}
