"""The journal in one SQLite file, which several processes on one machine may share."""

import errno
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lattice.journal.sql import SqlJournal
from lattice.journal.sql.batches import SqlBatches
from lattice.journal.sql.runs import SqlRuns
from lattice.journal.sqlite.database import SqliteDatabase
from lattice.journal.sqlite.owners import LockFileOwners
from lattice.journal.sqlite.privacy import close_to_others, create_privately
from lattice.journal.sqlite.search_index import SqliteSearchIndex
from lattice.lir.errors import JournalError


class SqliteJournal(SqlJournal):
    """The journal in a SQLite file."""

    is_shared = False

    def __init__(self, path: Path | None) -> None:
        """Open the file. With no path, the journal is kept only in memory."""
        try:
            if path is not None:
                create_privately(path)
        except OSError as error:
            raise JournalError(
                f"the journal's folder cannot be made: {error.strerror}",
                where=str(error.filename),
                fix="set LATTICE_HOME to a folder that you can write to",
            ) from None
        self.database = SqliteDatabase(path)
        if path is not None:  # Only now is it known to be a journal.
            close_to_others(path)
        self._owners = LockFileOwners(path and path.with_name(f"{path.name}-owners"))
        runs = SqlRuns(self.database, self._owners, SqliteSearchIndex(self.database))
        batches = SqlBatches(self.database, runs, self._owners)
        super().__init__(self.database, runs, batches, self._owners)
        self.has_other_writers = self._owners.has_others
        self.retire = self._owners.retire

    def sync(self) -> None:
        self.database.sync()

    def snapshot(self, path: Path) -> None:
        path.touch(0o600)
        try:
            self.database.write("VACUUM INTO ?", str(path))
        except JournalError as error:
            if error.code in ("journal_full", "journal_ioerr"):  # It is the copy's disk.
                raise OSError(errno.ENOSPC, "the disk is full, or failing") from None
            raise

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Take SQLite's own lock until the journal is closed. Any other connection prevents it."""
        self.database.query("PRAGMA busy_timeout = 500")
        self.database.query("PRAGMA locking_mode = EXCLUSIVE")
        try:
            self.database.write("BEGIN EXCLUSIVE")
        except JournalError as error:
            raise (
                self.in_use(self.database.name) if error.code == "journal_busy" else error
            ) from None
        self.database.write("COMMIT")
        yield

    def replace_with(self, source: SqlJournal) -> None:
        assert isinstance(source, SqliteJournal)
        self.database.query("PRAGMA synchronous = FULL")
        source.database.copy_to(self.database)

    def prune(self, before: float, kept: Collection[str] = ()) -> int:
        with self.transaction(durable=True):
            pruned = super().prune(before, kept)
            self._drop_unused_pieces()
        if pruned:
            with suppress(JournalError):  # With no room to shrink in, its pages are still reused.
                self._shrink()
        return pruned

    def compact(self) -> None:
        with self.transaction(durable=True):
            self._drop_orphans("events", "run", "runs.id")  # An interrupted `prune` leaves some.
            self._drop_unused_pieces()
        if not self._shrink():
            raise self.database.error("is being read by another program", "", "journal_busy")

    def _drop_unused_pieces(self) -> None:
        self._drop_orphans("piece_uses", "run", "runs.id")
        self.database.write("DELETE FROM pieces WHERE id NOT IN (SELECT piece FROM piece_uses)")

    def _shrink(self) -> bool:
        """Rewrite the file and empty its log. Return False if a reader still needs the log."""
        self.database.query("VACUUM")
        return not self.database.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.database.close()
        self._owners.close()
