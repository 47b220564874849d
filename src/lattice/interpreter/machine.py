"""The scheduler. Given a program, an input and effects' results, it says what is wanted next.

A run is a tree: a body holds the tasks of its nodes, and the task of a MAP, LOOP or CALL holds
bodies. A result enters at a leaf, and each level above then starts what has become ready. A
part counts against a concurrency limit only while it is working, so a suspended one, such as a
question to a person, holds up nothing.

A failure immediately halts every level that it will reach. Each ends only when its tool calls have
come back and its doubts are settled.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from lattice.contracts.effects import Address, CallTool, Effect, SettleDoubt, Suspension
from lattice.contracts.events import Payload, ScopeFailing, StepEnded
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.dry_run import dry_run_node
from lattice.interpreter.nesting_ops import RunBodies
from lattice.interpreter.ops import NodeWork, run_node
from lattice.interpreter.progress import NOT_RECORDED, PriorProgress
from lattice.interpreter.scope import (
    LEFT_OUT,
    SKIPPED,
    UNKNOWN,
    NotKnown,
    RunFacts,
    Scope,
    is_unknown,
)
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
    """One execution of a graph, with the tasks of its nodes that have started and not ended."""

    scope: Scope
    path: str
    owner: "_Task | None" = None
    position: int = 0
    tasks: dict[str, "_Task"] = field(default_factory=dict)
    working: set["_Task"] = field(default_factory=set)
    halted: bool = False
    failure: Outcome | None = None


@dataclass(slots=True, eq=False)
class _FanOut:
    """The bodies that a MAP, LOOP or CALL is waiting for."""

    request: RunBodies
    unstarted: Iterator[tuple[int, Json]]
    outcomes: list[Outcome]
    bodies: dict[int, _Body] = field(default_factory=dict)
    working: set[_Body] = field(default_factory=set)
    halted: bool = False
    failure: Outcome | None = None


@dataclass(slots=True, eq=False)
class _Task:
    """A node that is running: its op's generator, and what that is waiting for."""

    node: Node
    path: str
    body: _Body
    work: NodeWork
    attempt: int
    awaits: Effect | _FanOut | None = None


class Machine:
    """The interpreter of one run: a deterministic state machine that does no I/O.

    A driver calls `take_commands` to learn which effects are wanted, performs them, and calls
    `deliver` with each result, until `outcome` is set.
    """

    def __init__(
        self,
        program: Program,
        given: Json,
        facts: RunFacts,
        progress: PriorProgress,
        *,
        dry_run: bool = False,
    ) -> None:
        self.outcome: Outcome | None = None
        """Set once the run has ended."""
        self._program = program
        self._progress = progress
        self._run_node = dry_run_node if dry_run else run_node
        self._root = _Body(Scope(program.graph, given, facts, None, None), "")
        self._commands = Commands()
        self._waiting: dict[Address, _Task] = {}
        self._woken: deque[tuple[Address, object]] = deque()
        self._keeps_doubts = True
        self._restore_failure(self._root, "")
        self._schedule(self._root)

    def take_commands(self) -> Commands:
        """Return and clear the commands that have built up since the last call."""
        commands, self._commands = self._commands, Commands()
        return commands

    def deliver(self, address: Address, result: object) -> None:
        """Hand over an effect's result. One that is no longer wanted is ignored."""
        if (task := self._waiting.get(address)) and task not in task.body.working:
            self._woken.append((address, result))
        elif task:
            self._resume(address, result)
        self._resume_woken()

    def stop(self, why: Outcome, *, keep_doubts: bool) -> None:
        """End the run with this outcome, once the tool calls under way have come back."""
        if self.outcome is None:
            self._keeps_doubts &= keep_doubts
            self._root.failure = why if not keep_doubts else self._root.failure or why
            self._halt(self._root)
            self._schedule(self._root)
            self._resume_woken()

    def forget(self, address: Address) -> None:
        """Say that a withdrawn effect will have no result."""
        if task := self._waiting.pop(address, None):
            _drop(task)
            self._propagate(task.body)
            self._resume_woken()

    def steps_around(self, address: Address) -> Iterator[tuple[Node, Step]]:
        """Yield the node that waits for an effect, and then each MAP, LOOP or CALL around it."""
        task = self._waiting.get(address)
        while task is not None:
            yield task.node, self._step(task.body, task.path)
            task = task.body.owner

    def _step(self, body: _Body, path: str) -> Step:
        return Step(path, self._program, body.scope, partial(self._note, path))

    def _resume(self, address: Address, result: object) -> None:
        task = self._waiting.pop(address)
        task.attempt += 1
        self._advance(task, result)
        self._propagate(task.body)

    def _propagate(self, body: _Body) -> None:
        """Schedule a body and then each level above it, after one of its tasks has changed."""
        self._schedule(body)
        while body.owner is not None:
            if (ended := self._schedule_bodies(body.owner)) is not None:
                self._advance(body.owner, ended)
            body = body.owner.body
            self._schedule(body)

    def _resume_woken(self) -> None:
        """Resume the suspended tasks whose results have come, as concurrency limits allow."""
        while self._woken:
            address, result = self._woken[0]
            if (task := self._waiting.get(address)) and not _has_capacity(task):
                return
            self._woken.popleft()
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
            except NotKnown as unknown:  # With no node named, its bodies have run.
                return self._end(task, LEFT_OUT if unknown.args else UNKNOWN)
            if isinstance(wanted, RunBodies):
                outcomes = [SKIPPED] * len(wanted.bindings)
                unstarted = enumerate(wanted.bindings)
                task.awaits = _FanOut(wanted, unstarted, outcomes, halted=task.body.halted)
                self._restore_failure(task.awaits, task.path)
                if (result := self._schedule_bodies(task)) is None:
                    return None
                continue
            address = Address(task.path, task.attempt)
            if (result := self._progress.result(address, wanted)) is NOT_RECORDED:
                return self._request(task, address, wanted)
            task.attempt += 1

    def _request(self, task: _Task, address: Address, effect: Effect) -> None:
        if task.body.halted and not (isinstance(effect, SettleDoubt) and self._keeps_doubts):
            return _drop(task)
        task.awaits = self._commands.wanted[address] = effect
        self._waiting[address] = task
        return _mark_task(task, working=not isinstance(effect, Suspension))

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
                        self._note_ending(_path_of(body, skipped), SKIPPED, True)
                return
        except EvaluationError as error:
            failure = Outcome.failed(error.code, f"the condition {error.message}")
        self._fail(body, replace(failure, step=failure.step or _path_of(body, node)))

    def _schedule(self, body: _Body) -> None:
        """Start the body's ready nodes, and end it if nothing is left."""
        ready, limit = body.scope.ready, body.scope.graph.concurrency
        while ready and (limit is None or len(body.working) < limit):
            node = ready.popleft()
            path = _path_of(body, node)
            if (outcome := self._progress.outcome(path)) is not None:
                if node.checks and (broken := self._broken_replacement(body, node, outcome)):
                    self._fail(body, broken)
                else:
                    self._settle(body, node, outcome, is_new=False)
            elif not body.halted or self._progress.has_acted(path):
                self._begin(body, node, path)
        if body.owner is None:
            if not body.tasks and self.outcome is None:
                self.outcome = _outcome_of(body)
            return
        fan_out = _fan_out_of(body.owner)
        (fan_out.working.add if body.working else fan_out.working.discard)(body)
        if not body.tasks:
            del fan_out.bodies[body.position]
            if body.failure or not body.halted:
                outcome = _outcome_of(body)
                self._note_ending(
                    body.path, outcome, outcome.ending == "ok" or fan_out.request.tolerant
                )
                self._collect(body.owner, body.position, outcome)
        elif body.failure is not None:
            self._collect(body.owner, body.position, body.failure)

    def _broken_replacement(self, body: _Body, node: Node, given: Outcome) -> Outcome | None:
        """Return the failure of a value that a fork was given, if it breaks its node's checks."""
        path = _path_of(body, node)
        if not self._progress.is_replaced(path):
            return None
        try:
            broken = self._step(body, path).check_failure(node.checks, given.value)
        except NotKnown:
            broken = Outcome.failed("invalid", "its checks read a result that has been pruned")
        return broken and replace(broken, step=path)

    def _begin(self, body: _Body, node: Node, path: str) -> None:
        work = self._run_node(node, self._step(body, path))
        task = body.tasks[node.id] = _Task(
            node, path, body, work, self._progress.first_attempt(path)
        )
        self._advance(task, None)

    def _schedule_bodies(self, task: _Task) -> list[Outcome] | Outcome | None:
        """Start more of a task's bodies. Once all have ended, return what the task is told."""
        fan_out = _fan_out_of(task)
        while len(fan_out.working) < fan_out.request.concurrency and (
            item := next(fan_out.unstarted, None)
        ):
            position, bound = item
            index = fan_out.request.first + position
            path = task.path + ("[]" if isinstance(task.node, Call) else f"[{index}]")
            if (outcome := self._progress.outcome(path)) is not None:
                self._collect(task, position, outcome)
            elif not fan_out.halted or self._progress.has_acted(path):
                outer = task.body.scope
                scope = Scope(fan_out.request.graph, bound, outer.facts, outer, index)
                body = fan_out.bodies[position] = _Body(
                    scope, path, task, position, halted=fan_out.halted
                )
                self._restore_failure(body, path)
                self._schedule(body)
        _mark_task(task, working=bool(fan_out.working))
        if fan_out.failure is not None:
            failure = replace(fan_out.failure, ending="failed", value=None, confidence=None)
            if not fan_out.bodies:
                return failure
            if not task.body.scope.handles(task.node, failure):
                self._fail(task.body, failure)
        if fan_out.bodies:
            return None
        if fan_out.halted:
            _drop(task)
            return None
        return UNKNOWN if any(map(is_unknown, fan_out.outcomes)) else fan_out.outcomes

    def _collect(self, task: _Task, position: int, outcome: Outcome) -> None:
        fan_out = _fan_out_of(task)
        fan_out.outcomes[position] = outcome
        if outcome.ending != "ok" and not fan_out.request.tolerant and not fan_out.halted:
            fan_out.failure = outcome
            self._halt_bodies(fan_out)
            if fan_out.bodies and isinstance(task.node, Map):
                self._note(task.path, ScopeFailing(outcome))

    def _fail(self, body: _Body, failure: Outcome) -> None:
        if not body.halted:
            body.failure = failure
            self._halt(body)
            if body.tasks:
                self._note(body.path, ScopeFailing(failure))

    def _restore_failure(self, part: _Body | _FanOut, path: str) -> None:
        """Restore a recorded failure. Rerunning to it could let other steps start or fail first."""
        part.failure = self._progress.failure(path)
        part.halted |= part.failure is not None

    def _halt(self, body: _Body) -> None:
        """Start nothing new here, and withdraw all effects but running tool calls and doubts."""
        body.halted = True
        for task in list(body.tasks.values()):
            address = Address(task.path, task.attempt)
            if isinstance(task.awaits, _FanOut):
                self._halt_bodies(task.awaits)
                if (ended := self._schedule_bodies(task)) is not None:
                    self._advance(task, ended)
            elif isinstance(task.awaits, SettleDoubt) and self._keeps_doubts:
                continue
            elif self._commands.wanted.pop(address, None) is not None:
                _drop(self._waiting.pop(address))
            else:
                self._commands.withdrawn.append(address)
                if not isinstance(task.awaits, CallTool):
                    _drop(self._waiting.pop(address))

    def _halt_bodies(self, fan_out: _FanOut) -> None:
        fan_out.halted = True
        for body in list(fan_out.bodies.values()):
            self._halt(body)
            self._schedule(body)


def _path_of(body: _Body, node: Node) -> str:
    return f"{body.path}/{node.id}" if body.path else node.id


def _fan_out_of(task: _Task) -> _FanOut:
    assert isinstance(task.awaits, _FanOut)
    return task.awaits


def _mark_task(task: _Task, *, working: bool) -> None:
    (task.body.working.add if working else task.body.working.discard)(task)


def _drop(task: _Task) -> None:
    del task.body.tasks[task.node.id]
    task.body.working.discard(task)


def _has_capacity(task: _Task) -> bool:
    """Whether the task can start working without passing a limit above it."""
    while task not in task.body.working:
        body, limit = task.body, task.body.scope.graph.concurrency
        if limit is not None and len(body.working) >= limit:
            return False
        if body.working or body.owner is None:
            return True
        task, fan_out = body.owner, _fan_out_of(body.owner)
        if len(fan_out.working) >= fan_out.request.concurrency:
            return False
    return True


def _outcome_of(body: _Body) -> Outcome:
    if body.failure is not None:
        return body.failure
    try:
        return Outcome.ok(body.scope.evaluate(body.scope.graph.output))
    except NotKnown:
        return UNKNOWN
    except EvaluationError as error:
        return Outcome("failed", None, error.code, f"output {error.message}", step=body.path)
