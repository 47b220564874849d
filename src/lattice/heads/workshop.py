"""The blocking side of the learned tier: one embedder, and the heads fitted over it."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lattice.contracts.heads import Guess, Lesson, Query
from lattice.heads.arrays import Floats
from lattice.heads.classifier import Classifier
from lattice.heads.encoder import Encoder
from lattice.heads.files import locate
from lattice.heads.store import Store


class Workshop:
    def __init__(self, name: str, base: Path, cache: Path | None, prefix: str, threads: int | None):
        self.encoder = Encoder(locate(name, base, Store(cache)), prefix, threads)
        self._heads: dict[str, Classifier] = {}
        self._fitting = threading.Lock()

    def embed(self, requests: list[Sequence[str]]) -> list[Floats]:
        vectors = self.encoder.embed([text for texts in requests for text in texts])
        return np.split(vectors, np.cumsum([len(texts) for texts in requests])[:-1])

    def head(self, lesson: Lesson) -> Classifier:
        with self._fitting:
            if lesson.key not in self._heads:
                self._heads[lesson.key] = Classifier(lesson, self.encoder)
            return self._heads[lesson.key]

    def guess(self, lesson: Lesson, queries: list[Query]) -> list[Guess]:
        return self.head(lesson).guess(queries)
