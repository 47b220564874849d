"""Hands runs to the workers, and waits for them.

Whatever a worker must look at is put in the journal's outbox, in the transaction that calls for
it. Any process may then relay it to Temporal, so no crash or outage loses it.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from lattice.contracts.cluster import HANDED_BACK, ClusterError, Order, is_batch
from lattice.contracts.journal import NOT_OWNER, UNREACHABLE, Journal
from lattice.contracts.outbox import Outbox, OutboxEntry
from lattice.lir.advice import Advice, Command
from lattice.lir.errors import ConfigError, JournalError, LatticeError, needing_extra
from lattice.runtime.storage.cluster_setup import ClusterSettings

if TYPE_CHECKING:
    from lattice.cluster.client import Temporal

_SENT_TOGETHER = 32
_HIDDEN_SECONDS = 3
"""After this, another process sends what this one took from the outbox and did not finish."""
_QUICKEST_POLL, _SLOWEST_POLL = 0.02, 0.2
_LOOK_SECONDS = 2
_LONGEST_LOOK_SECONDS = 20
_QUIET_SECONDS = 60
_PASSING_REFUSALS = (None, HANDED_BACK, NOT_OWNER, UNREACHABLE, "journal_busy")


class Dispatcher:
    """Relays the outbox to Temporal, and watches the journal for the runs that are awaited."""

    def __init__(
        self, settings: ClusterSettings, journal: Journal, tell: Callable[[str], None]
    ) -> None:
        assert journal.outbox is not None
        self.outbox: Outbox = journal.outbox
        self._endpoint, self._patience = settings.endpoint(), settings.patience
        self._journal = journal
        self._tell = tell
        self._told: dict[str, float] = {}
        self._has_more = False
        self._relay: asyncio.Task[None] | None = None
        self._waiters: dict[str, asyncio.Event] = {}
        self._watch: asyncio.Task[None] | None = None
        self._probe: asyncio.Task[LatticeError | None] | None = None
        self._probed_at = self._progressed_at = -math.inf
        self._is_closed = False

    @cached_property
    def temporal(self) -> "Temporal":
        """Connect on first use, since a command that only reads the journal needs no Temporal."""
        with needing_extra("cluster", "[cluster]"):
            from lattice.cluster.client import Temporal
        return Temporal(self._endpoint)

    def send(self) -> None:
        """Relay the outbox, as soon as the transaction under way is over."""
        self._has_more = True
        if not self._is_closed and (self._relay is None or self._relay.done()):
            self._relay = asyncio.create_task(self._send_all())

    def say_once(self, message: str) -> None:
        now = time.monotonic()
        self._told = {said: at for said, at in self._told.items() if now - at < _QUIET_SECONDS}
        if message not in self._told:
            self._told[message] = now
            self._tell(message)

    async def stopped(self, run_id: str) -> None:
        """Wait until the run is no longer `running`. One query serves all who wait."""
        if self._watch is None or self._watch.done():
            self._watch = asyncio.create_task(self._watch_runs())
        if not self._is_closed:
            await self._waiters.setdefault(run_id, asyncio.Event()).wait()

    async def wait_for_run(self, run_id: str) -> None:
        await self._patiently(self.stopped(run_id), run_id, None)

    async def wait_for_row(self, batch_id: str, number: int, order: Order) -> str:
        """Return the row's run, once a worker has started it."""
        found = None

        def look() -> bool:
            nonlocal found
            with suppress(JournalError):
                found = self._journal.batches.run_of(batch_id, number)
            return found is not None or self._is_closed

        async def started() -> None:
            while not look():
                await asyncio.sleep(_SLOWEST_POLL / 2)

        if not look():
            await self._patiently(started(), batch_id, order)
        if found is None:
            raise ClusterError(f"this Runtime was closed; {batch_id} goes on without it")
        return found

    async def aclose(self) -> None:
        self._is_closed = True
        while self._waiters:
            self._waiters.popitem()[1].set()
        for task in filter(None, (self._watch, self._probe)):
            task.cancel()
        if self._relay:
            await self._relay

    async def _send_all(self) -> None:
        try:
            while self._has_more:
                taken = self.outbox.take(_SENT_TOGETHER, _HIDDEN_SECONDS)
                self._has_more = len(taken) == _SENT_TOGETHER and not self._is_closed
                if taken:
                    await self._send(taken)
        except LatticeError as error:
            self.say_once(f"{error.message}. What was accepted is safe, and will be sent later.")

    async def _send(self, taken: list[OutboxEntry]) -> None:
        wakes = [self.temporal.wake(each.target, each.order) for each in taken]
        errors = await asyncio.gather(*wakes, return_exceptions=True)
        self.outbox.done([each for each, error in zip(taken, errors, strict=True) if not error])
        for error in filter(None, errors):
            raise error

    async def _watch_runs(self) -> None:
        pause = _QUICKEST_POLL
        while self._waiters:
            await asyncio.sleep(pause)
            pause = min(pause * 1.1, _SLOWEST_POLL)
            with suppress(JournalError):  # Each waiter finds that out, and says so.
                for run_id in self._waiters.keys() - self._journal.runs.running(self._waiters):
                    self._waiters.pop(run_id).set()
                    pause, self._progressed_at = _QUICKEST_POLL, time.monotonic()

    async def _patiently(self, awaited: Awaitable[None], target: str, order: Order) -> None:
        """Wait, reporting whatever is in the way, and raise if it outlasts the patience."""
        waiting = asyncio.ensure_future(awaited)
        last_well, pause, troubles = time.monotonic(), float(_LOOK_SECONDS), 0
        try:
            while not (await asyncio.wait([waiting], timeout=pause))[0]:
                trouble = await self._trouble_with(target, order)
                pause = _LOOK_SECONDS if trouble else min(pause * 1.5, _LONGEST_LOOK_SECONDS)
                troubles = troubles + 1 if trouble and not waiting.done() else 0
                if trouble is None or not troubles:
                    last_well = time.monotonic()
                elif troubles > 1:  # A worker that has just died can swallow one question.
                    if time.monotonic() - last_well > self._patience:
                        raise _giving_up(trouble, target)
                    self.say_once(f"waiting: {trouble}")
        finally:
            waiting.cancel()

    async def _trouble_with(self, target: str, order: Order) -> LatticeError | None:
        try:
            if self._journal.runs.is_owned(target):
                return None
            if (attended := await self.temporal.look_up(target)) is None:
                self.outbox.put(target, order)  # Temporal lost it, or it is older than [cluster].
            self.send()
            run = None if is_batch(target) else self._journal.runs.get(target)
            if run and run.outcome and attended and attended.refusal not in _PASSING_REFUSALS:
                problem = f"a worker gave the run back: {run.outcome['message']}"
                fix = "start a worker that is set up for it"
                return ConfigError(problem, fix=fix, code=run.outcome["code"])
            if trouble := await self._trouble_with_workers(target):
                return trouble
            if attended and (code := attended.refusal) not in _PASSING_REFUSALS:
                fix = "its own output says why"
                return ClusterError(f"a worker gave the work back ({code})", fix=fix, code=code)
        except LatticeError as error:
            return error
        return None

    def _trouble_with_workers(self, target: str) -> Awaitable[LatticeError | None]:
        """Ask Temporal whether any worker answers. One request serves all who wait."""

        async def probe() -> LatticeError | None:
            try:
                # Busy workers may be slow to answer, but then runs are ending.
                is_moving = time.monotonic() - self._progressed_at < 2 * _LOOK_SECONDS
                if is_moving or await self.temporal.has_workers(target):
                    return None
            except LatticeError as error:
                return error
            problem = f"no worker answers on the queue `{self._endpoint.queue}`"
            fix = Advice(
                "start one",
                Command(" with `lattice worker`"),
                ", or see what holds up those that are running",
            )
            return ClusterError(problem, fix=fix, code="no_worker")

        is_stale = time.monotonic() - self._probed_at > _LOOK_SECONDS
        if self._probe is None or (self._probe.done() and is_stale):
            self._probe, self._probed_at = asyncio.create_task(probe()), time.monotonic()
        return asyncio.shield(self._probe)


def _giving_up(trouble: LatticeError, target: str) -> LatticeError:
    then = Advice(
        f"{target} is accepted, and goes on by itself",
        Command("; `lattice runs` shows how far it is"),
    )
    fix = Advice(trouble.fix, ". ", then) if trouble.fix else then
    kind = JournalError if isinstance(trouble, JournalError) else ClusterError
    return kind(trouble.message, fix=fix, where=trouble.where, code=trouble.code)
