"""The blocking side of the learned tier: one embedder, and the heads fitted over it."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

import numpy as np

from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.heads.arrays import Floats
from lattice.heads.disk_cache import DiskCache
from lattice.heads.encoder import Encoder
from lattice.heads.files import locate
from lattice.heads.preparation import prepared
from lattice.heads.text_features import TextFeatures
from lattice.lir.errors import ConfigError
from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE
from lattice.util.cache import cache_key

_KINDS = {
    "label": "lattice.heads.classifier:Classifier",
    "labels": "lattice.heads.multilabel:MultiLabel",
    "choice": "lattice.heads.ranker:Ranker",
    "spans": "lattice.heads.extractor:Extractor",
}
"""Each is imported when it is first needed."""
_HEADS_IN_MEMORY = 16


class Head(Protocol):
    """A fitted head of any kind."""

    def guess(self, queries: Sequence[Query]) -> list[Guess]: ...


class HeadCache:
    """Fits a head for each training set, and keeps it in memory and on disk."""

    def __init__(
        self, name: str, base: Path, cache: Path | None, prefix: str, threads: int | None
    ) -> None:
        self._store = DiskCache(cache)
        self.encoder = _open_encoder(name, base, self._store, prefix, threads)
        self.text_features = TextFeatures(self.encoder, self._store)
        self._heads: dict[str, Head] = {}
        self._fitting = threading.Lock()

    def embed(self, requests: list[Sequence[str]]) -> list[Floats]:
        vectors, _ = self.encoder.embed([text for texts in requests for text in texts])
        return np.split(vectors, np.cumsum([len(texts) for texts in requests])[:-1])

    def guess(self, training_set: TrainingSet, queries: list[Query]) -> list[Guess]:
        guesses = self.head(training_set).guess(queries)
        return [replace(each, min_confidence=DEFAULT_MIN_CONFIDENCE) for each in guesses]

    def head(self, training_set: TrainingSet) -> Head:
        if head := self._heads.get(training_set.key):
            return head
        with self._fitting:
            if training_set.key not in self._heads:
                if len(self._heads) >= _HEADS_IN_MEMORY:
                    del self._heads[next(iter(self._heads))]
                self._heads[training_set.key] = self._load_or_fit(training_set)
            return self._heads[training_set.key]

    def _load_or_fit(self, training_set: TrainingSet) -> Head:
        kind = resolve_name(_KINDS[training_set.kind])
        key = cache_key("head", self.encoder.identity, training_set.key)
        arrays = self._store.read(key)
        if not arrays:
            arrays = kind.fit(training_set, self.text_features)
            self._store.write(key, arrays)
        head: Head = kind(training_set, arrays, self.text_features)
        return head


def _open_encoder(
    name: str, base: Path, store: DiskCache, prefix: str, threads: int | None
) -> Encoder:
    where = f"the embedder `{name}`"
    try:
        return Encoder(prepared(locate(name, base, store), store.root), prefix, threads)
    except ConfigError as error:
        error.where = where
        raise
    except Exception as error:  # onnxruntime and tokenizers have no narrower base.
        reason = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f"its files are damaged, or of an unknown kind ({reason})",
            where=where,
            fix="download them again, or name a sentence embedding model in ONNX form",
        ) from error
