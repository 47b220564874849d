"""Runs jobs side by side, and gives their results in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Coroutine, Iterable
from typing import Any, TypeVar

_T = TypeVar("_T")


async def in_order(
    jobs: Iterable[Coroutine[Any, Any, _T]], window: int
) -> AsyncGenerator[_T, None]:
    """Yield the jobs' results in order, with at most `window` started and not yet yielded."""
    started: deque[asyncio.Task[_T]] = deque()
    try:
        for job in jobs:
            started.append(asyncio.create_task(job))
            if len(started) >= window:
                yield await started.popleft()
        while started:
            yield await started.popleft()
    finally:
        for task in started:
            task.cancel()
        await asyncio.gather(*started, return_exceptions=True)
