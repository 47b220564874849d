"""Checks confidence against its threshold, and computes it where a model gives none."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from lattice.contracts.outcomes import Outcome, unsure_fields
from lattice.lir.nodes import AnyLlmNode, Choose, Classify, Write
from lattice.lir.values import Json, Path, canonical, preview


def threshold(node: AnyLlmNode, default: float) -> float:
    """Return the confidence below which an answer is unsure. `default` is the answerer's own.

    Prose has no single right answer, so the default does not apply to it.
    """
    if node.min_confidence is not None:
        return node.min_confidence
    return (
        0.0 if isinstance(node, Write) or (node.tuning and node.tuning.has_threshold) else default
    )


def too_unsure(node: AnyLlmNode, confidence: float | None, default: float) -> str | None:
    """Return a message if the confidence is below the threshold."""
    if confidence is None or confidence >= (least := threshold(node, default)):
        return None
    setting = "`min_confidence`" if node.min_confidence else "the default `min_confidence`"
    return f"confidence is {confidence:.3g}, and {setting} is {least:g}"


def shortfall(confidence: float | None, needed: float | None) -> dict[str, Json]:
    """Return the `details` of an outcome that is unsure for lack of confidence.

    `needed` is None where no confidence would have been enough.
    """
    return {"confidence": confidence, "needed": needed}


def by_field(outcome: Outcome, confidences: dict[str, float] | None) -> Outcome:
    """Add each field's confidence to an outcome, and say which fields make it unsure."""
    if not confidences or not isinstance(outcome.value, dict):
        return outcome
    message = outcome.message
    if outcome.ending == "unsure" and len(confidences) > 1:
        unsure = unsure_fields(confidences, is_unsure=True)
        values = (
            f"`{e}` {preview(outcome.value.get(e), 60)} ({confidences[e]:.2f})" for e in unsure
        )
        others = [f"`{e}` ({confidences[e]:.2f})" for e in confidences if e not in unsure]
        message = f"{message}; check {', '.join(values)}"
        message += f", not {', '.join(others)}" if others else ""
    return replace(outcome, message=message, field_confidences=confidences)


def weakest(confidences: list[float | None]) -> float | None:
    """Return the lowest of several replies' confidences, or None if any is unknown."""
    known = [each for each in confidences if each is not None]
    return min(known) if len(known) == len(confidences) else None


def agreement(node: AnyLlmNode, first: Json, second: Json) -> float:
    """Return the share of fields, labels or words on which two answers agree."""
    ours, theirs = _assertions(node, first), _assertions(node, second)
    either = ours.keys() | theirs.keys()
    shared = sum(ours.get(each) == theirs.get(each) for each in either)
    return shared / len(either) if either else 1.0


def _assertions(node: AnyLlmNode, answer: Json) -> dict[Hashable, Json]:
    if isinstance(node, Choose):
        return {(): canonical(answer)}
    leaves = dict(_leaves(answer, ()))
    if isinstance(node, Classify):
        return dict.fromkeys(leaves.values(), True)
    if isinstance(node, Write):
        return dict.fromkeys(" ".join(map(str, leaves.values())).casefold().split(), True)
    return dict(leaves.items())


def _leaves(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    """Yield the values that are not null: a field that both answers lack is no agreement."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, step))
    elif value is not None:
        yield path, value
