"""Group commit: the writes that become ready together share a transaction.

A commit costs more than a small write, and a sync far more. No transaction stays open between
turns of the event loop, so no tool runs while the journal is locked. A shared journal's locks must
be taken in order, for one call or run at a time, so each of its writes is committed at once, alone.
"""

import asyncio
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import partial
from typing import NamedTuple, TypeVar

from lattice.contracts.journal import Journal
from lattice.lir.errors import JournalError

_LARGEST_GROUP = 64
"""Other processes wait for the journal while a group is written."""
_TURNS_TO_GATHER = 2
"""A group waits these further turns of the event loop, so that writes out of step join it."""

_T = TypeVar("_T")
_U = TypeVar("_U")


class _Write(NamedTuple):
    work: Callable[[], object]
    on_end: Callable[[Exception | None], object]
    context: Context


class GroupCommit:
    """Commits the writes that are submitted together, and shares syncs between their callers."""

    def __init__(self, journal: Journal) -> None:
        self.syncs = 0
        """How many it has made. Once this grows, all that was committed before is durable."""
        self._journal = journal
        self._writes: list[_Write] = []
        self._wants_sync = False

    def submit(
        self,
        work: Callable[[], object],
        on_end: Callable[[Exception | None], object],
        *,
        durable: bool = False,
    ) -> None:
        """Do the work in the next group, and then call `on_end` with its error, if it had one.

        Work that fails changes nothing in the journal, and does not fail the rest of its group.
        """
        self._writes.append(_Write(work, on_end, copy_context()))
        self._wants_sync |= durable
        if self._journal.is_shared:
            self._flush()
        elif len(self._writes) == 1:
            asyncio.get_running_loop().call_soon(self._gather, _TURNS_TO_GATHER)

    def make_durable(self) -> None:
        """Sync the next group, which already holds the caller's write."""
        self._wants_sync = True

    async def run(self, work: Callable[[], _T], then: Callable[[_T], _U]) -> _U:
        """Commit the work with the next group, and return what `then` makes of its result.

        If the caller is cancelled, either both are called or neither is.
        """
        ended: asyncio.Future[_U] = asyncio.get_running_loop().create_future()
        results: list[_T] = []

        def write() -> None:
            if not ended.cancelled():
                results.append(work())

        def on_end(error: Exception | None) -> None:
            if ended.cancelled():
                return
            try:
                if error:
                    raise error
                ended.set_result(then(results[0]))
            except Exception as problem:
                ended.set_exception(problem)

        self.submit(write, on_end)
        return await ended

    async def sync(self, turns: int = 1) -> None:
        """Make all that is committed durable, after some turns in which others may join in."""
        syncs = self.syncs
        for _ in range(turns):
            await asyncio.sleep(0)
            if self.syncs > syncs:
                return
        self._journal.sync()
        self.syncs += 1

    def _gather(self, turns: int) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._gather, turns - 1)
        else:
            self._flush()

    def _flush(self) -> None:
        writes, durable, self._writes, self._wants_sync = self._writes, self._wants_sync, [], False
        try:
            while group := writes[:_LARGEST_GROUP]:
                works = [partial(each.context.run, each.work) for each in group]
                errors = self._journal.commit_each(works, durable=durable)
                self.syncs += durable and not any(errors)
                del writes[:_LARGEST_GROUP]
                for each, error in zip(group, errors, strict=True):
                    each.context.run(each.on_end, error)
        finally:
            for each in writes:  # Ctrl-C has cut the group short.
                each.on_end(JournalError("a write to the journal was interrupted"))
