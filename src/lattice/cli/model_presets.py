"""The embedded models that `lattice init --model` knows by a short name."""

from typing import NamedTuple


class Preset(NamedTuple):
    """A model on the Hugging Face hub."""

    name: str
    """What follows `local:`."""
    gigabytes: float
    """The size of its download."""
    is_measured: bool = False
    """Lattice's benchmarks were run on it."""


PRESETS = {
    "smollm2-1.7b": Preset("HuggingFaceTB/SmolLM2-1.7B-Instruct", 3.4, is_measured=True),
    "qwen3-4b": Preset("unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M", 2.5),
    "qwen3-1.7b": Preset("Qwen/Qwen3-1.7B-GGUF:Q8_0", 1.8),
    "qwen3.5-2b": Preset("unsloth/Qwen3.5-2B-GGUF:Q4_K_M", 1.3),
    "gemma3-4b": Preset("unsloth/gemma-3-4b-it-GGUF:Q4_K_M", 2.5),
}
TEMPLATES_MODEL = PRESETS["smollm2-1.7b"].name
