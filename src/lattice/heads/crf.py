"""A linear-chain conditional random field over BIO tags.

Tag 0 is outside every span. Field `f` begins with tag `2f + 1` and goes on with `2f + 2`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse
from threadpoolctl import threadpool_limits

from lattice.heads.arrays import Array, Floats
from lattice.heads.constants import CRF_MARGIN, CRF_PENALTY

_FORBIDDEN = -60.0
_STEPS = 50


class Sequences(NamedTuple):
    """The words of many texts, end to end."""

    dense: Floats
    cues: sparse.csr_array
    tags: Array
    lengths: Array

    def only(self, is_kept: Array) -> "Sequences":
        words = np.flatnonzero(np.repeat(is_kept, self.lengths))
        return Sequences(
            self.dense[words], self.cues[words], self.tags[words], self.lengths[is_kept]
        )


class Crf:
    """A fitted CRF, which scores and decodes sequences of tags."""

    def __init__(self, weights: Array, dense_size: int) -> None:
        """`weights` has a column a tag, and a row for each tag before, dense feature and cue."""
        tags = weights.shape[1]
        self.weights = weights
        self._dense, self._cues = np.split(weights[tags:].astype(np.float32), [dense_size])
        inside = np.arange(2, tags, 2)
        self._opening = np.zeros(tags)
        self._opening[inside] = _FORBIDDEN
        self.transitions = weights[:tags] + self._opening
        for before in (inside - 1, inside):
            self.transitions[before, inside] = weights[before, inside]

    @classmethod
    def fit(cls, data: Sequences, tags: int, raise_if_stopped: Callable[[], None]) -> "Crf":
        dense_size = data.dense.shape[1]
        shape = (tags + dense_size + data.cues.shape[1], tags)
        words, firsts = np.arange(len(data.tags)), np.cumsum(data.lengths) - data.lengths
        later = np.setdiff1d(words, firsts)
        seen_transitions = np.zeros((tags, tags))
        np.add.at(seen_transitions, (data.tags[later - 1], data.tags[later]), 1)
        longest_first = firsts[np.argsort(-data.lengths, kind="stable")]
        steps = [
            longest_first[: (data.lengths > at).sum()] + at for at in range(data.lengths.max())
        ]

        tag_sharing = _tag_sharing(tags)

        def weights_of(flat: Array) -> Array:
            free = flat.reshape(shape)
            return np.vstack([free[:tags], free[tags:] @ tag_sharing])

        def cost(flat: Array) -> tuple[float, Array]:
            raise_if_stopped()
            crf = cls(weights_of(flat), dense_size)
            scores = crf.scores(data.dense, data.cues)
            scores[words, data.tags] -= CRF_MARGIN
            scores[firsts] += crf._opening
            total, chances, transitions = _expectations(scores, crf.transitions, steps)
            right = scores[words, data.tags].sum() + (seen_transitions * crf.transitions).sum()
            chances[words, data.tags] -= 1
            errors = chances.astype(np.float32)
            slope = np.vstack(
                [transitions - seen_transitions, (errors.T @ data.dense).T, data.cues.T @ errors]
            )
            slope[tags:] = slope[tags:] @ tag_sharing
            return total - right + CRF_PENALTY * (
                flat @ flat
            ) / 2, slope.ravel() + CRF_PENALTY * flat

        first = np.zeros(shape).ravel()
        options = {"maxiter": _STEPS, "maxcor": 6, "ftol": 1e-4}
        # NumPy and SciPy take turns here, and each has a pool of threads that spin as they wait.
        with threadpool_limits(1, "blas"):
            found = scipy.optimize.minimize(
                cost, first, jac=True, method="L-BFGS-B", options=options
            )
        return cls(weights_of(found.x).astype(np.float32), dense_size)

    def scores(self, dense: Floats, cues: sparse.csr_array) -> Array:
        scores: Array = (dense @ self._dense + cues @ self._cues).astype(float)
        return scores

    def viterbi(self, scores: Array) -> tuple[Array, float]:
        """Return the likeliest tags of one text, and their score."""
        reach, trail = scores[0] + self._opening, []
        for row in scores[1:]:
            ways = reach[:, None] + self.transitions
            trail.append(ways.argmax(axis=0))
            reach = ways.max(axis=0) + row
        path = [reach.argmax()]
        for before in reversed(trail):
            path.append(before[path[-1]])
        return np.array(path[::-1]), float(reach.max())

    def log_partition(self, scores: Array) -> Array:
        """Return the log of the sum over all ways to tag one text.

        `scores` is by word and tag, or by word, variant of the scores, and tag.
        """
        reach, transitions = scores[0] + self._opening, np.exp(self.transitions)
        for row in scores[1:]:
            peak = reach.max(axis=-1, keepdims=True)
            reach = np.log(np.exp(reach - peak) @ transitions) + (row + peak)
        totals: Array = np.logaddexp.reduce(reach, axis=-1)
        return totals


def _tag_sharing(tags: int) -> Array:
    """Return the matrix by which a field's two tags share what is learned for each."""
    fields = (np.arange(tags) + 1) // 2
    tag_sharing: Array = (np.eye(tags) + (fields[:, None] == fields)) / 2
    return tag_sharing


def _expectations(
    scores: Array, transitions: Array, steps: list[Array]
) -> tuple[float, Array, Array]:
    """Run forward-backward on all texts at once. `steps` has their first words, and so on."""
    peaks = scores.max(axis=1, keepdims=True)
    odds, moving = np.exp(scores - peaks), np.exp(transitions)
    forward, backward, scales = np.empty_like(odds), np.ones_like(odds), np.empty_like(peaks)
    for at, words in enumerate(steps):
        reach = odds[words] * (forward[words - 1] @ moving) if at else odds[words]
        scales[words] = scale = reach.sum(axis=1, keepdims=True)
        forward[words] = reach / scale
    expected = np.zeros_like(moving)
    for words in reversed(steps[1:]):
        onward = odds[words] * backward[words] / scales[words]
        backward[words - 1] = onward @ moving.T
        expected += forward[words - 1].T @ onward
    return float(np.log(scales).sum() + peaks.sum()), forward * backward, expected * moving
