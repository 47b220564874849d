"""When a dearer rung is worth calling, and how soon tuning stops paying to find out."""

import random

import pytest

from lattice.contracts.heads import Guess
from lattice.lir.tuning import Tuning
from lattice.runtime.actions.drift import DriftDetector, usual_of
from lattice.tuning.tune.rung_comparison import EMBEDDED, HOSTED, RowScore, compare_rungs


async def contest(seed, chance_at, terms):
    """A head whose confidence is honest, and a model that is right with this chance."""
    dice, calls = random.Random(seed), []
    confidences = [dice.random() ** 0.25 for _ in range(1000)]
    head = [RowScore(each, float(dice.random() < each), each) for each in confidences]

    async def measure(settings, cases):
        calls.extend(cases)
        return [RowScore(each, float(dice.random() < chance_at(each)), 1.0) for each in cases]

    return await compare_rungs(head, [Tuning()], measure, terms), len(calls)


async def test_a_slow_useless_model_is_dropped_after_a_few_calls():
    verdicts = [await contest(seed, lambda _: 0.3, EMBEDDED) for seed in range(12)]
    assert not any(verdict.taken for verdict, _ in verdicts)
    assert max(calls for _, calls in verdicts) <= 64


async def test_a_slow_model_that_is_merely_as_good_seldom_wins():
    verdicts = [await contest(seed, lambda each: each, EMBEDDED) for seed in range(40)]
    assert sum(bool(verdict.taken) for verdict, _ in verdicts) <= 4


@pytest.mark.parametrize("terms", [HOSTED, EMBEDDED], ids=["hosted", "embedded"])
async def test_a_good_model_takes_the_rows_where_it_is_better(terms):
    verdicts = [await contest(seed, lambda _: 0.8, terms) for seed in range(9)]
    assert 0.6 < sorted(verdict.below for verdict, _ in verdicts)[4] < 0.8
    assert max(calls for _, calls in verdicts) < 1000


def test_drift_is_seldom_a_false_alarm_even_after_few_calibration_rows():
    dice = random.Random(0)

    def guesses(count, shift=0.0):
        return [Guess("a", dice.random(), familiarity=dice.gauss(shift)) for _ in range(count)]

    def has_drifted(calibration, batch):
        watch = DriftDetector("node", usual_of(calibration))
        for each in batch:
            watch.add(each)
        return watch.drift() is not None

    assert not any(has_drifted(guesses(30), guesses(300)) for _ in range(30))
    assert not has_drifted(guesses(500), guesses(300, shift=3))
    assert has_drifted(guesses(500), guesses(240) + guesses(60, shift=-3))
