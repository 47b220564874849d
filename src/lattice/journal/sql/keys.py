"""Tools' keys, which outlive the runs that took them."""

from lattice.contracts.journal import KeyRecord
from lattice.journal.sql.checksums import dump, load
from lattice.journal.sql.database import Database, Row


class SqlKeys:
    """Implements `Keys` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, tool: str, key: str) -> KeyRecord | None:
        self._database.lock("tool's key", tool, key)
        sql = "SELECT run_id, step, state, result FROM tool_keys WHERE tool = ? AND key == ?"
        return next(self._database.decode(_record, self._database.query(sql, tool, key)), None)

    def put(self, tool: str, key: str, holder: KeyRecord) -> None:
        with self._database.transaction():
            self.delete(tool, key)
            self._database.write(
                "INSERT INTO tool_keys VALUES (?, ?, ?, ?, ?, ?)",
                *(tool, key, holder.run_id, holder.step, holder.state, dump(holder.result)),
            )

    def delete(self, tool: str, key: str) -> None:
        self._database.lock("tool's key", tool, key)
        self._database.write("DELETE FROM tool_keys WHERE tool = ? AND key == ?", tool, key)


def _record(row: Row) -> KeyRecord:
    run_id, step, state, result = row
    return KeyRecord(run_id, step, state, load(result))
