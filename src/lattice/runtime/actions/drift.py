"""Warns when a batch's inputs no longer look like the rows that a node was tuned on.

Tuning notes how many calibration rows fell below a few values of the head's familiarity and
confidence. A batch has drifted when far more of its rows do: too many for chance, by Fisher's
exact test, and enough to matter. Inputs that have become easier are no cause for a warning.
"""

import math
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from lattice.contracts.batches import RowRecord
from lattice.contracts.event_codec import decode
from lattice.contracts.events import DriftDetected, EffectPerformed
from lattice.contracts.heads import Guess
from lattice.contracts.runs import FINISHED, RunRecord
from lattice.lir.advice import Advice, Command
from lattice.lir.nodes import LlmNode
from lattice.lir.program import Program
from lattice.lir.tuning import Mark, Usual
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.history import History, without_items

_SIGNALS = {"familiarity": "are far from every example", "confidence": "have a low confidence"}
_QUANTILES = (0.02, 0.05, 0.15, 0.4)
_FALSE_ALARMS = 0.0001
"""For each mark and each look. A batch of 10,000 rows has 8 marks and 5 looks."""
_LEAST_EXCESS, _LEAST_ODDS_RATIO = 0.05, 2.0
_FIRST_LOOK = 1000
"""Files are often sorted, so their first few rows may all be of one hard kind."""


class Drift(NamedTuple):
    """A finding that more of a batch's rows score low than tuning's rows did."""

    node: str
    signal: str
    rows: int
    share: float
    usual_share: float

    @property
    def warning(self) -> Advice:
        return Advice(
            f"drift at `{self.node}`: these inputs no longer look like the calibration rows."
            f" {self.share:.0%} of the first {self.rows:,} {_SIGNALS[self.signal]}, against"
            f" {self.usual_share:.0%} then, so the tuning and any error guarantee may not hold"
            "\n  fix: label a random sample of these inputs, and ",
            Command("run `lattice tune` on it", "tune the workflow on it"),
        )


def usual_of(guesses: Sequence[Guess]) -> Usual | None:
    def marks(signal: str) -> tuple[Mark, ...]:
        values = sorted(getattr(each, signal) for each in guesses)
        cuts = dict.fromkeys(round(values[int(share * len(values))], 4) for share in _QUANTILES)
        return tuple(Mark(value=cut, rows_below=sum(v < cut for v in values)) for cut in cuts)

    return Usual(rows=len(guesses), **{s: marks(s) for s in _SIGNALS}) if guesses else None


@dataclass
class DriftDetector:
    """Counts one node's low scores in a batch, and tests them against those from tuning."""

    node: str
    usual: Usual
    rows: int = 0
    _below: Counter[tuple[str, Mark]] = field(default_factory=Counter)

    def add(self, guess: Guess) -> None:
        self.rows += 1
        self._below.update(key for key in self._marks() if getattr(guess, key[0]) < key[1].value)

    def drift(self) -> Drift | None:
        found = []
        for signal, mark in self._marks() if self.rows else ():
            below = self._below[signal, mark]
            now, then = below / self.rows, mark.rows_below / self.usual.rows
            is_much = now * (1 - then) >= _LEAST_ODDS_RATIO * then * (1 - now)
            if is_much and now >= then + _LEAST_EXCESS:
                chance = _chance_of_so_many(below, self.rows, mark.rows_below, self.usual.rows)
                found.append((chance, Drift(self.node, signal, self.rows, now, then)))
        return min(found)[1] if found and min(found)[0] < _FALSE_ALARMS else None

    def _marks(self) -> Iterator[tuple[str, Mark]]:
        return ((signal, mark) for signal in _SIGNALS for mark in getattr(self.usual, signal))


async def watched(
    engine: Engine,
    program: Program,
    rows: AsyncGenerator[tuple[RowRecord, RunRecord], None],
    warn: Callable[[str], None],
) -> AsyncGenerator[tuple[RowRecord, RunRecord], None]:
    """Pass a batch's rows on, testing for drift each time their number doubles, and at the end."""
    watches = {
        path: DriftDetector(path, node.tuning.usual)
        for path, node in program.graph.walk()
        if isinstance(node, LlmNode) and node.tuning and node.tuning.usual
    }
    last: RunRecord | None = None

    def look() -> None:
        for drift in filter(None, [watch.drift() for watch in watches.values()]):
            del watches[drift.node]
            if last:
                engine.take_up(last.run_id, partial(_record, drift))
            warn(drift.warning)

    seen, next_look = 0, _FIRST_LOOK
    async with aclosing(rows):
        async for row, run in rows:
            yield row, run
            if watches:
                last = run if run.status in FINISHED else last
                for path, guess in _first_guesses(engine, run).items():
                    if path in watches:
                        watches[path].add(guess)
                if (seen := seen + 1) == next_look:
                    next_look *= 2
                    look()
    look()


def _first_guesses(engine: Engine, run: RunRecord) -> dict[str, Guess]:
    """Return one guess for each node, since a MAP's items are alike and would count too much."""
    found: dict[str, tuple[str, Guess]] = {}
    for event in engine.journal.runs.events(run.run_id):
        if isinstance(done := decode(event), EffectPerformed) and isinstance(done.result, Guess):
            path = without_items(event.step)
            if path not in found or event.step < found[path][0]:
                found[path] = event.step, done.result
    return {path: guess for path, (_, guess) in found.items()}


def _record(drift: Drift, log: RunLog, _: History) -> bool:
    recorded = map(decode, log.journal.runs.events(log.run.run_id))
    if not any(isinstance(each, DriftDetected) for each in recorded):
        log.add("", DriftDetected(*drift, drift.warning.partition("\n")[0]))
        log.commit()
    return False


def _chance_of_so_many(below: int, rows: int, usually_below: int, usual_rows: int) -> float:
    """Return the chance that the batch would get this many of the low rows at random."""
    low = below + usually_below
    deals = _log_choose(rows + usual_rows, low)
    return sum(
        math.exp(_log_choose(rows, ours) + _log_choose(usual_rows, low - ours) - deals)
        for ours in range(max(below, low - usual_rows), min(low, rows) + 1)
    )


def _log_choose(of: int, chosen: int) -> float:
    return math.lgamma(of + 1) - math.lgamma(chosen + 1) - math.lgamma(of - chosen + 1)
