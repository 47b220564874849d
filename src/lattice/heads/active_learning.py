"""Chooses the rows whose answers would teach most, and finds answers that the rest contradict.

Asking only about the least certain rows would ask the same thing many times. So several times as
many are taken as are wanted, they are clustered, and the most central row of each cluster is asked.
While there are too few answers to tell what is uncertain, the whole pool is clustered.
"""

from collections.abc import Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from lattice.heads.arrays import Array, Floats
from lattice.heads.clustering import clusters_of
from lattice.heads.constants import SLIP_LEAD
from lattice.heads.pool import Pool, PoolScores

CANDIDATES_A_ROW = 10
_FEWEST_CLUSTERS = 10


def margins_of(scores: Floats, is_multiple: bool = False) -> Array:
    """Measure how far each row is from getting another answer."""
    if is_multiple or scores.shape[1] < 2:
        nearest: Array = np.abs(scores - 0.5).min(axis=1, initial=1)
        return nearest
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.asarray(best - second)


def typical_rows(
    pool: Pool, clusters: int, is_open: Array, count: int, is_taught: Array | None = None
) -> list[int]:
    """Choose the most central rows of the pool's clusters, from those with fewest examples.

    Without `is_taught`, every closed row is taken for an example.
    """
    covered = ~is_open if is_taught is None else is_taught
    groups = sorted(pool.clusters(clusters), key=lambda rows: covered[rows].sum())
    return _in_turn([rows[is_open[rows]] for rows in groups], count)


def uncertain_rows(pool: Pool, certainty: Array, is_open: Array, count: int) -> list[int]:
    """Choose open rows that are uncertain, and unlike each other."""
    clusters, rows = max(count, _FEWEST_CLUSTERS), np.flatnonzero(is_open)
    rows = rows[np.argsort(certainty[rows], kind="stable")[: clusters * CANDIDATES_A_ROW]]
    return _in_turn([rows[each] for each in clusters_of(pool.embeddings[rows], clusters)], count)


def contradicted(fit: PoolScores) -> list[tuple[int, int]]:
    """Return the place of each example that the others give another label, and that label.

    The clearest come first. A label's only example is spared, as nothing could support it.
    """
    examples = [(at, row) for at, row in enumerate(fit.rows) if row.place >= 0]
    counts = np.bincount([row.labels[0] for _, row in examples])
    found = []
    for at, row in examples:
        scores, given = fit.left_out[at], row.labels[0]
        if counts[given] > 1 and (lead := scores.max() - scores[given]) > SLIP_LEAD:
            found.append((-lead, row.place, int(scores.argmax())))
    return [(place, label) for _, place, label in sorted(found)]


def _in_turn(groups: Sequence[Array], count: int) -> list[int]:
    """Take the first row of each group, then the second of each, until there are `count`."""
    rows = chain.from_iterable(zip_longest(*groups))
    return list(islice((int(each) for each in rows if each is not None), count))
