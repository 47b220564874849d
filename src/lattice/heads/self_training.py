"""Self-training: what a classifier learns from unlabelled texts, where its labels are clusters.

In each round the texts are scored, the labels' totals are pulled towards equal, each text's shares
are smoothed over its nearest neighbours, and the regression is fitted again with those shares as
noisy targets. The texts are fitted through a fixed number of landmarks (the Nyström method), so a
round takes linear time. The examples are then fitted exactly, to what that leaves unexplained.

Self-training reinforces its own mistakes, so it is kept only if it passes three gates: there are
enough texts, neighbours mostly get the same label, and it does no worse on held-out examples. With
too few examples for that, no label may dominate, as balancing would then give its texts away.
"""

import logging
import math
import time
from collections.abc import Sequence

import numpy as np
import scipy
from scipy import sparse

from lattice.contracts.heads import OnProgress, TrainingSet
from lattice.heads import constants
from lattice.heads.arrays import Array, Arrays, Floats, softmax
from lattice.heads.kernel import kernel_of
from lattice.heads.pool import pool_vectors
from lattice.heads.ridge import noise_of
from lattice.heads.text_features import TextFeatures
from lattice.heads.training_set import count_in_scope, rows_of
from lattice.util.cache import cache_key

_LANDMARKS, _JITTER = 2000, 1e-3
_NEIGHBOURS = 10
_MOST_EXAMPLES = 3000
_FOLDS, _FEWEST_TO_VALIDATE = 3, 12
_BALANCING_STEPS = 5
_BLOCK = 512
_REPORT_EVERY_SECONDS = 5


def fit_self_training(training_set: TrainingSet, text_features: TextFeatures) -> Arrays:
    """Return the arrays for `self_trained_scores`, or none if a gate refuses the texts."""
    texts, count = training_set.unlabelled, count_in_scope(training_set)
    is_enough = len(texts) >= constants.fewest_unlabelled(count)
    if not is_enough or count < 2 or len(training_set.examples) > _MOST_EXAMPLES:
        return {}
    rows = [row for row in rows_of(training_set) if row.labels[0] < count]
    known = text_features.cached_vectors([row.text for row in rows], ("known", texts[0]))
    truths, split = np.array([row.labels[0] for row in rows]), text_features.encoder.dimensions
    vectors = pool_vectors(texts, text_features, _log_progress())
    neighbours = _neighbours(texts, vectors[:, :split], text_features)
    trainer = _Trainer(vectors, neighbours, known, truths, noise_of(rows), text_features)
    labels = trainer.first_labels()
    if _agreement(labels, neighbours) < constants.LEAST_AGREEMENT:
        return {}
    examples = np.flatnonzero([row.place >= 0 for row in rows])
    if len(examples) >= _FEWEST_TO_VALIDATE:
        is_harmful = trainer.does_harm(examples)
    else:
        is_harmful = np.bincount(labels).max() > constants.DOMINANT_SHARE * len(labels)
    if is_harmful:
        return {}
    basis, weights = trainer.expansion()
    return {"self_trained_basis": basis.astype(np.float16), "self_trained_weights": weights}


def self_trained_scores(arrays: Arrays, vectors: Floats, split: int) -> Array | None:
    """Score each label in scope, or return None if the head was not self-trained."""
    if (basis := arrays.get("self_trained_basis")) is None:
        return None
    basis = arrays["self_trained_basis"] = basis.astype(np.float32, copy=False)
    scores: Array = _kernel(vectors, basis, split).astype(float) @ arrays["self_trained_weights"]
    return scores


class _Trainer:
    """Self-trains on one pool of texts, from any subset of the known rows."""

    def __init__(
        self,
        vectors: Floats,
        neighbours: Array,
        known: Floats,
        truths: Array,
        noise: Floats,
        text_features: TextFeatures,
    ) -> None:
        self._encoder, split = text_features.encoder, text_features.encoder.dimensions
        self._known, self._truths, self._all = known, truths, np.arange(len(known))
        self._targets = np.eye(truths.max() + 1, dtype=np.float32)[truths]
        self._gram = _kernel(known, known, split) + np.diag(noise)
        self._to_known = _kernel(vectors, known, split)
        starts = np.arange(len(vectors) + 1) * _NEIGHBOURS
        means = np.full(neighbours.size, 1 / _NEIGHBOURS, np.float32)
        self._smoothing = sparse.csr_array((means, neighbours.ravel(), starts), (len(vectors),) * 2)
        self._landmarks = vectors[np.random.default_rng(0).permutation(len(vectors))[:_LANDMARKS]]
        identity = np.eye(len(self._landmarks), dtype=np.float32)
        inner = _kernel(self._landmarks, self._landmarks, split) + _JITTER * identity
        self._root = scipy.linalg.cholesky(inner, lower=True)
        self._features = self._mapped(vectors)
        self._known_features = self._mapped(known)
        self._normal = self._features.T @ self._features + identity

    def first_labels(self) -> Array:
        """Label the texts by the known rows alone."""
        labels: Array = (self._to_known @ scipy.linalg.solve(self._gram, self._targets)).argmax(
            axis=1
        )
        return labels

    def does_harm(self, examples: Array) -> bool:
        """Tell whether, on examples held out in turn, it loses more than chance would explain."""
        won = lost = 0
        for fold in range(_FOLDS):
            held = examples[fold::_FOLDS]
            rest = np.setdiff1d(self._all, held)
            first, shared, own = self._train(rest)
            kernel, truths = self._gram[np.ix_(held, rest)], self._truths[held]
            was_right = (kernel @ first).argmax(axis=1) == truths
            is_right = (self._known_features[held] @ shared + kernel @ own).argmax(axis=1) == truths
            won, lost = won + (is_right > was_right).sum(), lost + (is_right < was_right).sum()
        return lost - won > math.sqrt(won + lost)

    def expansion(self) -> tuple[Floats, Array]:
        """Train on every known row. Return vectors, and the weights of the kernel with each."""
        _, shared, own = self._train(self._all)
        of_landmarks = scipy.linalg.solve_triangular(self._root, shared, lower=True, trans="T")
        weights = np.vstack([of_landmarks, own]).astype(float)
        return np.vstack([self._landmarks, self._known]), weights

    def _train(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return the rows' weights alone, and then the features' and the rows' after training."""
        targets, mapped = self._targets[rows], self._known_features[rows]
        to_known, weight = self._to_known[:, rows], constants.EXAMPLE_WEIGHT
        exact = scipy.linalg.cho_factor(self._gram[np.ix_(rows, rows)])
        approximate = scipy.linalg.cho_factor(self._normal + weight * (mapped.T @ mapped))
        first = scipy.linalg.cho_solve(exact, targets)
        scores = to_known @ first
        for share in constants.SUREST_SHARES:
            self._encoder.raise_if_stopped()
            guessed = self._features.T @ self._pseudo_labels(scores, share)
            shared = scipy.linalg.cho_solve(approximate, guessed + weight * (mapped.T @ targets))
            own = scipy.linalg.cho_solve(exact, targets - mapped @ shared)
            scores = self._features @ shared + to_known @ own
        return first, shared, own

    def _pseudo_labels(self, scores: Array, surest: float) -> Array:
        """Turn scores into targets. The surest part of each label's texts get that label whole."""
        shares: Array = softmax(scores / constants.SCORE_TEMPERATURE)
        wanted = shares.sum(axis=0) ** (1 - constants.BALANCING)
        for _ in range(_BALANCING_STEPS):
            shares *= wanted / (shares.sum(axis=0) + 1e-9)
            shares /= shares.sum(axis=1, keepdims=True)
        own = constants.OWN_SHARE
        shares = own * shares + (1 - own) * (self._smoothing @ shares)
        labels = shares.argmax(axis=1)
        for label in np.unique(labels):
            texts = np.flatnonzero(labels == label)
            sure = texts[np.argsort(-shares[texts, label])[: math.ceil(surest * len(texts))]]
            shares[sure] = np.arange(shares.shape[1]) == label
        return shares

    def _mapped(self, vectors: Floats) -> Array:
        """Return features whose dot products approximate the kernel."""
        kernel = _kernel(vectors, self._landmarks, self._encoder.dimensions)
        mapped: Array = scipy.linalg.solve_triangular(
            self._root, kernel.T, lower=True, overwrite_b=True
        )
        return mapped.T


def _kernel(vectors: Floats, others: Floats, split: int) -> Floats:
    kernel = np.empty((len(vectors), len(others)), np.float32)
    for at in range(0, len(vectors), _BLOCK):
        kernel[at : at + _BLOCK], _ = kernel_of(vectors[at : at + _BLOCK], others, split)
    return kernel


def _neighbours(texts: Sequence[str], embeddings: Floats, text_features: TextFeatures) -> Array:
    """Find each text's nearest others. They are cached, as new examples do not change them."""
    key = cache_key("neighbours", text_features.encoder.identity, texts)
    if kept := text_features.store.read(key):
        return kept["nearest"]
    nearest = np.empty((len(texts), _NEIGHBOURS), np.int32)
    for at in range(0, len(texts), _BLOCK):
        text_features.encoder.raise_if_stopped()
        cosines = embeddings[at : at + _BLOCK] @ embeddings.T
        np.fill_diagonal(cosines[:, at:], -1)
        nearest[at : at + _BLOCK] = np.argpartition(-cosines, _NEIGHBOURS)[:, :_NEIGHBOURS]
    text_features.store.write(key, {"nearest": nearest})
    return nearest


def _agreement(labels: Array, neighbours: Array) -> float:
    """Return Cohen's kappa between the texts' labels and their neighbours'."""
    by_chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
    agreed = (labels[neighbours] == labels[:, None]).mean()
    return float((agreed - by_chance) / max(1 - by_chance, 1e-9))


def _log_progress() -> OnProgress:
    report_at = -math.inf

    def report(done: int, total: int) -> None:
        nonlocal report_at
        if done < total and time.monotonic() >= report_at:
            report_at = time.monotonic() + _REPORT_EVERY_SECONDS
            message = f"Learning from unlabelled rows: {done:,} of {total:,} read."
            logging.getLogger("lattice").warning("%s This is done once.", message)

    return report
