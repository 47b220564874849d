"""Lattice makes small, cheap language models dependable.

The names here, and those that `lattice.agents`, `lattice.models` and `lattice.testing` export, are
public. The rest is not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lattice.api import Runtime
    from lattice.compiler import Workflow
    from lattice.contracts.agents import AgentResult, BaseAgent
    from lattice.contracts.events import Event
    from lattice.contracts.models import Model
    from lattice.contracts.tokens import Token
    from lattice.contracts.tools import NothingDone, ToolContext, tool
    from lattice.lir.diagnostics import Report
    from lattice.lir.errors import LatticeError
    from lattice.planning.executor import Executor
    from lattice.planning.plan import Plan
    from lattice.planning.planner import Planner
    from lattice.planning.verifier import Verifier
    from lattice.runtime.memory.scoped import ScopedMemory
    from lattice.runtime.reading.runs import Run
    from lattice.runtime.routing.router import Router

__all__ = [
    "AgentResult",
    "BaseAgent",
    "Event",
    "Executor",
    "LatticeError",
    "Model",
    "NothingDone",
    "Plan",
    "Planner",
    "Report",
    "Router",
    "Run",
    "Runtime",
    "ScopedMemory",
    "Token",
    "ToolContext",
    "Verifier",
    "Workflow",
    "tool",
]

# Each loads on first use, so that `lattice --help` starts at once.
_HOMES = {
    "AgentResult": "contracts.agents",
    "BaseAgent": "contracts.agents",
    "Event": "contracts.events",
    "Executor": "planning.executor",
    "LatticeError": "lir.errors",
    "Model": "contracts.models",
    "NothingDone": "contracts.tools",
    "Plan": "planning.plan",
    "Planner": "planning.planner",
    "Report": "lir.diagnostics",
    "Router": "runtime.routing.router",
    "Run": "runtime.reading.runs",
    "Runtime": "api",
    "ScopedMemory": "runtime.memory.scoped",
    "Token": "contracts.tokens",
    "ToolContext": "contracts.tools",
    "Verifier": "planning.verifier",
    "Workflow": "compiler",
    "tool": "contracts.tools",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'lattice' has no attribute {name!r}")
    return getattr(import_module(f"lattice.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
