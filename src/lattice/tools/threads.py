"""Runs blocking functions off the event loop.

The standard pool is joined at exit and has few threads, so one tool that never returns would
hang the process after its time-out had fired, and a wide MAP would queue unseen.

Waking the loop from a thread costs several times what a quick function does. So the loop waits an
instant for a function that is expected to be quick, and arranges to be woken only if it is not.
"""

import asyncio
import contextvars
import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

INSTANT = 0.0002
"""Seconds: the longest that the loop waits for calls that began together."""

_T = TypeVar("_T")


class _Job(Generic[_T]):
    def __init__(self, function: Callable[[], _T]) -> None:
        self._function = function
        self._context = contextvars.copy_context()
        self._error: BaseException | None = None
        self._waiter: asyncio.Future[None] | None = None
        self.unfinished = threading.Lock()
        self.unfinished.acquire()

    def run(self) -> None:
        try:
            self._value = self._context.run(self._function)
        except (SystemExit, StopIteration) as error:  # Neither can travel through a task.
            self._error = RuntimeError(repr(error))
        except BaseException as error:
            self._error = error
        self.unfinished.release()
        if (waiter := self._waiter) is not None:
            with suppress(RuntimeError):  # Its loop has closed.
                waiter.get_loop().call_soon_threadsafe(_wake, waiter)

    async def finished(self) -> None:
        self._waiter = asyncio.get_running_loop().create_future()
        if self.unfinished.locked():  # Asked last, so that `run` cannot miss the waiter.
            await self._waiter

    def result(self) -> _T:
        if self._error is not None:
            raise self._error
        return self._value


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class _Pool:
    def __init__(self) -> None:
        self._empty()
        if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
            os.register_at_fork(after_in_child=self._empty)

    def _empty(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle: list[None] = []
        """An entry for each thread that no job has a claim on."""

    def submit(self, job: Callable[[], None]) -> None:
        try:
            self._idle.pop()
        except IndexError:
            threading.Thread(target=self._work, name="lattice-tool", daemon=True).start()
        self._jobs.put(job)

    def _work(self) -> None:
        while True:
            self._jobs.get()()
            self._idle.append(None)


_POOL = _Pool()


async def in_thread(function: Callable[[], _T], *, is_quick: bool = False) -> _T:
    job, give_up = _Job(function), time.perf_counter() + INSTANT
    _POOL.submit(job.run)
    if is_quick:
        await asyncio.sleep(0)  # Calls that are ready together then share one change of thread.
        if job.unfinished.acquire(timeout=max(give_up - time.perf_counter(), 0)):
            return job.result()
    await job.finished()
    return job.result()
