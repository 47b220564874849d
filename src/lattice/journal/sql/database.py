"""The protocol that the journal's tables need of a database.

Statements are written in the SQL that SQLite and PostgreSQL share, with SQLite's `?` and `?1`.
A table's `rowid` counts up. `column == ?` compares text that may be too long to index as it is.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias, TypeVar

from lattice.contracts.runs import Page
from lattice.journal.packing import Pieces
from lattice.lir.errors import JournalError

PAGE = 256
PAST_THE_LAST = 2**63 - 1

Row: TypeAlias = tuple[Any, ...]
_T = TypeVar("_T")


class Database(ABC):
    """The queries, transactions and locks that the tables use."""

    name: str
    """Says which it is, in errors."""

    @abstractmethod
    def query(self, sql: str, *values: object) -> list[Row]: ...

    @abstractmethod
    def change(self, sql: str, *values: object) -> int:
        """Run a statement now, and return how many rows it changed."""

    @abstractmethod
    def write(self, sql: str, *values: object) -> None:
        """Run a statement. In a transaction it may wait, and fail, with a later one."""

    @abstractmethod
    def write_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def transaction(
        self, *, durable: bool = False, run_id: str | None = None
    ) -> AbstractContextManager[None]:
        """Run the block in a transaction, or as part of the one that is under way."""

    @abstractmethod
    def lock(self, *name: object, shared: bool = False) -> None:
        """Take a lock until the transaction ends. `Journal` gives the order to take them in."""

    @abstractmethod
    def pieces(self, run: int) -> Pieces: ...

    @abstractmethod
    def damaged(self) -> JournalError: ...

    def insert(self, sql: str, *values: object) -> int:
        """Insert one row, and return its `id`."""
        return int(self.value(f"{sql} RETURNING id", *values))

    def commit_each(
        self, works: Sequence[Callable[[], object]], *, durable: bool = False
    ) -> list[Exception | None]:
        """Do each piece of work in a transaction of its own, and return what each raised."""
        errors: list[Exception | None] = []
        for work in works:
            try:
                with self.transaction(durable=durable):
                    work()
                errors.append(None)
            except Exception as error:
                errors.append(error)
        return errors

    def hold_off_pruning(self) -> None:
        """Keep `prune` from deleting what this transaction may come to refer to."""
        self.lock("prune", shared=True)

    def value(self, sql: str, *values: object) -> Any:
        rows = self.query(sql, *values)
        return rows[0][0] if rows else None

    def decode(self, read: Callable[[Row], _T], rows: list[Row]) -> Iterator[_T]:
        """Convert a row, and report one that cannot be read back as damage."""
        try:
            yield from map(read, rows)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError, zlib.error):
            raise self.damaged() from None

    def page(self, read: Callable[[Row], _T], rows: list[Row], limit: int) -> Page[_T]:
        """Build a page from up to `limit + 1` rows, each of which begins with its number."""
        cursor = rows[limit][0] if len(rows) > limit else None
        return Page(list(self.decode(read, rows[:limit])), cursor)

    def error(self, problem: str, fix: str, code: str) -> JournalError:
        return JournalError(f"the journal {problem}", where=self.name, fix=fix, code=code)

    def cannot_hold(self, reason: object) -> JournalError:
        fix = "use valid Unicode in names, and numbers below 2**63"
        return self.error(f"cannot hold a value that it was given: {reason}", fix, "journal_value")


class Owners(Protocol):
    """The journals that write runs. Each has a name that no other ever has."""

    @property
    def me(self) -> str: ...

    def is_me(self, owner: str | None) -> bool: ...

    def is_alive(self, owner: str | None) -> bool: ...


class Where:
    """Conditions that must all hold, and their values."""

    def __init__(self) -> None:
        self._conditions: list[str] = []
        self.values: list[object] = []

    def add(self, condition: str, *values: object) -> None:
        self._conditions.append(f"({condition})")
        self.values += values

    def add_if_given(self, condition: str, value: object) -> None:
        if value is not None:
            self.add(condition, value)

    def __str__(self) -> str:
        return " AND ".join(self._conditions) or "TRUE"


def marks(values: Collection[object]) -> str:
    """Return the placeholders for an `IN`, where an empty list matches nothing."""
    return ", ".join("?" * len(values)) or "NULL"
