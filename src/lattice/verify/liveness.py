"""Finds the nodes that can never run."""

from collections.abc import Iterator

from lattice.lir import nodes
from lattice.lir.diagnostics import Diagnostic
from lattice.verify.logic import FALSE
from lattice.verify.runs import Scope, Visit
from lattice.verify.smt import Undecided


def dead_nodes(scopes: list[Scope], blamed: set[str | None]) -> Iterator[Diagnostic]:
    """`scopes` are the items or rounds of one graph. What follows a `blamed` node is left alone.

    So is a callee, since a caller need not use all its branches.
    """
    excused: set[str] = set()
    for node in scopes[0].graph.nodes:
        visits = [scope.visits[node.id] for scope in scopes]
        first = visits[0]
        if first.path in blamed or not excused.isdisjoint(first.scope.graph.incoming[node.id]):
            excused.add(node.id)
            continue
        try:
            can_run = any(map(_can_run, visits))
        except Undecided as reason:
            message = f"whether `{first.path}` can ever run is unknown: {reason}"
            yield Diagnostic(
                "warning", "never_runs", message, "", first.path, node.at, verdict="unknown"
            )
            excused.add(node.id)
            continue
        if not can_run:
            excused.add(node.id)
            yield _finding(first)
        elif node.op != "CALL" and (bodies := [body for each in visits for body in each.bodies]):
            yield from dead_nodes(bodies, blamed)


def _can_run(visit: Visit) -> bool:
    earlier = [each.context for each in visit.sources if each.context is not FALSE]
    return visit.scope.runs.prover.consistent(visit.context, earlier)


def _finding(visit: Visit) -> Diagnostic:
    node, sources = visit.node, visit.sources
    edges = [edge for twins in visit.scope.graph.incoming[node.id].values() for edge in twins]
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
