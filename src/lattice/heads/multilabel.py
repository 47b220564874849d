"""Any number of labels for a text. Each is a yes or no, and the answer is right if all are."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lattice.contracts.heads import Guess, Lesson, Query
from lattice.heads.arrays import Array, Arrays, rounded
from lattice.heads.calibration import Prior, fit_odds
from lattice.heads.reading import Reader
from lattice.heads.ridge import Evidence, Ridge
from lattice.heads.syllabus import RANKED, names_of, rows_of
from lattice.lir.values import Json

_APPLIES = Prior((-3.0, 6.0, 3.0, 3.0, 3.0), (1.0, 2.0, 2.0, 2.0, 2.0))
_MOST_PAIRS = 300_000


class MultiLabel:
    def __init__(self, lesson: Lesson, arrays: Arrays, reader: Reader) -> None:
        self._names, self._reader = names_of(lesson), reader
        self._count = len(self._names) - (lesson.otherwise is not None)
        self._ridge = Ridge(arrays)

    @staticmethod
    def fit(lesson: Lesson, reader: Reader) -> Arrays:
        names = names_of(lesson)
        count = len(names) - (lesson.otherwise is not None)
        ridge, rows, evidence = Ridge.fit(rows_of(lesson), len(names), reader, names)
        rows = rows[: _MOST_PAIRS // max(count, 1)]
        truths = np.array([label in row.labels for row in rows for label in range(count)], bool)
        features = _features(evidence, count)[: len(rows)].reshape(-1, len(_APPLIES.means))
        return ridge.arrays | {"applies": fit_odds(features, truths, _APPLIES)}

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        texts = [each.text for each in queries]
        evidence = self._ridge.weigh(texts, self._reader.vectors(texts))
        table = special.expit(_features(evidence, self._count) @ self._ridge.arrays["applies"])
        return [self._guess(chances, evidence, at) for at, chances in enumerate(table)]

    def _guess(self, chances: Array, evidence: Evidence, at: int) -> Guess:
        answer: list[Json] = [self._names[label] for label in np.flatnonzero(chances > 0.5)]
        confidence = rounded(np.maximum(chances, 1 - chances).prod())
        order = np.argsort(-chances.round(12), kind="stable")[: max(RANKED, len(answer))].tolist()
        if self._count < len(self._names):
            chances = np.r_[chances, (1 - chances).prod()]
            order = sorted([*order, self._count], key=lambda label: -chances[label].round(12))
        ranked: list[Json] = [[self._names[label], rounded(chances[label])] for label in order]
        nearest = evidence.examples_for(at, order)
        return Guess(answer, confidence, ranked, nearest, rounded(evidence.familiarity[at]))


def _features(evidence: Evidence, count: int) -> Array:
    """How well each label fits, and how far it is behind the best."""
    both = np.dstack([evidence.scores, evidence.closeness])[:, :count]
    behind = both - both.max(axis=1, keepdims=True, initial=0)
    return np.dstack([np.ones(both.shape[:2]), both, behind])
