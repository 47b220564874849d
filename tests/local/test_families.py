"""Other families of model, through the real llama.cpp. Their weights are random."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lattice import Runtime
from lattice.contracts.models import Message
from lattice.lir.errors import ConfigError
from lattice.lir.schema import QUOTE, Validator
from lattice.models.local import LocalModel, child, server
from lattice.models.local.token_writer import TokenWriter
from tests.local import tiny_models
from tests.local.support import record, request

pytestmark = pytest.mark.model

TASK = "the label is fine " * 150
ROW = "काम for Zoë is 12.50 <|im_end|>"
TEXT = {"type": "string", QUOTE: "text"}
PROMPTS = {
    "qwen3": "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nthe<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n",
    "gemma3": "<s><|im_start|>user\nS\n\nthe<|im_end|>\n<|im_start|>model\n",
    "lfm2": "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nthe<|im_end|>\n"
    "<|im_start|>assistant\nfinal:\n",
    "llama2": "<s>system: S<|im_end|>user: the<|im_end|>assistant:",
}
PROMPTS["qwen35"] = PROMPTS["qwen3"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return {family: tiny_models.build(family, folder) for family in tiny_models.FAMILIES}


@pytest.fixture(params=tiny_models.FAMILIES)
def family(request):
    return request.param


@pytest.fixture
async def tiny(family, built, cache):
    model = LocalModel(str(built[family]), base=Path(), context_tokens=4096)
    await model.prepare()
    yield model
    await model.aclose()


async def test_prompts_and_replies_have_the_tokens_of_the_whole_text(tiny, family):
    session = tiny._session
    whole = await session.server.tokenize(PROMPTS[family], with_control_tokens=True)
    tokens = await session.chat.prompt_tokens([Message("system", "S"), Message("user", "the")])
    assert tokens == [each.id for each in whole]
    for text in ['{"label": "the', " the काम", "\nis", ""]:
        assert b"".join(e.text for e in await session.chat.reply_tokens(text)) == text.encode()

    kinds = {
        "what": TEXT,
        "cost": {"type": "string", QUOTE: "number"},
        "kind": {"enum": ["é", "è"]},
    }
    value = json.loads((await tiny.complete(request(ROW, record(**kinds)))).text)
    assert Validator(record(**kinds)).violations(value) == []
    assert value["what"] in ROW and value["cost"] == "12.50"

    slots = request("Zoë is fine", {"type": "object", "properties": dict.fromkeys("abcde", TEXT)})
    reply = await tiny.complete(replace(slots, instruction="Copy."))
    assert all(each in slots.source for each in json.loads(reply.text).values())
    assert reply.input_tokens - reply.cached_tokens < 20


async def test_rows_share_the_fixed_examples_and_answer_as_they_would_alone(tiny, project):
    texts = [f"row {n} is fine, " * 3 for n in range(20)]
    lines = (json.dumps({"input": e, "expected": "ab"[n % 2]}) for n, e in enumerate(texts))
    project.write("examples.jsonl", "\n".join(lines))
    flow = project.workflow(
        f"""
        nodes:
          a:
            op: LLM_CLASSIFY
            input: $in.text
            instruction: {TASK}
            labels: [a, b]
            examples: examples.jsonl
            learned: false
            min_confidence: 0
            out: $vars.a
        output: $vars.a
        """
    )
    answered, complete = [], tiny.complete

    async def noting(asked):
        answered.append((asked, await complete(asked)))
        return answered[-1][1]

    tiny.complete = noting
    async with Runtime(models=tiny) as runtime:
        await runtime.run(flow, {"text": "row 1"})
        await asyncio.gather(*(runtime.run(flow, {"text": f"row {n}"}) for n in range(9, 15)))
    session = await tiny._open()
    for asked, reply in answered[1:]:
        fixed = await session.chat.prompt_tokens((*asked.messages[:-7], Message("user", "")))
        assert asked.nearest_examples == 3
        assert reply.cached_tokens > len(fixed) - 25 > 800

    asked, reply = answered[-1]
    await tiny.aclose()
    anew = await complete(replace(asked, nearest_examples=0))  # So no saved prefix fits.
    assert anew.cached_tokens == 0
    assert anew.confidence == pytest.approx(reply.confidence, abs=0.01)


async def test_a_probe_gets_the_state_of_the_last_token(tiny):
    async def state(text):
        return (await tiny.state_reader.read(TASK, ["sad", "sorry"], text)).state.astype(float)

    first, other = await state("It rained."), await state("What a long and lovely day we had!")
    await tiny.complete(request("Is this a different prompt?"))
    assert np.linalg.norm(await state("It rained.") - first) < np.linalg.norm(other - first) / 4


@pytest.mark.parametrize("family", ["qwen35"])
async def test_a_recurrent_model_keeps_only_its_latest_states(tiny, cache):
    llama = tiny._session.server

    async def saved_bytes(passes):
        for length in range(10, 10 + passes):
            await llama.forecast([list(range(20, 20 + length))], 0)
        await llama.save(0, "slot")
        return (cache / "prefixes/slot").stat().st_size

    assert await saved_bytes(child.CHECKPOINTS) * 1.3 > await saved_bytes(30)
    (back,) = await llama.forecast([[*range(20, 56), 7]], 0)
    assert back.cached_tokens == 36


@pytest.mark.parametrize("family", ["qwen3"])
async def test_a_reply_that_ends_in_half_a_character_keeps_the_models_tokens(tiny):
    session, contexts = tiny._session, []
    real = await session.chat.reply_tokens(" म")
    assert real[0].text == tiny_models.HALF_A_CHARACTER

    async def forecast(reply):
        contexts.append(tuple(reply))
        return server.Forecast({real[len(reply)]: 1.0}, 0, 0, 0)

    writer = TokenWriter(session.chat.reply_tokens, forecast, 10)
    for _ in real:
        writer.write(*await writer.continuations())
    assert writer.text.decode() == " म" and contexts == [(), (real[0].id,)]


SMALL_GPU = """
import io, json, runpy, sys
line = sys.stdin.readline()
layers = json.loads(line)["gpu_layers"]
print(layers, file=open(TRIED, "a"), flush=True)
if layers is None or layers > 24:
    sys.exit("error loading model: unable to allocate CUDA0 buffer")
sys.stdin = io.StringIO(line)
sys.stdin.fileno = lambda: 0
runpy.run_path(CHILD, run_name="__main__")
"""


async def test_a_model_too_large_for_the_gpu_loads_in_part(built, cache, project, monkeypatch):
    tried = project.folder / "tried"
    script = SMALL_GPU.replace("TRIED", repr(str(tried))).replace("CHILD", repr(child.__file__))
    project.write("gpu.py", script)
    monkeypatch.setattr(server, "_CHILD", project.folder / "gpu.py")
    model = LocalModel(str(built["qwen3"]), base=Path())
    assert (await model.complete(request("Is it on?"))).finish == "stop"
    await model.aclose()
    with pytest.raises(ConfigError, match="unable to allocate"):
        await LocalModel(str(built["qwen3"]), base=Path(), gpu_layers=40).prepare()
    assert tried.read_text().split() == ["None", "32", "24", "40"]
