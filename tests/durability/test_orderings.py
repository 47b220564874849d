"""The order in which effects finish changes no successful run's output, and passes no limit."""

import asyncio
import random
import re
from collections import defaultdict
from functools import partial

import pytest

from tests.durability.crashing import audit, audit_record
from tests.durability.generator import generate
from tests.durability.world import World, number_for

SHUFFLES = 3


def check_limits(world, limits, _tag):
    inside = defaultdict(set)
    for tag in world.busy:
        scope = tag.split("/")[:1]
        for part in tag.split("/")[1:]:
            name = re.match(r"\w+", part)[0]
            inside[re.sub(r"^a$", "", scope[-1]), tuple(scope)].add(name)
            inside[name, (*scope, name)].add(part)
            scope.append(part)
    for (name, _), working in inside.items():
        if len(working) > limits.get(name, len(working)):
            world.note("crowded", name, *world.busy)


async def run_shuffled(world, generated, order):
    """Answers come all at once, and also while calls are under way."""
    world.forget()
    world.random = random.Random(order)
    world.on_call = partial(check_limits, world, generated.limits)
    async with world.runtime(":memory:") as runtime:
        run = await runtime.run(generated.workflow, {"id": "a"})
        while requests := await runtime.inbox():
            world.random.shuffle(requests)
            answers = (runtime.answer(each, number_for(each.ask)) for each in requests)
            await asyncio.gather(*answers, return_exceptions=True)  # Some are withdrawn meanwhile.
        (run,) = await world.attend(runtime)
        await audit_record(runtime, run)
        assert not await runtime.inbox()
        assert not world.busy
    world.diary = [each for entry in world.diary for each in (entry, ("committed",))]
    audit(world)
    assert not world.entries("crowded")
    return run


@pytest.mark.parametrize("seed", range(24))
async def test_any_order_gives_the_same_output(seed, tmp_path):
    world, generated = World(tmp_path / "diary"), generate(seed, tmp_path)
    runs = [await run_shuffled(world, generated, order) for order in range(SHUFFLES)]
    assert [(run.status, run.output) for run in runs] == [("completed", runs[0].output)] * SHUFFLES


@pytest.mark.parametrize("seed", [4, 7, 22, 25, 28, 34])
async def test_a_failing_run_starts_nothing_new(seed, tmp_path):
    world, generated = World(tmp_path / "diary"), generate(seed, tmp_path, failing=True)
    runs = [await run_shuffled(world, generated, order) for order in range(SHUFFLES)]
    assert {run.status for run in runs} == {"failed"}


async def test_the_orders_differ_and_the_limits_can_be_seen_to_break(tmp_path):
    world, generated = World(tmp_path / "diary"), generate(8, tmp_path)
    orders = set()
    for order in range(SHUFFLES):
        await run_shuffled(world, generated, order)
        orders.add(tuple(world.entries("returned")))
    assert len(orders) > 1
    generated.limits = dict.fromkeys(generated.limits, 1)
    with pytest.raises(AssertionError, match="crowded"):
        await run_shuffled(world, generated, 0)
