"""A linear probe on a language model's hidden state, for labels that turn on judgement.

Three scores of each label are weighed together: a ridge regression's on the state, the model's own
log probability less its bias towards that label, and the embedding head's. The weights are fitted
on leave-one-out scores, so their softmax is also the confidence.
"""

from collections.abc import Sequence

import numpy as np

from lattice.contracts.heads import ModelView
from lattice.heads.arrays import Array, Arrays, softmax, unit
from lattice.heads.calibration import fit_choice
from lattice.heads.constants import PROBE_NOISE, PROBE_WEIGHTS

_LEAST_CHANCE = 0.01


class Probe:
    """A fitted probe. `arrays` holds all of its state."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    @staticmethod
    def fit(views: Sequence[ModelView], truths: Array, embedded: Array) -> Arrays:
        """Fit the texts' labels, and note the leave-one-out chances under `left_out`.

        `embedded` has the embedding head's leave-one-out chances for the first texts, which are
        the examples. The rest are the labels' names and descriptions.
        """
        examples, labels = embedded.shape
        states = np.array([each.state for each in views], np.float32)
        logs = np.array([each.label_logs for each in views])
        origin = states.mean(axis=0)
        states -= origin
        gram = (states @ states.T).astype(float)
        left_out = [
            _features(
                _left_out_scores(gram, truths, labels, at),
                logs[at] - _bias(np.delete(logs, at, axis=0), np.delete(truths, at)),
                embedded[at],
            )
            for at in range(examples)
        ]
        weights = fit_choice(np.array(left_out), truths[:examples], PROBE_WEIGHTS)
        directions = unit(states).T @ _solve(_cosines(gram), truths, labels)
        return {
            "origin": origin,
            "directions": directions.astype(np.float32),
            "bias": _bias(logs, truths),
            "weights": weights,
            "left_out": softmax(np.array(left_out) @ weights),
        }

    def chances(self, view: ModelView, embedded: Array) -> Array:
        """Return each label's chance, given those that the embedding head gives the text."""
        arrays = self._arrays
        scores = unit(view.state - arrays["origin"]) @ arrays["directions"]
        features = _features(scores, view.label_logs - arrays["bias"], embedded)
        chances: Array = softmax(features @ arrays["weights"])
        return chances


def _features(scores: Array, logs: Array, embedded: Array) -> Array:
    return np.column_stack([scores, logs, np.log(embedded + _LEAST_CHANCE)])


def _bias(logs: Array, truths: Array) -> Array:
    """Return the model's mean log probability of each label, with all labels' texts equal."""
    bias: Array = np.mean([logs[truths == each].mean(axis=0) for each in np.unique(truths)], axis=0)
    return bias


def _cosines(gram: Array) -> Array:
    lengths = np.sqrt(gram.diagonal().clip(1e-12))
    cosines: Array = gram / lengths / lengths[:, None]
    return cosines


def _solve(cosines: Array, truths: Array, labels: int) -> Array:
    targets = np.eye(labels)[truths]
    noise = PROBE_NOISE * np.eye(len(truths))
    return np.linalg.solve(cosines + noise, targets - targets.mean(axis=0))


def _left_out_scores(gram: Array, truths: Array, labels: int, left_out: int) -> Array:
    """Score one text by a fit to the others. They are centred again, as it had moved their mean."""
    kept = np.arange(len(gram)) != left_out
    means = gram[:, kept].mean(axis=1)
    cosines = _cosines(gram - means - means[:, None] + means[kept].mean())
    scores: Array = cosines[left_out, kept] @ _solve(cosines[kept][:, kept], truths[kept], labels)
    return scores
