"""The bandit: a reward model and a policy over named agents. It does no I/O."""

import io
import json
import math
import zipfile
from collections.abc import Callable, Container, Mapping, Sequence
from random import Random
from typing import Any, Protocol

import numpy as np

from lattice.lir.errors import JournalError
from lattice.routing.auto import AutoModel
from lattice.routing.linear import LinearModel
from lattice.routing.mlp import MlpModel
from lattice.routing.policies import POLICIES
from lattice.routing.scale import RewardScale
from lattice.util.vectors import Vectors

FORMAT = 1
HEAD_START = 2.0
"""In standard deviations, for an agent with the task's type as a capability. It soon fades."""
SLUMP = 8
"""So many rewards in a row, each well below its estimate, mean that an agent has broken."""

EXPLORATION = {
    "linear": {"ucb": 0.5, "thompson": 0.2, "epsilon_greedy": 0.5},
    "mlp": {"ucb": 1.0, "thompson": 0.3, "epsilon_greedy": 0.5},
    "auto": {"ucb": 1.0, "thompson": 0.3, "epsilon_greedy": 0.5},
}
"""What `exploration = 1` means for each."""


class RewardModel(Protocol):
    """Estimates each agent's reward from a task's features. An agent is an arm of the bandit."""

    def add_arm(self) -> None: ...

    def predict(
        self, features: Vectors, arms: Sequence[int], with_spread: bool
    ) -> tuple[list[float], list[float]]:
        """Return each arm's estimated reward and, if asked for, the spread of that estimate."""

    def learn(self, features: Vectors, arm: int, reward: float) -> None: ...

    def arrays(self) -> dict[str, Vectors]: ...

    def restore(self, arrays: Mapping[str, Vectors]) -> None: ...


MODELS: dict[str, Callable[[int, float, int, RewardScale], RewardModel]] = {
    "linear": LinearModel,
    "mlp": MlpModel,
    "auto": AutoModel,
}


class Bandit:
    """Chooses an agent for a task, and learns from the reward that the choice earns."""

    def __init__(
        self,
        size: int,
        *,
        reward_model: str,
        policy: str,
        exploration: float,
        regularisation: float,
        seed: int | None,
    ) -> None:
        self.rewards: dict[str, int] = {}
        """How many each agent has had."""
        self._scale = RewardScale()
        self._model = MODELS[reward_model](size, regularisation, seed or 0, self._scale)
        self._policy = POLICIES[policy]
        self._exploration = exploration * EXPLORATION[reward_model][policy]
        self._dice = Random(seed)
        self._arms: dict[str, int] = {}
        self._tried: set[str] = set()
        self._failure_streaks: dict[str, int] = {}
        """For each agent, how many of its latest rewards were all well below their estimates."""

    def choose(
        self, features: Vectors, agents: Sequence[str], suited: Container[str], explore: bool
    ) -> tuple[str, dict[str, float]]:
        """Return the chosen agent, and the estimated reward of each."""
        arms = [self._arms[each] if each in self._arms else self._add(each) for each in agents]
        explore = explore and self._exploration > 0
        means, spreads = self._model.predict(features, arms, explore and self._policy.needs_spread)
        estimates = dict(zip(agents, means, strict=True))
        if suited:
            means = [mean + self._head_start(each, suited) for each, mean in estimates.items()]
        if not explore:
            return agents[means.index(max(means))], estimates
        fewest = min(map(self.rewards.__getitem__, agents))
        spreads = [self._scale.spread * each for each in spreads]
        scores = self._policy.score(means, spreads, fewest, self._exploration, self._dice)
        if self._failure_streaks:
            scores = self._skipping_failing_agents(agents, scores)
        if not fewest and (untried := [each for each in agents if each not in self._tried]):
            chosen = self._dice.choice([each for each in untried if each in suited] or untried)
        elif scores.count(best := max(scores)) == 1:
            chosen = agents[scores.index(best)]
        else:
            chosen = self._dice.choice(
                [agents[at] for at, each in enumerate(scores) if each == best]
            )
        self._tried.add(chosen)
        return chosen, estimates

    def learn(self, features: Vectors, agent: str, reward: float) -> None:
        arm = self._arms[agent] if agent in self._arms else self._add(agent)
        (expected,), _ = self._model.predict(features, [arm], False)
        before = self._failure_streaks.pop(agent, 0)
        if reward < expected - self._scale.spread:
            self._failure_streaks[agent] = before + 1
        self._scale.add(reward)
        self._model.learn(features, arm, reward)
        self.rewards[agent] += 1
        self._tried.add(agent)

    def snapshot(self) -> bytes:
        """Serialise the bandit as an `.npz` archive of plain arrays, with a JSON header."""
        facts = {"format": FORMAT, "rewards": self.rewards, "scale": vars(self._scale)}
        header = json.dumps(facts | {"letdowns": self._failure_streaks}).encode()
        arrays: dict[str, Any] = {"header": np.frombuffer(header, np.uint8), **self._model.arrays()}
        np.savez(archive := io.BytesIO(), **arrays)
        return archive.getvalue()

    def restore(self, snapshot: bytes) -> None:
        try:
            arrays = dict(np.load(io.BytesIO(snapshot), allow_pickle=False))
            header = json.loads(arrays["header"].tobytes())
            if (version := header["format"]) > FORMAT:
                problem = (
                    f"a router's state is in format {version}, but this Lattice reads {FORMAT}"
                )
                raise JournalError(problem, fix="upgrade to a newer Lattice", code="journal_newer")
            self._model.restore(arrays)
        except (ValueError, KeyError, zipfile.BadZipFile):
            fix = "give the router another `name`, to start it afresh"
            raise JournalError("a router's state is damaged", fix=fix) from None
        self.rewards, self._failure_streaks = header["rewards"], header.get("letdowns", {})
        vars(self._scale).update(header["scale"])
        self._arms = {agent: arm for arm, agent in enumerate(self.rewards)}
        self._tried.update(agent for agent, count in self.rewards.items() if count)

    def _add(self, agent: str) -> int:
        self._model.add_arm()
        self.rewards[agent] = 0
        return self._arms.setdefault(agent, len(self._arms))

    def _skipping_failing_agents(self, agents: Sequence[str], scores: list[float]) -> list[float]:
        """Mostly skip the agents that have failed many times in a row.

        A long good record would otherwise take hundreds of failures to wear down. Such an agent is
        still tried, ever more seldom, and one usual reward brings it back.
        """
        counts = [self._failure_streaks.get(each, 0) for each in agents]
        if not min(counts) < SLUMP <= max(counts):
            return scores
        return [
            -math.inf if count >= SLUMP and self._dice.random() * count > 1 else score
            for score, count in zip(scores, counts, strict=True)
        ]

    def _head_start(self, agent: str, suited: Container[str]) -> float:
        return (agent in suited) * HEAD_START * self._scale.spread / (1 + self.rewards[agent])
