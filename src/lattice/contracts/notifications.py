"""What the journal keeps for notifications.

Whoever opens a question, holds a run as a repeat or stops a trigger's run adds a *notice* in the
same transaction. A server later turns each notice into a *delivery* for every *destination* that is
to hear of it. Neither holds any text of a run, and no address is stored.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeAlias

Kind: TypeAlias = Literal[
    "opened", "changed", "reminder", "repeat", "failed", "stopped", "failing", "recovered"
]
ABOUT_REQUESTS: tuple[Kind, ...] = ("opened", "changed", "reminder")


class Notice(NamedTuple):
    """Something to tell people of, from the time `due`."""

    subject: str
    """The id of a request or a run, or a trigger's name."""
    kind: Kind
    due: float


@dataclass(frozen=True, slots=True)
class Destination:
    """The state of one address, which is known by its owner's name and its place in their list."""

    name: str
    first_queued_at: float | None = None
    """It is None while no delivery waits."""
    last_queued_at: float | None = None
    paced_until: float = 0.0
    """Each message moves this later. While it is far ahead, deliveries wait for a digest."""
    sent_at: float | None = None
    failures: int = 0
    """How many attempts in a row have failed."""
    last_error: str | None = None
    last_error_at: float | None = None


class Notifications(Protocol):
    """The queues of notices and deliveries."""

    def add(self, notice: Notice) -> None: ...

    def has_due(self, now: float) -> bool: ...

    def take_due(self, now: float) -> list[Notice]:
        """Remove and return a page of the due notices. Call it in a transaction."""

    def report_triggers(self, failing: Collection[str], still_failing: Collection[str]) -> None:
        """Add one notice when a trigger joins `failing`, and one when it leaves `still_failing`."""

    def queue(self, deliveries: Collection[tuple[str, Notice]], now: float) -> None:
        """Add deliveries, each a destination and a notice, in the transaction that took these."""

    def destinations(self) -> list[Destination]: ...

    def waiting(self, name: str) -> int:
        """Count a destination's deliveries."""

    def claim(self, seen: Destination) -> int | None:
        """Become a destination's one sender, and count its deliveries that are still of use.

        Return None if another live process is sending, or has sent since it was `seen`.
        """

    def claimed(self, name: str, limit: int) -> list[Notice]:
        """Return the oldest of the deliveries that were counted by `claim`."""

    def remove(self, name: str, notice: Notice | None = None) -> None:
        """Remove one claimed delivery, or all. One that has been queued again since stays."""

    def release(self, state: Destination) -> None:
        """Store the pace and the outcome of a claimed destination, and let go of it."""
