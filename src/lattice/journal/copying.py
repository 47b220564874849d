"""Copies a SQLite journal into an empty PostgreSQL one, in one transaction."""

from typing import NamedTuple

from lattice.contracts.runs import UNFINISHED
from lattice.journal.postgres.journal import PostgresJournal
from lattice.journal.postgres.transfer import TABLES, load
from lattice.journal.sqlite import SqliteJournal
from lattice.lir.errors import UsageError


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
            raise source.in_use(source.database.name)
        database.write("SET LOCAL idle_in_transaction_session_timeout = 0")
        _require_empty(source, target)  # First with no lock, which would hold up those using it.
        database.write(f"LOCK {', '.join(TABLES)} IN EXCLUSIVE MODE")
        _require_empty(source, target)
        rows = load(source, target, database)
        runs, batches = target.runs.unfinished(UNFINISHED), target.batches.with_unstarted_rows()
    source.retire()
    others = rows["key_results"], rows["memory"], rows["decisions"]
    return Copied(rows["runs"], len(runs), rows["batches"], len(batches), *others)


def _require_empty(source: SqliteJournal, target: PostgresJournal) -> None:
    if not any(target.database.value(f"SELECT 1 FROM {table} LIMIT 1") for table in TABLES):
        return
    where, another = target.database.name, "name an empty database in [journal]"
    newest = source.database.value("SELECT run_id FROM runs ORDER BY id DESC LIMIT 1")
    if newest and target.runs.get(newest):
        fix = f"there is nothing more to do; or, for a second copy, {another}"
        raise UsageError("the journal has been copied here before", where=where, fix=fix)
    raise UsageError("the database already holds a journal's records", where=where, fix=another)
