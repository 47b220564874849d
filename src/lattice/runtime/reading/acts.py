"""Finds what a run's calls have changed, or may have changed, in the world."""

from collections.abc import Iterator
from typing import NamedTuple

from lattice.contracts.effects import CallTool, Failure, Returned, SettleDoubt
from lattice.contracts.journal import Journal
from lattice.contracts.runs import RunRecord
from lattice.lir.values import preview
from lattice.runtime.reading.history import History

_CALLS_NAMED = 3


class Act(NamedTuple):
    """A call that changed something, or if it is not `is_certain`, may have."""

    step: str
    call: CallTool
    is_certain: bool


def acts_of(journal: Journal, record: RunRecord) -> list[Act]:
    """Return the acts of a run, and of those whose work it took over as a fork."""
    by_step: dict[str, Act] = {}
    run: RunRecord | None = record
    settled: set[str] = set()
    while run is not None and run.allow_effects:
        for step, act in _last_calls(History(journal.runs.events(run.run_id))):
            # What a later run found out about a call in doubt stands. What was done stays done.
            if act and step not in by_step and (act.is_certain or step not in settled):
                by_step[step] = act
            settled.add(step)
        run = journal.runs.get(run.forked_from) if run.forked_from else None
    return list(by_step.values())


def in_words(acts: list[Act]) -> str:
    """Name the first few acts, beginning with those in doubt."""
    named = [
        f"`{step}` {'had' if is_certain else 'may have'} acted:"
        f" {call.name}({preview(call.args, 200)})"
        for step, call, is_certain in sorted(acts, key=lambda act: act.is_certain)[:_CALLS_NAMED]
    ]
    more = len(acts) - len(named)
    return "; ".join(named + ([f"and {more:,} more"] if more else []))


def _last_calls(history: History) -> Iterator[tuple[str, Act | None]]:
    """Yield each step whose call changes things, with its act, or None if it did nothing."""
    found: dict[str, Act | None] = {}
    for (step, _), effect in history.effects.items():
        asked, result = effect.request, effect.result
        if isinstance(asked, SettleDoubt):
            did_nothing = isinstance(result, Failure)
            act = Act(step, asked.call, isinstance(result, Returned))
            found[step] = None if did_nothing else act
        elif isinstance(asked, CallTool) and effect.may_have_acted:
            found[step] = Act(step, asked, isinstance(result, Returned))
    yield from found.items()
