"""The connection: opening and upgrading the file, transactions, and errors that say what to do."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from lattice.journal.sql.database import Database, Row
from lattice.journal.sqlite.migrations import APPLICATION_ID, MIGRATIONS
from lattice.journal.sqlite.pieces import SqlitePieces
from lattice.lir.advice import RESUME, Advice
from lattice.lir.errors import JournalError

BUSY_SECONDS = 10.0

_REFUSALS = (sqlite3.DatabaseError, UnicodeError, OverflowError)
_JOINED = nullcontext()

_ELSEWHERE = "or set LATTICE_HOME to another folder"
_DAMAGED = (
    "is damaged, or is not a Lattice journal",
    "restore it from a backup, or move it aside to start a new one",
)
_FAULTS = {
    "FULL": ("cannot grow: the disk is full", Advice("free some space, then: ", RESUME)),
    "IOERR": ("cannot be written", Advice("check for a full or failing disk, then: ", RESUME)),
    "BUSY": ("is locked by another program", "close what holds it open, and try again"),
    "READONLY": ("is read-only", f"make it writable, {_ELSEWHERE}"),
    "CANTOPEN": ("cannot be opened", f"check its folder's permissions, {_ELSEWHERE}"),
    "TOOBIG": ("cannot hold so large a value", "pass a file's name, not its content"),
}


class SqliteDatabase(Database):
    """Runs the journal's SQL on one SQLite connection."""

    def __init__(self, path: Path | None, *, upgrades: bool = True) -> None:
        """Open the file or, with no path, a database in memory."""
        self.name = str(path or ":memory:")
        try:
            self._connection = sqlite3.connect(
                self.name, timeout=BUSY_SECONDS, isolation_level=None
            )
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None
        try:
            if upgrades:
                self._prepare()
        except JournalError:
            self.close()
            raise

    def query(self, sql: str, *values: object) -> list[Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except _REFUSALS as error:
            raise self._explained(error) from None

    def stream(self, sql: str, *values: object) -> Iterator[Row]:
        try:
            yield from self._connection.execute(sql, values)
        except _REFUSALS as error:
            raise self._explained(error) from None

    def change(self, sql: str, *values: object) -> int:
        try:
            return self._connection.execute(sql, values).rowcount
        except _REFUSALS as error:
            raise self._explained(error) from None

    def write(self, sql: str, *values: object) -> None:
        try:
            self._connection.execute(sql, values)
        except _REFUSALS as error:
            raise self._explained(error) from None

    def insert(self, sql: str, *values: object) -> int:
        try:  # RETURNING would make a temporary table, which costs more than the insert.
            return self._connection.execute(sql, values).lastrowid or 0
        except _REFUSALS as error:
            raise self._explained(error) from None

    def write_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except _REFUSALS as error:
            raise self._explained(error) from None

    def copy_to(self, target: "SqliteDatabase") -> None:
        """Replace all of another database's pages with this one's, in one transaction."""
        try:
            self._connection.backup(target._connection)
        except _REFUSALS as error:
            raise target._explained(error) from None

    def lock(self, *name: object, shared: bool = False) -> None:
        """Do nothing, since a transaction has the whole file to itself."""

    def hold_off_pruning(self) -> None:
        pass

    def pieces(self, run: int) -> SqlitePieces:
        return SqlitePieces(self, run)

    def transaction(
        self, *, durable: bool = False, run_id: str | None = None
    ) -> AbstractContextManager[None]:
        return _JOINED if self._connection.in_transaction else self._transaction(durable)

    def commit_each(
        self, works: Sequence[Callable[[], object]], *, durable: bool = False
    ) -> list[Exception | None]:
        """Do the work in one transaction, with a savepoint for each piece if there are several."""
        if len(works) == 1:
            return super().commit_each(works, durable=durable)
        try:
            self.write("PRAGMA temp_store = MEMORY")  # Savepoints would spill into a new file.
            with self.transaction(durable=durable):
                return list(map(self._in_savepoint, works))
        except Exception as error:
            return [error] * len(works)
        finally:
            self.write("PRAGMA temp_store = DEFAULT")

    def sync(self) -> None:
        with self.transaction(durable=True):
            pass

    def damaged(self) -> JournalError:
        return self.error(*_DAMAGED, "journal_damaged")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _transaction(self, durable: bool) -> Iterator[None]:
        if durable:
            self.write("PRAGMA synchronous = FULL")
        try:
            self.write("BEGIN IMMEDIATE")
            changes = self._connection.total_changes
            yield
            # SQLite syncs only a commit that wrote a page.
            if durable and changes == self._connection.total_changes:
                self.write(f"PRAGMA application_id = {APPLICATION_ID}")
            self.write("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise
        finally:
            if durable:
                self.write("PRAGMA synchronous = NORMAL")

    def _in_savepoint(self, work: Callable[[], object]) -> Exception | None:
        self.write("SAVEPOINT work")
        failure = None
        try:
            work()
        except Exception as error:
            if not self._connection.in_transaction:  # A full disk undoes the whole transaction.
                raise
            self.write("ROLLBACK TO work")
            failure = error
        self.write("RELEASE work")
        return failure

    def _prepare(self) -> None:
        version = self.version()  # First, so that a file that is not ours is left untouched.
        self._use_write_ahead_log()
        self.query("PRAGMA synchronous = NORMAL")
        if version == len(MIGRATIONS):
            return
        with self.transaction(durable=True):
            for migration in MIGRATIONS[self.version() :]:
                for statement in migration.split(";"):
                    self.query(statement)
            self.query(f"PRAGMA application_id = {APPLICATION_ID}")
            self.query(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def version(self) -> int:
        application, version, tables = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )[0]
        if application != APPLICATION_ID and tables:
            raise self.damaged()
        if version > len(MIGRATIONS):
            problem = f"is in format {version}, but this Lattice reads up to {len(MIGRATIONS)}"
            raise self.error(problem, f"upgrade to a newer Lattice, {_ELSEWHERE}", "journal_newer")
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
            return self.cannot_hold(error)
        fault = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_")[1]
        if fault in _FAULTS:
            return self.error(*_FAULTS[fault], f"journal_{fault.lower()}")
        return self.error(f"{_DAMAGED[0]} ({error})", _DAMAGED[1], "journal_damaged")
