"""Each run's counts, and their sums by workflow and hour."""

from collections import Counter
from collections.abc import Mapping

from lattice.contracts.tallies import Counts, UnreadRun
from lattice.journal.sql.checksums import dump, load
from lattice.journal.sql.database import PAGE, Database, Row, marks
from lattice.journal.sql.unread import TALLIES, UnreadRuns

_ADD = (
    "INSERT INTO tallies VALUES (?, ?, ?, ?)"
    " ON CONFLICT (hour, workflow, name) DO UPDATE SET amount = tallies.amount + excluded.amount"
)
_OF_DELETED_RUNS = """
SELECT run FROM run_tallies WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = run)"""


class SqlTallies:
    """Implements `Tallies` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unread = UnreadRuns(database, TALLIES, "run_tallies", "event_count")
        self.unread = self._unread.pages
        self.unread_count = self._unread.count
        self.has_unread = self._unread.exist

    def put(self, counted: Mapping[UnreadRun, Counts]) -> None:
        with self._unread.storing(counted) as changed:
            numbers = [run.number for run in changed]
            sql = f"SELECT id, workflow FROM runs WHERE id IN ({marks(numbers)})"
            workflows: dict[int, str] = dict(self._database.query(sql, *numbers))
            changes, rows = self._take_out(numbers), []
            for run in changed:
                workflow = workflows[run.number]
                counts = [(*key, amount) for key, amount in counted[run].items() if amount]
                for hour, name, amount in counts:
                    changes[hour, workflow, name] += amount
                rows.append((run.number, run.version, dump([workflow, counts])))
            self._database.write_each("INSERT INTO run_tallies VALUES (?, ?, ?)", rows)
            self._add(changes)

    def since(self, hour: float) -> list[tuple[str, int, str, int]]:
        sql = "SELECT workflow, hour, name, amount FROM tallies WHERE hour >= ? AND amount != 0"
        return self._database.query(sql, int(hour))

    def prune(self) -> None:
        """Take the runs that have been deleted out of the sums."""
        numbers = [number for (number,) in self._database.query(_OF_DELETED_RUNS)]
        for at in range(0, len(numbers), PAGE):
            with self._unread.locked():
                self._add(self._take_out(numbers[at : at + PAGE]))
        with self._unread.locked():
            self._database.write("DELETE FROM tallies WHERE amount = 0")

    def _take_out(self, numbers: list[int]) -> Counter[Row]:
        """Delete these runs' counts, and return the changes that take them out of the sums."""
        sql = f"DELETE FROM run_tallies WHERE run IN ({marks(numbers)}) RETURNING counts"
        rows, changes = self._database.query(sql, *numbers), Counter[Row]()
        for workflow, counts in self._database.decode(lambda row: load(row[0]), rows):
            for hour, name, amount in counts:
                changes[hour, workflow, name] -= amount
        return changes

    def _add(self, changes: Counter[Row]) -> None:
        self._database.write_each(_ADD, [(*key, by) for key, by in changes.items() if by])
