"""One field's linear model: a softmax over a document's candidates and the field's absence.

A value may be printed several times, so every candidate with the right value counts as right. Each
document is also learned with those taken out, where absence is right. That gives scores a level of
their own, so that the best of several poor candidates is not believed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse
from threadpoolctl import threadpool_limits

from lattice.heads.arrays import Array
from lattice.heads.constants import CANDIDATE_PENALTY, EVIDENCE_PENALTY, WEIGHT_OF_ABSENCE

_STEPS = 60


class Choices(NamedTuple):
    """A document's candidates for one field."""

    evidence: Array
    """The score that each has without examples."""
    cues: Array
    """The hashes of the cues of them all, end to end."""
    counts: Array
    """How many cues each has."""


class Weights(NamedTuple):
    """One field's learned weights, by the hashes of their cues."""

    cues: Array
    """The hashes of the cues that are known, in order."""
    values: Array
    """The weight of each, and last the change to the weight of the evidence, which starts at 1."""

    def scores(self, choices: Choices) -> Array:
        scores: Array = choices.evidence + _matrix([choices], self.cues) @ self.values
        return scores


UNTRAINED = Weights(np.zeros(0, np.uint32), np.zeros(1))


def fit(
    documents: Sequence[Choices],
    rights: Sequence[Array],
    absent: Sequence[bool],
    raise_if_stopped: Callable[[], None],
) -> Weights:
    """Fit the weights. `rights` marks right candidates, and `absent` documents without one."""
    kept = [at for at, each in enumerate(documents) if len(each.evidence)]
    if not kept:
        return UNTRAINED
    known = np.unique(np.concatenate([documents[at].cues for at in kept]))
    features = _matrix([documents[at] for at in kept], known)
    evidence = np.concatenate([documents[at].evidence for at in kept])
    is_right = np.concatenate([rights[at] for at in kept])
    sizes = [len(documents[at].evidence) for at in kept]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(kept)), sizes)
    is_found = np.add.reduceat(is_right, starts) > 0
    absence = np.where([absent[at] for at in kept], 1.0, WEIGHT_OF_ABSENCE)
    penalty = np.r_[np.full(len(known), CANDIDATE_PENALTY), EVIDENCE_PENALTY]

    def cost(values: Array) -> tuple[float, Array]:
        raise_if_stopped()
        odds = np.exp((evidence + features @ values).clip(-60, 60))
        right = np.add.reduceat(odds * is_right, starts)
        wrong = 1 + np.add.reduceat(odds * ~is_right, starts)
        right[~is_found] = 1
        loss = is_found @ np.log1p(wrong / right) + absence @ np.log(wrong)
        share = is_found / (right + wrong)
        slope = np.where(is_right, (share - 1 / right)[owner], (share + absence / wrong)[owner])
        return loss + penalty @ values**2 / 2, features.T @ (slope * odds) + penalty * values

    with threadpool_limits(1, "blas"):
        options = {"maxiter": _STEPS, "maxcor": 6, "ftol": 1e-5}
        first = np.zeros(len(penalty))
        found = scipy.optimize.minimize(cost, first, jac=True, method="L-BFGS-B", options=options)
    return Weights(known, found.x)


def _matrix(documents: Sequence[Choices], known: Array) -> sparse.csr_array:
    """Return a row for each candidate: a column for each known cue, and one for the evidence."""
    evidence, cues, counts = map(np.concatenate, zip(*documents, strict=True))
    columns = np.searchsorted(known, cues)
    is_known = np.r_[known, 0][columns] == cues
    shape = (len(counts), len(known) + 1)
    matrix = sparse.csr_array((is_known.astype(float), columns, np.r_[0, np.cumsum(counts)]), shape)
    rows = np.arange(len(counts))
    return matrix + sparse.csr_array((evidence, (rows, np.full_like(rows, len(known)))), shape)
