"""A ridge regression for each agent, kept exactly up to date at a fixed cost for each reward."""

from collections.abc import Mapping, Sequence

import numpy as np

from lattice.contracts.vectors import Vectors


def narrow(root: Vectors, features: Vectors) -> Vectors:
    """Take one observation into the covariance `root @ root.T`, and return its Kalman gain.

    This is Potter's update. Rounding cannot make a variance negative, so float32 is enough.
    """
    projected = features @ root
    share = 1 / (1 + float(projected @ projected))
    gain: Vectors = (root @ projected) * share
    root -= np.outer(gain / (1 + share**0.5), projected)
    return gain


class LinearModel:
    def __init__(self, size: int, regularisation: float, seed: int) -> None:
        self._size = size
        self._prior = regularisation**-0.5
        self._weights = np.zeros((0, size), np.float32)
        self._roots: list[Vectors] = []

    def add_arm(self) -> None:
        self._weights = np.vstack([self._weights, np.zeros(self._size, np.float32)])
        self._roots.append(np.eye(self._size, dtype=np.float32) * self._prior)

    def predict(
        self, features: Vectors, arms: Sequence[int], with_doubt: bool
    ) -> tuple[list[float], list[float]]:
        means = self._weights.dot(features).tolist()
        projected = [features.dot(self._roots[arm]) for arm in arms if with_doubt]
        return [means[arm] for arm in arms], [float(each.dot(each)) ** 0.5 for each in projected]

    def learn(self, features: Vectors, arm: int, reward: float) -> None:
        surprise = reward - float(self._weights[arm] @ features)
        self._weights[arm] += narrow(self._roots[arm], features) * surprise

    def arrays(self) -> dict[str, Vectors]:
        return {"weights": self._weights, "roots": np.stack(self._roots)}

    def restore(self, arrays: Mapping[str, Vectors]) -> None:
        self._weights, self._roots = arrays["weights"], list(arrays["roots"])
