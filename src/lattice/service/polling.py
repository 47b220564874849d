"""The loop that polls one trigger's source, in the one server that has its lease."""

import asyncio
import time

from lattice.contracts.journal import NOT_OWNER
from lattice.contracts.sources import Source
from lattice.lir.errors import JournalError
from lattice.runtime.driving.engine import Engine
from lattice.service.background import Background
from lattice.service.intake import TriggerIntake, explain

_TURN_SECONDS = 2
"""How often a server asks for the lease, and looks for arrivals that another has held."""
_RETRY_SECONDS, _CHECK_SECONDS = 5, 60
"""How often a workflow whose own file is unchanged is checked, and held arrivals are retried:
while it is broken or a reply waits for its run, and otherwise."""


class Poller:
    """Polls one source and retries its held arrivals, while this process has the lease."""

    def __init__(
        self, source: Source, intake: TriggerIntake, engine: Engine, background: Background
    ) -> None:
        self._source, self._intake = source, intake
        self._engine, self._background = engine, background
        self._poll_at = self._checked_at = float("-inf")
        self._seen: object = None
        """The workflow file's time, and the number of held arrivals, at the last retry."""
        self._backoff = 0.0
        """The wait after the last poll if it failed, and otherwise 0."""
        self._is_broken = self._is_standby = self._any_waits = False

    async def run(self) -> None:
        try:
            while not self._background.closing.is_set():
                try:
                    wait = await self._turn()
                except Exception as error:  # Most likely the journal is away.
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
        wait = _RETRY_SECONDS if self._is_broken or self._any_waits else _CHECK_SECONDS
        seen = (self._intake.workflow_changed_at(), state.held)
        if seen != self._seen or time.monotonic() - self._checked_at >= wait:
            self._seen = seen
            await self._retry()
        if time.monotonic() >= self._poll_at:
            await self._poll()
        if (state.failures or self._intake.unsaved) and not (self._backoff or self._is_broken):
            self._intake.recover()
        return min(self._poll_at - time.monotonic(), _TURN_SECONDS)

    async def _retry(self) -> None:
        try:
            self._any_waits = await self._intake.retry()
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
