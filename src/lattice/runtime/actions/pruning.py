"""Deletes old runs, except those that hold something which is still needed."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from lattice.contracts.journal import Journal
from lattice.contracts.runs import RunRecord
from lattice.interpreter.gated_calls import effects_of
from lattice.lir.program import Program
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.history import History, without_items


class Pruned(NamedTuple):
    """How many runs were deleted, and how many are kept however old they are."""

    deleted: int
    unlearned: int
    """Runs with a person's correction that `learn` has not taken."""
    half_done: int
    """Runs that stopped between two calls. Finishing their rows may need the first's result."""


def prune(engine: Engine, before: float, *, force: bool) -> Pruned:
    """Delete the runs that ended before this time. With `force`, none of those is kept."""
    journal = engine.journal
    unlearned = set() if force else {each.run_id for each in journal.requests.unlearned()}
    half_done = [] if force else list(_half_done(engine))
    kept = unlearned.union(*(_with_originals(journal, run) for run in half_done))
    return Pruned(journal.prune(before, kept), len(unlearned), len(half_done))


def _half_done(engine: Engine) -> Iterator[RunRecord]:
    """Yield the runs that stopped between two calls, and that no other run has finished for."""
    runs, program = engine.journal.runs, cache(engine.program)
    stopped = [
        run
        for run in runs.latest(None, None, ["failed", "cancelled"])
        if _stopped_between_calls(program(run.program), History(runs.events(run.run_id)))
    ]
    if stopped:
        finished = {run.repeat_of for run in runs.latest(None, None, ["completed"])}
        yield from (run for run in stopped if (run.repeat_of or run.run_id) not in finished)


def _stopped_between_calls(program: Program, history: History) -> bool:
    """Tell whether a run stored a call's result in a variable, and had another call to make."""
    passed = {p for p, each in history.endings.items() if each.outcome.ending in ("ok", "skipped")}
    acted = {step for (step, _), each in history.effects.items() if each.may_have_acted}
    acted |= {step for step, each in history.endings.items() if each.inherited_from}
    if history.forks or not (done := set(map(without_items, acted & passed))):
        return False
    nodes = [node for path, node in program.graph.walk() if path in done and node.out]
    left = [node for node in program.graph.nodes if node.id not in passed]
    return all(any(any(effects_of(node, program)) for node in each) for each in (nodes, left))


def _with_originals(journal: Journal, run: RunRecord | None) -> Iterator[str]:
    while run is not None:
        yield run.run_id
        run = journal.runs.get(run.forked_from or "")
