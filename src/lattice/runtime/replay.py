"""The replay driver: runs a program again from the journal alone, and says where it differs."""

import heapq
from itertools import takewhile

from lattice.compiler import Workflow
from lattice.contracts.codec import fields_json, outcome_from, request_json
from lattice.contracts.effects import Address, Effect
from lattice.contracts.events import STEP_ENDED
from lattice.contracts.journal import FINISHED, RunRecord
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.machine import Machine
from lattice.interpreter.past import Past
from lattice.lir.errors import LatticeError
from lattice.lir.values import Json, Path, path_text, preview
from lattice.runtime.driver import CANCELLED, facts_of
from lattice.runtime.engine import Engine
from lattice.runtime.history import History
from lattice.runtime.recovery import can_reopen


class Diverged(LatticeError):
    code = "diverged"

    def __init__(self, step: str, how: str) -> None:
        super().__init__(f"the replay diverges at `{step}`: {how}")
        self.step = step


class _Beginning(Past):
    """Nothing is taken from the record but what a fork inherited, and reopened steps' addresses."""

    def __init__(self, history: History) -> None:
        self._history = history

    def outcome(self, path: str) -> Outcome | None:
        ending = self._history.endings.get(path)
        return outcome_from(ending.data) if ending and "from" in ending.data else None

    def first_attempt(self, step: str) -> int:
        return self._history.first_attempt(step)


def replay(engine: Engine, run: RunRecord, edited: Workflow | None) -> None:
    """Raises `Diverged` unless the program does, step for step, what the run did."""
    if run.status == "failed" and not can_reopen(run):
        return  # Its input was refused, so it has no steps.
    program = engine.check(edited).runnable().program if edited else engine.program(run.program)
    history = History(engine.journal.runs.events(run.run_id))
    machine = Machine(program, run.input, facts_of(run), _Beginning(history))
    due: list[tuple[int, Address]] = []
    unanswered: dict[Address, Effect] = {}
    unrepeated = dict(history.endings)
    stop = history.stop
    while True:
        commands = machine.take_commands()
        for kind, step, data in commands.notes:
            if kind == STEP_ENDED and (ending := unrepeated.pop(step, None)):
                _compare(step, "outcome", _ending(ending.data), _ending(data))
        for address in commands.withdrawn:
            unanswered.pop(address, None)
        for address, effect in commands.wanted.items():
            if recorded := history.effects.get(address):
                _compare(address.step, "request", recorded.request, request_json(effect))
            if recorded and recorded.ended:
                heapq.heappush(due, (recorded.ended.seq, address))
            else:
                unanswered[address] = effect
        if stop and (not due or due[0][0] > stop.seq):
            why, stop = outcome_from(stop.data), None
            machine.stop(why, keep_doubts=why != CANCELLED)
        elif due:
            _, address = heapq.heappop(due)
            machine.deliver(address, history.effects[address].result)
        elif unanswered and history.stop and run.status in FINISHED:
            machine.forget(unanswered.popitem()[0])  # A cap or a cancel kept it from being made.
        else:
            break
    if run.status in FINISHED:
        if machine.outcome is None:
            address, effect = next(iter(unanswered.items()))
            asked = preview(request_json(effect), 200)
            raise Diverged(address.step, f"the run never asked for {asked}")
        _compare(
            "output", "outcome", _ending(run.outcome or {}), _ending(fields_json(machine.outcome))
        )
    if run.status == "completed":
        for step, ending in unrepeated.items():
            if "from" not in ending.data and ending.data["ending"] == "ok":
                raise Diverged(step, "the run took this step, but the replay does not")


def _ending(stored: dict[str, Json]) -> dict[str, Json]:
    """Messages may be reworded between releases, so they are not compared."""
    return {name: stored.get(name) for name in ("ending", "value", "code")}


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
