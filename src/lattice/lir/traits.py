"""One table of each op's traits, for the code that treats ops alike by kind.

A new op needs a row here, a node class in `nodes`, and its keys in the compiler's `grammar`. What
is particular to it is dispatched exhaustively, so mypy names the places that still lack it.
"""

from typing import Literal, NamedTuple


class Traits(NamedTuple):
    """What is true of every node of one op."""

    summary_keys: tuple[str, ...]
    """The keys that say most about a node. An outline shows the first that is set."""
    answered_by: Literal["model", "callee", "person", "signal"] | None = None
    """Who gives its result, if the run does not compute it. A callee is a tool or an agent."""
    may_be_unsure: bool = False
    retries: bool = False
    """It takes `retry`, and its `timeout` holds for each attempt."""
    suspends: bool = False
    """It waits, with no process, for a valid result from outside, and fails only by its `timeout`.

    A dry run does not wait for it.
    """


def _llm(*summary_keys: str) -> Traits:
    return Traits(summary_keys, "model", may_be_unsure=True, retries=True)


TRAITS: dict[str, Traits] = {
    "TOOL_CALL": Traits(("tool",), "callee", retries=True),
    "AGENT": Traits(("agent", "agents", "task"), "callee", may_be_unsure=True, retries=True),
    "AGENT_RUN": Traits((), "callee", may_be_unsure=True),  # What a built-in AGENT is lowered to.
    "HUMAN": Traits(("corrects", "ask"), "person", suspends=True),
    "WAIT": Traits(("event", "for", "until", "duration", "time"), "signal", suspends=True),
    "PACK": Traits(("value",)),
    "MERGE": Traits(("values",)),
    "SWITCH": Traits(("value",)),
    "FAIL": Traits(("message",)),
    "MAP": Traits(("over",), may_be_unsure=True),
    "LOOP": Traits(("until",), may_be_unsure=True),
    "CALL": Traits(("workflow",), may_be_unsure=True),
    "LLM_CLASSIFY": _llm("labels"),
    "LLM_EXTRACT": _llm("schema", "result"),
    "LLM_CHOOSE": _llm("from", "options"),
    "LLM_WRITE": _llm("instruction"),
}
