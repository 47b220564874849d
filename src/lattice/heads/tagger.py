"""The head that finds where in a text each field's value stands.

Confidence starts as the CRF's probability of the whole answer. It is calibrated on examples that
trial fits did not see, capped by how much so few examples can show, and lowered for a text
that is far from them all.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.heads.arrays import Array, Arrays, expit, logit, rounded, snapped, unit
from lattice.heads.calibration import fit_odds
from lattice.heads.constants import CUE_WEIGHT, SPANS_RIGHT
from lattice.heads.crf import Crf, Sequences
from lattice.heads.encoder import Encoder
from lattice.heads.text_features import TextFeatures
from lattice.heads.word_features import Words, read_words, spans_of_words
from lattice.text.spans import top_field

Span = tuple[int, int, int]
"""A field's number, a start and an end."""

_MOST_WORDS = 60_000
_WORDS_WITH_VARIANTS = 12_000
_MOST_VARIANTS = 3
_MOST_CUES = 30_000
_FOLDS, _ENOUGH_TRIALS = 4, 100
_PIECE = 20_000
_NEAREST = 10
_SAMPLE, _NEAR_ENOUGH = 200, 0.5
_MOST_WORDS_BY_FIELD, _RULED_OUT = 20_000, 50.0


class _Marked(NamedTuple):
    """A training text, with the span of each field."""

    text: str
    spans: list[Span]


class Tagger:
    """The head that marks the span of each field in a text."""

    def __init__(
        self, training_set: TrainingSet, arrays: Arrays, text_features: TextFeatures
    ) -> None:
        self._fields, self._arrays, self._text_features = training_set.fields, arrays, text_features
        self._vectors = arrays["vectors"]
        self._crf = Crf(arrays["weights"], 2 * text_features.encoder.state_size)

    @cached_property
    def _usual_cosine(self) -> float:
        """How near nine examples in ten are to another. Trial fits say nothing of texts beyond."""
        if len(self._vectors) < 2:
            return 1.0
        sample = self._vectors[:: len(self._vectors) // _SAMPLE or 1]
        nearest = np.sort(sample @ self._vectors.T, axis=1)[:, -2]
        return float(np.quantile(nearest, 0.1).clip(0.01, _NEAR_ENOUGH))

    @staticmethod
    def fit(training_set: TrainingSet, text_features: TextFeatures) -> Arrays:
        encoder, tags = text_features.encoder, 2 * len(training_set.fields) + 1
        chosen = _chosen(training_set)
        examples = list(chosen.values())
        arrays: Arrays = {
            "vectors": np.zeros(0),
            "places": np.array(list(chosen), int),
            "cues": np.zeros(0, int),
            "weights": np.zeros((tags + 2 * encoder.state_size, tags), np.float32),
            "right": np.array(SPANS_RIGHT.means),
            "accuracy": np.array(0.0),
        }
        if not examples:
            return arrays
        folds = np.arange(len(examples)) % _FOLDS
        variants = list(_variants(examples, folds))
        data, cues = _sequences(examples + [each for each, _ in variants], encoder)
        folds = np.array([*folds, *(fold for _, fold in variants)])
        starts = np.r_[0, np.cumsum(data.lengths)]
        trials: list[tuple[float, bool]] = []
        for fold in range(_FOLDS if len(examples) >= _FOLDS else 0):
            crf = Crf.fit(data.only(folds != fold), tags, encoder.raise_if_stopped)
            for at in range(fold, len(examples), _FOLDS):
                words = slice(starts[at], starts[at + 1])
                scores = crf.scores(data.dense[words], data.cues[words])
                found, chance = _decode(crf, scores, training_set.fields)
                trials.append((chance, found == _runs(data.tags[words])))
            if len(trials) >= _ENOUGH_TRIALS or len(data.tags) > _MOST_WORDS // 2:
                break
        chances, truths = np.array(trials).reshape(-1, 2).T
        return arrays | {
            "vectors": _text_vector(np.add.reduceat(data.dense, starts[:-1])[: len(examples)]),
            "cues": cues,
            "weights": Crf.fit(data, tags, encoder.raise_if_stopped).weights,
            "right": fit_odds(_odds(chances), truths, SPANS_RIGHT),
            "accuracy": np.array(truths.mean() if trials else 0.0),
        }

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        texts, places = [each.text for each in queries], self._arrays["places"]
        if not len(places):
            return [Guess([], 0.0) for _ in queries]
        ceiling = len(places) / (len(places) + 3)
        guesses = []
        for spans, scores, vector in self._scored(texts):
            found, chance = _decode(self._crf, scores, self._fields)
            confidence = expit(_odds(np.array([chance]))[0] @ self._arrays["right"])
            cosines = self._vectors @ vector
            confidence *= min(1.0, max(0.0, cosines.max()) / self._usual_cosine) ** 2
            guesses.append(
                Guess(
                    [
                        [self._fields[f], int(spans[a, 0]), int(spans[b - 1, 1])]
                        for f, a, b in found
                    ],
                    rounded(confidence * ceiling),
                    nearest=places[np.argsort(-cosines, kind="stable")[:_NEAREST]].tolist(),
                    familiarity=rounded(cosines.max().clip(max=1)),
                    field_confidences=self._by_field(scores, found, float(confidence * ceiling)),
                )
            )
        return guesses

    def _by_field(self, scores: Array, found: list[Span], confidence: float) -> dict[str, float]:
        """Share the answer's uncertainty among its fields, by the CRF's about each one alone."""
        names = list(dict.fromkeys(filter(None, map(top_field, self._fields))))
        if not len(scores) or len(scores) > _MOST_WORDS_BY_FIELD or not names:
            return {}
        owners = np.repeat(["", *map(top_field, self._fields)], [1, *[2] * len(self._fields)])
        tags = np.zeros(len(scores), int)
        for field, start, end in found:
            tags[start], tags[start + 1 : end] = 2 * field + 1, 2 * field + 2
        # For each field, only the taggings that agree with the answer on it; and last, all.
        is_own = np.array([*(owners == name for name in names), np.zeros(len(owners), bool)])
        is_other = (np.arange(len(owners)) != tags[:, None])[:, None]
        disagrees = is_other & (is_own | is_own.T[tags][:, :, None])
        *agreeing, total = self._crf.log_partition(scores[:, None] - _RULED_OUT * disagrees)
        doubts = np.maximum(total - np.array(agreeing), 1e-9)
        return dict(zip(names, rounded(confidence ** (doubts / doubts.sum())), strict=True))

    def _scored(self, texts: list[str]) -> list[tuple[Array, Array, Array]]:
        """Return each text's words, scores and vector, holding the bulky states a piece
        at a time.
        """
        pieces = [(at, *piece) for at, text in enumerate(texts) for piece in _pieces(text)]
        spans: list[list[Array]] = [[] for _ in texts]
        scores: list[list[Array]] = [[] for _ in texts]
        sums = np.zeros((len(texts), 2 * self._text_features.encoder.state_size))
        read = _read([text for _, _, text in pieces], self._text_features.encoder)
        for (at, offset, _), words in zip(pieces, read, strict=True):
            sums[at] += words.dense.sum(axis=0)
            spans[at].append(words.spans + offset)
            scores[at].append(
                self._crf.scores(words.dense, _known(words.cues, self._arrays["cues"]))
            )
        return list(
            zip(map(np.vstack, spans), map(np.vstack, scores), _text_vector(sums), strict=True)
        )


def _text_vector(sums: Array) -> Array:
    """Make a text's vector from the sum of its words' states in the last layer."""
    return snapped(unit(sums[:, : sums.shape[1] // 2]))


def _decode(crf: Crf, scores: Array, fields: Sequence[str]) -> tuple[list[Span], float]:
    """Return the best spans and their chance, with at most one for a field that is no list."""
    if not len(scores):
        return [], 0.5
    total, scores = crf.log_partition(scores), scores.copy()
    while True:
        tags, score = crf.viterbi(scores)
        spans, by_field = _runs(tags), defaultdict(list)
        for field, start, end in spans:
            if "[*]" not in fields[field]:
                lead = (scores[np.arange(start, end), tags[start:end]] - scores[start:end, 0]).sum()
                by_field[field].append((lead, start, end))
        repeated = {field: max(found) for field, found in by_field.items() if len(found) > 1}
        if not repeated:
            return spans, float(np.exp(score - total))
        for field, (_, start, end) in repeated.items():
            scores[:start, 2 * field + 1 : 2 * field + 3] = -np.inf
            scores[start + 1 :, 2 * field + 1] = -np.inf
            scores[end:, 2 * field + 2] = -np.inf


def _runs(tags: Array) -> list[Span]:
    spans: list[Span] = []
    for at, tag in enumerate(tags.tolist()):
        if tag % 2:
            spans.append((tag // 2, at, at + 1))
        elif tag and spans:
            spans[-1] = (*spans[-1][:2], at + 1)
    return spans


def _odds(chances: Array) -> Array:
    return np.column_stack([np.ones(len(chances)), logit(chances.clip(1e-6, 1 - 1e-6))])


def _chosen(training_set: TrainingSet) -> dict[int, _Marked]:
    """Choose as many examples as fit in `_MOST_WORDS`: people's first, and the newest first."""
    chosen, seen, room = {}, set(), _MOST_WORDS
    for place, (text, answer, _) in sorted(
        enumerate(training_set.examples), key=lambda each: (each[1].by_model, -each[0])
    ):
        if room < 10:
            break
        if text not in seen and 0 < (size := len(spans_of_words(text))) <= room:
            marks = cast(list[tuple[str, int, int]], answer)
            spans = [(training_set.fields.index(field), start, end) for field, start, end in marks]
            chosen[place] = _Marked(text, sorted(spans, key=lambda span: span[1]))
            seen.add(text)
            room -= size
    return chosen


def _variants(examples: list[_Marked], folds: Array) -> Iterator[tuple[_Marked, int]]:
    """Augment the examples with one another's values, within a fold so its trial stays fair."""
    values = defaultdict(list)
    for (text, spans), fold in zip(examples, folds, strict=True):
        for field, start, end in spans:
            values[fold, field].append(text[start:end])
    size = sum(len(spans_of_words(each.text)) for each in examples)
    chance = random.Random(0)
    for _ in range(min(_MOST_VARIANTS, _WORDS_WITH_VARIANTS // size - 1)):
        for (text, spans), fold in zip(examples, folds, strict=True):
            made, moved, done = "", [], 0
            for field, start, end in spans:
                if start >= done:
                    made += text[done:start]
                    value = chance.choice(values[fold, field])
                    moved.append((field, len(made), len(made) + len(value)))
                    made, done = made + value, end
            if (made := made + text[done:]) != text and made.strip():
                yield _Marked(made, moved), fold


def _sequences(examples: list[_Marked], encoder: Encoder) -> tuple[Sequences, Array]:
    """Return the examples as the CRF takes them, and the cues that it is to know."""
    read = list(_read([each.text for each in examples], encoder))
    cues = sparse.vstack([each.cues for each in read], format="csr")
    names, counts = np.unique(cues.indices, return_counts=True)
    known = np.sort(names[np.argsort(-counts, kind="stable")[:_MOST_CUES]])
    tags = [_tags(words.spans, each.spans) for words, each in zip(read, examples, strict=True)]
    dense = np.vstack([each.dense for each in read])
    lengths = np.array([len(each) for each in tags])
    return Sequences(dense, _known(cues, known), np.concatenate(tags), lengths), known


def _tags(words: Array, spans: list[Span]) -> Array:
    tags = np.zeros(len(words), int)
    for field, start, end in spans:
        touched = np.flatnonzero((words[:, 0] < end) & (words[:, 1] > start))
        if len(touched) and not tags[touched].any():
            tags[touched] = 2 * field + 2
            tags[touched[0]] = 2 * field + 1
    return tags


def _known(cues: sparse.csr_array, known: Array) -> sparse.csr_array:
    columns = np.searchsorted(known, cues.indices).clip(max=len(known) - 1)
    values = cues.data * (known[columns] == cues.indices) * np.float32(CUE_WEIGHT)
    return sparse.csr_array((values, columns, cues.indptr), shape=(cues.shape[0], len(known)))


def _read(texts: list[str], encoder: Encoder) -> Iterator[Words]:
    group: list[str] = []
    size = 0
    for text in texts:
        group.append(text)
        size += len(text)
        if size >= _PIECE:
            yield from read_words(group, encoder)
            group, size = [], 0
    yield from read_words(group, encoder)


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while len(text) - start > _PIECE:
        breaks = (text.rfind(gap, start + _PIECE // 2, start + _PIECE) for gap in "\n ")
        end = next((each for each in breaks if each > 0), start + _PIECE)
        yield start, text[start:end]
        start = end
    yield start, text[start:]
