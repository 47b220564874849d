"""Any number of labels for a text. Each is a yes or no, and the answer is right if all are.

A second topic is faint in the embedding of a whole text, so each clause is scored too. Clauses have
no left-out scores in closed form, so this head is calibrated on trial fits.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.heads.arrays import Array, Arrays, expit, rounded
from lattice.heads.calibration import fit_odds
from lattice.heads.constants import LABEL_APPLIES
from lattice.heads.out_of_scope import chance_of_outlier, fit_outliers
from lattice.heads.passages import CLAUSE_END, passages_of, starts_of
from lattice.heads.ridge import Ridge, RidgeScores, TrainingRow
from lattice.heads.text_features import TextFeatures
from lattice.heads.training_set import RANKED, count_in_scope, names_of, rows_of
from lattice.lir.values import Json

_FOLDS, _ENOUGH_TRIALS, _MOST_TRIALS = 8, 400, 1000
_MOST_CLAUSES = 16


class MultiLabel:
    """The head that gives a text every label that applies."""

    def __init__(
        self, training_set: TrainingSet, arrays: Arrays, text_features: TextFeatures
    ) -> None:
        self._names, self._text_features = names_of(training_set), text_features
        self._count = count_in_scope(training_set)
        self._ridge = Ridge(arrays)

    @staticmethod
    def fit(training_set: TrainingSet, text_features: TextFeatures) -> Arrays:
        names, rows = names_of(training_set), rows_of(training_set)
        count = count_in_scope(training_set)
        ridge, sample, left_out = Ridge.fit(rows, len(names), text_features, names)
        fits = np.array([any(label < count for label in row.labels) for row in sample], bool)
        outlier = fit_outliers(left_out.only(fits), ridge.score_background(text_features), count)
        features, truths = [np.zeros((0, len(LABEL_APPLIES.means)))], list[bool]()
        for held, rest in _trials(rows):
            trial, _, _ = Ridge.fit(rest, len(names), text_features, names)
            pieces = [passages_of(row.text, CLAUSE_END, _MOST_CLAUSES) for row in held]
            texts = [text for each in pieces for text in each]
            evidence = trial.score(texts, text_features.cached_vectors(texts, ("clauses", names)))
            features.extend(_features(evidence, starts_of(pieces), count))
            truths += [label in row.labels for row in held for label in range(count)]
        applies = fit_odds(np.vstack(features), np.array(truths), LABEL_APPLIES)
        return ridge.arrays | {"applies": applies, "outlier": outlier}

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        pieces = [passages_of(each.text, CLAUSE_END, _MOST_CLAUSES) for each in queries]
        texts, starts = [text for each in pieces for text in each], starts_of(pieces)
        evidence = self._ridge.score(texts, self._text_features.vectors(texts))
        features = _features(evidence, starts, self._count)
        table = expit(features @ self._ridge.arrays["applies"])
        outliers = chance_of_outlier(evidence, self._ridge.arrays["outlier"], self._count)
        table *= 1 - np.minimum.reduceat(outliers, starts)[:, None]
        return [self._guess(row, evidence, at) for at, row in zip(starts, table, strict=True)]

    def _guess(self, chances: Array, evidence: RidgeScores, at: int) -> Guess:
        answer: list[Json] = [self._names[label] for label in np.flatnonzero(chances > 0.5)]
        confidence = rounded(np.maximum(chances, 1 - chances).prod())
        order = np.argsort(-chances.round(12), kind="stable")[: max(RANKED, len(answer))].tolist()
        if self._count < len(self._names):
            chances = np.r_[chances, (1 - chances).prod()]
            order = sorted([*order, self._count], key=lambda label: -chances[label].round(12))
        ranked: list[Json] = [[self._names[label], rounded(chances[label])] for label in order]
        nearest = evidence.examples_for(at, order)
        return Guess(answer, confidence, ranked, nearest, rounded(evidence.familiarity[at]))


def _trials(rows: list[TrainingRow]) -> Iterator[tuple[list[TrainingRow], list[TrainingRow]]]:
    """Yield each cross-validation fold: the held-out examples, and the other rows."""
    examples = [at for at, row in enumerate(rows) if row.place >= 0]
    shuffled, tried = np.random.default_rng(0).permutation(examples), 0
    for fold in range(min(_FOLDS, len(examples))):
        held = set(shuffled[fold::_FOLDS][:_MOST_TRIALS].tolist())
        yield [rows[at] for at in held], [row for at, row in enumerate(rows) if at not in held]
        if (tried := tried + len(held)) >= _ENOUGH_TRIALS:
            return


def _features(evidence: RidgeScores, starts: list[int], count: int) -> Array:
    """Measure how well each label fits the text and its best clause, and how far it trails."""
    each = np.dstack([evidence.scores, evidence.closeness, evidence.named])[:, :count]
    behind = (each - each.max(axis=1, keepdims=True, initial=0))[:, :, :2]
    best = np.maximum.reduceat(np.dstack([each, behind]), starts, axis=0)
    whole = evidence.scores[starts, :count]
    return np.dstack([np.ones_like(whole), whole, best])
