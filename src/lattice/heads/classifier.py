"""Kernel ridge regression from a text to its label."""

import re

import numpy as np
from scipy import linalg, special

from lattice.contracts.heads import Guess, Lesson, Query
from lattice.heads.arrays import rounded, snapped
from lattice.heads.encoder import Encoder


class Classifier:
    def __init__(self, lesson: Lesson, encoder: Encoder) -> None:
        if lesson.kind != "label":
            raise NotImplementedError(lesson.kind)
        self._encoder, self._count = encoder, len(lesson.examples)
        self._names = list(dict.fromkeys([each.name for each in lesson.labels]))
        if lesson.otherwise and lesson.otherwise not in self._names:
            self._names.append(lesson.otherwise)
        rows = [(each.text, each.answer) for each in lesson.examples]
        for label in lesson.labels:
            if label.name != lesson.otherwise:
                words = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", label.name)
                rows += [(text, label.name) for text in (words, label.description) if text]
        self._vectors = snapped(encoder.embed([text for text, _ in rows]))
        self._labels = np.array([self._names.index(str(name)) for _, name in rows])
        gram = np.exp(2 * (self._vectors @ self._vectors.T - 1)) + 0.05 * np.eye(len(rows))
        self._weights = linalg.solve(gram, np.eye(len(self._names))[self._labels], assume_a="pos")

    def guess(self, queries: list[Query]) -> list[Guess]:
        cosines = snapped(self._encoder.embed([each.text for each in queries])) @ self._vectors.T
        chances = special.softmax(10 * np.exp(2 * (cosines - 1.0)).astype(float) @ self._weights, 1)
        guesses = []
        for row, near in zip(rounded(chances), cosines, strict=True):
            best = np.argsort(np.negative(row), kind="stable")[:10]
            places = [np.flatnonzero(self._labels[: self._count] == each) for each in best]
            nearest = [int(each[near[each].argmax()]) for each in places if len(each)]
            ranked = [[self._names[each], row[each]] for each in best]
            guesses.append(Guess(ranked[0][0], ranked[0][1], ranked, nearest, rounded(near.max())))
        return guesses
