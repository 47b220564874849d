"""How long memory's calls take, beside the libraries that one would otherwise use.

python -m benchmarks.memory [process] [stored] [search]

The peers are `cachetools`, `diskcache` and plain `redis`. It starts `redis-server` on loopback.
"""

import asyncio
import inspect
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cachetools
import diskcache
import numpy as np
import redis.asyncio

from lattice import ScopedMemory
from tests.memory.support import redis_server

TEXT = "a short remembered text"
OBJECT = {"order": "A-1234", "amount": 40, "approved": True}
HOUR = 3600
HOT_KEYS = 1000


async def micros(call: Callable[..., Any], keys: list[str], *value: object) -> float:
    """Return the median time of one call in microseconds, over batches of 100."""
    if is_async := inspect.isawaitable(first := call(keys[0], *value)):
        await first
    times = []
    for start in range(0, len(keys), 100):
        began = time.perf_counter()
        for key in keys[start : start + 100]:
            if is_async:
                await call(key, *value)
            else:
                call(key, *value)
        times.append((time.perf_counter() - began) / 100)
    return statistics.median(times) * 1e6


async def row(
    name: str,
    get: Callable[..., Any],
    put: Callable[..., Any],
    size: int,
    value: object,
    calls: int,
) -> None:
    await micros(put, [f"key {number}" for number in range(size)], value)
    cells = []
    for among in (HOT_KEYS, size):
        keys = [f"key {random.randrange(among)}" for _ in range(calls)]
        cells += [await micros(get, keys), await micros(put, keys, value)]
    print(f"| {name} | {size:,} |", " | ".join(f"{each:.1f}" for each in cells), "|", flush=True)


async def process() -> None:
    for size in (1000, 1_000_000):
        for name, value, limits in [
            ("text", TEXT, {}),
            ("an object", OBJECT, {}),
            ("text, with TTL and LRU", TEXT, {"ttl": HOUR, "max_entries": size}),
        ]:
            memory = ScopedMemory(**limits)
            await row(f"Lattice, {name}", memory.get, memory.set, size, value, 50_000)
        for cache in (cachetools.LRUCache(size), cachetools.TTLCache(size, HOUR)):
            name = f"cachetools.{type(cache).__name__}"
            await row(name, cache.get, cache.__setitem__, size, TEXT, 50_000)


async def stored() -> None:
    for size in (1000, 10_000):
        with tempfile.TemporaryDirectory() as folder, redis_server(folder) as url:
            for name, place in ("journal", {"journal": folder}), ("Redis", {"redis": url}):
                async with ScopedMemory(ttl=HOUR, max_entries=size, **place) as memory:
                    await row(f"Lattice, {name}", memory.get, memory.set, size, OBJECT, 2000)
            with diskcache.Cache(Path(folder, "d"), eviction_policy="least-recently-used") as cache:
                await row("diskcache, LRU", cache.get, cache.set, size, OBJECT, 2000)
            async with redis.asyncio.from_url(url) as client:
                await row("plain redis", client.get, client.set, size, json.dumps(OBJECT), 2000)


async def search() -> None:
    vectors = np.random.default_rng(0).normal(size=(10_000, 384)).astype("f4")
    with tempfile.TemporaryDirectory() as folder, redis_server(folder) as url:
        places = {"process": {}, "journal": {"journal": folder}, "Redis": {"redis": url}}
        for name, place in places.items():
            async with ScopedMemory(**place) as memory:
                for size, vector in enumerate(vectors, 1):
                    await memory.set(str(size), TEXT, embedding=vector)
                    if size in (1000, 10_000):
                        times = [await _seconds(memory.search(vector)) for _ in range(5)]
                        print(
                            f"search of {size:,}, {name}: {statistics.median(times) * 1e3:.0f} ms"
                        )


async def _seconds(work: Any) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


if __name__ == "__main__":
    print("| µs | keys | get | set | get, any key | set, any key |")
    for part in (process, stored, search):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            asyncio.run(part())
