"""Figures that are added up over many runs."""

from datetime import date, datetime

from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.activity import Activity
from lattice.runtime.reading.costs import Group, Sum, add_up, moment


class Reports:
    """Reads the journal for totals. A large one takes a while, so a server uses a thread."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def costs(self, workflow: str | None, since: date | str | None) -> dict[Group, Sum]:
        """Add up spending by workflow, node, agent, model and day."""
        began = moment(since)
        return add_up(self._engine.journal, workflow, began)

    def update(self, activity: Activity, since: datetime, seconds: float) -> None:
        """Add to `activity` what it has not yet counted, reading for about this long at most."""
        activity.catch_up(self._engine.journal, since, seconds)
