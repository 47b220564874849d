"""Chooses among the readings that the field ranker gives for a document, by the node's rules.

A value and a list each have a few readings. Every combination has the product of their
probabilities, and is then weighed by the checks. An equation that holds is strong evidence, since
wrong numbers seldom add up. Any other check is weak evidence: the document itself may break it.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeAlias

from lattice.interpreter.llm import repair, shapes, sums, validation
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.shapes import ConvertedReply
from lattice.interpreter.step import Step
from lattice.lir.schema import QUOTE, Violation, schema_at
from lattice.lir.values import Json, Path
from lattice.text.field_roles import specs_of
from lattice.text.quoted_fields import EACH, steps_of

Readings: TypeAlias = dict[str, list[Json]]
"""As in `Guess.readings`."""

_EQUATION_HOLDS, _CHECK_FAILS = 50.0, 0.3
_IF_REJECTED = 0.5
"""A field that breaks a rule needs a look, however plainly it is printed."""
_LEAST_CHANCE = 0.001
_MOST_TRIALS = 60


@dataclass(frozen=True, slots=True)
class Combination:
    """One reading of each value and list."""

    ranks: tuple[int, ...]
    draft: Json
    reading: ConvertedReply
    weight: float
    confidences: dict[str, float]
    """By top-level field."""

    @property
    def confidence(self) -> float:
        return round(math.prod(self.confidences.values()), 5)


def choose(form: Form[Json], step: Step, readings: Readings, *, is_part: bool) -> Combination:
    """Return the likeliest combination. `is_part` says that a model is to add other fields."""
    chances = [[chance for chance, _ in each] for each in readings.values()]
    trials: list[Combination] = []
    for ranks in islice(_likeliest_first(chances), _MOST_TRIALS):
        trials.append(_tried(form, step, readings, ranks, is_part))
        if (is_part or not form.node.checks) and not trials[-1].reading.problems:
            break
    # A required field is better guessed, and flagged, than left out.
    complete = [each for each in trials if not _lacks_a_field(each.reading)] or trials
    best = max(complete, key=lambda each: each.weight)
    tried = [_chance(chances, each.ranks) for each in trials]
    total = sum(each.weight for each in trials) + max(0.0, 1 - sum(tried))
    confidences: dict[str, float] = {}
    for at, name in enumerate(readings):
        rank = best.ranks[at]
        gained = sum(
            e.weight - p for e, p in zip(trials, tried, strict=True) if e.ranks[at] == rank
        )
        field = "" if name == EACH else steps_of(name)[0]
        share = min(chances[at][rank] + gained, total) / total
        if any(each.path[:1] == (field,) for each in best.reading.ambiguities):
            share /= 2
        if any(each.path[:1] == (field,) for each in best.reading.problems):
            share = min(share, _IF_REJECTED)
        confidences[field] = round(confidences.get(field, 1.0) * share, 5)
    return replace(best, confidences=confidences)


def value_of(form: Form[Json], span: Json) -> Json:
    """Return what a span says, as a model would have replied."""
    written: str = span[3] if len(span) > 3 else form.source.text[span[1] : span[2]]
    return written


def _tried(
    form: Form[Json], step: Step, readings: Readings, ranks: tuple[int, ...], is_part: bool
) -> Combination:
    chosen = [each[rank] for each, rank in zip(readings.values(), ranks, strict=True)]
    converted = ConvertedReply()
    root: dict[str | int, Json] = {}
    for name in readings:
        if name.endswith(EACH):
            _put(root, ("", *steps_of(name)[:-1]), [])
    for span in (span for _, spans in chosen for span in spans):
        path = tuple(span[0])
        _put(root, ("", *path), _converted(form, path, value_of(form, span), converted))
    draft = root.get("", {})
    reading = validation.validate_part(form, draft, form.source, is_part=is_part)
    reading.ambiguities += converted.ambiguities
    weight = math.prod(chance for chance, _ in chosen)
    if not reading.problems and not is_part:
        reading = validation.validate_whole(form, [reading], step)
        weight *= 1 if reading.ambiguities else _evidence(form, step, reading.value)
    return Combination(ranks, draft, reading, weight, {})


def _converted(form: Form[Json], path: Path, written: str, converted: ConvertedReply) -> Json:
    """Convert the value of a field that is not quoted, which validation would leave as text."""
    schema = schema_at(form.marked, path)
    if QUOTE in schema:
        return written
    kind = next(specs_of(schema)).type
    if kind == "text":
        choices = {str(each).casefold(): each for each in schema.get("enum", ())}
        return choices.get(written.casefold(), written)
    reading = shapes.convert(written, schema | {QUOTE: kind}, form.source)
    converted.ambiguities += [replace(each, path=path) for each in reading.ambiguities]
    return reading.value


def _evidence(form: Form[Json], step: Step, value: Json) -> float:
    broken = [check for check, _ in step.broken_checks(form.node.checks, value)]
    factor = _CHECK_FAILS ** sum(not sums.has_equation(each) for each in broken)
    for check in form.node.checks:
        read = (repair.value_at(value, path) for path in repair.fields_read(check))
        if check not in broken and sums.has_equation(check):
            is_telling = all(each and isinstance(each, int | float | list | dict) for each in read)
            factor *= _EQUATION_HOLDS if is_telling else 1
    return factor


def _lacks_a_field(reading: ConvertedReply) -> bool:
    return any(map(is_missing, reading.problems))


def is_missing(problem: Violation) -> bool:
    return problem.keyword == "required"


def _put(holder: Json, path: Path, value: Json) -> None:
    step: Json
    for step in path[:-1]:
        if isinstance(holder, list) and step == len(holder):
            holder.append({})
        holder = holder[step] if isinstance(holder, list) else holder.setdefault(step, {})
    if isinstance(holder, list):
        holder.append(value)
    else:
        holder[path[-1]] = value


def _chance(chances: list[list[float]], ranks: tuple[int, ...]) -> float:
    return math.prod(each[rank] for each, rank in zip(chances, ranks, strict=True))


def _likeliest_first(chances: list[list[float]]) -> Iterator[tuple[int, ...]]:
    """Yield the combinations of readings, each as their ranks."""
    first = (0,) * len(chances)
    waiting, seen = [(0.0, first)], {first}
    while waiting:
        _, ranks = heapq.heappop(waiting)
        yield ranks
        for at, rank in enumerate(ranks):
            after = (*ranks[:at], rank + 1, *ranks[at + 1 :])
            is_open = rank + 1 < len(chances[at]) and chances[at][rank + 1] >= _LEAST_CHANCE
            if is_open and after not in seen:
                seen.add(after)
                heapq.heappush(waiting, (-_chance(chances, after), after))
