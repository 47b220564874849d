"""What is particular to one store."""

import asyncio
import sqlite3
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from lattice import LatticeError, ScopedMemory
from tests.memory.support import PASSWORD, free_port, redis_server


async def refusal(url):
    with pytest.raises(LatticeError) as caught:
        async with ScopedMemory(redis=url) as memory:
            await memory.get("k")
    assert caught.value.__context__ is None or caught.value.__suppress_context__
    assert "horse" not in str(caught.value)
    return str(caught.value)


async def test_an_unreachable_redis_is_named_without_its_password(closed_port):
    said = await refusal(f"redis://me:{PASSWORD}@127.0.0.1:{closed_port}/0?password={PASSWORD}")
    assert f"Redis at 127.0.0.1:{closed_port} cannot be reached" in said


async def test_a_wrong_or_missing_password(url):
    assert "refused the password" in await refusal(url.replace("correct", "wrong"))
    assert "or wants one" in await refusal(url.replace(f":{PASSWORD}@", ""))


@pytest.mark.parametrize(
    "form", ["{}", "http://:horse@{}", "redis://:a/horse@{}", "redis://:a#horse@{}", "redis://{}/x"]
)
async def test_a_bad_url_is_not_quoted(form, closed_port):
    assert "has the wrong form" in await refusal(form.format(f"127.0.0.1:{closed_port}"))


async def test_a_newer_layout_is_refused_and_left_alone(url, client):
    client.set("lattice:memory:layout", 2)
    assert "in layout 2, but this Lattice reads 1" in await refusal(url)
    async with ScopedMemory(redis=url) as memory:
        for change in (memory.set("k", 1), memory.clear()):
            with pytest.raises(LatticeError, match="layout 2"):
                await change
    assert client.keys() == [b"lattice:memory:layout"]


async def test_redis_removes_a_scope_that_has_expired(url, client):
    async with ScopedMemory("run", redis=url, ttl=0.05, embedder="words") as memory:
        await memory.set("k", 1, text="a note")
        await memory.search("note")
    await asyncio.sleep(0.08)
    assert client.keys() == [b"lattice:memory:layout"]


async def test_it_carries_on_when_redis_is_back(tmp_path):
    port = free_port()
    with redis_server(tmp_path, port) as url:
        memory = ScopedMemory(redis=url)
        await memory.set("k", 1)
    with redis_server(tmp_path, port):
        await asyncio.sleep(0.01)
        await memory.set("k", 2)
        assert await memory.get("k") == 2
        await memory.aclose()


async def test_a_changed_byte_in_the_journal_is_noticed(tmp_path):
    async with ScopedMemory(journal=tmp_path / "j.db") as memory:
        await memory.set("limit", 100)
        with closing(sqlite3.connect(tmp_path / "j.db")) as database, database:
            (value,) = database.execute("SELECT value FROM memory").fetchone()
            database.execute("UPDATE memory SET value = ?", [value[:-3] + b"900"])
        with pytest.raises(LatticeError, match="damaged"):
            await memory.get("limit")


def test_threads_lose_no_increment():
    memory = ScopedMemory()

    async def add():
        for _ in range(3000):
            while not await memory.compare_and_swap("n", n := await memory.get("n"), (n or 0) + 1):
                pass

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: asyncio.run(add()), range(4)))
    assert asyncio.run(memory.get("n")) == 12_000


async def test_rewriting_a_key_with_a_ttl_takes_no_more_room():
    memory = ScopedMemory(ttl=3600)
    tracemalloc.start()
    for number in range(20_000):
        await memory.set("k", number)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 500_000
