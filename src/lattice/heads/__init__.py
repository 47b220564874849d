"""The learned tier: small heads over an ONNX embedder. Importing this loads no numerical code."""

import asyncio
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lattice.contracts.heads import (
    Guess,
    OnProgress,
    Query,
    StateReader,
    TrainingSet,
)
from lattice.heads.batching import Batcher
from lattice.heads.names import guess_by_name
from lattice.heads.version import HEADS_VERSION
from lattice.lir.errors import needing_extra
from lattice.lir.values import digest

if TYPE_CHECKING:
    from lattice.heads.arrays import Floats
    from lattice.heads.by_language import HeadsByLanguage
    from lattice.heads.pool import Pool
    from lattice.heads.probing import Probes

__all__ = [
    "DEFAULT_EMBEDDER",
    "DEFAULT_MULTILINGUAL",
    "HEADS_VERSION",
    "LearnedTier",
    "guess_by_name",
]

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
_SETTLED = 0.9


class LearnedTier:
    """Fits heads and asks them. It also meets `Embedder`.

    `embedder` is a hub name, `owner/model[@revision][:file.onnx]`, or a path from `base`.
    `multilingual` is another such name, for what an English `embedder` cannot read.
    `prefix` goes before every text. `cache` replaces the user's cache folder.
    """

    def __init__(
        self,
        embedder: str = DEFAULT_EMBEDDER,
        *,
        multilingual: str | None = DEFAULT_MULTILINGUAL,
        base: Path | None = None,
        cache: Path | None = None,
        prefix: str = "",
        threads: int | None = None,
    ) -> None:
        self._name, self._multilingual = embedder, multilingual
        self._base, self._cache = base or Path.cwd(), cache
        self._prefix, self._threads = prefix, threads
        self._opening = threading.Lock()
        self._heads: HeadsByLanguage | None = None
        self._probes: Probes | None = None
        self._batcher = Batcher()

    @property
    def name(self) -> str:
        return self._name

    @property
    def dimensions(self) -> int:
        return self._open().main.encoder.dimensions

    async def embed(self, texts: Sequence[str]) -> "Floats":
        def work(requests: list[Sequence[str]]) -> "list[Floats]":
            return self._open().main.embed(requests)

        return await self._batcher.submit(None, work, texts)

    async def guess(
        self, training_set: TrainingSet, query: Query, reader: StateReader | None = None
    ) -> Guess:
        """Answer a query. With a `reader`, a probe on its hidden state may give the answer."""
        guess = await self._batcher.submit(
            training_set.key, partial(self._guess, training_set), query
        )
        if reader and self._probes:
            return await self._probes.improve(training_set, reader, query.text, guess)
        return guess

    async def prepare(self, training_set: TrainingSet, reader: StateReader | None = None) -> None:
        await asyncio.to_thread(lambda: self._open().prepare(training_set))
        if reader and self._probes:
            await self._probes.choose(training_set, reader)

    def pool(self, texts: Sequence[str], on_progress: OnProgress | None = None) -> "Pool":
        """Embed the texts with the embedder that can read them. This blocks."""
        heads = self._open()
        from lattice.heads.pool import Pool

        reader = heads.for_examples(TrainingSet(digest(list(texts)), "label", (), unlabelled=texts))
        return Pool(texts, reader.text_features, on_progress)

    def is_probed(self, training_set: TrainingSet, reader: StateReader) -> bool:
        """Tell whether `prepare` chose a probe, so that each query takes the model's time."""
        return self._probes is not None and self._probes.is_chosen(training_set, reader)

    async def aclose(self) -> None:
        heads, self._heads, self._probes = self._heads, None, None
        if heads:
            heads.stop()
        await self._batcher.aclose()

    def _guess(self, training_set: TrainingSet, queries: list[Query]) -> list[Guess]:
        if training_set.kind != "choice" or training_set.examples:
            return self._open().guess(training_set, queries)
        # A name that settles the choice needs no embedder.
        named = [guess_by_name(each) if each.options else None for each in queries]
        sure = [each if each and each.confidence >= _SETTLED else None for each in named]
        rest = [query for query, guess in zip(queries, sure, strict=True) if not guess]
        others = iter(self._open().guess(training_set, rest) if rest else ())
        return [each or next(others) for each in sure]

    def _open(self) -> "HeadsByLanguage":
        with self._opening:
            if self._heads is None:
                with needing_extra("local", f"the embedder `{self._name}`"):
                    from lattice.heads.by_language import HeadsByLanguage
                    from lattice.heads.disk_cache import DiskCache
                    from lattice.heads.head_cache import HeadCache
                    from lattice.heads.probing import Probes
                where, other = (self._base, self._cache), self._multilingual
                self._heads = HeadsByLanguage(
                    HeadCache(self._name, *where, self._prefix, self._threads),
                    partial(HeadCache, other, *where, "", self._threads) if other else None,
                )
                self._probes = Probes(self._heads, DiskCache(self._cache))
            return self._heads
