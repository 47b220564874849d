"""Cuts a program down to what leads to one LLM node, so that a trial does no more than it must."""

from collections.abc import Callable

from lattice.lir.base import rebuilt
from lattice.lir.expressions import Expression, terms
from lattice.lir.nodes import AnyLlmNode, Call, Graph, ModelClass, Node
from lattice.lir.program import Program

_Change = Callable[[AnyLlmNode], Node | None]


def before(program: Program, path: str) -> Program:
    """Return the steps that the node waits for."""
    return _cut(program, path, lambda _: None)


def answered_by(program: Program, path: str, model: ModelClass) -> Program:
    """Return those steps and the node, which only this model answers."""
    changes = {"model": model, "learned": False, "tuning": None, "escalate": ()}
    return _cut(program, path, lambda node: rebuilt(node, **changes))


def _cut(program: Program, path: str, change: _Change) -> Program:
    return rebuilt(program, graph=_up_to(program.graph, path, change), key=None)


def _up_to(graph: Graph, path: str, change: _Change) -> Graph:
    name, _, rest = path.partition("/")
    node, needed = graph.by_id[name], {name}
    for each in reversed(graph.nodes):
        if each.id in needed:
            needed.update(graph.incoming[each.id])
    last: Node | None
    if isinstance(node, Call):
        last = rebuilt(node, body=_up_to(node.body, rest, change), result={}, checks=())
    else:
        assert isinstance(node, AnyLlmNode)
        last = change(node)
    nodes = [each for each in graph.nodes if each.id in needed - {name}] + ([last] if last else [])
    kept = {each.id for each in nodes}
    edges = tuple(each for each in graph.edges if {each.source, each.target} <= kept)
    nothing = Expression(text="null", term=terms.Const(value=None))
    return rebuilt(graph, nodes=tuple(nodes), edges=edges, output=nothing, output_schema={})
