"""YAML, JSON or the Python builder -> tree -> AST -> LIR."""

from lattice.compiler.linker import Linked, link
from lattice.compiler.published import lir_schema, source_schema
from lattice.compiler.workflow import Workflow

__all__ = ["Linked", "Workflow", "link", "lir_schema", "source_schema"]
