"""YAML, JSON or the Python builder -> tree -> AST -> LIR."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lattice.compiler.linker import Linked, link
    from lattice.compiler.published import lir_schema, source_schema
    from lattice.compiler.workflow import Workflow

__all__ = ["Linked", "Workflow", "link", "lir_schema", "source_schema"]

# Each loads on first use, so that a command that only reads the journal loads no compiler.
_HOMES = {
    "Linked": "linker",
    "Workflow": "workflow",
    "link": "linker",
    "lir_schema": "published",
    "source_schema": "published",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
