"""The learning curve: how the head does on the sample, after each number of answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Trend: TypeAlias = Literal["too_early", "rising", "unclear", "level"]

FEWEST_TO_PLOT = 10
_FEWEST_TO_JUDGE = 30
_FEWEST_TO_STOP = 50
_ANSWERS_A_LABEL = 10
_WORTHWHILE_GAIN = 0.05


class Outcome(NamedTuple):
    """What a head made of one row of the sample."""

    is_right: bool
    is_sure: bool


@dataclass(frozen=True)
class CurvePoint:
    """The sample's rows, counted by what the head made of them after so many answers."""

    answers: int
    right: int
    wrong: int
    unsure: int


def checkpoints(answers: int) -> list[int]:
    """Return the numbers of answers to plot. All but the last stay put, so fits are reused."""
    last = answers - answers % 5
    doublings = (10 * 2**power for power in range(last.bit_length()))
    return sorted({0, last, *(each for each in doublings if each < last)})


def point_of(answers: int, outcomes: Sequence[Outcome]) -> CurvePoint:
    sure = [each.is_right for each in outcomes if each.is_sure]
    return CurvePoint(answers, sum(sure), len(sure) - sum(sure), len(outcomes) - len(sure))


def trend_of(outcomes: dict[int, list[Outcome]], labels: int) -> Trend:
    """Say whether at least the last third of the answers helped.

    The curve is level only if they gained under five points even with a standard error added,
    both in rows that are right and sure, and in best guesses, which improve first.
    """
    last = max(outcomes)
    if len(outcomes[last]) < _FEWEST_TO_JUDGE or last < _FEWEST_TO_JUDGE:
        return "too_early"
    earlier = max(each for each in outcomes if each <= last * 2 / 3)
    pairs = list(zip(outcomes[earlier], outcomes[last], strict=True))
    gains = [
        _gain([all(now) - all(then) for then, now in pairs]),
        _gain([now.is_right - then.is_right for then, now in pairs]),
    ]
    if any(mean > error for mean, error in gains):
        return "rising"
    is_level = all(mean + error < _WORTHWHILE_GAIN for mean, error in gains)
    is_enough = len(pairs) >= _FEWEST_TO_STOP and last >= _ANSWERS_A_LABEL * labels
    return "level" if is_level and is_enough else "unclear"


def _gain(changes: list[int]) -> tuple[float, float]:
    """Return the mean change and its standard error, which is never that of no change at all."""
    return sum(changes) / len(changes), math.sqrt(1 + sum(map(abs, changes))) / len(changes)
