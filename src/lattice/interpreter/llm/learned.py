"""Asks a node's head, and validates its guess like any other answer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from lattice.contracts.effects import AskHead
from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.interpreter.llm import readings, validation
from lattice.interpreter.llm.confidence import threshold
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.shapes import ConvertedReply
from lattice.interpreter.llm.training_data import asks_head, untagged_fields
from lattice.interpreter.step import Step, Work
from lattice.lir.nodes import AnyLlmNode, Choose, Classify
from lattice.lir.values import Json, Path, as_text
from lattice.text import spans

RUNG = "learned"
_ANSWER_FROM = 0.7
"""A journaled guess that states no threshold went to a better model below this."""
SHORTLIST = 10
_MOST_LEFT_OUT = 0.05
"""Untuned, all is offered where the answer is likelier than this to be off the list."""


@dataclass(frozen=True, slots=True)
class HeadAnswer:
    """A head's guess after validation."""

    guess: Guess
    draft: Json
    reading: ConvertedReply
    gaps: tuple[Path, ...]
    """The fields that are missing or not valid. The empty path is the whole answer."""
    is_confident: bool
    shortlist: tuple[str, ...]
    """The labels or ids to offer a model. Empty offers all."""


def ask_head(form: Form[Json], step: Step, training_set: TrainingSet) -> Work[HeadAnswer | None]:
    """Return the head's validated answer, or None if the run has no heads."""
    node = form.node
    guess: Guess | None = yield AskHead(node.model, training_set, _query(form))
    if guess is None:
        return None
    if guess.readings is not None:
        return from_readings(form, step, guess) if guess.readings else None
    guess = weighed(node, guess)
    draft, untagged = guess.answer, [(name,) for name in untagged_fields(node, training_set)]
    if training_set.kind == "spans":
        draft = spans.drafted(guess.answer, training_set.fields, form.source.text)
    reading = validation.validate_part(form, draft, form.source, is_part=bool(untagged))
    if not reading.problems and not untagged:
        reading = validation.validate_whole(form, [reading], step)
        yield from validation.apply_python_rules(form, reading, step)
    broken = [
        each.path[:1] if form.has_fields and not form.key else () for each in reading.problems
    ]
    gaps = tuple(dict.fromkeys([*untagged, *broken]))
    is_confident = guess.confidence >= answer_from(node, guess)
    return HeadAnswer(guess, draft, reading, gaps, is_confident, shortlist(node, guess))


def from_readings(form: Form[Json], step: Step, guess: Guess) -> HeadAnswer:
    """Choose among the field ranker's readings. What it read is not for a model to mend."""
    assert guess.readings
    read = {spans.top_field(name) for name in guess.readings}
    gaps = tuple((name,) for name in form.marked.get("properties", ()) if name not in read)
    choice = readings.choose(form, step, guess.readings, is_part=bool(gaps))
    guess = replace(guess, confidence=choice.confidence, field_confidences=choice.confidences)
    is_confident = not choice.reading.problems and guess.confidence >= answer_from(form.node, guess)
    return HeadAnswer(guess, choice.draft, choice.reading, gaps, is_confident, ())


def answer_from(node: AnyLlmNode, guess: Guess) -> float:
    """Return the confidence from which the head's answer stands."""
    if node.tuning is not None:
        return max(node.tuning.answer_from, node.min_confidence or 0)
    if is_ranked_unasked(node):  # Taking every answer is no reason to pass over the model.
        return max(node.min_confidence or 0, guess.min_confidence)
    return threshold(node, guess.min_confidence or _ANSWER_FROM)


def is_ranked_unasked(node: AnyLlmNode) -> bool:
    """Tell whether this is a choice whose head is asked only if its list is too long."""
    return isinstance(node, Choose) and not asks_head(node)


def weighed(node: AnyLlmNode, guess: Guess) -> Guess:
    """Scale the odds that no label fits by the weight that tuning chose."""
    weight = node.tuning.otherwise_weight if node.tuning else 1
    if weight == 1 or not isinstance(node, Classify) or node.multiple:
        return guess
    odds = dict(guess.ranked)
    if (none := odds.get(node.otherwise)) is None:
        return guess
    odds[node.otherwise] = none * weight
    total = 1 + none * (weight - 1)
    ranked = sorted(([name, each / total] for name, each in odds.items()), key=lambda e: -e[1])
    answer, confidence = ranked[0]
    if answer == guess.answer != node.otherwise:
        confidence = min(1.0, guess.confidence / total)
    return replace(guess, answer=answer, confidence=round(confidence, 6), ranked=ranked)


def shortlist(node: AnyLlmNode, guess: Guess) -> tuple[str, ...]:
    """List the likeliest answers, and the `otherwise` label. Empty means all of them."""
    if not (size := node.tuning.shortlist if node.tuning else SHORTLIST):
        return ()
    if not node.tuning and _chance_left_out(node, guess) > _MOST_LEFT_OUT:
        return ()
    names = [name for name, _ in guess.ranked if name is not None][:size]
    if names and isinstance(node, Classify):
        names += guess.answer if node.multiple else []
        names += [node.otherwise] if node.otherwise else []
    return tuple(dict.fromkeys(names))


def _chance_left_out(node: AnyLlmNode, guess: Guess) -> float:
    chances: list[float] = [chance for _, chance in guess.ranked]
    if isinstance(node, Classify) and node.multiple:  # Each label has a chance of its own.
        return min(chances[:SHORTLIST], default=1.0) * (len(node.labels) - len(chances))
    if isinstance(node, Choose):  # A long list's guess ranks more than a model is offered.
        beyond = [chance for name, chance in guess.ranked if name is not None][SHORTLIST:]
        return 1 - sum(chances) + sum(beyond)
    return 1 - sum(chances)


def as_example(form: Form[Json], value: Json) -> Json:
    """Convert a result to the form in which an examples file holds it."""
    return value[form.node.id_field] if isinstance(form.node, Choose) and value else value


def _query(form: Form[Json]) -> Query:
    if not isinstance(node := form.node, Choose):
        return Query(form.source.text)
    return choice_query(node, form.source.text, form.options)


def choice_query(node: Choose, text: str, items: Mapping[str, Json]) -> Query:
    """Build the query for a choice among these items, which are given by id."""
    options = tuple((key, _words_of(item)) for key, item in items.items())
    return Query(text, options, node.allow_none, tuple(items.values()))


def _words_of(value: Json) -> str:
    """Return an item's content, without the punctuation and keys that all the items share."""
    if isinstance(value, dict) and value.get("type") == "object" and "properties" in value:
        return ", ".join(value["properties"])  # A tool's schema, in brief.
    if isinstance(value, dict | list):
        parts = map(_words_of, value.values() if isinstance(value, dict) else value)
        return ". ".join(filter(None, parts))
    return "" if value is None else as_text(value)
