"""Lowers a graph, node by node in order.

Each node is handed what its edges establish. With `join: all` every source's edge was taken, so
their facts add up; with `join: any`, and among edges from one source, only the common ones hold.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import and_, or_

from lattice.compiler.lowering.context import Lowered, NodeContext
from lattice.compiler.lowering.edges import TypedEdge, lower_edges
from lattice.compiler.lowering.guards import guards_at
from lattice.compiler.lowering.ops import agent, calls, data, llm, nesting, waits
from lattice.compiler.parsing.findings import refusal
from lattice.compiler.parsing.syntax import EdgeAst, NodeAst
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.checker import Checker
from lattice.compiler.typechecking.scopes import MAX_NODES, Facts, Site, SymbolTable
from lattice.compiler.typechecking.values import lower_condition, lower_value
from lattice.lir.expressions import Expression, terms
from lattice.lir.nodes import Edge, Graph
from lattice.lir.python_rules import PYTHON_TYPE
from lattice.lir.schema import once_filled, without
from lattice.lir.values import compact, digest


def lower_graph(scope: SymbolTable) -> tuple[Graph | None, types.Type]:
    """Return the LIR graph, or None if there are errors so far, and the type of its output."""
    compilation, findings = scope.unit.compilation, scope.unit.compilation.findings
    start = replace(scope.outer, scope=scope, node=None) if scope.outer else Site(scope)
    leaving: dict[str, list[EdgeAst]] = defaultdict(list)
    for edge in scope.graph.edges:
        leaving[edge.source].append(edge)
    arriving: dict[str, dict[str, list[TypedEdge]]] = defaultdict(lambda: defaultdict(list))
    lineage: dict[str, Facts] = {}
    certain: set[str] = set()
    edges = []
    for node in scope.graph.nodes.values():
        sources = arriving.pop(node.id, {})
        ways_in = _ways_in(node, sources) or [start.facts]
        ancestors = reduce(or_, (lineage[source] for source in sources), start.ancestors)
        site = Site(scope, node.id, ancestors, reduce(and_, ways_in))
        lineage[node.id] = ancestors | compilation.fact("before", scope, node.id)
        with findings.about(scope.prefix + node.id):
            _lower_node(NodeContext(node, site, ways_in))
            typed_edges = lower_edges(
                node, leaving[node.id], replace(site, ancestors=lineage[node.id])
            )
        for typed_edge in typed_edges:
            arriving[typed_edge.edge.target][node.id].append(typed_edge)
            edges.append(typed_edge.edge)
        if _always_runs(sources, certain) and all(
            each.edge.outcomes == ("ok",) for each in typed_edges
        ):
            certain.add(node.id)

    if (written := scope.graph.fields.given.get("output")) is None:
        return None, types.ANY
    known = reduce(or_, (scope.facts_if_ok[name] for name in certain), start.facts)
    end = Site(scope, None, reduce(or_, lineage.values(), start.ancestors), known)
    output = lower_value(written, Checker(end))
    if findings.failed or findings.is_muted:
        return None, output.type
    graph = {
        "nodes": list(scope.lowered.values()),
        "edges": [edge for _, edge in sorted({_sort_key(each): each for each in edges}.items())],
        "output": output.expression,
        "output_schema": output.type,
    }
    return Graph.model_validate(graph | scope.graph.fields.plain("concurrency")), output.type


LOWERINGS: dict[str | None, Callable[[NodeContext], Lowered]] = {
    None: lambda context: {"result": types.ANY},
    "TOOL_CALL": calls.lower_tool_call,
    "AGENT": partial(agent.lower_agent, lower_graph),
    "HUMAN": calls.lower_human,
    "WAIT": waits.lower_wait,
    "PACK": data.lower_pack,
    "MERGE": data.lower_merge,
    "SWITCH": data.lower_switch,
    "FAIL": data.lower_fail,
    "MAP": partial(nesting.lower_map, lower_graph),
    "LOOP": partial(nesting.lower_loop, lower_graph),
    "CALL": partial(nesting.lower_call, lower_graph),
    "LLM_CLASSIFY": llm.lower_classify,
    "LLM_EXTRACT": llm.lower_extract,
    "LLM_CHOOSE": llm.lower_choose,
    "LLM_WRITE": llm.lower_write,
}


def _lower_node(context: NodeContext) -> None:
    node, site, scope = context.node, context.site, context.site.scope
    site.compilation.nodes += 1
    if site.compilation.nodes > MAX_NODES:
        message = (
            f"with its bodies and callees, the program passes the limit of {MAX_NODES:,} nodes"
        )
        raise refusal("too_large", message, node.fields.at, "use a MAP for steps that repeat")
    lowered = LOWERINGS[node.op](context)
    if PYTHON_TYPE in lowered["result"] and node.op != "TOOL_CALL":  # No model is shown the name.
        lowered["python_type"] = str(lowered["result"][PYTHON_TYPE])
        lowered["result"] = without(lowered["result"], PYTHON_TYPE)
    result = lowered["result"]
    shape = types.of_schema(once_filled(result) if node.op == "LLM_EXTRACT" else result)
    lowered["checks"] = (*lowered.get("checks", ()), *_checks(context, shape))
    lowered["guards"] = guards_at(site, lowered.get("tool"))
    lowered = {"op": node.op} | lowered | {"id": node.id, "out": node.out, "at": node.fields.at}
    if shots := scope.unit.source.shots.get(node.id):
        lines = tuple(compact(list(each)) for each in shots)
        lowered["examples"] = digest(list(lines))
        site.compilation.examples[lowered["examples"]] = lines
    scope.lowered[node.id] = lowered | node.fields.plain("join")
    scope.types[node.id] = shape
    if node.out == scope.bound:
        message = f"`{node.out}` is what this body is given, so no node can write it"
        context.error("bad_out", message, context.at("out"), "choose another name")
    elif node.out:
        scope.writers[node.out].append(node.id)


def _checks(context: NodeContext, shape: types.Type) -> list[Expression]:
    """Lower a node's `checks`. Each may rely on those before it, as later nodes may on all."""
    scope, name = context.site.scope, context.node.id
    checker = Checker(context.site).binding(terms.CANDIDATE, shape, key=(scope, (name,)))
    checks, facts = [], 0
    for tree in context.fields.each("checks"):
        check = lower_condition(tree, checker.knowing(facts), "checks")
        checks.append(check.expression)
        facts |= check.typed.if_true
    scope.facts_if_ok[name] = facts | context.site.compilation.fact("ok", scope, name)
    return checks


def _ways_in(node: NodeAst, sources: dict[str, list[TypedEdge]]) -> list[Facts]:
    each = [
        reduce(and_, (typed_edge.facts for typed_edge in typed_edges))
        for typed_edges in sources.values()
    ]
    return each if node.fields.data("join") == "any" or not each else [reduce(or_, each)]


def _always_runs(sources: dict[str, list[TypedEdge]], certain: set[str]) -> bool:
    return all(
        source in certain and any(typed_edge.edge.when is None for typed_edge in typed_edges)
        for source, typed_edges in sources.items()
    )


def _sort_key(edge: Edge) -> tuple[str, str, tuple[str, ...], str]:
    return edge.source, edge.target, edge.outcomes, edge.when.text if edge.when else ""
