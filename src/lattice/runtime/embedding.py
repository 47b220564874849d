"""Opens the embedder that a router or a memory is configured to use."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from lattice.contracts.heads import Embedder
from lattice.heads import DEFAULT_EMBEDDER, LearnedTier
from lattice.lir.errors import ConfigError, UsageError

if TYPE_CHECKING:
    from lattice.util.vectors import Vectors

WORDS = "words"
DEFAULT_DIMENSIONS = 384


class WordEmbedder:
    """An embedder that hashes words. It needs no model, and knows only which words texts share."""

    name = WORDS

    def __init__(self, dimensions: int = DEFAULT_DIMENSIONS) -> None:
        self.dimensions = dimensions

    async def embed(self, texts: Sequence[str]) -> "Vectors":
        from lattice.routing.words import hashed  # NumPy is slow to load.

        return hashed(texts, self.dimensions)


class _WithAdvice:
    """An embedder whose failure to load also says how to do without it."""

    def __init__(self, embedder: Embedder, setting: str) -> None:
        self._embedder = embedder
        self._setting = setting

    @property
    def name(self) -> str:
        return self._embedder.name

    @property
    def dimensions(self) -> int:
        return self._embedder.dimensions

    async def embed(self, texts: Sequence[str]) -> "Vectors":
        try:
            return await self._embedder.embed(texts)
        except ConfigError as error:
            fix = f"{error.fix}. To do without a model, {self._setting}"
            raise ConfigError(error.message, fix=fix, where=error.where, code=error.code) from None


def chosen_in(section: str, choice: str | None, usual: Callable[[], Embedder]) -> Embedder:
    """Return the embedder that this section of lattice.toml asks for."""
    setting = f'set embedder = "{WORDS}" under [{section}] in lattice.toml'
    return WordEmbedder() if choice else _WithAdvice(usual(), setting)


class Embedding:
    """Holds an embedder, given as `words`, a name, a path or an object. It closes only its own."""

    def __init__(self, given: Embedder | str | None, dimensions: int = DEFAULT_DIMENSIONS) -> None:
        self._own: LearnedTier | None = None
        self.embedder: Embedder
        if given == WORDS:
            self.embedder = WordEmbedder(dimensions)
        elif given is None or isinstance(given, str):
            name = (given or DEFAULT_EMBEDDER).removeprefix("local:")
            self._own = LearnedTier(name)
            self.embedder = _WithAdvice(self._own, f'pass embedder="{WORDS}"')
        elif hasattr(given, "embed") and hasattr(given, "name"):
            self.embedder = given
        else:
            fix = 'give "words", a model\'s name, or an object with `name` and `async embed(texts)`'
            raise UsageError(f"a {type(given).__name__} is not an embedder", fix=fix)

    async def aclose(self) -> None:
        if self._own:
            await self._own.aclose()
