"""The `table` tool's signature and calls. Its file is read again whenever it has changed."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from lattice.contracts.tools import BadArguments, NotSetUp, ToolContext, ToolIdentity, ToolResult
from lattice.lir.advice import spell_options
from lattice.lir.errors import ConfigError, FileError, needing_extra
from lattice.lir.program import Signature
from lattice.lir.schema import Schema
from lattice.lir.values import Json, as_text, digest
from lattice.tables.grid import is_blank
from lattice.tables.input_file import InputFile
from lattice.tables.lookup.keys import MAX_CANDIDATES
from lattice.tables.lookup.matching import MATCHES, Rows
from lattice.tables.source import reading
from lattice.util.threads import in_thread

MAX_ROWS, MAX_VALUE_CHARS = 1_000_000, 20_000

_SETTLING_SECONDS, _READS = 0.1, 5
_SETTINGS = {"map": "columns", "mixed-currencies": "mixed_currencies"}


def row_schema(declared: Schema | None, fields: Sequence[str]) -> Schema:
    """Return a row's schema. Undeclared fields are text, so that they keep their leading zeros."""
    row = declared or {"type": "object", "additionalProperties": {"type": "string"}}
    known = row.get("properties", {})
    absent = (each for each in (*fields, *row.get("required", ())) if each not in known)
    return row | {"properties": known | {each: {"type": "string"} for each in absent}}


def schemas(row: Schema, sought: Sequence[str]) -> tuple[Schema, Schema]:
    """Return the schemas of the tool's arguments and of its result."""
    value = {"type": ["string", "integer", "null"]}
    arguments: Schema = {"type": "object", "properties": dict.fromkeys(sought, value)}
    arguments |= {"additionalProperties": False} | ({} if sought[1:] else {"required": [*sought]})
    fields = {
        "match": {"type": "string", "enum": list(MATCHES)},
        "row": {"anyOf": [row, {"type": "null"}]},
        "candidates": {"type": "array", "items": row, "maxItems": MAX_CANDIDATES},
        "reason": {"type": "string"},
    }
    result = {"type": "object", "properties": fields, "required": list(fields)}
    return arguments, result | {"additionalProperties": False}


@dataclass
class TableTool:
    """A tool that finds one row of a CSV file or a workbook."""

    name: str
    signature: Signature
    file: InputFile
    row: Schema
    keys: Sequence[str]
    names: Sequence[str]

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: tuple[object, Rows] | None = None

    @property
    def identity(self) -> ToolIdentity:
        variant = self.file, self.keys, self.names
        return ToolIdentity(f"table:{digest(self.file.path.name)[:32]}", variant=variant)

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult:
        given = {field: as_text(value) for field, value in args.items() if not is_blank(value)}
        if long := [field for field, text in given.items() if len(text) > MAX_VALUE_CHARS]:
            raise BadArguments(f"`{long[0]}` has more than {MAX_VALUE_CHARS:,} characters")
        return ToolResult(await in_thread(partial(self._match, given)))

    def check(self) -> None:
        """Raise `NotSetUp` if the file cannot be read, or lacks a column."""
        self._match({})

    async def probe(self) -> str:
        await in_thread(self.check)
        return f"{self.file.path.name} can be read, and has its columns"

    def _match(self, given: dict[str, str]) -> Json:
        owner = f"the tool `{self.name}`"
        try:
            with needing_extra("files", owner), self._lock:
                return self._rows().match(given)
        except (FileError, ConfigError) as error:
            place = f"{owner} cannot use {error.where}: " if error.where else ""
            raise NotSetUp(place + _for_toml(error.message), fix=_for_toml(error.fix)) from None

    def _rows(self) -> Rows:
        """Return the file's present rows. One that is being saved is waited for."""
        failure = FileError("it keeps changing", where=self.file.path.name, fix="then resume")
        for _ in range(_READS):
            stamp = None
            try:
                stamp = self._stamp()
                if self._loaded and self._loaded[0] == stamp:
                    return self._loaded[1]
                # A second edit within one tick of the file system's clock would leave no trace.
                time.sleep(_SETTLING_SECONDS)
                rows = self._read()
                if self._stamp() == stamp:
                    self._loaded = stamp, rows
                    return rows
            except FileError as error:
                if stamp is not None and self.file.path.exists() and self._stamp() == stamp:
                    raise
                failure = error
                time.sleep(_SETTLING_SECONDS)
        raise failure

    def _stamp(self) -> tuple[int, ...]:
        with reading(self.file.path):
            status = self.file.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _read(self) -> Rows:
        table = self.file.records(self.row)
        if table.has_documents or table.total > MAX_ROWS:
            problem = f"it is not a table of at most {MAX_ROWS:,} rows"
            fix = "give a .csv or .xlsx file, or use a `sql` tool"
            raise FileError(problem, where=self.file.path.name, fix=fix)
        return Rows(table, self.row, self.keys, self.names)


def _for_toml(text: str) -> str:
    """Spell the options that a reader's message names as this tool's settings."""
    return spell_options(text, lambda name: f"`{_SETTINGS.get(name, name)}`")
