"""The holds that a restore leaves."""

from collections.abc import Collection

from lattice.contracts.holds import EVERYTHING
from lattice.journal.sql.database import Database, Where, marks

_MAY_GO_ON = """(
    SELECT run_id AS id, batch_id FROM runs WHERE status NOT IN ('completed', 'repeat', 'cancelled')
    UNION SELECT batch_id, batch_id FROM batch_rows WHERE run_id IS NULL
) AS work"""
_HOLD_EACH = f"""
INSERT INTO holds SELECT id, min(since) FROM {_MAY_GO_ON}
JOIN holds ON subject IN (?, batch_id) WHERE TRUE GROUP BY id ON CONFLICT DO NOTHING"""
_RELEASE_THE_REST = f"DELETE FROM holds WHERE subject NOT IN (SELECT id FROM {_MAY_GO_ON})"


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

    def release(self, *, everything: bool) -> int:
        with self._database.transaction(durable=True):
            self._database.write(_HOLD_EACH, EVERYTHING)
            self._database.write("DELETE FROM holds" if everything else _RELEASE_THE_REST)
            return int(self._database.value("SELECT count(*) FROM holds"))
