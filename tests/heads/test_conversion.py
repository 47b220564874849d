import json
import shutil

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

from lattice.heads import DEFAULT_EMBEDDER, LearnedTier, conversion
from lattice.lir.errors import ConfigError
from tests.heads.support import EXAMPLES, LABELS, NEW_TICKETS, guesses, training_set

pytestmark = pytest.mark.model

TEXT = " ".join(f"item {number} is late" for number in range(40))
WIDTH = 8
# What `transformers` gives for TEXT with `tiny_model`'s weights, mean-pooled, to five places.
REFERENCE = {
    "bert": [0.59833, -0.18817, 0.22026, -0.23237, -0.05771, -0.62144, 0.28412, -0.18398],
    "xlm-roberta": [0.60666, -0.17871, 0.23806, -0.22359, -0.05676, -0.61022, 0.28298, -0.19416],
    "mpnet": [0.53797, -0.09914, 0.29782, 0.37056, 0.06875, 0.33366, -0.40729, 0.4391],
}


def tiny_model(folder, family, **config):
    """Two layers of seeded weights, behind the default embedder's tokenizer."""
    attention = ["self.query", "self.key", "self.value", "output.dense"]
    shapes = {"embeddings.word_embeddings": (30522, WIDTH)}
    shapes["embeddings.position_embeddings"] = (514, WIDTH)
    if family == "mpnet":
        attention = ["attn.q", "attn.k", "attn.v", "attn.o"]
        shapes["encoder.relative_attention_bias"] = (32, 2)
    else:
        shapes["embeddings.token_type_embeddings"] = (2, WIDTH)
    biased = {"embeddings.LayerNorm": (WIDTH,)}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        biased |= {f"{layer}.attention.{name}": (WIDTH, WIDTH) for name in attention}
        biased[f"{layer}.attention.{'' if family == 'mpnet' else 'output.'}LayerNorm"] = (WIDTH,)
        biased[f"{layer}.intermediate.dense"] = (16, WIDTH)
        biased[f"{layer}.output.dense"] = (WIDTH, 16)
        biased[f"{layer}.output.LayerNorm"] = (WIDTH,)
    shapes = {f"{name}.weight": shape for name, shape in (shapes | biased).items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in biased.items()}
    random = np.random.RandomState(0)
    folder.mkdir()
    weights = {name: random.randn(*shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    sizes = {"hidden_size": WIDTH, "intermediate_size": 16, "max_position_embeddings": 514}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 30522}
    config = {"model_type": family, "pad_token_id": 1, **sizes, **config}
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(hf_hub_download(DEFAULT_EMBEDDER, "tokenizer.json"), folder)
    return folder


async def embedded(folder):
    return (await LearnedTier(str(folder), cache=folder.parent, threads=1).embed([TEXT]))[0]


@pytest.mark.parametrize("family", REFERENCE)
async def test_each_family_gives_its_reference_output(tmp_path, family):
    vector = await embedded(tiny_model(tmp_path / "model", family))
    assert vector == pytest.approx(REFERENCE[family], abs=2e-5)


async def test_a_converted_model_answers_as_its_published_export_does(tier, tmp_path):
    converted = LearnedTier("sentence-transformers/all-MiniLM-L6-v2", cache=tmp_path, threads=1)
    assert np.allclose(await converted.embed([TEXT]), await tier.embed([TEXT]), atol=1e-5)
    taught = training_set("label", EXAMPLES, LABELS)  # A head reads the middle layer too.
    ours, theirs = [await guesses(each, taught, NEW_TICKETS) for each in (converted, tier)]
    assert [each.confidence for each in ours] == pytest.approx(
        [each.confidence for each in theirs], abs=1e-3
    )


async def test_a_model_is_converted_once(tmp_path, monkeypatch):
    folder = tiny_model(tmp_path / "model", "bert")
    first = await embedded(folder)
    monkeypatch.delattr(conversion, "convert")
    assert np.array_equal(await embedded(folder), first)


async def test_a_graph_finds_its_weights_under_any_name(tmp_path):
    folder = tiny_model(tmp_path / "model", "bert")
    first = await embedded(folder)
    [graph] = tmp_path.glob("embedders/*/model.onnx")
    (folder / "model.safetensors").unlink()
    renamed = graph.read_bytes().replace(b"model.onnx_data", b"Constant_7_attr")
    (folder / "model.onnx").write_bytes(renamed)
    graph.with_name("model.onnx_data").rename(folder / "Constant_7_attr")
    assert np.array_equal(await embedded(folder), first)


async def test_both_ways_to_state_the_pooling_are_honoured(tmp_path):
    folder = tiny_model(tmp_path / "model", "bert")
    vectors = [await embedded(folder)]
    (folder / "1_Pooling").mkdir()
    for stated in ({"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}):
        (folder / "1_Pooling/config.json").write_text(json.dumps(stated))
        vectors.append(await embedded(folder))
    mean, by_flag, by_name = vectors
    assert np.array_equal(by_flag, by_name)
    assert not np.allclose(mean, by_name, atol=1e-3)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", {"model_type": "t5"}, "`model_type` as `t5`"),
        ("config.json", {"model_type": "bert", "hidden_act": "silu"}, "`hidden_act` as `silu`"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "a `Dense` module"),
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "the pooling `median`"),
        ("model.safetensors", "cut short", "damaged"),
    ],
)
async def test_a_model_that_would_give_wrong_vectors_is_refused(tmp_path, file, content, message):
    folder = tiny_model(tmp_path / "model", "bert")
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(json.dumps(content))
    with pytest.raises(ConfigError, match=message):
        await embedded(folder)
