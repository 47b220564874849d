"""Which examples a prompt shows: a fixed few, for the prefix cache, and then the nearest."""

import heapq
import math
import re
from collections import Counter, defaultdict

from lattice.interpreter.llm.question import plain_text
from lattice.lir.program import Example, Program

FIXED = 4
NEAREST = 4

_MAX_POSTINGS = 20_000
_MAX_INDEXES = 16
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\w")


class _Index:
    """Lexical similarity: shared words, weighted by their rarity."""

    def __init__(self, examples: tuple[Example, ...]) -> None:
        self._postings: dict[str, list[int]] = defaultdict(list)
        self._norms = []
        for number, example in enumerate(examples):
            words = _words(plain_text(example.input))
            self._norms.append(math.sqrt(len(words)))
            for word in words:
                self._postings[word].append(number)

    def nearest(self, text: str, count: int) -> list[int]:
        scores: Counter[int] = Counter()
        visited = 0
        for numbers in sorted(filter(None, map(self._postings.get, _words(text))), key=len):
            if visited > _MAX_POSTINGS:  # The words that remain are too common to tell much.
                break
            visited += len(numbers)
            weight = round(100 * math.log(1 + len(self._norms) / len(numbers)) ** 2)
            for number in numbers:
                scores[number] += weight
        return heapq.nlargest(count, scores, key=lambda n: (scores[n] / self._norms[n], -n))


_indexes: dict[str, _Index] = {}


def select(program: Program, key: str, text: str) -> list[Example]:
    """In the prompt's order. Where room is short, the ladder drops them from the front."""
    examples = program.parsed_examples[key]
    if len(examples) <= FIXED + NEAREST:
        return list(examples)
    if (index := _indexes.get(key)) is None:
        if len(_indexes) >= _MAX_INDEXES:
            _indexes.clear()
        index = _indexes[key] = _Index(examples)
    fixed = [place * len(examples) // FIXED for place in range(FIXED)]
    nearest = [each for each in index.nearest(text, FIXED + NEAREST) if each not in fixed]
    return [examples[number] for number in (*fixed, *reversed(nearest[:NEAREST]))]


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text.casefold())))
