"""Keeps the drivers of large runs that wait, so that waking one item reads no other's events."""

from lattice.contracts.runs import RunRecord
from lattice.runtime.driving.driver import Driver

_FEWEST_EVENTS = 50
"""A run with fewer is resumed from the journal about as quickly."""
_MOST_EVENTS = 100_000
"""For all the drivers but the latest. An event stands for up to 3 kB of a driver's state."""


class ParkedDrivers:
    """A cache of drivers, which drops the least recently used. The journal stays the record."""

    def __init__(self) -> None:
        self._drivers: dict[str, tuple[Driver, int]] = {}
        self._events = 0

    def put(self, driver: Driver) -> None:
        """Keep the driver of a run that has just been released, if that waits and is large."""
        run, events = driver.log.run, driver.log.committed
        is_waiting = run.status in ("waiting", "in_doubt") and not driver.is_interrupted
        if is_waiting and events >= _FEWEST_EVENTS:
            while self._events > _MOST_EVENTS:
                self._drop(next(iter(self._drivers)))
            self._drivers[run.run_id] = driver, events
            self._events += events

    def record(self, run_id: str) -> RunRecord | None:
        """Return a parked run as it was when it began to wait."""
        return self._drivers[run_id][0].log.run if run_id in self._drivers else None

    def take(self, run: RunRecord) -> Driver | None:
        """Remove a run's driver, and return it unless the stored run has moved on without it."""
        if run.run_id not in self._drivers:
            return None
        driver, events = self._drop(run.run_id)
        is_current = (driver.log.run.started_at, events) == (run.started_at, run.version)
        return driver if is_current else None

    def _drop(self, run_id: str) -> tuple[Driver, int]:
        parked = self._drivers.pop(run_id)
        self._events -= parked[1]
        return parked
