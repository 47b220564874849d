"""Policies: from each agent's estimated reward, and the doubt about it, to a score."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

_SETTLED_BY = 10
_LEAST_EPSILON = 0.01


class Policy(NamedTuple):
    score: Callable[[list[float], list[float], int, float, Random], list[float]]
    """Takes the means, the doubts, the fewest rewards of any agent, the exploration and dice."""
    needs_doubt: bool


def _epsilon_greedy(
    means: list[float], doubts: list[float], fewest: int, exploration: float, dice: Random
) -> list[float]:
    """Epsilon falls as the least tried agent is tried, so a new agent raises it again."""
    epsilon = exploration * max(_LEAST_EPSILON, (_SETTLED_BY / (_SETTLED_BY + fewest)) ** 2)
    return [dice.random() for _ in means] if dice.random() < epsilon else means


def _ucb(
    means: list[float], doubts: list[float], fewest: int, exploration: float, dice: Random
) -> list[float]:
    return [mean + exploration * doubt for mean, doubt in zip(means, doubts, strict=True)]


def _thompson(
    means: list[float], doubts: list[float], fewest: int, exploration: float, dice: Random
) -> list[float]:
    """Drawing the reward is the same as drawing the weights and applying them, and far cheaper."""
    pairs = zip(means, doubts, strict=True)
    return [dice.gauss(mean, exploration * doubt) for mean, doubt in pairs]


POLICIES = {
    "epsilon_greedy": Policy(_epsilon_greedy, needs_doubt=False),
    "ucb": Policy(_ucb, needs_doubt=True),
    "thompson": Policy(_thompson, needs_doubt=True),
}
