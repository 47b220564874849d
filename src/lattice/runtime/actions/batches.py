"""A batch: one run for each row of a file. Its rows are journaled, so it can always go on."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lattice.contracts.batches import BatchRecord, RowRecord
from lattice.contracts.cluster import Order
from lattice.contracts.events import StepEnded
from lattice.contracts.journal import Journal
from lattice.contracts.runs import RunRecord
from lattice.lir.advice import Advice, by_command
from lattice.lir.errors import UsageError
from lattice.lir.nodes import Human, LlmNode
from lattice.lir.program import Program
from lattice.lir.values import Json, json_fault
from lattice.runtime.actions import cancelled_rows, reopening
from lattice.runtime.actions.caps import NO_CAPS, Caps, carried_over
from lattice.runtime.actions.continuing import BatchIdentity
from lattice.runtime.actions.known_answers import KnownAnswers
from lattice.runtime.actions.ordering import in_order
from lattice.runtime.actions.starting import (
    Admission,
    ChosenId,
    FromFile,
    RunRequest,
    admit,
    key_reused,
    launch,
    new_run,
    prepare_to_admit,
)
from lattice.runtime.actions.versions import advance_batch
from lattice.runtime.driving.driver import CANCELLED
from lattice.runtime.driving.engine import Engine, new_id
from lattice.runtime.reading.runs import can_reopen, reached_cap
from lattice.runtime.reading.states import READ_THE_REST
from lattice.runtime.setup.checking import Runnable
from lattice.tables import Row, Table

DEFAULT_CONCURRENCY = 8
DEFAULT_FAN_OUT = 64
"""On a cluster. Each worker's own concurrency limits what is done at once."""

_EMBEDDED_TOGETHER = 1024
"""Twice what the embedder takes at once, so that it works while the last lot is journaled."""
_ROWS_A_COMMIT = 500
_DOCUMENTS_A_COMMIT = 16
_SECONDS_BETWEEN_REPORTS = 5
_CANCELLED_TOGETHER = 64
_LOOK_AHEAD = 8
"""Rows are reported in order, so this many times the concurrency may wait behind a slow one."""
_TURNS_A_SYNC = 64
"""Turns of the event loop. Quick rows fill the look-ahead in these, and slow ones lose 1 ms."""


class Opened(NamedTuple):
    """The batch that a request got."""

    batch: BatchRecord
    is_continued: bool
    """It was in the journal before."""
    is_repeat: bool
    """This very request had come before."""


class _EndedRow(NamedTuple):
    row: RowRecord
    run: RunRecord
    syncs: int
    """How many syncs had been made when it ended."""


def open_batch(
    engine: Engine,
    runnable: Runnable,
    source: Path,
    table: Table,
    identity: BatchIdentity,
    *,
    limit: int | None = None,
    caps: Caps = NO_CAPS,
    again: bool = False,
    known: KnownAnswers | None = None,
    key: ChosenId | None = None,
) -> Opened:
    """Store the rows in the batch for this program and file.

    A request whose one-time key has been seen gets that key's batch, and changes nothing in it.
    """
    journal, program = engine.journal, runnable.program
    wanted = table.total if limit is None else min(limit, table.total)
    path = str(source.resolve())
    new = BatchRecord(
        new_id("batch"), str(identity), program.name, program.hash, path, table.columns, time.time()
    )
    with journal.transaction():
        earlier = identity.batch_to_continue(journal, again)
        if repeated := key and _started_by(journal, key):
            batch = repeated
            # The first request may have been cut off before it had stored every row.
            wanted = min(wanted, batch.wanted) if batch.program == program.hash else 0
        else:
            batch = earlier or replace(new, again=journal.ledger.next_epoch() if again else 0)
            batch.config, batch.wanted = runnable.config, max(batch.wanted, wanted)
            if earlier is None:
                carried_over(journal, batch, identity.work).apply_to(batch)
            caps.apply_to(batch)
            engine.keep(program)
            journal.batches.save(batch)
            advance_batch(journal, batch, None)
            if key:
                journal.batches.add_start_key(batch.batch_id, str(key))
    if batch.stored < wanted:
        read = table.rows(batch.stored, wanted)
        if table.has_documents and not engine.is_dry_run and may_ask_people(program):
            read = _storing_originals(journal, batch.batch_id, read)
        rows = map(_record, read)
        if known:
            prepare_to_admit(engine, runnable)
        while chunk := list(
            islice(rows, _DOCUMENTS_A_COMMIT if table.has_documents else _ROWS_A_COMMIT)
        ):
            with journal.transaction():
                journal.batches.add_rows(batch.batch_id, chunk)
                batch.stored += len(chunk)
                journal.batches.save(batch)
                if known:
                    _admit_answered(engine, runnable, batch, chunk, known)
    if table.checkpoint:
        table.checkpoint.clear()
    return Opened(batch, bool(earlier or repeated), bool(repeated))


def _started_by(journal: Journal, key: ChosenId) -> BatchRecord | None:
    batch, whole_key = journal.batches.with_start_key(key.key) or (None, None)
    if batch and whole_key != str(key):
        raise key_reused(batch.batch_id)
    return batch


def _admit_answered(
    engine: Engine,
    runnable: Runnable,
    batch: BatchRecord,
    rows: list[RowRecord],
    known: KnownAnswers,
) -> None:
    """Store each answered row's run now, so that its answer outlasts a restart."""
    for row in rows:
        if answered := known.endings_for(row.input, batch.batch_id):
            log = _admit_row(engine, runnable, batch, row, answered).log
            if log is not None:
                engine.set_aside(log)


def may_ask_people(program: Program) -> bool:
    return any(isinstance(node, LlmNode | Human) for _, node in program.graph.walk())


def _storing_originals(journal: Journal, batch_id: str, rows: Iterator[Row]) -> Iterator[Row]:
    """Store each row's originals as it passes, so that only one document is in memory."""
    for row in rows:
        journal.originals.add(batch_id, row.number, row.originals)
        yield row


async def read_ahead(
    engine: Engine,
    identity: BatchIdentity,
    table: Table,
    limit: int | None,
    again: bool,
    report: Callable[[str], None],
) -> None:
    """Read in a thread the documents that `open_batch` will store, so that other runs go on."""
    if not table.checkpoint:
        return
    earlier = identity.batch_to_continue(engine.journal, again)
    rows, reported = table.rows(earlier.stored if earlier else 0, limit), time.monotonic()
    while row := await asyncio.to_thread(next, rows, None):
        if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
            report(f"Read {row.number + 1:,} of {table.total:,} documents.")
            reported, table.checkpoint.is_saving = time.monotonic(), True


def find_batch(journal: Journal, batch_id: str) -> BatchRecord:
    """Find a batch by its id, or by the id of one of its runs."""
    run = journal.runs.get(batch_id)
    if batch := journal.batches.get(run.batch_id or "" if run else batch_id):
        return batch
    fix = by_command("`lattice runs` shows each run's batch")
    raise UsageError(f"there is no batch `{batch_id}`", fix=fix, code="unknown_batch")


async def load_models(engine: Engine, batch: BatchRecord) -> None:
    """Download and load the models that rows start on, before any row is timed."""
    if any(
        each.batch_id == batch.batch_id for each in engine.journal.batches.with_unstarted_rows()
    ):
        runnable = engine.stored(batch.program, batch.config)
        if not engine.workers_for(runnable):
            rows = engine.journal.batches.rows(batch.batch_id)
            await runnable.load_models(each.input for each in rows)


def run_batch(
    engine: Engine,
    batch: BatchRecord,
    *,
    limit: int | None = None,
    concurrency: int | None = None,
    failed: bool = False,
    cancelled: bool = False,
    only_unstarted: bool = False,
) -> AsyncGenerator[tuple[RowRecord, RunRecord], None]:
    """Take each row as far as it will go, and yield them in the file's order."""
    runnable = engine.stored(batch.program, batch.config)
    workers = engine.workers_for(runnable)
    concurrency = concurrency or (DEFAULT_FAN_OUT if workers else default_concurrency(runnable))
    slots = asyncio.Semaphore(concurrency)

    order: Order = None
    if workers:  # One of them starts the rows, so that the batch outlives this process.
        classes = runnable.bindings.set_among(runnable.model_classes())
        order = {"limit": limit, "fan_out": concurrency, "model_classes": classes}
        workers.outbox.put(batch.batch_id, order)
        workers.send()

    async def run_in_turn(row: RowRecord) -> _EndedRow:
        await slots.acquire()
        if row.run_id is not None:
            run = await _resume_row(engine, row.run_id, failed)
            if cancelled and run.status == "cancelled":
                run = await cancelled_rows.run_on(engine, batch.batch_id, row, run)
        elif workers:
            run_id = await workers.wait_for_row(batch.batch_id, row.number, order)
            run = await engine.settled(run_id)
        else:
            run = await engine.settled(await _start_row(engine, runnable, batch, row), syncs=False)
        if row.run_id is None and runnable.program.key:  # It may have got an earlier run.
            row = next(engine.journal.batches.rows(batch.batch_id, row.number - 1, page_size=1))
        slots.release()  # Not after an error, such as a bad key, that every row would meet.
        return _EndedRow(row, run, engine.recorder.syncs)

    rows = islice(engine.journal.batches.rows(batch.batch_id), limit)
    jobs = (run_in_turn(row) for row in rows if not (only_unstarted and row.run_id))
    window = min(concurrency * _LOOK_AHEAD, concurrency + _EMBEDDED_TOGETHER)
    return _once_durable(engine, in_order(jobs, window))


async def _once_durable(
    engine: Engine, rows: AsyncGenerator[_EndedRow, None]
) -> AsyncGenerator[tuple[RowRecord, RunRecord], None]:
    """Pass each row on once a sync has covered its end."""
    async with aclosing(rows):
        async for row, run, syncs in rows:
            if syncs == engine.recorder.syncs:
                await engine.recorder.sync(_TURNS_A_SYNC)
            yield row, run


async def feed(engine: Engine, batch: BatchRecord, order: dict[str, Json]) -> None:
    """On a worker: start the batch's rows, so that at most `fan_out` are queued or running."""
    journal, workers = engine.journal, engine.cluster
    assert workers is not None
    runnable = engine.stored(batch.program, batch.config)
    runnable.bindings.require_models(order.get("model_classes", ()))
    rows = islice(journal.batches.rows(batch.batch_id), order.get("limit"))
    under_way: set[asyncio.Task[None]] = set()
    try:
        while page := list(islice(rows, _ROWS_A_COMMIT)):
            running = journal.runs.running([row.run_id for row in page if row.run_id])
            for row in (row for row in page if row.run_id is None or row.run_id in running):
                if len(under_way) >= order.get("fan_out", DEFAULT_FAN_OUT):
                    _, under_way = await asyncio.wait(under_way, return_when="FIRST_COMPLETED")
                run_id = row.run_id or await _start_row(engine, runnable, batch, row)
                under_way.add(asyncio.create_task(workers.stopped(run_id)))
                await asyncio.sleep(0)  # This worker has runs and heartbeats of its own.
            await asyncio.sleep(0)
    finally:
        for task in under_way:
            task.cancel()
    await engine.recorder.sync()


def mark_cancelled(journal: Journal, batch: BatchRecord, seen: int | None = None) -> set[str]:
    """Decide a cancel in one transaction, and return the runs that had not ended."""
    with journal.transaction(durable=True):
        advance_batch(journal, batch, seen)
        journal.batches.cancel(batch.batch_id)
        return set(journal.runs.ask_batch_to_cancel(batch.batch_id))


async def cancel(engine: Engine, batch: BatchRecord) -> AsyncGenerator[RunRecord, None]:
    """Cancel every row that has not ended, begun or not, and yield their runs.

    The first transaction decides it. If this process then dies, whichever comes to a row that has
    not begun gives it its cancelled run.
    """
    journal, batch_id = engine.journal, batch.batch_id
    asked = mark_cancelled(journal, batch)
    for driven in filter(engine.is_driving, asked):
        engine.take_up(driven)  # Otherwise it could take more steps before it next looks.
    stopped, rows = [], journal.batches.rows(batch_id)
    while page := list(islice(rows, _CANCELLED_TOGETHER)):
        with journal.transaction():
            for row in page:
                if row.run_id in asked:
                    stopped.append(row.run_id)
                elif row.run_id is None and (run_id := _settled_row(engine, batch, row)):
                    stopped.append(run_id)
        await asyncio.sleep(0.002)  # Long enough for another process to get SQLite's one lock.
    for run_id in dict.fromkeys(stopped):
        yield await engine.settled(run_id)


def require_all_rows(batch: BatchRecord) -> None:
    if batch.stored < batch.wanted:
        raise UsageError(
            f"{batch.batch_id} was interrupted after reading {batch.stored} of {batch.wanted} rows",
            where=batch.source,
            fix=Advice(READ_THE_REST),
        )


async def _start_row(engine: Engine, runnable: Runnable, batch: BatchRecord, row: RowRecord) -> str:
    def store() -> str | Admission:  # Another process may be running the same batch.
        return _settled_row(engine, batch, row) or _admit_row(engine, runnable, batch, row, {})

    def start(stored: str | Admission) -> str:
        return stored if isinstance(stored, str) else launch(engine, stored)

    prepare_to_admit(engine, runnable)
    return await engine.recorder.run(store, start)


def _admit_row(
    engine: Engine,
    runnable: Runnable,
    batch: BatchRecord,
    row: RowRecord,
    answered: Mapping[str, StepEnded],
) -> Admission:
    journal = engine.journal
    admission = admit(engine, _request_for(runnable, batch, row, answered))
    earlier = None if admission.is_new else journal.runs.get(admission.run_id)
    is_repeat = earlier and (not admission.carries_on or earlier.batch_id == batch.batch_id)
    journal.batches.set_run(batch.batch_id, row.number, admission.run_id, bool(is_repeat))
    return admission


def _request_for(
    runnable: Runnable, batch: BatchRecord, row: RowRecord, answered: Mapping[str, StepEnded]
) -> RunRequest:
    origin = FromFile(
        row.where, row.error, batch.batch_id, row.cells, row.content_hash, batch.again, answered
    )
    return RunRequest(runnable, row.input, origin=origin)


def _settled_row(engine: Engine, batch: BatchRecord, row: RowRecord) -> str | None:
    """Return the run of a row that must not be started: the one it has, or a cancelled one."""
    batches = engine.journal.batches
    run_id = batches.run_of(batch.batch_id, row.number)
    if run_id is None and batches.is_cancelled(batch.batch_id, row.number):
        runnable = engine.without_tools(batch.program)
        run = replace(new_run(_request_for(runnable, batch, row, {})), config=batch.config)
        engine.add(runnable, run, CANCELLED)
        batches.set_run(batch.batch_id, row.number, run_id := run.run_id)
    return run_id


async def _resume_row(engine: Engine, run_id: str, failed: bool) -> RunRecord:
    run = await engine.settled(run_id, syncs=False)
    if reached_cap(run) or (failed and can_reopen(run)):
        with suppress(reopening.RunIsBusy):
            reopening.reopen(engine, run, failed)
            return await engine.settled(run_id, syncs=False)
    return run


def default_concurrency(runnable: Runnable) -> int:
    """Return how many rows the models can serve at once. More would only delay every result."""
    rungs, program = list(runnable.first_rungs()), runnable.program
    if limits := [each.model.profile.concurrency for each in rungs if each.model]:
        return max(limits)
    # Heads gain from many rows at once, but a tool should not be met by that many calls.
    return (
        _EMBEDDED_TOGETHER
        if rungs and not (program.tools or program.agents)
        else DEFAULT_CONCURRENCY
    )


def _record(row: Row) -> RowRecord:
    error = row.error or json_fault(row.value)
    value = None if error else row.value
    return RowRecord(row.number, row.where, row.cells, value, row.content_hash, error)
