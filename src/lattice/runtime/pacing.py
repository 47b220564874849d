"""Keeps all the runs that share a model within its limits."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lattice.contracts.models import Model

_MINUTE = 60.0


class PacedModel:
    def __init__(self, model: Model, rpm: int | None = None, tpm: int | None = None) -> None:
        self.model = model
        self.profile = model.profile
        self._rpm = rpm
        self._tpm = tpm
        self._slots = asyncio.Semaphore(self.profile.concurrency)
        self._sent: deque[tuple[float, int]] = deque()

    async def prepare(self) -> None:
        """A model's download and loading do not count against a call's time-out."""
        if prepare := getattr(self.model, "prepare", None):
            await prepare()

    @asynccontextmanager
    async def turn(self, tokens: int) -> AsyncIterator[None]:
        """Wait until a request of at most this many tokens may be sent."""
        async with self._slots:
            await self.prepare()
            if self._rpm or self._tpm:
                while wait := self._wait_for(tokens):
                    await asyncio.sleep(wait)
                self._sent.append((time.monotonic(), tokens))
            yield

    def _wait_for(self, tokens: int) -> float:
        now = time.monotonic()
        while self._sent and self._sent[0][0] + _MINUTE <= now:
            self._sent.popleft()
        too_many = self._rpm and len(self._sent) >= self._rpm
        too_long = self._tpm and sum(sent for _, sent in self._sent) + tokens > self._tpm
        return self._sent[0][0] + _MINUTE - now if self._sent and (too_many or too_long) else 0.0
