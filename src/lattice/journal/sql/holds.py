"""The holds that a restore leaves."""

from collections.abc import Collection

from lattice.journal.sql.database import Database, Where, marks


class SqlHolds:
    """Implements `Holds` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def since(self, subjects: Collection[str] | None = None) -> float | None:
        where = Where()
        if subjects is not None:
            where.add(f"subject IN ({marks(subjects)})", *subjects)
        sql = f"SELECT min(since) FROM holds WHERE {where}"
        since: float | None = self._database.value(sql, *where.values)
        return since

    def add(self, subject: str, since: float) -> None:
        sql = "INSERT INTO holds VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._database.write(sql, subject, since)

    def release(self) -> int:
        with self._database.transaction(durable=True):
            return self._database.change("DELETE FROM holds")
