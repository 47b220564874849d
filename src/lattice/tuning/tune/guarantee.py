"""A confidence threshold above which the error is at most `max_error`, with 95% confidence.

Sort the calibration rows by confidence. "The error among rows this confident is too high" is a
hypothesis for each threshold, and an exact binomial test can reject it. Testing from the most
confident downwards, and stopping at the first failure, costs nothing for the many tests: a wrong
threshold can only be reached through the first wrong one, which passes with a chance of 5%.

One such walk must begin somewhere. Too early, and it fails for want of rows; too late, and it
misses a head that is good only at the top. So the 5% is shared among several starts, and a walk
that reaches the next start adds its share to that one's. A good head gathers nearly all of it
before the threshold that matters, where no valid test of these rows is stronger than the binomial.

The starts depend on the number of rows alone, and the confidences need not be calibrated.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

CONFIDENCE = 0.95

_RISK = 1 - CONFIDENCE
_STARTS = {0.25: 0.2, 0.6: 0.65, 1.0: 0.15}
"""After this share of the rows, a walk starts with this share of the risk."""
_MOST_ROWS_ADVISED = 100_000


class RatedAnswer(NamedTuple):
    """One calibration row: the workflow's confidence, and whether it was right."""

    confidence: float
    is_right: bool


class Cut(NamedTuple):
    """A threshold, with the rows that it lets through and how many of them are wrong."""

    threshold: float
    let_through: int
    wrong: int


def certify(answers: Sequence[RatedAnswer], max_error: float) -> Cut | None:
    """Return the lowest threshold that can be guaranteed."""
    ranked = sorted(answers, key=lambda each: -each.confidence)
    starts = _starts(len(ranked), max_error)
    risk, wrong, cut = 0.0, 0, None
    for rows, answer in enumerate(ranked, 1):
        wrong += not answer.is_right
        risk += starts.get(rows, 0.0)
        below = ranked[rows].confidence if rows < len(ranked) else None
        if not risk or below == answer.confidence:  # No threshold parts a tie.
            continue
        if _chance_of_so_few(wrong, rows, max_error) > risk:
            risk = 0.0
        else:
            cut = Cut(0.0 if below is None else between(below, answer.confidence), rows, wrong)
    return cut


def fewest_rows(max_error: float, risk: float = _RISK) -> int:
    """Return the fewest rows on which even a faultless record could show this error."""
    return math.ceil(math.log(risk) / math.log1p(-max_error))


def rows_needed(answers: Sequence[RatedAnswer], max_error: float) -> int | None:
    """Estimate about how many rows like these would do.

    None if their errors suggest that none would.
    """
    ranked = sorted(answers, key=lambda each: -each.confidence)
    wrong = list(accumulate(not each.is_right for each in ranked))
    needs = []
    for share in _STARTS if ranked else ():
        rows = math.ceil(share * len(ranked))
        while rows < len(ranked) and ranked[rows].confidence == ranked[rows - 1].confidence:
            rows += 1
        error = (wrong[rows - 1] + 0.5) / (rows + 1)
        error = error if wrong[rows - 1] else min(error, max_error / 2)
        if error < max_error:  # The usual sample size for a test that passes four times in five.
            spread = 2 * _deviation(max_error) + 0.84 * _deviation(error)
            needs.append((spread / (max_error - error)) ** 2 * len(ranked) / rows)
    if not needs or min(needs) > _MOST_ROWS_ADVISED:
        return None
    return math.ceil(max(min(needs), 1.5 * len(ranked)) / 50) * 50


def between(low: float, high: float) -> float:
    """Return the shortest decimal that is above `low` and at most `high`."""
    decimals = (math.floor(high * 10**places) / 10**places for places in range(2, 16))
    return next((each for each in decimals if low < each <= high), high)


def _starts(rows: int, max_error: float) -> dict[int, float]:
    starts: dict[int, float] = defaultdict(float)
    for (share, weight), gathered in zip(
        _STARTS.items(), accumulate(_STARTS.values()), strict=True
    ):
        first = max(math.ceil(share * rows), fewest_rows(max_error, gathered * _RISK))
        starts[min(first, rows)] += weight * _RISK
    return starts


def _chance_of_so_few(wrong: int, rows: int, error: float) -> float:
    """Return the binomial's lower tail, or 1 from its mean on."""
    if wrong >= rows * error:
        return 1.0
    ways = math.lgamma(rows + 1) - math.lgamma(wrong + 1) - math.lgamma(rows - wrong + 1)
    total = term = math.exp(ways + wrong * math.log(error) + (rows - wrong) * math.log1p(-error))
    while wrong and term > total * 1e-12:
        term *= wrong / (rows - wrong + 1) * (1 - error) / error
        total += term
        wrong -= 1
    return total


def _deviation(chance: float) -> float:
    return math.sqrt(chance * (1 - chance))
