"""Tracks the mean and spread of rewards, so that the bandit learns only their differences.

An agent is expected to do about as well as usual at a task unlike any that it has had. Were it
expected to earn nothing, the first agent to earn 0.6 would keep work at which another earns 0.9.
"""

from dataclasses import dataclass

_FIRST_SPREAD = 0.25


@dataclass
class RewardScale:
    """The running mean and standard deviation of the rewards."""

    count: int = 0
    mean: float = 0.0
    squares: float = _FIRST_SPREAD**2
    spread: float = _FIRST_SPREAD

    def add(self, reward: float) -> None:
        self.count += 1
        surprise = reward - self.mean
        self.mean += surprise / self.count
        self.squares += surprise * (reward - self.mean)
        self.spread = (self.squares / self.count) ** 0.5
