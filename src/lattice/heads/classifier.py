"""One label for a text, or `otherwise` if none fits.

Three questions are calibrated in turn, on the examples' leave-one-out scores: whether any label
fits, which one if so, and whether the likeliest is right. The last corrects for what a softmax over
one text's scores cannot see: how hard the task is, how few the examples are, and how far the text
is from them.

A text that is much longer than the examples is also read sentence by sentence. Each sentence counts
by how well any label fits it, so a greeting or a signature is ignored, and two requests in one text
share its probability.

Unlabelled texts may change which label is given, but never raise the confidence. They cannot tell a
right cluster from one that is wrongly labelled throughout.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lattice.contracts.heads import MOST_PROBED_LABELS, Guess, Query, TrainingSet
from lattice.heads import out_of_scope
from lattice.heads.arrays import Array, Arrays, Floats, expit, logit, rounded, softmax
from lattice.heads.calibration import fit_choice, fit_odds
from lattice.heads.constants import (
    LABEL_RIGHT,
    OVERRULED_CONFIDENCE,
    SCORE_TEMPERATURE,
    SUPERVISED_WEIGHT,
    TELLING_FIT,
    TELLING_STEEPNESS,
    WHICH_LABEL,
)
from lattice.heads.imbalance import discount_imbalance
from lattice.heads.passages import SENTENCE_END, passages_of, starts_of
from lattice.heads.ridge import Ridge, RidgeScores
from lattice.heads.self_training import fit_self_training, self_trained_scores
from lattice.heads.text_features import TextFeatures, spelled_out, words_of
from lattice.heads.training_set import RANKED, count_in_scope, names_of, rows_of
from lattice.lir.values import Json

RIGHT_FEATURES = (
    "a constant",
    "the log odds of the likeliest label",
    "the text's relative fit",
    "how much nearer that label's nearest example is than any other label's",
    "the log odds, times the examples' leave-one-out error",
    "the log odds, times the scarcity of examples: 1 with none, and near 0 with many a label",
    "that, times how alike the labels' names are",
    "that, times the log of the number of labels",
    "the log of the number of labels",
    "for `otherwise`, in place of all but the first two: a constant",
    "for `otherwise`: the examples' leave-one-out error",
    "for `otherwise`: the scarcity of examples",
)
_LEFT_OUT = ("left_out_places", "left_out_chances", "left_out_labels")
_MOST_SENTENCES = 40
_SHORTEST_LONG_TEXT = 24
"""In words. A long text also has twice as many as nine in ten of the examples."""


class Verdicts(NamedTuple):
    """A classifier's probabilities and features for some texts, with a row for each text."""

    chances: Array
    """Of each label, before the likeliest one's is corrected."""
    features: Array
    """`RIGHT_FEATURES`."""
    evidence: RidgeScores
    """Of the passage that fits a label best."""
    vectors: Floats
    """Of that passage."""


class Classifier:
    """The head that gives a text one label."""

    def __init__(
        self, training_set: TrainingSet, arrays: Arrays, text_features: TextFeatures
    ) -> None:
        self._names, self._text_features = names_of(training_set), text_features
        self._count = count_in_scope(training_set)
        self._ridge, self._arrays = Ridge(arrays), arrays

    @staticmethod
    def fit(training_set: TrainingSet, text_features: TextFeatures) -> Arrays:
        names, count = names_of(training_set), count_in_scope(training_set)
        taught = rows_of(training_set)
        labels = np.array([row.labels[0] for row in taught if row.place >= 0], int)
        counts = np.bincount(labels, minlength=len(names))
        ridge, rows, evidence = Ridge.fit(taught, len(names), text_features, names)
        truths = np.array([row.labels[0] for row in rows], int)
        fits, background = truths < count, ridge.score_background(text_features)
        lengths = [len(words_of(row.text)) for row in rows] or [0]
        arrays = ridge.arrays | {
            "which": fit_choice(which_features(evidence, count)[fits], truths[fits], WHICH_LABEL),
            "scale": out_of_scope.fit_scale(evidence.only(fits), background, count),
            "counts": counts[:count],
            "long": np.array(max(_SHORTEST_LONG_TEXT, 2 * np.quantile(lengths, 0.9))),
        }
        if training_set.otherwise is None:
            arrays["outlier"] = out_of_scope.fit_outliers(evidence, background, count)
        else:
            arrays["none"] = out_of_scope.fit_out_of_scope(evidence, fits, background)
        # A label's only example cannot be right when it is left out, unless the name suffices.
        is_fair = np.bincount(truths, minlength=len(names))[truths] > 1
        evidence, truths = evidence.only(is_fair), truths[is_fair]
        chances = _chances(evidence, arrays, count)
        if len(names) <= MOST_PROBED_LABELS:
            places = np.array([row.place for row in rows], int)[is_fair]
            arrays |= dict(zip(_LEFT_OUT, (places, chances, truths), strict=True))
        is_right = chances.argmax(axis=1) == truths
        error = ((~is_right).sum() + 1) / (len(is_right) + 4)
        scarcity = len(names) / (len(names) + len(rows))
        arrays["task"] = np.array(
            [error, scarcity, _likeness_of_names(names[:count], text_features, names)]
        )
        features = _right_features(chances, evidence, arrays, count)
        arrays |= fit_self_training(training_set, text_features)
        return arrays | {"right": fit_odds(features, is_right, LABEL_RIGHT)}

    def left_out(self) -> list[Array]:
        """Return some examples' places, leave-one-out chances and labels, to fit a probe with."""
        return [self._arrays[name] for name in _LEFT_OUT]

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        chances, features, evidence, vectors = self.verdicts([each.text for each in queries])
        right = expit((features * self._arrays["right"]).sum(axis=1))
        right = right if len(self._names) > 1 else np.ones_like(right)
        right = discount_imbalance(
            right, chances.argmax(axis=1), evidence.named, self._arrays["counts"]
        )
        self._overrule(chances, right, vectors)
        orders = np.argsort(-chances.round(12), axis=1, kind="stable")[:, :RANKED].tolist()
        guesses = []
        for at, (order, familiarity) in enumerate(
            zip(orders, rounded(evidence.familiarity), strict=True)
        ):
            if self._count < len(self._names) and self._count not in order:
                order.append(self._count)
            odds = rounded(_corrected(chances[at, order], right[at]))
            ranked: list[Json] = [
                [self._names[label], each] for label, each in zip(order, odds, strict=True)
            ]
            nearest = evidence.examples_for(at, order)
            guesses.append(Guess(self._names[order[0]], odds[0], ranked, nearest, familiarity))
        return guesses

    def verdicts(self, texts: Sequence[str]) -> Verdicts:
        """Score the texts, each as the weighted mean of its passages."""
        passages = [self._passages(text) for text in texts]
        flat, starts = [text for each in passages for text in each], starts_of(passages)
        vectors = self._text_features.vectors(flat)
        evidence = self._ridge.score(flat, vectors)
        fit = out_of_scope.relative_fit(evidence, self._arrays["scale"], self._count)
        weights = expit((fit - TELLING_FIT) * TELLING_STEEPNESS)[:, None]
        chances = np.add.reduceat(_chances(evidence, self._arrays, self._count) * weights, starts)
        chances /= np.add.reduceat(weights, starts)
        sizes = map(len, passages)
        best = [at + fit[at : at + size].argmax() for at, size in zip(starts, sizes, strict=True)]
        evidence = evidence.only(np.array(best))
        features = _right_features(chances, evidence, self._arrays, self._count)
        return Verdicts(chances, features, evidence, vectors[best])

    def _overrule(self, chances: Array, right: Array, vectors: Floats) -> None:
        """Where self-training prefers another label, swap the two, and lower the confidence."""
        scores = self_trained_scores(self._arrays, vectors, self._text_features.encoder.dimensions)
        if scores is None:
            return
        logs = np.log(chances[:, : self._count] + 1e-9)
        first = chances.argmax(axis=1)
        better = (scores / SCORE_TEMPERATURE + SUPERVISED_WEIGHT * logs).argmax(axis=1)
        rows = np.flatnonzero((first != better) & (first < self._count))
        old, new = (rows, first[rows]), (rows, better[rows])
        chances[old], chances[new] = chances[new], chances[old]
        right[rows] = right[rows].clip(max=OVERRULED_CONFIDENCE)

    def _passages(self, text: str) -> list[str]:
        if len(text) > self._arrays["long"] < len(words_of(text)):
            return passages_of(text, SENTENCE_END, _MOST_SENTENCES)
        return [text]


def which_features(evidence: RidgeScores, count: int) -> Array:
    """Return the features that `WHICH_LABEL` weighs, by text and label."""
    logs = np.log(evidence.scores.clip(0) + 0.03)
    return np.dstack([evidence.scores, logs, evidence.closeness, evidence.named])[:, :count]


def _chances(evidence: RidgeScores, arrays: Arrays, count: int) -> Array:
    if not count:
        return np.ones_like(evidence.scores)
    chances: Array = softmax(which_features(evidence, count) @ arrays["which"])
    if "outlier" in arrays:
        outlier = out_of_scope.chance_of_outlier(evidence, arrays["outlier"], count)[:, None]
        return chances + outlier * (1 / count - chances)
    none = out_of_scope.chance_out_of_scope(evidence, arrays["none"])[:, None]
    return np.hstack([chances * (1 - none), none])


def _right_features(chances: Array, evidence: RidgeScores, arrays: Arrays, count: int) -> Array:
    is_best = np.arange(chances.shape[1]) == chances.argmax(axis=1)[:, None]
    odds = logit(chances[is_best].clip(1e-3, 1 - 1e-3))
    is_none = is_best[:, count:].any(axis=1)[:, None]
    fit = out_of_scope.relative_fit(evidence, arrays["scale"], count).clip(0, 1)
    lead = evidence.closeness[is_best] - np.where(is_best, 0, evidence.closeness).max(axis=1)
    error, scarcity, likeness = arrays["task"]
    size, crowding = np.log(chances.shape[1]), scarcity * likeness
    of_task = np.outer(odds.clip(0), [error, scarcity, crowding, crowding * size])
    of_label = np.column_stack([fit, lead, of_task, np.full(len(odds), size)])
    of_none = is_none * [1, error, scarcity]
    return np.column_stack([np.ones(len(odds)), odds, of_label * ~is_none, of_none])


def _likeness_of_names(names: list[str], text_features: TextFeatures, topic: object) -> float:
    """Return the mean cosine between a label's name and the nearest other."""
    if len(names) < 2:
        return 0.0
    vectors = text_features.cached_vectors([spelled_out(each) for each in names], topic)
    vectors = vectors[:, : text_features.encoder.dimensions]
    return float((vectors @ vectors.T - np.eye(len(names))).max(axis=1).mean())


def _corrected(chances: Array, right: float) -> Array:
    """Give the first label this chance, and scale the others to share the rest."""
    others = chances[1:] * (1 - right) / max(1 - chances[0], 1e-12)
    return np.array([right, *others.clip(max=right)])
