"""Rebuilds the inputs and outputs of a finished run's steps from their outcomes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event, StepEnded
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.interpreter.scope import UNKNOWN, NotKnown, Scope
from lattice.lir.expressions import Expression
from lattice.lir.expressions.functions import EvaluationError, listed
from lattice.lir.nodes import AgentRun, Call, Choose, Graph, LlmNode, Loop, Map, Node
from lattice.lir.program import Program
from lattice.lir.schema import with_defaults
from lattice.lir.values import Json
from lattice.runtime.driving.driver import facts_of


class PastRun:
    """A finished run's scopes, rebuilt so that expressions can be evaluated in them."""

    def __init__(self, program: Program, record: RunRecord, events: Iterable[Event]) -> None:
        self.outcomes: dict[str, Outcome] = {}
        """By step. A step that a dry run left out has `UNKNOWN`."""
        for event in events:
            if isinstance(ended := decode(event), StepEnded):
                outcome = ended.outcome
                self.outcomes[event.step] = UNKNOWN if outcome == UNKNOWN else outcome
        self._facts = facts_of(record)
        self._scopes = dict(self._enter(program.graph, record.input, ""))

    def evaluate(self, expression: Expression) -> Json:
        """Evaluate in the workflow's own scope. Raises `NotKnown` or `EvaluationError`."""
        return self._scopes[""].evaluate(expression)

    def scope_of(self, step: str) -> Scope | None:
        """Return the scope that a step ran in. None inside an agent."""
        prefix = step.rpartition("/")[0]
        return self._scopes.get(prefix and f"{prefix}/")

    def input_of(self, step: str) -> Json:
        """Return what an LLM step was given. None inside an agent, or if it had no value."""
        scope, node = self._find(step)
        return _value(scope, node.input) if isinstance(node, LlmNode) else None

    def options_of(self, step: str) -> list[tuple[Json, Json]]:
        """Return the id and the item of each option that an LLM_CHOOSE step was given."""
        scope, node = self._find(step)
        if not isinstance(node, Choose):
            return []
        items = _value(scope, node.options)
        return [(each.get(node.id_field), each) for each in items or () if isinstance(each, dict)]

    def _find(self, step: str) -> tuple[Scope | None, Node | None]:
        scope = self.scope_of(step)
        return scope, scope.graph.by_id.get(step.rpartition("/")[2]) if scope else None

    def _enter(
        self,
        graph: Graph,
        given: Json,
        prefix: str,
        outer: Scope | None = None,
        index: int | None = None,
    ) -> Iterator[tuple[str, Scope]]:
        scope = Scope(graph, given, self._facts, outer, index)
        steps = ((node.id, self.outcomes.get(prefix + node.id)) for node in graph.nodes)
        scope.outcomes = {name: outcome for name, outcome in steps if outcome}
        yield prefix, scope
        for node in graph.nodes:
            path = prefix + node.id
            with suppress(NotKnown, EvaluationError):
                if isinstance(node, Call) and not isinstance(node, AgentRun):
                    passed = with_defaults(scope.evaluate(node.input), node.input_schema)
                    yield from self._enter(node.body, passed, f"{path}[]/")
                elif isinstance(node, Map | Loop):
                    for number, item in enumerate(self._items(node, scope, path)):
                        yield from self._enter(node.body, item, f"{path}[{number}]/", scope, number)

    def _items(self, node: Map | Loop, scope: Scope, path: str) -> Iterator[Json]:
        """Yield what each of a MAP's items or a LOOP's rounds was given."""
        if isinstance(node, Map):
            yield from listed(scope.evaluate(node.over))
            return
        yield scope.evaluate(node.start)
        for number in range(node.max_rounds - 1):
            if (ended := self.outcomes.get(f"{path}[{number}]", UNKNOWN)) is UNKNOWN:
                return
            yield ended.value


def _value(scope: Scope | None, expression: Expression) -> Json:
    with suppress(NotKnown, EvaluationError):
        return scope.evaluate(expression) if scope else None
    return None
