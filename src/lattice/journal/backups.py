"""Backups of either journal, each a SQLite journal in one file, and what restoring one gives.

A backup does not know what happened after it, so it carries a hold on every call. The journal that
it is taken from notes its time. If that journal is still whole when the backup is restored, it
knows all that has happened since: it is kept, and the backup only supplies what it has lost.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from lattice.contracts.holds import EVERYTHING
from lattice.contracts.runs import UNFINISHED
from lattice.journal.sql import SqlJournal
from lattice.journal.sql.checksums import unseal, unseal_bytes
from lattice.journal.sqlite import SqliteJournal
from lattice.journal.sqlite.merging import copy_rows, copy_runs, merge_journal, recount_memory
from lattice.journal.sqlite.migrations import APPLICATION_ID
from lattice.lir.errors import FileError, JournalError, UsageError

SCRATCH_PREFIX = ".lattice-partial-"

_SEALED = {
    "requests": ("asked", "answer", "approvals"),
    "batches": ("columns",),
    "batch_rows": ("cells", "input"),
    "key_results": ("result",),
    "signals": ("data",),
    "triggers": ("position",),
    "arrival_payloads": ("details", "content"),
    "memory": ("about", "value"),
    "routers": ("snapshot",),
}
"""The columns with checksums, apart from those of runs and events."""


class Contents(NamedTuple):
    """What a journal holds."""

    runs: int
    unfinished_runs: int
    batches: int


def contents_of(journal: SqlJournal) -> Contents:
    counts = journal.runs.counts()
    unfinished = sum(counts.get(status, 0) for status in UNFINISHED)
    batches = journal.tables.value("SELECT count(*) FROM batches")
    return Contents(sum(counts.values()), unfinished, batches)


def back_up(journal: SqlJournal, path: Path) -> Contents:
    """Write a verified backup to a new file, which appears whole or not at all."""
    _refuse_existing(path)
    taken_at = time.time()
    with scratch_beside(path) as draft:
        with suppress(JournalError):  # Its disk may be full. Restoring then keeps the hold.
            journal.tables.write("INSERT INTO backups VALUES (?)", taken_at)
        journal.snapshot(draft)
        with closing(SqliteJournal(draft)) as copy:
            verify(copy, journal.tables.name)
            copy.holds.add(EVERYTHING, taken_at)
            copy.database.write("INSERT INTO backups VALUES (?) ON CONFLICT DO NOTHING", taken_at)
            contents = contents_of(copy)
            copy.database.query("PRAGMA journal_mode = DELETE")  # So that reading adds no files.
        publish(draft, path)
    return contents


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a name for a draft on the same disk, in a private folder that is then deleted."""
    try:
        with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=path.parent) as folder:
            yield Path(folder, "journal.db")
    except OSError as error:
        fix = "check that its folder exists, can be written to, and has room"
        raise FileError(f"cannot write it: {error.strerror}", where=str(path), fix=fix) from None


def publish(draft: Path, path: Path) -> None:
    """Give a draft its name, durably, unless a file has that name."""
    _flush(draft)
    try:
        os.link(draft, path)
    except OSError:  # The name is taken, or the file system has no links.
        _refuse_existing(path)
        draft.rename(path)
    with suppress(OSError):  # Windows cannot open a folder.
        _flush(path.parent)


def verify(journal: SqliteJournal, name: str) -> None:
    """Check a copy's structure and read every value back. An error calls the journal `name`."""
    database = journal.database
    own_name, database.name = database.name, name
    if database.value("PRAGMA integrity_check(1)") != "ok":
        raise database.damaged()
    for run in journal.runs.latest(None):
        for _ in journal.runs.events(run.run_id):
            pass
    for (digest,) in database.stream("SELECT hash FROM programs"):
        journal.get_program(digest)
    for (digest,) in database.stream("SELECT hash FROM originals"):
        journal.originals.content(digest)
    for table, columns in _SEALED.items():
        for row in database.stream(f"SELECT {', '.join(columns)} FROM {table}"):
            list(database.decode(_unsealed, [row]))
    database.name = own_name


@contextmanager
def opened_copy(backup: Path, draft: Path) -> Iterator[SqliteJournal]:
    """Yield a verified copy of a backup, in today's format and with its hold. It only reads it."""
    try:
        uri = f"{backup.resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as source:
            if source.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise sqlite3.DatabaseError("it has no journal")
            draft.touch(0o600)
            source.execute("VACUUM INTO ?", [str(draft)])
        with closing(SqliteJournal(draft)) as copy:
            verify(copy, str(backup))
    except (sqlite3.Error, JournalError) as error:
        reason = error.message if isinstance(error, JournalError) else error
        fix = "give a whole file that `lattice backup` wrote"
        raise FileError(f"it cannot be restored: {reason}", where=str(backup), fix=fix) from None
    with closing(SqliteJournal(draft)) as copy:
        if copy.holds.since([EVERYTHING]) is None:  # It is a journal that was copied by hand.
            last = copy.database.value("SELECT max(updated_at) FROM runs")
            copy.holds.add(EVERYTHING, last or 0.0)
            copy.database.write("INSERT INTO backups VALUES (?)", time.time())
        yield copy


def combined(backup: SqliteJournal, current: SqliteJournal) -> SqliteJournal:
    """Add to one of these two copies what only the other has, and return that one."""
    taken_at = backup.database.value("SELECT max(taken_at) FROM backups")
    if not current.database.value("SELECT 1 FROM backups WHERE taken_at = ?", taken_at):
        merge_journal(current, backup)
        return backup
    with current.transaction():
        _bring_back(backup, current, taken_at)
    return current


def _bring_back(backup: SqliteJournal, current: SqliteJournal, taken_at: float) -> None:
    """Copy the runs and batches that have been deleted. The ledger and tokens stay as they are."""
    theirs, ours = backup.database, current.database
    theirs.write("CREATE TEMP TABLE lost (id TEXT PRIMARY KEY)")
    for run in copy_runs(backup, current):
        theirs.write("INSERT INTO lost VALUES (?)", run.run_id)
        if run.status not in ("completed", "repeat"):  # It may have gone on before it was deleted.
            current.holds.add(run.run_id, taken_at)
    for (batch_id,) in theirs.query("SELECT batch_id FROM batches"):
        if current.batches.get(batch_id) is None:
            theirs.write("INSERT INTO lost VALUES (?)", batch_id)
            if backup.batches.counts(batch_id).keys() - {"completed", "repeat"}:
                current.holds.add(batch_id, taken_at)
    for table, column in (
        *(("requests", "run_id"), ("claims", "by_run")),
        *((each, "batch_id") for each in ("batches", "batch_rows", "row_originals")),
    ):
        copy_rows(theirs, ours, table, f"{column} IN lost")
    is_needed = "hash IN (SELECT hash FROM row_originals WHERE batch_id IN lost)"
    copy_rows(theirs, ours, "originals", is_needed)
    copy_rows(theirs, ours, "programs")
    copy_rows(theirs, ours, "memory")
    recount_memory(ours)


def _unsealed(row: tuple[str | bytes | None, ...]) -> list[str | bytes]:
    return [unseal(x) if isinstance(x, str) else unseal_bytes(x) for x in row if x is not None]


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        problem, fix = "a backup never replaces a file", "give a new name, or a folder"
        raise UsageError(problem, where=str(path), fix=fix, code="would_overwrite")


def _flush(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
