"""Writes one run's events to the journal in groups, and publishes them as they happen."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from lattice.contracts.codec import outcome_json
from lattice.contracts.event_codec import encode
from lattice.contracts.events import Event, Payload, RunSettled
from lattice.contracts.journal import Journal
from lattice.contracts.notifications import Notice
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.interpreter.tool_op import KEY_CONFLICT, UNCLEAR_REPEAT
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
    """Buffers one run's events, and commits them together with the changes that they explain.

    Listeners get the very events that will be stored, so they must not change them.
    """

    def __init__(self, recorder: Recorder, run: RunRecord, next_seq: int = 0) -> None:
        self.run = run
        self.journal = recorder.journal
        self.sync = recorder.sync
        self.tokens = recorder.tokens
        self.watcher: Callable[[str, Payload, float], None] | None = None
        """Sees the step, payload and time of each event first, and may add others ahead of it."""
        self._listeners = recorder.listeners
        self._committed = next_seq
        self._events: list[Event] = []
        self._changes: list[Callable[[], object]] = []
        self._is_releasing = False

    @property
    def uncommitted(self) -> int:
        return len(self._events)

    def add(self, step: str, payload: Payload) -> Event:
        """Append an event and tell the listeners. It is stored with the next commit."""
        if self.watcher:
            self.watcher(step, payload, time.time())
        kind, data = encode(payload)
        seq = self._committed + len(self._events)
        event = Event(self.run.run_id, seq, time.time(), kind, step, data)
        self._events.append(event)
        for listener in self._listeners:
            listener(event)
        return event

    def settle(self) -> None:
        """Record the run's status, and a notice if it was held as a repeat. Call it in a commit."""
        run = self.run
        event = self.add("", RunSettled(run.status))
        is_refused = (run.outcome or {}).get("code") in (KEY_CONFLICT, UNCLEAR_REPEAT)
        was_held = is_refused or (run.repeat_of and run.status in ("completed", "repeat", "failed"))
        if was_held and not run.forked_from:
            self.journal.notifications.add(Notice(run.run_id, "repeat", event.at))

    def explain_interruption(self, code: str, message: str) -> None:
        """Set the error that the run shows until it is resumed."""
        self.run.outcome = outcome_json(Outcome.failed(code, message))

    def with_next_commit(self, change: Callable[[], object]) -> None:
        """Make a change to the journal atomically with the events added so far."""
        self._changes.append(change)

    def commit(self) -> None:
        with self.committing():
            pass

    def release_on_commit(self) -> None:
        """Let go of the run in the transaction that is under way."""
        self._is_releasing = True

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Run the block in one transaction. If it fails, only what the block added is dropped."""
        kept = len(self._events), replace(self.run.totals), self.run.status, self.run.outcome
        try:
            with self.journal.transaction(run_id=self.run.run_id):
                for change in self._changes:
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
