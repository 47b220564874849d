"""Copies a SQLite journal into an empty PostgreSQL one, in one transaction."""

from typing import NamedTuple

from lattice.contracts.runs import UNFINISHED
from lattice.journal.postgres.database import PostgresDatabase
from lattice.journal.postgres.journal import PostgresJournal
from lattice.journal.postgres.outbox import PostgresOutbox
from lattice.journal.sqlite import SqliteJournal
from lattice.lir.errors import UsageError

_TABLES = (
    *("programs", "runs", "events", "pieces", "requests", "tool_keys"),
    *("batches", "spending", "batch_rows", "memory", "memory_scopes", "decisions", "routers"),
    *("ledger", "unsettled_calls", "claims", "key_results", "ledger_tools"),
    *("notices", "deliveries", "destinations", "reported_triggers"),
    *("triggers", "arrivals", "arrival_payloads", "trigger_marks"),
    *("originals", "row_originals", "signals", "access_tokens"),
)
# Any other table has the same columns in both.
_READ_FROM = {
    "pieces": "(SELECT * FROM piece_uses JOIN pieces ON piece = id)",
    "memory_scopes": "(SELECT *, row_number() OVER () AS rowid FROM memory_scopes)",
    "spending": "(SELECT batch_id, 0 AS connection, spent_nanos AS nanos, spent_tokens AS tokens"
    " FROM batches)",
}
# The search index and the tallies are made again, so every run arrives as unread.
_COLUMNS = """
SELECT attname::text, attidentity != '' FROM pg_attribute
WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped
AND attname != 'unread'"""


class Copied(NamedTuple):
    """How much was copied."""

    runs: int
    unfinished_runs: int
    batches: int
    unfinished_batches: int
    """Those with rows that have not begun."""
    keys: int
    memory_entries: int
    router_decisions: int


def copy_journal(source: SqliteJournal, target: PostgresJournal) -> Copied:
    """Copy everything, with both journals locked, and put unfinished work in the outbox."""
    database = target.database
    with source.transaction(), target.transaction():
        if source.has_other_writers():
            raise UsageError(
                "another process is running workflows with this journal",
                where=source.database.name,
                fix="stop it, whether it is `lattice run`, `lattice serve` or your own program",
                code="journal_in_use",
            )
        database.write("SET LOCAL idle_in_transaction_session_timeout = 0")
        _require_empty(source, target)  # First with no lock, which would hold up those using it.
        database.write(f"LOCK {', '.join(_TABLES)} IN EXCLUSIVE MODE")
        _require_empty(source, target)
        rows = {table: _copy_table(source, database, table) for table in _TABLES}
        (state,) = source.database.query("SELECT epoch, is_filled FROM ledger_state")
        database.write("UPDATE ledger_state SET epoch = ?, is_filled = ?", *state)
        for table in ("runs", "triggers", "destinations"):
            database.write(f"UPDATE {table} SET owner = NULL WHERE owner IS NOT NULL")
        database.write(f"ANALYZE {', '.join(_TABLES)}")
        runs, batches = target.runs.unfinished(UNFINISHED), target.batches.with_unstarted_rows()
        outbox = PostgresOutbox(database)  # Even with no workers yet, so that they find it later.
        for each in (*runs, *(batch.batch_id for batch in batches)):
            outbox.put(each)
    source.retire()
    others = rows["key_results"], rows["memory"], rows["decisions"]
    return Copied(rows["runs"], len(runs), rows["batches"], len(batches), *others)


def _require_empty(source: SqliteJournal, target: PostgresJournal) -> None:
    if not any(target.database.value(f"SELECT 1 FROM {table} LIMIT 1") for table in _TABLES):
        return
    where, another = target.database.name, "name an empty database in [journal]"
    newest = source.database.value("SELECT run_id FROM runs ORDER BY id DESC LIMIT 1")
    if newest and target.runs.get(newest):
        fix = f"there is nothing more to do; or, for a second copy, {another}"
        raise UsageError("the journal has been copied here before", where=where, fix=fix)
    raise UsageError("the database already holds a journal's records", where=where, fix=another)


def _copy_table(source: SqliteJournal, target: PostgresDatabase, table: str) -> int:
    columns: dict[str, bool] = dict(target.query(_COLUMNS, table))
    rows = source.database.stream(
        f"SELECT {', '.join(columns)} FROM {_READ_FROM.get(table, table)}"
    )
    target.copy(table, list(columns), rows)
    for counter in (name for name, counts_up in columns.items() if counts_up):
        sql = f"SELECT setval(pg_get_serial_sequence(?, ?), max({counter})) FROM {table}"
        target.write(sql, table, counter)
    return int(target.value(f"SELECT count(*) FROM {table}"))
