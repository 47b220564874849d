"""Starts runs and carries them on: in this process, or through a cluster's workers."""

import asyncio
import os
import secrets
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Unpack

from lattice.contracts import events
from lattice.contracts.codec import outcome_json
from lattice.contracts.effects import Address
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import FINISHED, RunRecord
from lattice.lir.errors import ConfigError, JournalError, LatticeError, UsageError
from lattice.lir.values import Json
from lattice.runtime.driving import leases, timers
from lattice.runtime.driving.driver import POLL_SECONDS, Driver, status_of
from lattice.runtime.driving.log import RunLog
from lattice.runtime.driving.parking import ParkedDrivers
from lattice.runtime.driving.probing import Probes, has_crashed
from lattice.runtime.driving.resources import Options, Resources, has_all_it_needs
from lattice.runtime.reading.history import History
from lattice.runtime.setup.bindings import Provided
from lattice.runtime.setup.checking import Runnable

_POLLS_A_TAKE_OVER = 5
_WOKEN_AT_ONCE = 256
_MISSING_PARTS = ("missing_tool", "missing_model", "missing_type")

Amend = Callable[[RunLog, History], bool]
"""Changes a run just after it is claimed, and says whether it should go on."""


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(8)}"


class Engine(Resources):
    """Claims runs, drives each in a task of its own or hands it to workers, and fires timers.

    Only `lattice.service` and the actions below it hold one.
    """

    def __init__(
        self,
        provided: Provided,
        config: str | os.PathLike[str] | None = None,
        journal: str | os.PathLike[str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(provided, config, journal, **options)
        self._driving: dict[str, tuple[Driver, asyncio.Task[None]]] = {}
        self._parked = ParkedDrivers()
        self._late: set[asyncio.Task[None]] = set()
        self._unreleased: set[str] = set()
        """Runs that the journal may have failed to let go of, as when its disk is full."""
        self._woken: set[str] = set()
        """Runs that timers have set going, and that may still be driven here."""
        self.on_wake: Callable[[str], None] | None = None
        """Told of each run that a timer or a signal has woken, for a server to see it through."""
        self._holds: Counter[str] = Counter()
        self._watched: Counter[Hashable] = Counter()
        self._clock: asyncio.Task[None] | None = None
        self._is_closed = False

    def start_clock(self, *, takes_over: bool = False) -> None:
        """From now on, fire the timers of waits and questions as they fall due.

        With `takes_over`, also carry on runs that stopped elsewhere for want of what is here.
        """
        self._is_closed = False
        self._clock = asyncio.create_task(self._keep_time(takes_over))

    async def aclose(self) -> None:
        self._is_closed = True
        if self._clock is not None:
            self._clock.cancel()
        try:
            for run_id in self._driving:
                self.interrupt(run_id)
            self.tokens.release()
            await self.idle()
        finally:
            await super().aclose()

    def close_journal(self) -> None:
        self._parked = ParkedDrivers()  # They write to the journal that is being closed.
        super().close_journal()

    def add(
        self,
        runnable: Runnable,
        run: RunRecord,
        refusal: Outcome | None = None,
        inherited: Mapping[str, events.StepEnded] | None = None,
    ) -> RunLog:
        """Store a new run, for `drive`. With a refusal, it has ended already.

        `inherited` holds the endings of steps that it is not to run.
        """
        self._require_open()
        log, workers = self._log_of(run), self.workers_for(runnable)
        with self.journal.transaction():
            self.keep(runnable.program)
            bindings = runnable.bindings
            log.trace = self.telemetry.run_entered(run, trace=None, is_resumed=False)
            started = events.RunStarted(
                has_python_models=bindings.has_models_from_python or runnable.lacks_models,
                trace=log.trace,
                model_classes=bindings.set_among(runnable.model_classes()) if workers else (),
                in_python=bool(self.cluster and not workers),
            )
            log.add("", started)
            for step, ending in (inherited or {}).items():
                log.add(step, ending)
            log.store_new_run()
            if refusal is not None:
                with log.committing():
                    run.status, run.outcome = status_of(refusal), outcome_json(refusal)
                    log.settle()
                    log.release_on_commit()
            elif workers:
                workers.outbox.put(run.run_id)
                self.journal.runs.release(run.run_id)
        return log

    def drive(self, runnable: Runnable, log: RunLog, history: History) -> None:
        """Start driving, in the background, a run that `add` has stored."""
        if workers := self.workers_for(runnable):
            self.telemetry.run_left(log.run.run_id)
            workers.send()
        else:
            self._drive_here(self._new_driver(runnable, log, history))

    def set_aside(self, log: RunLog) -> None:
        """Let go of a run that `add` has stored, so that any process may take it up."""
        with log.committing():
            log.release_on_commit()
        self.telemetry.run_left(log.run.run_id)

    def take_up(self, run_id: str, amend: Amend | None = None) -> bool:
        """Resume a run in the background. Return False if it is already being driven."""
        if run_id in self._driving:
            self._driving[run_id][0].nudge()
            return False
        self._require_open()
        run = self.record(run_id) if self.cluster else None
        if not (workers := run and self._workers_for_stored(run)):
            return self.take_up_here(run_id, amend)
        workers.send()  # An answer has put its run in the outbox, and so will an amendment.
        if amend is None:
            return not self.journal.runs.is_owned(run_id)

        def hand_over(log: RunLog, history: History) -> bool:
            if amend(log, history):
                with log.committing():
                    log.run.status, log.run.outcome = "running", None
                    workers.outbox.put(run_id)
            return False

        return self.take_up_here(run_id, hand_over)

    def take_up_here(self, run_id: str, amend: Amend | None = None, *, force: bool = False) -> bool:
        """Claim a run that this process is not driving. With `force`, even from a live owner."""
        lost_its_owner = not self.journal.runs.is_released(run_id)
        self._unreleased.add(run_id)  # The claim may be made, and the word of it lost.
        if not self.journal.runs.claim(run_id, force=force):
            self._unreleased.remove(run_id)
            return False
        try:
            run = self.record(run_id)
            if run is not None and (amend or run.status not in FINISHED):
                self._resume(run, amend, lost_its_owner)
        finally:
            self.release_leftovers()
        return True

    def record(self, run_id: str) -> RunRecord | None:
        """Return a run as it is stored now. Its input may be a driver's, so never change that."""
        driver, _ = self._driving.get(run_id, (None, None))
        earlier = driver.log.run if driver else self._parked.record(run_id)
        return self.journal.runs.get(run_id, earlier)

    def is_driving(self, run_id: str) -> bool:
        return run_id in self._driving

    def interrupt(self, run_id: str) -> None:
        """Let go of a run that is driven here, once its calls that change things are back."""
        if run_id in self._driving:
            self._driving[run_id][0].interrupt()

    async def driven(self, run_id: str) -> None:
        """Wait until this process lets go of the run, and raise what stopped its driver."""
        if run_id in self._driving:
            await asyncio.shield(self._driving[run_id][1])

    async def settled(self, run_id: str, *, syncs: bool = True) -> RunRecord:
        """Return the run once it has ended or must wait, whichever process takes it there.

        Without `syncs`, the caller must sync the journal before it reports the run's status.
        """
        while True:
            log = self._driving[run_id][0].log if run_id in self._driving else None
            await self.driven(run_id)
            run = self.journal.runs.get(run_id, log.run) if log else self.record(run_id)
            assert run is not None
            if self._is_closed:
                return run
            if run.status != "running":
                if syncs and not (log and log.durable == run.version):
                    await self.recorder.sync()
                return run
            if workers := self._workers_for_stored(run):
                await workers.wait_for_run(run_id)
            elif not self.take_up(run_id):
                await asyncio.sleep(POLL_SECONDS / 4)

    async def idle(self) -> None:
        while self._driving or self._late:
            await asyncio.wait([*self._late, *(task for _, task in self._driving.values())])

    def fire_timers(self, now: float | None = None) -> bool:
        """Fire the earliest timers that are due, and resume their runs. Say whether any was.

        If very many fall due together, the rest stay in the journal until these runs have stopped.
        """
        if not self._has_journal():
            return False
        self._woken.intersection_update(self._driving)
        room = _WOKEN_AT_ONCE - len(self._woken)
        overdue = self.journal.requests.overdue(now or time.time(), room)
        for request in overdue:
            timers.fire(self.journal, request)
        for run_id in dict.fromkeys(request.run_id for request in overdue):
            self.wake(run_id)
            self._woken.add(run_id)
        return bool(overdue)

    def wake(self, run_id: str) -> None:
        """Resume a run that has a new result in its mailbox, if it can go on here."""
        with suppress(LatticeError):  # Its tools are elsewhere; `resume` there finishes it.
            self.take_up(run_id)
        if self.on_wake and not self.cluster:
            self.on_wake(run_id)

    def release_leftovers(self) -> None:
        for run_id in self._unreleased.difference(self._driving):
            self.journal.runs.release(run_id)
            self._unreleased.remove(run_id)

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("this Runtime is closed", fix="use it inside its `async with`")

    def _log_of(self, run: RunRecord, next_seq: int = 0) -> RunLog:
        self._has_written_runs = True
        kind = leases.LeasedLog if self.journal.is_shared else RunLog
        return kind(self.recorder, run, next_seq)

    def _new_driver(
        self, runnable: Runnable, log: RunLog, history: History, is_suspect: bool = False
    ) -> Driver:
        return Driver(
            runnable,
            log,
            history,
            self.ledger,
            self._holds,
            partial(self._take_late_result, log.run.run_id),
            self.wake,
            self.telemetry,
            Probes(self._watched, history if is_suspect else None),
            dry_run=self.is_dry_run,
        )

    def _drive_here(self, driver: Driver) -> None:
        log, run_id, has_left = driver.log, driver.log.run.run_id, False

        def leave() -> None:
            nonlocal has_left
            has_left = True
            del self._driving[run_id]
            self.tokens.run_stopped(run_id)
            self.telemetry.run_left(run_id)

        def on_release() -> None:
            leave()  # At once, since the run may be taken up again before its task has ended.
            self._parked.put(driver)

        async def drive() -> None:
            try:
                await driver.drive(on_release)
            except Exception as error:
                self._unreleased.add(run_id)
                if isinstance(log, leases.LeasedLog):
                    await self._salvage(log, error)
                raise
            finally:
                if not has_left:
                    leave()

        task = asyncio.create_task(drive())
        # Nobody may be waiting. The run is then left interrupted, and `resume` gives the error.
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        self._driving[run_id] = (driver, task)

    async def _salvage(self, log: leases.LeasedLog, error: Exception) -> None:
        run_id = log.run.run_id
        if isinstance(error, JournalError):
            self.tell(f"{run_id} is held up: {error.message}")
        for doubt, value in (await log.salvage()).items():
            self._post_late_result(run_id, doubt, value)
        with suppress(JournalError):
            self.journal.runs.release(run_id)

    async def _keep_time(self, takes_over: bool) -> None:
        for poll in count(1):
            with suppress(LatticeError):  # The next command that needs the journal reports it.
                self.release_leftovers()
                self.fire_timers()
                if takes_over and poll % _POLLS_A_TAKE_OVER == 0 and self._has_journal():
                    self._take_over()
            await asyncio.sleep(POLL_SECONDS)

    def _take_over(self) -> None:
        if self.cluster and not self._has_python_parts():
            return
        for run_id in set(self.journal.runs.unfinished({"running"})).difference(self._driving):
            run = self.journal.runs.get(run_id)
            if run and (run.outcome or {}).get("code") in _MISSING_PARTS:
                with suppress(ConfigError):
                    if has_all_it_needs(self.runnable_for(run)):
                        self.take_up(run_id)

    def _resume(self, run: RunRecord, amend: Amend | None, lost_its_owner: bool) -> None:
        parked, must_cancel = self._parked.take(run), self.journal.runs.must_cancel(run.run_id)
        if parked and not (amend or lost_its_owner or must_cancel) and self._is_current(parked):
            self._enter(parked.log)
            parked.nudge()
            self._drive_here(parked)
            return
        history = History(self.journal.runs.events(run.run_id))
        # A cluster does not wait for a second death, which would take other runs with it.
        may_kill = lost_its_owner and (history.is_stalled or self.cluster is not None)
        log = self._log_of(run, history.next_seq)
        log.trace = history.trace
        if amend is None or amend(log, history):
            runnable = (
                self.without_tools(run.program) if must_cancel else self._runnable_or_explain(log)
            )
            was_only_queued = self.cluster and not (amend or run.outcome or history.next_seq > 1)
            if resumed := self._enter(log, is_recorded=not was_only_queued):
                history.apply(resumed)
            is_suspect = may_kill or has_crashed(history)
            self._drive_here(self._new_driver(runnable, log, history, is_suspect))

    def _is_current(self, driver: Driver) -> bool:
        """Tell whether a driver has the program, and so the tools, that a new one would get."""
        run = driver.log.run
        return driver.runnable.program is self.stored(run.program, run.config).program

    def _enter(self, log: RunLog, *, is_recorded: bool = True) -> events.Event | None:
        """Mark a claimed run as running again, and return the event that records it."""
        log.run.status, log.run.outcome = "running", None
        self.telemetry.run_entered(log.run, trace=log.trace, is_resumed=True)
        if not is_recorded:
            return None
        resumed = log.add("", events.RunResumed(bool(self.cluster and self._has_python_parts())))
        log.commit()
        return resumed

    def _runnable_or_explain(self, log: RunLog) -> Runnable:
        try:
            return self.runnable_for(log.run)
        except ConfigError as error:
            if log.run.status == "running":  # A file's error is left out: it may quote a secret.
                problem = f"its configuration cannot be loaded: {log.run.config}"
                is_ours = error.code == "missing_model"
                log.explain_interruption(error.code, error.message if is_ours else problem)
                log.commit()
            raise

    def _take_late_result(self, run_id: str, doubt: Address, value: Json) -> None:
        if not self._is_closed:
            self._post_late_result(run_id, doubt, value)

    def _post_late_result(self, run_id: str, doubt: Address, value: Json) -> None:
        async def post() -> None:
            with suppress(LatticeError):  # A person got there first, or the result is not valid.
                await leases.post_late_result(self.journal, run_id, doubt, value)
                self.take_up(run_id)

        self._late.add(task := asyncio.create_task(post()))
        task.add_done_callback(self._late.discard)
