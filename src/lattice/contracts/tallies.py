"""Counts by workflow and hour, which a journal keeps so that no run is counted twice."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol, TypeAlias

Counts: TypeAlias = Mapping[tuple[int, str], int]
"""Amounts, by the timestamp of an hour's start and the name of what is counted."""


class UnreadRun(NamedTuple):
    """A run as it stood when it was found to need reading."""

    number: int
    run_id: str
    version: object
    stored_version: object
    """The version that was last read, or None."""
    event_count: int
    updated_at: float
    is_released: bool

    @property
    def has_changed(self) -> bool:
        return self.version != self.stored_version


class Tallies(Protocol):
    """Each run's counts, and their sums. A run that is deleted leaves the sums."""

    def unread(self) -> Iterator[list[UnreadRun]]:
        """Yield pages of the runs that are new or may have changed, newest first."""

    def unread_count(self) -> int: ...

    def has_unread(self) -> bool: ...

    def put(self, counted: Mapping[UnreadRun, Counts]) -> None:
        """Replace the counts of each of these runs that has changed, and mark all as read."""

    def since(self, hour: float) -> list[tuple[str, int, str, int]]:
        """Return the sums from this time on, each as its workflow, hour, name and amount."""
