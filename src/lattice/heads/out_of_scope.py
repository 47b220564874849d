"""Estimates the chance that none of the labels fits a text.

A text's relative fit is how well its best label fits, on a scale from 0, where the background texts
lie, to 1, where the examples do. So the scale suits broad labels and narrow ones alike. The
threshold is set to keep nearly all of the examples. Examples of `otherwise` then move it, and make
texts like them count against every label.
"""

import numpy as np

from lattice.heads.arrays import Array, expit
from lattice.heads.calibration import fit_odds
from lattice.heads.constants import (
    LEAST_GAP,
    LIKE_OTHERWISE,
    OUT_OF_SCOPE_SPREADS,
    OUTLIER_THRESHOLD,
    PRIOR_EXAMPLES,
    SHARE_BELOW,
    STEEPNESS,
    THRESHOLD_RANGE,
    USUAL_GAP,
    USUAL_THRESHOLD,
    Prior,
)
from lattice.heads.ridge import RidgeScores

_MOST_FITTING_PER_NONE = 4


def fit_out_of_scope(examples: RidgeScores, fits: Array, background: RidgeScores) -> Array:
    """Fit the chance of `otherwise`, the last label. `fits` marks the examples of the others."""
    count = examples.scores.shape[1] - 1
    known = _fit_of(examples, count)[fits]
    zero, gap, trust = _scale(known, _fit_of(background, count))
    lowest = (
        np.quantile((known - zero) / gap, SHARE_BELOW).clip(*THRESHOLD_RANGE) if len(known) else 0
    )
    threshold = USUAL_THRESHOLD + (lowest - USUAL_THRESHOLD) * trust
    scale = np.array([zero + threshold * gap, gap])
    weights = np.array([0, -np.interp(trust, (0, 1), STEEPNESS), LIKE_OTHERWISE])
    if fits.any() and not fits.all():
        # People rarely list as many texts that fit nowhere as they will meet.
        share = min(1, _MOST_FITTING_PER_NONE * (~fits).sum() / fits.sum())
        prior = Prior(weights.tolist(), OUT_OF_SCOPE_SPREADS)
        weights = fit_odds(_features(examples, scale), ~fits, prior, np.where(fits, share, 1))
    return np.concatenate([scale, weights])


def chance_out_of_scope(evidence: RidgeScores, fitted: Array) -> Array:
    chances: Array = expit(_features(evidence, fitted[:2]) @ fitted[2:])
    return chances


def fit_outliers(examples: RidgeScores, background: RidgeScores, count: int) -> Array:
    """Fit the chance that a text is far from every example, for a head with no `otherwise`."""
    zero, gap, trust = _scale(_fit_of(examples, count), _fit_of(background, count))
    return np.array([zero + OUTLIER_THRESHOLD * gap, np.interp(trust, (0, 1), STEEPNESS) / gap])


def chance_of_outlier(evidence: RidgeScores, fitted: Array, count: int) -> Array:
    chances: Array = expit((fitted[0] - _fit_of(evidence, count)) * fitted[1])
    return chances


def fit_scale(examples: RidgeScores, background: RidgeScores, count: int) -> Array:
    """Fit the zero and the unit of `relative_fit`, to examples that have a label."""
    return np.array(_scale(_fit_of(examples, count), _fit_of(background, count))[:2])


def relative_fit(evidence: RidgeScores, scale: Array, count: int) -> Array:
    """Measure how well each text's best label fits it."""
    fit: Array = (_fit_of(evidence, count) - scale[0]) / scale[1]
    return fit


def _scale(known: Array, background: Array) -> tuple[float, float, float]:
    """Return the scale's zero and unit, and the weight that so many examples deserve."""
    zero = background.mean()
    gap = (np.sum(known - zero) + PRIOR_EXAMPLES * USUAL_GAP) / (len(known) + PRIOR_EXAMPLES)
    return zero, max(gap, LEAST_GAP), len(known) / (len(known) + 2 * PRIOR_EXAMPLES)


def _fit_of(evidence: RidgeScores, count: int) -> Array:
    scores, closeness, named = (each[:, :count].max(axis=1, initial=0) for each in evidence[:3])
    fit: Array = 0.45 * scores + 0.4 * closeness + 0.15 * named
    return fit


def _features(evidence: RidgeScores, scale: Array) -> Array:
    fit = relative_fit(evidence, scale, evidence.scores.shape[1] - 1)
    # Ridge regression gives a little of every label to a text that is like nothing.
    otherwise = evidence.scores[:, -1] * evidence.closeness[:, -1]
    return np.column_stack([np.ones(len(fit)), fit, 2 * otherwise])
