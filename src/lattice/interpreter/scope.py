"""One run of one graph: its write-once slots, and which nodes its edges have made ready."""

from collections import deque
from copy import copy
from dataclasses import dataclass

from lattice.contracts.outcomes import Outcome
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.evaluator import Unset
from lattice.lir.expressions.functions import EvaluationError, truth
from lattice.lir.nodes import Edge, Graph, Node
from lattice.lir.values import Json

SKIPPED = Outcome("skipped")
UNKNOWN = Outcome("ok", code="unknown")
"""How a step ends that a dry run leaves out, or whose call was made by a run since pruned."""
LEFT_OUT = Outcome("ok", code="unknown", message="it was left out, as it depends on a repeat")
"""How a step ends that needs an unknown result in a real run. All that follows is left out too."""


def is_unknown(outcome: Outcome) -> bool:
    return outcome.code == UNKNOWN.code and outcome.ending == "ok"


class NotKnown(Exception):
    """An expression read a result that is unknown."""


@dataclass(frozen=True, slots=True)
class RunFacts:
    """The values of `$ctx` that are the same throughout a run."""

    run_id: str
    started_at: str


class Scope:
    """The state of one execution of a graph. Expressions read from it."""

    def __init__(
        self, graph: Graph, bound: Json, facts: RunFacts, outer: "Scope | None", index: int | None
    ) -> None:
        self.graph = graph
        self.facts = facts
        self.outcomes: dict[str, Outcome] = {}
        self.ready = deque(graph.roots)
        self.tentative: set[str] = set()
        """The nodes whose running depends on a result that is not known."""
        self._bound = bound
        self._outer = outer
        self._index = index
        self._settled: dict[str, int] = {}
        self._taken: dict[str, int] = {}

    def read(self, term: terms.Read) -> Json:
        scope, up = self, term.up
        while up:
            assert scope._outer is not None
            scope, up = scope._outer, up - 1
        if isinstance(term, terms.Slot):
            for writer in term.writers:
                if (outcome := scope._outcome(writer)).ending == "ok":
                    return outcome.value
            raise Unset(f"{term.name} is not set")
        if isinstance(term, terms.Bound):
            return scope._bound
        if isinstance(term, terms.Context):
            return scope._index if term.name == "index" else getattr(self.facts, term.name)
        outcome = scope._outcome(term.node)
        return {
            "outcome": outcome.ending,
            "confidence": outcome.confidence,
            "candidate": outcome.value,
            "error": outcome.message,
            "code": outcome.code,
        }[term.name]

    def evaluate(self, expression: Expression, names: dict[str, Json] | None = None) -> Json:
        try:
            return expression.evaluate(self, names or {})
        except EvaluationError as error:
            raise type(error)(f"`{expression.text}`: {error.message}") from None

    def handles(self, node: Node, outcome: Outcome) -> bool:
        """Say whether the scope goes on after this ending."""
        return outcome.ending == "ok" or any(
            outcome.ending in edge.outcomes for edge in self.graph.edges_from(node.id)
        )

    def settle(self, node: Node, outcome: Outcome) -> list[Node]:
        """Record how a node ended, follow its edges, and return the nodes that this skips."""
        skipped = []
        self.outcomes[node.id] = outcome
        ended = [node.id]
        if outcome.code and outcome == LEFT_OUT:
            self.tentative.add(node.id)
        while ended:
            for name, edges in self.graph.outgoing[ended.pop()].items():
                taken = self._taken[name] = self._taken.get(name, 0) + any(map(self._takes, edges))
                settled = self._settled[name] = self._settled.get(name, 0) + 1
                if settled < len(self.graph.incoming[name]):
                    continue
                target = self.graph.by_id[name]
                if taken == settled or (taken and target.join == "any"):
                    self.ready.append(target)
                else:
                    self.outcomes[name] = SKIPPED
                    skipped.append(target)
                    ended.append(name)
        return skipped

    def copy(self) -> "Scope":
        """Return a scope in the same state, with no node ready, to try an outcome on."""
        other = copy(self)
        other.outcomes, other.ready = dict(self.outcomes), deque()
        other.tentative = set(self.tentative)
        other._settled, other._taken = dict(self._settled), dict(self._taken)
        return other

    def _outcome(self, name: str) -> Outcome:
        if (outcome := self.outcomes.get(name, SKIPPED)).code and is_unknown(outcome):
            raise NotKnown(name)
        return outcome

    def _takes(self, edge: Edge) -> bool:
        if self.outcomes[edge.source].ending not in edge.outcomes:
            return False
        try:
            if edge.when is not None and not truth(self.evaluate(edge.when)):
                return False
        except NotKnown:
            self.tentative.add(edge.target)
        if edge.source in self.tentative:
            self.tentative.add(edge.target)
        return True
