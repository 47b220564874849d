"""Keeps an `output` that nobody has set on the result of its graph's last block."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from lattice.lir.values import Json, as_text
from lattice.server.editing.graphs import Data, listed, listed_nodes, mappings


@contextmanager
def following(workflow: Data, scopes: Iterable[str]) -> Iterator[None]:
    """Around an edit, move each of these graphs' outputs on, if it was on the last block."""
    graphs = [graph for scope in scopes if (graph := _graph_at(workflow, scope))]
    before = [(each, each.get("output")) for each in graphs if _follows(each)]
    yield
    for graph, output in before:
        if graph.get("output") == output and not _follows(graph):
            graph["output"] = _last_result(graph) or ({} if graph is workflow else None)


def _graph_at(workflow: Data, scope: str) -> Data | None:
    graph: Json = workflow
    for owner in filter(None, scope.split("/")):
        node = listed_nodes(graph).get(owner) if isinstance(graph, dict) else None
        graph = node.get("body") if isinstance(node, dict) else None
    return graph if isinstance(graph, dict) else None


def _follows(graph: Data) -> bool:
    return bool((graph.get("output") or None) == _last_result(graph))


def _last_result(graph: Data) -> str | None:
    """Return an expression for the last result that no other waits for."""
    nodes = {name: node for name, node in listed_nodes(graph).items() if isinstance(node, dict)}
    sources = defaultdict(
        list, {name: list(map(as_text, listed(node.get("after")))) for name, node in nodes.items()}
    )
    conditional = set()
    for edge in mappings(graph.get("edges")):
        sources[target := as_text(edge.get("to"))].append(as_text(edge.get("from")))
        if edge.keys() - {"from", "to"}:
            conditional.add(target)

    def ancestors(names: list[str]) -> set[str]:
        found: set[str] = set()
        while names:
            found.update(new := set(sources[names.pop()]) - found)
            names += new
        return found

    results = [name for name, node in nodes.items() if isinstance(node.get("out"), str)]
    awaited = ancestors(list(results))
    if (last := next((name for name in reversed(results) if name not in awaited), None)) is None:
        return None
    may_be_skipped = conditional & {last, *ancestors([last])}
    return f"{nodes[last]['out']}{' ?? null' if may_be_skipped else ''}"
