import io
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from lattice import LatticeError, Router
from lattice.journal.sqlite import SqliteJournal
from tests.routing.support import SIZE, Named, play, tasks, team

VECTOR = np.ones(SIZE, np.float32)


def stored(sql):
    with closing(sqlite3.connect("j.db")) as database:
        return database.execute(sql).fetchall()


def test_a_vector_needs_no_model_and_leaves_no_file(tmp_path):
    script = """
import asyncio, sys, numpy
from lattice import Router
from tests.routing.support import Named
router = Router(agents=[Named("echo")], embedding_dim=384)
decision = asyncio.run(router.route(numpy.zeros(384, "f4")))
print(decision.agent_id, sorted({"onnxruntime", "huggingface_hub", "redis"} & set(sys.modules)))
"""
    path = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})"
    said = subprocess.check_output([sys.executable, "-c", path + script], text=True)
    assert (said, list(tmp_path.iterdir())) == ("echo []\n", [])


async def test_it_routes_text_by_its_words():
    topics = {
        "a": "refund for order {}",
        "b": "reset password of user {}",
        "c": "parcel {} is late",
    }
    stream = [(topics[best].format(n), best) for n, (_, best) in enumerate(tasks(90))]
    assert np.mean((await play(Router(team(), embedder="words", seed=0), stream))[60:]) >= 0.9


class Blind:
    name = "blind"

    async def embed(self, texts):
        return np.ones((len(texts), SIZE))


@pytest.mark.parametrize("texts", [("x" * 20, "x" * 900), ("ab cd ef gh " * 5, "12 34 56 78 " * 5)])
async def test_length_and_numbers_count_too(texts):
    router = Router(team("ab"), SIZE, embedder=Blind(), seed=0)
    assert all((await play(router, list(zip(texts, "ab", strict=True)) * 60))[100:])


async def test_a_task_s_type_gives_a_head_start_which_rewards_overrule():
    agents = [Named("a"), Named("b", capabilities=["billing"]), Named("c")]
    types = {"billing": ["invoice", "refund"], "shipping": "parcel"}
    router = Router(agents, embedder="words", task_types=types)
    first = await router.route("refund my invoice")
    assert (first.task_type, first.agent_id) == ("billing", "b")
    assert all((await play(router, [("refund my invoice", "c")] * 30))[20:])


@pytest.mark.model
async def test_the_real_embedder_knows_the_usual_types():
    expected = {
        "Why does my JavaScript loop throw an exception?": "code",
        "What is 17 times 23?": "math",
        "Summarise the minutes": "summary",
        "Render this note in Italian": "translation",
    }
    async with Router(team()) as router:
        assert {text: (await router.route(text)).task_type for text in expected} == expected
    async with Router(team(), 8) as router:
        with pytest.raises(LatticeError, match="384 dimensions, but 8"):
            await router.route("text")


@pytest.mark.parametrize("text", ["", "\ud800", "9" * 1_000_000, "猫"], ids=range(4))
async def test_any_text_can_be_routed(text):
    router = Router(team("a"), embedder="words")
    await router.feedback(await router.route(text), True)
    assert np.isfinite((await router.route(text)).estimates["a"])


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (np.ones(SIZE + 1), "has 25 dimensions, but 24 are expected"),
        (np.ones((2, SIZE)), r"shape \(2, 24\)"),
        (VECTOR * np.nan, "NaN or infinity"),
        ([[1], [1, 2]], "one row of numbers"),
        (["1"] * SIZE, "one row of numbers"),
        (None, "not a NoneType"),
    ],
)
async def test_a_bad_embedding(task, message):
    with pytest.raises(LatticeError, match=message):
        await Router(team(), SIZE).route(task)


@pytest.mark.parametrize("journal", [None, ":memory:"])
async def test_a_bad_or_second_reward_teaches_nothing(journal):
    router = Router(team("a"), SIZE, journal=journal)
    decision = await router.route(VECTOR)
    for reward in (float("nan"), np.float32("inf"), "1", None, 1e9, Decimal("NaN"), np.ones(2)):
        with pytest.raises(LatticeError, match="a reward cannot be"):
            await router.feedback(decision, reward)
    with pytest.raises(LatticeError, match="not this router's"):
        await router.feedback(await Router(team(), SIZE).route(VECTOR), 0)
    await router.feedback(decision, np.float32(1))
    learned = (await router.route(VECTOR)).estimates
    with pytest.raises(LatticeError, match="has had its reward"):
        await router.feedback(decision, 0)
    assert (await router.route(VECTOR)).estimates == learned


@pytest.mark.parametrize("reward", [Decimal("0.5"), np.array(0.5), np.array([0.5])])
async def test_an_agent_stands_for_its_id_and_any_number_is_a_reward(reward):
    a, b = team("ab")
    router = Router(a, SIZE)
    router.add_agent(b)
    await router.learn(VECTOR, a, reward)
    assert (await router.route(VECTOR, among=[a])).estimates == pytest.approx({"a": 0.5}, abs=0.05)
    router.remove_agent(a)
    assert (await router.route(VECTOR)).estimates.keys() == {"b"}


async def test_an_embedder_that_cannot_load_says_how_to_do_without():
    async with Router(team(), embedder="./missing") as router:
        with pytest.raises(LatticeError, match='without a model, pass embedder="words"'):
            await router.route("text")


async def test_no_eligible_agent():
    router = Router([Named("a", capabilities=["search"]), Named("b", capabilities=["sql"])], SIZE)
    for options, message in [
        ({"needs": ["serch"]}, "did you mean `search`"),
        ({"needs": ["search", "sql"]}, "no agent has all of these capabilities: search, sql"),
        ({"among": ["z"]}, "no agent `z`"),
        ({"needs": 5}, "list capabilities by name"),
        ({"among": 5}, "no agent `5`"),
        ({"among": []}, "no agent to route to"),
    ]:
        with pytest.raises(LatticeError, match=message):
            await router.route(VECTOR, **options)
    router.remove_agent("b")
    with pytest.raises(LatticeError, match="capabilities: sql"):
        await router.route(VECTOR, needs="sql")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "greedy"}, "'ucb', 'thompson' or 'epsilon_greedy'"),
        ({"embedding_dim": 0}, "embedding_dim"),
        ({"exploration": float("nan")}, "exploration"),
        ({"agents": team("aa")}, "`a` already"),
        ({"agents": ["a"]}, "not an agent"),
        ({"agents": None}, "not an agent"),
        ({"agents": {1: Named("a")}}, "id is text"),
        ({"embedding_dim": True}, "embedding_dim"),
        ({"journal": True}, "`journal` cannot be True"),
        ({"journal": ""}, "`journal` cannot be ''"),
        ({"embedder": len}, "not an embedder"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(LatticeError, match=message):
        Router(**options)


async def test_another_router_gives_the_reward_by_id():
    async with (
        Router(team("a"), SIZE, journal="j.db") as one,
        Router(team("a"), SIZE, journal="j.db") as other,
        Router(team("a"), SIZE, journal="j.db", name="stranger") as stranger,
    ):
        decision = await one.route(VECTOR)
        with pytest.raises(LatticeError, match="not this router's"):
            await stranger.feedback(decision.decision_id, 1)
        await other.feedback(decision.decision_id, 1)
        assert (await one.route(VECTOR)).estimates["a"] > 0.8
        assert (await stranger.route(VECTOR)).estimates["a"] == 0


PLAYER = """
import asyncio
from lattice import Router
from tests.routing.support import *

async def main():
    async with Router(team(), SIZE, journal="j.db") as router:
        await router.route(np.ones(SIZE))
        print(flush=True), input()
        await play(router, tasks(300, seed=int(sys.argv[1])))

asyncio.run(main())
"""


async def test_processes_learn_together_and_pruning_forgets_nothing():
    path = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})"
    command = [sys.executable, "-c", path + PLAYER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    async with Router(team(), SIZE, journal="j.db") as left_behind:
        await left_behind.route(VECTOR)
        with (
            subprocess.Popen([*command, "1"], **pipes) as one,
            subprocess.Popen([*command, "2"], **pipes) as other,
        ):
            for each in (one, other):
                each.stdout.readline()
            for each in (one, other):
                each.stdin.write(b"\n")
                each.stdin.flush()
        assert (one.returncode, other.returncode) == (0, 0)
        assert stored("SELECT count(DISTINCT number), max(number) FROM decisions") == [(600, 600)]
        learned = (await left_behind.route(VECTOR)).estimates
    with closing(SqliteJournal(Path("j.db"))) as journal:
        journal.prune(time.time())
    assert stored("SELECT count(*) FROM decisions")[0][0] < 256
    async with Router(team(), SIZE, journal="j.db") as fresh:
        assert (await fresh.route(VECTOR)).estimates == pytest.approx(learned, abs=1e-5)
        assert np.mean(await play(fresh, tasks(30, seed=3))) >= 0.9


def archive(**arrays):
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (archive(header=np.frombuffer(json.dumps({"format": 2}).encode(), "u1")), "in format 2"),
        (archive(header=np.array([{"pickled": 1}])), "damaged"),
        (b"nonsense", "damaged"),
    ],
    ids=["newer", "pickle", "nonsense"],
)
async def test_a_snapshot_that_cannot_be_read_is_refused(content, message):
    async with Router(team(), SIZE, journal="j.db") as router:
        await router.route(VECTOR)
        with closing(SqliteJournal(Path("j.db"))) as journal:
            journal.routers.put_snapshot(stored("SELECT router FROM decisions")[0][0], 9, content)
        with pytest.raises(LatticeError, match=message):
            await router.route(VECTOR)
