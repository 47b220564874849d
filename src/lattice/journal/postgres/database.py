"""Transactions that cost few round trips, and errors that say what to do.

A write or a lock waits for the next query or the commit, and goes in the same message. Most
transactions ask nothing, and so are one message, during which the process cannot be caught frozen.
"""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.adapt import Transformer

from lattice.contracts.journal import UNREACHABLE
from lattice.journal.postgres import dialect
from lattice.journal.postgres.address import PostgresUrl
from lattice.journal.postgres.migrations import ANOTHER_WRITER
from lattice.journal.postgres.pieces import RunPieces
from lattice.journal.postgres.pool import BUSY_SECONDS, SCHEMA, Pool
from lattice.journal.sql.database import Database, Row
from lattice.journal.sql.runs import not_owner
from lattice.lir.advice import RESUME, Advice, Command
from lattice.lir.errors import JournalError

_BUSY = (f"has been locked for {BUSY_SECONDS} s", "look for a long transaction, and try again")
_FAULTS = {
    "55P03": (*_BUSY, "journal_busy"),
    "40P01": ("ended a deadlock", "try again", "journal_busy"),
    "57014": ("cut a statement short", "check the server's statement_timeout", "journal_busy"),
    "53": ("is out of disk or memory", Advice("free some, then: ", RESUME), "journal_full"),
    "54": ("cannot hold so large a value", "use a shorter name or value", "journal_toobig"),
    "25006": ("is read-only", "give the URL of the primary server", "journal_readonly"),
    "42501": (
        "is closed to this user",
        f"let the user create the schema `{SCHEMA}` in this database, or own it",
        "journal_denied",
    ),
}
_DAMAGED = "is damaged, or is not a Lattice journal"
_RESTORE = "restore it from a backup, or use another database"


@dataclass(slots=True)
class _Transaction:
    """The state of one open transaction: the writes not yet sent, its locks and its connection."""

    waiting: list[bytes] = field(default_factory=lambda: [b"BEGIN"])
    locks: set[tuple[object, ...]] = field(default_factory=set)
    undo: list[Callable[[], object]] = field(default_factory=list)
    connection: psycopg.Connection[Any] | None = None
    failure: JournalError | None = None


class _Thread(threading.local):
    """Each thread's current transaction."""

    def __init__(self) -> None:
        self.transaction: _Transaction | None = None
        self.quoting = Transformer()


class PostgresDatabase(Database):
    """Runs the journal's SQL on PostgreSQL, sending writes together where it can."""

    def __init__(self, address: PostgresUrl) -> None:
        self.name = str(address)
        self._pool = Pool(address)
        self._thread = _Thread()

    def query(self, sql: str, *values: object) -> list[Row]:
        rows = self._send(self._statement(sql, values)).fetchall()
        return [tuple(map(dialect.as_it_was, row)) for row in rows]

    def change(self, sql: str, *values: object) -> int:
        return self._send(self._statement(sql, values)).rowcount

    def write(self, sql: str, *values: object) -> None:
        if transaction := self._thread.transaction:
            transaction.waiting.append(self._statement(sql, values))
        else:
            self._send(self._statement(sql, values))

    def write_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._joined() as transaction:
            try:
                transaction.waiting += dialect.statements(sql, list(rows), self._thread.quoting)
            except (UnicodeError, OverflowError) as error:
                raise self.cannot_hold(error) from None

    def copy(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        with self._joined() as transaction:
            cursor = self._send(b"")
            try:
                with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row([dialect.storable(value) for value in row])
            except psycopg.Error as error:
                transaction.failure = self._explained(error, cursor.connection)
                raise transaction.failure from None

    def vacuum(self, table: str) -> None:
        """Rewrite a table and its statistics. No transaction, and so no preamble, may hold that."""
        self._send(f"VACUUM (FULL, ANALYZE) {SCHEMA}.{table}".encode(), has_preamble=False)

    @contextmanager
    def transaction(self, *, durable: bool = False, run_id: str | None = None) -> Iterator[None]:
        """Run the block in a transaction, which here is always durable."""
        with self._joined() as transaction:
            if run_id is not None and ("run", run_id) not in transaction.locks:
                transaction.locks.add(("run", run_id))
                # On its row, as a batch's cancel takes more locks than the server's table holds.
                self.write("SELECT FROM runs WHERE run_id = ? FOR NO KEY UPDATE", run_id)
            yield

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Run the block outside the transaction that is under way."""
        outer, self._thread.transaction = self._thread.transaction, None
        try:
            yield
        finally:
            self._thread.transaction = outer

    def lock(self, *name: object, shared: bool = False) -> None:
        transaction = self._thread.transaction
        if transaction and (shared, *name) not in transaction.locks:
            transaction.locks.add((shared, *name))
            self.write(f"SELECT pg_advisory_xact_lock{'_shared' * shared}(?)", lock_number(*name))

    def unless_committed(self, undo: Callable[[], object]) -> None:
        assert self._thread.transaction
        self._thread.transaction.undo.append(undo)

    def pieces(self, run: int) -> RunPieces:
        return RunPieces(self, run)

    def damaged(self) -> JournalError:
        return self.error(_DAMAGED, _RESTORE, "journal_damaged")

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _joined(self) -> Iterator[_Transaction]:
        if transaction := self._thread.transaction:
            yield transaction
            return
        transaction = self._thread.transaction = _Transaction()
        try:
            yield transaction
            if transaction.waiting != [b"BEGIN"]:
                self._send(b"COMMIT")
        except BaseException:
            for undo in transaction.undo:
                undo()
            if transaction.connection:
                with suppress(psycopg.Error):
                    transaction.connection.rollback()
            raise
        finally:
            self._thread.transaction = None
            if transaction.connection:
                self._pool.give_back(transaction.connection)

    def _statement(self, sql: str, values: Sequence[object]) -> bytes:
        try:
            return dialect.statement(sql, values, self._thread.quoting)
        except (UnicodeError, OverflowError) as error:
            raise self.cannot_hold(error) from None

    def _send(self, statement: bytes, *, has_preamble: bool = True) -> psycopg.Cursor[Any]:
        """Send a statement after all those that were waiting, and return its result."""
        transaction = self._thread.transaction or _Transaction(waiting=[])
        if transaction.failure:  # Its caller went on, but the server has undone all of it.
            raise transaction.failure
        message, transaction.waiting = b";\n".join([*transaction.waiting, statement]), []
        try:
            if transaction.connection is None:
                transaction.connection = self._pool.take()
                message = self._pool.preamble * has_preamble + message
            return transaction.connection.execute(message).set_result(-1)
        except psycopg.Error as error:
            transaction.failure = self._explained(error, transaction.connection)
            raise transaction.failure from None
        finally:
            if transaction.connection and not self._thread.transaction:
                self._pool.give_back(transaction.connection)

    def _explained(
        self, error: psycopg.Error, connection: psycopg.Connection[Any] | None
    ) -> JournalError:
        state = error.sqlstate or ""
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        if connection is None or connection.closed:
            reason = reason.rpartition("failed: ")[2].removeprefix("FATAL:").strip()
            fix = Advice(
                "check that PostgreSQL is running, and the URL",
                Command("; `lattice resume` then carries on"),
            )
            return self.error(f"cannot be reached: {reason}", fix, UNREACHABLE)
        if state == ANOTHER_WRITER:
            return not_owner(reason)
        if state.startswith("22"):
            return self.cannot_hold(reason)
        if fault := _FAULTS.get(state) or _FAULTS.get(state[:2]):
            return self.error(*fault)
        return self.error(f"{_DAMAGED} ({reason})", _RESTORE, "journal_damaged")


def lock_number(*name: object) -> int:
    return int.from_bytes(hashlib.sha256(ascii(name).encode()).digest()[:8], signed=True)
