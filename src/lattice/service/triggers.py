"""The triggers of lattice.toml: running them in a server, checking them, and their status."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lattice.contracts.arrivals import ArrivalRecord, TriggerState
from lattice.contracts.sources import Source
from lattice.lir.errors import ConfigError, LatticeError, UsageError, suggest
from lattice.lir.values import Json
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup.trigger_setup import TriggerSettings, source_of
from lattice.service.arrivals import Arrivals, require_readable
from lattice.service.background import Background
from lattice.service.intake import Threads, TriggerIntake, checked_workflow, explain
from lattice.service.polling import Poller
from lattice.util.threads import in_thread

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
            poller = Poller(source, intake, self._engine, self._background)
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
        except ConfigError:  # The poller reports a missing secret.
            raise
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
                require_readable(runnable, settings)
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
