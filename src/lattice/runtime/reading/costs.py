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
from lattice.contracts.events import Event
from lattice.contracts.journal import Journal
from lattice.interpreter.agent_op import AGENT_STARTED
from lattice.lir.durations import seconds_in
from lattice.lir.errors import UsageError, suggest
from lattice.lir.values import Json, to_usd
from lattice.runtime.reading.history import enclosing, without_items


class Group(NamedTuple):
    """None where a call has no agent or no model, or where spending is not told apart by it."""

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
    """A node is named within its workflow, so that comes with it."""
    given = ",".join([by] if isinstance(by, str) else by)
    names = given.lower().replace(",", " ").split()
    for name in (name for name in names if name not in Group._fields):
        raise UsageError(f"costs cannot be grouped by `{name}`", fix=suggest(name, Group._fields))
    return tuple(n for n in Group._fields if n in names or (n == "workflow" and "node" in names))


def moment(since: date | str | None) -> float | None:
    """From a local date or time, or from how long ago, as in `7d`."""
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
    """Memory grows with the number of groups, never with the number of runs."""
    sums: dict[Group, Sum] = {}
    for run in journal.runs.latest(None, workflow):
        for call in _calls(journal.runs.events(run.run_id)):
            start = call.start
            if since is None or start.at >= since:
                node, day = without_items(start.step), date.fromtimestamp(start.at).isoformat()
                group = Group(run.workflow, node, call.agent, call.model, day)
                sums.setdefault(group, Sum()).add(call.charge())
    return sums


def grouped(sums: dict[Group, Sum], by: tuple[str, ...]) -> list[Spending]:
    """By day, then dearest first."""
    merged: dict[Group, Sum] = {}
    for group, each in sums.items():
        merged.setdefault(group.only(by), Sum()).add(each)
    ordered = sorted(merged.items(), key=lambda g: (g[0].day or "", -g[1].nanos, -g[1].tokens))
    return [each.spending(group) for group, each in ordered]


class Call(NamedTuple):
    """A call to a model or a Python agent."""

    start: Event
    end: Event | None
    agent: str | None

    @property
    def model(self) -> str | None:
        name: str | None = self.start.data.get("model")
        return name

    def charge(self) -> Sum:
        return _charge(self.start, self.end)


class Calls:
    """Pairs the starts and ends of one run's calls, as its events are given in order."""

    def __init__(self) -> None:
        self.under_way: dict[tuple[str, int], Call] = {}
        self._agents: dict[str, str] = {}

    def add(self, event: Event) -> Call | None:
        """The call that this event ends, or shows to have been interrupted."""
        step, data, agents = event.step, event.data, self._agents
        if event.kind == AGENT_STARTED:
            agents[step] = data["agent"]
        elif event.kind == events.STEP_ENDED:
            agents.pop(step, None)
        elif event.kind == events.EFFECT_STARTED and _may_cost(data):
            interrupted = self.under_way.get((step, data["attempt"]))
            around = [agents[each] for each in (*enclosing(step), step) if each in agents]
            if data["request"]["type"] == "agent":
                around.append(data["request"]["name"])
            agent = around[-1] if around else None
            self.under_way[step, data["attempt"]] = Call(event, None, agent)
            return interrupted
        elif event.kind in (events.EFFECT_ENDED, events.EFFECT_WITHDRAWN):
            is_own = "request" not in data  # Otherwise another effect has taken its address.
            call = self.under_way.pop((step, data["attempt"]), None)
            return call._replace(end=event) if call and is_own else call
        return None


def _calls(recorded: Iterable[Event]) -> Iterator[Call]:
    calls = Calls()
    yield from filter(None, map(calls.add, recorded))
    yield from calls.under_way.values()


def _may_cost(started: dict[str, Json]) -> bool:
    is_paid = started.get("reserved", {}).get("nanos")
    return bool(is_paid) or started["request"]["type"] in ("model", "agent")


def _charge(start: Event, end: Event | None) -> Sum:
    reserved = start.data.get("reserved", {})
    used = reserved if end is None else end.data.get("used", {})
    result = (end and end.data.get("result")) or {}
    is_cut_short = end is None or result.get("type") == "failure"
    is_counted = "cost_usd" in result or result.keys() >= {"input_tokens", "output_tokens"}
    lacks_usage = result.get("type") == "reply" and not is_counted
    charge = Sum(
        calls=1,
        unpriced_calls=int("unpriced" in start.data or used.get("nanos", 0) is None),
        unreported_calls=int(lacks_usage or (is_cut_short and any(used.values()))),
        nanos=used.get("nanos") or 0,
        tokens=used.get("tokens", 0),
        cached_tokens=result.get("cached_tokens", 0),
    )
    charge.unreported_nanos = charge.nanos * charge.unreported_calls
    match start.data["request"].get("purpose"):
        case "repair":
            charge.repair_nanos, charge.repair_tokens = charge.nanos, charge.tokens
        case "escalation":
            charge.escalation_nanos, charge.escalation_tokens = charge.nanos, charge.tokens
    return charge
