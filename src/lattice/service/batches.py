"""Batches: storing a file's rows, running them, and writing their results."""

from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, aclosing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lattice.contracts.batches import BatchRecord, RowRecord
from lattice.contracts.runs import Page, RunFilter, RunRecord
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.runtime.actions import batches, drift, results
from lattice.runtime.actions.caps import NO_CAPS, Caps
from lattice.runtime.actions.continuing import PARTLY_STALE, BatchIdentity
from lattice.runtime.actions.known_answers import KnownAnswers
from lattice.runtime.actions.results import WriteResult
from lattice.runtime.actions.starting import ChosenId
from lattice.runtime.actions.versions import advance_batch
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.batches import BatchAccount, account_of
from lattice.runtime.reading.runs import Run, got_by_key
from lattice.runtime.setup.checking import Runnable
from lattice.service.runs import Runs
from lattice.tables import Table

_KEPT_CAP = "this file keeps the cap that its last batch had, until it is given another"


def _write_nothing(cells: dict[str, Json], run: Run | None) -> None:
    pass


@dataclass(frozen=True)
class BatchRequest:
    """All that is needed to start a batch, or to continue the one for this workflow and file."""

    runnable: Runnable
    table: Table
    path: Path
    """What the table's file is known as."""
    limit: int | None = None
    caps: Caps = NO_CAPS
    again: bool = False
    """Start a new batch, which makes the calls that earlier ones made."""
    out: Path | None = None
    """Where to write the results."""
    known: KnownAnswers | None = None
    key: ChosenId | None = None
    """The request's one-time key, so that a repeat of it does nothing."""

    @cached_property
    def identity(self) -> BatchIdentity:
        return BatchIdentity.of(self.runnable, self.table, self.known)


@dataclass(frozen=True)
class BatchPass:
    """One pass over a stored batch: which rows it takes, and where their results go."""

    batch: BatchRecord
    limit: int | None = None
    failed: bool = False
    """Try failed rows again."""
    cancelled: bool = False
    """Take cancelled rows on from where they stopped."""
    only_unstarted: bool = False
    is_continued: bool = True
    """The batch was in the journal before."""
    needs_all_rows: bool = True
    """End with an error if the file was never stored to its end."""
    warnings: Sequence[str] = ()
    """What reading the file gave cause for."""
    write: WriteResult = _write_nothing

    @property
    def total(self) -> int:
        return self.batch.stored if self.limit is None else min(self.limit, self.batch.stored)


class RowResult(NamedTuple):
    """One row of a batch, with its run."""

    where: str
    run: Run
    is_repeat: bool
    """The row got another row's run, by its key, and so used nothing itself."""


class Batches:
    """Runs batches. Where a batch is named, the id of one of its runs will do."""

    def __init__(self, engine: Engine, runs: Runs) -> None:
        self._engine, self._runs = engine, runs

    async def read_ahead(
        self, request: BatchRequest, report: Callable[[str], None] = lambda _: None
    ) -> None:
        """Read the request's documents off the event loop, which leaves `open` little to do."""
        runnable, table = request.runnable, request.table
        request.caps.require_prices(runnable)
        await batches.read_ahead(
            self._engine, request.identity, table, request.limit, request.again, report
        )

    @contextmanager
    def open(self, request: BatchRequest) -> Iterator[BatchPass]:
        """Store the rows, and yield the pass to give to `start`. Leaving publishes the results."""
        runnable, table, limit = request.runnable, request.table, request.limit
        request.caps.require_prices(runnable)
        with self.results_file(request.out, table.columns, runnable.program, request.path) as write:
            batch, is_continued, is_repeat = batches.open_batch(
                self._engine,
                runnable,
                request.path,
                table,
                request.identity,
                limit=limit,
                caps=request.caps,
                again=request.again,
                known=request.known,
                key=request.key,
            )
            is_current = batch.identity == str(request.identity)
            warnings = [*table.warnings, *([] if is_current or is_repeat else [PARTLY_STALE])]
            if not is_continued and Caps(batch.max_nanos, batch.max_tokens) != request.caps:
                warnings.append(_KEPT_CAP)
            yield BatchPass(
                batch,
                limit,
                only_unstarted=is_repeat,
                is_continued=is_continued,
                needs_all_rows=False,
                warnings=warnings,
                write=write,
            )

    def reopen(
        self,
        batch_id: str,
        *,
        failed: bool = False,
        cancelled: bool = False,
        caps: Caps = NO_CAPS,
        seen: int | None = None,
    ) -> BatchPass:
        """Return a pass over a stored batch, unless it is no longer at the version `seen`.

        Each cap that is given replaces the batch's own.
        """
        engine, batch = self._engine, self.get(batch_id)
        if caps.nanos is not None:
            caps.require_prices(engine.stored(batch.program, batch.config))
        with engine.journal.transaction(durable=True):
            advance_batch(engine.journal, batch, seen)
            caps.apply_to(batch := self.get(batch.batch_id))
            engine.journal.batches.save(batch)
            if cancelled:
                engine.journal.batches.uncancel(batch.batch_id)
        return BatchPass(batch, failed=failed, cancelled=cancelled)

    async def start(
        self, rows: BatchPass, warn: Callable[[str], None], concurrency: int | None = None
    ) -> AsyncGenerator[RowResult, None]:
        """Load the models, and return the rows' results, in the file's order, as they end.

        Rows run only while the results are being read. `warn` hears of drift.
        """
        await batches.load_models(self._engine, rows.batch)
        return self._results(rows, warn, concurrency)

    async def _results(
        self, rows: BatchPass, warn: Callable[[str], None], concurrency: int | None
    ) -> AsyncGenerator[RowResult, None]:
        engine, batch = self._engine, rows.batch
        ended = batches.run_batch(
            engine,
            batch,
            limit=rows.limit,
            concurrency=concurrency,
            failed=rows.failed,
            cancelled=rows.cancelled,
            only_unstarted=rows.only_unstarted,
        )
        program = engine.stored(batch.program, batch.config).program
        async with aclosing(drift.watched(engine, program, ended, warn)) as watched:
            async for row, record in watched:
                run = self._view(row, record)
                rows.write(row.cells, run)
                yield RowResult(row.where, run, row.is_repeat)
        if rows.needs_all_rows:
            batches.require_all_rows(batch)

    def _view(self, row: RowRecord, record: RunRecord) -> Run:
        run = self._runs.view(record)
        return got_by_key(run, is_fed=True) if row.is_repeat else run

    def begin_cancel(self, batch_id: str, seen: int | None) -> None:
        """Decide to cancel a batch, unless it is no longer at the version `seen`."""
        batches.mark_cancelled(self._engine.journal, self.get(batch_id), seen)

    async def cancel(self, batch_id: str) -> AsyncGenerator[Run, None]:
        """Cancel every row that has not ended, begun or not, and yield their runs."""
        async with aclosing(batches.cancel(self._engine, self.get(batch_id))) as records:
            async for record in records:
                yield self._runs.view(record)

    def get(self, batch_id: str) -> BatchRecord:
        return batches.find_batch(self._engine.journal, batch_id)

    def lookup(self, whole_id: str) -> BatchRecord | None:
        """Return the batch that has exactly this id, if there is one."""
        return self._engine.journal.batches.get(whole_id)

    def rows(self, whole_id: str) -> Iterator[RowRecord]:
        """Yield a batch's rows as they were stored, in the file's order."""
        return iter(self._engine.journal.batches.rows(whole_id))

    def search(self, workflow: str | None, limit: int, cursor: int | None) -> Page[BatchRecord]:
        """Return a page of batches, newest first."""
        return self._engine.journal.batches.search(workflow, limit, cursor)

    def account(self, batch: BatchRecord, *, is_queued: bool = False) -> BatchAccount:
        """Say where a batch stands. `is_queued` says that this process is about to run its rows."""
        is_going = is_queued or self.is_live(batch.batch_id)
        return account_of(self._engine.journal, batch, is_queued=is_going)

    def is_live(self, whole_id: str) -> bool:
        """Say whether any of its rows is running."""
        running = RunFilter(statuses=["running"], batch_id=whole_id)
        return bool(self._runs.search(running, 1, None).items)

    def is_for_workers(self, batch: BatchRecord) -> bool:
        """Say whether a cluster's workers run its rows, so that it outlives this process."""
        return bool(self._engine.workers_for(self._engine.stored(batch.program, batch.config)))

    def export(self, batch_id: str, path: Path) -> int:
        """Write a batch's results as they now stand, and return the number of rows."""
        batch = self.get(batch_id)
        program = self._engine.program(batch.program)
        with self.results_file(path, batch.columns, program, Path(batch.source)) as write:
            for row in self._engine.journal.batches.rows(batch.batch_id):
                record = self._runs.lookup(row.run_id) if row.run_id else None
                write(row.cells, self._view(row, record) if record else None)
        return batch.stored

    def results_file(
        self, path: Path | None, columns: Sequence[str], program: Program, source: Path | None
    ) -> AbstractContextManager[WriteResult]:
        """Open a results file, which is published on leaving. With no path, nothing is written."""
        if path is None:
            return nullcontext(_write_nothing)
        return results.results_file(self._engine, path, columns, program, source)
