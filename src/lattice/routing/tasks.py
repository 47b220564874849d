"""Turns a task into the bandit's features: its embedding, length, count of numbers and type."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from lattice.contracts.heads import Embedder
from lattice.util.vectors import Vectors, direction

EXTRA_FEATURES = 3
MAX_CHARS = 4000
"""Only so much of a task is embedded."""

TASK_TYPES: Mapping[str, Sequence[str]] = {
    "code": (
        "Write a Python function or a script",
        "Fix the bug that makes this program crash",
        "Write a SQL query",
        "Review this code and add unit tests",
    ),
    "math": (
        "Calculate 15% of 240",
        "Solve the equation for x",
        "What is the sum, product or average of these numbers?",
        "Work out the probability",
    ),
    "research": (
        "Find sources and facts on this topic",
        "Look up who, when and where",
        "What is known about the history of this subject?",
        "Search for the latest news and studies",
    ),
    "analysis": (
        "Analyse this data and explain the trend",
        "Compare these options and weigh their pros and cons",
        "Why did sales change last quarter?",
        "Assess the risks",
    ),
    "writing": (
        "Draft an email or a letter",
        "Write a story, a poem or a blog post",
        "Rewrite this paragraph in a friendlier tone",
        "Write a reply to the customer",
    ),
    "summary": (
        "Summarise this document",
        "Give the key points of the meeting",
        "Shorten this report to a few sentences",
    ),
    "extraction": (
        "Extract the names, dates and amounts from this text",
        "Pull the fields out of this invoice or form",
        "List every address that the document mentions",
    ),
    "translation": (
        "Translate this text into French",
        "How do you say this in Spanish, German or Japanese?",
        "Put this into English",
    ),
    "planning": (
        "Plan the steps of this project",
        "Make a schedule or an itinerary",
        "Arrange a meeting for next week",
    ),
}

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_USUAL_CHARS = 100
_BIAS = 0.2
_LENGTH_WEIGHT = 0.1
_NUMBERS_WEIGHT = 0.1


class TaskReader:
    """Gives the features of a task. With a `size`, an embedding of any other size is refused."""

    def __init__(self, types: Mapping[str, Sequence[str]] | None, size: int | None = None) -> None:
        self._types = TASK_TYPES if types is None else types
        self._size = size
        self._examples: dict[str, Vectors] = {}

    async def read_text(self, text: str, embedder: Embedder) -> tuple[Vectors, str | None]:
        """Return a text's features and its task type."""
        readable = text[:MAX_CHARS].encode(errors="replace").decode()
        embedding = direction((await embedder.embed([readable]))[0], self._size)
        return _features(embedding, text), await self._type_of(embedding, embedder)

    def read_vector(self, vector: object) -> Vectors:
        return _features(direction(vector, self._size), None)

    async def _type_of(self, embedding: Vectors, embedder: Embedder) -> str | None:
        """Return the nearest task type, by the mean of its examples plus the closest of them."""
        if not self._types or not embedding.any():
            return None
        if not self._examples:
            self._examples = {name: await self._embed(name, embedder) for name in self._types}
        return max(self._examples, key=lambda name: (self._examples[name] @ embedding).max())

    async def _embed(self, name: str, embedder: Embedder) -> Vectors:
        texts = [name.replace("_", " "), *self._types[name]]
        vectors = np.stack([direction(each) for each in await embedder.embed(texts)])
        with_mean: Vectors = vectors + direction(vectors.mean(axis=0))
        return with_mean


def _features(embedding: Vectors, text: str | None) -> Vectors:
    """Build the feature vector. Stored routers depend on this exact recipe."""
    features = np.zeros(len(embedding) + EXTRA_FEATURES, np.float32)
    features[:-EXTRA_FEATURES], features[-1] = embedding, _BIAS
    if text is not None:
        features[-3] = _LENGTH_WEIGHT * math.log((len(text) + 1) / _USUAL_CHARS)
        features[-2] = _NUMBERS_WEIGHT * math.log1p(len(_NUMBER.findall(text, 0, MAX_CHARS)))
    return features
