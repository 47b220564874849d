"""Teaching in memory: a file's texts are embedded once, and refitted after every answer.

    pool = TextPool(service, texts)
    fit = pool.fit(labels, [TrainingExample(pool.texts[7], "billing")])
    fit.next_rows(5), fit.predict([3, 4]), fit.slips(), pool.groups(12)

A row is a place in `texts`. The pool keeps no answers and no labels, so an undo, or a label that is
added, renamed or merged, is only another `fit`. Every call blocks, and may be made from any thread.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from lattice.contracts.heads import Guess, OnProgress, Query, TrainingExample, TrainingSet
from lattice.heads import active_learning
from lattice.heads.arrays import Array, softmax
from lattice.heads.classifier import Classifier
from lattice.heads.constants import SCORE_TEMPERATURE
from lattice.heads.multilabel import MultiLabel
from lattice.heads.pool import PoolScores
from lattice.heads.training_set import RANKED, names_of, rows_of
from lattice.lir.nodes import Label
from lattice.service import Bindings, Service
from lattice.text.sampling import sample_of, text_key

_FEWEST_TYPICAL = 20
_TYPICAL_TEXTS = 3


class NextRow(NamedTuple):
    """A row that is worth asking about."""

    row: int
    guesses: list[tuple[str, float]]
    """The likeliest labels, best first, each with a rough share. These are not calibrated."""


class Group(NamedTuple):
    """Rows that are alike."""

    rows: list[int]
    """The most typical first."""
    typical: list[str]


class Slip(NamedTuple):
    """An example that the others contradict."""

    example: int
    """Its place among the examples that were fitted."""
    likelier: str


class TextPool:
    """The texts of a file, embedded. `on_progress` hears how many are done, and of how many.

    Empty rows and repeats are never asked about. Of a very long file, only a sample is.
    `bindings` are those of a workflow, whose lattice.toml may name another embedder.
    """

    def __init__(
        self,
        service: Service,
        texts: Sequence[str],
        on_progress: OnProgress | None = None,
        bindings: Bindings | None = None,
    ) -> None:
        self.texts = texts
        self.rows = sample_of(texts)
        """The rows that may be asked about."""
        kept = [texts[row] for row in self.rows]
        self.features = (bindings or service.workflows.bindings).heads.pool(kept, on_progress)
        self._places = {text_key(text): place for place, text in enumerate(kept)}

    def fit(
        self,
        labels: Sequence[Label],
        examples: Sequence[TrainingExample],
        otherwise: str | None = None,
        *,
        multiple: bool = False,
    ) -> "PoolFit":
        """Fit the examples, which need not be rows of the pool. Each must have one of `labels`."""
        kind: Literal["label", "labels"] = "labels" if multiple else "label"
        return PoolFit(self, TrainingSet("", kind, list(examples), tuple(labels), otherwise))

    def groups(self, count: int = 12) -> list[Group]:
        """Divide the rows into at most `count` groups of similar ones, the largest first."""
        groups = ([self.rows[at] for at in each] for each in self.features.clusters(count))
        return [Group(rows, [self.texts[row] for row in rows[:_TYPICAL_TEXTS]]) for rows in groups]

    def open_places(self, examples: Sequence[TrainingExample], skip: Collection[int]) -> Array:
        """Mark each of `rows` that is neither an example nor a repeat of a row in `skip`."""
        closed = map(text_key, [*(e.text for e in examples), *(self.texts[row] for row in skip)])
        is_open = np.ones(len(self.rows), bool)
        is_open[[self._places[key] for key in closed if key in self._places]] = False
        return is_open


class PoolFit:
    """What one set of labels and answers says about a pool. Each part is computed on first use."""

    def __init__(self, pool: TextPool, training_set: TrainingSet) -> None:
        self._pool, self._training_set = pool, training_set
        self._names = names_of(training_set)
        self._is_multiple = training_set.kind == "labels"

    def next_rows(self, count: int = 1, skip: Collection[int] = ()) -> list[NextRow]:
        """Choose the rows to ask about, best first, leaving out the examples and `skip`."""
        pool, examples = self._pool, self._training_set.examples
        is_open, scores = pool.open_places(examples, skip), self._scores.pool
        first_round = max(len(self._names), _FEWEST_TYPICAL)
        if len(examples) < first_round:
            clusters = max(first_round, len(examples) + count if count > first_round else 0)
            taught = ~pool.open_places(examples, ())
            places = active_learning.typical_rows(pool.features, clusters, is_open, count, taught)
        else:
            margins = active_learning.margins_of(scores, self._is_multiple)
            places = active_learning.uncertain_rows(pool.features, margins, is_open, count)
        return [NextRow(pool.rows[at], self._ranked(scores[at])) for at in places]

    def guesses(self, row: int) -> list[tuple[str, float]]:
        """Return the likeliest labels of one of the pool's `rows`, as `next_rows` would."""
        return self._ranked(self._scores.pool[self._pool.rows.index(row)])

    def predict(self, rows: Sequence[int]) -> list[Guess]:
        """Return the head's answers and calibrated confidences. The first call fits the head.

        That is far slower than `next_rows`, so call it every few answers, and in the background.
        """
        return self._head.guess([Query(self._pool.texts[row]) for row in rows]) if rows else []

    def slips(self) -> list[Slip]:
        """List the examples that the others contradict, the clearest first."""
        found = [] if self._is_multiple else active_learning.contradicted(self._scores)
        return [Slip(place, self._names[label]) for place, label in found]

    @cached_property
    def _scores(self) -> PoolScores:
        return self._pool.features.scores(rows_of(self._training_set), len(self._names))

    @cached_property
    def _head(self) -> Classifier | MultiLabel:
        kind, features = MultiLabel if self._is_multiple else Classifier, self._pool.features
        return kind(self._training_set, kind.fit(self._training_set, features), features)

    def _ranked(self, scores: Array) -> list[tuple[str, float]]:
        shares = softmax(scores / SCORE_TEMPERATURE) if len(scores) else scores
        order = np.argsort(-scores, kind="stable")[:RANKED]
        return [(self._names[label], round(float(shares[label]), 3)) for label in order]
