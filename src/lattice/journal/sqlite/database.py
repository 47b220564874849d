"""The connection: opening and upgrading the file, transactions, and errors that say what to do."""

import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from lattice.journal.sqlite.migrations import APPLICATION_ID, MIGRATIONS
from lattice.lir.errors import JournalError

BUSY_SECONDS = 10.0

_T = TypeVar("_T")
_REFUSALS = (sqlite3.DatabaseError, UnicodeError, OverflowError)

_ELSEWHERE = "or set LATTICE_HOME to another folder"
_DAMAGED = (
    "is damaged, or is not a Lattice journal",
    "restore it from a backup, or move it aside to start a new one",
)
_FAULTS = {
    "FULL": ("cannot grow: the disk is full", "free some space, then run `lattice resume`"),
    "IOERR": ("cannot be written", "check for a full or failing disk, then run `lattice resume`"),
    "BUSY": ("is locked by another program", "close what holds it open, and try again"),
    "READONLY": ("is read-only", f"make it writable, {_ELSEWHERE}"),
    "CANTOPEN": ("cannot be opened", f"check its folder's permissions, {_ELSEWHERE}"),
    "TOOBIG": ("cannot hold so large a value", "pass a file's name, not its content"),
}


class Database:
    def __init__(self, path: Path | None) -> None:
        """With no path, the database is in memory."""
        self._name = str(path or ":memory:")
        try:
            self._connection = sqlite3.connect(self._name, BUSY_SECONDS, isolation_level=None)
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None
        self._connection.row_factory = sqlite3.Row
        try:
            self._prepare()
        except JournalError:
            self.close()
            raise

    def query(self, sql: str, *values: object) -> list[sqlite3.Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except _REFUSALS as error:
            raise self._explained(error) from None

    def value(self, sql: str, *values: object) -> Any:
        rows = self.query(sql, *values)
        return rows[0][0] if rows else None

    def change(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""
        return self.change_each(sql, [values])

    def change_each(self, sql: str, rows: Iterable[Sequence[object]]) -> int:
        try:
            return self._connection.executemany(sql, rows).rowcount
        except _REFUSALS as error:
            raise self._explained(error) from None

    def decode(self, read: Callable[[sqlite3.Row], _T], rows: list[sqlite3.Row]) -> Iterator[_T]:
        """A row that cannot be read back as it was written is damage."""
        try:
            yield from map(read, rows)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError, zlib.error):
            raise self.damaged() from None

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Inside another transaction, it is simply part of that one."""
        if self._connection.in_transaction:
            yield
            return
        if durable:
            self.query("PRAGMA synchronous = FULL")
        try:
            self.query("BEGIN IMMEDIATE")
            yield
            self.query("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise
        finally:
            if durable:
                self.query("PRAGMA synchronous = NORMAL")

    def sync(self) -> None:
        with self.transaction(durable=True):  # SQLite syncs only a commit that wrote a page.
            self.query(f"PRAGMA application_id = {APPLICATION_ID}")

    def damaged(self) -> JournalError:
        return self._error(*_DAMAGED, "damaged")

    def close(self) -> None:
        self._connection.close()

    def _prepare(self) -> None:
        version = self._version()  # First, so that a file that is not ours is left untouched.
        self._use_write_ahead_log()
        self.query("PRAGMA synchronous = NORMAL")
        if version == len(MIGRATIONS):
            return
        with self.transaction(durable=True):
            for migration in MIGRATIONS[self._version() :]:
                for statement in migration.split(";"):
                    self.query(statement)
            self.query(f"PRAGMA application_id = {APPLICATION_ID}")
            self.query(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self) -> int:
        application, version, tables = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )[0]
        if application != APPLICATION_ID and tables:
            raise self.damaged()
        if version > len(MIGRATIONS):
            problem = f"is in format {version}, but this Lattice reads up to {len(MIGRATIONS)}"
            raise self._error(problem, f"upgrade to a newer Lattice, {_ELSEWHERE}", "newer")
        return int(version)

    def _use_write_ahead_log(self) -> None:
        # This pragma ignores the busy time-out when several processes create one journal.
        give_up = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self.query("PRAGMA journal_mode = WAL")
                return
            except JournalError as error:
                if error.code != "journal_busy" or time.monotonic() > give_up:
                    raise
                time.sleep(0.02)

    def _explained(self, error: Exception) -> Exception:
        if isinstance(error, sqlite3.ProgrammingError):
            return error
        if isinstance(error, UnicodeEncodeError | OverflowError):
            fix = "use valid Unicode in names, and numbers below 2**63"
            return self._error(f"cannot hold a value that it was given: {error}", fix, "value")
        fault = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_")[1]
        if fault in _FAULTS:
            return self._error(*_FAULTS[fault], fault.lower())
        return self._error(f"{_DAMAGED[0]} ({error})", _DAMAGED[1], "damaged")

    def _error(self, problem: str, fix: str, code: str) -> JournalError:
        return JournalError(
            f"the journal {problem}", where=self._name, fix=fix, code=f"journal_{code}"
        )
