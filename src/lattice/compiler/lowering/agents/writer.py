"""Helpers that write the source of the built-in agents' workflows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.values import LITERAL
from lattice.lir import bounds
from lattice.lir.agents import Design
from lattice.lir.bounds import json_bytes
from lattice.lir.program import Signature
from lattice.lir.traits import TRAITS
from lattice.lir.values import Json

Shots: TypeAlias = tuple[tuple[str, Json], ...]

TASK = "string($in.task)"

_SENT_TWICE = ("from", "labels", "schema")
"""In words, and as the reply's schema."""
_SELECTIONS = ("LLM_CHOOSE", "LLM_CLASSIFY")
_SHOT_BYTES = 32
"""The chat template around an example, and the JSON around its answer."""


@dataclass(frozen=True)
class AgentSpec:
    """All that an agent's program is generated from, for one AGENT node."""

    name: str
    design: Design
    task: types.Type
    tools: Mapping[str, Signature]
    has_weak_model: bool
    """Whether its model is a small one on this machine, whose choices need extra checks."""

    @property
    def task_bytes(self) -> int:
        longest = types.longest(self.task) if types.kinds(self.task) == {"string"} else None
        return bounds.OPEN_INPUT_BYTES if longest is None else longest * bounds.CHARACTER_BYTES


def literal(value: Json) -> dict[str, Json]:
    return {LITERAL: value}


def quoted(text: str) -> str:
    """Write text as a string literal of an expression."""
    return json.dumps(text, ensure_ascii=False)


def if_else(condition: str, then: str, otherwise: str = '""') -> str:
    """Write a conditional expression."""
    return f"({then} if {condition} else {otherwise})"


def only_if(condition: str, item: str) -> str:
    """Write a list that holds the item if the condition is true, and is otherwise empty."""
    return if_else(condition, f"[{item}]", "[]")


@dataclass
class GraphWriter:
    """Writes the source of one graph. Its `limits` and `shots` are shared with nested graphs."""

    namespace: str = "$vars"
    limits: dict[str, Json] = field(default_factory=dict)
    """The AGENT node's `timeout` and `retry`, which hold for each call inside it."""
    shots: dict[str, Shots] = field(default_factory=dict)
    nodes: dict[str, dict[str, Json]] = field(default_factory=dict)
    edges: list[dict[str, Json]] = field(default_factory=list)

    def add(self, id: str, op: str, /, *, into: str | None = None, **keys: Json) -> str:
        """Add a node, and return its result's variable, which is named `into` or after the node."""
        out = f"{self.namespace}.{into or id}"
        limits = self.limits if TRAITS[op].retries else {}
        self.nodes[id] = {"op": op, **limits, **keys} | ({} if op == "SWITCH" else {"out": out})
        return out

    def ask(self, id: str, op: str, /, *, reads: int, shots: Shots = (), **keys: Json) -> str:
        """Add an LLM node whose input has at most `reads` bytes, which bounds the worst case."""
        offered = sum(json_bytes(keys.get(key)) for key in _SENT_TWICE)
        own = json_bytes(keys.get("instruction")) + 2 * offered
        shown = sum(json_bytes(list(shot)) + _SHOT_BYTES for shot in shots)
        # A repair's packet takes the place of examples, where there is no room for both.
        most = bounds.WORDING_BYTES + own + max(shown, bounds.PACKET_BYTES) + reads
        self.shots[id] = shots
        # An agent's program weighs confidence itself, where it matters.
        keys = (
            {"learned": False, "min_confidence": 0}
            | ({"repairs": 1} if op in _SELECTIONS else {})
            | keys
        )
        return self.add(id, op, max_input_tokens=most, **keys)

    def edge(self, source: str, target: str, **keys: Json) -> None:
        self.edges.append({"from": source, "to": target, **keys})

    def inner(self) -> "GraphWriter":
        return GraphWriter("$tmp", self.limits, self.shots)

    def graph(self, output: Json) -> dict[str, Json]:
        return {"nodes": self.nodes, "edges": self.edges, "output": output}
