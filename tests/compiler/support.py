"""What the compiler's tests share: a small catalogue, and ways to link and to run."""

import json

from lattice.compiler import Workflow, link
from lattice.interpreter.machine import Machine
from lattice.interpreter.progress import PriorProgress
from lattice.interpreter.scope import RunFacts
from lattice.lir.diagnostics import Report
from lattice.lir.program import Catalogue, Signature
from lattice.tables import read_examples

NUMBER = {"type": "number"}
STRING = {"type": "string"}


def record(optional=(), **fields):
    required = [name for name in fields if name not in optional]
    shape = {"type": "object", "properties": fields, "required": required}
    return shape | {"additionalProperties": False}


TOOLS = {
    "refund": Signature(
        arguments=record(order_id=STRING, amount=NUMBER, note=STRING, optional=["note"]),
        result=record(receipt=STRING),
    ),
    "lookup": Signature(
        arguments=record(kind={"enum": ["order", "invoice"]}),
        result=record(total=NUMBER, vip={"type": "boolean"}, optional=["vip"]),
        effect="read",
    ),
}
CATALOGUE = Catalogue(tools=TOOLS, agents={"helper": Signature(result=STRING)})


def linked(workflow, catalogue=CATALOGUE, **options):
    if not isinstance(workflow, Workflow):
        workflow = Workflow.load(workflow)
    return link(workflow, catalogue, read_examples=read_examples, **options)


def program_of(workflow, catalogue=CATALOGUE, **options):
    program, findings = linked(workflow, catalogue, **options)
    assert program, str(Report(findings))
    return program


def codes(workflow, catalogue=CATALOGUE, **options):
    return [finding.code for finding in linked(workflow, catalogue, **options).findings]


def saved(folder, nodes, output=None, *, file="flow.json", **top):
    path = folder / file
    document = {"lattice": 1, "name": path.stem, "nodes": nodes, "output": output} | top
    path.write_text(json.dumps(document))
    return path


def computing(code, schema=None):
    """A workflow with no nodes, whose output is this expression."""
    workflow = Workflow("compute", input=schema)
    workflow.output(f"{{{{ {code} }}}}")
    return workflow


def outcome_of(program, given):
    """Runs a program that has no effects."""
    return Machine(program, given, RunFacts("run", "2025-01-01T00:00:00Z"), PriorProgress()).outcome
