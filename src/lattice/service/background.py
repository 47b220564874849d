"""Runs and batches that go on after their request has been answered.

All of them are in the journal first, so nothing here needs to outlive the process.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import aclosing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial

from lattice.contracts.batches import BatchRecord
from lattice.contracts.event_codec import decode
from lattice.contracts.events import RunSettled
from lattice.contracts.runs import RunFilter, RunRecord
from lattice.interpreter.tool_op import NOT_SET_UP
from lattice.lir.errors import JournalError, LatticeError
from lattice.runtime.actions.starting import Admission, RunRequest, admit, launch
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.runs import is_live
from lattice.runtime.setup.checking import Runnable
from lattice.service.batches import Batches, BatchPass
from lattice.service.unsure import UnsureRows

log = logging.getLogger("lattice.serve")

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
    """A server's queue of runs and batches. Work waits for its turn, and outlasts an outage."""

    def __init__(self, engine: Engine, batches: Batches, unsure: UnsureRows) -> None:
        self.notes: dict[str, BatchNotes] = {}
        self.closing = asyncio.Event()
        """Set it to end all waiting, as the server begins to stop."""
        self._engine, self._batches, self._unsure = engine, batches, unsure
        self._lanes = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(RUNS_AT_ONCE))
        self._tasks: set[asyncio.Task[None]] = set()
        self._latest: dict[str, asyncio.Task[None]] = {}
        """By the id of a run or a batch."""
        self._complaint = ""
        self._left_stopped: set[str] = set()
        """The stopped runs that this process could not resume, or is not to."""
        engine.on_wake = self.resume_now

    @property
    def is_busy(self) -> bool:
        """Say whether any run or batch is queued or under way here."""
        return any(target.startswith(("run_", "batch_")) for target in self._latest)

    def has(self, target: str) -> bool:
        """Say whether this run or batch is queued or under way here."""
        return target in self._latest

    def is_going(self, run_id: str) -> bool:
        """Say whether a run is being driven anywhere, or is waiting for its turn here."""
        journal = self._engine.journal
        if is_live(journal, run_id):
            return True
        return self.has(run_id) and bool(journal.runs.running([run_id]))

    def require_room(self) -> None:
        if len(self._tasks) >= MOST_QUEUED:
            problem = f"{MOST_QUEUED:,} runs are waiting for their turn"
            fix = "wait, or upload the inputs as a batch"
            raise LatticeError(problem, fix=fix, code="queue_full")

    def start(self, request: RunRequest) -> tuple[str, bool]:
        """Store a run, to be driven in its turn. Return its id, and whether it is new."""
        return self.queue(admit(self._engine, request))

    def queue(self, admission: Admission) -> tuple[str, bool]:
        """Drive a run in its turn, once `admit` has been committed."""
        engine, request = self._engine, admission.request
        run_id, unlaunched = admission.run_id, [admission]
        if not admission.is_new or engine.workers_for(request.runnable):  # They have a queue.
            return launch(engine, admission), admission.is_new

        async def drive() -> None:
            # A cancel or a resume may have taken it up while it queued.
            is_untouched = not (engine.is_driving(run_id) or self._has_moved(run_id))
            if unlaunched and is_untouched:
                launch(engine, unlaunched.pop())
            await engine.settled(run_id)

        self._spawn(run_id, partial(self._retrying, run_id, drive, request.runnable.program.name))
        return run_id, True

    def resume_now(self, run_id: str) -> None:
        """Resume a run without queueing it, since what it waited for has just come."""

        async def settle() -> None:
            self._engine.take_up(run_id)
            await self._engine.settled(run_id)

        self._spawn(run_id, partial(self._retrying, run_id, settle, None))

    def resume_in_turn(self, run: RunRecord) -> None:
        """Queue a run to be resumed, unless it has stopped or is queued already."""
        if run.status == "running" and not self.has(run.run_id):
            settle = partial(self._engine.settled, run.run_id)
            self._spawn(run.run_id, partial(self._retrying, run.run_id, settle, run.workflow))

    def run_batch(self, rows: BatchPass) -> None:
        """Run a batch's rows. This replaces any earlier pass, whose started runs go on."""
        batch_id = rows.batch.batch_id
        notes = self.notes.setdefault(batch_id, BatchNotes())
        notes.error = None

        async def run_rows() -> None:
            async with aclosing(await self._batches.start(rows, notes.warnings.append)) as ended:
                async for _ in ended:
                    await asyncio.sleep(0)

        self._replace(batch_id, partial(self._retrying, batch_id, run_rows, None))

    def continue_row(self, request_id: str) -> None:
        """Take an unsure row on with the answer that a person has just given."""
        work = partial(self._unsure.continue_answered, request_id)
        self._spawn(request_id, partial(self._retrying, request_id, work, None))

    def run_unsure_again(self, batch: BatchRecord, runnable: Runnable) -> None:
        """Run a batch's unsure rows again, after any pass that is under way."""
        notes = self.notes.setdefault(batch.batch_id, BatchNotes())
        earlier = self._latest.get(batch.batch_id)

        def warn(text: str) -> None:
            notes.warnings += [] if text in notes.warnings else [text]

        async def run_rows() -> None:
            if earlier:  # Cancelling this pass then cancels that one too.
                await asyncio.gather(earlier, return_exceptions=True)
            async with aclosing(self._unsure.run_again(batch, runnable, warn)) as ended:
                async for _ in ended:
                    await asyncio.sleep(0)

        self._spawn(batch.batch_id, partial(self._retrying, batch.batch_id, run_rows, None))

    async def cancel_batch(self, batch_id: str, seen: int | None = None) -> None:
        """Cancel a batch, and return once the journal has that. Calls may come back later."""
        self._batches.begin_cancel(batch_id, seen)

        async def cancel_rows() -> None:
            async with aclosing(self._batches.cancel(batch_id)) as runs:
                await anext(runs, None)
            # It would go on to yield each row that never began, with a sync for each.
            left = RunFilter(statuses=["running", "interrupted"], batch_id=batch_id)
            while found := self._engine.journal.runs.search(left, RUNS_AT_ONCE).items:
                await asyncio.gather(*(self._engine.settled(run.run_id) for run in found))

        self.notes.pop(batch_id, None)
        task = self._replace(batch_id, cancel_rows)
        if (await asyncio.wait([task], timeout=POLL_SECONDS))[0] and not task.cancelled():
            task.result()

    def resume_all(self) -> None:
        """Resume whatever was running when its process stopped."""

        async def find_all() -> None:
            journal = self._engine.journal
            if workers := self._engine.cluster:
                workers.send()
            leased = (
                []
                if workers
                else await self._resume_interrupted(journal.runs.unfinished({"running"}))
            )
            for batch in journal.batches.with_unstarted_rows():
                if not self.has(batch.batch_id):
                    self.run_batch(BatchPass(batch, only_unstarted=True))
            for _ in range(_LOOKS_AT_LEASES if journal.is_shared else 0):
                await asyncio.sleep(_RETRY_SECONDS)
                leased = await self._resume_interrupted(leased)

        self._spawn("", partial(self._retrying, "resuming", find_all, None))

    def repeat(self, job: Callable[[], object]) -> None:
        """Do a short job every few seconds until the server closes."""

        async def again_and_again() -> None:
            while True:
                with suppress(LatticeError):  # Whatever needs the journal or the file reports it.
                    job()
                await asyncio.sleep(_RETRY_SECONDS)

        self._spawn(job.__name__, again_and_again)

    def take_over_woken(self) -> None:
        """Try once each run that another process woke, but whose tools were not set up there.

        A command that gives an answer or a signal, or fires a timer, often lacks the secrets.
        """
        runs = self._engine.journal.runs
        running = [] if self._engine.cluster else runs.unfinished({"running"})
        self._left_stopped.intersection_update(running)
        for run_id in running:
            if run_id in self._left_stopped or self.has(run_id) or runs.is_owned(run_id):
                continue
            self._left_stopped.add(run_id)
            if not (run := runs.get(run_id)) or (run.outcome or {}).get("code") != NOT_SET_UP:
                continue
            if RunSettled("waiting") in map(decode, runs.events(run_id)):
                self.resume_in_turn(run)

    async def wait(self, target: str, seconds: float, is_going: Callable[[], bool]) -> None:
        """Wait until the run or batch stops, the time is up, or the server is closing."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self.closing.is_set():
            if not is_going():
                return
            if task := self._latest.get(target):
                await asyncio.wait([task], timeout=min(left, POLL_SECONDS))
            else:
                await asyncio.sleep(min(left, POLL_SECONDS))

    async def aclose(self) -> None:
        self.closing.set()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _resume_interrupted(self, run_ids: list[str]) -> list[str]:
        """Resume the interrupted runs, and return those that another process owns."""
        journal, others = self._engine.journal, []
        for number, run_id in enumerate(run_ids, 1):
            if is_live(journal, run_id):
                others += [] if self.has(run_id) else [run_id]
            elif run := journal.runs.get(run_id):
                self.resume_in_turn(run)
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

    async def _retrying(
        self, target: str, work: Callable[[], Awaitable[object]], lane: str | None
    ) -> None:
        """Do the work in its lane, retrying while the journal is away. Other errors end it."""
        async with nullcontext() if lane is None else self._lanes[lane]:
            while not self.closing.is_set():
                try:
                    await work()
                    return
                except JournalError as error:
                    self._complain(target, error)
                    await asyncio.sleep(_RETRY_SECONDS)
                except LatticeError as error:
                    self._complain(target, error)
                    self._left_stopped.add(target)
                    if target in self.notes:
                        self.notes[target].error = error
                    return

    def _complain(self, target: str, error: LatticeError) -> None:
        if self._complaint != str(error):  # A thousand runs may stop for one cause.
            self._complaint = str(error)
            log.warning("warning: %s has stopped: %s", target, error)
