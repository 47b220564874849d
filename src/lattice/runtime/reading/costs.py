"""Spending, added up from the journal's events one run at a time.

A call counts at what it reserved until its usage comes back, as it does in a budget. A fork
inherits results but no calls, so nothing is counted twice.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import date, datetime
from typing import NamedTuple

from lattice.contracts import events
from lattice.contracts.effects import Cost, Failure
from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event
from lattice.contracts.journal import Journal
from lattice.contracts.models import ModelReply
from lattice.lir.durations import seconds_in
from lattice.lir.errors import UsageError, suggest
from lattice.lir.values import Json, to_usd
from lattice.runtime.reading.history import enclosing, without_items


class Group(NamedTuple):
    """What spending is grouped by. A field is None if a call lacks it or it is not asked for."""

    workflow: str | None = None
    node: str | None = None
    agent: str | None = None
    model: str | None = None
    day: str | None = None

    def only(self, by: Iterable[str]) -> "Group":
        return Group(**{name: getattr(self, name) for name in by})


@dataclass(frozen=True)
class Spending:
    """What one group of calls used."""

    workflow: str | None
    node: str | None
    agent: str | None
    model: str | None
    day: str | None
    cost_usd: float | None
    """None if any call's price is unknown."""
    known_cost_usd: float
    calls: int
    unpriced_calls: int
    unreported_calls: int
    """Their usage never came back, so each is charged the most that it could have used."""
    unreported_cost_usd: float
    """What those were charged: the part of the cost that is only an upper bound."""
    tokens: int
    cached_tokens: int
    repair_share: float
    """From 0 to 1: of the cost, or of the tokens where the cost is zero or unknown."""
    escalation_share: float

    def to_json(self) -> dict[str, Json]:
        return dict(vars(self))


@dataclass(slots=True)
class Sum:
    """Running totals, from which a `Spending` is made. Money is in billionths of a dollar."""

    calls: int = 0
    unpriced_calls: int = 0
    unreported_calls: int = 0
    nanos: int = 0
    unreported_nanos: int = 0
    tokens: int = 0
    cached_tokens: int = 0
    repair_nanos: int = 0
    repair_tokens: int = 0
    escalation_nanos: int = 0
    escalation_tokens: int = 0

    def add(self, other: "Sum") -> None:
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def spending(self, group: Group) -> Spending:
        if self.nanos and not self.unpriced_calls:
            whole, parts = self.nanos, (self.repair_nanos, self.escalation_nanos)
        else:
            whole, parts = self.tokens or 1, (self.repair_tokens, self.escalation_tokens)
        return Spending(
            *group,
            cost_usd=None if self.unpriced_calls else to_usd(self.nanos),
            known_cost_usd=to_usd(self.nanos),
            calls=self.calls,
            unpriced_calls=self.unpriced_calls,
            unreported_calls=self.unreported_calls,
            unreported_cost_usd=to_usd(self.unreported_nanos),
            tokens=self.tokens,
            cached_tokens=self.cached_tokens,
            repair_share=parts[0] / whole,
            escalation_share=parts[1] / whole,
        )


_COUNTS = [field.name for field in fields(Sum)]


def groupings(by: str | Iterable[str]) -> tuple[str, ...]:
    """Parse the names to group by. A node is named within its workflow, so it brings that too."""
    given = ",".join([by] if isinstance(by, str) else by)
    names = given.lower().replace(",", " ").split()
    for name in (name for name in names if name not in Group._fields):
        raise UsageError(f"costs cannot be grouped by `{name}`", fix=suggest(name, Group._fields))
    return tuple(n for n in Group._fields if n in names or (n == "workflow" and "node" in names))


def moment(since: date | str | None) -> float | None:
    """Return the timestamp of a local date or time, or of a time ago such as `7d`."""
    if since is None:
        return None
    if (ago := seconds_in(written := str(since))) is not None:
        return time.time() - ago
    try:
        return datetime.fromisoformat(written).timestamp()
    except (ValueError, OverflowError, OSError):
        problem = f"costs since `{written}`: that is not a date or a duration"
        raise UsageError(problem, fix="write it like 2026-03-01, 2026-03-01T09:00 or 7d") from None


def add_up(journal: Journal, workflow: str | None, since: float | None) -> dict[Group, Sum]:
    """Sum the calls of all runs by group. Memory grows with the groups, never with the runs."""
    sums: dict[Group, Sum] = {}
    for run in journal.runs.latest(None, workflow):
        for call in _calls(journal.runs.events(run.run_id)):
            if since is None or call.at >= since:
                node, day = without_items(call.step), date.fromtimestamp(call.at).isoformat()
                group = Group(run.workflow, node, call.agent, call.model, day)
                sums.setdefault(group, Sum()).add(call.charge())
    return sums


def grouped(sums: dict[Group, Sum], by: tuple[str, ...]) -> list[Spending]:
    """Merge the sums into these groupings, and order them by day and then dearest first."""
    merged: dict[Group, Sum] = {}
    for group, each in sums.items():
        merged.setdefault(group.only(by), Sum()).add(each)
    ordered = sorted(merged.items(), key=lambda g: (g[0].day or "", -g[1].nanos, -g[1].tokens))
    return [each.spending(group) for group, each in ordered]


class PaidCall(NamedTuple):
    """A call that may cost something: to a model, a Python agent or a paid tool."""

    step: str
    at: float
    started: events.ToolCallStarted | events.ModelCallStarted
    agent: str | None
    ended: events.CallEnded | events.EffectWithdrawn | None = None
    """None while it is under way, and for good if it was interrupted."""

    @property
    def model(self) -> str | None:
        return self.started.model if isinstance(self.started, events.ModelCallStarted) else None

    def charge(self) -> Sum:
        """Return what the call used, or what it reserved if its usage never came back."""
        started, ended = self.started, self.ended
        result = ended.result if isinstance(ended, events.CallEnded) else None
        used = started.reserved if ended is None else None
        used = (ended.used if isinstance(ended, events.CallEnded) else used) or Cost()
        charge = Sum(calls=1, nanos=used.nanos, tokens=used.tokens)
        charge.unreported_calls = int(any(used) if ended is None else is_unreported(result, used))
        if isinstance(result, ModelReply):
            charge.cached_tokens = result.cached_tokens
        charge.unreported_nanos = charge.nanos * charge.unreported_calls
        if isinstance(started, events.ModelCallStarted):
            ended_unpriced = isinstance(ended, events.CallEnded) and ended.is_unpriced
            charge.unpriced_calls = int(started.is_unpriced or ended_unpriced)
            if started.request.purpose == "repair":
                charge.repair_nanos, charge.repair_tokens = used
            elif started.request.purpose == "escalation":
                charge.escalation_nanos, charge.escalation_tokens = used
        return charge


def is_unreported(result: object, used: Cost) -> bool:
    """Tell whether a call ended without its usage, and so is charged the most it could use."""
    if isinstance(result, ModelReply):
        return result.cost_usd is None and None in (result.input_tokens, result.output_tokens)
    return isinstance(result, Failure) and any(used)


class CallPairer:
    """Pairs the starts and ends of one run's calls, as its events are given in order."""

    def __init__(self) -> None:
        self.under_way: dict[tuple[str, int], PaidCall] = {}
        self._agents: dict[str, str] = {}

    def add(self, event: Event, payload: events.Payload) -> PaidCall | None:
        """Take in an event, and return the call that it ends or shows to have been interrupted."""
        step, agents = event.step, self._agents
        match payload:
            case events.StepEnded():
                agents.pop(step, None)
            case events.ModelCallStarted() | events.ToolCallStarted() if _may_cost(payload):
                interrupted = self.under_way.get((step, payload.attempt))
                around = [agents[each] for each in (*enclosing(step), step) if each in agents]
                if isinstance(payload, events.ToolCallStarted) and payload.request.agent:
                    around.append(payload.request.name)
                agent = around[-1] if around else None
                self.under_way[step, payload.attempt] = PaidCall(step, event.at, payload, agent)
                return interrupted
            case events.CallEnded() | events.EffectWithdrawn():
                call = self.under_way.pop((step, payload.attempt), None)
                return call._replace(ended=payload) if call else None
            case events.EffectPerformed():  # It may have taken an interrupted call's address.
                return self.under_way.pop((step, payload.attempt), None)
            case events.AgentStarted():
                agents[step] = payload.agent
        return None


def _calls(recorded: Iterable[Event]) -> Iterator[PaidCall]:
    calls = CallPairer()
    yield from filter(None, (calls.add(event, decode(event)) for event in recorded))
    yield from calls.under_way.values()


def _may_cost(started: events.ToolCallStarted | events.ModelCallStarted) -> bool:
    if isinstance(started, events.ModelCallStarted):
        return True
    return started.request.agent or bool(started.reserved and started.reserved.nanos)
