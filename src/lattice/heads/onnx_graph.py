"""Open an ONNX encoder so that it also gives a middle layer.

The last layer is trained to keep a sentence's topic and lose the rest. The middle ones still know
what each word does in it, which is what tells close labels apart, and where a span ends.
"""

import mmap
import re
from pathlib import Path

import onnxruntime

MIDDLE_OUTPUT = "middle_hidden_state"
"""The output that a graph converted from safetensors has for it."""

# What PyTorch's exporter calls the output of a layer of a BERT-like model.
_LAYER_OUTPUT = re.compile(
    rb"/layer\.(\d+)/(?:output/LayerNorm|output_layer_norm)/(?:Add_1|LayerNormalization)_output_0"
)
# How a tensor says that its data is in another file: a key, and then the length of its value.
_EXTERNAL_FILE = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")
_MODEL_GRAPH, _GRAPH_OUTPUT, _NAME, _NODE_OUTPUT = 0x3A, 0x62, 0x0A, 0x12  # Protobuf's tags.
_SLOWER_FUSED = ["SkipLayerNormFusion"]  # Its kernel takes three times as long as its parts.
_LONGEST_NAME = 120  # So that every length below takes one byte.


def middle_layer(layers: int) -> int:
    """Return the index of the layer that is read, in a model with so many."""
    return max(layers - 2, 0) * 2 // 3


def external_files(graph: Path) -> list[str]:
    """List the files that hold a graph's weights, as paths from its folder."""
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as model:
        spans = [(each.end(), each[1][0]) for each in _EXTERNAL_FILE.finditer(model)]
        return sorted({model[start : start + length].decode() for start, length in spans})


def open_session(
    graph: Path, has_external_files: bool, threads: int
) -> tuple[onnxruntime.InferenceSession, str | None]:
    """Return the session, and the name of its middle layer if the graph shows one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # It raises its errors too.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = b"" if has_external_files else graph.read_bytes()
    middle = _middle_output(model)
    source = model + _as_output(middle) if middle else str(graph)
    del model
    session = onnxruntime.InferenceSession(
        source, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSED
    )
    if any(each.name == MIDDLE_OUTPUT for each in session.get_outputs()):
        return session, MIDDLE_OUTPUT
    return session, middle.decode() if middle else None


def _middle_output(model: bytes) -> bytes | None:
    layers = {}
    for found in _LAYER_OUTPUT.finditer(model):
        for length in range(len(found[0]), _LONGEST_NAME):
            start = found.end() - length
            if model[start - 2 : start] == bytes([_NODE_OUTPUT, length]):
                layers[int(found[1])] = model[start : found.end()]
    # The last layer goes by another name.
    return layers.get(middle_layer(max(layers, default=0) + 2))


def _as_output(name: bytes) -> bytes:
    """Encode a graph output. Protobuf merges messages in a row, so it can follow a model."""
    for tag in (_NAME, _GRAPH_OUTPUT, _MODEL_GRAPH):
        name = bytes([tag, len(name)]) + name
    return name
