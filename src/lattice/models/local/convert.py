"""Convert a Llama-architecture model from safetensors to an 8-bit GGUF, a few rows at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray

from lattice.lir.errors import ConfigError

USE_A_GGUF = "name a GGUF build of the model instead, such as `local:owner/Model-GGUF:Q4_K_M`"

_STORED_AS = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}
_ROWS_AT_ONCE = 256
_SMOLLM_SPLITTING = ["Digits", "ByteLevel"]


@dataclass(frozen=True, slots=True)
class _Tensor:
    """One tensor in a safetensors file."""

    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    @property
    def kind(self) -> gguf.GGMLQuantizationType:
        is_matrix = len(self.shape) == 2 and self.shape[1] % 32 == 0
        return gguf.GGMLQuantizationType.Q8_0 if is_matrix else gguf.GGMLQuantizationType.F32

    def read(self) -> NDArray[Any]:
        count = int(np.prod(self.shape))
        stored = np.fromfile(self.file, _STORED_AS[self.dtype], count, offset=self.offset)
        return stored.reshape(self.shape)


def check_convertible(folder: Path) -> None:
    """Refuse, from the small files alone, a model that would convert into nonsense."""
    config = _json(folder / "config.json")
    if config.get("model_type") != "llama" or config.get("rope_scaling"):
        kind = f"`{config.get('model_type')}`" + " with rope scaling" * bool(
            config.get("rope_scaling")
        )
        raise ConfigError(
            f"only plain Llama models convert from safetensors, and this is {kind}", fix=USE_A_GGUF
        )
    splitting = _json(folder / "tokenizer.json").get("pre_tokenizer") or {}
    if [step["type"] for step in splitting.get("pretokenizers", ())] != _SMOLLM_SPLITTING:
        raise ConfigError("only SmolLM's tokenizer converts from safetensors", fix=USE_A_GGUF)


def convert(folder: Path, target: Path, title: str) -> None:
    check_convertible(folder)
    config = _json(folder / "config.json")
    tensors = [each for file in sorted(folder.glob("*.safetensors")) for each in _tensors(file)]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, "llama")
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, folder, config["vocab_size"])
        for tensor in tensors:
            name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ValueError(f"it has an unknown tensor, {tensor.name}")
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, tensor.kind)
            size = int(np.prod(shape))
            writer.add_tensor_info(name, shape, np.dtype(np.uint8), size, tensor.kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        # `disable=None` draws the bar only on a terminal.
        for tensor in tqdm(tensors, f"Converting {title}", disable=None):  # type: ignore[no-untyped-call]
            writer.write_tensor_data(_quantized(tensor, config))
    finally:
        writer.close()


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _tensors(file: Path) -> Iterator[_Tensor]:
    # The safetensors library cannot give bfloat16 to NumPy, so the header is read here.
    with file.open("rb") as stream:
        size = int.from_bytes(stream.read(8), "little")
        if size > file.stat().st_size:
            raise ValueError(f"{file.name} is not a safetensors file")
        header = json.loads(stream.read(size))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        offset = 8 + size + entry["data_offsets"][0]
        yield _Tensor(name, file, offset, entry["dtype"], tuple(entry["shape"]))


def _quantized(tensor: _Tensor, config: dict[str, Any]) -> NDArray[np.uint8]:
    stored = tensor.read()
    if re.search(r"\.[qk]_proj\.", tensor.name):
        # llama.cpp rotates neighbouring dimensions of a head; Transformers, its two halves.
        halves = stored.reshape(-1, 2, _head_size(config) // 2, *stored.shape[1:])
        stored = halves.swapaxes(1, 2).reshape(stored.shape)
    blocks = np.array_split(stored, max(1, len(stored) // _ROWS_AT_ONCE))
    parts = [gguf.quantize(_as_float(block), tensor.kind) for block in blocks]
    return np.concatenate(parts).view(np.uint8)


def _as_float(stored: NDArray[Any]) -> NDArray[np.float32]:
    if stored.dtype == np.uint16:  # A bfloat16 is the upper half of a float32.
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32)


def _head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    settings = _json(folder / "tokenizer_config.json")
    tokens = [f"[PAD{number}]" for number in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for token, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(settings.get("add_bos_token", False))
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
