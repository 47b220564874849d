import json
import random
from dataclasses import replace

import pytest

from lattice import Runtime
from lattice.compiler import link
from lattice.lir.bounds import worst_case
from lattice.lir.program import Catalogue
from lattice.tables import read_examples
from lattice.testing import ModelError, ModelReply, ScriptedModel
from tests.ladder.support import CLAIM, GOOD, INTENT, TEXT, escalating, prompt_of

PROSE = "The parcel arrived on time, and everything inside it was in good order. "


def with_context(tokens, *replies):
    model = ScriptedModel({"n": list(replies)})
    model.profile = replace(model.profile, context_tokens=tokens)
    return model


@pytest.mark.parametrize("node", [INTENT, CLAIM, {"op": "LLM_WRITE", "max_words": 5}])
async def test_the_longest_input_that_a_schema_admits_fits_with_its_repair(ask, node):
    text = TEXT.ljust(4000, "😀")
    result = await ask(node, text, "x " * 900, text_schema={"type": "string", "maxLength": 4000})
    assert result.calls == 3
    assert len(prompt_of(result.requests[2])) > len(prompt_of(result.requests[0]))


async def test_a_request_past_the_nodes_limit_is_never_sent(ask):
    result = await ask(INTENT | {"max_input_tokens": 2000}, PROSE * 30, "refund")
    assert (result.outcome, result.calls) == ("failed", 0)
    assert "max_input_tokens" in str(result.error)


@pytest.mark.parametrize(("sentences", "outcome", "calls"), [(350, "ok", 1), (700, "failed", 0)])
async def test_a_context_is_filled_by_tokens_not_bytes(ask, sentences, outcome, calls):
    result = await ask(INTENT, PROSE * sentences, models=with_context(8192, "refund"))
    assert (result.outcome, result.calls) == (outcome, calls)


async def test_an_input_just_under_the_context_can_still_be_repaired(ask):
    fitting, too_long = 0, 2048
    while too_long - fitting > 1:
        words = (fitting + too_long) // 2
        result = await ask(CLAIM, TEXT + " so" * words, models=with_context(2048, GOOD))
        fitting, too_long = (words, too_long) if result.calls else (fitting, words)
    model = with_context(2048, {"order_id": "x" * 999, "amount": "y" * 999}, GOOD)
    result = await ask(CLAIM, TEXT + " so" * fitting, models=model)
    assert fitting > 1000
    assert (result.value, result.calls) == (GOOD, 2)
    assert model.requests[1].messages != model.requests[0].messages


async def test_a_repair_shrinks_to_what_a_server_of_unknown_context_took(ask):
    sizes = []

    def full(request):
        sizes.append(len(prompt_of(request).encode()))
        if sizes[-1] > sizes[0]:
            return ModelError("too_long", "no room")
        return GOOD if len(sizes) > 1 else GOOD | {"amount": 41}

    assert (await ask(CLAIM, TEXT, full)).value == GOOD


@pytest.mark.parametrize(
    ("counted", "outcome"), [(2000, "failed"), (4096, "failed"), (4500, "ok"), (10, "ok")]
)
async def test_a_prompt_that_the_server_cut_silently_is_too_long(ask, counted, outcome):
    result = await ask(INTENT, PROSE * 300, ModelReply("refund", input_tokens=counted))
    assert (result.outcome, result.calls) == (outcome, 1)


async def test_examples_are_shown_as_replies_and_give_way_to_the_input(ask, tmp_path):
    example = {
        "input": "Pay 1,250.00 on A-7777. " + PROSE * 40,
        "expected": {"order_id": "A-7777", "amount": 1250},
    }
    (tmp_path / "examples.jsonl").write_text(json.dumps(example))
    node = CLAIM | {"examples": "examples.jsonl"}
    assert prompt_of((await ask(node, TEXT, GOOD)).requests[0]).count("1,250.00") == 2
    cramped = await ask(node | {"max_input_tokens": 2500}, TEXT, GOOD)
    assert cramped.value == GOOD
    assert "A-7777" not in prompt_of(cramped.requests[0])


HOSTILE = [
    ModelError("unavailable", "down"),
    ModelError("too_long", "no room"),
    ModelReply("", "truncated"),
    ModelReply("no", "refused"),
    ModelReply("{}"),
    ModelReply(json.dumps(GOOD)),
    ModelReply(json.dumps(GOOD | {"amount": "😀" * 5000})),
]


@pytest.mark.parametrize("seed", range(30))
async def test_no_model_can_pass_the_worst_case(ask, workflow, seed):
    dice = random.Random(seed)
    node = escalating(CLAIM, "invalid", "unsure", "refused", "truncated", "too_long", "unavailable")
    node |= {"repairs": dice.randrange(3), "split": seed % 3 == 0, "min_confidence": 0.9}
    habits = dice.choices(HOSTILE, k=3)
    models = {
        name: ScriptedModel({"n": lambda request: dice.choice(habits)})
        for name in ("SMALL_EXEC", "MEDIUM_PLAN")
    }
    text_schema = {"type": "string", "maxLength": 6000}
    await ask(node, f"{TEXT}\n" * 170, models=models, text_schema=text_schema)
    program = link(workflow(node, text_schema), Catalogue(), read_examples=read_examples).program
    for bound in worst_case(program.graph.by_id["n"], program):
        requests = models[bound.model].requests
        assert len(requests) <= bound.calls
        assert all(len(prompt_of(each).encode()) <= bound.input_tokens for each in requests)
        assert all(each.max_tokens <= bound.output_tokens for each in requests)


async def test_an_embedded_models_context_bounds_its_worst_case_and_what_is_reserved(workflow):
    model = ScriptedModel({"n": [ModelError("unavailable", "down")]})
    model.profile = replace(model.profile, is_embedded=True, context_tokens=1000)
    flow = workflow(CLAIM | {"repairs": 0})
    async with Runtime(models={"SMALL_EXEC": model}, journal=":memory:") as runtime:
        worst = (await runtime.check(flow)).worst_case.tokens
        run = await runtime.run(flow, {"text": TEXT})
    assert (worst, run.model_calls, run.tokens) == (3000, 3, 3000)
