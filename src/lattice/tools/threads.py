"""Runs blocking functions off the event loop.

The standard pool is joined at exit and has few threads, so one tool that never returns would
hang the process after its time-out had fired, and a wide MAP would queue unseen.
"""

import asyncio
import contextvars
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")


class _Pool:
    def __init__(self) -> None:
        self._empty()
        if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
            os.register_at_fork(after_in_child=self._empty)

    def _empty(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="lattice-tool", daemon=True).start()

    def _work(self) -> None:
        while True:
            self._jobs.get()()
            self._idle.release()


_POOL = _Pool()


def in_thread(function: Callable[[], _T]) -> asyncio.Future[_T]:
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def job() -> None:
        try:
            future.set_result(context.run(function))
        except (SystemExit, StopIteration) as error:  # Neither can travel through a future.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    _POOL.submit(job)
    return asyncio.wrap_future(future)
