"""One label for a text, or `otherwise` if none fits.

Two questions are calibrated apart, on the examples' left-out scores: whether any label fits, and
which one if so. A label's probability is the product of the two.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lattice.contracts.heads import Guess, Lesson, Query
from lattice.heads.arrays import Array, Arrays, rounded
from lattice.heads.calibration import Prior, fit_choice, fit_odds
from lattice.heads.everyday import EVERYDAY
from lattice.heads.reading import Reader
from lattice.heads.ridge import Evidence, Ridge
from lattice.heads.syllabus import RANKED, names_of, rows_of

_WHICH = Prior((7.0, 5.0), (2.0, 3.0))
_NONE_FITS = Prior((3.0, -4.0, -10.0, 4.0), (1.5, 2.0, 3.0, 2.0))
_USUAL_NONE_SHARE = 0.2


class Classifier:
    def __init__(self, lesson: Lesson, arrays: Arrays, reader: Reader) -> None:
        self._names, self._reader = names_of(lesson), reader
        self._count = len(self._names) - (lesson.otherwise is not None)
        self._ridge = Ridge(arrays)

    @staticmethod
    def fit(lesson: Lesson, reader: Reader) -> Arrays:
        names = names_of(lesson)
        count = len(names) - (lesson.otherwise is not None)
        ridge, rows, evidence = Ridge.fit(rows_of(lesson), len(names), reader, names)
        truths = np.array([row.labels[0] for row in rows], int)
        fits = truths < count
        which = fit_choice(_which(evidence, count)[fits], truths[fits], _WHICH)
        arrays = ridge.arrays | {"which": which}
        if 0 < count < len(names):
            strays = ridge.weigh(EVERYDAY, reader.remembered(EVERYDAY, "everyday"))
            arrays["none"] = _fit_none(_none(evidence), fits, _none(strays))
        return arrays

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
        if "none" not in weights:
            return chances
        none = special.expit(_none(evidence) @ weights["none"])[:, None]
        return np.hstack([chances * (1 - none), none])


def _which(evidence: Evidence, count: int) -> Array:
    return np.dstack([evidence.scores, evidence.closeness])[:, :count]


def _none(evidence: Evidence) -> Array:
    scores, closeness = evidence.scores, evidence.closeness
    columns = [scores[:, :-1].max(axis=1), closeness[:, :-1].max(axis=1), scores[:, -1]]
    return np.column_stack([np.ones(len(scores)), *columns])


def _fit_none(examples: Array, fits: Array, strays: Array) -> Array:
    features = np.vstack([examples, strays])
    truths = np.r_[~fits, np.ones(len(strays), bool)]
    wanted = max(fits.sum() * _USUAL_NONE_SHARE - (~fits).sum(), 0)
    counts = np.r_[np.ones(len(fits)), np.full(len(strays), wanted / len(strays))]
    return fit_odds(features, truths, _NONE_FITS, counts)
