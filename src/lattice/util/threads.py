"""Runs blocking functions off the event loop, on daemon threads.

The standard pool is joined at exit and has few threads, so one tool that never returns would
hang the process after its time-out had fired, Ctrl-C would wait for a download, and a wide MAP
would queue unseen.

Waking the loop from a thread costs several times what a quick function does. So the loop waits an
instant for a function that is expected to be quick, and arranges to be woken only if it is not.
Quick functions that are ready together take turns on one thread for that instant.
"""

import asyncio
import contextvars
import os
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

INSTANT = 0.0002
"""Seconds: the longest that the loop waits for calls that began together."""

_T = TypeVar("_T")


class _Job(Generic[_T]):
    """One call of a blocking function, and its result."""

    def __init__(self, function: Callable[[], _T]) -> None:
        self._function = function
        self._context = contextvars.copy_context()
        self._error: BaseException | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def start(self) -> None:
        try:
            _POOL.submit(self.run)
        except RuntimeError as error:  # The system has no thread to give.
            self._error = error
            self._finish()

    def is_finished(self) -> bool:
        return not self._unfinished.locked()

    def block(self, seconds: float) -> None:
        if self._unfinished.acquire(timeout=seconds):
            self._unfinished.release()

    async def finished(self) -> None:
        self._waiter = asyncio.get_running_loop().create_future()
        if not self.is_finished():  # Asked last, so that `_finish` cannot miss the waiter.
            await self._waiter

    def result(self) -> _T:
        if self._error is not None:
            raise self._error
        return self._value

    def run(self) -> None:
        try:
            self._value = self._context.run(self._function)
        except (SystemExit, StopIteration) as error:  # Neither can travel through a task.
            self._error = RuntimeError(repr(error))
        except BaseException as error:
            self._error = error
        self._finish()

    def _finish(self) -> None:
        self._unfinished.release()
        if (waiter := self._waiter) is not None:
            with suppress(RuntimeError):  # Its loop has closed.
                waiter.get_loop().call_soon_threadsafe(_wake, waiter)


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class _Pool:
    """A pool of daemon threads that grows as it is needed."""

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
_QUICK: dict[asyncio.AbstractEventLoop, list[_Job[Any]]] = {}
"""The jobs of each loop's present turn. They share one change of thread."""


async def in_thread(function: Callable[[], _T], *, is_quick: bool = False) -> _T:
    job = _Job(function)
    if is_quick:
        if (loop := asyncio.get_running_loop()) not in _QUICK:
            loop.call_soon(_start_quick_jobs, loop)
        _QUICK.setdefault(loop, []).append(job)
        await asyncio.sleep(0)
    else:
        job.start()
    if not job.is_finished():
        await job.finished()
    return job.result()


def _start_quick_jobs(loop: asyncio.AbstractEventLoop) -> None:
    """Run the jobs in turn on one thread. After an instant, each one left gets its own."""
    unstarted = deque(jobs := _QUICK.pop(loop))
    with suppress(RuntimeError):  # The system has no thread to give, which `start` will report.
        _POOL.submit(partial(_take_each, unstarted, _Job.run))
        jobs[-1].block(INSTANT)
    _take_each(unstarted, _Job.start)


def _take_each(jobs: deque[_Job[Any]], do: Callable[[_Job[Any]], None]) -> None:
    """Empty a queue that another thread may be emptying too."""
    with suppress(IndexError):
        while jobs:
            do(jobs.popleft())
