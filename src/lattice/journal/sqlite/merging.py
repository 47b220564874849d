"""Adds one journal's records to a SQLite journal. Doing it twice changes nothing more."""

from collections.abc import Iterator
from itertools import islice

from lattice.contracts.runs import RunRecord
from lattice.journal.sql import SqlJournal
from lattice.journal.sql.database import PAGE, marks
from lattice.journal.sqlite import SqliteJournal
from lattice.journal.sqlite.database import SqliteDatabase
from lattice.lir.errors import UsageError

_ROUTER_TABLES = ("decisions", "routers")
_WHOLE = (
    *("programs", "requests", "batches", "batch_rows", "memory"),
    *("ledger", "unsettled_calls", "claims", "key_results", "notices"),
    *("originals", "row_originals", "access_tokens", "signals", "holds"),
    *("triggers", "arrivals", "arrival_payloads", "trigger_marks"),
)


def merge_journal(source: SqliteJournal, target: SqliteJournal) -> None:
    """Copy everything in one transaction. Where both have a memory key or a router, the target's
    stays. Each ledger has its own salts, so their rows never collide.
    """
    theirs, ours = source.database, target.database
    with source.transaction(), target.transaction(durable=True):
        if source.has_other_writers():
            raise UsageError(
                f"this journal is to be merged into {ours.name}, but another process is using it",
                where=theirs.name,
                fix="stop it, whether it is `lattice run`, `lattice serve` or your own program",
                code="journal_in_use",
            )
        for _ in copy_runs(source, target):
            pass
        known = ours.query("SELECT router FROM decisions UNION SELECT router FROM routers")
        for table in _WHOLE:
            copy_rows(theirs, ours, table)
        is_new = f"router NOT IN ({marks(known)})" if known else "TRUE"
        for table in _ROUTER_TABLES:
            copy_rows(theirs, ours, table, is_new, *(name for (name,) in known))
        recount_memory(ours)
        for tool in set(source.ledger.tools()).difference(target.ledger.tools()):
            target.ledger.add_tool(tool)
        epoch = theirs.value("SELECT epoch FROM ledger_state")
        ours.write("UPDATE ledger_state SET epoch = max(epoch, ?)", epoch)


def copy_rows(
    source: SqliteDatabase, target: SqliteDatabase, table: str, where: str = "TRUE", *values: object
) -> None:
    """Copy the rows that meet a condition, except those whose keys the target has."""
    columns = source.query(f"PRAGMA table_info({table})")
    rows = source.stream(f"SELECT * FROM {table} WHERE {where}", *values)
    target.write_each(f"INSERT OR IGNORE INTO {table} VALUES ({marks(columns)})", rows)


def recount_memory(database: SqliteDatabase) -> None:
    database.write("REPLACE INTO memory_scopes SELECT scope, count(*) FROM memory GROUP BY scope")


def copy_runs(source: SqlJournal, target: SqliteJournal) -> Iterator[RunRecord]:
    """Copy and yield the runs that the target lacks.

    Each is written anew, since its large values refer to pieces by their numbers.
    """
    for run in source.runs.latest(None):
        if target.runs.get(run.run_id) is None:
            target.runs.add(run)
            events = source.runs.events(run.run_id)
            while page := list(islice(events, PAGE)):
                target.runs.save(run, page)
            sql = "SELECT updated_at, must_cancel, run_id FROM runs WHERE run_id = ?"
            target.database.write(
                "UPDATE runs SET owner = NULL, updated_at = ?, must_cancel = ? WHERE run_id = ?",
                *source.tables.query(sql, run.run_id)[0],
            )
            yield run
