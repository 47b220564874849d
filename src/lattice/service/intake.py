"""One trigger's intake: starts each arrival once, holds those that cannot start, and retries."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from lattice.compiler import Workflow
from lattice.contracts.arrivals import HELD, ArrivalRecord, ArrivalState, Payload, stored_key
from lattice.contracts.sources import Arrival
from lattice.lir.advice import spell_options
from lattice.lir.errors import FileError, JournalError, LatticeError
from lattice.lir.values import Json
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup.checking import Runnable
from lattice.runtime.setup.trigger_setup import TriggerSettings
from lattice.service.arrivals import Arrivals, caps_of, read_row
from lattice.service.background import POLL_SECONDS, RUNS_AT_ONCE, Background
from lattice.service.batches import BatchPass
from lattice.service.replies import settle_reply
from lattice.triggers.scanning import changed_at
from lattice.util.threads import in_thread

log = logging.getLogger("lattice.serve")

_T = TypeVar("_T")

_CHECK_HOLDS_SECONDS = 1
"""A crowd of arrivals shares one check of the workflow for this long."""
_BETWEEN_REFUSALS_SECONDS = 1
"""So that strangers' requests cannot flood the log or the journal."""
_RETRIED_TOGETHER = 100
_LONGEST_LABEL, _LONGEST_NOTE, _MOST_WARNINGS = 300, 4000, 5


class Threads(Protocol):
    """A server's threads, which keep slow work off the event loop."""

    def in_checker(self, job: Callable[[], _T]) -> Awaitable[_T]:
        """Do a job in the one thread that may check workflows."""

    def with_arrivals(self, job: Callable[[Arrivals], _T]) -> Awaitable[_T]:
        """Do a job in a thread that has a journal connection of its own."""


def checked_workflow(engine: Engine, settings: TriggerSettings, config: Path) -> Runnable:
    """Load and prove a trigger's workflow as it now is. Raise if it cannot run."""
    runnable = engine.check(Workflow.load(config.parent / settings.workflow)).runnable()
    caps_of(settings).require_prices(runnable)
    return runnable


def explain(engine: Engine, error: Exception) -> str:
    """Word an error for a trigger's owner: with no secret, and with options as its settings."""
    if isinstance(error, LatticeError):
        message, fix = (
            spell_options(text, lambda name: f"`{name.replace('-', '_')}`")
            for text in (error.message, error.fix)
        )
        text = str(LatticeError(message, fix=fix, where=error.where))
    elif isinstance(error, OSError):
        text = f"{error.strerror or error}\n  fix: check the disk, and the temporary folder"
    else:
        log.error("A bug in Lattice stopped a trigger", exc_info=error)
        text = "a bug in Lattice stopped it\n  fix: see the server's log"
    if folder := engine.bindings.folder:
        text = text.replace(f"{folder}/", "")
    return engine.bindings.without_secrets(text)[:_LONGEST_NOTE]


class TriggerIntake:
    """Implements `Intake` for one trigger, and keeps the record of its failures."""

    def __init__(
        self,
        name: str,
        settings: TriggerSettings,
        config: Path,
        engine: Engine,
        background: Background,
        threads: Threads,
    ) -> None:
        self.name = name
        self.unsaved: tuple[str, float] | None = None
        """A failure that the journal could not store, as when its disk is full, and its start."""
        self._settings, self._config = settings, config
        self._engine, self._background, self._threads = engine, background, threads
        self._arrivals = Arrivals(engine)
        self._checked: Runnable | LatticeError | None = None
        self._checked_at = 0.0
        self._retried_with = ""
        """The program with which the unreadable arrivals were last tried."""
        self._under_way: set[str] = set()
        self._complaint, self._quiet_until = "", 0.0

    @property
    def cursor(self) -> Json:
        return self._engine.journal.triggers.state(self.name).cursor

    def advance(self, cursor: Json) -> None:
        self._engine.journal.triggers.advance(self.name, cursor)

    def find(self, key: str) -> ArrivalRecord | None:
        return self._engine.journal.triggers.arrival(self.name, stored_key(key))

    async def take(self, arrival: Arrival, payload: Payload) -> ArrivalRecord:
        return await self._in_turn(partial(self.take_now, arrival, payload))

    async def take_now(self, arrival: Arrival, payload: Payload) -> ArrivalRecord:
        """Take an arrival however many runs are under way, since its sender waits for a reply."""
        earlier = self.find(arrival.key)
        if earlier is None:
            return await self._start(self._new(arrival, "waiting"), payload)
        if earlier.state in HELD:
            is_kept = self._engine.journal.triggers.payload(self.name, earlier.key) is not None
            return earlier if is_kept else await self._start(earlier, payload)
        self._drive_if_stranded(earlier)
        return earlier

    async def skip(self, arrival: Arrival, reason: str) -> ArrivalRecord:
        return self._arrivals.record(self._new(arrival, "skipped", reason))

    def has_run(self, run_id: str) -> bool:
        return self._engine.journal.runs.get(run_id) is not None

    async def refuse(self, arrival: Arrival, error: LatticeError) -> ArrivalRecord:
        return self._hold(self._new(arrival, "unreadable"), None, error)

    def marks(self) -> dict[str, str]:
        return self._engine.journal.triggers.marks(self.name)

    def mark(self, mark: str, arrival: ArrivalRecord) -> None:
        self._engine.journal.triggers.mark(self.name, mark, arrival.key)

    def unmark(self, marks: Collection[str]) -> None:
        self._engine.journal.triggers.unmark(self.name, marks)

    def workflow_changed_at(self) -> int | None:
        return changed_at(str(self._config.parent / self._settings.workflow))

    async def retry(self) -> bool:
        """Start the held arrivals that may now work, and say whether any still waits.

        Raise if the workflow cannot run.
        """
        self._checked, any_waits = None, False
        store, program = self._engine.journal.triggers, (await self._runnable()).program.hash
        page = store.held(self.name, _RETRIED_TOGETHER)
        while page:
            for each in page:
                is_worth_it = each.state == "waiting" or program != self._retried_with
                if is_worth_it and (payload := store.payload(self.name, each.key)):
                    arrival = await self._in_turn(partial(self._start, each, payload))
                    any_waits |= arrival.state == "waiting"
            await asyncio.sleep(0)
            page = store.held(self.name, _RETRIED_TOGETHER, page[-1])
        self._retried_with = program
        return any_waits

    def fail(self, problem: str, *, counts: bool = True) -> None:
        """Log a problem, and store it as the last error. It never raises."""
        if not counts:
            if time.monotonic() < self._quiet_until:
                return
            self._quiet_until = time.monotonic() + _BETWEEN_REFUSALS_SECONDS
        if problem != self._complaint:
            self._complaint = problem
            log.warning("warning: trigger %s: %s", self.name, problem)
        since = self.unsaved[1] if self.unsaved else time.time()
        self.unsaved = (problem, since) if counts else self.unsaved
        with suppress(JournalError):
            self._engine.journal.triggers.fail(self.name, problem, time.time(), counts=counts)
            self.unsaved = None

    def recover(self) -> None:
        """Note that all is well, unless an arrival is still held."""
        store = self._engine.journal.triggers
        if self.unsaved:
            store.fail(self.name, *self.unsaved)
            self.unsaved = None
        if (state := store.state(self.name)).failures and not state.held:
            store.recover(self.name)
            self._complaint = ""

    async def _start(self, arrival: ArrivalRecord, payload: Payload) -> ArrivalRecord:
        try:
            runnable = await self._runnable()
        except LatticeError as error:
            waiting = replace(arrival, state="waiting", note="its workflow cannot run")
            waiting = self._arrivals.record(waiting, payload)
            self.fail(explain(self._engine, error))
            return waiting
        try:
            reply = await settle_reply(self._engine, arrival, payload)
            return reply or await self._admit(arrival, payload, runnable)
        except (JournalError, OSError):  # It is not the arrival's fault, and the source keeps it.
            raise
        except Exception as error:
            return self._hold(arrival, payload, error)

    async def _admit(
        self, arrival: ArrivalRecord, payload: Payload, runnable: Runnable
    ) -> ArrivalRecord:
        settings, row = self._settings, None
        if arrival.batch_id is None:
            row, warnings = await in_thread(partial(read_row, payload, settings, runnable.program))
            notes = (explain(self._engine, FileError(each)) for each in warnings[:_MOST_WARNINGS])
            arrival = replace(arrival, note="\n".join(notes) or None)
        if row is not None:
            caps = caps_of(settings)
            arrival, admission = self._arrivals.admit_run(arrival, runnable, row, caps, payload)
            if admission:
                self._background.queue(admission)
            return arrival
        arrival, batch = await self._threads.with_arrivals(
            lambda arrivals: arrivals.store_batch(arrival, payload, settings, runnable)
        )
        if batch:
            self._background.run_batch(BatchPass(batch))
        return arrival

    def _hold(
        self, arrival: ArrivalRecord, payload: Payload | None, error: Exception
    ) -> ArrivalRecord:
        problem = explain(self._engine, error)
        if payload:
            problem = problem.removeprefix(f"{payload.file_name}: ")
        held = self._arrivals.record(replace(arrival, state="unreadable", note=problem), payload)
        self.fail(f"{arrival.label}: {problem}")
        return held

    def _drive_if_stranded(self, arrival: ArrivalRecord) -> None:
        """Queue a run whose commit went through although the journal's reply was lost."""
        runs = self._engine.journal.runs
        if arrival.run_id and runs.holds(arrival.run_id) and (run := runs.get(arrival.run_id)):
            self._background.resume_in_turn(run)

    async def _runnable(self) -> Runnable:
        if self._checked is None or time.monotonic() - self._checked_at > _CHECK_HOLDS_SECONDS:
            check = partial(checked_workflow, self._engine, self._settings, self._config)
            try:
                self._checked = await self._threads.in_checker(check)
            except LatticeError as error:
                self._checked = error
            self._checked_at = time.monotonic()
        if isinstance(self._checked, LatticeError):
            raise self._checked.with_traceback(None)
        return self._checked

    async def _in_turn(self, start: Callable[[], Awaitable[ArrivalRecord]]) -> ArrivalRecord:
        """Start an arrival once few enough runs are under way, so a flood stays out of memory."""
        while len(self._under_way) >= RUNS_AT_ONCE:
            self._under_way = set(filter(self._background.has, self._under_way))
            await asyncio.sleep(POLL_SECONDS if len(self._under_way) >= RUNS_AT_ONCE else 0)
        arrival = await start()
        self._under_way.update(filter(None, [arrival.run_id, arrival.batch_id]))
        return arrival

    def _new(self, arrival: Arrival, state: ArrivalState, note: str | None = None) -> ArrivalRecord:
        words = arrival.label.encode(errors="replace").decode().split()
        label = " ".join(words)[:_LONGEST_LABEL] or "(no name)"  # Only pruning empties a label.
        key = stored_key(arrival.key)
        return ArrivalRecord(self.name, key, time.time(), label, state, note=note)
