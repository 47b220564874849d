"""The chance that none of the labels fits a text.

A text's standing is how well its best label fits, on a scale from 0, where texts about nothing in
particular lie, to 1, where the examples do. So the scale suits broad labels and narrow ones alike.
The line is drawn to keep nearly all of the examples. Examples of `otherwise` then move it, and
make texts like them count against every label.
"""

import numpy as np
from scipy import special

from lattice.heads.arrays import Array
from lattice.heads.calibration import Prior, fit_odds
from lattice.heads.ridge import Evidence

_USUAL_GAP, _LEAST_GAP = 0.28, 0.15
"""How much better than everyday texts the examples fit. It is the unit of standing."""
_USUAL_LINE, _LINES, _SHARE_BELOW = 0.22, (0.25, 0.5), 0.045
"""The line with no examples, its limits with many, and the share of them that it may cut off."""
_STRANGE_LINE = 0.12
_PRIOR_EXAMPLES = 3
"""The usual values count as much as this many examples."""
_STEEPNESS, _LIKE_OTHERWISE = (3.5, 9.5), 3.0
"""Starting weights: of standing, with no examples and with many; of likeness to `otherwise`."""
_SPREADS = (0.5, 2.0, 2.0)
_MOST_FITTING_PER_NONE = 4


def fit_belonging(examples: Evidence, fits: Array, strays: Evidence) -> Array:
    """The last label is `otherwise`, and `fits` says which examples have one of the others."""
    count = examples.scores.shape[1] - 1
    known = _fit_of(examples, count)[fits]
    zero, gap, trust = _scale(known, _fit_of(strays, count))
    lowest = np.quantile((known - zero) / gap, _SHARE_BELOW).clip(*_LINES) if len(known) else 0
    line = _USUAL_LINE + (lowest - _USUAL_LINE) * trust
    scale = np.array([zero + line * gap, gap])
    weights = np.array([0, -np.interp(trust, (0, 1), _STEEPNESS), _LIKE_OTHERWISE])
    if fits.any() and not fits.all():
        # People rarely list as many texts that fit nowhere as they will meet.
        share = min(1, _MOST_FITTING_PER_NONE * (~fits).sum() / fits.sum())
        prior = Prior(weights.tolist(), _SPREADS)
        weights = fit_odds(_features(examples, scale), ~fits, prior, np.where(fits, share, 1))
    return np.concatenate([scale, weights])


def chance_of_none(evidence: Evidence, fitted: Array) -> Array:
    chances: Array = special.expit(_features(evidence, fitted[:2]) @ fitted[2:])
    return chances


def fit_strangeness(examples: Evidence, strays: Evidence, count: int) -> Array:
    """For a head with no `otherwise`, which doubts only texts that are far from all it knows."""
    zero, gap, trust = _scale(_fit_of(examples, count), _fit_of(strays, count))
    return np.array([zero + _STRANGE_LINE * gap, np.interp(trust, (0, 1), _STEEPNESS) / gap])


def strangeness(evidence: Evidence, fitted: Array, count: int) -> Array:
    chances: Array = special.expit((fitted[0] - _fit_of(evidence, count)) * fitted[1])
    return chances


def _scale(known: Array, strays: Array) -> tuple[float, float, float]:
    """Where 0 lies, how far 1 is from it, and how far so many examples can be trusted."""
    zero = strays.mean()
    gap = (np.sum(known - zero) + _PRIOR_EXAMPLES * _USUAL_GAP) / (len(known) + _PRIOR_EXAMPLES)
    return zero, max(gap, _LEAST_GAP), len(known) / (len(known) + 2 * _PRIOR_EXAMPLES)


def _fit_of(evidence: Evidence, count: int) -> Array:
    scores, closeness, named = (each[:, :count].max(axis=1, initial=0) for each in evidence[:3])
    fit: Array = 0.45 * scores + 0.4 * closeness + 0.15 * named
    return fit


def _features(evidence: Evidence, scale: Array) -> Array:
    standing = (_fit_of(evidence, evidence.scores.shape[1] - 1) - scale[0]) / scale[1]
    # Ridge regression gives a little of every label to a text that is like nothing.
    otherwise = evidence.scores[:, -1] * evidence.closeness[:, -1]
    return np.column_stack([np.ones(len(standing)), standing, 2 * otherwise])
