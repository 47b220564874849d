"""A SQL statement as a tool. SQLAlchemy is loaded by the first call, so `check` needs none."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lattice.contracts.tools import (
    BadArguments,
    HasFewConnections,
    NotSetUp,
    ToolContext,
    ToolIdentity,
    ToolResult,
)
from lattice.lir.errors import missing_extra
from lattice.lir.program import Signature
from lattice.lir.schema import Schema, Validator, with_defaults, without_null
from lattice.lir.values import Json, digest
from lattice.tools.sql.statement import MAX_CONNECTIONS, Limits, Statement
from lattice.tools.sql.values import bound
from lattice.util.threads import in_thread

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

_GRACE_SECONDS = 1.0
"""The database stops a slow statement itself. Only a silent one is waited for this much longer."""


def result_schema(row: Schema, max_rows: int) -> Schema:
    fields = {
        "rows": {"type": "array", "items": row, "maxItems": max_rows},
        "count": {"type": "integer", "minimum": 0},
    }
    result = {"type": "object", "properties": fields, "required": list(fields)}
    return result | {"additionalProperties": False}


@dataclass
class SqlTool(HasFewConnections):
    """A tool that runs one statement."""

    name: str
    signature: Signature
    statement: Statement
    row: Schema
    url: Callable[[], str]
    folder: Path
    """A SQLite file's path is relative to this."""
    limits: Limits

    def __post_init__(self) -> None:
        self._owner = f"the tool `{self.name}`"
        self._validator = Validator(self.row)
        self._opened: tuple[URL, Engine] | None = None
        self._connections = asyncio.Semaphore(MAX_CONNECTIONS)

    @property
    def identity(self) -> ToolIdentity:
        """Identify it by its database, verb and table, so that editing it repeats no write."""
        url = self._address()
        from lattice.tools.sql.databases import place_of

        target = digest([place_of(url), self.statement.verb, self.statement.table])[:32]
        return ToolIdentity(f"sql:{target}", variant=(self.statement.text, url))

    def connection(self) -> asyncio.Semaphore:
        return self._connections

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult:
        engine = self._engine()
        from lattice.tools.sql.execution import Execution

        values = self._values(args, is_sqlite=engine.dialect.name == "sqlite")
        is_read = self.signature.effect == "read"
        execution = Execution(
            self.name,
            engine,
            self.statement,
            values,
            is_read,
            self.row,
            self._validator,
            self.limits,
        )
        try:
            async with asyncio.timeout(self.limits.seconds + _GRACE_SECONDS):
                return ToolResult(await in_thread(execution.run))
        except TimeoutError:
            raise execution.abandon() from None
        except asyncio.CancelledError:
            execution.abandon()
            raise

    async def probe(self) -> str:
        engine = self._engine()
        from lattice.tools.sql.planning import plan

        return await in_thread(lambda: plan(engine, self.statement, self.limits.seconds))

    async def aclose(self) -> None:
        self._connections = asyncio.Semaphore(MAX_CONNECTIONS)  # It belongs to one event loop.
        opened, self._opened = self._opened, None
        if opened:
            opened[1].dispose()

    def _values(self, args: dict[str, Json], *, is_sqlite: bool) -> dict[str, object]:
        args, values = with_defaults(args, self.signature.arguments), dict[str, object]()
        for name, schema in self.signature.arguments["properties"].items():
            value = args.get(name)
            if name not in self.statement.lists:
                values[name] = bound(name, value, schema, is_sqlite=is_sqlite)
            elif isinstance(value, list):
                item = without_null(schema).get("items", True)
                values[name] = [bound(name, each, item, is_sqlite=is_sqlite) for each in value]
            else:
                raise BadArguments(f"`{name}` follows IN, so it must be a list")
        return values

    def _address(self) -> "URL":
        try:
            from lattice.tools.sql.databases import address
        except ModuleNotFoundError:
            missing = missing_extra("sql", self._owner)
            raise NotSetUp(missing.message, fix=missing.fix) from None
        return address(self.url(), self._owner)

    def _engine(self) -> "Engine":
        """Return the engine of the present URL, whose password may have been rotated."""
        url = self._address()
        from lattice.tools.sql.databases import open_engine

        if self._opened is None or self._opened[0] != url:
            if self._opened:
                self._opened[1].dispose()
            self._opened = url, open_engine(url, self.folder, self.limits.seconds, self._owner)
        return self._opened[1]
