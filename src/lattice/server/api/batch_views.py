"""A batch as the API shows it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal

from lattice.contracts.batches import BatchRecord
from lattice.lir.values import to_usd
from lattice.runtime.reading.batches import BatchAccount
from lattice.runtime.reading.states import STATES, RunState
from lattice.server.api.errors import as_parameters, problem_of
from lattice.server.api.shapes import Problem, View
from lattice.server.api.state import ServerState
from lattice.service import Service
from lattice.service.background import BatchNotes

_COUNTED_ON_THE_LOOP = 2_000

BatchStatus = Literal["running", "waiting", "interrupted", "finished"]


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


class RowsInState(View):
    """The rows that are in one state."""

    state: RunState
    label: str
    rows: int
    cause: str
    next_step: str


class Batch(View):
    """A batch: its file, its status and what it has used."""

    batch_id: str
    workflow: str
    source: str
    """The file's name."""
    started_at: float
    status: BatchStatus
    """`waiting` if all that is left waits or is in doubt; `interrupted` if it needs `resume`."""
    state: RunState
    """`running`, or else the most pressing state that any of its rows is in."""
    label: str
    findings: list[RowsInState]
    """Its rows by state, the most pressing first, each with its cause and next step."""
    version: int
    """Send it with an action, which is then refused if somebody else has acted first."""
    rows: int
    counts: Counts
    cost_usd: float | None
    is_cost_bound: bool
    """The cost is only an upper bound, as it counts some call at what was reserved for it."""
    tokens: int
    max_usd: float | None
    max_tokens: int | None
    warnings: list[str]
    """About its file, or drift. Only the server that ran it has them, until it stops."""
    error: Problem | None
    """Why it is interrupted, if this server saw that."""


async def accounts_of(server: ServerState, batches: Sequence[BatchRecord]) -> list[BatchAccount]:
    queued = [(each, server.background.has(each.batch_id)) for each in batches]

    def count(service: Service) -> list[BatchAccount]:
        return [service.batches.account(each, is_queued=is_here) for each, is_here in queued]

    is_large = sum(each.stored for each in batches) > _COUNTED_ON_THE_LOOP
    return await server.in_thread(count) if is_large else count(server.service)


async def views_of(server: ServerState, batches: Sequence[BatchRecord]) -> list[Batch]:
    return [_view(server, each) for each in await accounts_of(server, batches)]


async def view_after(server: ServerState, batch_id: str, seconds: float) -> Batch:
    """Return the batch once it has stopped, or the time is up. What it shows is durable."""
    batches, background = server.service.batches, server.background
    await background.wait(
        batch_id, seconds, lambda: background.has(batch_id) or batches.is_live(batch_id)
    )
    (view,) = await views_of(server, [batches.get(batch_id)])
    await server.service.storage.sync()
    return view


def _view(server: ServerState, account: BatchAccount) -> Batch:
    batch, spent, by_status = account.batch, account.spent, Counter[str]()
    for state, rows in account.counts.items():
        by_status[STATES[state].status] += rows
    counts = Counts(**by_status)
    status: BatchStatus = "waiting" if counts.waiting or counts.in_doubt else "finished"
    if account.state == "running" or account.state == "interrupted":
        status = account.state
    is_stopped = account.state not in ("running", "completed")
    notes = server.background.notes.get(batch.batch_id) or BatchNotes()
    return Batch(
        batch_id=batch.batch_id,
        workflow=batch.workflow,
        source=PurePath(batch.source).name,
        started_at=batch.started_at,
        status=status,
        state=account.state,
        label=account.label,
        findings=[
            RowsInState(**each._replace(next_step=as_parameters(each.next_step))._asdict())
            for each in account.findings
        ],
        version=batch.version,
        rows=batch.stored,
        counts=counts,
        cost_usd=None if spent.has_unpriced_calls else to_usd(spent.nanos),
        is_cost_bound=spent.has_unreported_calls,
        tokens=spent.tokens,
        max_usd=None if batch.max_nanos is None else to_usd(batch.max_nanos),
        max_tokens=batch.max_tokens,
        warnings=list(map(as_parameters, notes.warnings)),
        error=problem_of(notes.error) if notes.error and is_stopped else None,
    )
