"""Rate limits, on a clock that jumps ahead whenever everything is waiting."""

import asyncio
import random
import selectors
from itertools import pairwise

import pytest

from lattice import Runtime
from lattice.models import ModelError, ModelProfile, ModelReply
from lattice.runtime.setup.rate_limit import RateLimitedModel
from tests.providers.support import INTENT, most_in_a_minute, one_node


class Skipping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += (timeout or 0) + 1e-7
        return super().select(0)


def simulate(coroutine):
    clock = Skipping()
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


def now():
    return asyncio.get_running_loop().time()


class Idle:
    profile = ModelProfile("idle", concurrency=32)


def sent_at(sizes, used=None, **limits):
    async def send_all():
        paced = RateLimitedModel(Idle(), **limits)

        async def send(size):
            async with paced.turn(size) as turn:
                at = now()
                await asyncio.sleep(0.3)
                paced.answered(turn, used or size)
            return at

        return await asyncio.gather(*map(send, sizes))

    return simulate(send_all())


@pytest.mark.parametrize("rpm", [1, 7, 60, 600])
def test_rpm_is_kept_in_every_minute_and_nearly_all_used(rpm):
    times = sent_at([1] * (3 * rpm + 1), rpm=rpm)
    assert times == sorted(times)
    assert most_in_a_minute(times) <= rpm
    assert times[-1] < 185
    assert sum(at < 1 for at in times) <= rpm / 30 + 2


def test_tpm_is_kept_and_a_large_request_is_not_starved():
    sizes = [100, 900, 100, 100, 700, 100] * 5
    times = sent_at(sizes, tpm=1000)
    assert times == sorted(times)
    assert most_in_a_minute(times, sizes) == 1000


def test_tokens_that_a_request_did_not_use_go_to_the_next():
    assert max(sent_at([400] * 7, used=100, tpm=1000)) < 3


def test_a_request_larger_than_tpm_goes_alone():
    assert sent_at([10, 5000, 10], tpm=1000) == pytest.approx([0, 61, 122], abs=0.01)


class Limited:
    """It allows a request every half second, and says nothing of that beforehand."""

    profile = ModelProfile("limited")

    def __init__(self):
        self.answered, self.refused = [-1], []

    async def complete(self, request):
        arrived = now()
        is_early = arrived < self.answered[-1] + 0.5
        (self.refused if is_early else self.answered).append(arrived)
        await asyncio.sleep(0.05)
        if is_early:
            raise ModelError("unavailable", "429", retry_after=1, billed=False)
        return ModelReply("refund")


def test_a_429_slows_every_row_until_the_server_keeps_up(project):
    model, workflow = Limited(), one_node(project, INTENT)
    path = project.write("rows.csv", "text\n" + "".join(f"row {n}\n" for n in range(100)))

    async def run_batch():
        async with Runtime(models=model, journal=":memory:") as runtime:
            return [run.status async for run in runtime.batch(workflow, path)]

    assert simulate(run_batch()).count("completed") >= 99
    assert len(model.refused) < 35
    for before, after in pairwise(sorted(model.answered + model.refused)):
        was_told = before in model.refused and after > before + 0.05
        assert not was_told or after >= before + 1


@pytest.mark.parametrize("retry_after", [None, 0, 0.1])
def test_429s_that_come_at_random_do_not_bring_a_batch_to_a_crawl(retry_after):
    async def send_all():
        paced, chance = RateLimitedModel(Idle()), random.Random(0)
        for _ in range(1000):
            async with paced.turn(1) as turn:
                if chance.random() < 0.2:
                    paced.throttled(retry_after)
                else:
                    paced.answered(turn, 1)
        return now()

    assert simulate(send_all()) < 200
