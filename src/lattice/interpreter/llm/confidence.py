"""Confidence: its threshold, and its value where one model call does not give it."""

from collections.abc import Hashable, Iterator

from lattice.lir.nodes import AnyLlmNode, Choose, Classify, Write
from lattice.lir.values import Json, Path, canonical


def too_unsure(node: AnyLlmNode, confidence: float | None) -> str | None:
    if node.min_confidence and confidence is not None and confidence < node.min_confidence:
        return f"confidence is {confidence:.3g}, and `min_confidence` is {node.min_confidence:g}"
    return None


def weakest(confidences: list[float | None]) -> float | None:
    """Of an answer that was put together from several replies."""
    known = [each for each in confidences if each is not None]
    return min(known) if len(known) == len(confidences) else None


def agreement(node: AnyLlmNode, first: Json, second: Json) -> float:
    """Of all that two answers to one question say, the share that both say."""
    ours, theirs = _claims(node, first), _claims(node, second)
    either = ours.keys() | theirs.keys()
    shared = sum(ours.get(each) == theirs.get(each) for each in either)
    return shared / len(either) if either else 1.0


def _claims(node: AnyLlmNode, answer: Json) -> dict[Hashable, Json]:
    if isinstance(node, Choose):
        return {(): canonical(answer)}
    leaves = dict(_leaves(answer, ()))
    if isinstance(node, Classify):
        return dict.fromkeys(leaves.values(), True)
    if isinstance(node, Write):
        return dict.fromkeys(" ".join(map(str, leaves.values())).casefold().split(), True)
    return dict(leaves.items())


def _leaves(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    """Absence is left out: two answers that both lack a field are no evidence for the rest."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, step))
    elif value is not None:
        yield path, value
