"""The rules for when a head's answer stands or goes on to a model (docs/learned-tier.md)."""

from typing import Literal, NamedTuple, TypeAlias

from lattice.interpreter.llm.learned import HeadAnswer, is_ranked_unasked
from lattice.lir.nodes import AnyLlmNode

Case: TypeAlias = Literal[
    "no_head",
    "confident",
    "unsure",
    "unsure_of_long_list",
    "incomplete",
    "incomplete_unsure",
    "incomplete_unsure_tuned",
]
"""What the head gave. An incomplete answer is not valid, or lacks fields that are not quoted."""

Answerer: TypeAlias = Literal["head", "better_model", "first_model"]
"""
head          The head's answer stands.
better_model  The node's model, or else an `unsure` escalation, that may overrule the head. There
              may be none.
first_model   The first of the node's models that tuning has not ruled out.
"""


class Rule(NamedTuple):
    """Who answers in one case, and whether the head's fields are kept."""

    answerers: tuple[Answerer, ...]
    """The first of these that is available answers."""
    keeps_fields: Literal["always", "for_weak_model", "never"]
    """When the first model is asked for the open fields alone, and the head's others are kept."""


RULES: dict[Case, Rule] = {
    "no_head": Rule(("first_model",), "never"),
    "confident": Rule(("head",), "never"),
    "unsure": Rule(("better_model", "head"), "never"),
    "unsure_of_long_list": Rule(("better_model", "first_model"), "never"),
    "incomplete": Rule(("first_model",), "always"),
    "incomplete_unsure": Rule(("better_model", "first_model"), "for_weak_model"),
    "incomplete_unsure_tuned": Rule(("first_model",), "never"),
}


def rule_for(node: AnyLlmNode, answer: HeadAnswer | None) -> Rule:
    """Look up the rule for what the node's head gave."""
    if answer is None:
        return RULES["no_head"]
    if not answer.is_confident and is_ranked_unasked(node):
        return RULES["unsure_of_long_list"]
    if not answer.gaps:
        return RULES["confident" if answer.is_confident else "unsure"]
    if answer.is_confident:
        return RULES["incomplete"]
    return RULES["incomplete_unsure_tuned" if node.tuning else "incomplete_unsure"]
