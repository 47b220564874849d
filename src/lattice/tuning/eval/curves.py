"""Computes accuracy at other thresholds from finished trials, without running a row again."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from lattice.interpreter.llm.learned import weighed
from lattice.interpreter.llm.question import plain_text
from lattice.lir.nodes import Choose, Extract
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.tables import CellError, convert_cell
from lattice.tuning.fields import Values, nested
from lattice.tuning.targets import Target, targets_of
from lattice.tuning.trials import StepTrace, Trial

_MAX_POINTS = 100
_FEWEST_ROWS = 20
"""The accuracy of fewer is noise."""


class CostPoint(NamedTuple):
    """The accuracy that one level of spending on models would give."""

    usd: float
    model_calls: int
    accuracy: float


class CoveragePoint(NamedTuple):
    """The share of rows answered at one confidence threshold, and their accuracy."""

    confidence: float
    answered: float
    accuracy: float


def by_cost(trials: Sequence[Trial], program: Program) -> list[CostPoint]:
    """Trace accuracy against cost, sending the head's least confident rows to a model first.

    A row that is not given to a model has the head's answer or, if there is none, is not right.
    """
    targets = {each.step: each for each in targets_of(program)}
    asked = [(each, _head_is_right(each, targets)) for each in trials if each.run.model_calls]
    asked.sort(key=lambda pair: _head_confidence(pair[0]))
    right = sum(each.is_right for each in trials if not each.run.model_calls)
    right += sum(alone for _, alone in asked)
    points = [CostPoint(0.0, 0, right / len(trials))]
    for trial, alone in asked:
        right += trial.is_right - alone
        usd = points[-1].usd + (trial.run.total_cost_usd or 0)
        points.append(
            CostPoint(usd, points[-1].model_calls + trial.run.model_calls, right / len(trials))
        )
    return [points[at] for at in _spaced(len(points))]


def by_coverage(trials: Sequence[Trial]) -> list[CoveragePoint]:
    """Return the accuracy of the rows that reach each confidence, from the highest down."""
    rated = [
        (each.confidence or 0.0, each.is_right) for each in trials if each.ending == "answered"
    ]
    points, rows, right = [], 0, 0
    for confidence, alike in groupby(sorted(rated, reverse=True), key=lambda pair: pair[0]):
        marks = [is_right for _, is_right in alike]
        rows, right = rows + len(marks), right + sum(marks)
        if rows >= min(_FEWEST_ROWS, len(rated)):
            points.append(CoveragePoint(confidence, rows / len(trials), right / rows))
    return [points[at] for at in _spaced(len(points))]


def _spaced(count: int) -> list[int]:
    steps = range(_MAX_POINTS + 1) if count else ()
    return sorted({round(step * (count - 1) / _MAX_POINTS) for step in steps})


def _head_confidence(trial: Trial) -> float:
    paid = (each for each in trial.steps.values() if each.model_calls)
    return min((each.guess.confidence if each.guess else 0.0 for each in paid), default=0.0)


def _head_is_right(trial: Trial, targets: dict[str, Target]) -> bool:
    wrong, expected = set(trial.wrong), trial.case.expected
    for step, trace in trial.steps.items():
        if not trace.model_calls:
            continue
        if step not in targets or trace.guess is None:
            return False
        if targets[step].is_right(expected, _guessed(targets[step], trace)) is False:
            return False
        wrong -= targets[step].places.keys()
    return not wrong


def _guessed(target: Target, trace: StepTrace) -> Json:
    assert trace.guess is not None
    answer = weighed(target.node, trace.guess).answer
    if isinstance(target.node, Choose):
        written = {(target.node.id_field,): answer}
    elif isinstance(target.node, Extract):
        text = plain_text(trace.input)
        written = {tuple(name.split(".")): text[start:end] for name, start, end in answer}
    else:
        return answer
    values: Values = {}
    for place in written.keys() & target.leaves.keys():
        with suppress(CellError):
            values[place] = convert_cell(written[place], target.leaves[place].schema)
    return nested(values)
