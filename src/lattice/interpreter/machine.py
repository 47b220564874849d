"""The scheduler. Given a program, an input and effects' results, it says what is wanted next.

A run is a tree: a body holds the tasks of its nodes, and the task of a MAP, LOOP or CALL holds
bodies. A result enters at a leaf, and each level above then starts what has become ready. A
part counts against a concurrency limit only while it is working, so one that waits for a person
holds up nothing.

A failure at once halts every level that it will reach. Each of them ends only when its tool
calls have come back and its doubts are settled.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from lattice.contracts.effects import Address, CallTool, Effect, ForPerson, SettleDoubt
from lattice.contracts.events import Payload, ScopeFailing, StepEnded
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.dry_run import rehearse_node
from lattice.interpreter.nesting_ops import RunBodies
from lattice.interpreter.ops import NodeWork, run_node
from lattice.interpreter.past import NOT_RECORDED, Past
from lattice.interpreter.scope import SKIPPED, UNKNOWN, NotKnown, RunFacts, Scope
from lattice.interpreter.step import Step
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.nodes import Call, Map, Node
from lattice.lir.program import Program
from lattice.lir.values import Json


@dataclass(slots=True)
class Commands:
    """What has happened, and what is wanted, since the driver last asked."""

    notes: list[tuple[str, Payload]] = field(default_factory=list)
    """Events, each after its step."""
    wanted: dict[Address, Effect] = field(default_factory=dict)
    withdrawn: list[Address] = field(default_factory=list)
    """No longer wanted. A tool call among them is still awaited, until delivered or forgotten."""


@dataclass(slots=True, eq=False)
class _Body:
    scope: Scope
    path: str
    owner: "_Task | None" = None
    position: int = 0
    tasks: dict[str, "_Task"] = field(default_factory=dict)
    working: set["_Task"] = field(default_factory=set)
    halted: bool = False
    failure: Outcome | None = None


@dataclass(slots=True, eq=False)
class _Fan:
    request: RunBodies
    unstarted: Iterator[tuple[int, Json]]
    outcomes: list[Outcome]
    bodies: dict[int, _Body] = field(default_factory=dict)
    working: set[_Body] = field(default_factory=set)
    halted: bool = False
    failure: Outcome | None = None


@dataclass(slots=True, eq=False)
class _Task:
    node: Node
    path: str
    body: _Body
    work: NodeWork
    attempt: int
    awaits: Effect | _Fan | None = None


class Machine:
    def __init__(
        self, program: Program, given: Json, facts: RunFacts, past: Past, *, dry_run: bool = False
    ) -> None:
        self.outcome: Outcome | None = None
        """Set once the run has ended."""
        self._program = program
        self._past = past
        self._run_node = rehearse_node if dry_run else run_node
        self._root = _Body(Scope(program.graph, given, facts, None, None), "")
        self._commands = Commands()
        self._waiting: dict[Address, _Task] = {}
        self._answered: deque[tuple[Address, object]] = deque()
        self._keeps_doubts = True
        self._recall_failure(self._root, "")
        self._pump(self._root)

    def take_commands(self) -> Commands:
        commands, self._commands = self._commands, Commands()
        return commands

    def deliver(self, address: Address, result: object) -> None:
        """Hand over an effect's result. One that is no longer wanted is ignored."""
        if (task := self._waiting.get(address)) and task not in task.body.working:
            self._answered.append((address, result))
        elif task:
            self._resume(address, result)
        self._wake_answered()

    def stop(self, why: Outcome, *, keep_doubts: bool) -> None:
        """End the run with this outcome, once the tool calls under way have come back."""
        if self.outcome is None:
            self._keeps_doubts &= keep_doubts
            self._root.failure = why if not keep_doubts else self._root.failure or why
            self._halt(self._root)
            self._pump(self._root)
            self._wake_answered()

    def forget(self, address: Address) -> None:
        """Say that a withdrawn effect will have no result."""
        if task := self._waiting.pop(address, None):
            _drop(task)
            self._climb(task.body)
            self._wake_answered()

    def _resume(self, address: Address, result: object) -> None:
        task = self._waiting.pop(address)
        task.attempt += 1
        self._advance(task, result)
        self._climb(task.body)

    def _climb(self, body: _Body) -> None:
        self._pump(body)
        while body.owner is not None:
            if (ended := self._pump_fan(body.owner)) is not None:
                self._advance(body.owner, ended)
            body = body.owner.body
            self._pump(body)

    def _wake_answered(self) -> None:
        """A task that waited for a person takes its turn under the limits above it again."""
        while self._answered:
            address, result = self._answered[0]
            if (task := self._waiting.get(address)) and not _has_room(task):
                return
            self._answered.popleft()
            if task:
                self._resume(address, result)

    def _advance(self, task: _Task, result: object) -> None:
        """Run a task until it ends, or needs something that it does not have yet."""
        while True:
            try:
                if result is UNKNOWN:
                    wanted = task.work.throw(NotKnown())
                else:
                    wanted = task.work.send(result)
            except StopIteration as end:
                return self._end(task, end.value)
            if isinstance(wanted, RunBodies):
                outcomes = [SKIPPED] * len(wanted.bindings)
                unstarted = enumerate(wanted.bindings)
                task.awaits = _Fan(wanted, unstarted, outcomes, halted=task.body.halted)
                self._recall_failure(task.awaits, task.path)
                if (result := self._pump_fan(task)) is None:
                    return None
                continue
            address = Address(task.path, task.attempt)
            if (result := self._past.result(address, wanted)) is NOT_RECORDED:
                return self._request(task, address, wanted)
            task.attempt += 1

    def _request(self, task: _Task, address: Address, effect: Effect) -> None:
        if task.body.halted and not (isinstance(effect, SettleDoubt) and self._keeps_doubts):
            return _drop(task)
        task.awaits = self._commands.wanted[address] = effect
        self._waiting[address] = task
        return _mark_task(task, working=not isinstance(effect, ForPerson))

    def _end(self, task: _Task, outcome: Outcome) -> None:
        _drop(task)
        self._note_ending(task.path, outcome, task.body.scope.handles(task.node, outcome))
        self._settle(task.body, task.node, outcome, is_new=True)

    def _note_ending(self, path: str, outcome: Outcome, handled: bool) -> None:
        self._commands.notes.append((path, StepEnded(outcome, not handled)))

    def _note(self, path: str, payload: Payload) -> None:
        self._commands.notes.append((path, payload))

    def _settle(self, body: _Body, node: Node, outcome: Outcome, *, is_new: bool) -> None:
        failure = outcome
        try:
            if body.scope.handles(node, outcome):
                for skipped in body.scope.settle(node, outcome):
                    if is_new:
                        self._note_ending(_inside(body, skipped), SKIPPED, True)
                return
        except EvaluationError as error:
            failure = Outcome.failed(error.code, f"the condition {error.message}")
        self._fail(body, replace(failure, step=failure.step or _inside(body, node)))

    def _pump(self, body: _Body) -> None:
        """Start the body's ready nodes, and end it if nothing is left."""
        ready, limit = body.scope.ready, body.scope.graph.concurrency
        while ready and (limit is None or len(body.working) < limit):
            node = ready.popleft()
            path = _inside(body, node)
            if (outcome := self._past.outcome(path)) is not None:
                self._settle(body, node, outcome, is_new=False)
            elif not body.halted or self._past.has_acted(path):
                self._begin(body, node, path)
        if body.owner is None:
            if not body.tasks and self.outcome is None:
                self.outcome = _conclude(body)
            return
        fan = _fan_of(body.owner)
        (fan.working.add if body.working else fan.working.discard)(body)
        if not body.tasks:
            del fan.bodies[body.position]
            if body.failure or not body.halted:
                outcome = _conclude(body)
                self._note_ending(
                    body.path, outcome, outcome.ending == "ok" or fan.request.tolerant
                )
                self._collect(body.owner, body.position, outcome)
        elif body.failure is not None:
            self._collect(body.owner, body.position, body.failure)

    def _begin(self, body: _Body, node: Node, path: str) -> None:
        step = Step(path, self._program, body.scope, partial(self._note, path))
        work = self._run_node(node, step)
        task = body.tasks[node.id] = _Task(node, path, body, work, self._past.first_attempt(path))
        self._advance(task, None)

    def _pump_fan(self, task: _Task) -> list[Outcome] | Outcome | None:
        """Start more of a task's bodies. Once all have ended, return what the task is told."""
        fan = _fan_of(task)
        while len(fan.working) < fan.request.concurrency and (item := next(fan.unstarted, None)):
            position, bound = item
            index = fan.request.first + position
            path = task.path + ("[]" if isinstance(task.node, Call) else f"[{index}]")
            if (outcome := self._past.outcome(path)) is not None:
                self._collect(task, position, outcome)
            elif not fan.halted or self._past.has_acted(path):
                outer = task.body.scope
                scope = Scope(fan.request.graph, bound, outer.facts, outer, index)
                body = fan.bodies[position] = _Body(scope, path, task, position, halted=fan.halted)
                self._recall_failure(body, path)
                self._pump(body)
        _mark_task(task, working=bool(fan.working))
        if fan.failure is not None:
            failure = replace(fan.failure, ending="failed", value=None, confidence=None)
            if not fan.bodies:
                return failure
            if not task.body.scope.handles(task.node, failure):
                self._fail(task.body, failure)
        if fan.bodies:
            return None
        if fan.halted:
            _drop(task)
            return None
        return UNKNOWN if any(each is UNKNOWN for each in fan.outcomes) else fan.outcomes

    def _collect(self, task: _Task, position: int, outcome: Outcome) -> None:
        fan = _fan_of(task)
        fan.outcomes[position] = outcome
        if outcome.ending != "ok" and not fan.request.tolerant and not fan.halted:
            fan.failure = outcome
            self._halt_fan(fan)
            if fan.bodies and isinstance(task.node, Map):
                self._note(task.path, ScopeFailing(outcome))

    def _fail(self, body: _Body, failure: Outcome) -> None:
        if not body.halted:
            body.failure = failure
            self._halt(body)
            if body.tasks:
                self._note(body.path, ScopeFailing(failure))

    def _recall_failure(self, part: _Body | _Fan, path: str) -> None:
        """Finding the failure again would not do: other steps could start, or fail, before it."""
        part.failure = self._past.failure(path)
        part.halted |= part.failure is not None

    def _halt(self, body: _Body) -> None:
        """Start nothing new in here, and give up on all but tool calls under way, and doubts."""
        body.halted = True
        for task in list(body.tasks.values()):
            address = Address(task.path, task.attempt)
            if isinstance(task.awaits, _Fan):
                self._halt_fan(task.awaits)
                if (ended := self._pump_fan(task)) is not None:
                    self._advance(task, ended)
            elif isinstance(task.awaits, SettleDoubt) and self._keeps_doubts:
                continue
            elif self._commands.wanted.pop(address, None) is not None:
                _drop(self._waiting.pop(address))
            else:
                self._commands.withdrawn.append(address)
                if not isinstance(task.awaits, CallTool):
                    _drop(self._waiting.pop(address))

    def _halt_fan(self, fan: _Fan) -> None:
        fan.halted = True
        for body in list(fan.bodies.values()):
            self._halt(body)
            self._pump(body)


def _inside(body: _Body, node: Node) -> str:
    return f"{body.path}/{node.id}" if body.path else node.id


def _fan_of(task: _Task) -> _Fan:
    assert isinstance(task.awaits, _Fan)
    return task.awaits


def _mark_task(task: _Task, *, working: bool) -> None:
    (task.body.working.add if working else task.body.working.discard)(task)


def _drop(task: _Task) -> None:
    del task.body.tasks[task.node.id]
    task.body.working.discard(task)


def _has_room(task: _Task) -> bool:
    """Whether the task can start working without passing a limit above it."""
    while task not in task.body.working:
        body, limit = task.body, task.body.scope.graph.concurrency
        if limit is not None and len(body.working) >= limit:
            return False
        if body.working or body.owner is None:
            return True
        task, fan = body.owner, _fan_of(body.owner)
        if len(fan.working) >= fan.request.concurrency:
            return False
    return True


def _conclude(body: _Body) -> Outcome:
    if body.failure is not None:
        return body.failure
    try:
        return Outcome.ok(body.scope.evaluate(body.scope.graph.output))
    except NotKnown:
        return UNKNOWN
    except EvaluationError as error:
        return Outcome("failed", None, error.code, f"output {error.message}", step=body.path)
