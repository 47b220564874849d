"""Signals, which deliver events to WAIT steps, and the protocol of their store."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from lattice.lir.values import Json

KEPT_DAYS = 30
"""How long a signal waits for a step to take it, and the least time that its id is remembered."""


@dataclass(frozen=True, slots=True)
class SignalRecord:
    """One delivery of an event."""

    signal_id: str
    topic: str
    """A hash of the event and the key. A request that waits for them has the same one."""
    event: str
    key: str
    data: Json
    sent_at: float
    request_id: str | None = None
    """The wait that took it, or `dropped`."""
    problem: str | None = None
    """Why the last wait that was offered it did not take it."""


class Signals(Protocol):
    """The table of signals. One is *kept* until a wait takes it, or `KEPT_DAYS` have passed."""

    def lock(self, topic: str) -> None:
        """Keep others from matching this topic's signals and waits until the transaction ends."""

    def add(self, signal: SignalRecord) -> bool:
        """Store a signal. Return False, and change nothing, if its id is there already."""

    def get(self, signal_id: str) -> SignalRecord | None: ...

    def kept(self, topic: str | None = None) -> Iterator[SignalRecord]:
        """Yield the kept signals, oldest first."""

    def mark_taken(self, signal_id: str, request_id: str) -> None: ...

    def mark_refused(self, signal_id: str, problem: str) -> None: ...

    def give_back(self, request_id: str) -> None:
        """Keep again the signal, if any, that a wait was given and will never read."""
