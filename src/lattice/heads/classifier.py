"""One label for a text, or `otherwise` if none fits.

Two questions are calibrated apart, on the examples' left-out scores: whether any label fits, and
which one if so. A label's probability is the product of the two.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.heads.arrays import Array, Arrays, rounded
from lattice.heads.calibration import fit_choice
from lattice.heads.constants import WHICH_LABEL
from lattice.heads.out_of_scope import (
    chance_of_outlier,
    chance_out_of_scope,
    fit_out_of_scope,
    fit_outliers,
)
from lattice.heads.ridge import Evidence, Ridge
from lattice.heads.text_features import TextFeatures
from lattice.heads.training_set import RANKED, count_in_scope, names_of, rows_of


class Classifier:
    """The head that gives a text one label."""

    def __init__(
        self, training_set: TrainingSet, arrays: Arrays, text_features: TextFeatures
    ) -> None:
        self._names, self._text_features = names_of(training_set), text_features
        self._count = count_in_scope(training_set)
        self._ridge = Ridge(arrays)

    @staticmethod
    def fit(training_set: TrainingSet, text_features: TextFeatures) -> Arrays:
        names = names_of(training_set)
        count = count_in_scope(training_set)
        ridge, rows, evidence = Ridge.fit(rows_of(training_set), len(names), text_features, names)
        truths = np.array([row.labels[0] for row in rows], int)
        fits = truths < count
        which = fit_choice(_which(evidence, count)[fits], truths[fits], WHICH_LABEL)
        arrays = ridge.arrays | {"which": which}
        background = ridge.score_background(text_features)
        if training_set.otherwise is None:
            return arrays | {"outlier": fit_outliers(evidence, background, count)}
        return arrays | {"none": fit_out_of_scope(evidence, fits, background)}

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        texts = [each.text for each in queries]
        evidence = self._ridge.score(texts, self._text_features.vectors(texts))
        chances = self._chances(evidence)
        orders = np.argsort(-chances.round(12), axis=1, kind="stable")[:, :RANKED].tolist()
        guesses = []
        for at, (order, familiarity) in enumerate(
            zip(orders, rounded(evidence.familiarity), strict=True)
        ):
            if self._count < len(self._names) and self._count not in order:
                order.append(self._count)
            odds = rounded(chances[at, order])
            ranked = [[self._names[label], each] for label, each in zip(order, odds, strict=True)]
            nearest = evidence.examples_for(at, order)
            guesses.append(Guess(ranked[0][0], odds[0], list(ranked), nearest, familiarity))
        return guesses

    def _chances(self, evidence: Evidence) -> Array:
        if not self._count:
            return np.ones_like(evidence.scores)
        weights = self._ridge.arrays
        chances: Array = special.softmax(_which(evidence, self._count) @ weights["which"], axis=1)
        if "outlier" in weights:
            outlier = chance_of_outlier(evidence, weights["outlier"], self._count)[:, None]
            return chances + outlier * (1 / self._count - chances)
        none = chance_out_of_scope(evidence, weights["none"])[:, None]
        return np.hstack([chances * (1 - none), none])


def _which(evidence: Evidence, count: int) -> Array:
    logs = np.log(evidence.scores.clip(0) + 0.03)
    return np.dstack([evidence.scores, logs, evidence.closeness, evidence.named])[:, :count]
