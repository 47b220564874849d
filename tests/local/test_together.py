"""Several requests at once share the model's passes, and nothing else."""

import asyncio
from pathlib import Path

import pytest

from lattice.models.local import LocalModel
from lattice.models.local.server import SLOTS, LlamaServer
from tests.local.support import record, request

pytestmark = pytest.mark.model

PETS = ["horse", "fish", "bird", "mouse", "rabbit", "snake"]
PET = record(pet={"enum": PETS}, again={"enum": PETS})


def about(pet, **options):
    text = f'{{"pet": "{pet}", "again": "{pet}"}}'
    return request(text, PET, **{"system": "Repeat the JSON."} | options)


@pytest.fixture
def widths(monkeypatch):
    """How many prompts each pass was given."""
    seen, forecast = [], LlamaServer.forecast

    async def counted(server, prompts, *slot):
        seen.append(len(prompts))
        return await forecast(server, prompts, *slot)

    monkeypatch.setattr(LlamaServer, "forecast", counted)
    return seen


async def test_each_gets_its_own_answer_and_the_prefix_is_evaluated_once(model, widths):
    system = "Repeat the JSON that the user sends. " * 9
    replies = await asyncio.gather(*(model.complete(about(pet, system=system)) for pet in PETS))
    assert [reply.text for reply in replies] == [about(pet).source for pet in PETS]
    assert max(widths) == model.profile.concurrency == 4
    *later, first = sorted(reply.input_tokens - reply.cached_tokens for reply in replies)
    assert first > 80 and max(later) < 25


async def test_one_that_is_cancelled_holds_up_no_other(model, widths):
    doomed, other = (asyncio.create_task(model.complete(about(pet))) for pet in PETS[:2])
    while 2 not in widths and not other.done():
        await asyncio.sleep(0)
    assert doomed.cancel()
    assert (await other).text == about(PETS[1]).source

    widths.clear()
    alone = asyncio.create_task(model.complete(about("fish")))
    while not widths:
        await asyncio.sleep(0)
    assert alone.cancel()
    assert (await model.complete(about("bird"))).text == about("bird").source


async def test_prompts_that_overflow_the_context_take_turns_and_come_back_from_disk(gguf, cache):
    model = LocalModel(str(gguf), base=Path(), context_tokens=256)
    asked = [request("Yes?", node=node, system=f"{node} is fine. " * 35) for node in "abab"]
    replies = await asyncio.gather(*map(model.complete, asked))
    await model.aclose()
    assert {reply.finish for reply in replies} == {"stop"}
    fresh = sorted(reply.input_tokens - reply.cached_tokens for reply in replies)
    assert fresh[1] < 20 and fresh[2] > 100


async def test_more_requests_than_slots_wait_their_turn(gguf, cache, widths):
    model = LocalModel(str(gguf), base=Path(), context_tokens=2048, concurrency=99)
    asked = [request("On?", node=f"node{n}", system="Say.", max_tokens=9) for n in range(20)]
    replies = await asyncio.gather(*map(model.complete, asked))
    await model.aclose()
    assert {reply.finish for reply in replies} == {"stop"}
    assert 4 < max(widths) <= SLOTS
