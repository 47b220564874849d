import json
from dataclasses import dataclass

import pytest

from benchmarks.differential import reproduces
from lattice.compiler import Workflow, link
from lattice.lir.diagnostics import Report
from lattice.lir.program import Catalogue, Price, Program, Signature
from lattice.tables import read_examples
from lattice.verify import verify


def fields(*optional, **properties):
    required = [name for name in properties if name not in optional]
    return {"type": "object", "required": required, "properties": properties}


NUMBER, TEXT = {"type": "number"}, {"type": "string"}
CLAIM = fields(amount=NUMBER, iban=TEXT)
CATALOGUE = Catalogue(
    tools={
        "pay": Signature(arguments=fields("iban", amount=NUMBER, iban=TEXT)),
        "post": Signature(
            arguments=fields(
                *("amount", "count", "code", "kind", "lines"),
                amount={"type": "number", "exclusiveMinimum": 0},
                count={"type": "integer"},
                code={"type": "string", "pattern": "^A-[0-9]{4}$", "maxLength": 8},
                kind={"enum": ["debit", "credit"]},
                lines={"type": "array", "items": {"type": "number", "maximum": 10}},
            )
            | {"additionalProperties": False}
        ),
        "lookup": Signature(arguments=fields(), result=CLAIM, effect="read"),
        "tidy": Signature(arguments=fields(text=TEXT), result=TEXT, effect="read"),
        "on_file": Signature(arguments=fields(text=TEXT), result=TEXT, effect="read", facts=True),
        "memory.get": Signature(arguments=fields(text=TEXT), result=TEXT, effect="read"),
        "untyped": Signature(arguments=fields(), effect="read"),
    },
    agents={"clerk": Signature(capabilities=("search",), effect="read", max_nanos=10_000_000)},
    prices={
        "SMALL_EXEC": Price("small", (1.0, 2.0)),
        "MEDIUM_PLAN": Price("local:free", (0.0, 0.0)),
        "LARGE_JUDGE": Price("unpriced", None),
    },
)
HEADER = {
    "lattice": 1,
    "name": "test",
    "schemas": {"claim": CLAIM},
    "input": fields(
        "tip",
        text={"type": "string", "maxLength": 200},
        amount=NUMBER,
        tip=NUMBER,
        tier={"enum": ["gold", "silver", "tin"]},
        lines={"type": "array", "maxItems": 5, "items": CLAIM},
    ),
    "output": True,
}


@dataclass
class Checked:
    program: Program | None
    report: Report

    @property
    def problems(self):
        """Each error and warning, as its code and node."""
        return [(each.code, each.node) for each in self.report.findings if each.severity != "info"]

    def refutation(self, code, node=None):
        """The only problem, whose counterexample really breaks the rule when it is run."""
        assert self.problems == [(code, node)], self.report
        (finding,) = self.report.errors
        assert finding.verdict == "refuted", finding
        assert reproduces(self.program, CATALOGUE, finding), finding.counterexample
        return finding


@pytest.fixture
def check(tmp_path):
    """Checks a workflow's YAML, after adding the usual header. Callees are keyword arguments."""

    def write(name, text):
        given = {line.partition(":")[0].strip() for line in text.splitlines() if line[:1].isalpha()}
        header = (
            f"{key}: {json.dumps(value)}\n" for key, value in HEADER.items() if key not in given
        )
        (path := tmp_path / f"{name}.yaml").write_text("".join(header) + text)
        return path

    def checked(text, catalogue=CATALOGUE, **callees):
        for name, callee in callees.items():
            write(name, callee)
        workflow = Workflow.load(write("main", text))
        program, findings = link(workflow, catalogue, read_examples=read_examples)
        report = verify(program, catalogue) if program else Report()
        return Checked(program, Report((*findings, *report.findings), report.worst_case))

    return checked
