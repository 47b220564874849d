"""Checks the invariants that the interpreter and the verifier rely on.

Lowering ensures them all, so only a program that was read from a file is checked.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from lattice.compiler.parsing import grammar
from lattice.compiler.parsing.schemas import standalone
from lattice.compiler.parsing.tree import MAX_DEPTH
from lattice.compiler.typechecking.operators import ARITY
from lattice.compiler.typechecking.scopes import MAX_NODES, MAX_SCOPES
from lattice.lir import nodes
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.parser import MAX_NESTING
from lattice.lir.program import Program
from lattice.lir.schema import SchemaError
from lattice.lir.values import json_fault
from lattice.text.notation import is_locale
from lattice.verify.approvals import permit_for

_LOCALS = {
    "checks": frozenset({terms.CANDIDATE}),
    "until": frozenset({terms.CANDIDATE, terms.PREVIOUS, terms.ROUND}),
}


@dataclass(frozen=True)
class _Place:
    """A point in one scope: which nodes have settled there, as bits by their position."""

    positions: dict[str, int]
    settled: int
    is_body: bool = False

    def follows(self, node: str) -> bool:
        return node in self.positions and bool(self.settled >> self.positions[node] & 1)


def broken_invariant(program: Program) -> str | None:
    return next(_program(program), None)


def _program(program: Program) -> Iterator[str]:
    if sum(1 for _ in program.graph.walk()) > MAX_NODES:
        yield f"it has more than {MAX_NODES:,} nodes"
    for holder in (program, *program.tools.values(), *program.agents.values()):
        yield from _schemas(holder)
    for line in (line for lines in program.examples.values() for line in lines):
        fields = json.loads(line)  # A third one marks a model-labelled example.
        if not isinstance(fields, list) or len(fields) not in (2, 3) or json_fault(fields):
            yield "an example is not a pair of input and expected"
    yield from _budget(program.budget)
    if program.key:
        yield from _term(program.key.term, [_Place({}, 0)], frozenset(), 0)
    yield from _graph(program, program.graph, [], is_body=False)


def _schemas(holder: BaseModel) -> Iterator[str]:
    for name in type(holder).model_fields.keys() - {"tools", "agents", "examples", "unlabelled"}:
        if isinstance(schema := getattr(holder, name), dict):
            try:
                standalone(schema)
            except SchemaError as error:
                yield f"`{name}` is not a valid schema: {error.message[:200]}"
            if "$defs" in schema and isinstance(holder, nodes.LlmNode):
                yield "a model cannot fill in a schema that contains itself"


def _budget(budget: nodes.Budget | None) -> Iterator[str]:
    if budget and min(budget.nanos or 0, budget.tokens or 0, budget.warn_at or 0) < 0:
        yield "a budget is negative"


def _graph(
    program: Program, graph: nodes.Graph, outer: list[_Place], *, is_body: bool
) -> Iterator[str]:
    positions = {node.id: index for index, node in enumerate(graph.nodes)}
    if len(positions) < len(graph.nodes):
        yield "two nodes have one id"
    if len(outer) > MAX_SCOPES:
        yield f"bodies are nested more than {MAX_SCOPES} levels deep"
    for edge in graph.edges:
        if not positions.get(edge.source, len(positions)) < positions.get(edge.target, -1):
            yield f"the edge from `{edge.source}` to `{edge.target}` does not lead to a later node"
    lineage: dict[str, int] = {}
    for node in graph.nodes:
        settled = 0
        for source in graph.incoming[node.id]:
            settled |= lineage[source]
        lineage[node.id] = settled | 1 << positions[node.id]
        for problem in _node(program, node, [_Place(positions, settled, is_body), *outer]):
            yield f"node `{node.id}`: {problem}"
        # A permit may read a writer on another branch, so its reads are tested at its call.
        for permit in node.permits if isinstance(node, nodes.Human) else ():
            if permit.node not in positions or permit != permit_for(graph.by_id[permit.node]):
                yield f"node `{node.id}`: it shows a call that `{permit.node}` does not make"
    for edge in graph.edges:
        if edge.when:
            place = _Place(positions, lineage[edge.source], is_body)
            yield from _term(edge.when.term, [place, *outer], frozenset(), 0)
    yield from _schemas(graph)
    yield from _term(graph.output.term, [_Place(positions, -1, is_body), *outer], frozenset(), 0)


def _node(program: Program, node: nodes.Node, places: list[_Place]) -> Iterator[str]:
    yield from _schemas(node)
    for name, key in grammar.OPS.get(node.op, {}).items():
        value = getattr(node, name, None)
        if isinstance(value, int | float) and key.validator.violations(value):
            yield f"`{name}` must be {key.expects}"
    for expression, names in _expressions(node):
        yield from _term(expression.term, places, names, 0)
    if problem := _dangling(program, node, places[0]):
        yield problem
    if isinstance(node, nodes.Nesting):
        yield from _budget(getattr(node, "budget", None))
        yield from _graph(program, node.body, places, is_body=not isinstance(node, nodes.Call))


def _expressions(node: nodes.Node) -> Iterator[tuple[Expression, frozenset[str]]]:
    """Yield each expression of a node, with the local names that it may read."""
    for name in type(node).model_fields:
        value = getattr(node, name)
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, Expression):
                yield each, _LOCALS.get(name, frozenset())
            elif isinstance(each, nodes.Guard):
                yield each.require, frozenset([terms.ARGUMENTS] if node.op == "TOOL_CALL" else [])


def _dangling(program: Program, node: nodes.Node, place: _Place) -> str | None:
    match node:
        case nodes.ToolCall() if node.tool not in program.tools:
            return f"the tool `{node.tool}` has no signature"
        case nodes.AgentCall() if node.agent not in program.agents:
            return f"the agent `{node.agent}` has no signature"
        case nodes.AgentRun() if not program.agents.keys() >= set(node.agents):
            return "one of its agents has no signature"
        case nodes.Human(corrects=str(target)) if not place.follows(target):
            return f"`{target}` does not come before it"
        case nodes.Wait() if sum(map(bool, (node.duration, node.time, node.event))) != 1:
            return "it must have one of a duration, a time and an event"
        case nodes.Wait() if (node.event is None) != (node.key is None):
            return "it must have both an event and a key, or neither"
        case nodes.LlmNode(examples=str(key)) if key not in program.examples:
            return "its examples are missing"
        case nodes.Classify(unlabelled=str(key)) if key not in program.unlabelled:
            return "its unlabelled rows are missing"
        case nodes.Classify() if not node.labels:
            return "it has no labels"
        case nodes.Extract(locale=str(locale)) if not is_locale(locale):
            return f"`{locale}` is not a locale"
    return None


def _term(
    term: terms.Term, places: list[_Place], names: frozenset[str], depth: int
) -> Iterator[str]:
    if depth > MAX_NESTING + MAX_DEPTH:
        yield "an expression is nested too deeply"
    if isinstance(term, terms.Read) and term.up >= len(places):
        yield "an expression reads a scope that does not exist"
    match term:
        case terms.Slot() if not all(map(places[term.up].follows, term.writers)):
            yield f"`{term.name}` is read before it is written"
        case terms.NodeFact() if not places[term.up].follows(term.node):
            yield f"`{term.node}` is read before it has run"
        case terms.Context(name="index") if not places[term.up].is_body:
            yield "`$ctx.index` is read outside a body"
        case terms.Local() if term.name not in names:
            yield f"nothing is named `{term.name}`"
        case terms.Record() if len(term.names) != len(term.items):
            yield "an object's names and values differ in number"
        case terms.Apply():
            least, most = ARITY.get(term.function, (1, 0))
            if not least <= len(term.items) <= most:
                yield f"there is no function `{term.function}` of {len(term.items)} arguments"
    fields = vars(term)
    for child in (
        *fields.get("items", ()),
        *filter(None, map(fields.get, ("of", "index", "over"))),
    ):
        yield from _term(child, places, names, depth + 1)
    if isinstance(term, terms.Comprehension):
        for child in filter(None, (term.where, term.item)):
            yield from _term(child, places, names | {term.name}, depth + 1)
