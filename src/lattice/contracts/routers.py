"""Routers' decisions, rewards and snapshots, as a journal stores them."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol


@dataclass(frozen=True, slots=True)
class DecisionRecord:
    """A router's choice of an agent, which may be rewarded once."""

    decision_id: str
    router: str
    at: float
    agent: str
    features: bytes
    estimates: dict[str, float]


class Reward(NamedTuple):
    """The reward for one of a router's decisions."""

    number: int
    """Counts its router's rewards from 1, with no gap."""
    agent: str
    features: bytes
    reward: float


class Routers(Protocol):
    """The state of each router: its latest snapshot, and the rewards that came after it."""

    def add(self, decision: DecisionRecord) -> None: ...

    def reward(self, decision_id: str, reward: float, router: str | None = None) -> bool:
        """Reward a decision. Return False if it is unknown, rewarded, or another router's."""

    def rewards(self, router: str, after: int) -> list[Reward]:
        """Return the rewards after this number, in order, but none that the snapshot holds."""

    def snapshot(self, router: str, after: int) -> tuple[int, bytes] | None:
        """Return the snapshot's number of rewards and content, if it holds over `after`."""

    def put_snapshot(self, router: str, number: int, content: bytes) -> None:
        """Store a snapshot, unless a later one is there."""
