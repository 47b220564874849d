"""From scores to probabilities, by a few weights that start at a prior and move with the data."""

import numpy as np
import scipy  # Its parts load on first use, and only fitting needs these.

from lattice.heads.arrays import Array
from lattice.heads.constants import Prior


def fit_choice(features: Array, chosen: Array, prior: Prior, counts: Array | None = None) -> Array:
    """Fit the weights of `softmax(features @ weights)`. Its axes are case, option and feature."""
    means, spreads = np.array(prior.means, float), np.array(prior.spreads, float)
    if not len(features):
        return means
    cases = np.arange(len(features))
    weight = np.ones(len(features)) if counts is None else counts

    def cost(shift: Array) -> tuple[float, Array]:
        logs = scipy.special.log_softmax(features @ (means + spreads * shift), axis=1)
        errors = np.exp(logs)
        errors[cases, chosen] -= 1
        slope = np.tensordot(errors * weight[:, None], features, 2)
        return shift @ shift / 2 - weight @ logs[cases, chosen], shift + spreads * slope

    found = scipy.optimize.minimize(cost, np.zeros(len(means)), jac=True, method="L-BFGS-B").x
    return np.asarray(means + spreads * found)


def fit_odds(features: Array, truths: Array, prior: Prior, counts: Array | None = None) -> Array:
    """Fit the weights of `expit(features @ weights)`."""
    options = np.stack([np.zeros_like(features), features], axis=1)
    return fit_choice(options, truths.astype(int), prior, counts)
