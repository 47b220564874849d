"""Runs and batches that go on after their request has been answered.

All of them are in the journal first, so nothing here needs to outlive the process.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import aclosing, nullcontext
from dataclasses import dataclass, field
from functools import partial

from lattice.contracts.journal import BatchRecord, RunFilter, RunRecord
from lattice.lir.errors import JournalError, LatticeError
from lattice.runtime.actions import batches, drift
from lattice.runtime.actions.starting import set_going
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.runs import is_live
from lattice.runtime.setup.checking import Runnable
from lattice.server.api.errors import Refusal, log

RUNS_AT_ONCE = 64
"""For each workflow, so that a flood of one does not hold up the others."""
MOST_QUEUED = 100_000
POLL_SECONDS = 0.1

_RETRY_SECONDS = 2
_FOUND_TOGETHER = 1000
_LOOKS_AT_LEASES = 15
"""A shared journal takes some seconds to see that the last server has died."""


@dataclass
class BatchNotes:
    """What this process has seen of a batch."""

    warnings: list[str] = field(default_factory=list)
    error: LatticeError | None = None


class Background:
    def __init__(self, engine: Engine, closing: asyncio.Event) -> None:
        self.notes: dict[str, BatchNotes] = {}
        self._engine = engine
        self._closing = closing
        self._lanes = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(RUNS_AT_ONCE))
        self._tasks: set[asyncio.Task[None]] = set()
        self._latest: dict[str, asyncio.Task[None]] = {}
        """By the id of a run or a batch."""
        self._complaint = ""

    def has(self, target: str) -> bool:
        return target in self._latest

    def require_room(self) -> None:
        if len(self._tasks) >= MOST_QUEUED:
            problem = f"{MOST_QUEUED:,} runs are waiting for their turn"
            raise Refusal(429, "queue_full", problem, fix="wait, or upload the inputs as a batch")

    def start(self, runnable: Runnable, admitted: RunLog) -> None:
        """Drive a new run when its turn comes."""
        engine, run_id, fresh = self._engine, admitted.run.run_id, [admitted]

        if engine.workers_for(runnable):  # They have a queue of their own.
            set_going(engine, runnable, admitted)
            return

        async def drive() -> None:
            # A cancel or a resume may have taken it up while it queued.
            is_untouched = not (engine.is_driving(run_id) or self._has_moved(run_id))
            if fresh and is_untouched:
                set_going(engine, runnable, fresh.pop())
            await engine.settled(run_id)

        self._spawn(run_id, partial(self._persist, run_id, drive, admitted.run.workflow))

    def carry_on(self, run_id: str) -> None:
        """At once, since a person has just acted on it."""

        async def settle() -> None:
            self._engine.take_up(run_id)
            await self._engine.settled(run_id)

        self._spawn(run_id, partial(self._persist, run_id, settle, None))

    def see_through(self, run: RunRecord) -> None:
        """In its turn, unless it has stopped or is in hand."""
        if run.status == "running" and not self.has(run.run_id):
            settle = partial(self._engine.settled, run.run_id)
            self._spawn(run.run_id, partial(self._persist, run.run_id, settle, run.workflow))

    def run_batch(
        self, batch: BatchRecord, *, failed: bool = False, unstarted: bool = False
    ) -> None:
        """In place of any earlier pass over it, whose runs go on by themselves."""
        engine, notes = self._engine, self.notes.setdefault(batch.batch_id, BatchNotes())
        notes.error = None

        async def run_rows() -> None:
            await batches.load_models(engine, batch)
            rows = batches.run_batch(engine, batch, failed=failed, only_unstarted=unstarted)
            program = engine.stored(batch.program, batch.config).program
            async with aclosing(drift.watched(engine, program, rows, notes.warnings.append)) as ran:
                async for _ in ran:
                    await asyncio.sleep(0)
            batches.require_all_rows(batch)

        self._replace(batch.batch_id, partial(self._persist, batch.batch_id, run_rows, None))

    async def cancel_batch(self, batch: BatchRecord) -> None:
        """Returns once the journal has the cancel. Calls under way may come back later."""

        async def cancel_rows() -> None:
            async with aclosing(batches.cancel(self._engine, batch)) as runs:
                await anext(runs, None)
            # It would go on to yield each row that never began, with a sync for each.
            left = RunFilter(statuses=["running", "interrupted"], batch_id=batch.batch_id)
            while found := self._engine.journal.runs.search(left, RUNS_AT_ONCE).items:
                await asyncio.gather(*(self._engine.settled(run.run_id) for run in found))

        self.notes.pop(batch.batch_id, None)
        task = self._replace(batch.batch_id, cancel_rows)
        # Its first step is the transaction that decides the cancel.
        if (await asyncio.wait([task], timeout=POLL_SECONDS))[0] and not task.cancelled():
            task.result()

    def resume_all(self) -> None:
        """Take up whatever was running when its process stopped."""

        async def find_all() -> None:
            journal = self._engine.journal
            if workers := self._engine.cluster:
                workers.send()
            leased = [] if workers else await self._take_up(journal.runs.unfinished({"running"}))
            for batch in journal.batches.with_unstarted_rows():
                if not self.has(batch.batch_id):
                    self.run_batch(batch, unstarted=True)
            for _ in range(_LOOKS_AT_LEASES if journal.is_shared else 0):
                await asyncio.sleep(_RETRY_SECONDS)
                leased = await self._take_up(leased)

        self._spawn("", partial(self._persist, "resuming", find_all, None))

    async def wait(self, target: str, seconds: float, is_going: Callable[[], bool]) -> None:
        """Until it stops, the time is up, or the server is closing."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self._closing.is_set():
            if not is_going():
                return
            if task := self._latest.get(target):
                await asyncio.wait([task], timeout=min(left, POLL_SECONDS))
            else:
                await asyncio.sleep(min(left, POLL_SECONDS))

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _take_up(self, run_ids: list[str]) -> list[str]:
        """Those that are interrupted. Gives those that another process has."""
        journal, others = self._engine.journal, []
        for number, run_id in enumerate(run_ids, 1):
            if is_live(journal, run_id):
                others += [] if self.has(run_id) else [run_id]
            elif run := journal.runs.get(run_id):
                self.see_through(run)
            if number % _FOUND_TOGETHER == 0:
                await asyncio.sleep(0)
        return others

    def _has_moved(self, run_id: str) -> bool:
        return next(self._engine.journal.runs.events(run_id, after=0), None) is not None

    def _replace(
        self, target: str, work: Callable[[], Coroutine[None, None, None]]
    ) -> asyncio.Task[None]:
        if earlier := self._latest.get(target):
            earlier.cancel()
        return self._spawn(target, work)

    def _spawn(
        self, target: str, work: Callable[[], Coroutine[None, None, None]]
    ) -> asyncio.Task[None]:
        def forget(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if self._latest.get(target) is task:
                del self._latest[target]
            error = None if task.cancelled() else task.exception()
            if error and not isinstance(error, LatticeError):
                log.error("A bug in Lattice stopped %s", target, exc_info=error)

        task = self._latest[target] = asyncio.create_task(work())
        self._tasks.add(task)
        task.add_done_callback(forget)
        return task

    async def _persist(
        self, target: str, work: Callable[[], Awaitable[object]], lane: str | None
    ) -> None:
        """A journal that is away may come back. Any other error needs a person."""
        async with nullcontext() if lane is None else self._lanes[lane]:
            while not self._closing.is_set():
                try:
                    await work()
                    return
                except JournalError as error:
                    self._complain(target, error)
                    await asyncio.sleep(_RETRY_SECONDS)
                except LatticeError as error:
                    self._complain(target, error)
                    if target in self.notes:
                        self.notes[target].error = error
                    return

    def _complain(self, target: str, error: LatticeError) -> None:
        if self._complaint != str(error):  # A thousand runs may stop for one cause.
            self._complaint = str(error)
            log.warning("warning: %s has stopped: %s", target, error)
