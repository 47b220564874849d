"""Makes a callee's `key` hold: its calls that change something are made once for each key."""

from collections.abc import Mapping

from lattice.lir import nodes
from lattice.lir.base import rebuilt
from lattice.lir.expressions import Expression, terms
from lattice.lir.program import Signature


def with_keys(
    body: nodes.Graph, workflow: str, key: Expression, tools: Mapping[str, Signature]
) -> nodes.Graph:
    """Give each such call that has no key of its own one made of the callee's key and its step."""

    def keyed(graph: nodes.Graph, prefix: str, depth: int) -> nodes.Graph:
        return rebuilt(graph, nodes=tuple(node_keyed(each, prefix, depth) for each in graph.nodes))

    def node_keyed(node: nodes.Node, prefix: str, depth: int) -> nodes.Node:
        path = prefix + node.id
        if isinstance(node, nodes.Nesting):
            return rebuilt(node, body=keyed(node.body, f"{path}/", depth + 1))
        if not isinstance(node, nodes.ToolCall) or node.key or tools[node.tool].effect == "read":
            return node
        items = (terms.Context(up=up, name="index") for up in _repeating(body, path))
        parts = terms.Const(value=f"{workflow}/{path}"), terms.moved_out(key.term, depth), *items
        return rebuilt(node, key=Expression(text=key.text, term=terms.ListOf(items=parts)))

    return keyed(body, "", 0)


def _repeating(graph: nodes.Graph, path: str) -> list[int]:
    """Return how far out from the node at this path each MAP's or LOOP's body is."""
    *holders, _ = path.split("/")
    found = []
    for depth, name in enumerate(holders, 1):
        holder = graph.by_id[name]
        assert isinstance(holder, nodes.Nesting)
        found += [len(holders) - depth] if isinstance(holder, nodes.Map | nodes.Loop) else []
        graph = holder.body
    return found
