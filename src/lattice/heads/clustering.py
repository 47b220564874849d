"""Spherical k-means over unit vectors. It is seeded, so the same vectors give the same clusters."""

import numpy as np
from scipy import sparse

from lattice.heads.arrays import Array, Floats, unit

_ITERATIONS = 12
_MOST_SAMPLED = 20_000


def centres_of(vectors: Floats, count: int) -> Floats:
    """Return the centres of at most `count` clusters."""
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[:_MOST_SAMPLED]]
    centres, rows = sample[:count], np.arange(len(sample))
    for _ in range(_ITERATIONS):
        _, homes = np.unique((sample @ centres.T).argmax(axis=1), return_inverse=True)
        centres = unit(sparse.csr_array((np.ones(len(rows), np.float32), (homes, rows))) @ sample)
    return centres


def clusters_of(vectors: Floats, count: int) -> list[Array]:
    """Return at most `count` clusters, largest first. Each lists its rows, most central first."""
    if not len(vectors) or count < 1:
        return []
    affinity = vectors @ centres_of(vectors, count).T
    homes = affinity.argmax(axis=1)
    order = np.lexsort((-affinity.max(axis=1), homes))
    clusters = np.split(order, np.flatnonzero(np.diff(homes[order])) + 1)
    return sorted(clusters, key=len, reverse=True)
