"""Builds the learned tier from the `[embedder]` section."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from lattice.heads import DEFAULT_EMBEDDER, DEFAULT_MULTILINGUAL, LearnedTier
from lattice.runtime.settings import Settings

IS_INSTALLED = find_spec("onnxruntime") is not None


class EmbedderSettings(Settings):
    """The `[embedder]` section of lattice.toml."""

    model: str = Field(default=DEFAULT_EMBEDDER, min_length=1)
    multilingual: Annotated[str, Field(min_length=1)] | Literal[False] = DEFAULT_MULTILINGUAL
    prefix: str = ""
    threads: int | None = Field(default=None, ge=1)

    @property
    def identity(self) -> str:
        """Describe what the heads' vectors depend on."""
        main = f"{self.model} after {self.prefix!r}" if self.prefix else self.model
        is_usual = self.multilingual == DEFAULT_MULTILINGUAL
        return main if is_usual else f"{main} with {self.multilingual or 'no other'}"


def build_heads(settings: EmbedderSettings, base: Path) -> LearnedTier:
    name = settings.model.removeprefix("local:")
    other = settings.multilingual.removeprefix("local:") if settings.multilingual else None
    return LearnedTier(
        name, multilingual=other, base=base, prefix=settings.prefix, threads=settings.threads
    )
