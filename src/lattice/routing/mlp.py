"""A small network, trained online from a replay buffer, with an output for each agent.

Its uncertainty is that of a ridge regression on the hidden layer, refitted as that layer drifts.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from lattice.routing.linear import narrow
from lattice.routing.scale import RewardScale
from lattice.util.vectors import Vectors

HIDDEN = 64
BUFFER = 2048
BATCH = 32
STEPS = 2
"""Training steps for each reward."""
RATE = 0.005
DECAY = 0.01
DROPOUT = 0.3
REFIT_EVERY = 32

_FIRST_WEIGHTS = 0.15
_SPREADS = 2
"""An output of 1 is a reward this many standard deviations above the usual."""
_MOMENTUM, _MEMORY = 0.9, 0.99


class MlpModel:
    """A reward model made of one hidden layer, with an output for each agent."""

    def __init__(self, size: int, regularisation: float, seed: int, scale: RewardScale) -> None:
        self._scale = scale
        self._seed = seed
        self._decay = DECAY * regularisation
        self._seen = 0
        # A layer is its weights, then Adam's two running means of their gradient.
        self._first = np.zeros((3, size, HIDDEN), np.float32)
        self._first[0] = np.random.default_rng(seed).normal(0, _FIRST_WEIGHTS, (size, HIDDEN))
        self._last = np.zeros((3, 0, HIDDEN), np.float32)
        self._roots = np.zeros((0, HIDDEN, HIDDEN), np.float32)
        self._replay = np.zeros((BUFFER, size + 2), np.float32)
        """A row is the features, the arm and the reward."""

    def add_arm(self) -> None:
        self._last = np.concatenate([self._last, np.zeros((3, 1, HIDDEN), np.float32)], axis=1)
        self._roots = np.concatenate([self._roots, np.eye(HIDDEN, dtype=np.float32)[None]])

    def predict(
        self, features: Vectors, arms: Sequence[int], with_spread: bool
    ) -> tuple[list[float], list[float]]:
        hidden = self._hidden(features)
        outputs, scale = self._last[0].dot(hidden).tolist(), self._scale
        means = [scale.mean + scale.spread * _SPREADS * outputs[arm] for arm in arms]
        if not with_spread:
            return means, []
        projected = hidden @ self._roots
        variances = np.vecdot(projected, projected).tolist()
        return means, [variances[arm] ** 0.5 for arm in arms]

    def learn(self, features: Vectors, arm: int, reward: float) -> None:
        newest = self._seen % BUFFER
        self._replay[newest, :-2], self._replay[newest, -2:] = features, (arm, reward)
        self._seen += 1
        # Batches depend only on the count, so every process makes the same of the same rewards.
        draws = np.random.default_rng([self._seed, self._seen])
        batches = draws.integers(min(self._seen, BUFFER), size=(STEPS, BATCH))
        batches[0, 0] = newest
        for number, rows in enumerate(batches, (self._seen - 1) * STEPS + 1):
            batch = self._replay[rows]
            is_kept = draws.random((BATCH, len(features) - 1), np.float32) > DROPOUT
            batch[:, :-3] *= is_kept * np.float32(1 / (1 - DROPOUT))  # All but the bias.
            self._train(batch, number)
        if self._seen % REFIT_EVERY:
            narrow(self._roots[arm], self._hidden(features))
        else:
            self._refit()

    def arrays(self) -> dict[str, Vectors]:
        return {
            "first": self._first,
            "last": self._last,
            "roots": self._roots,
            "replay": self._replay[: self._seen],
            "counts": np.array([self._seed, self._seen]),
        }

    def restore(self, arrays: Mapping[str, Vectors]) -> None:
        self._first, self._last, self._roots = arrays["first"], arrays["last"], arrays["roots"]
        self._seed, self._seen = arrays["counts"].tolist()
        self._replay[: self._seen] = arrays["replay"]

    def _hidden(self, features: Vectors) -> Vectors:
        hidden: Vectors = np.maximum(features.dot(self._first[0]), 0)
        return hidden

    def _train(self, batch: Vectors, number: int) -> None:
        features, arms, rewards = batch[:, :-2], batch[:, -2].astype(int), batch[:, -1]
        hidden, outputs = self._hidden(features), self._last[0, arms]
        targets = (rewards - self._scale.mean) / (self._scale.spread * _SPREADS)
        errors = (np.vecdot(hidden, outputs) - targets) / BATCH
        by_arm = np.zeros((len(self._roots), BATCH), np.float32)
        by_arm[arms, np.arange(BATCH)] = errors
        backward = errors[:, None] * outputs * (hidden > 0)
        self._step(self._first, features.T @ backward, number)
        self._step(self._last, by_arm @ hidden, number)

    def _step(self, layer: Vectors, gradient: Vectors, number: int) -> None:
        """Take one Adam step. Weight decay fades as evidence grows, as a prior's weight does."""
        weights, mean, square = layer
        gradient += weights * (self._decay / min(self._seen, BUFFER))
        mean += (gradient - mean) * (1 - _MOMENTUM)
        square += (gradient * gradient + 1e-12 - square) * (1 - _MEMORY)
        rate = RATE * (1 - _MEMORY**number) ** 0.5 / (1 - _MOMENTUM**number)
        weights -= mean * rate / np.sqrt(square)

    def _refit(self) -> None:
        rows = self._replay[: self._seen]
        hidden = self._hidden(rows[:, :-2]).astype(np.float64)
        for arm in range(len(self._roots)):
            own = hidden[rows[:, -2] == arm]
            self._roots[arm] = np.linalg.inv(np.linalg.cholesky(own.T @ own + np.eye(HIDDEN))).T
