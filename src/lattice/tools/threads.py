"""Runs blocking functions off the event loop.

The standard pool is joined at exit and has few threads, so one tool that never returns would
hang the process after its time-out had fired, and a wide MAP would queue unseen.
"""

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")

_jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
_idle = threading.Semaphore(0)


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

    _jobs.put(job)
    if not _idle.acquire(blocking=False):
        threading.Thread(target=_work, name="lattice-tool", daemon=True).start()
    return asyncio.wrap_future(future)


def _work() -> None:
    while True:
        _jobs.get()()
        _idle.release()
