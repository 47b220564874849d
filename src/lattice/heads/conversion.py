"""Writes a BERT-family encoder's weights as a fast ONNX graph, without PyTorch.

BERT, RoBERTa, XLM-RoBERTa and MPNet share one forward pass, and differ in their tensors' names and
in how they encode positions. The graph takes no attention mask, because the encoder never pads.
Weights go to a file of their own, one tensor at a time, which ONNX Runtime maps into memory.

Quantised, its matrix products are in 8 bits. Each token is scaled by its own largest value, where
ONNX Runtime's dynamic quantisation has one scale for a whole batch. That is more exact, and a
text's vector does not depend on the texts beside it.
"""

from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array, to_array
from safetensors import safe_open

from lattice.heads.arrays import Array
from lattice.heads.onnx_graph import MIDDLE_OUTPUT, middle_layer
from lattice.lir.errors import ConfigError

_OPSETS, _IR_VERSION = {"": 20, "com.microsoft": 1}, 9
_ALIGNMENT = 1 << 16
_WORDS = "embeddings.word_embeddings.weight"
_GELUS = {"gelu": "BiasGelu", "gelu_new": "FastGelu", "gelu_pytorch_tanh": "FastGelu"}
_FUSED = {*_GELUS.values(), "MatMulIntegerToFloat", "MultiHeadAttention"}
_LARGEST_CODE = 127
_FARTHEST_BUCKET = 128
"""MPNet gives every distance from this one on the same attention bias."""

Tensors = dict[str, Callable[[], Array]]
"""Reads each of a model's tensors, by PyTorch's name for it."""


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


def convert(source: Path, config: dict[str, Any], graph: Path, *, is_quantised: bool) -> None:
    """Write the graph, and its weights beside it, from safetensors or from PyTorch's ONNX export.

    Raise `KeyError` if a tensor is missing.
    """
    tensors = _exported_tensors(source) if source.suffix == ".onnx" else _saved_tensors(source)
    with graph.with_name(f"{graph.name}_data").open("wb") as data:
        onnx.save(_Builder(tensors, config, data, is_quantised).build(), graph)


def _saved_tensors(source: Path) -> Tensors:
    file: Any = safe_open(source, "np")
    names = file.keys()
    return {name: partial(file.get_tensor, name) for name in names}


def _exported_tensors(source: Path) -> Tensors:
    """An export transposes each matrix and drops its name, which its node still has."""
    graph = onnx.load(source).graph
    tensors: Tensors = {each.name: partial(to_array, each) for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "MatMul" and (read := tensors.get(node.input[1])):
            name = node.name.strip("/").replace("/", ".").removesuffix("MatMul")
            tensors[f"{name}weight"] = partial(lambda read: read().T, read)
    return tensors


class _Builder:
    """Builds the graph. Each method adds nodes, and returns the name of their output."""

    def __init__(
        self, tensors: Tensors, config: dict[str, Any], data: IO[bytes], is_quantised: bool
    ) -> None:
        self._config, self._data, self._is_quantised = config, data, is_quantised
        self._family = _FAMILIES[config["model_type"]]
        # A checkpoint with a task's head puts `bert.` or the like before every name.
        prefix = next((name for name in tensors if name.endswith(_WORDS)), "").removesuffix(_WORDS)
        self._tensors = {name.removeprefix(prefix): read for name, read in tensors.items()}
        self._quantised = cache(self._quantise)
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
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _embeddings(self, length: str) -> str:
        first = self._config.get("pad_token_id", 1) + 1 if self._family.skips_padding else 0
        positions = self._read("embeddings.position_embeddings.weight")[first:]
        if (segments := "embeddings.token_type_embeddings.weight") in self._tensors:
            positions = positions + self._read(segments)[0]
        words = self._op("Gather", self._read(_WORDS), "input_ids")
        summed = self._op("Add", words, self._op("Slice", positions, np.array([0]), length))
        return self._norm("embeddings.LayerNorm", summed)

    def _position_bias(self, length: str) -> str | None:
        """Add MPNet's attention bias: a bucket for each short distance, and wider ones beyond."""
        if (name := "encoder.relative_attention_bias.weight") not in self._tensors:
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
        return self._op("Gather", table.T[None], used, axis=2)

    def _layer(self, name: str, states: str, position_bias: str | None) -> str:
        attention = f"{name}.attention"
        *inputs, output = (f"{attention}.{each}" for each in self._family.projections)
        mixed = self._op(
            "MultiHeadAttention",
            *(self._product(each, states) for each in inputs),
            np.concatenate([self._read(f"{each}.bias") for each in inputs]),
            *(("", position_bias) if position_bias else ()),
            num_heads=self._config["num_attention_heads"],
        )
        states = self._residual(output, f"{attention}.{self._family.norm}", mixed, states)
        wide = self._op(
            _GELUS[self._config.get("hidden_act", "gelu")],
            self._product(f"{name}.intermediate.dense", states),
            self._read(f"{name}.intermediate.dense.bias"),
        )
        return self._residual(f"{name}.output.dense", f"{name}.output.LayerNorm", wide, states)

    def _residual(self, linear: str, norm: str, states: str, skipped: str) -> str:
        """Project the states, add those that skipped the block, and normalise the sum."""
        projected = self._op("Add", self._product(linear, states), self._read(f"{linear}.bias"))
        return self._norm(norm, self._op("Add", projected, skipped))

    def _product(self, name: str, states: str) -> str:
        matrix = self._read(f"{name}.weight").T
        if not self._is_quantised:
            return self._op("MatMul", states, matrix)
        codes, largest, step, zero = self._quantised(states)
        steps = np.abs(matrix).max(axis=0).clip(1e-12) / _LARGEST_CODE
        rounded = np.round(matrix / steps).astype(np.int8)
        product = self._op("MatMulIntegerToFloat", codes, rounded, step, steps, zero)
        return self._op("Mul", product, largest)

    def _quantise(self, states: str) -> tuple[str, str, str, str]:
        """Return the states' codes, each token's largest value, and the codes' step and zero."""
        step = self._constant(np.array(1 / _LARGEST_CODE, np.float32))
        zero = self._constant(np.array(_LARGEST_CODE + 1, np.uint8))
        largest = self._op("ReduceMax", self._op("Abs", states), np.array([-1]))
        largest = self._op("Max", largest, np.array(1e-12, np.float32))
        codes = self._op("QuantizeLinear", self._op("Div", states, largest), step, zero)
        return codes, largest, step, zero

    def _norm(self, name: str, states: str) -> str:
        # The first BERT checkpoints have TensorFlow's names.
        parts = ("gamma", "beta") if f"{name}.gamma" in self._tensors else ("weight", "bias")
        scale, shift = (self._read(f"{name}.{part}") for part in parts)
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        return self._op("LayerNormalization", states, scale, shift, epsilon=epsilon)

    def _op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}_{len(self._nodes)}"
        domain = "com.microsoft" if kind in _FUSED else ""
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def _constant(self, values: Array) -> str:
        name = f"constant_{len(self._weights)}"
        if values.ndim < 2:
            self._weights.append(from_array(values, name))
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
        return np.asarray(self._tensors[name](), np.float32)
