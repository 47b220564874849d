"""Keeps all the runs that share a model within its limits, first come first served.

Where the journal is shared, a request that may go by this process's count then asks the journal's.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from lattice.contracts.models import Model
from lattice.contracts.rate_limits import Limits, RateLimit
from lattice.lir.errors import JournalError
from lattice.util.crashes import SharedChild

_WINDOW = 61.0
"""A minute, and a second for a request to arrive."""
_BURST_SECONDS = 1.0
"""Providers also enforce `rpm` over shorter spans, so a minute's requests are spread over it."""

_FIRST_GAP, _WIDEST_GAP = 0.02, 4.0
_GAP_KEPT = 0.85
_SHORTEST_HOLD = 0.25
_LONGEST_SHARED_WAIT = 1.0
"""Another process's answer may make room, and nothing would say so."""


@dataclass(slots=True)
class RateSlot:
    """One request's place in a model's rate limit."""

    at: float
    tokens: int
    is_in_window: bool = False
    ticket: int = 0
    """Its place in the shared count, if it has one."""


class RateLimitedModel:
    """A model, with the queue that keeps its requests within its concurrency and rate limits."""

    def __init__(self, model: Model, rpm: int | None = None, tpm: int | None = None) -> None:
        self.model = model
        self.profile = model.profile
        self.child = SharedChild()
        """For a model that runs in a child process."""
        self._rpm = rpm
        self._tpm = tpm
        self._shared: Limits | None = None
        self._slots = asyncio.Semaphore(self.profile.concurrency)
        self._queue = asyncio.Lock()
        self._eased = asyncio.Event()
        self._window: deque[RateSlot] = deque()
        self._window_tokens = 0
        self._next_by_rpm = 0.0
        self._last_at = 0.0
        self._held_until = 0.0
        self._gap = 0.0
        """Between requests. It widens when the provider objects, and narrows when it answers."""

    async def prepare(self) -> None:
        """Download and load the model, outside any call's time-out."""
        if prepare := getattr(self.model, "prepare", None):
            await prepare()

    @asynccontextmanager
    async def turn(self, tokens: int, shared: Limits | None = None) -> AsyncIterator[RateSlot]:
        """Wait until a request of at most this many tokens may be sent."""
        self._shared = shared
        async with self._slots:
            await self.prepare()
            async with self._queue:
                while True:
                    wait, ticket = self._wait_for(tokens), 0
                    if shared and wait <= 0:
                        wait, ticket = self._ask(shared, tokens)
                    if wait <= 0:
                        break
                    self._eased.clear()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._eased.wait(), wait)
                turn = self._take_turn(tokens, ticket)
            yield turn

    def sending(self, turn: RateSlot) -> None:
        """Note the time of sending, since a call may have waited for its budget after its turn."""
        turn.at = _now()

    def answered(self, turn: RateSlot, tokens: int) -> None:
        """Correct the request's count of tokens, now that its usage is known."""
        if turn.is_in_window:
            self._window_tokens += tokens - turn.tokens
        if self._shared and self._tpm and tokens != turn.tokens:
            with suppress(JournalError):  # The reply matters more, and its commit will report it.
                self._shared.recount(self.profile.name, turn.ticket, tokens - turn.tokens)
        turn.tokens = tokens
        self._gap = self._gap * _GAP_KEPT if self._gap > _FIRST_GAP / 10 else 0.0
        self._eased.set()

    def throttled(self, retry_after: float | None) -> None:
        """Hold every call for as long as the provider asks, and space them out afterwards."""
        if retry_after is None:  # Nothing bounds the gap, so it grows with more caution.
            wider, hold = max(1.5 * self._gap, _FIRST_GAP), _SHORTEST_HOLD
        else:
            wider, hold = min(max(2 * self._gap, _FIRST_GAP), 2 * retry_after), retry_after
        self._gap = min(max(self._gap, wider), _WIDEST_GAP)
        self._held_until = max(self._held_until, _now() + hold)
        if self._shared:
            with suppress(JournalError):
                self._shared.hold(self.profile.name, hold)

    def _ask(self, shared: Limits, tokens: int) -> tuple[float, int]:
        if not (self._rpm or self._tpm):
            return shared.held_for(self.profile.name), 0
        pace = RateLimit(self._rpm, self._tpm, _WINDOW, _BURST_SECONDS)
        wait, ticket = shared.take_turn(self.profile.name, tokens, pace)
        return min(wait, _LONGEST_SHARED_WAIT), ticket

    def _wait_for(self, tokens: int) -> float:
        now, window = _now(), self._window
        while window and window[0].at + _WINDOW <= now:
            expired = window.popleft()
            expired.is_in_window = False
            self._window_tokens -= expired.tokens
        due = max(self._held_until, self._last_at + self._gap, self._next_by_rpm - _BURST_SECONDS)
        too_many = self._rpm and len(window) >= self._rpm
        too_long = self._tpm and self._window_tokens + tokens > self._tpm
        if window and (too_many or too_long):  # One that is over `tpm` by itself goes alone.
            due = max(due, window[0].at + _WINDOW)
        return due - now

    def _take_turn(self, tokens: int, ticket: int) -> RateSlot:
        turn = RateSlot(_now(), tokens, is_in_window=bool(self._rpm or self._tpm), ticket=ticket)
        self._last_at = turn.at
        if turn.is_in_window:
            self._window.append(turn)
            self._window_tokens += tokens
        if self._rpm:
            self._next_by_rpm = max(self._next_by_rpm, turn.at) + _WINDOW / self._rpm
        return turn


def _now() -> float:
    return asyncio.get_running_loop().time()
