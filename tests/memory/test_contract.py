"""What every store does alike."""

import asyncio
import json
import random
import subprocess
import sys
from collections import OrderedDict
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from pydantic import BaseModel

from lattice import LatticeError, ScopedMemory
from tests.memory.support import POSTGRES

SOON = 0.05
shared = pytest.mark.parametrize("place", ["journal", "redis", POSTGRES], indirect=True)


async def test_values_come_back_as_they_went_in(memory):
    values = [
        None,
        True,
        0,
        -1.5,
        0.1 + 0.2,
        10**30,
        "",
        "NaN",
        "naïve 猫\0",
        [],
        {"b": [1], "a": {}},
    ]
    for value in values:
        await memory.set("k", value)
        assert json.dumps(await memory.get("k", "absent")) == json.dumps(value)
    assert (await memory.get("other"), await memory.get("other", 7)) == (None, 7)


async def test_python_objects_become_json(memory):
    class Claim(BaseModel):
        amount: Decimal
        day: date

    await memory.set("k", {"claims": (Claim(amount=Decimal("4.50"), day=date(2025, 3, 3)),)})
    assert await memory.get("k") == {"claims": [{"amount": 4.5, "day": "2025-03-03"}]}


async def test_a_value_is_a_copy(memory):
    await memory.set("k", value := {"lines": [1]})
    value["lines"].append(2)
    (await memory.get("k"))["lines"].append(3)
    assert await memory.get("k") == {"lines": [1]}


async def test_a_scope_reads_outwards_and_writes_to_itself(memory):
    team, other = memory.scope("team"), memory.scope("team2")
    task = memory.scope("team/task")
    await memory.set("tone", "plain")
    await team.set("tone", "warm")
    await task.set("draft", 1)
    assert [await each.get("tone") for each in (memory, team, task, other)] == [
        *("plain", "warm", "warm", "plain")
    ]
    assert (await team.get("draft"), await team.scope("task").get("draft")) == (None, 1)
    assert (await task.keys(), await task.keys(inherited=False)) == (["draft", "tone"], ["draft"])
    assert (await task.delete("tone"), await team.delete("tone")) == (False, True)
    assert (await task.get("tone"), task.path) == ("plain", "team/task")


async def test_clear_takes_inner_scopes_and_no_others(memory):
    kept = ["", "a0", "a-b", "ab", "b", "b/a*", "values"]
    gone = ["a*", "a*/b", "a*/b/values", "[ab]", "\\", "%"]
    for path in kept + gone:
        await memory.scope(path).set("k", path)
    for path in ("a*", "[ab]", "\\", "%", "a"):
        await memory.scope(path).clear()
    assert [path for path in kept + gone if await memory.scope(path).keys(inherited=False)] == kept


async def test_an_entry_expires(memory):
    inner, brief = memory.scope("a"), memory.scope("b", ttl=SOON)
    await memory.set("k", "outer")
    await inner.set("k", "inner", ttl=SOON)
    await inner.set("renewed", 1, ttl=SOON)
    await inner.set("renewed", 2)
    await inner.set("later", 3, ttl=600)
    await brief.set("by default", 1)
    await asyncio.sleep(SOON * 1.5)
    assert [await inner.get(key) for key in ("k", "renewed", "later")] == ["outer", 2, 3]
    assert await brief.keys() == ["k"]
    assert [each.value for each in await inner.search("inner k", limit=1)] == ["outer"]
    assert not await inner.delete("k")
    assert await brief.compare_and_swap("by default", None, 2)


async def test_an_expired_entry_goes_before_a_live_one(memory):
    small = memory.scope("a", max_entries=2)
    await small.set("oldest", 1)
    await small.set("brief", 2, ttl=SOON)
    await asyncio.sleep(SOON * 1.5)
    await small.set("new", 3)
    assert await small.keys() == ["new", "oldest"]


async def test_the_least_recently_used_is_evicted(memory):
    await memory.set("outer", "is not counted")
    small, model, dice = memory.scope("a", max_entries=5), OrderedDict(), random.Random(1)
    for number in range(400):
        key, action = f"k{dice.randrange(9)}", dice.random()
        if action < 0.5:
            await small.set(key, number)
            model[key] = number
        elif action < 0.9:  # A read from further in is a use too.
            assert await small.scope("b").get(key) == model.get(key)
        else:
            assert await small.delete(key) == (model.pop(key, None) is not None)
        if key in model:
            model.move_to_end(key)
        if len(model) > 5:
            model.popitem(last=False)
    assert await small.keys() == sorted([*model, "outer"])


async def test_compare_and_swap(memory):
    inner = memory.scope("a")
    assert await memory.compare_and_swap("k", None, {"a": 1, "b": [True]})
    assert not await memory.compare_and_swap("k", None, "second")
    assert not await inner.compare_and_swap("k", {"a": 1, "b": [1]}, "true is not 1")
    assert await inner.compare_and_swap("k", {"b": [True], "a": 1.0}, "inner")
    assert (await inner.get("k"), await memory.get("k")) == ("inner", {"a": 1, "b": [True]})


async def test_of_many_who_swap_at_once_one_wins(memory):
    won = await asyncio.gather(*(memory.compare_and_swap("k", None, n) for n in range(80)))
    assert (won.count(True), await memory.get("k")) == (1, won.index(True))


COUNTER = """
import asyncio, json, sys
from lattice import ScopedMemory

async def main():
    async with ScopedMemory(**json.loads(sys.argv[1])) as memory:
        await memory.get("n")
        print(flush=True), input()
        for _ in range(150):
            while not await memory.compare_and_swap("n", n := await memory.get("n"), (n or 0) + 1):
                pass

asyncio.run(main())
"""


@shared
async def test_processes_lose_no_increment(place, memory):
    command = [sys.executable, "-c", COUNTER, json.dumps(place)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as other:
        for each in (one, other):
            each.stdout.readline()
        for each in (one, other):
            each.stdin.write(b"\n")
            each.stdin.flush()
    assert await memory.get("n") == 300


async def test_search_by_text(memory):
    inner = memory.scope("a")
    await memory.set("refunds", {"policy": "Refunds are paid within thirty days"})
    await memory.set("parcels", "Refunds for parcels, hidden by the inner scope")
    await inner.set("parcels", "Delivery takes a week")
    await inner.set("x1", 42, text="opening hours of the shop")
    await memory.scope("b").set("refunds 2", "refunds paid, in another scope")
    found = await inner.search("when are refunds paid?")
    assert (found[0].key, found[0].scope) == ("refunds", "")
    assert {each.key for each in found} == {"refunds", "parcels", "x1"}
    (hours,) = await inner.search("opening hours", min_score=0.5)
    assert (hours.key, hours.value, hours.scope) == ("x1", 42, "a")


async def test_search_by_vector(memory):
    for key, vector in {"east": [5, 0], "north": [0, 1], "between": np.ones(2, np.float32)}.items():
        await memory.set(key, key, embedding=vector)
    await memory.set("plain", "has no vector")
    found = await memory.search([1, 0], limit=2)
    assert [(each.key, round(each.score, 3)) for each in found] == [("east", 1), ("between", 0.707)]
    with pytest.raises(LatticeError, match=r"query has 3 dimensions, but the entry .* has 2"):
        await memory.search([1, 0, 0])


class Counting:
    def __init__(self, name="counting"):
        self.name, self.texts, self.meanwhile = name, [], None

    async def embed(self, texts):
        self.texts += texts
        if work := self.meanwhile:
            self.meanwhile = None
            await work
        return np.array([[text.count("a"), text.count("b")] for text in texts])


async def test_an_entry_is_embedded_once_and_only_when_searched(place):
    async with ScopedMemory(embedder=(embedder := Counting()), **place) as memory:
        assert await memory.search("a") == []
        await memory.set("1", "a")
        await memory.set("2", "b")
        assert embedder.texts == []
        embedder.meanwhile = memory.set("2", "aaa b")
        await memory.search("a")
        embedder.texts.clear()
        assert [round(each.score, 2) for each in await memory.search("a")] == [1, 0.95]
        await memory.search("b")
        assert embedder.texts == ["2: aaa b", "a", "b"]


@shared
async def test_it_lasts_and_another_embedder_starts_afresh(place):
    for name, embedded in ("one", ["k: a", "a"]), ("one", ["a"]), ("two", ["k: a", "a"]):
        async with ScopedMemory("s", embedder=(embedder := Counting(name)), **place) as memory:
            await memory.compare_and_swap("k", None, "a")
            assert [each.value for each in await memory.search("a")] == ["a"]
            assert embedder.texts == embedded


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def circular():
    (value := []).append(value)
    return value


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.set("", 1), "not a key"),
        (lambda m: m.get(42), "a key is text, not of type int"),
        (lambda m: m.get("\ud800"), "not a key"),
        (lambda m: m.set("k" * 20_001, 1), "at most 20,000"),
        (lambda m: m.set("k", {"a": [float("nan")]}), r"a\[0\] is nan"),
        (lambda m: m.set("k", object()), "cannot be remembered"),
        (lambda m: m.set("k", "\ud800"), "cannot be remembered"),
        (lambda m: m.set("k", nested(65)), "more than 64 levels"),
        (lambda m: m.set("k", circular()), "cannot be remembered"),
        (lambda m: m.set("k", "x" * 16_000_000), "over the limit"),
        (lambda m: m.set("k", 1, ttl=0), "time to live"),
        (lambda m: m.set("k", 1, ttl=float("nan")), "time to live"),
        (lambda m: m.set("k", 1, embedding=[1, float("inf")]), "NaN or infinity"),
        (lambda m: m.set("k", 1, embedding=[1], text="a"), "not both"),
        (lambda m: m.scope("customers/"), "empty name"),
        (lambda m: m.scope("a", max_entries=0), "max_entries"),
        (lambda m: m.search(" "), "empty"),
        (lambda m: m.search("a", limit=0), "limit"),
    ],
)
@pytest.mark.parametrize("place", ["process"], indirect=True)
async def test_bad_input_is_refused_and_changes_nothing(memory, call, message):
    await memory.set("k", "before")
    with pytest.raises(LatticeError, match=message):
        await call(memory)
    assert await memory.get("k") == "before"


@pytest.mark.model
async def test_the_real_embedder_finds_by_meaning():
    async with ScopedMemory() as memory:
        await memory.set("a", "Customers get their money back within thirty days")
        await memory.set("b", "The warehouse is shut on Sundays")
        assert (await memory.search("refund policy"))[0].key == "a"
        assert (await memory.search("weekend opening hours"))[0].key == "b"
