"""A reward model that uses the network until a linear model has clearly forecast better.

The network is best where the task settles the reward, but it also fits luck. Both learn from
every reward, and each forecasts it first, so they are compared on rewards that neither has seen.
Mixing their estimates ranks tasks worse than the better of the two does.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from lattice.routing.linear import LinearModel
from lattice.routing.mlp import MlpModel
from lattice.routing.scale import RewardScale
from lattice.util.vectors import Vectors

MAX_DIMENSIONS = 1024
"""Past this, the linear model's square matrices cost too much to keep unasked."""
CAUTION = 10
"""The linear model's regularisation, as a multiple of the one that is asked for."""
FADE = 0.999
"""The share of its weight that a forecast's error keeps after each later reward."""
CLEARLY = 2
"""The lead that the linear model needs, in standard errors."""
GRACE = 200
"""Rewards before the comparison begins, as a new network forecasts badly whatever the tasks."""


class AutoModel:
    """Trains a network and a linear model together, and predicts with the better one."""

    def __init__(self, size: int, regularisation: float, seed: int, scale: RewardScale) -> None:
        self._scale = scale
        self._network = MlpModel(size, regularisation, seed, scale)
        self._linear = LinearModel(size, regularisation * CAUTION, seed, scale)
        self._lead = 0.0
        """The network's squared errors less the linear model's, summed."""
        self._variance = 0.0
        """The variance of that sum."""

    def add_arm(self) -> None:
        self._network.add_arm()
        self._linear.add_arm()

    def predict(
        self, features: Vectors, arms: Sequence[int], with_spread: bool
    ) -> tuple[list[float], list[float]]:
        """Predict rewards. The spread is always the network's, which is ten times as fast."""
        means, spreads = self._network.predict(features, arms, with_spread)
        if self._lead > CLEARLY * self._variance**0.5:
            means, _ = self._linear.predict(features, arms, False)
        return means, spreads

    def learn(self, features: Vectors, arm: int, reward: float) -> None:
        errors = []
        for model in (self._network, self._linear):
            (forecast,), _ = model.predict(features, [arm], False)
            errors.append((forecast - reward) ** 2)
            model.learn(features, arm, reward)
        lead = errors[0] - errors[1] if self._scale.count > GRACE else 0.0
        self._lead = self._lead * FADE + lead
        self._variance = self._variance * FADE**2 + lead**2

    def arrays(self) -> dict[str, Vectors]:
        linear = {f"linear_{name}": each for name, each in self._linear.arrays().items()}
        return self._network.arrays() | linear | {"lead": np.array([self._lead, self._variance])}

    def restore(self, arrays: Mapping[str, Vectors]) -> None:
        self._network.restore(arrays)
        self._linear.restore({name: arrays[f"linear_{name}"] for name in ("weights", "roots")})
        self._lead, self._variance = arrays["lead"].tolist()
