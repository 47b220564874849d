"""The learned tier: small heads over an ONNX embedder. Importing this loads no numerical code."""

import asyncio
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.heads.batching import Batcher
from lattice.heads.version import HEADS_VERSION
from lattice.lir.errors import needing_extra

if TYPE_CHECKING:
    from lattice.heads.arrays import Floats
    from lattice.heads.head_cache import HeadCache

__all__ = ["DEFAULT_EMBEDDER", "HEADS_VERSION", "LearnedTier"]

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"


class LearnedTier:
    """Fits heads and asks them. It also meets `Embedder`.

    `embedder` is a hub name, `owner/model[@revision][:file.onnx]`, or a path from `base`.
    `prefix` goes before every text. `cache` replaces the user's cache folder.
    """

    def __init__(
        self,
        embedder: str = DEFAULT_EMBEDDER,
        *,
        base: Path | None = None,
        cache: Path | None = None,
        prefix: str = "",
        threads: int | None = None,
    ) -> None:
        self._name = embedder
        self._settings = (base or Path.cwd(), cache, prefix, threads)
        self._opening = threading.Lock()
        self._head_cache: HeadCache | None = None
        self._batcher = Batcher()

    @property
    def name(self) -> str:
        return self._name

    @property
    def dimensions(self) -> int:
        return self._open().encoder.dimensions

    async def embed(self, texts: Sequence[str]) -> "Floats":
        def work(requests: list[Sequence[str]]) -> "list[Floats]":
            return self._open().embed(requests)

        return await self._batcher.submit(None, work, texts)

    async def guess(self, training_set: TrainingSet, query: Query) -> Guess:
        return await self._batcher.submit(
            training_set.key, partial(self._guess, training_set), query
        )

    async def prepare(self, training_set: TrainingSet) -> None:
        await asyncio.to_thread(lambda: self._open().head(training_set))

    async def aclose(self) -> None:
        head_cache, self._head_cache = self._head_cache, None
        if head_cache:
            head_cache.encoder.stop()
        await self._batcher.aclose()

    def _guess(self, training_set: TrainingSet, queries: list[Query]) -> list[Guess]:
        return self._open().guess(training_set, queries)

    def _open(self) -> "HeadCache":
        with self._opening:
            if self._head_cache is None:
                with needing_extra("local", f"the embedder `{self._name}`"):
                    from lattice.heads.head_cache import HeadCache
                self._head_cache = HeadCache(self._name, *self._settings)
            return self._head_cache
