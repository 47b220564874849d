"""Turns YAML, JSON or the Python builder into the LIR. `linking.linker.link` runs the phases.

authoring     `Workflow`, loaded from a file or built in Python.
parsing       Reads a source into a tree with locations, and holds it to the grammar.
typechecking  Resolves the names in each expression, and infers its type.
lowering      Turns each node, edge and policy into its LIR form.
linking       Resolves policies and tuning, and gives one self-contained program.

A program that was compiled earlier enters at `precompiled`, which checks its invariants again.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lattice.compiler.authoring.workflow import (
        Workflow,
        agents_in,
        functions_in,
        revision_of,
        types_in,
    )
    from lattice.compiler.linking.linker import Linked, link
    from lattice.compiler.published import lir_schema, source_schema

__all__ = [
    "Linked",
    "Workflow",
    "agents_in",
    "functions_in",
    "link",
    "lir_schema",
    "revision_of",
    "source_schema",
    "types_in",
]

# Each loads on first use, so that a command that only reads the journal loads no compiler.
_HOMES = {
    "Linked": "linking.linker",
    "Workflow": "authoring.workflow",
    "agents_in": "authoring.workflow",
    "functions_in": "authoring.workflow",
    "link": "linking.linker",
    "lir_schema": "published",
    "revision_of": "authoring.workflow",
    "source_schema": "published",
    "types_in": "authoring.workflow",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
