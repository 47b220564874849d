"""Moves a journal's tables between PostgreSQL and SQLite, within the caller's transaction."""

from lattice.contracts.runs import UNFINISHED
from lattice.journal.postgres.database import PostgresDatabase
from lattice.journal.postgres.outbox import PostgresOutbox
from lattice.journal.sql import SqlJournal
from lattice.journal.sql.database import PAGE, marks
from lattice.journal.sqlite import SqliteJournal
from lattice.journal.sqlite.merging import copy_runs

TABLES = (
    *("programs", "runs", "events", "pieces", "requests", "tool_keys"),
    *("batches", "spending", "batch_rows", "memory", "memory_scopes", "decisions", "routers"),
    *("ledger", "unsettled_calls", "claims", "key_results", "ledger_tools"),
    *("notices", "deliveries", "destinations", "reported_triggers"),
    *("triggers", "arrivals", "arrival_payloads", "trigger_marks"),
    *("originals", "row_originals", "signals", "access_tokens", "backups", "holds"),
)
# Any other table has the same columns in both.
_READ_FROM = {
    "pieces": "(SELECT * FROM piece_uses JOIN pieces ON piece = id)",
    "memory_scopes": "(SELECT *, row_number() OVER () AS rowid FROM memory_scopes)",
    "spending": "(SELECT batch_id, 0 AS connection, spent_nanos AS nanos, spent_tokens AS tokens"
    " FROM batches)",
}
DERIVED = ("indexed_runs", "search_terms", "run_tallies", "tallies")
"""These are made again from the runs, so every run arrives as unread."""
_COLUMNS = """
SELECT attname::text, attidentity != '' FROM pg_attribute
WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped
AND attname != 'unread'"""
_WRITTEN_WITH_RUNS = ("runs", "events", "pieces")
_SPENT = "(SELECT coalesce(sum({}), 0)::bigint FROM spending WHERE batch_id = batches.batch_id)"
_COMPUTED = {"spent_nanos": _SPENT.format("nanos"), "spent_tokens": _SPENT.format("tokens")}
_WITH_FILES = ("originals", "arrival_payloads")


def load(source: SqliteJournal, target: SqlJournal, database: PostgresDatabase) -> dict[str, int]:
    """Fill empty tables, put unfinished work in the outbox, and return each table's size."""
    rows = {table: _copy_table(source, database, table) for table in TABLES}
    (state,) = source.database.query("SELECT epoch, is_filled FROM ledger_state")
    database.write("UPDATE ledger_state SET epoch = ?, is_filled = ?", *state)
    for table in ("runs", "triggers", "destinations"):
        database.write(f"UPDATE {table} SET owner = NULL WHERE owner IS NOT NULL")
    database.write(f"ANALYZE {', '.join(TABLES)}")
    outbox = PostgresOutbox(database)  # Even with no workers yet, so that they find it later.
    outbox.put_runs(target.runs.unfinished(UNFINISHED))
    for batch in target.batches.with_unstarted_rows():
        outbox.put(batch.batch_id)
    return rows


def dump(source: SqlJournal, target: SqliteJournal) -> None:
    """Write everything to an empty SQLite journal, a page of rows at a time."""
    theirs, ours = source.tables, target.database
    for _ in copy_runs(source, target):
        pass
    ours.write("DELETE FROM ledger_state")
    for table in {*TABLES, "ledger_state"}.difference(_WRITTEN_WITH_RUNS, ["spending"]):
        columns = [row[1] for row in ours.query(f"PRAGMA table_info({table})")]
        order = "ORDER BY rowid" if "rowid" in dict(theirs.query(_COLUMNS, table)) else ""
        listed = ", ".join(_COMPUTED.get(name, name) for name in columns)
        theirs.write(f"DECLARE dumped CURSOR FOR SELECT {listed} FROM {table} {order}")
        while rows := theirs.query(f"FETCH {1 if table in _WITH_FILES else PAGE} FROM dumped"):
            ours.write_each(f"INSERT INTO {table} VALUES ({marks(columns)})", rows)
        theirs.write("CLOSE dumped")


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
