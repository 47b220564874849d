"""DBOS, on its SQLite system database. Steps that run at once are gathered, with no queue."""

import asyncio
from contextlib import contextmanager
from functools import partial

from dbos import DBOS


@DBOS.step()
def add_one(n: int) -> int:
    return n + 1


@DBOS.step()
async def add_one_async(n: int) -> int:
    return n + 1


@DBOS.workflow()
def in_turn(steps: int, n: int) -> int:
    for _ in range(steps):
        n = add_one(n)
    return n


@DBOS.workflow()
async def at_once(numbers: list[int]) -> list[int]:
    return await asyncio.gather(*map(add_one_async, numbers))


@contextmanager
def _launched(folder):
    url = f"sqlite:///{folder / 'system.db'}"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    try:
        with asyncio.Runner() as runner:
            yield runner.get_loop().run_until_complete
    finally:
        DBOS.destroy()


@contextmanager
def chain(steps, folder):
    with _launched(folder):
        yield partial(in_turn, steps)


@contextmanager
def parallel(steps, folder):
    with _launched(folder) as complete:
        yield lambda n: complete(at_once([n] * steps))


@contextmanager
def each(items, folder):
    with _launched(folder) as complete:
        yield lambda numbers: complete(at_once(numbers))
