"""How often `--max-error` is broken, and how much it lets through, beside simpler thresholds."""

import math
import random
from collections.abc import Callable, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any

from scipy.stats import binom

from lattice.tuning.tune.guarantee import RatedAnswer, certify

MAX_ERROR = 0.05
SPLITS = 200

Answers = Sequence[RatedAnswer]


def lattice(answers: Answers) -> float:
    cut = certify(answers, MAX_ERROR)
    return cut.threshold if cut else math.inf


def one_start(answers: Answers) -> float:
    """Choose a threshold by a fixed sequence of binomial tests, from the most confident 40%."""
    ranked = sorted(answers, key=lambda each: -each.confidence)
    wrong = list(accumulate(not each.is_right for each in ranked))
    chances = binom.cdf(wrong, range(1, len(ranked) + 1), MAX_ERROR)
    threshold = math.inf
    for at in range(int(0.4 * len(ranked)), len(ranked)):
        if chances[at] > 0.05:
            break
        threshold = ranked[at].confidence
    return threshold


def naive(answers: Answers) -> float:
    """Return the lowest threshold that keeps the error on these very rows."""
    ranked = sorted(answers, key=lambda each: -each.confidence)
    wrong = accumulate(not each.is_right for each in ranked)
    kept = [at for at, count in enumerate(wrong) if count <= MAX_ERROR * (at + 1)]
    return ranked[kept[-1]].confidence if kept else math.inf


def over_splits(train: list[tuple[float, bool]], test: list[tuple[float, bool]]) -> dict[str, Any]:
    pool, unseen = [RatedAnswer(*each) for each in train], [RatedAnswer(*each) for each in test]

    def from_train(rows: int, dice: random.Random) -> tuple[Answers, Answers]:
        return dice.sample(pool, rows), unseen

    def from_test(rows: int, dice: random.Random) -> tuple[Answers, Answers]:
        """Draw rows with replacement, so that the whole set's error is the true one."""
        return dice.choices(unseen, k=rows), unseen

    return {
        "best": _outcome(naive(unseen), unseen)[0],
        "rows": [
            {"source": source, "rows": rows, "method": method.__name__} | _over(method, split, rows)
            for source, split in (("train", from_train), ("test", from_test))
            for rows in (1000, 300)
            for method in (lattice, one_start, naive)
        ],
    }


def with_even_errors() -> list[dict[str, Any]]:
    """Simulate noisy labels: 2.5% of answers are wrong, whatever their confidence."""
    everything = [RatedAnswer(at / 2000, at % 40 != 20) for at in range(2000)]

    def split(rows: int, dice: random.Random) -> tuple[Answers, Answers]:
        return dice.choices(everything, k=rows), everything

    return [
        {"source": "the simulation", "rows": 1000, "method": each.__name__}
        | _over(each, split, 1000)
        for each in (lattice, one_start)
    ]


def _over(
    method: Callable[[Answers], float],
    split: Callable[[int, random.Random], tuple[Answers, Answers]],
    rows: int,
) -> dict[str, Any]:
    splits = (split(rows, random.Random(seed)) for seed in range(SPLITS))
    outcomes = [_outcome(method(calibration), later) for calibration, later in splits]
    return {
        "answered": fmean(share for share, _ in outcomes),
        "broken": sum(is_broken for _, is_broken in outcomes),
        "nothing": sum(not share for share, _ in outcomes),
    }


def _outcome(threshold: float, answers: Answers) -> tuple[float, bool]:
    through = [each.is_right for each in answers if each.confidence >= threshold]
    return len(through) / len(answers), through.count(False) > MAX_ERROR * len(through)
