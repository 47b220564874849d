"""Figures that are added up over many runs, and the indexing of runs for search."""

from datetime import date, datetime

from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.activity import Activity, HourCounts, tallies_since
from lattice.runtime.reading.costs import Group, Sum, add_up, moment


class Reports:
    """Reads the journal for totals. A large one takes a while, so a server uses a thread."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def costs(self, workflow: str | None, since: date | str | None) -> dict[Group, Sum]:
        """Add up spending by workflow, node, agent, model and day."""
        began = moment(since)
        return add_up(self._engine.journal, workflow, began)

    def tallies(self, since: datetime) -> tuple[dict[tuple[str, datetime], HourCounts], int]:
        """Return the counts by workflow and hour, and the number of runs that they still lack."""
        journal = self._engine.journal
        uncounted = journal.tallies.unread_count()
        return tallies_since(journal, since), uncounted

    def has_uncounted(self) -> bool:
        return self._engine.journal.tallies.has_unread()

    def count(self, activity: Activity, seconds: float) -> bool:
        """Count runs into the tallies for about this long. Return whether none is left."""
        return activity.catch_up(self._engine.journal, seconds)

    def has_unindexed(self) -> bool:
        return self._engine.journal.search_index.has_unread()

    def index(self, seconds: float) -> bool:
        """Add runs to the search index for about this long. Return whether none is left."""
        return self._engine.journal.search_index.update(seconds)
