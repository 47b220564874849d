import asyncio
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from lattice.contracts.heads import Query, TrainingExample
from lattice.heads import DEFAULT_EMBEDDER, LearnedTier, disk_cache
from lattice.heads.encoder import Encoder
from lattice.lir.errors import ConfigError
from tests.heads.support import EXAMPLES, LABELS, NEW_TICKETS, guesses, invoice, training_set
from tests.heads.test_choices import TOOLS
from tests.heads.test_spans import INVOICES

pytestmark = pytest.mark.model

ODD = ["", " ", "\x00", "\ud800 half a pair", "[SEP]", "請求書が届きません", "🙂" * 40, "x" * 3000]
LESSON = training_set("label", EXAMPLES, LABELS)


@pytest.fixture
def folder(tmp_path):
    for name in ("onnx/model.onnx", "tokenizer.json"):
        link = tmp_path / "model" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(Path(hf_hub_download(DEFAULT_EMBEDDER, name)).resolve())
    return tmp_path / "model"


@pytest.fixture
def embedded(monkeypatch):
    """Every text that reaches the model, a list for each call."""
    calls, embed = [], Encoder.embed

    def note(encoder, texts, *window):
        calls.append(texts)
        return embed(encoder, texts, *window)

    monkeypatch.setattr(Encoder, "embed", note)
    return calls


def test_importing_loads_no_numerical_code():
    code = "import sys, lattice.heads; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "lattice.heads.head_cache", None)
    with pytest.raises(ConfigError, match=r"\[local\]"):
        await LearnedTier().embed(["a"])


async def test_any_text_has_a_unit_vector_whatever_its_neighbours(tier):
    texts = [*ODD, *NEW_TICKETS, *(f"word {n}" for n in range(40)), "Long text. " * 300]
    together = await tier.embed(texts)
    assert (together.dtype, together.shape) == (np.float32, (len(texts), tier.dimensions))
    assert np.allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    assert np.array_equal(together, np.vstack([await tier.embed([each]) for each in texts]))
    assert (await tier.embed([])).shape == (0, tier.dimensions)


@pytest.mark.parametrize(
    "taught",
    [
        training_set("label", EXAMPLES, [*LABELS, "other"], "other"),
        training_set(
            "labels", [TrainingExample(text, [label]) for text, label, _ in EXAMPLES], LABELS
        ),
        training_set(
            "choice", [TrainingExample("Is it cold?", "get_weather"), TrainingExample("Hi", None)]
        ),
        INVOICES,
    ],
    ids=lambda each: each.kind,
)
async def test_a_guess_is_plain_json_and_the_same_whatever_its_neighbours(tier, taught):
    texts = [*ODD, *NEW_TICKETS, *(f"Order {n} is late" for n in range(20)), invoice(50).text]
    queries = [Query(text, TOOLS, True) for text in texts]
    together = await guesses(tier, taught, queries)
    assert together == [await tier.guess(taught, each) for each in queries]
    for guess in together:
        parts = [guess.answer, guess.confidence, guess.ranked, guess.nearest, guess.familiarity]
        assert repr(json.loads(json.dumps(parts, allow_nan=False))) == repr(parts)


async def test_waiting_queries_share_a_call_and_survive_a_cancelled_one(tier, embedded):
    await tier.prepare(LESSON)
    embedded.clear()
    tasks = [asyncio.create_task(tier.guess(LESSON, Query(text))) for text in NEW_TICKETS]
    await asyncio.sleep(0)
    tasks[0].cancel()
    assert [(await each).answer for each in tasks[1:]] == list(NEW_TICKETS.values())[1:]
    assert len(embedded) == 1


async def test_the_cache(tmp_path, embedded, monkeypatch):
    async def run(taught):
        embedded.clear()
        tier = LearnedTier(cache=tmp_path, threads=1)
        guess = await tier.guess(taught, Query("My bill"))
        await tier.aclose()
        return guess, [text for call in embedded for text in call]

    first, _ = await run(LESSON)
    monkeypatch.delattr("huggingface_hub.HfApi.model_info")  # Nothing more may ask the hub.
    assert await run(LESSON) == (first, ["My bill"])

    grown = training_set("label", [*EXAMPLES, TrainingExample("Refund me", "billing")], LABELS)
    assert (await run(grown))[1] == ["Refund me", "My bill"]

    for file in tmp_path.glob("heads/*.npz"):
        file.write_bytes(file.read_bytes()[:-40])
    again, texts = await run(LESSON)
    assert again == first
    assert EXAMPLES[0].text in texts


async def test_the_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 100_000)
    tier = LearnedTier(cache=tmp_path, threads=1)
    for count in range(1, 10):
        await tier.prepare(training_set("label", EXAMPLES[:count], LABELS))
    assert 0 < sum(each.stat().st_size for each in tmp_path.glob("heads/*.npz")) <= 100_000


async def test_a_folder_with_its_own_pooling_and_a_prefix(folder):
    async def embed(text, **settings):
        return await LearnedTier("model", base=folder.parent, threads=1, **settings).embed([text])

    usual = await embed("query: my bill")
    assert np.array_equal(await embed("my bill", prefix="query: "), usual)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    assert 0.1 < (await embed("query: my bill") @ usual.T).item() < 0.95


@pytest.mark.parametrize(
    ("damaged", "content", "message"),
    [
        ("onnx/model.onnx", None, "no .onnx or model.safetensors file"),
        ("onnx/model.onnx", "version https://git-lfs", "damaged"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("tokenizer.json", "{", "damaged"),
    ],
)
async def test_a_broken_folder_is_explained(folder, damaged, content, message):
    (folder / damaged).unlink()
    if content:
        (folder / damaged).write_text(content)
    with pytest.raises(ConfigError, match=f"the embedder `.*model`: .*{message}"):
        await LearnedTier(str(folder)).embed(["a"])


async def test_the_8_bit_copy_is_close_and_a_named_file_runs_as_it_is(tier):
    texts = [*NEW_TICKETS, " ".join(NEW_TICKETS) * 9]
    original = await LearnedTier(f"{DEFAULT_EMBEDDER}:model.onnx", threads=1).embed(texts)
    cosines = (original * await tier.embed(texts)).sum(axis=1)
    assert 0.99 < cosines.min() <= cosines.max() < 0.9999


@pytest.mark.parametrize("setting", [{"num_attention_heads": 2}, {"model_type": "distilbert"}])
async def test_an_export_that_cannot_be_copied_faithfully_runs_as_it_is(folder, setting):
    config = json.loads(Path(hf_hub_download(DEFAULT_EMBEDDER, "config.json")).read_text())
    (folder / "config.json").write_text(json.dumps(config | setting))
    vectors = [
        await LearnedTier(str(name), cache=folder.parent, threads=1).embed(["My bill is wrong"])
        for name in (folder, folder / "onnx/model.onnx")
    ]
    assert np.array_equal(*vectors)


async def test_a_wrong_name_is_explained():
    with pytest.raises(ConfigError, match="there is no embedder at"):
        await LearnedTier("minilm").guess(LESSON, Query("a"))


async def test_being_offline_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ConfigError, match="the download failed"):
        await LearnedTier("nobody/embedder", cache=tmp_path).embed(["a"])
