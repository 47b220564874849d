"""The replay driver: runs a program again from the journal alone, and says where it differs."""

import heapq
from dataclasses import replace
from itertools import islice, takewhile

from lattice.compiler import Workflow
from lattice.contracts.codec import outcome_from, request_json
from lattice.contracts.effects import Address, Effect
from lattice.contracts.events import StepEnded
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import FINISHED, RunRecord
from lattice.interpreter.machine import Machine
from lattice.interpreter.progress import PriorProgress
from lattice.lir.errors import LatticeError
from lattice.lir.program import Program
from lattice.lir.values import Json, Path, path_text, preview
from lattice.runtime.driving.driver import CANCELLED, facts_of
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.history import History, enclosing
from lattice.runtime.reading.runs import Run


class Diverged(LatticeError):
    """A replay asked for something else, or ended otherwise, than the run did."""

    code = "diverged"

    def __init__(self, step: str, how: str) -> None:
        super().__init__(f"the replay diverges at `{step}`: {how}")
        self.step = step


class _InheritedProgress(PriorProgress):
    """The progress that a replay starts from: a fork's inheritance, and reopened steps'
    attempts.
    """

    def __init__(self, history: History) -> None:
        self._history = history

    def outcome(self, path: str) -> Outcome | None:
        ending = self._history.endings.get(path)
        return ending.outcome if ending and ending.inherited_from else None

    def is_replaced(self, path: str) -> bool:
        return self._history.is_replaced(path)

    def first_attempt(self, step: str) -> int:
        return self._history.first_attempt(step)


def replay(engine: Engine, run: RunRecord, edited: Workflow | None) -> None:
    """Raise `Diverged` unless the program does, step for step, what the run did."""
    history = History(engine.journal.runs.events(run.run_id))
    if run.status in FINISHED and not (history.endings or history.effects or history.stop):
        return  # Its input was refused, or its batch was cancelled, before any step.
    program = engine.check(edited).runnable().program if edited else engine.program(run.program)
    _Replay(program, run, history).check()


def as_replayed(run: Run) -> Run:
    """Return the run as a replay reports it, having spent nothing."""
    return replace(run, total_cost_usd=0.0, tokens=0, model_calls=0)


class _Replay:
    """Feeds a new machine the recorded results in their order, and compares what it does.

    A failure cuts short whatever is beside it, and how far that had got was a matter of timing.

    So inside a scope that failed, a step may be missing from either side, as long as the scope
    ends as it did.
    """

    def __init__(self, program: Program, run: RunRecord, history: History) -> None:
        self._run = run
        self._history = history
        self._machine = Machine(program, run.input, facts_of(run), _InheritedProgress(history))
        self._stop = history.stop
        self._due: list[tuple[int, Address]] = []
        self._unanswered: dict[Address, Effect] = {}
        self._unrepeated = dict(history.endings)

    def check(self) -> None:
        self._deliver_all()
        if self._run.status not in FINISHED:
            return
        missing = [self._never_asked(address) for address in islice(self._unanswered, 1)]
        try:
            self._finish()
        except Diverged as later:
            raise next(iter(missing), later) from None

    def _deliver_all(self) -> None:
        while True:
            self._compare_commands()
            if (stop := self._stop) and (not self._due or self._due[0][0] > stop[0]):
                why, self._stop = stop[1], None
                self._machine.stop(why, keep_doubts=why != CANCELLED)
            elif self._due:
                _, address = heapq.heappop(self._due)
                self._machine.deliver(address, self._history.effects[address].result)
            else:
                return

    def _compare_commands(self) -> None:
        commands = self._machine.take_commands()
        for step, payload in commands.notes:
            if isinstance(payload, StepEnded) and (ending := self._unrepeated.pop(step, None)):
                _compare(step, "outcome", _compared(ending.outcome), _compared(payload.outcome))
        for address, effect in commands.wanted.items():
            if recorded := self._history.effects.get(address):
                _compare(
                    address.step, "request", request_json(recorded.request), request_json(effect)
                )
            if recorded and recorded.ended_seq is not None:
                heapq.heappush(self._due, (recorded.ended_seq, address))
            else:
                self._unanswered[address] = effect
        for address in commands.withdrawn:
            if self._unanswered.pop(address, None):
                self._machine.forget(address)
        if commands.withdrawn:
            self._compare_commands()

    def _finish(self) -> None:
        while (outcome := self._machine.outcome) is None:
            address = next(iter(self._unanswered))
            if address.step in self._history.endings or not self._is_in_failed_scope(address.step):
                raise self._never_asked(address)
            del self._unanswered[address]
            self._machine.forget(address)
            self._deliver_all()
        assert self._run.outcome is not None  # The run has ended.
        recorded = outcome_from(self._run.outcome)
        _compare("output", "outcome", _compared(recorded), _compared(outcome))
        for step, ending in self._unrepeated.items():
            is_own_result = not ending.inherited_from and ending.outcome.ending == "ok"
            if is_own_result and not self._is_in_failed_scope(step):
                raise Diverged(step, "the run took this step, but the replay does not")

    def _is_in_failed_scope(self, step: str) -> bool:
        endings = filter(None, map(self._history.endings.get, enclosing(step)))
        return self._run.status != "completed" or any(e.outcome.ending != "ok" for e in endings)

    def _never_asked(self, address: Address) -> Diverged:
        asked = preview(request_json(self._unanswered[address]), 200)
        return Diverged(address.step, f"the run never asked for {asked}")


def _compared(outcome: Outcome) -> dict[str, Json]:
    """Return what a replay must reproduce. A message may be reworded between releases."""
    return {"ending": outcome.ending, "value": outcome.value, "code": outcome.code}


def _compare(step: str, what: str, recorded: Json, replayed: Json) -> None:
    if recorded != replayed:
        path, was, now = _first_difference(recorded, replayed, (what,))
        raise Diverged(step, f"{path_text(path)} was {preview(was)}, and is now {preview(now)}")


def _first_difference(was: Json, now: Json, path: Path) -> tuple[Path, Json, Json]:
    if isinstance(was, list) and isinstance(now, list):
        was, now = dict(enumerate(was)), dict(enumerate(now))
    if isinstance(was, dict) and isinstance(now, dict):
        for key in was | now:
            if was.get(key) != now.get(key):
                return _first_difference(was.get(key), now.get(key), (*path, key))
    if isinstance(was, str) and isinstance(now, str):
        same = sum(takewhile(bool, map(str.__eq__, was, now))) - 20
        if same > 0:
            return path, "…" + was[same:], "…" + now[same:]
    return path, was, now
