"""Requests that wait together are worked on together, off the event loop."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_Waiting = list[tuple[Any, "asyncio.Future[Any]"]]

_MOST_AT_ONCE = 512


class Batcher:
    """Collects the requests in each queue, and runs them as one batch on a thread."""

    def __init__(self) -> None:
        self._queues: dict[object, tuple[_Waiting, asyncio.Task[None]]] = {}

    def submit(
        self, queue: object, work: Callable[[list[Item]], list[Result]], item: Item
    ) -> "asyncio.Future[Result]":
        """Add an item to a queue. Every caller with that `queue` must give equivalent `work`."""
        loop = asyncio.get_running_loop()
        key = (loop, queue)
        if key not in self._queues:
            waiting: _Waiting = []
            self._queues[key] = (waiting, loop.create_task(self._serve(key, waiting, work)))
        future: asyncio.Future[Result] = loop.create_future()
        self._queues[key][0].append((item, future))
        return future

    async def aclose(self) -> None:
        loop = asyncio.get_running_loop()
        tasks = [task for _, task in self._queues.values() if task.get_loop() is loop]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(
        self, key: object, waiting: _Waiting, work: Callable[[list[Any]], list[Any]]
    ) -> None:
        taken: _Waiting = []
        try:
            while waiting:
                taken = [each for each in waiting[:_MOST_AT_ONCE] if not each[1].done()]
                del waiting[:_MOST_AT_ONCE]
                if taken:
                    await _settle(taken, work)
        finally:
            del self._queues[key]
            for _, future in taken + waiting:
                future.cancel()


async def _settle(taken: _Waiting, work: Callable[[list[Any]], list[Any]]) -> None:
    try:
        results = await asyncio.to_thread(work, [item for item, _ in taken])
    except Exception as error:
        for _, future in taken:
            if not future.done():
                future.set_exception(error)
    else:
        for (_, future), result in zip(taken, results, strict=True):
            if not future.done():
                future.set_result(result)
