"""A pool of unlabelled texts, embedded once, on which a ridge regression is quick to refit.

The kernel between the pool and each text that has been fitted on is kept. One more answer then
costs one more row of it, a small Cholesky factorisation and one matrix product.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from lattice.contracts.heads import OnProgress
from lattice.heads.arrays import Array, Floats
from lattice.heads.clustering import clusters_of
from lattice.heads.kernel import kernel_of, rarity_of, weighed
from lattice.heads.ridge import CELL_SIZE, TrainingRow, noise_of
from lattice.heads.text_features import TextFeatures, terms

_BLOCK = 256


class PoolScores(NamedTuple):
    """A regression's score for each label."""

    pool: Floats
    """With a row for each text of the pool."""
    rows: Sequence[TrainingRow]
    """The rows that were fitted."""
    left_out: Floats
    """The scores that each of those would have had if it had been left out."""


def pool_vectors(
    texts: Sequence[str], text_features: TextFeatures, on_progress: OnProgress | None
) -> Floats:
    """Embed a pool, under a name in the cache that teaching and fitting on it share."""
    return text_features.cached_vectors(texts, ("pool", min(texts, default="")), on_progress)


class Pool(TextFeatures):
    """The features of a fixed list of texts, and of any others that are asked for, in memory."""

    def __init__(
        self, texts: Sequence[str], source: TextFeatures, on_progress: OnProgress | None = None
    ) -> None:
        super().__init__(source.encoder, source.store)
        self.texts, self.encoder_for = texts, source.encoder_for
        self.pool_vectors = pool_vectors(texts, source, on_progress)
        self.embeddings = self.pool_vectors[:, : self.encoder.dimensions]
        self._known = dict(zip(texts, self.pool_vectors, strict=True))
        found = terms(texts)
        self._rarity = rarity_of(found)
        self._terms = weighed(found, self._rarity).T.tocsr()
        self._fitted: list[str] = []
        self._kernel = np.zeros((0, len(texts)), np.float32)
        self._gram = np.zeros((0, 0), np.float32)
        self._clusters: dict[int, list[Array]] = {}
        self._fitting = threading.Lock()

    def vectors(self, texts: Sequence[str]) -> Floats:
        if new := [each for each in dict.fromkeys(texts) if each not in self._known]:
            self._known.update(zip(new, super().vectors(new), strict=True))
        rows = [self._known[each] for each in texts]
        return np.array(rows, np.float32).reshape(len(texts), self.pool_vectors.shape[1])

    def cached_vectors(
        self, texts: Sequence[str], topic: object, on_progress: OnProgress | None = None
    ) -> Floats:
        return self.vectors(texts)

    def clusters(self, count: int) -> list[Array]:
        """Return `clusters_of` the whole pool."""
        if count not in self._clusters:
            self._clusters[count] = clusters_of(self.embeddings, count)
        return self._clusters[count]

    def scores(self, rows: Sequence[TrainingRow], labels: int) -> PoolScores:
        """Fit the rows, or the last `CELL_SIZE` of them, and score the pool."""
        rows = rows[-CELL_SIZE:]
        targets = np.zeros((len(rows), labels), np.float32)
        for at, row in enumerate(rows):
            targets[at, list(row.labels)] = 1
        if not rows:
            return PoolScores(np.zeros((len(self.texts), labels), np.float32), rows, targets)
        with self._fitting:
            slots = self._slots([row.text for row in rows])
            gram = self._gram[np.ix_(slots, slots)] + np.diag(noise_of(rows))
            root, _ = scipy.linalg.lapack.strtri(
                scipy.linalg.cholesky(gram, lower=True), lower=True
            )
            weights = root.T @ (root @ targets)
            by_slot = np.zeros((len(self._fitted), labels), np.float32)
            np.add.at(by_slot, slots, weights)
            scores = self._kernel[: len(by_slot)].T @ by_slot
        return PoolScores(scores, rows, targets - weights / (root**2).sum(axis=0)[:, None])

    def _slots(self, texts: Sequence[str]) -> list[int]:
        """Return each text's row in the kept kernel, computing those that are new."""
        known = set(self._fitted)
        if len(known.union(texts)) > CELL_SIZE + _BLOCK:
            self._fitted, known = [], set()
        if new := [each for each in dict.fromkeys(texts) if each not in known]:
            self._extend(new)
        slots = {text: slot for slot, text in enumerate(self._fitted)}
        return [slots[each] for each in texts]

    def _extend(self, new: list[str]) -> None:
        first, fitted, split = len(self._fitted), self._fitted + new, self.encoder.dimensions
        if (lacking := len(fitted) - len(self._kernel)) > 0:
            self._kernel = np.pad(self._kernel, ((0, lacking + _BLOCK), (0, 0)))
            self._gram = np.pad(self._gram, (0, lacking + _BLOCK))
        vectors, found = self.vectors(fitted), weighed(terms(fitted), self._rarity)
        for at in range(first, len(fitted), _BLOCK):
            some = slice(at, min(at + _BLOCK, len(fitted)))
            words = found[some] @ self._terms
            self._kernel[some], _ = kernel_of(vectors[some], self.pool_vectors, split, words)
            gram, _ = kernel_of(vectors[some], vectors, split, found[some] @ found.T)
            self._gram[some, : len(fitted)], self._gram[: len(fitted), some] = gram, gram.T
        self._fitted = fitted
