"""Checks the graph's structure and its agents' capabilities, with no solver.

Guarantee: a program that passes always ends. The compiler makes only such programs, but an LIR file
can come from anywhere.
"""

from collections.abc import Iterator

from lattice.lir import nodes
from lattice.lir.diagnostics import Diagnostic
from lattice.lir.program import Program

RECOMPILE = "compile the workflow again from its source"


def faults(graph: nodes.Graph, program: Program, prefix: str = "") -> Iterator[Diagnostic]:
    """Report unknown names, and edges that point back. With none of those, there is no cycle."""

    def fault(code: str, message: str, name: str) -> Diagnostic:
        return Diagnostic("error", code, message, RECOMPILE, prefix + name)

    places = {node.id: place for place, node in enumerate(graph.nodes)}
    for edge in graph.edges:
        between = f"the edge from `{edge.source}` to `{edge.target}`"
        if edge.source not in places or edge.target not in places:
            yield fault("unknown_node", f"{between} names a node that does not exist", edge.target)
        elif places[edge.source] >= places[edge.target]:
            yield fault("cycle", f"{between} points back, so it may close a cycle", edge.target)
    for place, node in enumerate(graph.nodes):
        named = [permit.node for permit in node.permits] if isinstance(node, nodes.Human) else []
        if places[node.id] != place:
            yield fault("malformed", f"two nodes are named `{node.id}`", node.id)
        elif not places.keys() >= set(named):
            yield fault("unknown_node", f"`{node.id}` permits a node that does not exist", node.id)
        elif isinstance(node, nodes.ToolCall) and node.tool not in program.tools:
            yield fault("unknown_tool", f"there is no tool `{node.tool}`", node.id)
        elif isinstance(node, nodes.AgentCall) and node.agent not in program.agents:
            yield fault("unknown_agent", f"there is no agent `{node.agent}`", node.id)
        elif isinstance(node, nodes.Nesting):
            yield from faults(node.body, program, f"{prefix}{node.id}/")


def missing_capabilities(program: Program) -> Iterator[Diagnostic]:
    for path, node in program.graph.walk():
        if not isinstance(node, nodes.AgentCall):
            continue
        has = program.agents[node.agent].capabilities
        if lacks := ", ".join(f"`{each}`" for each in node.needs if each not in has):
            message = f"`{path}` needs {lacks}, which the agent `{node.agent}` does not declare"
            fix = "name an agent that has it, or add it to this agent's `capabilities`"
            yield Diagnostic("error", "capability", message, fix, path, node.at, verdict="refuted")
