"""The triggers of lattice.toml: running them in a server, checking them, and their status."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lattice.contracts.arrivals import ArrivalRecord, TriggerState
from lattice.contracts.journal import NOT_OWNER
from lattice.contracts.sources import Source
from lattice.lir.errors import ConfigError, JournalError, LatticeError, UsageError, suggest
from lattice.lir.values import Json
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup.trigger_setup import TriggerSettings, source_of
from lattice.service.arrivals import Arrivals, require_scheduled_input
from lattice.service.background import Background
from lattice.service.intake import Threads, TriggerIntake, checked_workflow, explain
from lattice.util.threads import in_thread

_TURN_SECONDS = 2
"""How often a server asks for the lease, and looks for arrivals that another has held."""
_RETRY_SECONDS, _CHECK_SECONDS = 3, 60
"""How often the workflow is checked while something is wrong, and while nothing is."""
_SHOWN = 20


@dataclass(frozen=True)
class TriggerStatus:
    """A trigger as its owner sees it."""

    name: str
    kind: str
    workflow: str
    description: str
    health: Literal["working", "failing", "stopped"]
    """It is stopped while no server runs it."""
    state: TriggerState
    latest: list[ArrivalRecord]
    """Newest first."""
    held: list[ArrivalRecord]
    """The oldest of the arrivals that have yet to start."""

    def to_json(self) -> dict[str, Json]:
        own = ("name", "kind", "workflow", "description", "health")
        health = ("failures", "failing_since", "last_error", "last_error_at")
        return {
            **{name: getattr(self, name) for name in own},
            **{name: getattr(self.state, name) for name in health},
            "latest": [each.to_json() for each in self.latest],
            "held": [each.to_json() for each in self.held],
            "held_count": self.state.held,
        }


class Triggers:
    """Runs and reports the triggers. A fault in one is shown, and stops no other."""

    def __init__(self, engine: Engine, background: Background) -> None:
        self._engine, self._background = engine, background
        self._intakes: dict[str, TriggerIntake] = {}
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, threads: Threads) -> None:
        """Run every trigger until the service closes. Raise if one's settings cannot work."""
        for name, source in {name: self._source(name) for name in self._settings}.items():
            self._intakes[name] = intake = TriggerIntake(
                name, self._settings[name], self._config, self._engine, self._background, threads
            )
            poller = _Poller(source, intake, self._engine, self._background)
            self._tasks.append(asyncio.create_task(poller.run()))

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def descriptions(self) -> dict[str, str]:
        """Return what each trigger waits for, by its name."""
        return {name: self._source(name).describe() for name in self._settings}

    def statuses(self) -> list[TriggerStatus]:
        return [self.status(name) for name in self._settings]

    def status(self, name: str) -> TriggerStatus:
        settings, store = self._named(name), self._engine.journal.triggers
        state, intake = store.state(name), self._intakes.get(name)
        if intake and intake.unsaved:
            problem, since = intake.unsaved
            state = replace(state, failures=state.failures + 1, last_error=problem)
            state = replace(state, failing_since=state.failing_since or since, last_error_at=since)
        is_run = intake is not None or store.is_claimed(name)
        return TriggerStatus(
            name,
            settings.kind,
            settings.workflow,
            self._source(name).describe(),
            "stopped" if not is_run else "failing" if state.failures else "working",
            state,
            store.latest(name, _SHOWN),
            store.held(name, _SHOWN),
        )

    def failing(self) -> list[TriggerState]:
        """Return the triggers of lattice.toml that have failed since they last worked."""
        states = self._engine.journal.triggers.failing()
        return [each for each in states if each.name in self._settings]

    def dismiss(self, name: str, key: str) -> ArrivalRecord:
        """Give up on a held arrival. One that has started in the meantime is left as it is."""
        self._named(name)
        if (arrival := self._engine.journal.triggers.arrival(name, key)) is None:
            raise UsageError(f"`{name}` has no such arrival", code="unknown_arrival")
        dismissed = replace(arrival, state="skipped", note="it was dismissed")
        return Arrivals(self._engine).record(dismissed)

    def require_webhook(self, name: str) -> None:
        if name not in self._intakes or self._settings[name].webhook is None:
            raise UsageError("there is no such webhook", code="unknown_trigger")

    async def receive(self, name: str, headers: Mapping[str, str], body: bytes) -> ArrivalRecord:
        """Take a webhook's request, and return once it is on disk. A retry gets the same record."""
        from lattice.triggers.webhook import BAD_SIGNATURE, Webhook

        self.require_webhook(name)
        source, intake = self._source(name), self._intakes[name]
        assert isinstance(source, Webhook)
        try:
            arrival, payload = await in_thread(lambda: source.verified(headers, body))
            self._background.require_room()
            return await intake.take_now(arrival, payload)
        except (LatticeError, OSError) as error:
            # Anyone can send a bad request, so one does not make the trigger a failing one.
            is_strangers = isinstance(error, LatticeError) and error.code == BAD_SIGNATURE
            intake.fail(explain(self._engine, error), counts=not is_strangers)
            raise

    def problems(self, workflow: Path | None = None) -> Iterator[tuple[str, str, bool]]:
        """Check the triggers, or this workflow's, and connect to nothing.

        Yield a trigger's name, a problem, and whether it is an error. What may differ on the
        server's machine, such as a folder or a secret, is only a warning.
        """
        for name, settings in self._settings.items():
            path = self._config.parent / settings.workflow
            if workflow and path.exists() and path.resolve() != workflow.resolve():
                continue
            is_error = True
            try:
                source = source_of(name, settings, self._config)
                runnable = checked_workflow(self._engine, settings, self._config)
                if settings.cron is not None:
                    require_scheduled_input(runnable, settings)
                is_error = False
                source.check()
            except LatticeError as error:
                yield name, explain(self._engine, error), is_error

    @property
    def _settings(self) -> Mapping[str, TriggerSettings]:
        return self._engine.bindings.config.triggers

    @property
    def _config(self) -> Path:
        assert self._engine.bindings.path is not None
        return self._engine.bindings.path

    def _named(self, name: str) -> TriggerSettings:
        if name not in self._settings:
            fix = suggest(name, self._settings) or "add [triggers.NAME] to lattice.toml"
            raise UsageError(f"there is no trigger `{name}`", fix=fix, code="unknown_trigger")
        return self._settings[name]

    def _source(self, name: str) -> Source:
        try:
            return source_of(name, self._settings[name], self._config)
        except ConfigError as error:
            error.where = f"{self._config}: triggers.{name}"
            raise


class _Poller:
    """Polls one source and retries its held arrivals, while this process has the lease."""

    def __init__(
        self, source: Source, intake: TriggerIntake, engine: Engine, background: Background
    ) -> None:
        self._source, self._intake = source, intake
        self._engine, self._background = engine, background
        self._poll_at = self._checked_at = float("-inf")
        self._backoff = 0.0
        """The wait after the last poll if it failed, and otherwise 0."""
        self._is_broken = self._is_standby = False

    async def run(self) -> None:
        try:
            while not self._background.closing.is_set():
                try:
                    wait = await self._turn()
                except LatticeError as error:  # The journal is away.
                    self._fail(error)
                    wait = _TURN_SECONDS
                await asyncio.sleep(wait)
        finally:
            await self._source.aclose()

    async def _turn(self) -> float:
        """Do what is due, and return the seconds until more may be."""
        store, name = self._engine.journal.triggers, self._intake.name
        if not store.claim(name):
            self._is_standby, self._intake.unsaved = True, None
            return _TURN_SECONDS
        if self._is_standby:  # The server that had the lease has died, with its runs.
            self._is_standby = False
            self._background.resume_all()
        state = store.state(name)
        wait = _RETRY_SECONDS if state.held or self._is_broken else _CHECK_SECONDS
        if time.monotonic() - self._checked_at >= wait:
            await self._retry()
        if time.monotonic() >= self._poll_at:
            await self._poll()
        if (state.failures or self._intake.unsaved) and not (self._backoff or self._is_broken):
            self._intake.recover()
        return min(self._poll_at - time.monotonic(), _TURN_SECONDS)

    async def _retry(self) -> None:
        try:
            await self._intake.retry()
            self._is_broken = False
        except Exception as error:
            self._is_broken = True
            self._fail(error)
        self._checked_at = time.monotonic()

    async def _poll(self) -> None:
        try:
            wait, self._backoff = await self._source.poll(self._intake), 0
        except Exception as error:
            wait = self._backoff = min(2 * self._backoff or 1, self._source.longest_retry)
            self._fail(error)
        self._poll_at = time.monotonic() + wait

    def _fail(self, error: Exception) -> None:
        if not (isinstance(error, JournalError) and error.code == NOT_OWNER):
            self._intake.fail(explain(self._engine, error))
