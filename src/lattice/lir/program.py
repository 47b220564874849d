"""A linked program: everything that a run needs, apart from the models and tools themselves."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from lattice.lir.base import Frozen, optional
from lattice.lir.expressions import Expression
from lattice.lir.nodes import Budget, Call, Calling, Graph, ModelClass, ToolCall
from lattice.lir.ordered import OrderedSchema
from lattice.lir.people import People
from lattice.lir.python_rules import PYTHON_TYPE
from lattice.lir.schema import Validator
from lattice.lir.values import Json, digest

LIR_VERSION = 1

EffectKind: TypeAlias = Literal["read", "idempotent", "once"]


class Signature(Frozen):
    """A tool or an agent, as plain data. An agent's one argument is `task`."""

    arguments: OrderedSchema = Field(default_factory=dict)
    result: OrderedSchema = Field(default_factory=dict)
    effect: EffectKind = "once"
    description: str = ""
    capabilities: tuple[str, ...] = ()
    max_nanos: int = 0
    """The most that one call may cost."""
    facts: SkipJsonSchema[bool] = Field(default=False, exclude=True)
    """The result is never `generated()`, whatever the tool was given. Guards hold the outcome of
    this, so it is not stored."""
    has_python_rules: SkipJsonSchema[bool] = Field(default=False, exclude=True)
    """The arguments have rules that their schema does not state, such as a Pydantic validator."""

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.arguments)


class Policy(Frozen):
    """A policy as it was written. Linking turns it into a guard on each node that it binds."""

    name: str
    require: str
    tool: str | None = None
    at: str | None = None


@dataclass(frozen=True)
class Price:
    """The model that a class is bound to, and what its tokens cost."""

    model: str
    usd_per_mtok: tuple[float, float] | None
    """Input and output. None is unknown, which is not free."""
    call_tokens: int | None = None
    """A limit that the model itself puts on each call."""


@dataclass(frozen=True)
class Catalogue:
    """What a configuration offers to linking and to the verifier."""

    tools: Mapping[str, Signature] = field(default_factory=dict)
    agents: dict[str, Signature] = field(default_factory=dict)
    prices: dict[ModelClass, Price] = field(default_factory=dict)
    policies: tuple[Policy, ...] = ()
    servers: frozenset[str] = frozenset()
    """MCP servers, whose tools are known only once looked up."""
    embedder: str = ""
    heads_version: str = ""
    """Changes whenever a head would answer differently. Tuning is stale after either changes."""
    people: People = field(default_factory=People)

    def gives_facts(self, tool: str) -> bool:
        """Tell whether a tool's result is never `generated()`."""
        return tool in self.tools and self.tools[tool].facts


@dataclass(frozen=True, slots=True)
class Example:
    """One labelled input of an LLM node."""

    input: Json
    expected: Json
    by_model: bool = False


class Program(Frozen):
    """A compiled workflow, as it is verified, hashed, stored and run."""

    lir: Literal[1] = 1
    name: str
    description: str = ""
    input: OrderedSchema
    key: Expression | None = None
    budget: Budget | None = None
    graph: Graph
    tools: dict[str, Signature] = Field(default_factory=dict)
    agents: dict[str, Signature] = Field(default_factory=dict)
    examples: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By their hash. Each is the JSON text of an `Example`'s fields, which keeps its key order."""
    unlabelled: dict[str, tuple[str, ...]] = optional({})
    """The texts that a classifier learns from without answers, by their hash."""

    @cached_property
    def hash(self) -> str:
        return digest(self._document())

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.input)

    @cached_property
    def parsed_examples(self) -> dict[str, tuple[Example, ...]]:
        return {
            key: tuple(Example(*json.loads(line)) for line in lines)
            for key, lines in self.examples.items()
        }

    @cached_property
    def callee_budgets(self) -> dict[str, Budget]:
        """Return the budget of each callee that has one, by the path of its CALL."""
        calls = ((path, node) for path, node in self.graph.walk() if isinstance(node, Call))
        return {path: node.budget for path, node in calls if node.budget}

    @cached_property
    def python_types(self) -> set[str]:
        """Return the names of the Python types that a process needs in order to run this."""
        nodes = [node for _, node in self.graph.walk()]
        inputs = [self.input, *(node.input_schema for node in nodes if isinstance(node, Call))]
        names = [*(node.python_type for node in nodes), *(each.get(PYTHON_TYPE) for each in inputs)]
        return set(filter(None, names))

    def signature_of(self, node: Calling) -> Signature:
        return self.tools[node.tool] if isinstance(node, ToolCall) else self.agents[node.agent]

    def to_json(self) -> dict[str, Json]:
        return self._document() | {"hash": self.hash}

    def _document(self) -> dict[str, Json]:
        return self.model_dump(mode="json")
