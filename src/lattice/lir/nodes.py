"""Graphs and their nodes, as the interpreter and the verifier see them: no default is left open.

Durations are seconds, and money is billionths of a dollar.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from lattice.lir.base import Frozen, Located, optional
from lattice.lir.expressions import Expression
from lattice.lir.ordered import OrderedSchema
from lattice.lir.schema import Validator
from lattice.lir.tuning import Tuning

Ending: TypeAlias = Literal["ok", "unsure", "failed"]
ModelClass: TypeAlias = Literal["SMALL_EXEC", "MEDIUM_PLAN", "LARGE_JUDGE"]
Cause: TypeAlias = Literal["invalid", "unsure", "refused", "truncated", "too_long", "unavailable"]

NODE_ID = r"^[^\W\d][\w-]*$"


class Retry(Frozen):
    """How often a failed call is attempted, and how long the pauses are."""

    attempts: int = Field(default=3, ge=1)
    backoff: float = Field(default=0.5, ge=0)
    """The first pause. It doubles each time, and the driver adds jitter."""


class Budget(Located):
    """The limits on what a workflow may spend."""

    nanos: int | None = None
    tokens: int | None = None
    warn_at: float | None = None
    prove: bool = True


class Guard(Located):
    """A policy at one node, tested before the node does anything. It may read `$args`."""

    policy: str
    require: Expression
    code: Literal["policy", "needs_approval"] = optional("policy")
    """What the node fails with. In an agent, the second says that a person could allow the call."""


class Permit(Frozen):
    """A call that an approval permits, which its request shows."""

    node: str
    tool: str
    args: Expression


class Escalation(Frozen):
    """A rule that passes a node to another model after one of these causes."""

    to: ModelClass
    after: tuple[Cause, ...]


class Label(Frozen):
    """One label of an LLM_CLASSIFY node."""

    name: str
    description: str = ""


class BaseNode(Located):
    """The fields that every node has. `traits` tabulates what is true of each op."""

    id: str = Field(pattern=NODE_ID)
    out: str | None = None
    """The variable that names this node's result, such as `$vars.claim`."""
    join: Literal["all", "any"] = "all"
    result: OrderedSchema = Field(default_factory=dict)
    """What the node holds when it ends ok. Results that come from outside are validated by it."""
    checks: tuple[Expression, ...] = ()
    """Conditions on `$out`, which hold when the node ends ok."""
    guards: tuple[Guard, ...] = ()
    python_type: str | None = optional(None)
    """The name of a Python type with rules beyond `result`, which the result must pass too."""

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.result)


class EffectNode(BaseNode):
    """A node that calls a tool, an agent or a model, and may retry."""

    timeout: float | None = None
    """For each attempt."""
    retry: Retry = Retry()


class ToolCall(EffectNode):
    """Calls a tool."""

    op: Literal["TOOL_CALL"] = "TOOL_CALL"
    tool: str
    args: Expression
    """An object. Null is dropped for an optional argument that does not admit it."""
    key: Expression | None = None

    @property
    def callee(self) -> str:
        return self.tool


class AgentCall(EffectNode):
    """Calls an agent that is written in Python."""

    op: Literal["AGENT"] = "AGENT"
    agent: str
    task: Expression
    needs: tuple[str, ...] = ()

    @property
    def callee(self) -> str:
        return self.agent


class Human(BaseNode):
    """Asks a person, and suspends until the answer comes. `result` is the answer's schema."""

    op: Literal["HUMAN"] = "HUMAN"
    ask: Expression
    corrects: str | None = None
    """An ancestor in this graph, whose input, candidate and reason the request shows."""
    timeout: float | None = None
    permits: tuple[Permit, ...] = ()
    assignee: Expression | None = optional(None)
    """The name of the person or group that alone may answer."""
    among: str | None = optional(None)
    """A group that whoever answers must belong to, whatever `assignee` gives."""
    approvals: int = optional(1)
    """How many different people must say yes."""
    remind: float | None = optional(None)
    counted_as: dict[str, tuple[str, ...]] = optional({})
    """For each group in an `approved(by=…)`: the values of `assignee` or `among` that linking took
    to be within it. A question asked with one of them is held to that group."""

    def groups_counted(self, assignee: str) -> list[str]:
        """List the groups for which policies count the approval, if it has this assignee."""
        return [
            g for g, names in self.counted_as.items() if assignee in names or self.among in names
        ]


class Wait(BaseNode):
    """Suspends for a `duration`, until a `time`, or until an `event` comes with this `key`.

    An event's data is the result, and `result` is its schema. A timer's result is null.
    """

    op: Literal["WAIT"] = "WAIT"
    duration: Expression | None = None
    time: Expression | None = None
    timezone: str | None = None
    event: str | None = None
    key: Expression | None = None
    timeout: float | None = None


class Pack(BaseNode):
    """Holds a value. `pick` keeps paths such as `lines[*].amount`, and the limits trim the rest."""

    op: Literal["PACK"] = "PACK"
    value: Expression
    pick: tuple[str, ...] | None = None
    max_items: int | None = None
    max_chars: int | None = None
    max_tokens: int | None = None


class Merge(BaseNode):
    """Combines the values that are set and not null. With none, it gives `{}`, `[]` or null."""

    op: Literal["MERGE"] = "MERGE"
    values: tuple[Expression, ...]
    strategy: Literal["deep", "shallow", "concat", "first"] = "deep"


class Switch(BaseNode):
    """Holds its value. Each `case` becomes an edge condition on this node's slot."""

    op: Literal["SWITCH"] = "SWITCH"
    value: Expression


class Fail(BaseNode):
    """Rejects the run's input, with a message."""

    op: Literal["FAIL"] = "FAIL"
    message: Expression


class Map(BaseNode):
    """Runs its body on each item. A failed item is left out with `skip`, and null with `keep`."""

    op: Literal["MAP"] = "MAP"
    over: Expression
    item: OrderedSchema = Field(default_factory=dict)
    max_items: int = Field(ge=0)
    concurrency: int = Field(default=8, ge=1)
    on_error: Literal["fail", "skip", "keep"] = "fail"
    body: "Graph"


class Loop(BaseNode):
    """Repeats its body.

    `until` is in the LOOP's own scope, and reads a round's output as `$out`.
    """

    op: Literal["LOOP"] = "LOOP"
    start: Expression
    carried: OrderedSchema = Field(default_factory=dict)
    """What a round is given: `start`, or the output of the round before."""
    until: Expression
    max_rounds: int = Field(ge=1)
    body: "Graph"


class Call(BaseNode):
    """Runs another workflow, linked in as `body` so that policies and budgets see inside it."""

    op: Literal["CALL"] = "CALL"
    workflow: str
    input: Expression
    input_schema: OrderedSchema
    budget: Budget | None = None
    body: "Graph"

    @property
    def callee(self) -> str:
        return self.workflow

    @cached_property
    def input_validator(self) -> Validator:
        return Validator(self.input_schema)


WHY_UNSURE = "doubt"
"""The key, fixed by stored programs, under which an agent says why it is unsure, or gives null."""


class AgentRun(Call):
    """A built-in agent's program, or one that branches to each of the `agents` to route among.

    `input` is the task. The body is given `{task, agent}`, and gives `{output, score}`
    with the key `WHY_UNSURE`.
    """

    op: Literal["AGENT_RUN"] = "AGENT_RUN"  # type: ignore[assignment]
    agents: tuple[str, ...] = Field(min_length=1)


class LlmNode(EffectNode):
    """The base of the LLM ops. `result` is the answer's schema.

    Token limits that are None derive from the schemas.
    """

    input: Expression
    input_schema: OrderedSchema = Field(default_factory=dict)
    instruction: Expression | None = None
    model: ModelClass = "SMALL_EXEC"
    repairs: int = Field(default=2, ge=0)
    max_input_tokens: int | None = None
    max_output_tokens: int | None = None
    examples: str | None = None
    """A key of `Program.examples`."""
    min_confidence: float | None = None
    escalate: tuple[Escalation, ...] = ()
    confidence_is_read: bool = False
    """Whether any expression reads it. Some models need a second call to give one."""
    examples_file: str | None = optional(None)
    """As the workflow names it, even where it is empty. Answers worth learning are then noted."""
    learned: bool | None = optional(None)
    """Whether the learned tier is asked. None leaves that to the examples and the model."""
    tuning: Tuning | None = optional(None)


class Classify(LlmNode):
    """Gives its input one label, or several."""

    op: Literal["LLM_CLASSIFY"] = "LLM_CLASSIFY"
    labels: tuple[Label, ...]
    multiple: bool = False
    otherwise: str | None = optional(None)
    """The label which means that no other fits."""
    unlabelled: str | None = optional(None)
    """A key of `Program.unlabelled`."""
    unlabelled_file: str | None = optional(None)
    """As the workflow names it."""


class Extract(LlmNode):
    """Fills a schema's fields from its input."""

    op: Literal["LLM_EXTRACT"] = "LLM_EXTRACT"
    quote: tuple[str, ...] = ()
    locale: str | None = None
    split: bool = False


class Choose(LlmNode):
    """Picks one item from a list of options."""

    op: Literal["LLM_CHOOSE"] = "LLM_CHOOSE"
    options: Expression
    options_schema: OrderedSchema = Field(default_factory=dict)
    id_field: str = "id"
    allow_none: bool = False


class Write(LlmNode):
    """Writes text, or a value of a schema, within a limit on length."""

    op: Literal["LLM_WRITE"] = "LLM_WRITE"
    max_words: int | None = None
    max_chars: int | None = None


Calling: TypeAlias = ToolCall | AgentCall
AnyLlmNode: TypeAlias = Classify | Extract | Choose | Write
Nesting: TypeAlias = Map | Loop | Call | AgentRun
Leaf: TypeAlias = Calling | Human | Wait | Pack | Merge | Switch | Fail | AnyLlmNode
"""A node with no body."""
Node: TypeAlias = Annotated[Leaf | Nesting, Field(discriminator="op")]


class Edge(Located):
    """Taken if its source ended with one of `outcomes` and `when` holds.

    Edges between one pair of nodes count as one, taken if any is. `when` is evaluated as the
    source ends; if it has no value, the scope fails.
    """

    source: str
    target: str
    outcomes: tuple[Ending, ...] = ("ok",)
    when: Expression | None = None


class Graph(Frozen):
    """The nodes and edges of a workflow or a body, with its output."""

    nodes: tuple[Node, ...]
    """Every node comes after its ancestors."""
    edges: tuple[Edge, ...] = ()
    output: Expression
    output_schema: OrderedSchema = Field(default_factory=dict)
    concurrency: int | None = Field(default=None, ge=1)
    """How many of this graph's nodes may be working at once."""

    @cached_property
    def by_id(self) -> dict[str, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def roots(self) -> tuple[Node, ...]:
        """Return the nodes that have no incoming edge."""
        return tuple(node for node in self.nodes if not self.incoming[node.id])

    @cached_property
    def outgoing(self) -> dict[str, dict[str, list[Edge]]]:
        """Return each node's outgoing edges, by target."""
        edges: dict[str, dict[str, list[Edge]]] = {node.id: {} for node in self.nodes}
        for edge in self.edges:
            edges[edge.source].setdefault(edge.target, []).append(edge)
        return edges

    @cached_property
    def incoming(self) -> dict[str, dict[str, list[Edge]]]:
        """Return each node's incoming edges, by source."""
        edges: dict[str, dict[str, list[Edge]]] = {node.id: {} for node in self.nodes}
        for edge in self.edges:
            edges[edge.target].setdefault(edge.source, []).append(edge)
        return edges

    def edges_from(self, name: str) -> list[Edge]:
        return [edge for twins in self.outgoing[name].values() for edge in twins]

    def edges_into(self, name: str) -> list[Edge]:
        return [edge for twins in self.incoming[name].values() for edge in twins]

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Node]]:
        """Yield every node, including those in bodies, with its path, such as `lines/check`."""
        for node in self.nodes:
            yield prefix + node.id, node
            if isinstance(node, Nesting):
                yield from node.body.walk(f"{prefix}{node.id}/")
