"""`[embedder]`: from its settings to the learned tier."""

from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

from lattice.heads import DEFAULT_EMBEDDER, LearnedTier
from lattice.runtime.settings import Settings

IS_INSTALLED = find_spec("onnxruntime") is not None


class EmbedderSettings(Settings):
    model: str = Field(default=DEFAULT_EMBEDDER, min_length=1)
    prefix: str = ""
    threads: int | None = Field(default=None, ge=1)

    @property
    def identity(self) -> str:
        """What its vectors depend on."""
        return f"{self.model} after {self.prefix!r}" if self.prefix else self.model


def build_heads(settings: EmbedderSettings, base: Path) -> LearnedTier:
    name = settings.model.removeprefix("local:")
    return LearnedTier(name, base=base, prefix=settings.prefix, threads=settings.threads)
