"""The embedder that a router or a memory was told to use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lattice.contracts.heads import Embedder
from lattice.heads import DEFAULT_EMBEDDER, LearnedTier
from lattice.lir.errors import UsageError

if TYPE_CHECKING:
    from lattice.contracts.vectors import Vectors

WORDS = "words"
DEFAULT_DIMENSIONS = 384


class WordEmbedder:
    """Needs no model, and so knows only which words two texts share."""

    name = WORDS

    def __init__(self, dimensions: int = DEFAULT_DIMENSIONS) -> None:
        self.dimensions = dimensions

    async def embed(self, texts: Sequence[str]) -> "Vectors":
        from lattice.routing.words import hashed  # NumPy is slow to load.

        return hashed(texts, self.dimensions)


class Embedding:
    """`words`, a model's name or path, or an embedder. It closes only what it opened."""

    def __init__(self, given: Embedder | str | None, dimensions: int = DEFAULT_DIMENSIONS) -> None:
        self._own: LearnedTier | None = None
        self.embedder: Embedder
        if given == WORDS:
            self.embedder = WordEmbedder(dimensions)
        elif given is None or isinstance(given, str):
            name = (given or DEFAULT_EMBEDDER).removeprefix("local:")
            self.embedder = self._own = LearnedTier(name)
        elif hasattr(given, "embed") and hasattr(given, "name"):
            self.embedder = given
        else:
            fix = 'give "words", a model\'s name, or an object with `name` and `async embed(texts)`'
            raise UsageError(f"a {type(given).__name__} is not an embedder", fix=fix)

    async def aclose(self) -> None:
        if self._own:
            await self._own.aclose()
