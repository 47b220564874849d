"""The ladder's rules: what an LLM op does next when an attempt gives no answer to accept.

The interpreter follows this table, and the worst case is counted from the same allowances.
"""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from lattice.lir.nodes import AnyLlmNode, Cause, ModelClass

DEFAULT_MIN_CONFIDENCE = 0.8
"""The threshold for heads and embedded models, whose confidence costs no extra call."""

Move: TypeAlias = Literal["retry", "tighten", "halve", "repair", "escalate"]

MOVES: dict[Cause, tuple[Move, ...]] = {
    "unavailable": ("retry", "escalate"),
    "invalid": ("repair", "escalate"),
    "truncated": ("halve", "escalate", "repair"),
    "too_long": ("tighten", "halve", "escalate"),
    "refused": ("escalate",),
    "unsure": ("escalate",),
}
"""The first move that is still open is made. With none open, the node ends with that cause.

retry     Pause, and send the same request. Spends a retry.
tighten   Send a repair again, no larger than a request that the model took. Spends a retry.
halve     Cut this part of a `split` text in two.
repair    Ask for the broken fields alone. Spends a repair.
escalate  Start afresh on a model that has not had its turn.
"""


def escalations(node: AnyLlmNode, cause: Cause) -> Iterator[ModelClass]:
    """Yield the model classes that the node escalates to after this cause, in order."""
    return (rule.to for rule in node.escalate if cause in rule.after)


def reachable_models(node: AnyLlmNode) -> tuple[ModelClass, ...]:
    """Return the model classes that the node can reach. Each has one turn at most."""
    return tuple(dict.fromkeys((node.model, *(rule.to for rule in node.escalate))))


def needs_confidence(node: AnyLlmNode) -> bool:
    is_tuned_on_it = node.tuning is not None and node.tuning.needs_confidence
    return bool(node.min_confidence) or node.confidence_is_read or is_tuned_on_it


def calls_per_part(node: AnyLlmNode) -> int:
    """Return the most calls in one model's turn: attempts, repairs and a second opinion."""
    return node.retry.attempts + node.repairs + needs_confidence(node)
