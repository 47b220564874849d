"""One of the options that come with a query, or none.

An option is scored by how like the query it is, in meaning and in words. Where the examples'
chosen ids recur, a classifier over those ids adds what it knows, as far as its left-out scores show
that the ids mean something: ids that are mere positions end up with no say. An option that the
query names comes before all that.
"""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from threading import Lock

import numpy as np

from lattice.contracts.heads import LONG_LIST, LONG_LIST_RANKED, Guess, Query, TrainingSet
from lattice.heads.arrays import Array, Arrays, Floats, expit, rounded, softmax
from lattice.heads.calibration import fit_choice, fit_odds
from lattice.heads.constants import (
    ANY_OPTION,
    LIKE_NONE,
    LOOKALIKE_SHARE,
    NONE_LEVEL,
    RECURRING_ID,
    WHICH_OPTION,
)
from lattice.heads.names import chances_by_name
from lattice.heads.ridge import Ridge, RidgeScores, TrainingRow
from lattice.heads.text_features import TextFeatures, spelled_out, words_of
from lattice.heads.training_set import RANKED, distinct
from lattice.lir.values import Json

_NONE = 0
_MOST_IDS = 500
_OPTIONS_KEPT = 20_000
_CACHED_ON_DISK = 200
"""A list of more options has its vectors kept on disk, and only its nearest compared by words."""
_SAME_TEXT = 0.995
_STEM = 5


class Ranker:
    """The head that chooses among the options of a query."""

    def __init__(
        self, training_set: TrainingSet, arrays: Arrays, text_features: TextFeatures
    ) -> None:
        self._text_features, self._ridge = text_features, Ridge(arrays)
        self._numbers = _numbered(training_set)
        self._options: OrderedDict[str, Array] = OrderedDict()
        self._last_list: tuple[object, Floats] | None = None
        self._lock = Lock()

    @staticmethod
    def fit(training_set: TrainingSet, text_features: TextFeatures) -> Arrays:
        numbers = _numbered(training_set)
        rows = distinct(
            TrainingRow(text, (numbers[answer],) if answer in numbers else (), place, by_model)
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
        short = [each for each in queries if len(each.options) <= _CACHED_ON_DISK]
        options = self._read([text for query in short for _, text in query.options])
        split, guesses = self._text_features.encoder.dimensions, []
        for at, query in enumerate(queries):
            if len(query.options) <= _CACHED_ON_DISK:
                offered = [options[text] for _, text in query.options]
                matrix = np.array(offered, np.float32).reshape(-1, split)
            else:
                matrix = self._long_list(query)
            features = _features(query, matrix @ vectors[at, :split])
            guesses.append(self._guess(query, features, evidence, at))
        return guesses

    def _guess(self, query: Query, features: Array, evidence: RidgeScores, at: int) -> Guess:
        is_long = len(query.options) > LONG_LIST
        ids: list[Json] = [name for name, _ in query.options]
        numbers = [self._numbers.get(each) for each in ids]
        trust, none_trust, usual = self._ridge.arrays["trust"]
        scores = np.array([evidence.scores[at, each] if each else 0 for each in numbers])
        taught = trust * scores
        if is_long and evidence.familiarity[at] > _SAME_TEXT:
            # An example's own text has its answer, however many other options there are.
            taught += min(trust / RECURRING_ID.means[0], 1) * scores * np.log(len(ids))
        chances = softmax(features @ WHICH_OPTION + taught) if ids else np.zeros(0)
        if query.allow_none or not ids:
            against = (features @ np.array(ANY_OPTION) + taught).max(initial=-np.inf)
            level = NONE_LEVEL + none_trust * (evidence.scores[at, _NONE] - usual)
            none = expit(level - against)
            chances = np.r_[chances * (1 - none), none]
            ids.append(None)
            numbers.append(_NONE)
        if query.options:
            chances = _with_names(chances, taught, query)
        ranks = LONG_LIST_RANKED + query.allow_none if is_long else RANKED
        order = np.argsort(-chances.round(12), kind="stable")[:ranks].tolist()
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

    def _long_list(self, query: Query) -> Floats:
        """Return the options' vectors, which later processes read from the cache."""
        last = self._last_list
        if last is None or last[0] != query.options:
            texts = [spelled_out(text) for _, text in query.options]
            # Lists with the same fields are taken for versions of one list.
            topic = "options", [sorted(each) for each in query.items[:1]]
            vectors = self._text_features.cached_vectors(texts, topic)
            split = self._text_features.encoder.dimensions
            last = self._last_list = query.options, vectors[:, :split].copy()
        return last[1]

    def _read(self, texts: list[str]) -> dict[str, Array]:
        """Embed options' texts, with a cache, since the same ones come with row after row."""
        with self._lock:
            new = [text for text in dict.fromkeys(texts) if text not in self._options]
            spelled = [spelled_out(text) for text in new]
            vectors = self._text_features.vectors(spelled)[
                :, : self._text_features.encoder.dimensions
            ]
            for text, vector in zip(new, vectors, strict=True):
                self._options[text] = vector.astype(np.float16)
            found = {text: self._options[text] for text in texts}
            for text in found:
                self._options.move_to_end(text)
            while len(self._options) > _OPTIONS_KEPT:
                self._options.popitem(last=False)
            return found


def _features(query: Query, cosines: Array) -> Array:
    """Give each option its cosine, its words in common, and whether the query has its code."""
    features = np.zeros((len(cosines), len(WHICH_OPTION)))
    features[:, 0] = cosines
    nearest = np.argsort(-cosines, kind="stable")[:_CACHED_ON_DISK].tolist()
    asked, words = _stems(query.text), f" {' '.join(words_of(query.text))} "
    shared = [asked & _stems(query.options[at][1]) for at in nearest]
    # A word that every option has tells none apart.
    holders = Counter(stem for each in shared for stem in each)
    for at, stems in zip(nearest, shared, strict=True):
        name = query.options[at][0]
        features[at, 1] = sum(sorted(1 / holders[each] for each in stems)) / (
            len(asked) ** 0.5 or 1
        )
        features[at, 2] = _is_code(name) and f" {' '.join(words_of(name))} " in words
    return features


def _with_names(by_meaning: Array, taught: Array, query: Query) -> Array:
    """Let meaning share out only the chance that the query names no option."""
    named, unnamed, lookalikes = chances_by_name(query)
    # What the examples say of an id holds however it is found. `by_meaning` has it already.
    lift = np.exp(np.r_[taught, np.zeros(len(by_meaning) - len(taught))])
    by_name = np.zeros_like(by_meaning)
    by_name[list(named)] = list(named.values())
    by_name *= lift
    by_meaning = by_meaning * unnamed / (by_meaning / lift).sum()
    total = by_name.sum() + by_meaning.sum()
    # To the embedder, another firm's similar name is as good as the right one.
    if len(query.options) > LONG_LIST:
        by_meaning[list(lookalikes)] *= LOOKALIKE_SHARE
    return np.asarray((by_name + by_meaning) / total)


def _numbered(training_set: TrainingSet) -> dict[object, int]:
    counts = Counter(each.answer for each in training_set.examples if each.answer is not None)
    names = [None, *(name for name, _ in counts.most_common(_MOST_IDS))]
    return {name: number for number, name in enumerate(names)}


@lru_cache(maxsize=_OPTIONS_KEPT)
def _stems(text: str) -> frozenset[str]:
    words = words_of(spelled_out(text))
    return frozenset(
        word[:_STEM] if word.isalpha() else word
        for word in words
        if len(word) > 2 or not word.isascii()
    )


def _is_code(name: str) -> bool:
    """Say whether a name is a code such as PO-1042, which no text contains by chance."""
    return len(name) > 3 and any(each.isdigit() for each in name)
