"""Tells the search index and the tallies which runs have changed, at no cost to saving a run.

`runs.unread` has a bit for each of those readers. Adding a run or claiming it sets both. Only a
run's owner can change it, so a reader clears its bit once it has read a run that has no owner.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lattice.contracts.tallies import UnreadRun
from lattice.journal.sql.database import PAST_THE_LAST, Database, Row, marks

SEARCH, TALLIES = 1, 2
BY_ALL = SEARCH | TALLIES

_PAGE = 128


@dataclass(frozen=True, slots=True)
class UnreadRuns:
    """The runs that one reader has yet to read."""

    database: Database
    bit: int
    table: str
    """Has a row for each `run` that was read, with the `version` that it then had."""
    version: str
    """The SQL for a run's version, which changes whenever the run must be read again."""

    def pages(self) -> Iterator[list[UnreadRun]]:
        """Yield the runs that have changed or can be marked as read, newest first."""
        select = (
            f"SELECT id, run_id, {self.version}, version, event_count, updated_at, owner IS NULL"
            f" FROM {self._due()} AND id < ? ORDER BY id DESC LIMIT {_PAGE}"
        )
        for unread in (BY_ALL, self.bit):  # The other reader moves runs only in this direction.
            before = PAST_THE_LAST
            while rows := self.database.query(select, unread, before):
                yield [UnreadRun(*row) for row in rows]
                before = rows[-1][0]

    def count(self) -> int:
        sql = f"SELECT count(*) FROM {self._due()}"
        return sum(self.database.value(sql, unread) for unread in (BY_ALL, self.bit))

    def exist(self) -> bool:
        sql = f"SELECT 1 FROM {self._due()} LIMIT 1"
        return any(self.database.value(sql, unread) for unread in (BY_ALL, self.bit))

    @contextmanager
    def storing(self, runs: Iterable[UnreadRun]) -> Iterator[list[UnreadRun]]:
        """Open a transaction in which to store what was read, and then mark the runs as read.

        Yield those to store: the changed runs that nobody has deleted, erased or read meanwhile.
        """
        by_number = {run.number: run for run in runs}
        with self.locked():
            now: list[Row] = self.database.query(
                f"SELECT id, version, {self.version}, event_count"
                f" FROM runs LEFT JOIN {self.table} ON run = id WHERE id IN ({marks(by_number)})",
                *by_number,
            )
            ours = [by_number[n] for n, *state in now if _still_holds(by_number[n], *state)]
            yield [run for run in ours if run.has_changed]
            self.database.lock("others' runs")
            self.database.write_each(
                f"UPDATE runs SET unread = unread & {BY_ALL - self.bit}"
                " WHERE id = ? AND event_count = ? AND updated_at = ? AND owner IS NULL",
                [(run.number, run.event_count, run.updated_at) for run in ours if run.is_released],
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Open a transaction in which nobody else writes this reader's tables."""
        with self.database.transaction():
            self.database.hold_off_pruning()
            self.database.lock(self.table)
            yield

    def _due(self) -> str:
        return (
            f"runs LEFT JOIN {self.table} ON run = id WHERE unread > 0 AND unread = ?"
            f" AND (owner IS NULL OR version IS NULL OR version != {self.version})"
        )


def _still_holds(run: UnreadRun, stored: object, version: object, event_count: int) -> bool:
    """Tell whether what was read may be stored. `forget` changes runs that have no owner."""
    is_same = (version, event_count) == (run.version, run.event_count)
    return stored == run.stored_version and (is_same or not run.is_released)
