"""What is particular to one store."""

import asyncio
import sqlite3
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import numpy as np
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


@pytest.mark.parametrize("form", [" {}\n", "{}?decode_responses=True", "{}/0?protocol=3"])
async def test_a_url_as_people_have_it(url, form):
    async with ScopedMemory(redis=form.format(url)) as memory:
        await memory.set("k", 1, embedding=[-1.0, 0.5])
        assert await memory.keys() == ["k"]
        assert [each.value for each in await memory.search([1, 1])] == [1]


def test_a_url_in_place_of_the_scope_is_not_quoted(closed_port):
    with pytest.raises(LatticeError, match="pass it as `redis=`") as caught:
        ScopedMemory(f"redis://:{PASSWORD}@127.0.0.1:{closed_port}")
    assert "horse" not in str(caught.value)


async def test_threads_each_keep_one_connection_to_redis(url, client):
    memory = ScopedMemory(redis=url)

    async def add():
        async with memory:
            for _ in range(30):
                while not await memory.compare_and_swap("n", n := await memory.get("n", 0), n + 1):
                    pass

    await memory.set("n", 0)
    before = client.info()["total_connections_received"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: asyncio.run(add()), range(4)))
    assert await memory.get("n") == 120
    assert client.info()["total_connections_received"] - before == 4
    await memory.aclose()


async def test_a_journal_belongs_to_the_thread_that_opened_it(tmp_path):
    async with ScopedMemory(journal=tmp_path / "j.db") as memory:
        await memory.set("k", 1)
        with pytest.raises(LatticeError, match="make one for each thread"):
            await asyncio.to_thread(asyncio.run, memory.get("k"))
        assert await memory.get("k") == 1


async def test_a_timedelta_and_numpy_s_numbers_will_do():
    memory = ScopedMemory(max_entries=np.int64(2), ttl=np.float32(60), embedder="words")
    await memory.set("brief", 1, ttl=timedelta(milliseconds=1))
    await memory.set("kept", 2, ttl=timedelta(days=1))
    await asyncio.sleep(0.01)
    found = await memory.search("kept", limit=np.int64(2), min_score=np.float32(-1))
    assert [each.key for each in found] == ["kept"]


def test_a_number_is_not_a_scope():
    with pytest.raises(LatticeError, match="a scope is text, not of type int"):
        ScopedMemory().scope(42)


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
