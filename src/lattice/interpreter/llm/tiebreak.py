"""Asks an embedded model to choose between a document's likeliest candidates for a field.

Such a model reads slowly and is often wrong on a whole page. So it is shown only the candidates'
lines, and only where its choice could make the answer sure. It picks something whatever it is
shown, so its choice moves probability among the candidates, and none from the field's absence.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from lattice.interpreter.llm import learned
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.learned import HeadAnswer
from lattice.interpreter.llm.readings import Readings, value_of
from lattice.interpreter.llm.turn import Turn
from lattice.interpreter.step import Step, Work
from lattice.lir.values import Json

_MOST_CANDIDATES, _LEAST_CHANCE = 3, 0.04
_WEIGHT_OF_CHOICE = 4.0
"""The likelihood ratio of a choice that the model is sure of."""
_CONTEXT = 70


def break_ties(form: Form[Json], step: Step, head: HeadAnswer, turn: Turn) -> Work[HeadAnswer]:
    """Return the head's answer, weighed again after the model's choices if they could matter."""
    guess = head.guess
    if not guess.readings or head.gaps or head.is_confident:
        return head
    if not (names := _contested(guess.readings, learned.answer_from(form.node, guess))):
        return head
    draft, confidences = yield from turn.opinion(
        names, _excerpt(form.source.text, guess.readings, names)
    )
    weighed = {
        name: _reweighed(form, guess.readings[name], draft.get(name), confidences.get(name, 0))
        for name in names
    }
    return learned.from_readings(form, step, replace(guess, readings=guess.readings | weighed))


def _contested(readings: Readings, threshold: float) -> list[str]:
    """Return the fields to ask about, or none if no reply could lift the answer to `threshold`."""
    names = [name for name, each in readings.items() if len(_rivals(name, each)) > 1]
    at_best = readings | {name: _favoured(readings[name], 0, 1.0) for name in names}
    return names if math.prod(each[0][0] for each in at_best.values()) >= threshold else []


def _excerpt(text: str, readings: Readings, names: list[str]) -> str:
    """Return the lines of these fields' candidates, in the order of the text."""
    spans = [spans[0] for name in names for _, spans in _rivals(name, readings[name])]
    lines = sorted({line for span in spans for line in _lines_of(text, span[1], span[2])})
    return "\n".join(text[start:end].strip(" |") for start, end in lines)


def _reweighed(
    form: Form[Json], readings: list[Json], reply: Json, confidence: float
) -> list[Json]:
    """Return a field's readings after the model has given `reply` for it."""

    def meaning(written: Json) -> object:
        source = form.source
        return source.dates(written) or source.numbers(written) or str(written).casefold()

    for rank, (_, spans) in enumerate(readings):
        if spans and reply is not None and meaning(value_of(form, spans[0])) == meaning(reply):
            return _favoured(readings, rank, confidence)
    return readings


def _rivals(name: str, readings: list[Json]) -> list[Json]:
    is_plain = all(spans[0][0] == [name] for _, spans in readings if spans)
    likely = [each for each in readings if each[1] and each[0] >= _LEAST_CHANCE]
    return likely[:_MOST_CANDIDATES] if is_plain else []


def _favoured(readings: list[Json], rank: int, confidence: float) -> list[Json]:
    factor = 1 + (_WEIGHT_OF_CHOICE - 1) * confidence
    present = sum(chance for chance, spans in readings if spans)
    scale = present / (present + (factor - 1) * readings[rank][0]) if readings[rank][1] else 1
    weighed = [
        [chance * scale * (factor if at == rank else 1) if spans else chance, spans]
        for at, (chance, spans) in enumerate(readings)
    ]
    return sorted(weighed, key=lambda each: -each[0])


def _lines_of(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield a value's line, and the line above if the value has no words before it."""
    first, last = text.rfind("\n", 0, start) + 1, (text + "\n").find("\n", end)
    if last - first > 3 * _CONTEXT:
        first, last = max(first, start - _CONTEXT), min(last, end + _CONTEXT)
    elif first and not any(map(str.isalpha, text[first:start])):
        yield max(text.rfind("\n", 0, first - 1) + 1, first - 2 * _CONTEXT), first - 1
    yield first, last
