"""Hands what models and agents write to whoever listens, as they write it.

A producer waits while any consumer's buffer is full. Verdicts come from the run's own events and
never wait, so a buffer can pass its size by one for each open attempt.
"""

import asyncio
import time
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Literal, Self

from lattice.contracts import events
from lattice.contracts.effects import Address, Failure
from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event
from lattice.contracts.tokens import Throughput, Token
from lattice.interpreter.llm.learned import RUNG
from lattice.lir.errors import UsageError

BUFFER = 256

_WINDOW_SECONDS = 3.0


class _Meter:
    """Measures a stream's tokens a second, over the last few seconds."""

    def __init__(self) -> None:
        self.tokens = 0
        self.first_token_seconds: float | None = None
        self._began: float | None = None
        self._recent: deque[tuple[float, int]] = deque()

    def count(self, tokens: int, since: float) -> None:
        now = time.monotonic()
        self.tokens += tokens
        self._began = self._began or since
        self._recent.append((now, tokens))
        self._forget(now)

    def rate(self) -> float:
        now = time.monotonic()
        self._forget(now)
        seconds = min(now - (self._began or now), _WINDOW_SECONDS)
        return sum(tokens for _, tokens in self._recent) / seconds if seconds else 0.0

    def _forget(self, now: float) -> None:
        while self._recent and self._recent[0][0] < now - _WINDOW_SECONDS:
            self._recent.popleft()


class _Queue:
    """One consumer's buffer of tokens."""

    def __init__(self, run_id: str | None, size: int) -> None:
        self.run_id = run_id
        self.size = size
        self.items: deque[Token] = deque()
        self.meter = _Meter()
        self.is_open = True
        self.has_items = asyncio.Event()
        self.has_room = asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self.is_open and len(self.items) >= self.size

    def put(self, token: Token) -> None:
        if self.is_open:
            self.items.append(token)
            self.has_items.set()


class TokenStream:
    """One consumer's tokens, from the moment it was made. Read it once, with `async for`.

    Leaving the loop, leaving `async with`, `close()` and dropping it all let the producers go on.
    """

    def __init__(self, queue: _Queue, leave: Callable[[_Queue], None]) -> None:
        self._queue = queue
        self._leave = weakref.finalize(self, leave, queue)
        self._leave.atexit = False

    @property
    def throughput(self) -> Throughput:
        meter = self._queue.meter
        backlog = len(self._queue.items)
        return Throughput(meter.tokens, meter.rate(), meter.first_token_seconds, backlog)

    def close(self) -> None:
        """Take no more. What has come already can still be read."""
        self._leave()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def __aiter__(self) -> AsyncIterator[Token]:
        queue = self._queue
        try:
            while queue.items or queue.is_open:
                if queue.items:
                    queue.has_room.set()
                    yield queue.items.popleft()
                else:
                    queue.has_items.clear()
                    await queue.has_items.wait()
        finally:
            self.close()


class StreamedReply:
    """One attempt's text. Its verdict follows from the run's events."""

    def __init__(self, hub: "TokenHub", run_id: str, address: Address) -> None:
        self.run_id = run_id
        self.address = address
        self.deadline: asyncio.Timeout | None = None
        """A time-out that stands still while a consumer holds the producer up."""
        self.is_latest = True
        """No later call of its step has begun, so a failure or rejection there is its own."""
        self._hub = hub
        self._began = time.monotonic()
        self._pieces: list[str] = []
        self._readers: set[_Queue] = set()
        self._is_settled = False

    async def write(self, text: str, tokens: int = 1) -> None:
        """Send text once every consumer has room. One that joined late gets all the text so far."""
        if not text or self._is_settled:
            return
        while full := next((q for q in self._hub.queues_for(self.run_id) if q.is_full), None):
            await self._wait_for(full)
        if not self._is_settled:
            self._pieces.append(text.encode(errors="replace").decode())
            self._hand_out(self._pieces[-1], tokens)

    async def finish(self, whole: str, tokens: int) -> None:
        """Give out whatever of the whole text was not written as it came."""
        written = "".join(self._pieces)
        if whole.startswith(written):
            await self.write(whole[len(written) :], 1 if written else tokens)
        if self._pieces and not self._is_settled:
            self._hand_out("", 0)

    def _hand_out(self, text: str, tokens: int) -> None:
        for queue in self._hub.queues_for(self.run_id):
            piece = text
            if queue not in self._readers:
                self._readers.add(queue)
                self._hub.watch(self)
                queue.meter.first_token_seconds = time.monotonic() - self._began
                piece = "".join(self._pieces)
            if piece:
                queue.meter.count(tokens, self._began)
                queue.put(Token("text", self.run_id, *self.address, piece))

    def settle(self, verdict: Literal["committed", "discarded"]) -> None:
        if not self._is_settled:
            self._is_settled = True
            for queue in self._readers:
                queue.put(Token(verdict, self.run_id, *self.address))

    async def _wait_for(self, queue: _Queue) -> None:
        loop, deadline = asyncio.get_running_loop(), self.deadline
        due, began = deadline and deadline.when(), loop.time()
        if deadline and due and not deadline.expired():
            deadline.reschedule(None)
        queue.has_room.clear()
        await queue.has_room.wait()
        if deadline and due and not deadline.expired():
            deadline.reschedule(due + loop.time() - began)


class TokenHub:
    """All the token streams of one engine."""

    def __init__(self) -> None:
        self._queues: dict[str | None, tuple[_Queue, ...]] = {}
        self._unsettled: dict[str, dict[str, list[StreamedReply]]] = {}
        """By run and step."""

    def subscribe(self, run_id: str | None = None, buffer: int = BUFFER) -> TokenStream:
        """Return a stream of one run until it stops, or of all runs until the hub closes."""
        if not isinstance(buffer, int) or buffer < 1:
            raise UsageError(f"a stream's buffer cannot be {buffer!r}", fix="give 1 or more")
        queue = _Queue(run_id, buffer)
        self._queues[run_id] = (*self._queues.get(run_id, ()), queue)
        return TokenStream(queue, self._leave)

    def queues_for(self, run_id: str) -> tuple[_Queue, ...]:
        return self._queues.get(run_id, ()) + self._queues.get(None, ())

    def is_wanted(self, run_id: str) -> bool:
        return run_id in self._queues or None in self._queues

    def open_reply(self, run_id: str, address: Address) -> StreamedReply:
        return StreamedReply(self, run_id, address)

    def watch(self, reply: StreamedReply) -> None:
        replies = self._unsettled.setdefault(reply.run_id, {}).setdefault(reply.address.step, [])
        if reply not in replies:
            replies.append(reply)

    def observe(self, event: Event) -> None:
        """Commit the replies of a step that ends well, and discard any that an event supersedes."""
        steps = self._unsettled.get(event.run_id)
        if not steps or event.step not in steps:
            return
        replies, payload = steps[event.step], decode(event)
        if isinstance(payload, events.StepEnded):
            del steps[event.step]
            outcome = payload.outcome
            stands = outcome.ending == "ok" and outcome.rung != RUNG  # A head may overrule.
            for reply in replies:
                reply.settle("committed" if stands else "discarded")
        elif _supersedes(payload):
            for reply in replies:
                reply.settle("discarded")
        elif isinstance(payload, events.EffectStarted):
            replies[-1].is_latest = False
        elif replies[-1].is_latest and _is_setback(payload):
            replies[-1].settle("discarded")

    def run_stopped(self, run_id: str) -> None:
        for replies in self._unsettled.pop(run_id, {}).values():
            for reply in replies:
                reply.settle("discarded")
        for queue in self._queues.get(run_id, ()):
            self._leave(queue)

    def release(self) -> None:
        """Let no producer wait any longer, as when the engine is closing."""
        for queues in self._queues.values():
            for queue in queues:
                queue.size = 2**62
                queue.has_room.set()

    def close(self) -> None:
        for queues in list(self._queues.values()):
            for queue in queues:
                self._leave(queue)

    def _leave(self, queue: _Queue) -> None:
        queue.is_open = False
        queue.has_items.set()
        queue.has_room.set()
        if others := tuple(q for q in self._queues.pop(queue.run_id, ()) if q is not queue):
            self._queues[queue.run_id] = others


def _is_setback(payload: events.Payload) -> bool:
    if isinstance(payload, events.EffectEnded):
        return isinstance(payload.result, Failure)
    return isinstance(payload, events.ReplyRejected)


def _supersedes(payload: events.Payload) -> bool:
    """Tell whether the step has turned to another model or a person, or calls its agent again."""
    if isinstance(payload, events.ToolCallStarted):
        return payload.request.agent
    return isinstance(payload, events.RequestOpened | events.Escalated)
