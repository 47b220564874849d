"""The outbox: the runs and batches that workers have yet to be told of."""

from collections.abc import Sequence

from lattice.contracts.outbox import OutboxEntry
from lattice.journal.sql.checksums import dump, load
from lattice.journal.sql.database import Database, Row
from lattice.lir.values import Json

_PUT = (
    "INSERT INTO outbox (target, content) VALUES (?, ?) ON CONFLICT (target)"
    " DO UPDATE SET version = excluded.version, due = excluded.due, content = excluded.content"
)
# A row that is locked is being put again or taken, so neither of these need wait for it.
_TAKE = """
WITH taken AS MATERIALIZED (
    SELECT target FROM outbox WHERE due <= statement_timestamp()
    ORDER BY due LIMIT ? FOR UPDATE SKIP LOCKED
)
UPDATE outbox SET due = clock_timestamp() + make_interval(secs => ?)
WHERE target IN (SELECT target FROM taken) RETURNING target, version, content"""
_DONE = """
DELETE FROM outbox WHERE target IN (
    SELECT target FROM outbox WHERE target = ? AND version = ? FOR UPDATE SKIP LOCKED
)"""


class PostgresOutbox:
    """The `Outbox`, as a table."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, target: str, order: dict[str, Json] | None = None) -> None:
        with self._database.transaction(run_id=target):  # The order in which an answer locks them.
            self._database.write(_PUT, target, dump(order))

    def put_runs(self, run_ids: Sequence[str]) -> None:
        self._database.write_each(_PUT, [(run_id, dump(None)) for run_id in run_ids])

    def take(self, limit: int, hide_seconds: float) -> list[OutboxEntry]:
        rows = self._database.query(_TAKE, limit, hide_seconds)
        return sorted(self._database.decode(_posted, rows), key=lambda each: each.version)

    def done(self, posted: Sequence[OutboxEntry]) -> None:
        self._database.write_each(_DONE, [(each.target, each.version) for each in posted])


def _posted(row: Row) -> OutboxEntry:
    target, version, content = row
    return OutboxEntry(target, version, load(content))
