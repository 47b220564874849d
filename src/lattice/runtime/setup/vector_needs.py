"""Finds the steps that need NumPy where it is absent, so that no run stops half-way for it."""

from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec

from lattice.lir.diagnostics import Diagnostic
from lattice.lir.errors import missing_extra
from lattice.lir.nodes import AgentRun, Node, ToolCall
from lattice.lir.program import Program
from lattice.runtime.memory.memory_setup import is_search


def missing_vectors(program: Program) -> Iterator[Diagnostic]:
    if _has_numpy():
        return
    for path, node in program.graph.walk():
        if need := _need_of(node, program):
            missing = missing_extra("vectors", need)
            yield Diagnostic("error", missing.code, missing.message, missing.fix, path, node.at)


def _need_of(node: Node, program: Program) -> str | None:
    if isinstance(node, AgentRun) and len(node.agents) > 1:
        return "choosing among agents"
    called = program.tools.get(node.tool) if isinstance(node, ToolCall) else None
    return "searching memory" if called and is_search(called) else None


@cache
def _has_numpy() -> bool:
    return find_spec("numpy") is not None
