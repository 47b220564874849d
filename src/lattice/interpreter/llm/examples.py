"""Chooses a prompt's examples: a fixed few, for the prefix cache, and then the nearest."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.question import Question, Shot, plain_text
from lattice.interpreter.step import Step
from lattice.lir.program import Example
from lattice.lir.values import Json, as_text

FIXED = 8
NEAREST = 3

_MAX_POSTINGS = 20_000
_MAX_INDEXES = 16
_MAX_CANDIDATES = 500
_STEM = 4
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\w")


class _Index:
    """An index of examples by their words, pairs and stems, weighted by rarity."""

    def __init__(self, examples: tuple[Example, ...]) -> None:
        self.fixed = _varied(examples)
        self._postings: dict[str, set[int]] = defaultdict(set)
        self._norms = []
        for number, example in enumerate(examples):
            words = _terms(plain_text(example.input))
            self._norms.append(math.sqrt(len(words)))
            for word in words:
                self._postings[word].add(number)

    def nearest(self, text: str) -> list[int]:
        """Pick similar examples, each for the words of the text that the earlier picks lack."""
        weights: dict[str, float] = {}
        visited = 0
        known = [term for term in _terms(text) if term in self._postings]
        for term in sorted(known, key=lambda term: len(self._postings[term])):
            if visited > _MAX_POSTINGS:  # The terms that remain are too common to tell much.
                break
            visited += len(self._postings[term])
            weights[term] = round(100 * math.log(1 + len(self._norms) / len(self._postings[term])))
        chosen: list[int] = []
        for _ in range(NEAREST):
            scores: defaultdict[int, float] = defaultdict(float)
            for term, weight in weights.items():
                for number in self._postings[term].difference(self.fixed, chosen):
                    scores[number] += weight
            if not scores:
                break
            chosen.append(max(scores, key=lambda n: (scores[n] / self._norms[n], -n)))
            for term in weights:
                weights[term] /= 2 if chosen[-1] in self._postings[term] else 1
        return chosen


_indexes: dict[str, _Index] = {}


def shots_for(
    form: Form[Json], step: Step, question: Question, nearest: Sequence[int] = ()
) -> list[Shot]:
    """Return the examples to show, in the prompt's order. A full prompt drops the first ones.

    If the head has found the `nearest` examples, only those are shown.
    """
    if (key := form.node.examples) is None:
        return []
    examples = step.program.parsed_examples[key]
    if len(examples) <= FIXED + NEAREST:
        chosen, fixed = list(examples), len(examples)
    elif nearest:
        chosen, fixed = [examples[number] for number in reversed(nearest[: FIXED + NEAREST])], 0
    else:
        chosen, fixed = select_from(examples, key, question.text), FIXED
    texts = [plain_text(each.input) for each in chosen]
    return [
        Shot(text, form.example_reply(text, example.expected), is_nearest=place >= fixed)
        for place, (text, example) in enumerate(zip(texts, chosen, strict=True))
        if question.offers(example.expected)
    ]


def select_from(examples: tuple[Example, ...], key: str, text: str) -> list[Example]:
    """Pick a fixed, varied few and the nearest to `text`. `key` caches the examples' index."""
    if len(examples) <= FIXED + NEAREST:
        return list(examples)
    if (index := _indexes.get(key)) is None:
        if len(_indexes) >= _MAX_INDEXES:
            _indexes.clear()
        index = _indexes[key] = _Index(examples)
    return [examples[number] for number in (*index.fixed, *reversed(index.nearest(text)))]


def _varied(examples: tuple[Example, ...]) -> list[int]:
    """Choose a few examples that between them show as many labels or fields as they can."""
    step = max(1, len(examples) // _MAX_CANDIDATES)
    shows = {number: _shows(examples[number].expected) for number in range(0, len(examples), step)}
    seen: Counter[str] = Counter()
    chosen = []
    for _ in range(FIXED):
        # Dividing by the size keeps the fullest answers from teaching that every field is there.
        best = max(shows, key=lambda n: sum(0.3 ** seen[x] for x in shows[n]) / (len(shows[n]) + 1))
        seen.update(shows.pop(best))
        chosen.append(best)
    return sorted(chosen)


def _shows(expected: Json) -> list[str]:
    if isinstance(expected, dict):
        return [name for name, value in expected.items() if value is not None]
    return [as_text(each) for each in (expected if isinstance(expected, list) else [expected])]


def _terms(text: str) -> list[str]:
    """List a text's words, stems and word pairs. In a pair, a name or number is a placeholder."""
    written = _WORD.findall(text)
    words = [word.casefold() for word in written]
    kinds = [
        "0" if word[0].isdigit() else "A" if place and word[0].isupper() else word.casefold()
        for place, word in enumerate(written)
    ]
    stems = [f"{word[:_STEM]}-" for word in words]
    return list(dict.fromkeys([*words, *stems, *map(" ".join, pairwise([*kinds, "."]))]))
