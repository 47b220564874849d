"""A bandit whose rewards are kept in a journal.

Nothing is ever overwritten: every process appends rewards, and learns from all of them in the
journal's order. So no process loses another's learning. Snapshots only save time and space.
"""

import time

import numpy as np

from lattice.contracts.routers import DecisionRecord, Routers
from lattice.routing.bandit import Bandit
from lattice.util.vectors import Vectors

SNAPSHOT_EVERY = 256

_FLOAT = np.dtype("<f4")


class SavedBandit:
    """Keeps a `Bandit` in step with the rewards and snapshots in a journal."""

    def __init__(self, bandit: Bandit, name: str) -> None:
        self.name = name
        self.bandit = bandit
        self._learned = 0
        self._in_snapshot = 0

    def record(
        self, decision_id: str, agent: str, features: Vectors, estimates: dict[str, float]
    ) -> DecisionRecord:
        packed = features.astype(_FLOAT).tobytes()
        return DecisionRecord(decision_id, self.name, time.time(), agent, packed, estimates)

    def catch_up(self, routers: Routers, *, may_write: bool) -> None:
        """Learn the rewards that have come since the last call, from any process."""
        # Rewards are read first: if a snapshot took some of them meanwhile, it is found next.
        rewards = routers.rewards(self.name, self._learned)
        if snapshot := routers.snapshot(self.name, self._learned):
            self.bandit.restore(snapshot[1])
            self._learned = self._in_snapshot = snapshot[0]
        for number, agent, features, reward in rewards:
            if number > self._learned:
                self.bandit.learn(np.frombuffer(features, _FLOAT), agent, reward)
                self._learned = number
        if may_write and self._learned >= self._in_snapshot + SNAPSHOT_EVERY:
            routers.put_snapshot(self.name, self._learned, self.bandit.snapshot())
            self._in_snapshot = self._learned
