"""A batch as the API shows it."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from lattice.contracts.journal import BatchRecord, Journal, RunFilter, Spent, Status
from lattice.lir.values import to_usd
from lattice.runtime.actions.batches import find_batch
from lattice.server.api.background import BatchNotes
from lattice.server.api.errors import problem_of
from lattice.server.api.service import Service
from lattice.server.api.shapes import Problem, View

_COUNTED_ON_THE_LOOP = 10_000


class Counts(View):
    not_started: int = 0
    running: int = 0
    waiting: int = 0
    in_doubt: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0


class Batch(View):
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


class _Progress(NamedTuple):
    counts: dict[Status | None, int]
    spent: Spent
    is_live: bool


async def views_of(service: Service, batches: Sequence[BatchRecord]) -> list[Batch]:
    def count(journal: Journal) -> list[_Progress]:
        return [_progress_of(journal, each.batch_id) for each in batches]

    is_large = sum(each.stored for each in batches) > _COUNTED_ON_THE_LOOP
    were_here = [service.background.has(each.batch_id) for each in batches]
    if is_large:
        counted = await service.aside(lambda engine: count(engine.journal))
    else:
        counted = count(service.engine.journal)
    return [_view(service, *each) for each in zip(batches, counted, were_here, strict=True)]


async def view_after(service: Service, batch_id: str, seconds: float) -> Batch:
    """The batch once it has stopped, or the time is up. What it shows is durable."""
    journal, background = service.engine.journal, service.background
    await background.wait(
        batch_id, seconds, lambda: background.has(batch_id) or _has_live_run(journal, batch_id)
    )
    (view,) = await views_of(service, [find_batch(journal, batch_id)])
    await service.engine.recorder.sync()
    return view


def _progress_of(journal: Journal, batch_id: str) -> _Progress:
    was_live, counts = _has_live_run(journal, batch_id), journal.batches.counts(batch_id)
    is_live = was_live or _has_live_run(journal, batch_id)
    return _Progress(counts, journal.batches.spent(batch_id), is_live)


def _has_live_run(journal: Journal, batch_id: str) -> bool:
    return bool(journal.runs.search(RunFilter(statuses=["running"], batch_id=batch_id), 1).items)


def _view(service: Service, batch: BatchRecord, progress: _Progress, was_here: bool) -> Batch:
    counts = Counts(**{status or "not_started": rows for status, rows in progress.counts.items()})
    notes = service.background.notes.get(batch.batch_id) or BatchNotes()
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
