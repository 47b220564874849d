"""What every policy does, over either reward model."""

from functools import partial

import numpy as np
import pytest

from lattice import Router
from tests.routing.support import SIZE, Named, play, tasks, team


@pytest.fixture(params=["epsilon_greedy", "ucb", "thompson"])
def policy(request):
    return request.param


@pytest.fixture(params=["linear", "mlp"])
def new(request, policy):
    return partial(Router, embedding_dim=SIZE, policy=policy, reward_model=request.param, seed=1)


@pytest.mark.parametrize(("right", "wrong"), [(1, 0), (0.9, 0.8), (-2, -40)])
async def test_it_learns_who_is_best_at_what(new, right, wrong):
    assert np.mean((await play(new(team()), tasks(300), right, wrong))[200:]) >= 0.9


async def test_it_estimates_rewards(new):
    router = new(team("ab"))
    for task, _ in tasks(100):
        await router.learn(task, "a", 0.3)
        await router.learn(task, "b", 0.7)
    decision = await router.route(task, explore=False)
    assert decision.agent_id == "b"
    assert decision.estimates == pytest.approx({"a": 0.3, "b": 0.7}, abs=0.05)


async def test_an_agent_added_later_is_tried_and_finds_its_work(new):
    router = new(team("ab"))
    await play(router, tasks(150))
    router.add_agent(Named("c"))
    assert (await router.route(np.ones(SIZE))).agent_id == "c"
    assert np.mean((await play(router, tasks(300, seed=1)))[200:]) >= 0.9


async def test_an_agent_that_always_fails_is_soon_left_alone(new):
    router = new(team(["broken", "sound"]))
    were_right = await play(router, ((task, "sound") for task, _ in tasks(300)))
    assert were_right.count(False) <= 30
    assert were_right[200:].count(False) <= 7


async def test_only_an_eligible_agent_is_chosen(new):
    router = new([Named("a"), *(Named(n, capabilities=["sql", n]) for n in "bc")])
    await play(router, ((task, "a") for task, _ in tasks(30)))
    for task, _ in tasks(20):
        assert (await router.route(task, needs=["sql"])).estimates.keys() == {"b", "c"}
        assert (await router.route(task, needs=["sql", "c"])).agent_id == "c"
        assert (await router.route(task, needs="sql", among=["a", "b"])).agent_id == "b"


async def test_a_seed_fixes_the_choices_and_length_is_nothing(new):
    longer = ((task * 1024, best) for task, best in tasks(60))
    assert await play(new(team()), tasks(60)) == await play(new(team()), longer)


async def test_what_it_learns_lasts(new, tmp_path):
    """Past a snapshot, so that both it and the rewards after it are read."""
    task, _ = next(tasks(1, seed=5))
    async with new(team(), journal=tmp_path / "j.db") as router:
        await play(router, tasks(270))
        before = await router.route(task, explore=False)
    async with new(team("cba"), journal=tmp_path / "j.db", seed=2) as router:
        assert (await router.route(task)).estimates == pytest.approx(before.estimates, abs=1e-5)
        assert np.mean(await play(router, tasks(30, seed=6))) >= 0.8
