"""Ranks the options of a choice by the names that its text holds. No embedder is needed."""

from collections import deque

from lattice.contracts.heads import LONG_LIST, LONG_LIST_RANKED, Guess, Query
from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE
from lattice.lir.values import Json
from lattice.text.names import Chances, NameIndex

_recent: deque[tuple[object, NameIndex]] = deque(maxlen=4)


def chances_by_name(query: Query) -> Chances:
    """Weigh the options that the query names against the chance that it names none."""
    return _index_of(query).chances(query.text, allow_none=query.allow_none)


def guess_by_name(query: Query) -> Guess:
    """Rank the options by their names alone."""
    chances = chances_by_name(query).options
    best = sorted(chances, key=lambda at: (-chances[at], at))[:LONG_LIST_RANKED] or [0]
    ranked: list[Json] = [[query.options[at][0], round(chances.get(at, 0.0), 5)] for at in best]
    answer, confidence = ranked[0]
    return Guess(
        answer, confidence, ranked, familiarity=confidence, min_confidence=DEFAULT_MIN_CONFIDENCE
    )


def _index_of(query: Query) -> NameIndex:
    """Return the index of the query's options. A batch's rows mostly bring the same list."""
    index = next((index for options, index in tuple(_recent) if options == query.options), None)
    if index is None:
        index = NameIndex(query.items or [{"id": id, "text": text} for id, text in query.options])
        if len(query.options) > LONG_LIST:
            _recent.append((query.options, index))
    return index
