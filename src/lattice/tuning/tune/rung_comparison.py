"""Decides whether a dearer rung is better than a cheaper one, and on which rows.

Both answer the same rows, least confident first, since that is where the dearer one has its best
chance. Only rows on which they differ are evidence, so the noise in a lead is the root of their
number. A challenger is paid for only while it may yet add to its lead.
"""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from lattice.lir.tuning import ALWAYS, Tuning
from lattice.tuning.data import Case
from lattice.tuning.tune.guarantee import between

_ROWS_TO_PICK_A_LEADER = 128
_FEWEST_KEPT, _SMALLEST_SHARE_KEPT = 5, 0.05
"""A rung that would keep fewer rows than this got them right by luck."""


class RowScore(NamedTuple):
    """A node's score and confidence on one row."""

    case: Case
    score: float
    confidence: float


class RowLimits(NamedTuple):
    """The limits on how many rows a comparison may spend."""

    most_rows: int
    rows_a_round: int
    patience: int
    """Rows without a new best, after which a challenger is dropped."""
    deviations: float
    """The lead that it needs."""


HOSTED = RowLimits(2000, 32, 128, 1.0)
EMBEDDED = RowLimits(200, 8, 24, 2.5)
"""It takes seconds a row, and is seldom better than a head."""


def noise(gains: Sequence[float]) -> float:
    return math.sqrt(sum(each * each for each in gains))


def is_ahead(gains: Sequence[float], deviations: float) -> bool:
    return sum(gains) > deviations * noise(gains)


@dataclass
class Challenger:
    """A dearer rung, in each of the variants that are compared."""

    settings: Tuning
    results: list[RowScore] = field(default_factory=list)

    def gains(self, over: Sequence[RowScore]) -> list[float]:
        return [ours.score - theirs.score for ours, theirs in zip(self.results, over, strict=False)]


@dataclass
class RungComparison:
    """Which variant won, and which rows are to go to it."""

    challenger: Challenger
    """The best of them."""
    gains: list[float]
    """On each row that it was tried on."""
    total: int
    """Rows in the comparison."""
    taken: int = 0
    """Those that it should answer. With none, it lost."""
    below: float = 0.0
    """The confidence below which it should."""

    @property
    def gain(self) -> float:
        return sum(self.gains[: self.taken]) / self.total

    @property
    def margin(self) -> float:
        return noise(self.gains[: self.taken]) / self.total


Measure = Callable[[Tuning, Sequence[Case]], Awaitable[list[RowScore]]]
"""It gives fewer results than rows once the money has run out."""


async def compare_rungs(
    standing: Sequence[RowScore],
    variants: Sequence[Tuning],
    measure: Measure,
    terms: RowLimits,
    most_share: float = 1.0,
) -> RungComparison:
    """Compare challengers with `standing`, which is in a random order. Of a tie, the first wins."""
    ranked = sorted(standing[: terms.most_rows], key=lambda each: each.confidence)
    open_rows = ranked[: math.floor(most_share * len(ranked))]
    racing = [Challenger(each) for each in variants]
    for start in range(0, len(open_rows), terms.rows_a_round):
        if _should_stop(racing[0].gains(ranked), open_rows, terms):
            break
        cases = [each.case for each in open_rows[start : start + terms.rows_a_round]]
        for challenger in racing:
            challenger.results += await measure(challenger.settings, cases)
        racing = _still_in(racing, ranked)
        if len(racing[0].results) < start + len(cases):
            break
    verdict = RungComparison(racing[0], racing[0].gains(ranked), len(ranked))
    _set_threshold(verdict, [each.confidence for each in ranked], len(open_rows), terms)
    return verdict


def _still_in(racing: list[Challenger], ranked: list[RowScore]) -> list[Challenger]:
    leader, *others = sorted(racing, key=lambda each: -sum(each.gains(ranked)))
    if len(leader.results) >= _ROWS_TO_PICK_A_LEADER:
        return [leader]
    return [leader, *(each for each in others if not is_ahead(leader.gains(each.results), 1.5))]


def _should_stop(gains: list[float], rows: list[RowScore], terms: RowLimits) -> bool:
    """Say whether a challenger is unlikely to improve on its best lead, so trials can stop."""
    leads = [0.0, *accumulate(gains)]
    best = leads.index(max(leads))
    since, left_to_win = gains[best:], sum(1 - each.score for each in rows[len(gains) :])
    is_falling = sum(since) <= -4 and is_ahead([-each for each in since], 2)
    is_idle = len(since) >= max(terms.patience, best / 2)
    is_unproved = len(gains) >= 1.5 * terms.patience and not is_ahead(gains[:best], 1)
    return leads[-1] + left_to_win <= leads[best] or is_falling or is_idle or is_unproved


def _set_threshold(
    verdict: RungComparison, confidences: list[float], most: int, terms: RowLimits
) -> None:
    """Set the verdict's threshold to take the fewest rows that do as well as the best number."""
    gains, total = verdict.gains, len(confidences)
    # No threshold parts rows of equal confidence, so those tried speak for the rest of a tie.
    breaks = [n for n in range(1, most + 1) if n == total or confidences[n - 1] < confidences[n]]
    ends = breaks[: sum(n < len(gains) for n in breaks) + 1]
    best = max(ends, key=lambda n: sum(gains[:n]), default=0)
    if not is_ahead(gains[:best], terms.deviations):
        return
    taken = next(n for n in ends if not is_ahead(gains[n:best], 0.5))
    if most == total and total - taken < max(_FEWEST_KEPT, _SMALLEST_SHARE_KEPT * total):
        taken = total
    verdict.taken = taken
    verdict.below = ALWAYS if taken == total else between(*confidences[taken - 1 : taken + 1])
