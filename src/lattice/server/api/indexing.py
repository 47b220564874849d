"""Keeps the search index and Overview's tallies up to date, in a thread, a slice at a time."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from lattice.lir.errors import JournalError
from lattice.runtime.reading.activity import Activity
from lattice.service import Service

log = logging.getLogger("lattice.serve")

_InThread: TypeAlias = Callable[[Callable[[Service], bool]], Awaitable[bool]]

_SLICE_SECONDS = 0.7
_LOOK_SECONDS = 5


class Indexer:
    """Does that work while the server drives no run, and at once for a request that needs it."""

    def __init__(self, service: Service, in_thread: _InThread) -> None:
        self._service, self._in_thread = service, in_thread
        self._activity = Activity()
        self._indexing, self._counting = asyncio.Lock(), asyncio.Lock()

    async def index_all(self) -> None:
        """Index every run that has changed, however long it takes."""
        while not await self._index_some():
            pass

    async def count_some(self) -> bool:
        """Count changed runs for a moment, and return whether none is left."""
        async with self._counting:
            return not self._service.reports.has_uncounted() or await self._in_thread(
                lambda service: service.reports.count(self._activity, _SLICE_SECONDS)
            )

    async def keep_up(self) -> None:
        """Work in idle moments, until cancelled. Other processes get half of the time."""
        is_done = True
        while True:
            await asyncio.sleep(_LOOK_SECONDS if is_done else _SLICE_SECONDS)
            try:
                is_busy = self._service.background.is_busy
                is_done = is_busy or (await self._index_some() and await self.count_some())
            except JournalError as error:  # A request that needs the work will report it.
                log.debug("indexing must wait: %s", error)
                is_done = True

    async def _index_some(self) -> bool:
        async with self._indexing:
            return not self._service.reports.has_unindexed() or await self._in_thread(
                lambda service: service.reports.index(_SLICE_SECONDS)
            )
