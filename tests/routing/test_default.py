"""The router as it comes: which reward model it follows, and an agent that breaks."""

import tracemalloc

import numpy as np

from lattice import Router
from tests.routing.support import SIZE, play, tasks, team

WIDE = 128


async def test_where_the_task_settles_the_reward_it_is_the_network():
    routers = [Router(team(), SIZE, seed=0, **how) for how in ({}, {"reward_model": "mlp"})]
    for router in routers:
        assert np.mean((await play(router, tasks(400)))[200:]) >= 0.95
    default, network = [(await each.route(np.ones(SIZE))).estimates for each in routers]
    assert default == network


async def test_where_rewards_are_mostly_luck_it_does_not_fit_them_even_after_a_restart():
    dice = np.random.default_rng(0)
    vectors = dice.normal(size=(1000, WIDE))
    chances = 0.5 + 0.2 * np.sign(vectors[:, 0])
    rewards = dice.random(len(chances)) < chances

    async def error(**how):
        async with Router(team("a"), WIDE, journal="j.db", seed=0, **how) as router:
            for vector, reward in zip(vectors[:768], rewards, strict=False):
                await router.learn(vector, "a", reward)
        # No reward follows the last snapshot, so that alone says which model leads.
        async with Router(team("a"), WIDE, journal="j.db", **how) as router:
            estimates = [(await router.route(each)).estimates["a"] for each in vectors[768:]]
        return np.mean((estimates - chances[768:]) ** 2)

    assert await error() < await error(reward_model="mlp") / 2


async def test_a_wide_embedding_gets_no_square_matrices():
    tracemalloc.start()
    decision = await Router(team(), 4096).route(np.ones(4096))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(decision.estimates) == 3
    assert peak < 4096 * 4096 * 4


async def test_an_agent_that_breaks_is_rested_and_comes_back_once_mended():
    async def calls_of_a(router, count, reward):
        calls = 0
        for task, _ in tasks(count):
            decision = await router.route(task)
            calls += decision.agent_id == "a"
            await router.feedback(decision, reward if decision.agent_id == "a" else 0.8)
        return calls

    async with Router(team("ab"), SIZE, journal="j.db", seed=0) as router:
        assert await calls_of_a(router, 748, 1) > 700
        assert await calls_of_a(router, 20, 0) < 15
    async with Router(team("ab"), SIZE, journal="j.db", seed=0) as router:  # From the snapshot.
        assert await calls_of_a(router, 8, 0) < 5
        assert await calls_of_a(router, 200, 0) < 25
        assert await calls_of_a(router, 200, 1) > 100
