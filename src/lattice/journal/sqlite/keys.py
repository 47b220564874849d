"""Tools' keys, which outlive the runs that took them."""

import sqlite3

from lattice.contracts.journal import KeyRecord
from lattice.journal.sqlite.database import Database
from lattice.journal.sqlite.seals import dump, load


class SqliteKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, tool: str, key: str) -> KeyRecord | None:
        sql = "SELECT run_id, step, state, result FROM tool_keys WHERE tool = ? AND key = ?"
        return next(self._database.decode(_record, self._database.query(sql, tool, key)), None)

    def put(self, tool: str, key: str, holder: KeyRecord) -> None:
        self._database.change(
            "INSERT OR REPLACE INTO tool_keys VALUES (?, ?, ?, ?, ?, ?)",
            *(tool, key, holder.run_id, holder.step, holder.state, dump(holder.result)),
        )

    def delete(self, tool: str, key: str) -> None:
        self._database.change("DELETE FROM tool_keys WHERE tool = ? AND key = ?", tool, key)


def _record(row: sqlite3.Row) -> KeyRecord:
    run_id, step, state, result = row
    return KeyRecord(run_id, step, state, load(result))
