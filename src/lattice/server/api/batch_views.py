"""A batch as the API shows it."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal

from lattice.contracts.batches import BatchRecord
from lattice.lir.values import to_usd
from lattice.server.api.errors import problem_of
from lattice.server.api.shapes import Problem, View
from lattice.server.api.state import ServerState
from lattice.service import Service
from lattice.service.background import BatchNotes
from lattice.service.batches import BatchProgress

_COUNTED_ON_THE_LOOP = 10_000


class Counts(View):
    """A batch's rows, counted by status."""

    not_started: int = 0
    running: int = 0
    waiting: int = 0
    in_doubt: int = 0
    completed: int = 0
    repeat: int = 0
    failed: int = 0
    cancelled: int = 0


class Batch(View):
    """A batch: its file, its status and what it has used."""

    batch_id: str
    workflow: str
    source: str
    """The file's name."""
    started_at: float
    status: Literal["running", "waiting", "interrupted", "finished"]
    """`waiting` if all that is left needs a person; `interrupted` if it needs `resume`."""
    rows: int
    counts: Counts
    cost_usd: float | None
    tokens: int
    warnings: list[str]
    """About its file, or drift. Only the server that ran it has them, until it stops."""
    error: Problem | None
    """Why it is interrupted, if this server saw that."""


async def views_of(server: ServerState, batches: Sequence[BatchRecord]) -> list[Batch]:
    def count(service: Service) -> list[BatchProgress]:
        return [service.batches.progress(each.batch_id) for each in batches]

    is_large = sum(each.stored for each in batches) > _COUNTED_ON_THE_LOOP
    were_here = [server.background.has(each.batch_id) for each in batches]
    counted = await server.in_thread(count) if is_large else count(server.service)
    return [_view(server, *each) for each in zip(batches, counted, were_here, strict=True)]


async def view_after(server: ServerState, batch_id: str, seconds: float) -> Batch:
    """Return the batch once it has stopped, or the time is up. What it shows is durable."""
    batches, background = server.service.batches, server.background
    await background.wait(
        batch_id, seconds, lambda: background.has(batch_id) or batches.is_live(batch_id)
    )
    (view,) = await views_of(server, [batches.get(batch_id)])
    await server.service.storage.sync()
    return view


def _view(
    server: ServerState, batch: BatchRecord, progress: BatchProgress, was_here: bool
) -> Batch:
    counts = Counts(**{status or "not_started": rows for status, rows in progress.counts.items()})
    notes = server.background.notes.get(batch.batch_id) or BatchNotes()
    has_work = counts.not_started or counts.running or batch.stored < batch.wanted
    status: Literal["running", "waiting", "interrupted", "finished"]
    if was_here or progress.is_live:
        status = "running"
    elif has_work:
        status = "interrupted"
    else:
        status = "waiting" if counts.waiting or counts.in_doubt else "finished"
    return Batch(
        batch_id=batch.batch_id,
        workflow=batch.workflow,
        source=PurePath(batch.source).name,
        started_at=batch.started_at,
        status=status,
        rows=batch.stored,
        counts=counts,
        cost_usd=None if progress.spent.has_unpriced_calls else to_usd(progress.spent.nanos),
        tokens=progress.spent.tokens,
        warnings=notes.warnings,
        error=problem_of(notes.error) if notes.error and has_work else None,
    )
