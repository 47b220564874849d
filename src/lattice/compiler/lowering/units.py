"""Parses the top workflow or a callee, and sets up its schemas, policies and input."""

from pathlib import Path

from lattice.compiler.lowering.guards import read_rules
from lattice.compiler.parsing.ordering import put_in_order
from lattice.compiler.parsing.syntax import Fields, parse_workflow
from lattice.compiler.parsing.tree import WorkflowSource
from lattice.compiler.parsing.written_schemas import Schemas
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.scopes import Compilation, Site, SymbolTable, Unit
from lattice.lir.nodes import Budget
from lattice.lir.schema import Schema, once_filled
from lattice.lir.values import to_nanos


def open_workflow(
    source: WorkflowSource, compilation: Compilation, root: Path | None, caller: Site | None = None
) -> tuple[SymbolTable, Schema] | None:
    """Parse a workflow, and return its top scope and its input's schema."""
    findings = compilation.findings
    findings.extend(source.findings)
    if (graph := parse_workflow(source.tree, findings)) is None:
        return None
    put_in_order(graph, findings)
    fields = graph.fields
    schemas = Schemas(fields.given.get("schemas"), findings)
    unit = Unit(compilation, source, root, schemas, caller, read_rules(fields, findings))
    written = fields.given.get("input")
    schema = (written and schemas.read(written)) or {"type": "object"}
    shape = types.of_schema(once_filled(schema))
    shape = shape if caller else types.only(shape, "object")
    if written and shape == types.NEVER and not caller:
        fix = "wrap it: `{type: object, properties: {value: …}}`"
        findings.error("bad_schema", "a workflow's input must be an object", written.head, fix)
        shape = types.ANY
    return SymbolTable(unit, graph, "$in", shape), schema


def budget_of(workflow: Fields) -> Budget | None:
    if (budget := workflow.form("budget")) is None:
        return None
    nanos = to_nanos(budget.data("usd")) if "usd" in budget.given else None
    return Budget(nanos=nanos, at=budget.at, **budget.plain("tokens", "warn_at", "prove"))
