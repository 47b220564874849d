"""Sorts a graph's nodes topologically. Guarantee: the order depends only on the graph."""

import heapq

from lattice.compiler.parsing.findings import Findings
from lattice.compiler.parsing.syntax import EdgeAst, GraphAst


def put_in_order(graph: GraphAst, findings: Findings) -> None:
    """Sort nodes after their ancestors and then by id, in bodies too.

    An edge that closes a cycle is reported and removed.
    """
    for node in graph.nodes.values():
        if node.body:
            put_in_order(node.body, findings)
    _break_cycles(graph, findings)
    targets: dict[str, set[str]] = {name: set() for name in graph.nodes}
    waits = dict.fromkeys(graph.nodes, 0)
    for edge in graph.edges:
        waits[edge.target] += edge.target not in targets[edge.source]
        targets[edge.source].add(edge.target)
    ready = sorted(name for name, count in waits.items() if not count)
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for target in targets[order[-1]]:
            waits[target] -= 1
            if not waits[target]:
                heapq.heappush(ready, target)
    graph.nodes = {name: graph.nodes[name] for name in order}


def _break_cycles(graph: GraphAst, findings: Findings) -> None:
    leaving: dict[str, list[EdgeAst]] = {name: [] for name in graph.nodes}
    for edge in reversed(graph.edges):
        leaving[edge.source].append(edge)
    kept = []
    for start in graph.nodes:
        path = {start: None}
        while path:
            here = next(reversed(path))
            if not leaving[here]:
                path.popitem()
            elif (edge := leaving[here].pop()).target in path:
                _report(list(path), edge, findings)
                graph.has_all_edges = False
            else:
                kept.append(edge)
                path[edge.target] = None
    graph.edges = kept


def _report(path: list[str], edge: EdgeAst, findings: Findings) -> None:
    cycle = [*path[path.index(edge.target) :], edge.target]
    shown = cycle if len(cycle) <= 12 else [*cycle[:6], "…", *cycle[-5:]]
    fix = "remove one of these edges; to repeat steps, put them in a LOOP"
    findings.error("cycle", f"the edges form a cycle: {' -> '.join(shown)}", edge.fields.at, fix)
