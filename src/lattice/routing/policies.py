"""Exploration policies, which score each agent from its estimated reward and uncertainty."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

_SETTLED_BY = 10
_LEAST_EPSILON = 0.01


class ExplorationPolicy(NamedTuple):
    """An exploration policy's scoring function, and whether that needs the spreads."""

    score: Callable[[list[float], list[float], int, float, Random], list[float]]
    """Takes the means, the spreads, the fewest rewards of any agent, the exploration and dice."""
    needs_spread: bool


def _epsilon_greedy(
    means: list[float], spreads: list[float], fewest: int, exploration: float, dice: Random
) -> list[float]:
    """Score at random with a chance that falls as the least tried agent is tried."""
    epsilon = exploration * max(_LEAST_EPSILON, (_SETTLED_BY / (_SETTLED_BY + fewest)) ** 2)
    return [dice.random() for _ in means] if dice.random() < epsilon else means


def _ucb(
    means: list[float], spreads: list[float], fewest: int, exploration: float, dice: Random
) -> list[float]:
    return [mean + exploration * spread for mean, spread in zip(means, spreads, strict=True)]


def _thompson(
    means: list[float], spreads: list[float], fewest: int, exploration: float, dice: Random
) -> list[float]:
    """Sample each reward, which equals sampling the weights and is far cheaper."""
    pairs = zip(means, spreads, strict=True)
    return [dice.gauss(mean, exploration * spread) for mean, spread in pairs]


POLICIES = {
    "epsilon_greedy": ExplorationPolicy(_epsilon_greedy, needs_spread=False),
    "ucb": ExplorationPolicy(_ucb, needs_spread=True),
    "thompson": ExplorationPolicy(_thompson, needs_spread=True),
}
