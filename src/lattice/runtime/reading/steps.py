"""A run's events, read as a tree of steps. `lattice show` and the Studio both read it here.

The tree holds no prompt or value, only where they are, so that of a long run stays small.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from lattice.contracts import events
from lattice.contracts.codec import EVENT, TIMER, request_type
from lattice.contracts.effects import Address, Cost
from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event
from lattice.contracts.journal import Journal
from lattice.contracts.requests import Prompt
from lattice.contracts.runs import RunRecord
from lattice.lir.errors import UsageError, suggest
from lattice.lir.nodes import AgentRun, Map
from lattice.lir.program import Program
from lattice.lir.values import to_usd
from lattice.runtime.reading.costs import is_unreported
from lattice.runtime.reading.history import enclosing

Ending: TypeAlias = Literal["ok", "unsure", "failed", "skipped"]
State: TypeAlias = Literal[Ending, "running", "waiting", "in_doubt", "stopped"]

_ITEM_INSIDE = re.compile(r"\[\d*\](?=/)")
_TREES_KEPT = 8
_NEAR = 200
"""Reading on through this many events costs less than asking the journal anew."""


@dataclass(slots=True, eq=False)
class Step:
    """A node, a MAP's item or a LOOP's round. What it has used includes the steps inside it."""

    path: str
    node: str
    """Its path with no item's number on the way: `lines/check`. An item's is `lines[3]`."""
    outer: "Step | None"
    began_at: float
    ended_at: float | None = None
    ending: Ending | None = None
    origin: Literal["inherited", "set"] | None = None
    """In a fork, where its result came from."""
    rung: str | None = None
    confidence: float | None = None
    field_confidences: dict[str, float] | None = None
    nanos: int = 0
    unpriced_calls: int = 0
    unreported_calls: int = 0
    tokens: int = 0
    repairs: int = 0
    escalations: int = 0
    open_questions: int = 0
    open_doubts: int = 0
    open_waits: int = 0
    inner: list["Step"] = field(default_factory=list)
    seqs: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_item(self) -> bool:
        return self.path.endswith("]")

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_calls else to_usd(self.nanos)

    @property
    def is_cost_bound(self) -> bool:
        return self.unreported_calls > 0

    @property
    def holds_failure(self) -> bool:
        """Tell whether it, or any step inside it, failed or was unsure."""
        return self.ending in ("failed", "unsure") or any(x.holds_failure for x in self.inner)

    def in_order(self) -> list["Step"]:
        """Return the steps inside this one: items by number, and nodes as they began."""
        return sorted(self.inner, key=_item_number)

    def and_outer(self) -> Iterator["Step"]:
        step: Step | None = self
        while step is not None:
            yield step
            step = step.outer


class StepTree:
    """A run's steps, nested as they ran, each with its state and what it has used."""

    def __init__(self, program: Program, recorded: Iterable[Event] = ()) -> None:
        self.root = Step("", "", None, 0.0)
        self.last_seq = -1
        self.last_at = 0.0
        self.taken_over_by: str | None = None
        """The last fork that took over the run's work."""
        self._nodes = dict(program.graph.walk())
        self._agents = tuple(
            f"{path}/" for path, node in self._nodes.items() if isinstance(node, AgentRun)
        )
        self._steps = {"": self.root}
        self._of_node: defaultdict[str, list[Step]] = defaultdict(list)
        self._open: dict[Address, str] = {}
        for event in recorded:
            self.apply(event)

    def apply(self, event: Event) -> None:
        """Take in the run's next event."""
        self.last_seq, self.last_at = event.seq, event.at
        payload = decode(event)
        is_skipped = isinstance(payload, events.StepEnded) and payload.outcome.ending == "skipped"
        if is_skipped and node_of(event.step).startswith(self._agents):
            return  # An agent's program has a branch for each tool, and nobody wrote those.
        step = self._step(event.step, event.at)
        step.seqs.append(event.seq)
        match payload:
            case events.StepEnded(outcome=outcome):
                step.ending, step.ended_at = outcome.ending, event.at
                step.rung, step.confidence = outcome.rung, outcome.confidence
                step.field_confidences = outcome.field_confidences
                if payload.inherited_from:
                    step.origin = "set" if payload.is_replaced else "inherited"
            case events.CallEnded(used=Cost() as used):
                for each in step.and_outer():
                    each.nanos += used.nanos
                    each.unpriced_calls += payload.is_unpriced
                    each.unreported_calls += used.nanos > 0 and is_unreported(payload.result, used)
                    each.tokens += used.tokens
            case events.ModelCallStarted(
                request=Prompt(purpose="repair" | "escalation" as purpose)
            ):
                for each in step.and_outer():
                    each.repairs += purpose == "repair"
                    each.escalations += purpose == "escalation"
            case events.RequestOpened():
                kind = self._open[Address(step.path, payload.attempt)] = request_type(
                    payload.request
                )
                _count_request(step, kind, 1)
            case events.RequestAnswered() | events.EffectWithdrawn():
                if closed := self._open.pop(Address(step.path, payload.attempt), None):
                    _count_request(step, closed, -1)
            case events.RunForked():
                self.taken_over_by = payload.fork_id
            case events.RunReopened():
                for each in filter(None, map(self._steps.get, payload.steps)):
                    each.ending = each.ended_at = each.rung = each.confidence = each.origin = None
                    each.field_confidences = None

    def find(self, path: str) -> Step:
        if path in self._steps:
            return self._steps[path]
        raise _no_step(path, self._nodes)

    def of_node(self, node: str) -> list[Step]:
        """Return that node's step in every item and round that has reached it."""
        if node not in self._nodes:
            raise _no_step(node, self._nodes)
        return self._of_node.get(node, [])

    def open_requests(self, kind: Literal["question", "doubt"]) -> Iterator[Address]:
        return (address for address, each in self._open.items() if each == kind)

    def op_of(self, step: Step) -> str | None:
        return self._nodes[step.node].op if step.node in self._nodes else None

    def state_of(self, step: Step, *, is_live: bool) -> State:
        """Return a step's state. `is_live` says whether a process is driving the run."""
        if step.ending:
            return step.ending
        if step.open_doubts:
            return "in_doubt"
        # A MAP's other items carry on while one of them waits.
        waits = step.open_questions or step.open_waits
        if waits and not (is_live and isinstance(self._nodes.get(step.node), Map)):
            return "waiting"
        return "running" if is_live else "stopped"

    def states_by_node(self, *, is_live: bool) -> dict[str, dict[State, int]]:
        return {
            node: Counter(each.ending or self.state_of(each, is_live=is_live) for each in steps)
            for node, steps in self._of_node.items()
        }

    def _step(self, path: str, at: float) -> Step:
        if (step := self._steps.get(path)) is None:
            outer = self._step(path[: max(path.rfind("["), path.rfind("/"), 0)], at)
            step = self._steps[path] = Step(path, node_of(path), outer, at)
            outer.inner.append(step)
            if not step.is_item:
                self._of_node[step.node].append(step)
        return step


class RecentTrees:
    """The trees of the runs last looked at. Events are only appended, so a tree just catches up."""

    def __init__(self) -> None:
        self._trees: dict[tuple[str, float], StepTree] = {}

    def of(self, run: RunRecord, load: Callable[[str], Program]) -> StepTree:
        key = run.run_id, run.started_at  # An idempotency key gives a pruned run's id again.
        tree = self._trees.pop(key, None) or StepTree(load(run.program))
        self._trees[key] = tree
        if len(self._trees) > _TREES_KEPT:
            del self._trees[next(iter(self._trees))]
        return tree


def node_of(path: str) -> str:
    """Drop the numbers of the items on the way: `lines/check` for `lines[3]/check`."""
    return _ITEM_INSIDE.sub("", path)


def events_at(journal: Journal, run_id: str, seqs: Iterable[int]) -> Iterator[Event]:
    """Read these events, such as a step's own, without going through the rest of the run."""
    stream: Iterator[Event] = iter(())
    reached = -_NEAR - 1
    for seq in seqs:
        if seq - reached > _NEAR:
            stream = journal.runs.events(run_id, after=seq - 1)
        for event in stream:
            if event.seq == seq:
                yield event
                break
        reached = seq


def events_within(recorded: Iterable[Event], step: str) -> Iterator[Event]:
    """Yield the events of a step and all inside it. `lines/check` is that node in every item."""
    known: set[str] = set()
    for event in recorded:
        paths = {*enclosing(event.step), event.step}
        paths |= set(map(node_of, paths))
        known |= paths
        if step in paths:
            yield event
    if step not in known:
        raise _no_step(step, sorted(known - {""}))


def _no_step(path: str, known: Iterable[str]) -> UsageError:
    problem = f"the run has no step `{path}`"
    return UsageError(problem, fix=suggest(path, known), code="unknown_step")


def _count_request(step: Step, kind: str, change: int) -> None:
    for each in step.and_outer():
        each.open_questions += change * (kind == "question")
        each.open_doubts += change * (kind == "doubt")
        each.open_waits += change * (kind in (TIMER, EVENT))


def _item_number(step: Step) -> int:
    return int(step.path.rpartition("[")[2][:-1] or 0) if step.is_item else 0
