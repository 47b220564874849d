"""Lowers the confidence in a label that may have won only because it has more examples.

Texts of one source resemble each other whatever their labels, so a label with most of the examples
outscores one with few or none on nearly every text. Leave-one-out scores hide this, since most of
the examples that are left out have the winning label. The labels' names and descriptions have no
such bias, so the confidence is moved towards what they alone would give.
"""

import numpy as np

from lattice.heads.arrays import Array, expit
from lattice.heads.constants import (
    ENOUGH_EXAMPLES,
    HARMLESS_IMBALANCE,
    IMBALANCE_WEIGHT,
    NAME_LEAD_WEIGHT,
)


def discount_imbalance(right: Array, chosen: Array, named: Array, counts: Array) -> Array:
    """Return each text's confidence against whichever other label leaves it lowest.

    `counts` has the number of examples of each label but `otherwise`, which is left as it is.
    `named` has each text's cosine to each label's name or description.
    """
    rows = np.flatnonzero(chosen < len(counts))
    labels, named, before = chosen[rows, None], named[rows, : len(counts)], right[rows, None]
    shares = (counts + 1) / (counts + 1).sum()
    imbalance = (IMBALANCE_WEIGHT * (shares[labels] - shares - HARMLESS_IMBALANCE)).clip(0, 1)
    scarcity = (1 - counts / ENOUGH_EXAMPLES).clip(0)
    by_name = expit(NAME_LEAD_WEIGHT * (np.take_along_axis(named, labels, 1) - named))
    discounted = right.copy()
    discounted[rows] -= (imbalance * scarcity * (before - by_name)).max(axis=1, initial=0)
    return discounted
