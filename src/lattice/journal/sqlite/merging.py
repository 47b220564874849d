"""Adds one SQLite journal's records to another's. Doing it twice changes nothing more."""

from itertools import islice

from lattice.journal.sql.database import PAGE, marks
from lattice.journal.sqlite import SqliteJournal
from lattice.lir.errors import UsageError

_ROUTER_TABLES = ("decisions", "routers")
_WHOLE = (
    *("programs", "requests", "batches", "batch_rows", "memory"),
    *("ledger", "unsettled_calls", "claims", "key_results", "notices"),
    *("originals", "row_originals", "access_tokens"),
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
        _copy_runs(source, target)
        known = {
            name
            for table in _ROUTER_TABLES
            for (name,) in ours.query(f"SELECT router FROM {table}")
        }
        for table in (*_WHOLE, *_ROUTER_TABLES):
            columns = [row[1] for row in theirs.query(f"PRAGMA table_info({table})")]
            rows = theirs.stream(f"SELECT * FROM {table}")
            if table in _ROUTER_TABLES:
                rows = (row for row in rows if row[columns.index("router")] not in known)
            ours.write_each(f"INSERT OR IGNORE INTO {table} VALUES ({marks(columns)})", rows)
        ours.write("REPLACE INTO memory_scopes SELECT scope, count(*) FROM memory GROUP BY scope")
        for tool in set(source.ledger.tools()).difference(target.ledger.tools()):
            target.ledger.add_tool(tool)
        epoch = theirs.value("SELECT epoch FROM ledger_state")
        ours.write("UPDATE ledger_state SET epoch = max(epoch, ?)", epoch)


def _copy_runs(source: SqliteJournal, target: SqliteJournal) -> None:
    """Write each run anew, since its large values refer to pieces by their numbers."""
    for run in source.runs.latest(None):
        if target.runs.get(run.run_id) is None:
            target.runs.add(run)
            events = source.runs.events(run.run_id)
            while page := list(islice(events, PAGE)):
                target.runs.save(run, page)
            sql = "SELECT updated_at, must_cancel, run_id FROM runs WHERE run_id = ?"
            target.database.write(
                "UPDATE runs SET owner = NULL, updated_at = ?, must_cancel = ? WHERE run_id = ?",
                *source.database.query(sql, run.run_id)[0],
            )
