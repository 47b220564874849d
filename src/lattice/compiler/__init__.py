"""Turns YAML, JSON or the Python builder into the LIR. `linker.link` runs these passes in order.

read      `reader` (files) and `workflow`, `builder`, `references`, `wiring` (Python) give a `tree`.
parse     `syntax` holds the tree to `grammar`. `ordering` sorts its nodes, and `units` opens it.
lower     `graphs` takes each node to its op in `ops`, and its edges to `edges`.
type      `values` and `typecheck` resolve each expression, by `reads`, `operators` and `types`.
guard     `guards` puts policies on nodes, and `policies` and `provenance` make them plain terms.

A program that was compiled earlier enters at `compiled`, and is held to `invariants`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lattice.compiler.linker import Linked, link
    from lattice.compiler.published import lir_schema, source_schema
    from lattice.compiler.workflow import Workflow, agents_in, functions_in, revision_of

__all__ = [
    "Linked",
    "Workflow",
    "agents_in",
    "functions_in",
    "link",
    "lir_schema",
    "revision_of",
    "source_schema",
]

# Each loads on first use, so that a command that only reads the journal loads no compiler.
_HOMES = {
    "Linked": "linker",
    "Workflow": "workflow",
    "agents_in": "workflow",
    "functions_in": "workflow",
    "link": "linker",
    "lir_schema": "published",
    "revision_of": "workflow",
    "source_schema": "published",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
