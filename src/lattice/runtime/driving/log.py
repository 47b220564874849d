"""Writes one run's events to the journal in groups, and publishes them as they happen."""

import asyncio
import time
from bisect import insort
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import itemgetter

from lattice.contracts import events
from lattice.contracts.codec import fields_json, request_json, result_json
from lattice.contracts.effects import Address, Effect
from lattice.contracts.events import Event
from lattice.contracts.journal import Journal, RunRecord
from lattice.contracts.outcomes import Outcome
from lattice.lir.values import Json
from lattice.runtime.driving.streaming import TokenHub


class Recorder:
    """The journal, and what all the runs that write to it share."""

    def __init__(
        self, journal: Journal, listeners: list[Callable[[Event], None]], tokens: TokenHub
    ) -> None:
        self.journal = journal
        self.listeners = listeners
        self.tokens = tokens
        self._syncs = 0

    async def sync(self) -> None:
        """Make all that is committed durable. Callers that are ready together share one fsync."""
        syncs = self._syncs
        await asyncio.sleep(0)
        if syncs == self._syncs:
            self.journal.sync()
            self._syncs += 1


class RunLog:
    """Listeners get the very events that will be stored, so they must not change them."""

    def __init__(self, recorder: Recorder, run: RunRecord, next_seq: int = 0) -> None:
        self.run = run
        self.journal = recorder.journal
        self.sync = recorder.sync
        self.tokens = recorder.tokens
        self.watcher: Callable[[Event], None] | None = None
        """Sees each event before it is numbered, and may add others ahead of it."""
        self._listeners = recorder.listeners
        self._committed = next_seq
        self._events: list[Event] = []
        self._changes: list[tuple[tuple[str, ...], Callable[[], object]]] = []
        self._is_releasing = False

    @property
    def uncommitted(self) -> int:
        return len(self._events)

    def add(self, kind: str, step: str, data: dict[str, Json]) -> Event:
        if self.watcher:
            self.watcher(Event(self.run.run_id, -1, time.time(), kind, step, data))
        seq = self._committed + len(self._events)
        event = Event(self.run.run_id, seq, time.time(), kind, step, data)
        self._events.append(event)
        for listener in self._listeners:
            listener(event)
        return event

    def started(self, address: Address, effect: Effect, **more: Json) -> Event:
        data = {"attempt": address.attempt, "request": request_json(effect), **more}
        return self.add(events.EFFECT_STARTED, address.step, data)

    def ended(self, address: Address, result: object, **more: Json) -> Event:
        data = {"attempt": address.attempt, "result": result_json(result), **more}
        return self.add(events.EFFECT_ENDED, address.step, data)

    def explain_interruption(self, code: str, message: str) -> None:
        """Until it is resumed, the run has this for its error."""
        self.run.outcome = fields_json(Outcome.failed(code, message))

    def with_next_commit(self, change: Callable[[], object], *key: str) -> None:
        """Make a change to the journal atomically with the events added so far.

        Changes to tools' keys are made last, sorted by `key`, so that all the writers of a shared
        journal take their locks in one order.
        """
        insort(self._changes, (key, change), key=itemgetter(0))

    def commit(self) -> None:
        with self.committing():
            pass

    def release_on_commit(self) -> None:
        """Let go of the run in the transaction that is under way."""
        self._is_releasing = True

    @contextmanager
    def committing(self) -> Iterator[None]:
        """One transaction. If it fails, what the block added is forgotten; the rest is kept."""
        kept = len(self._events), replace(self.run.totals), self.run.status, self.run.outcome
        try:
            with self.journal.transaction(run_id=self.run.run_id):
                for _, change in self._changes:
                    change()
                yield
                self.journal.runs.save(self.run, self._events)
                if self._is_releasing:
                    self.journal.runs.release(self.run.run_id)
        except BaseException:
            self._is_releasing = False
            del self._events[kept[0] :]
            self.run.totals, self.run.status, self.run.outcome = kept[1:]
            raise
        self._committed += len(self._events)
        self._events, self._changes = [], []
