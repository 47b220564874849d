"""Runs a statement in one transaction, and says of each failure whether anything was changed.

The rows are read and checked before the commit. So every failure has rolled back, except a commit
to which the database gave no answer.
"""

import threading
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy
from sqlalchemy import Connection, CursorResult, Engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from lattice.contracts.tools import NotSetUp, ToolError
from lattice.lir.schema import Schema, Validator, summarise
from lattice.lir.values import Json, compact
from lattice.tools.sql import databases
from lattice.tools.sql.statement import Limits, Statement
from lattice.tools.sql.values import row_of


@dataclass
class Execution:
    """One call. `run` blocks its thread, and `abandon` is for the caller who stops waiting."""

    name: str
    engine: Engine
    statement: Statement
    values: dict[str, object]
    is_read: bool
    row: Schema
    validator: Validator
    limits: Limits

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + self.limits.seconds
        self._commit = threading.Lock()
        """Whoever takes it first decides whether there is a commit."""
        self._rolls_back = self.is_read or databases.always_rolls_back(self.engine.url)
        self._is_sent = self._is_committing = False

    def run(self) -> Json:
        result = None
        try:
            with self.engine.connect() as connection:
                databases.begin(connection, self._deadline, is_read=self.is_read)
                executed = self._execute(connection)
                if not self.is_read:
                    if not self._commit.acquire(blocking=False):
                        raise self._failure("timeout", "was given up")
                    self._is_committing = True
                    connection.commit()
                result = executed
        except (SQLAlchemyError, OverflowError) as error:
            if result is None:  # Otherwise only the closing failed.
                raise self._translated(error) from None
        return result

    def abandon(self) -> ToolError:
        """Forbid a commit that has not begun, and return the error of a call that took too long."""
        is_safe = self._commit.acquire(blocking=False) and self._rolls_back
        problem = f"did not finish within {self.limits.seconds:g} s"
        return ToolError("timeout", problem, nothing_done=is_safe)

    def _execute(self, connection: Connection) -> Json:
        text = sqlalchemy.text(self.statement.text)
        for name in self.statement.lists:
            text = text.bindparams(sqlalchemy.bindparam(name, expanding=True))
        self._is_sent = True
        # Streamed, a query for a million rows is refused without holding them.
        options = {"stream_results": self.is_read and not self.statement.writes}
        with connection.execute(text, self.values, execution_options=options) as cursor:
            if cursor.returns_rows:
                rows = self._rows(cursor)
                return {"rows": rows, "count": len(rows)}
            count = cursor.rowcount
        if count < 0 and connection.dialect.name == "sqlite":  # Python counts none after a WITH.
            count = connection.exec_driver_sql("SELECT changes()").scalar_one()
        return {"rows": [], "count": max(count, 0)}

    def _rows(self, cursor: CursorResult[Any]) -> list[Json]:
        columns, rows, size = list(cursor.keys()), list[Json](), 0
        if twice := [each for each in columns if columns.count(each) > 1]:
            raise self._failure("rejected", f"has two columns `{twice[0]}`; rename one with AS")
        for cells in cursor:
            try:
                row = row_of(dict(zip(columns, cells, strict=True)), self.row)
                if violations := self.validator.violations(row):
                    raise ValueError(summarise(violations))
            except ValueError as error:
                raise self._failure("invalid_result", f"gave a bad row: {error}") from None
            rows.append(row)
            size += len(compact(row))
            if len(rows) > self.limits.rows:
                problem = f"gave over {self.limits.rows:,} rows; add a LIMIT, or raise `max_rows`"
                raise self._failure("too_large", problem)
            if size > self.limits.size:
                problem = f"gave over {self.limits.size:,} bytes, the limit in `max_bytes`"
                raise self._failure("too_large", problem)
        return rows

    def _failure(self, code: str, problem: str) -> ToolError:
        return ToolError(code, problem, nothing_done=self._rolls_back or not self._is_sent)

    def _translated(self, error: Exception) -> Exception:
        # SQLAlchemy's own text adds the statement, and later lines of the driver's quote rows.
        said = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        if isinstance(error, sqlalchemy.exc.TimeoutError):
            return self._failure("unavailable", "found no free connection")
        if not isinstance(error, DBAPIError):
            return self._failure("rejected", f"could not bind its arguments: {said}")
        if self._is_committing and not databases.was_refused(error):
            return ToolError("unavailable", f"had no answer to its commit: {said}")
        cause = databases.cause_of(error)
        if cause == "read_only" and self.is_read:
            fix = 'if it is meant to write, give it effect = "once"'
            return self._failure("rejected", f"may only read, and was refused: {said}; {fix}")
        failure = self._failure("rejected" if cause == "read_only" else cause, f"failed: {said}")
        if cause != "not_set_up" or not failure.nothing_done:
            return failure
        fix = "correct its `sql`, its URL or the database, then resume"
        return NotSetUp(f"the tool `{self.name}` cannot run: {said}", fix=fix)
