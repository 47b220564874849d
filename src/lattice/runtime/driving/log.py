"""Writes one run's events to the journal in groups, and publishes them as they happen."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lattice.contracts.codec import outcome_json
from lattice.contracts.event_codec import encode
from lattice.contracts.events import Event, Payload, RunSettled
from lattice.contracts.journal import Journal
from lattice.contracts.notifications import Kind, Notice
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord, Totals
from lattice.interpreter.tool_op import KEY_CONFLICT, UNCLEAR_REPEAT
from lattice.runtime.driving.group_commit import GroupCommit
from lattice.runtime.driving.streaming import TokenHub

_TAKE_OVER_SECONDS = 5
"""A server may resume a run that a command could not, and then nobody need be told."""


class Recorder(GroupCommit):
    """The journal, and what all the runs that write to it share."""

    def __init__(
        self, journal: Journal, listeners: list[Callable[[Event], None]], tokens: TokenHub
    ) -> None:
        super().__init__(journal)
        self.journal = journal
        self.listeners = listeners
        self.tokens = tokens


class RunLog:
    """Buffers one run's events, and commits them together with the changes that they explain.

    Listeners get the very events that will be stored, so they must not change them.
    """

    def __init__(self, recorder: Recorder, run: RunRecord, next_seq: int = 0) -> None:
        self.run = run
        self.journal = recorder.journal
        self.tokens = recorder.tokens
        self.watcher: Callable[[str, Payload, float], None] | None = None
        """Sees the step, payload and time of each event first, and may add others ahead of it."""
        self.trace: str | None = None
        """The run's first W3C `traceparent`."""
        self.committed = next_seq
        """How many of the run's events are in the journal."""
        self.durable = 0
        """How many of them are known to be synced."""
        self._is_commit_due = False
        self._recorder = recorder
        self._listeners = recorder.listeners
        self._events: list[Event] = []
        self._changes: list[Callable[[], object]] = []
        self._on_release: Callable[[], object] | None = None
        self._group: list[tuple[Callable[[], object], asyncio.Future[None]]] | None = None
        """Once the log has joined the next group commit: the blocks to run, and their callers."""
        self._wants_sync = False

    @property
    def uncommitted(self) -> int:
        return len(self._events)

    def add(self, step: str, payload: Payload) -> Event:
        """Append an event and tell the listeners. It is stored with the next commit."""
        if self.watcher:
            self.watcher(step, payload, time.time())
        kind, data = encode(payload)
        seq = self.committed + len(self._events)
        event = Event(self.run.run_id, seq, time.time(), kind, step, data)
        self._events.append(event)
        for listener in self._listeners:
            listener(event)
        return event

    def settle(self) -> None:
        """Record the run's status, and any notice of it for operators. Call it in a commit."""
        run = self.run
        event = self.add("", RunSettled(run.status))
        is_refused = (run.outcome or {}).get("code") in (KEY_CONFLICT, UNCLEAR_REPEAT)
        was_held = is_refused or (run.repeat_of and run.status in ("completed", "repeat", "failed"))
        if was_held and not run.forked_from:
            self.journal.notifications.add(Notice(run.run_id, "repeat", event.at))
        elif run.status == "failed":
            self._tell_operators("failed", event.at)

    def explain_interruption(self, code: str, message: str) -> None:
        """Set the error that the run shows until it is resumed."""
        self.run.outcome = outcome_json(Outcome.failed(code, message))
        self.with_next_commit(
            lambda: self._tell_operators("stopped", time.time() + _TAKE_OVER_SECONDS)
        )

    def _tell_operators(self, kind: Kind, due: float) -> None:
        """Leave a notice if a trigger started the run, since nobody is then watching it."""
        if self.journal.triggers.has_started(self.run.batch_id or self.run.run_id):
            self.journal.notifications.add(Notice(self.run.run_id, kind, due))

    def with_next_commit(self, change: Callable[[], object]) -> None:
        """Make a change to the journal atomically with the events added so far."""
        self._changes.append(change)

    def store_new_run(self) -> None:
        """Put the run in the journal, with the events added so far."""
        self.journal.runs.add(self.run, self._events)
        self._advance(is_durable=False)

    def commit(self) -> None:
        with self.committing():
            pass

    def commit_soon(self) -> None:
        """Commit with the next group, without waiting. If that fails, the commit stays due."""
        self._is_commit_due = True
        self._join_group([], durable=False)

    def commit_if_due(self) -> None:
        """Finish a `commit_soon` now. Call it before any code that could kill the process."""
        if self._is_commit_due:
            self.commit()

    async def commit_together(self, block: Callable[[], object], *, durable: bool) -> None:
        """Commit the block with the next group, unless the caller is cancelled before then."""
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._join_group([(block, ended)], durable=durable)
        await ended

    async def sync(self, event: Event) -> None:
        """Make an event that has been committed durable."""
        if event.seq >= self.durable:
            await self._recorder.sync()

    def release_on_commit(self, then: Callable[[], object] = lambda: None) -> None:
        """Let go of the run in the transaction that is under way, and call `then` after it."""
        self._on_release = then

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Run the block in one transaction. If it fails, only what the block added is dropped."""
        roll_back = self._savepoint()
        try:
            with self.journal.transaction(run_id=self.run.run_id):
                self._apply_changes()
                yield
                self._save()
        except BaseException:
            roll_back()
            raise
        self._advance(is_durable=False)

    def _join_group(
        self, blocks: list[tuple[Callable[[], object], asyncio.Future[None]]], *, durable: bool
    ) -> None:
        if self._group is not None:
            self._group += blocks
            if durable:
                self._wants_sync = True
                self._recorder.make_durable()
            return
        self._group, self._wants_sync = blocks, durable
        roll_back: Callable[[], None] | None = None

        def write() -> None:
            nonlocal roll_back
            blocks[:] = [each for each in blocks if not each[1].cancelled()]
            if blocks or self._is_commit_due:
                roll_back = self._savepoint()
                with self.journal.transaction(run_id=self.run.run_id):
                    self._apply_changes()
                    for block, _ in blocks:
                        block()
                    self._save()

        def on_end(error: Exception | None) -> None:
            self._group = None
            for _, ended in blocks:
                if not ended.cancelled():
                    ended.set_exception(error) if error else ended.set_result(None)
            if roll_back:
                roll_back() if error else self._advance(is_durable=self._wants_sync)

        self._recorder.submit(write, on_end, durable=durable)

    def _apply_changes(self) -> None:
        for change in self._changes:
            change()

    def _save(self) -> None:
        self.journal.runs.save(self.run, self._events, releases=self._on_release is not None)

    def _savepoint(self) -> Callable[[], None]:
        """Return a function that undoes what is done to the log and its run from now on."""
        run, kept = self.run, len(self._events)
        counts, status, outcome = run.totals.counts(), run.status, run.outcome

        def roll_back() -> None:
            self._on_release = None
            del self._events[kept:]
            run.totals, run.status, run.outcome = Totals(*counts), status, outcome

        return roll_back

    def _advance(self, *, is_durable: bool) -> None:
        self.committed += len(self._events)
        self._events, self._changes = [], []
        self._is_commit_due = False
        if is_durable:
            self.durable = self.committed
        on_release, self._on_release = self._on_release, None
        if on_release:
            on_release()
