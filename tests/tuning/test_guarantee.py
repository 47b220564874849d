"""The guarantee, against confidences whose true error is known."""

import random

import pytest

from lattice.tuning.tune.guarantee import RatedAnswer, certify, fewest_rows, rows_needed

GRID = [(at + 0.5) / 200 for at in range(200)]

HEADS = {
    "good": lambda confidence: 0.6 * (1 - confidence) ** 3,
    "just too poor everywhere": lambda confidence: 0.0505,
    "good only at the top": lambda confidence: 0.0 if confidence > 0.7 else 0.4,
    "wrong where it is surest": lambda confidence: 0.3 if confidence > 0.85 else 0.005,
    "poor in the middle": lambda confidence: 0.25 if 0.5 < confidence < 0.6 else 0.01,
}


def sample(error_at, rows, dice, grid):
    return [
        RatedAnswer(each, dice.random() >= error_at(each)) for each in dice.choices(grid, k=rows)
    ]


def outcomes(error_at, rows, draws=300, grid=GRID):
    """Of each draw: the share let through, and its true error."""
    dice = random.Random(0)
    for _ in range(draws):
        cut = certify(sample(error_at, rows, dice, grid), 0.05)
        through = [each for each in grid if cut and each >= cut.threshold]
        yield len(through) / len(grid), sum(map(error_at, through)) / (len(through) or 1)


@pytest.mark.parametrize("grid", [GRID, GRID[20::40]], ids=["fine", "five values"])
@pytest.mark.parametrize("head", HEADS)
def test_it_is_broken_no_more_often_than_promised(head, grid):
    broken = sum(error > 0.05 for _, error in outcomes(HEADS[head], 400, grid=grid))
    assert broken <= 21  # 5% of 300, and what chance adds to that.


@pytest.mark.parametrize(("head", "least"), [("good", 0.58), ("good only at the top", 0.25)])
def test_it_lets_through_nearly_all_that_it_could(head, least):
    shares = [share for share, _ in outcomes(HEADS[head], 1000, draws=40)]
    assert sum(shares) / len(shares) > least


def test_a_faultless_record_needs_59_rows():
    assert fewest_rows(0.05) == 59
    assert certify([RatedAnswer(0.9, True)] * 58, 0.05) is None
    assert certify([RatedAnswer(0.9, True)] * 59, 0.05) == (0.0, 59, 0)


def test_rows_of_equal_confidence_go_through_together_or_not_at_all():
    tied = [RatedAnswer(0.8, True)] * 100 + [RatedAnswer(0.8, False)] * 100
    assert certify(tied, 0.05) is None
    assert certify([RatedAnswer(0.9, True)] * 200 + tied, 0.05) == (0.9, 200, 0)


def test_the_number_of_rows_that_it_asks_for_is_usually_enough():
    dice = random.Random(0)
    few = [RatedAnswer(1.0, at % 50 != 0) for at in range(100)]
    assert certify(few, 0.05) is None
    needed = rows_needed(few, 0.05)
    more = ([RatedAnswer(1.0, dice.random() >= 0.02) for _ in range(needed)] for _ in range(50))
    assert needed < 1000
    assert sum(certify(each, 0.05) is not None for each in more) >= 40
    assert rows_needed([RatedAnswer(1.0, at % 5 != 0) for at in range(500)], 0.05) is None
