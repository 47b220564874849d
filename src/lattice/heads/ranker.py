"""One of the options that come with a query, or none.

An option is scored by how like the query it is, in meaning and in words. Where the examples'
chosen ids recur, a classifier over those ids adds what it knows, as far as its left-out scores show
that the ids mean something: ids that are mere positions end up with no say.
"""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np
from scipy import special

from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.heads.arrays import Array, Arrays, Floats, rounded
from lattice.heads.calibration import fit_choice, fit_odds
from lattice.heads.constants import ANY_OPTION, LIKE_NONE, NONE_LEVEL, RECURRING_ID, WHICH_OPTION
from lattice.heads.ridge import Evidence, Ridge, Row
from lattice.heads.text_features import TextFeatures, spelled_out, words_of
from lattice.heads.training_set import RANKED, distinct
from lattice.lir.values import Json

_NONE = 0
_MOST_IDS = 500
_OPTIONS_KEPT = 20_000
_STEM = 5


class _Option(NamedTuple):
    vector: Array
    stems: frozenset[str]


class Ranker:
    """The head that chooses among the options of a query."""

    def __init__(
        self, training_set: TrainingSet, arrays: Arrays, text_features: TextFeatures
    ) -> None:
        self._text_features, self._ridge = text_features, Ridge(arrays)
        self._numbers = _numbered(training_set)
        self._options: OrderedDict[str, _Option] = OrderedDict()
        self._lock = Lock()

    @staticmethod
    def fit(training_set: TrainingSet, text_features: TextFeatures) -> Arrays:
        numbers = _numbered(training_set)
        rows = distinct(
            Row(text, (numbers[answer],) if answer in numbers else (), place, by_model)
            for place, (text, answer, by_model) in enumerate(training_set.examples)
        )
        topic = [each.text for each in training_set.examples[:1]]
        ridge, sample, evidence = Ridge.fit(rows, len(numbers), text_features, topic)
        counts = Counter(row.labels for row in rows)
        is_none = np.array([row.labels == (_NONE,) for row in sample], bool)
        # Here the column of "none" stands for an id that no other example chose.
        truths = [row.labels[0] if row.labels and counts[row.labels] > 1 else 0 for row in sample]
        scores = np.where(np.arange(len(numbers)) == _NONE, 0, evidence.scores)
        trust = fit_choice(scores[~is_none, :, None], np.array(truths, int)[~is_none], RECURRING_ID)
        usual = evidence.scores[:, _NONE].sum() / max(len(sample), 1)
        like_none = np.column_stack([np.ones(len(sample)), evidence.scores[:, _NONE] - usual])
        _, none_trust = fit_odds(like_none, is_none, LIKE_NONE)
        return ridge.arrays | {"trust": np.array([*trust, none_trust, usual]).clip(0)}

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        texts = [each.text for each in queries]
        vectors = self._text_features.vectors(texts)
        evidence = self._ridge.score(texts, vectors)
        options = self._read([text for query in queries for _, text in query.options])
        guesses = []
        for at, query in enumerate(queries):
            offered = [options[text] for _, text in query.options]
            features = self._features(query, vectors[at], offered)
            guesses.append(self._guess(query, features, evidence, at))
        return guesses

    def _guess(self, query: Query, features: Array, evidence: Evidence, at: int) -> Guess:
        ids: list[Json] = [name for name, _ in query.options]
        numbers = [self._numbers.get(each) for each in ids]
        trust, none_trust, usual = self._ridge.arrays["trust"]
        taught = trust * np.array([evidence.scores[at, each] if each else 0 for each in numbers])
        chances = (
            special.softmax(features @ np.array(WHICH_OPTION) + taught) if ids else np.zeros(0)
        )
        if query.allow_none or not ids:
            against = (features @ np.array(ANY_OPTION) + taught).max(initial=-np.inf)
            level = NONE_LEVEL + none_trust * (evidence.scores[at, _NONE] - usual)
            none = special.expit(level - against)
            chances = np.r_[chances * (1 - none), none]
            ids.append(None)
            numbers.append(_NONE)
        order = np.argsort(-chances.round(12), kind="stable")[:RANKED].tolist()
        if ids[-1] is None and len(ids) - 1 not in order:
            order.append(len(ids) - 1)
        ranked: list[Json] = [[ids[each], rounded(chances[each])] for each in order]
        likely = [number for each in order if (number := numbers[each]) is not None]
        familiarity = features[:, 0].max(initial=evidence.familiarity[at]).clip(max=1)
        return Guess(
            ids[order[0]],
            rounded(chances[order[0]]),
            ranked,
            evidence.examples_for(at, likely),
            rounded(familiarity),
        )

    def _features(self, query: Query, vector: Floats, options: list[_Option]) -> Array:
        """For each option: its cosine, its words in common, and whether the query names it."""
        if not options:
            return np.zeros((0, len(WHICH_OPTION)))
        split = self._text_features.encoder.dimensions
        cosines = np.array([each.vector for each in options], np.float32) @ vector[:split]
        asked = _stems(query.text)
        shared = [asked & each.stems for each in options]
        # A word that every option has tells none apart.
        holders = Counter(stem for each in shared for stem in each)
        overlap = [sum(sorted(1 / holders[stem] for stem in each)) for each in shared]
        words = f" {' '.join(words_of(query.text))} "
        named = [
            _is_code(name) and f" {' '.join(words_of(name))} " in words for name, _ in query.options
        ]
        return np.column_stack([cosines, np.divide(overlap, len(asked) ** 0.5 or 1), named])

    def _read(self, texts: list[str]) -> dict[str, _Option]:
        """The same options tend to come with row after row, so they are embedded once."""
        with self._lock:
            new = [text for text in dict.fromkeys(texts) if text not in self._options]
            spelled = [spelled_out(text) for text in new]
            vectors = self._text_features.vectors(spelled)[
                :, : self._text_features.encoder.dimensions
            ]
            for text, vector in zip(new, vectors, strict=True):
                self._options[text] = _Option(vector.astype(np.float16), _stems(text))
            found = {text: self._options[text] for text in texts}
            for text in found:
                self._options.move_to_end(text)
            while len(self._options) > _OPTIONS_KEPT:
                self._options.popitem(last=False)
            return found


def _numbered(training_set: TrainingSet) -> dict[object, int]:
    counts = Counter(each.answer for each in training_set.examples if each.answer is not None)
    names = [None, *(name for name, _ in counts.most_common(_MOST_IDS))]
    return {name: number for number, name in enumerate(names)}


def _stems(text: str) -> frozenset[str]:
    words = words_of(spelled_out(text))
    return frozenset(
        word[:_STEM] if word.isalpha() else word
        for word in words
        if len(word) > 2 or not word.isascii()
    )


def _is_code(name: str) -> bool:
    """Such as PO-1042, which a text does not contain by chance."""
    return len(name) > 3 and any(each.isdigit() for each in name)
