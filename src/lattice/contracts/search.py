"""The full-text index of runs, which `Runs.search` brings up to date and then asks."""

from typing import Protocol


class SearchIndex(Protocol):
    """The words of each run. All of it is derived from the runs, so it can be made again."""

    def has_unread(self) -> bool:
        """Tell whether `update` has anything to do."""

    def update(self, seconds: float) -> bool:
        """Index what has changed, for about this long at most. Return whether that was all."""

    def clear(self) -> None:
        """Delete the whole index, so that none of its words is left. `update` makes it again."""
