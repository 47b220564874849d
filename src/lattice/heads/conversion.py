"""Converts a BERT-family encoder from safetensors to ONNX, without PyTorch.

BERT, RoBERTa, XLM-RoBERTa and MPNet share one forward pass, and differ in their tensors' names and
in how they encode positions. The graph takes no attention mask, because the encoder never pads.
Weights go to a file of their own, one tensor at a time, which ONNX Runtime maps into memory.
"""

from collections.abc import Collection
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper
from safetensors import safe_open

from lattice.heads.arrays import Array
from lattice.heads.onnx_graph import MIDDLE_OUTPUT, middle_layer
from lattice.lir.errors import ConfigError

_OPSET, _IR_VERSION = 20, 9
_ALIGNMENT = 1 << 16
_WORDS = "embeddings.word_embeddings.weight"
_GELUS = {"gelu": "none", "gelu_new": "tanh", "gelu_pytorch_tanh": "tanh"}
_FARTHEST_BUCKET = 128
"""MPNet gives every distance from this one on the same attention bias."""


class _Family(NamedTuple):
    """How one family of encoders names its tensors and numbers its positions."""

    projections: tuple[str, ...]
    """The names of an attention block's query, key, value and output."""
    norm: str
    skips_padding: bool
    """Whether positions are numbered from after the padding token's id."""


_BERT = _Family(("self.query", "self.key", "self.value", "output.dense"), "output.LayerNorm", False)
_FAMILIES = {
    "bert": _BERT,
    "roberta": _BERT._replace(skips_padding=True),
    "xlm-roberta": _BERT._replace(skips_padding=True),
    "mpnet": _Family(("attn.q", "attn.k", "attn.v", "attn.o"), "LayerNorm", True),
}


def check_convertible(config: dict[str, Any]) -> None:
    """Raise unless `config.json` describes a model whose forward pass is the one written here."""
    supported: dict[str, tuple[str, Collection[str]]] = {
        "model_type": ("", _FAMILIES),
        "hidden_act": ("gelu", _GELUS),
        "position_embedding_type": ("absolute", ("absolute",)),
    }
    for setting, (default, known) in supported.items():
        if (value := config.get(setting, default)) not in known:
            raise ConfigError(
                f"it has no .onnx file, and cannot be converted: its config.json gives "
                f"`{setting}` as `{value}`, not one of {', '.join(known)}",
                fix="name an ONNX export of it, such as those under `Xenova/` on the hub",
            )


def convert(source: Path, config: dict[str, Any], graph: Path) -> None:
    """Write the graph, and its weights beside it, from the safetensors file `source`."""
    with (
        safe_open(source, "np") as tensors,
        graph.with_name(f"{graph.name}_data").open("wb") as data,
    ):
        model = _Builder(tensors, config, data).build()
    onnx.save(model, graph)


class _Builder:
    """Builds the graph. Each method adds nodes, and returns the name of their output."""

    def __init__(self, tensors: Any, config: dict[str, Any], data: IO[bytes]) -> None:
        self._tensors, self._config, self._data = tensors, config, data
        self._family = _FAMILIES[config["model_type"]]
        names = tensors.keys()
        # A checkpoint with a task's head puts `bert.` or the like before every name.
        prefix = next(name for name in names if name.endswith(_WORDS)).removesuffix(_WORDS)
        self._names = {name.removeprefix(prefix): name for name in names}
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[TensorProto] = []

    def build(self) -> onnx.ModelProto:
        length = self._op("Shape", "input_ids", start=1)
        states, bias = self._embeddings(length), self._position_bias(length)
        layers = []
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(f"encoder.layer.{number}", states, bias)
            layers.append(states)
        outputs = {"last_hidden_state": states, MIDDLE_OUTPUT: layers[middle_layer(len(layers))]}
        self._nodes += [helper.make_node("Identity", [outputs[name]], [name]) for name in outputs]
        shape = ["batch", "tokens", self._config["hidden_size"]]
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, shape[:2])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in outputs],
            self._weights,
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _embeddings(self, length: str) -> str:
        first = self._config.get("pad_token_id", 1) + 1 if self._family.skips_padding else 0
        positions = self._read("embeddings.position_embeddings.weight")[first:]
        if (segments := "embeddings.token_type_embeddings.weight") in self._names:
            positions = positions + self._read(segments)[0]
        words = self._op("Gather", self._read(_WORDS), "input_ids")
        summed = self._op("Add", words, self._op("Slice", positions, np.array([0]), length))
        return self._norm("embeddings.LayerNorm", summed)

    def _position_bias(self, length: str) -> str | None:
        """Add MPNet's attention bias: a bucket for each short distance, and wider ones beyond."""
        if (name := "encoder.relative_attention_bias.weight") not in self._names:
            return None
        table = self._read(name)
        half, exact = len(table) // 2, len(table) // 4
        places = np.arange(self._config["max_position_embeddings"])
        ahead = places - places[:, None]
        spread = np.log2(abs(ahead).clip(exact) / exact) / np.log2(_FARTHEST_BUCKET / exact)
        far = (exact + spread * (half - exact)).astype(int).clip(max=half - 1)
        buckets = np.where(abs(ahead) < exact, abs(ahead), far) + half * (ahead > 0)
        ends = self._op("Concat", length, length, axis=0)
        used = self._op("Slice", buckets, np.array([0, 0]), ends)
        return self._op("Gather", table.T, used, axis=1)

    def _layer(self, name: str, states: str, bias: str | None) -> str:
        attended = self._op("Add", self._attention(f"{name}.attention", states, bias), states)
        states = self._norm(f"{name}.attention.{self._family.norm}", attended)
        wide = self._linear(f"{name}.intermediate.dense", states)
        wide = self._op("Gelu", wide, approximate=_GELUS[self._config.get("hidden_act", "gelu")])
        summed = self._op("Add", self._linear(f"{name}.output.dense", wide), states)
        return self._norm(f"{name}.output.LayerNorm", summed)

    def _attention(self, name: str, states: str, bias: str | None) -> str:
        width, heads = self._config["hidden_size"], self._config["num_attention_heads"]
        query, key, value, output = (f"{name}.{each}" for each in self._family.projections)

        def by_head(projection: str, order: list[int]) -> str:
            shape = np.array([0, 0, heads, width // heads])
            split = self._op("Reshape", self._linear(projection, states), shape)
            return self._op("Transpose", split, perm=order)

        scores = self._op("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1]))
        scores = self._op("Mul", scores, np.array((width // heads) ** -0.5, np.float32))
        weights = self._op("Softmax", self._op("Add", scores, bias) if bias else scores)
        mixed = self._op("MatMul", weights, by_head(value, [0, 2, 1, 3]))
        mixed = self._op("Transpose", mixed, perm=[0, 2, 1, 3])
        return self._linear(output, self._op("Reshape", mixed, np.array([0, 0, width])))

    def _linear(self, name: str, states: str) -> str:
        product = self._op("MatMul", states, self._read(f"{name}.weight").T)
        return self._op("Add", product, self._read(f"{name}.bias"))

    def _norm(self, name: str, states: str) -> str:
        # The first BERT checkpoints have TensorFlow's names.
        parts = ("gamma", "beta") if f"{name}.gamma" in self._names else ("weight", "bias")
        scale, shift = (self._read(f"{name}.{part}") for part in parts)
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        return self._op("LayerNormalization", states, scale, shift, epsilon=epsilon)

    def _op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, values: Array) -> str:
        name = f"constant_{len(self._weights)}"
        if values.ndim < 2:
            self._weights.append(onnx.numpy_helper.from_array(values, name))
            return name
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor = TensorProto(name=name, data_type=kind, dims=values.shape)
        tensor.data_location = TensorProto.EXTERNAL
        offset = self._data.seek(-self._data.tell() % _ALIGNMENT, 1)
        length = self._data.write(np.ascontiguousarray(values).data)
        where = {"location": Path(self._data.name).name, "offset": offset, "length": length}
        for key, value in where.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.append(tensor)
        return name

    def _read(self, name: str) -> Array:
        return np.asarray(self._tensors.get_tensor(self._names[name]), np.float32)
