"""Owns a journal, the configurations in use, and the runs that this process is driving."""

import asyncio
import os
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from weakref import WeakKeyDictionary

from lattice.compiler import Workflow
from lattice.contracts import events
from lattice.contracts.codec import fields_json
from lattice.contracts.effects import Address, Returned
from lattice.contracts.events import Event
from lattice.contracts.journal import FINISHED, Journal, RunRecord
from lattice.contracts.outcomes import Outcome
from lattice.journal.sqlite import SqliteJournal
from lattice.lir.diagnostics import Report
from lattice.lir.errors import ConfigError, LatticeError, UsageError
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.runtime import mailbox
from lattice.runtime.bindings import Bindings, Provided
from lattice.runtime.checking import Checked, Runnable, check
from lattice.runtime.config import find_config
from lattice.runtime.driver import POLL_SECONDS, Driver, status_of
from lattice.runtime.history import History
from lattice.runtime.log import Recorder, RunLog
from lattice.runtime.stores import IN_MEMORY, Stores, journal_path
from lattice.runtime.streaming import TokenHub
from lattice.telemetry import start_telemetry

_POLLS_A_TAKE_OVER = 5

Amend = Callable[[RunLog, History], bool]
"""Changes a run just after it is claimed, and says whether it should go on."""


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(8)}"


class Engine:
    def __init__(
        self,
        provided: Provided,
        config: str | os.PathLike[str] | None = None,
        journal: str | os.PathLike[str] | None = None,
        *,
        dry_run: bool = False,
    ) -> None:
        self.tokens = TokenHub()
        self.listeners: list[Callable[[Event], None]] = [self.tokens.observe]
        self.telemetry = start_telemetry()
        if self.telemetry.is_on:
            self.listeners.append(self.telemetry.observe)
        self._provided = provided
        self._config = None if config is None else Path(config).resolve()
        self._journal_path = journal_path(IN_MEMORY if dry_run else journal)
        self._dry_run = dry_run
        self.stores = Stores(lambda: self.journal)
        if dry_run:
            self.stores.only_read(journal_path(journal))
        self._bindings: dict[Path | None, Bindings] = {}
        self._checked: WeakKeyDictionary[Workflow, tuple[int, Checked]] = WeakKeyDictionary()
        self._proofs: dict[object, Report] = {}
        self._runnables: dict[tuple[str, str | None], Runnable] = {}
        self._unequipped: dict[str, Runnable] = {}
        self._driving: dict[str, tuple[Driver, asyncio.Task[None]]] = {}
        self._unreleased: set[str] = set()
        """Runs that the journal may have failed to let go of, as when its disk is full."""
        self._holds: Counter[str] = Counter()
        self._clock: asyncio.Task[None] | None = None
        self._is_closed = False

    def start_clock(self, *, takes_over: bool = False) -> None:
        """From now on, fire the time-outs of requests as they fall due.

        With `takes_over`, also carry on runs that stopped elsewhere for want of what is here.
        """
        self._is_closed = False
        self._clock = asyncio.create_task(self._keep_time(takes_over))

    async def aclose(self) -> None:
        self._is_closed = True
        if self._clock is not None:
            self._clock.cancel()
        try:
            for driver, _task in self._driving.values():
                driver.interrupt()
            self.tokens.release()
            await self.idle()
        finally:
            self.tokens.close()
            for bindings in self._bindings.values():
                await bindings.tools.aclose()
            await self._provided.aclose()
            await self.stores.aclose()
            if recorder := vars(self).pop("recorder", None):
                recorder.journal.close()
            await self.telemetry.flush()

    @cached_property
    def recorder(self) -> Recorder:
        """Opened on first use, so that checking a workflow leaves no journal behind."""
        return Recorder(SqliteJournal(self._journal_path), self.listeners, self.tokens)

    @property
    def journal(self) -> Journal:
        return self.recorder.journal

    def check(self, workflow: Workflow) -> Checked:
        if not isinstance(workflow, Workflow):
            problem = f"a Workflow is wanted, not a {type(workflow).__name__}"
            raise UsageError(problem, fix="read a file with Workflow.load(path)")
        revision, checked = self._checked.get(workflow, (None, None))
        if checked is None or revision != workflow.revision:
            bindings = self._bound(self._config or find_config(workflow.path))
            began, checked = time.time(), check(workflow, bindings, self._proofs)
            program = checked.linked.program.hash if checked.linked else None
            self.telemetry.verified(workflow.name, program, checked.report, began)
            self._checked[workflow] = (workflow.revision, checked)
            if linked := checked.linked:
                self._runnables[linked.program.hash, linked.config] = linked
        return checked

    @property
    def bindings(self) -> Bindings:
        """What names mean in a workflow that has no file."""
        return self._bound(self._config or find_config(None))

    def stored(self, program: str, config: str | None) -> Runnable:
        """The program that a run began with, whatever has become of its file."""
        if (program, config) not in self._runnables:
            bindings = self._bound(self._config or (Path(config) if config else None))
            loaded = self.program(program)
            self._runnables[program, config] = Runnable(loaded, bindings, bindings.tools)
        return self._runnables[program, config]

    def unequipped(self, program: str) -> Runnable:
        """For a cancel, which calls nothing and so needs no set-up."""
        if program not in self._unequipped:
            self._unequipped[program] = Runnable(self.program(program), self._bound(None), {})
        return self._unequipped[program]

    def runnable_for(self, run: RunRecord) -> Runnable:
        runnable = self.stored(run.program, run.config)
        began = next(self.journal.runs.events(run.run_id)).data
        is_equipped = runnable.bindings.has_models_from_python or self._config is not None
        return replace(runnable, lacks_models="python_models" in began and not is_equipped)

    def program(self, digest: str) -> Program:
        return Program.model_validate(self.journal.get_program(digest))

    def keep(self, program: Program) -> None:
        if not self.journal.has_program(program.hash):
            self.journal.put_program(program.hash, program.model_dump(mode="json"))

    def add(self, runnable: Runnable, run: RunRecord, refusal: Outcome | None = None) -> RunLog:
        """Store a new run, owned by this engine. With a refusal, it has ended already."""
        self._require_open()
        log = RunLog(self.recorder, run)
        with log.committing():
            self.keep(runnable.program)
            self.journal.runs.add(run)
            from_python = runnable.bindings.has_models_from_python or runnable.lacks_models
            trace = self.telemetry.run_entered(run, trace=None, is_resumed=False)
            began = {"python_models": from_python, "trace": trace}
            log.add(events.RUN_STARTED, "", {name: each for name, each in began.items() if each})
            if refusal is not None:
                run.status, run.outcome = status_of(refusal), fields_json(refusal)
                log.add(events.RUN_STATUS, "", {"status": run.status})
                log.release_on_commit()
        return log

    def drive(self, runnable: Runnable, log: RunLog, history: History) -> None:
        run_id = log.run.run_id
        late = partial(self._take_late_result, run_id)
        driver = Driver(
            runnable, log, history, self._holds, late, self.telemetry, dry_run=self._dry_run
        )

        async def drive() -> None:
            try:
                await driver.drive()
            except Exception:
                self._unreleased.add(run_id)
                raise
            finally:
                del self._driving[run_id]
                self.tokens.run_stopped(run_id)
                self.telemetry.run_left(run_id)

        task = asyncio.create_task(drive())
        # Nobody may be waiting. The run is then left interrupted, and `resume` gives the error.
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        self._driving[run_id] = (driver, task)

    def take_up(self, run_id: str, amend: Amend | None = None) -> bool:
        """Carry on with a run in the background. False if it is already being driven."""
        if run_id in self._driving:
            self._driving[run_id][0].nudge()
            return False
        self._require_open()
        if not self.journal.runs.claim(run_id):
            return False
        try:
            run = self.journal.runs.get(run_id)
            if run is not None and (amend or run.status not in FINISHED):
                self._resume(run, amend)
        finally:
            self._unreleased.add(run_id)
            self._release()
        return True

    def is_driving(self, run_id: str) -> bool:
        return run_id in self._driving

    async def settled(self, run_id: str) -> RunRecord:
        """The run once it has ended or must wait, whichever process takes it there."""
        while True:
            if run_id in self._driving:
                await asyncio.shield(self._driving[run_id][1])
            run = self.journal.runs.get(run_id)
            assert run is not None
            if self._is_closed:
                return run
            if run.status != "running":
                await self.recorder.sync()
                return run
            if not self.take_up(run_id):
                await asyncio.sleep(POLL_SECONDS / 4)

    async def idle(self) -> None:
        while self._driving:
            await asyncio.wait([task for _, task in self._driving.values()])

    def fire_time_outs(self) -> None:
        if not self._has_journal():
            return
        overdue = self.journal.requests.overdue(time.time())
        for request in overdue:
            mailbox.time_out(self.journal, request)
        for run_id in dict.fromkeys(request.run_id for request in overdue):
            with suppress(LatticeError):  # Its tools are elsewhere; `resume` there finishes it.
                self.take_up(run_id)

    def _has_journal(self) -> bool:
        return "recorder" in vars(self) or bool(self._journal_path and self._journal_path.exists())

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("this Runtime is closed", fix="use it inside its `async with`")

    async def _keep_time(self, takes_over: bool) -> None:
        for poll in count(1):
            with suppress(LatticeError):  # The next command that needs the journal reports it.
                self._release()
                self.fire_time_outs()
                if takes_over and poll % _POLLS_A_TAKE_OVER == 0 and self._has_journal():
                    self._take_over()
            await asyncio.sleep(POLL_SECONDS)

    def _release(self) -> None:
        for run_id in self._unreleased.difference(self._driving):
            self.journal.runs.release(run_id)
        self._unreleased.clear()

    def _take_over(self) -> None:
        for run_id in set(self.journal.runs.unfinished({"running"})).difference(self._driving):
            run = self.journal.runs.get(run_id)
            if run and (run.outcome or {}).get("code") in ("missing_tool", "missing_model"):
                with suppress(ConfigError):
                    if _has_all_it_needs(self.runnable_for(run)):
                        self.take_up(run_id)

    def _resume(self, run: RunRecord, amend: Amend | None) -> None:
        history = History(self.journal.runs.events(run.run_id))
        log = RunLog(self.recorder, run, history.next_seq)
        if amend is None or amend(log, history):
            if self.journal.runs.must_cancel(run.run_id):
                runnable = self.unequipped(run.program)
            else:
                runnable = self._runnable_or_explain(log)
            run.status, run.outcome = "running", None
            self.telemetry.run_entered(run, trace=history.trace, is_resumed=True)
            history.apply(log.add(events.RUN_RESUMED, "", {}))
            log.commit()
            self.drive(runnable, log, history)

    def _runnable_or_explain(self, log: RunLog) -> Runnable:
        try:
            return self.runnable_for(log.run)
        except ConfigError as error:
            if log.run.status == "running":  # Its message is left out: it may quote a secret.
                problem = f"its configuration cannot be loaded: {log.run.config}"
                log.explain_interruption(error.code, problem)
                log.commit()
            raise

    def _take_late_result(self, run_id: str, doubt: Address, value: Json) -> None:
        if self._is_closed:
            return
        with suppress(LatticeError):  # A person got there first, or the result is not valid.
            request = mailbox.find_request(self.journal, mailbox.request_id_of(run_id, doubt))
            mailbox.post(self.journal, request, Returned(value), "the tool, late")
            self.take_up(run_id)

    def _bound(self, config: Path | None) -> Bindings:
        if config not in self._bindings:
            self._bindings[config] = Bindings(config, self._provided, self.stores)
        return self._bindings[config]


def _has_all_it_needs(runnable: Runnable) -> bool:
    program = runnable.program
    has_tools = all(name in runnable.tools for name in program.tools)
    has_agents = program.agents.keys() <= runnable.bindings.agents.keys()
    return has_tools and has_agents and not (runnable.lacks_models and runnable.model_classes())
