"""Chooses an extraction's head from its examples: the field ranker or the span tagger.

The ranker needs documents. Where it has them, each head is tried on examples that it was not
fitted to, and the one that gets more of them right is kept. The tagger is slow to fit on long
texts, so it is tried only where the ranker does poorly.
"""

from collections.abc import Sequence

from lattice.contracts.heads import FEWEST_TO_TAG, Guess, Query, TrainingSet
from lattice.heads.arrays import Arrays
from lattice.heads.fields.head import FieldRanker
from lattice.heads.tagger import Tagger
from lattice.heads.text_features import TextFeatures

_GOOD_ENOUGH = 0.8
"""The ranker's accuracy for each field, on average, from which the tagger is not tried."""


class Extractor:
    """The head of an LLM_EXTRACT node."""

    def __init__(
        self, training_set: TrainingSet, arrays: Arrays, text_features: TextFeatures
    ) -> None:
        self._head: Tagger | FieldRanker
        if "weights" in arrays:
            self._head = Tagger(training_set, arrays, text_features)
        else:
            self._head = FieldRanker(training_set, arrays, text_features.encoder_for)

    @staticmethod
    def fit(training_set: TrainingSet, text_features: TextFeatures) -> Arrays:
        if training_set.schema is None:
            return Tagger.fit(training_set, text_features)
        if not training_set.examples:
            return {}
        ranker = FieldRanker.fit(training_set, text_features.encoder.raise_if_stopped)
        is_good = ranker["accuracy"] >= _GOOD_ENOUGH ** len(training_set.fields)
        if is_good or len(training_set.examples) < FEWEST_TO_TAG:
            return ranker
        return max(
            ranker, Tagger.fit(training_set, text_features), key=lambda e: float(e["accuracy"])
        )

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        return self._head.guess(queries)
