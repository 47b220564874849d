"""The state of symbolic execution: for each node, when it starts, how it ends and what it holds.

With no `width` the runs include all real ones, and perhaps more, so what holds of them is proved.
With a `width`, lists and loops are that short and every run is real, so one that breaks a rule is a
counterexample.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from lattice.lir.expressions import terms
from lattice.lir.nodes import AgentRun, Ending, Graph, Guard, Human, Node, ToolCall
from lattice.lir.program import Program
from lattice.lir.schema import Schema
from lattice.verify.ancestry import Ancestry
from lattice.verify.evaluation import Evaluation
from lattice.verify.logic import FALSE, TRUE, Formula, Undecided, Variable, all_of, const
from lattice.verify.operators import same
from lattice.verify.prover import Prover
from lattice.verify.values import NULL, Entry, Memo, Value, constant, first_of, scalar

MAX_VISITS = 50_000


class Malformed(Exception):
    """The program breaks an invariant that the compiler ensures. The message says which."""


@dataclass(eq=False)
class SymbolicRuns:
    """What all the scopes of one symbolic execution share."""

    program: Program
    width: int | None = None
    prover: Prover = field(default_factory=Prover)
    _visits: int = 0
    _ancestries: dict[int, Ancestry] = field(default_factory=dict)
    context: Memo[Value] = field(default_factory=lambda: Memo(lambda _: scalar(Variable("string"))))

    def ancestry(self, graph: Graph) -> Ancestry:
        if id(graph) not in self._ancestries:
            self._ancestries[id(graph)] = Ancestry(graph)
        return self._ancestries[id(graph)]

    def count(self, graph: Graph) -> None:
        self._visits += len(graph.nodes)
        if self._visits > MAX_VISITS:
            raise Undecided(f"its bodies unfold to more than {MAX_VISITS:,} steps")


@dataclass(eq=False)
class Visit:
    """The symbolic execution of one node in one scope.

    A node whose failure no edge handles is `ok` whenever it `ran`. Only its descendants ask, and
    they start only if it `ended` in a way that lets the scope go on.
    """

    node: Node
    scope: "SymbolicScope"
    taken: dict[str, Formula]
    """When the edge from each source is taken."""
    ran: Formula
    """It starts, given that the scope runs and nothing before it has failed."""
    context: Formula
    """All that holds when it starts."""
    ended: Formula = FALSE
    """All that holds once it has ended or been skipped, and the scope goes on."""
    endings: dict[Ending, Formula] = field(default_factory=dict)
    value: Value = NULL
    facts: dict[str, Value] = field(default_factory=dict)
    """Its `candidate`, `confidence` and `error`."""
    args: Value = NULL
    """A call's arguments, or an LLM op's input."""
    answered: Formula | None = None
    """For a model, a tool or a person: they gave `value`, and did not fail."""
    confidence: Formula | None = None
    bodies: list["SymbolicScope"] = field(default_factory=list)
    repeats: int = 0
    """The most times that a body runs."""

    @property
    def path(self) -> str:
        return self.scope.prefix + self.node.id

    @property
    def sources(self) -> list["Visit"]:
        return [self.scope.visits[name] for name in self.scope.graph.incoming[self.node.id]]

    @property
    def tool_schema(self) -> Schema:
        node, tools = self.node, self.scope.runs.program.tools
        return tools[node.tool].arguments if isinstance(node, ToolCall) else {}

    @property
    def is_attempt(self) -> bool:
        """Say whether this is an agent's tool call, which a run may refuse instead of failing."""
        return isinstance(self.node, ToolCall) and self.scope.is_in_agent

    @property
    def approvers(self) -> list["Visit"]:
        """List the HUMAN nodes whose requests show this call."""
        return self.scope.approvers.get(self.node.id, [])

    @property
    def approves(self) -> Formula:
        present, answer = self.value.member("approved")
        return all_of((self.endings["ok"], present, same(answer, constant(True))))


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    """A proof obligation: in no run do `context` and `broken` both hold."""

    kind: Literal["policy", "unset", "arguments", "race", "shared_approval", "budget"]
    scope: "SymbolicScope"
    visit: Visit | None
    """None for the scope's output, or its budget."""
    context: Formula
    broken: Formula
    subject: Guard | terms.Slot | str | None = None
    plainly_broken: Formula | None = None
    """For arguments: broken in a way that is worth refusing the workflow for."""
    schema: Schema = field(default_factory=dict)
    """What the arguments should fit."""
    rivals: tuple[Visit, ...] = ()

    @property
    def path(self) -> str:
        return self.visit.path if self.visit else self.scope.prefix.removesuffix("/")

    @property
    def key(self) -> tuple[str, str, bool, object]:
        """Identify the claim across a body's items and rounds, and at every width."""
        return self.kind, self.path, self.visit is None, self.subject


@dataclass(eq=False)
class SymbolicScope:
    """One run of a graph: the workflow's, a MAP item's, a LOOP round's or a CALL's."""

    runs: SymbolicRuns
    graph: Graph
    bound: Value
    context: Formula = TRUE
    owner: Visit | None = None
    index: Formula | None = None
    claims: list[Claim] = field(default_factory=list)
    visits: dict[str, Visit] = field(default_factory=dict)
    output: Value = NULL
    success: Formula = FALSE

    @property
    def prefix(self) -> str:
        return f"{self.owner.path}/" if self.owner else ""

    @cached_property
    def is_in_agent(self) -> bool:
        owner = self.owner
        return owner is not None and (isinstance(owner.node, AgentRun) or owner.scope.is_in_agent)

    @cached_property
    def approvers(self) -> dict[str, list[Visit]]:
        """Map each node to the HUMAN visits that permit it. It is cached, so read it last."""
        found: dict[str, list[Visit]] = {}
        for visit in self.visits.values():
            for permit in visit.node.permits if isinstance(visit.node, Human) else ():
                found.setdefault(permit.node, []).append(visit)
        return found

    def evaluation(self, reader: Visit | None) -> Evaluation:
        """Start evaluating a node's expressions, or with no reader, the graph's output."""
        return Evaluation(lambda term: self._read(term, term.up, reader), self.runs.width)

    def claim_reads(self, reader: Visit | None, context: Formula, done: Evaluation) -> None:
        for cause, fault in done.faults.items():
            if isinstance(cause, terms.Slot):
                self.claims.append(Claim("unset", self, reader, context, fault, cause))

    def _read(self, term: terms.Read, up: int, reader: Visit | None) -> Entry:
        if up:
            if self.owner is None:
                raise Malformed("an expression reads from outside the workflow")
            return self.owner.scope._read(term, up - 1, self.owner)
        match term:
            case terms.Slot():
                return self._variable(term, reader)
            case terms.Bound():
                return Entry(TRUE, self.bound)
            case terms.Context(name="index"):
                return Entry(TRUE, NULL if self.index is None else scalar(self.index))
            case terms.Context():
                return Entry(TRUE, self.runs.context[term.name])
        visit = self._earlier(term.node, reader)
        if term.name != "outcome":
            return Entry(TRUE, visit.facts[term.name])
        endings = [*visit.endings.items(), ("skipped", TRUE)]
        return first_of([Entry(holds, scalar(const(name))) for name, holds in endings])

    def _variable(self, slot: terms.Slot, reader: Visit | None) -> Entry:
        written = []
        for name in slot.writers:
            writer = self._earlier(name, reader)
            is_sure = self.runs.prover.follows(reader.ran if reader else TRUE, writer.endings["ok"])
            written.append(Entry(TRUE if is_sure else writer.endings["ok"], writer.value))
            if is_sure:
                break
        return first_of(written)

    def _earlier(self, name: str, reader: Visit | None) -> Visit:
        visit, ancestry = self.visits.get(name), self.runs.ancestry(self.graph)
        is_seen = reader is None or reader is visit or ancestry.precedes(name, reader.node.id)
        if visit is None or not is_seen:
            raise Malformed(f"`{self.prefix}{name}` is read by a node that does not follow it")
        return visit
