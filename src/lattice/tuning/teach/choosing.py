"""Chooses the next rows to ask about for one node, whatever its op, with the best guesses."""

import asyncio
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from lattice.contracts.heads import Query, TrainingExample, TrainingSet
from lattice.heads import LearnedTier, active_learning
from lattice.interpreter.llm.learned import choice_query
from lattice.interpreter.llm.question import plain_text
from lattice.interpreter.llm.training_data import document_training_set, training_set_of
from lattice.lir.base import rebuilt
from lattice.lir.nodes import AnyLlmNode, Choose, Classify
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.text import spans
from lattice.text.cells import is_document
from lattice.tuning.teach.candidates import Candidate
from lattice.tuning.teach.text_pool import PoolFit, TextPool

GUESSES = 5
_GUESSED_A_ROW = 3


class Question(NamedTuple):
    """A row to ask about."""

    row: int
    """Its place among the candidates."""
    candidate: Candidate
    guesses: list[Json]
    """The likeliest first: labels, ids of options, or at most one draft of an extraction."""

    def to_json(self) -> dict[str, Json]:
        candidate = self.candidate
        return {
            "where": candidate.where,
            "input": candidate.input,
            "node_input": candidate.node_input,
            "guesses": self.guesses,
            **({"options": [*candidate.options.values()]} if candidate.options else {}),
        }


def examples_of(node: AnyLlmNode, program: Program) -> list[TrainingExample]:
    examples = program.parsed_examples[node.examples] if node.examples else ()
    return [TrainingExample(plain_text(e.input), e.expected, e.by_model) for e in examples]


def fit_of(pool: TextPool, node: Classify, program: Program) -> PoolFit:
    return pool.fit(node.labels, examples_of(node, program), node.otherwise, multiple=node.multiple)


class Chooser:
    """Chooses among one file's rows, by the examples that the node has at the time."""

    def __init__(self, candidates: Sequence[Candidate], pool: TextPool, heads: LearnedTier) -> None:
        self._candidates, self._pool, self._heads = candidates, pool, heads

    async def choose(
        self, node: AnyLlmNode, program: Program, count: int, skip: Collection[int]
    ) -> list[Question]:
        if not isinstance(node, Classify):
            return await self._least_confident(node, program, count, skip)
        return [
            Question(row, self._candidates[row], [label for label, _ in ranked[:GUESSES]])
            for row, ranked in fit_of(self._pool, node, program).next_rows(count, skip)
        ]

    async def _least_confident(
        self, node: AnyLlmNode, program: Program, count: int, skip: Collection[int]
    ) -> list[Question]:
        """Take typical rows from the kinds least taught, and keep those that the head doubts."""
        pool, examples = self._pool, examples_of(node, program)
        node = rebuilt(node, learned=None)
        for_all = training_set_of(node, program)
        training_set = for_all or document_training_set(node, program)
        wanted = count * _GUESSED_A_ROW if examples and training_set else count
        is_open = pool.open_places(examples, skip)
        places = active_learning.typical_rows(
            pool.features, wanted + len(examples), is_open, wanted
        )
        rows = [pool.rows[each] for each in places]
        guesses = await asyncio.gather(
            *(
                self._guess(
                    node, training_set if for_all or is_document(pool.texts[row]) else None, row
                )
                for row in rows
            )
        )
        order = np.argsort([confidence for confidence, _ in guesses], kind="stable")[:count]
        return [Question(rows[at], self._candidates[rows[at]], guesses[at][1]) for at in order]

    async def _guess(
        self, node: AnyLlmNode, training_set: TrainingSet | None, row: int
    ) -> tuple[float, list[Json]]:
        if training_set is None:
            return 0.0, []
        candidate = self._candidates[row]
        if isinstance(node, Choose):
            query = choice_query(node, candidate.text, candidate.options)
            guess = await self._heads.guess(training_set, query)
            return guess.confidence, [key for key, _ in guess.ranked[:GUESSES]]
        guess = await self._heads.guess(training_set, Query(candidate.text))
        found = [span[:3] for span in guess.answer or ()]
        return guess.confidence, [spans.drafted(found, training_set.fields, candidate.text)]
