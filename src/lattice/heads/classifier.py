"""One label for a text, or `otherwise` if none fits.

Two questions are calibrated apart, on the examples' left-out scores: whether any label fits, and
which one if so. A label's probability is the product of the two.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.heads.arrays import Array, Arrays, rounded
from lattice.heads.calibration import Prior, fit_choice
from lattice.heads.out_of_scope import chance_of_none, fit_belonging, fit_strangeness, strangeness
from lattice.heads.ridge import Evidence, Ridge
from lattice.heads.text_features import Reader
from lattice.heads.training_set import RANKED, count_fitting, names_of, rows_of

_WHICH = Prior((0.5, 2.4, 3.5, 2.8), (1.5, 0.5, 2.5, 1.5))
"""For a label's score, the log of that, its nearest example and its name."""


class Classifier:
    def __init__(self, lesson: TrainingSet, arrays: Arrays, reader: Reader) -> None:
        self._names, self._reader = names_of(lesson), reader
        self._count = count_fitting(lesson)
        self._ridge = Ridge(arrays)

    @staticmethod
    def fit(lesson: TrainingSet, reader: Reader) -> Arrays:
        names = names_of(lesson)
        count = count_fitting(lesson)
        ridge, rows, evidence = Ridge.fit(rows_of(lesson), len(names), reader, names)
        truths = np.array([row.labels[0] for row in rows], int)
        fits = truths < count
        which = fit_choice(_which(evidence, count)[fits], truths[fits], _WHICH)
        arrays = ridge.arrays | {"which": which}
        strays = ridge.weigh_strays(reader)
        if lesson.otherwise is None:
            return arrays | {"strange": fit_strangeness(evidence, strays, count)}
        return arrays | {"none": fit_belonging(evidence, fits, strays)}

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        texts = [each.text for each in queries]
        evidence = self._ridge.weigh(texts, self._reader.vectors(texts))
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
        if "strange" in weights:
            doubt = strangeness(evidence, weights["strange"], self._count)[:, None]
            return chances + doubt * (1 / self._count - chances)
        none = chance_of_none(evidence, weights["none"])[:, None]
        return np.hstack([chances * (1 - none), none])


def _which(evidence: Evidence, count: int) -> Array:
    logs = np.log(evidence.scores.clip(0) + 0.03)
    return np.dstack([evidence.scores, logs, evidence.closeness, evidence.named])[:, :count]
