"""Finds the nodes that can never run."""

from collections.abc import Iterator

from lattice.lir import nodes
from lattice.lir.diagnostics import Diagnostic
from lattice.lir.expressions.terms import Apply, Slot
from lattice.verify.logic import FALSE, Undecided
from lattice.verify.runs import SymbolicScope, Visit


def dead_nodes(scopes: list[SymbolicScope], blamed: set[str | None]) -> Iterator[Diagnostic]:
    """Report the nodes that run in none of `scopes`, the items or rounds of one graph.

    Nodes after a `blamed` one are not reported, nor are a callee's, since a caller need not use all
    its branches.
    """
    graph, excused = scopes[0].graph, set[str]()
    for node in graph.nodes:
        visits = [scope.visits[node.id] for scope in scopes]
        first, after_excused = visits[0], [name in excused for name in graph.incoming[node.id]]
        is_cut_off = any(after_excused) and (node.join == "all" or all(after_excused))
        finding = None if is_cut_off or first.path in blamed else _examine(visits)
        if finding and not any(after_excused):
            yield finding
        if finding or is_cut_off or first.path in blamed:
            excused.add(node.id)
        elif not isinstance(node, nodes.Call):
            bodies = [body for each in visits for body in each.bodies]
            yield from dead_nodes(bodies, blamed) if bodies else ()


def _examine(visits: list[Visit]) -> Diagnostic | None:
    path, at = visits[0].path, visits[0].node.at
    try:
        return None if any(map(_can_run, visits)) else _finding(visits[0])
    except Undecided as reason:
        message = f"whether `{path}` can ever run is unknown: {reason}"
        return Diagnostic("warning", "never_runs", message, reason.fix, path, at, verdict="unknown")


def _can_run(visit: Visit) -> bool:
    earlier = [each.context for each in visit.sources if each.context is not FALSE]
    return visit.scope.runs.prover.consistent(visit.context, earlier)


def _finding(visit: Visit) -> Diagnostic:
    node, sources = visit.node, visit.sources
    edges = visit.scope.graph.edges_into(node.id)
    if edges and all(_is_default(edge, visit.scope.graph) for edge in edges):
        message = f"`{visit.path}` is a default that is never needed: the cases cover every value"
        return Diagnostic(
            "warning", "never_runs", message, "", visit.path, node.at, verdict="refuted"
        )
    at, fix = node.at, "remove the node, or change what leads to it"
    if len(sources) > 1 and node.join == "all":
        names = ", ".join(f"`{each.node.id}`" for each in sources[:5])
        why = f"it needs all its edges ({names}) to be taken, and they never all are"
        fix = "add `join: any` if one of them is enough"
    elif any(isinstance(each.node, nodes.Fail) for each in sources):
        why = "a FAIL node never ends ok"
    elif condition := next((edge.when for edge in edges if edge.when), None):
        why = f"`{condition.text}` never holds there, given the schemas, checks and edges before it"
        at = condition.at or at
    elif edges:
        why = f"`{edges[0].source}` never ends {' or '.join(edges[0].outcomes)}"
    else:
        why = "its body is never entered"
    message = f"`{visit.path}` can never run: {why}"
    return Diagnostic("error", "never_runs", message, fix, visit.path, at, verdict="refuted")


def _is_default(edge: nodes.Edge, graph: nodes.Graph) -> bool:
    match edge.when and edge.when.term:
        case Apply(function="not", items=(Apply(function="in", items=(Slot() as tested, _)),)):
            return graph.by_id[edge.source].op == "SWITCH" and tested.writers == (edge.source,)
    return False
