"""The compiler's front door: a workflow and a catalogue to a program, or to all its mistakes."""

from pathlib import Path
from typing import NamedTuple

from lattice.compiler.authoring.workflow import Workflow, contents_of
from lattice.compiler.linking.policies import resolve
from lattice.compiler.linking.tuned import link_tuning, without_stale
from lattice.compiler.lowering.graphs import lower_graph
from lattice.compiler.lowering.guards import report_idle_policies, report_idle_rules
from lattice.compiler.lowering.units import budget_of, open_workflow
from lattice.compiler.parsing.tree import WorkflowSource
from lattice.compiler.precompiled.loader import relink
from lattice.compiler.typechecking.scopes import Linking, ReadExamples, Site
from lattice.compiler.typechecking.values import lower_key
from lattice.lir.diagnostics import CheckError, Diagnostic
from lattice.lir.program import Catalogue, Program


class Linked(NamedTuple):
    program: Program | None
    """None if any finding is an error."""
    findings: tuple[Diagnostic, ...]


def link(
    workflow: Workflow,
    catalogue: Catalogue,
    *,
    read_examples: ReadExamples,
    root: Path | None = None,
) -> Linked:
    """No path in a workflow's file may leave `root`, by default the file's own folder."""
    linking = Linking(catalogue, read_examples)
    findings, contents = linking.findings, contents_of(workflow)
    program = None
    report_idle_policies(linking)
    try:
        if isinstance(contents, Program):
            program = without_stale(relink(contents, linking), linking)
        else:
            folder = contents.path and (root or contents.path.parent).resolve()
            program = _lower(contents, linking, folder)
            program = program and link_tuning(program, contents.path, linking)
    except CheckError as error:
        findings.extend(error.report.findings)
    if program and not findings.failed and any(node.guards for _, node in program.graph.walk()):
        program, found = resolve(program)
        findings.extend(found)
    return Linked(None if findings.failed else program, findings.in_order())


def _lower(source: WorkflowSource, linking: Linking, root: Path | None) -> Program | None:
    if (opened := open_workflow(source, linking, root)) is None:
        return None
    scope, input_schema = opened
    fields = scope.graph.fields
    key = lower_key(fields.given.get("key"), Site(scope))
    graph, _ = lower_graph(scope)
    report_idle_rules(scope.unit, scope.graph)
    if graph is None:
        return None
    return Program(
        input=input_schema,
        key=key,
        budget=budget_of(fields),
        graph=graph,
        tools=dict(sorted(linking.tools.items())),
        agents=dict(sorted(linking.agents.items())),
        examples=linking.examples,
        **fields.plain("name", "description"),
    )
