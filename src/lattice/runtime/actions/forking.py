"""Forks a run: the new run inherits the results before one step, and runs the rest again."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from lattice.compiler import Workflow
from lattice.contracts.events import RunForked, ScopeFailing, StepEnded
from lattice.contracts.journal import Journal
from lattice.contracts.ledger import Origin
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.interpreter.gated_calls import effects_of
from lattice.interpreter.machine import Machine
from lattice.interpreter.scope import is_unknown
from lattice.lir.advice import Advice, Command, by_command
from lattice.lir.errors import UsageError, suggest
from lattice.lir.nodes import Calling, Graph, Human, Loop, Merge, Nesting, Node, Pack, Switch
from lattice.lir.program import Program
from lattice.lir.schema import summarise
from lattice.lir.values import Json
from lattice.runtime.actions.reopening import RunIsBusy, heir_of, refuse_if_superseded
from lattice.runtime.actions.starting import (
    ChosenId,
    FromFork,
    RunRequest,
    admit,
    launch,
    prepare_to_admit,
    run_with_id,
)
from lattice.runtime.actions.versions import require_run_as_seen
from lattice.runtime.driving.driver import facts_of
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.log import RunLog
from lattice.runtime.ledger.fingerprints import origin_of
from lattice.runtime.reading.history import History, enclosing, without_items
from lattice.runtime.setup.checking import Runnable

_PART = re.compile(r"([^/\[]+)(\[(\d*)\])?")
_AS_SHOWN = by_command("name it as `lattice show` does", "name it as the timeline does")

_Route = list[tuple[str, str | None]]
"""A step's nodes, outermost first, each with its item's number if the path gives one."""


@dataclass(frozen=True)
class OneTime:
    """What makes a request for a fork safe to repeat: its key, and the version that it saw."""

    chosen_id: ChosenId | None = None
    seen: int | None = None

    def earlier_fork(self, journal: Journal, original: RunRecord) -> str | None:
        """Return the fork that this request has started already. Raise if the run has moved on."""
        if self.chosen_id and (earlier := run_with_id(journal, self.chosen_id)):
            return earlier
        require_run_as_seen(journal, original.run_id, self.seen)
        return None


UNGUARDED = OneTime()


async def begin_fork(
    engine: Engine,
    original: RunRecord,
    edited: Workflow | None,
    at: str,
    replaced: Mapping[str, Json],
    allow_effects: bool,
    guard: OneTime = UNGUARDED,
) -> str:
    """Start the fork in the background, and return its id."""
    if earlier := guard.earlier_fork(engine.journal, original):
        return earlier
    runnable = engine.check(edited).runnable() if edited else engine.runnable_for(original)
    _require_fit(runnable, original, at)
    replacements = {step: _replacement(runnable, step, given) for step, given in replaced.items()}

    def inheritance(history: History) -> dict[str, StepEnded]:
        for step in (at, *replaced):
            _require_items(history, step)
        kept = _Inheritance(history, runnable.program, [at, *replaced], allow_effects)
        endings = kept.endings() | replacements
        if replacements:
            _require_checks(runnable.program, original, endings)
        return endings

    origin = replace(origin_of(original), redo=[at])
    return await _fork(engine, original, runnable, inheritance, origin, allow_effects, guard=guard)


async def begin_again(engine: Engine, original: RunRecord, guard: OneTime = UNGUARDED) -> str:
    """Start a fork that makes the calls which a run held back as repeats, and return its id."""
    if earlier := guard.earlier_fork(engine.journal, original):
        return earlier
    history = History(engine.journal.runs.events(original.run_id))
    refuse_if_superseded(engine.journal, original, history)
    held = [step for step, each in history.repeats.items() if not each.is_in_doubt]
    runnable = engine.runnable_for(original)
    nodes = [_find(runnable.program.graph, step) for step in held]
    held = [s for s, node in zip(held, nodes, strict=True) if not getattr(node, "key", None)]
    if not held:
        problem = "held back no call" if not nodes else "held back only calls that have a `key`"
        fix = "to make a call that has a key again, give it another key"
        raise UsageError(f"run {original.run_id} {problem}", fix=fix, code="no_repeat")
    origin = replace(origin_of(original), redo=held, again=engine.journal.ledger.next_epoch())

    def inheritance(history: History) -> dict[str, StepEnded]:
        return _Inheritance(history, runnable.program, held, allow_effects=True).endings()

    return await _fork(engine, original, runnable, inheritance, origin, True, guard=guard)


async def begin_retry(
    engine: Engine,
    original: RunRecord,
    runnable: Runnable,
    steps: list[str],
    answers: Mapping[str, Json],
    batch_id: str,
) -> str:
    """Start a fork that takes a stopped row on from these steps, and makes no call a second time.

    The steps in `answers` take those values. Any other that was unsure is run again.
    """
    history = History(engine.journal.runs.events(original.run_id))
    refuse_if_superseded(engine.journal, original, history)
    for step in steps:
        _require_fit(runnable, original, step)
    given = {each: _replacement(runnable, each, value) for each, value in answers.items()}

    def inheritance(history: History) -> dict[str, StepEnded]:
        return _Inheritance(history, runnable.program, steps, True).endings() | given

    origin = replace(origin_of(original), redo=())
    return await _fork(engine, original, runnable, inheritance, origin, True, batch_id)


def _require_fit(runnable: Runnable, original: RunRecord, step: str) -> None:
    """Raise unless the workflow has this step, and takes the run's input."""
    _find(runnable.program.graph, step)
    if violations := runnable.program.validator.violations(original.input):
        raise UsageError(f"the run's input does not fit the workflow: {summarise(violations)}")


async def _fork(
    engine: Engine,
    original: RunRecord,
    runnable: Runnable,
    inheritance: Callable[[History], dict[str, StepEnded]],
    origin: Origin,
    allow_effects: bool,
    batch_id: str | None = None,
    guard: OneTime = UNGUARDED,
) -> str:
    journal = engine.journal
    endings = inheritance(History(journal.runs.events(original.run_id)))
    replaced = _holders_of_work(journal, original) if allow_effects else []
    # One that is being driven could go on to act, so it is stopped before anything is inherited.
    for run in (each for each in replaced if journal.runs.is_owned(each.run_id)):
        with journal.transaction(durable=True):
            journal.runs.ask_to_cancel(run.run_id)
        engine.take_up(run.run_id)
        await engine.settled(run.run_id)
        endings = inheritance(History(journal.runs.events(original.run_id)))
    inherited = {
        step: replace(ending, inherited_from=original.run_id) for step, ending in endings.items()
    }
    key = next((each.key for each in replaced if each.key), None)
    request = FromFork(original.run_id, inherited, allow_effects, origin, key, batch_id)
    prepare_to_admit(engine, runnable)
    with journal.transaction():
        if earlier := guard.earlier_fork(journal, original):  # It may have come during a wait.
            return earlier
        asked = RunRequest(runnable, original.input, origin=request, chosen_id=guard.chosen_id)
        if not (admission := admit(engine, asked)).is_new:
            return admission.run_id
        graph = runnable.program.graph
        calls = {step for step in endings if isinstance(_node_at(graph, _route(step)), Calling)}
        journal.ledger.inherit(original.run_id, calls, origin, admission.run_id)
        unfinished = [run for run in replaced if journal.runs.ask_to_cancel(run.run_id)]
        for run in replaced:
            _hand_over(engine, run, admission.run_id)
    launch(engine, admission)
    for run in unfinished:
        await engine.settled(run.run_id)
    return admission.run_id


def _holders_of_work(journal: Journal, original: RunRecord) -> list[RunRecord]:
    """Return the runs that a fork with effects takes over from: its ancestors, and their heirs."""
    found: dict[str, RunRecord] = {}
    run: RunRecord | None = original
    while run is not None:
        latest = journal.runs.with_key(run.workflow, run.key) if run.key else None
        found |= {each.run_id: each for each in (run, heir_of(journal, latest or run))}
        run = journal.runs.get(run.forked_from or "")
    return list(found.values())


def _hand_over(engine: Engine, run: RunRecord, fork_id: str) -> None:
    """Note the fork in a run, and give it that run's row."""

    def note(log: RunLog, _: History) -> bool:
        log.add("", RunForked(log.run.status, fork_id))
        log.commit()
        return False

    if engine.is_driving(run.run_id) or not engine.take_up_here(run.run_id, note):
        raise RunIsBusy(f"run {run.run_id} has just been resumed", fix="fork it again")
    engine.journal.batches.replace_run(run.run_id, fork_id)


class _Inheritance:
    """Decides which of a run's results a fork keeps."""

    def __init__(
        self, history: History, program: Program, starts: list[str], allow_effects: bool
    ) -> None:
        self._history = history
        self._program = program
        self._graph = program.graph
        self._starts = starts
        self._allow_effects = allow_effects
        self._reach = _Reach()
        self._again = {path for path in history.endings if self._follows(path, starts)}
        self._again.update(history.failed_steps())
        self._again.update(p for p, ended in history.endings.items() if is_unknown(ended.outcome))

    def endings(self) -> dict[str, StepEnded]:
        if self._allow_effects:
            self._refuse_unsettled_calls()
        nodes = {
            path: node
            for path, ending in self._history.endings.items()
            if path not in self._again and ending.outcome.ending != "skipped"
            if (node := _node_at(self._graph, _route(path)))
        }
        anew = {path for path, node in nodes.items() if self._is_asked_anew(path, node)}
        questions = list(set(map(without_items, anew)))
        kept = {}
        for path, node in nodes.items():
            ending = self._history.endings[path]
            is_ok = ending.outcome.ending == "ok"
            # What is worked out from an answer must not carry the old one past the new.
            is_derived = is_ok and isinstance(node, Pack | Merge | Switch | Nesting)
            if path in anew or (is_derived and self._follows(path, questions)):
                continue
            if is_ok and not path.endswith("]") and node.validator.violations(ending.outcome.value):
                problem = f"the result of `{path}` does not fit the edited workflow"
                raise UsageError(
                    problem, fix=by_command(f"fork with --at '{path}'", "fork at that step")
                )
            kept[path] = ending
        return kept

    def _follows(self, path: str, starts: list[str]) -> bool:
        return any(self._reach.follows(self._graph, _route(path), _route(s)) for s in starts)

    def _refuse_unsettled_calls(self) -> None:
        """Raise if a call may have acted and has no result.

        With no result to inherit, the fork would make a call that nobody asked it to repeat.
        """
        for step in self._history.unsettled_calls():
            if not self._follows(step, self._starts):
                raise UsageError(
                    f"`{step}` may have acted but has no result, so the fork would call it again",
                    fix=Advice(
                        "resolve or resume the run first, or ",
                        Command(f"give --set '{step}=JSON'", "replace that step's result"),
                    ),
                    code="would_repeat",
                )

    def _is_asked_anew(self, path: str, node: Node) -> bool:
        """Say whether the fork must put this question again, as it has steps to run after it.

        That holds for approvals. In a fork that makes calls it holds for every question but a
        correction, since any answer may be what permits a call.
        """
        if not isinstance(node, Human):
            return False
        if not (_is_approval(node) or (self._allow_effects and node.corrects is None)):
            return False
        if any(self._runs_after(path)):
            return True
        holders = [each for each in enclosing(path) if not each.endswith("]")]
        later = (each for holder in holders for each in self._runs_after(holder))
        return self._allow_effects and any(any(effects_of(each, self._program)) for each in later)

    def _runs_after(self, path: str) -> Iterator[Node]:
        """Yield the nodes that come after this step in its scope, and that the fork may run."""
        endings = self._history.endings
        if any(outer in endings and outer not in self._again for outer in enclosing(path)):
            return
        scope, _, name = path.rpartition("/")
        outer = _node_at(self._graph, _route(scope))
        prefix, body = (
            (f"{scope}/", outer.body) if isinstance(outer, Nesting) else ("", self._graph)
        )
        for later in self._reach.descendants(body, name):
            ending = endings.get(prefix + later)
            is_open = ending is None or prefix + later in self._again
            if is_open or (self._allow_effects and ending and ending.outcome.ending == "skipped"):
                yield body.by_id[later]


class _Reach:
    """Answers which steps of a program come after which."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, str], set[str]] = {}

    def descendants(self, graph: Graph, name: str) -> set[str]:
        if (id(graph), name) not in self._known:
            found = self._known[id(graph), name] = set()
            for node in graph.nodes:
                if node.id == name or node.id in found:
                    found.update(graph.outgoing[node.id])
        return self._known[id(graph), name]

    def follows(self, graph: Graph, step: _Route, start: _Route) -> bool:
        """Say whether a step is the start, holds it, is inside it, or comes after it."""
        for (name, item), (start_name, start_item) in zip(step, start, strict=False):
            if name != start_name:
                return name in self.descendants(graph, start_name)
            node = graph.by_id[name]
            if item and start_item and item != start_item:
                return isinstance(node, Loop) and int(item) > int(start_item)
            if isinstance(node, Loop) and not start_item and item not in (None, "0"):
                return True
            if isinstance(node, Nesting):
                graph = node.body
        return True


def _require_items(history: History, step: str) -> None:
    """Raise if the path names an item that the run did not have.

    A mistyped number would give a fork that runs nothing again, and looks like a success.
    """
    for item in (each for each in (*enclosing(step), step) if each.endswith("]")):
        holder = history.outcome(item.rpartition("[")[0])
        if holder and holder.ending == "ok" and item not in history.endings:
            raise UsageError(f"the run has no `{item}`", fix=_AS_SHOWN)


def _replacement(runnable: Runnable, step: str, value: Json) -> StepEnded:
    """Validate a value for a step. The node's `checks` read state, so they are tested later."""
    node = _find(runnable.program.graph, step)
    if _is_approval(node):
        raise UsageError(f"`{step}` is an approval, which a fork asks for anew", fix="leave it out")
    inside = [each for _, each in node.body.walk()] if isinstance(node, Nesting) else []
    if any(isinstance(each, Human) and each.assignee for each in (node, *inside)):
        problem = f"`{step}` asks a question that only its assignee may answer"
        raise UsageError(problem, fix="leave it out", code="not_assignee")
    *outer, (_, item) = _route(step)
    if item is not None or any(index is None for _, index in outer):
        raise UsageError(f"`{step}` is not one step", fix=_AS_SHOWN)
    violations = node.validator.violations(value)
    if node.python_type and not violations:
        violations = runnable.python_rules(node.python_type).violations(value)
    if violations:
        raise UsageError(f"the value for `{step}` is not valid: {summarise(violations)}")
    return StepEnded(Outcome.ok(value), is_replaced=True)


def _require_checks(program: Program, original: RunRecord, endings: dict[str, StepEnded]) -> None:
    """Raise if a replaced value breaks its step's checks, before any run is stopped or started.

    The machine tests them as it takes in what is inherited. If they read a result that has yet to
    be worked out again, it gets no further here, and the fork itself fails at that step.
    """
    history = History()
    history.endings = endings
    machine = Machine(program, original.input, facts_of(original), history)
    notes = (note for _, note in machine.take_commands().notes)
    ended = (note.outcome for note in notes if isinstance(note, StepEnded | ScopeFailing))
    for outcome in (*ended, machine.outcome):
        if outcome and outcome.code == "invalid" and history.is_replaced(outcome.step or ""):
            raise UsageError(f"the value for `{outcome.step}` is not valid: {outcome.message}")


def _is_approval(node: Node) -> bool:
    return isinstance(node, Human) and "approved" in node.result.get("properties", {})


def _route(path: str) -> _Route:
    return [(part[1], part[3]) for part in _PART.finditer(path)]


def _node_at(graph: Graph, route: _Route) -> Node | None:
    node = graph.by_id.get(route[0][0]) if route else None
    if len(route) <= 1:
        return node
    return _node_at(node.body, route[1:]) if isinstance(node, Nesting) else None


def _find(graph: Graph, path: str) -> Node:
    if (node := _node_at(graph, _route(path))) is None:
        known = (name for name, _ in graph.walk())
        raise UsageError(f"the workflow has no node `{path}`", fix=suggest(path, known))
    return node
