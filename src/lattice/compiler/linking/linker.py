"""The compiler's entry point: a workflow and a catalogue to a program, or to all its mistakes."""

from pathlib import Path
from typing import NamedTuple

from lattice.compiler.authoring.workflow import Workflow, contents_of
from lattice.compiler.linking.assignees import assignee_faults
from lattice.compiler.linking.policies import resolve
from lattice.compiler.linking.provenance import Place
from lattice.compiler.linking.tuned import link_tuning, without_stale
from lattice.compiler.lowering.graphs import lower_graph
from lattice.compiler.lowering.guards import report_idle_policies, report_idle_rules
from lattice.compiler.lowering.units import budget_of, open_workflow
from lattice.compiler.parsing.tree import WorkflowSource
from lattice.compiler.precompiled.loader import relink
from lattice.compiler.typechecking.scopes import Compilation, ReadExamples, Site
from lattice.compiler.typechecking.values import lower_key
from lattice.lir.diagnostics import CheckError, Diagnostic
from lattice.lir.program import Catalogue, Program


class Linked(NamedTuple):
    """The result of compiling a workflow."""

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
    """Compile a workflow. Its paths may not leave `root`, by default its file's own folder."""
    compilation = Compilation(catalogue, read_examples)
    findings, contents = compilation.findings, contents_of(workflow)
    program = None
    report_idle_policies(compilation)
    try:
        if isinstance(contents, Program):
            program = without_stale(relink(contents, compilation), compilation)
        else:
            folder = contents.path and (root or contents.path.parent).resolve()
            program = _lower(contents, compilation, folder)
            program = program and link_tuning(program, contents.path, compilation)
    except CheckError as error:
        findings.extend(error.report.findings)
    if program and not findings.failed:
        place = Place(program.graph, catalogue.gives_facts)
        findings.extend(assignee_faults(place, catalogue.people))
    if program and not findings.failed and any(node.guards for _, node in program.graph.walk()):
        program, found = resolve(program, catalogue)
        findings.extend(found)
    return Linked(None if findings.failed else program, findings.in_order())


def _lower(source: WorkflowSource, compilation: Compilation, root: Path | None) -> Program | None:
    if (opened := open_workflow(source, compilation, root)) is None:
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
        tools=dict(sorted(compilation.tools.items())),
        agents=dict(sorted(compilation.agents.items())),
        examples=compilation.examples,
        unlabelled=compilation.unlabelled,
        **fields.plain("name", "description"),
    )
