"""A batch and its rows, as a journal stores them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from lattice.contracts.events import Status
from lattice.contracts.runs import Page
from lattice.lir.values import Json


@dataclass(slots=True)
class BatchRecord:
    """A batch's row: one workflow, run on each row of one file."""

    batch_id: str
    identity: str
    """A hash of the program and of the file as it was read, then one of the models and tools."""
    workflow: str
    program: str
    source: str
    columns: list[str]
    started_at: float
    config: str | None = None
    wanted: int = 0
    """How many rows were asked for. `stored` is less only if storing them was interrupted."""
    stored: int = 0
    max_nanos: int | None = None
    max_tokens: int | None = None
    again: int = 0
    """As in `Origin`."""
    version: int = 0
    """How often it has been started, resumed or cancelled. Only `advance` changes it."""


@dataclass(frozen=True, slots=True)
class RowRecord:
    """One row of a batch's file, with its input or its error, and its run once that begins."""

    number: int
    where: str
    cells: dict[str, Json]
    input: Json
    content_hash: str | None = None
    """Of the bytes, if the row is a document."""
    error: str | None = None
    run_id: str | None = None
    is_repeat: bool = False
    """Its run is an earlier row's, which it got by the workflow's key."""


class RowGroup(NamedTuple):
    """Rows of a batch whose runs have the same status, or are one run."""

    status: Status | None
    """None for the rows that have not begun."""
    run_id: str | None
    """Given where the status is not the whole story: for a run that began, and did not complete."""
    version: int
    rows: int


class Spent(NamedTuple):
    """What a batch has used so far."""

    nanos: int
    tokens: int
    has_unpriced_calls: bool
    has_unreported_calls: bool


class Batches(Protocol):
    """The table of batches, and their rows."""

    def save(self, batch: BatchRecord) -> None: ...

    def get(self, batch_id: str) -> BatchRecord | None: ...

    def with_identity(self, identity: str) -> BatchRecord | None:
        """Return the latest batch whose identity starts with this hash."""

    def search(
        self, workflow: str | None, limit: int, cursor: int | None = None
    ) -> Page[BatchRecord]:
        """Return a page of batches, newest first."""

    def counts(self, batch_id: str) -> dict[Status | None, int]:
        """Count a batch's rows by their runs' status. None counts those that have not begun."""

    def row_groups(self, batch_id: str) -> list[RowGroup]:
        """Group a batch's rows, all as they stood at one moment, in the file's order."""

    def advance(self, batch_id: str, seen: int | None) -> int | None:
        """Raise the batch's version and return it, or return None if it is no longer `seen`."""

    def add_start_key(self, batch_id: str, key: str) -> None:
        """Note the hashed one-time key of a request that started or continued the batch."""

    def with_start_key(self, start: str) -> tuple[BatchRecord, str] | None:
        """Return the batch that has a key which begins so, and that whole key."""

    def with_unstarted_rows(self) -> list[BatchRecord]: ...

    def add_rows(self, batch_id: str, rows: Sequence[RowRecord]) -> None:
        """Store rows, leaving any that is there already as it is."""

    def rows(self, batch_id: str, after: int = -1, *, page_size: int = 64) -> Iterator[RowRecord]:
        """Yield the rows numbered above `after`, in order, reading a page at a time."""

    def failed_rows(self, batch_id: str, after: int = -1) -> Iterator[tuple[int, str]]:
        """Yield the number and run of each row above `after` whose own run has failed."""

    def cancel(self, batch_id: str) -> None:
        """Mark the rows that are stored now, and give up on storing any more."""

    def uncancel(self, batch_id: str) -> None:
        """Undo `cancel`, and let the rows that were cancelled before they began be started."""

    def is_cancelled(self, batch_id: str, number: int) -> bool: ...

    def run_of(self, batch_id: str, number: int) -> str | None: ...

    def set_run(self, batch_id: str, number: int, run_id: str, is_repeat: bool = False) -> None: ...

    def replace_run(self, run_id: str, heir: str) -> None:
        """Give the rows that have one run to the run that has taken over from it."""

    def spend(self, batch_id: str, nanos: int, tokens: int, *, within_caps: bool) -> bool:
        """Add to the batch's spending atomically, or return False if that would pass a cap."""

    def spent(self, batch_id: str) -> Spent: ...

    def is_reserved_elsewhere(self, batch_id: str) -> bool:
        """Tell whether another live writer has a run of it with `reservations`."""
