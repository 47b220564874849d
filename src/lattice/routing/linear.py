"""A ridge regression for each agent, kept exactly up to date at a fixed cost for each reward."""

from collections.abc import Mapping, Sequence

import numpy as np

from lattice.routing.scale import RewardScale
from lattice.util.vectors import Vectors


def narrow(root: Vectors, features: Vectors) -> Vectors:
    """Take one observation into the covariance `root @ root.T`, and return its Kalman gain.

    This is Potter's update. Rounding cannot make a variance negative, so float32 is enough.
    """
    projected = features @ root
    share = 1 / (1 + float(projected @ projected))
    gain: Vectors = root.dot(projected * share)
    root -= np.outer(gain / (1 + share**0.5), projected)
    return gain


class LinearModel:
    """A reward model made of one online ridge regression for each agent."""

    def __init__(self, size: int, regularisation: float, seed: int, scale: RewardScale) -> None:
        self._scale = scale
        self._size = size
        self._prior_spread = regularisation**-0.5
        self._weights = np.zeros((0, 2, size), np.float32)
        """For each arm, the fit to its rewards, and a fit to ones that lets the prior move."""
        self._roots: list[Vectors] = []

    def add_arm(self) -> None:
        self._weights = np.concatenate([self._weights, np.zeros((1, 2, self._size), np.float32)])
        self._roots.append(np.eye(self._size, dtype=np.float32) * self._prior_spread)

    def predict(
        self, features: Vectors, arms: Sequence[int], with_spread: bool
    ) -> tuple[list[float], list[float]]:
        fits, prior = (self._weights @ features).tolist(), self._scale.mean
        means = [fits[arm][0] + prior * (1 - fits[arm][1]) for arm in arms]
        projected = [features.dot(self._roots[arm]) for arm in arms if with_spread]
        return means, [float(each.dot(each)) ** 0.5 for each in projected]

    def learn(self, features: Vectors, arm: int, reward: float) -> None:
        surprises = (reward, 1) - self._weights[arm] @ features
        self._weights[arm] += np.outer(surprises, narrow(self._roots[arm], features))

    def arrays(self) -> dict[str, Vectors]:
        return {"weights": self._weights, "roots": np.stack(self._roots)}

    def restore(self, arrays: Mapping[str, Vectors]) -> None:
        self._weights, self._roots = arrays["weights"], list(arrays["roots"])
