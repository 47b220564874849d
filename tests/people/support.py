"""Workflows that wait for people, and what a person does to a review sheet."""

import csv

from lattice import Runtime, Workflow
from lattice.contracts.models import ModelReply
from lattice.lir.values import as_text
from lattice.testing import ScriptedModel

INVOICE = {
    "type": "object",
    "required": ["number", "total"],
    "properties": {
        "number": {"type": "string"},
        "total": {"type": "number"},
        "due": {"type": "string", "format": "date"},
        "urgent": {"type": "boolean"},
        "note": {"type": ["string", "null"]},
        "supplier": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "city": {"type": "string"}},
        },
        "tags": {"type": "array", "items": {"type": "string"}},
        "lines": {
            "type": "array",
            "items": {"type": "object", "properties": {"amount": {"type": "number"}}},
        },
    },
}
CANDIDATE = {
    "number": "A-1",
    "total": 50,
    "due": "2025-03-04",
    "note": "thanks",
    "supplier": {"name": "Acme", "city": "Leeds"},
    "lines": [{"amount": 20}, {"amount": 30}],
}
SUPPLIERS = [{"id": "s1", "name": "Acme"}, {"id": 2, "name": "Bolt"}]
TEAMS = ["billing", "card_lost", "007"]

REFUND = """
input:
  type: object
  required: [order, amount]
  properties: {order: {type: string}, amount: {type: number}}
nodes:
  approve: {op: HUMAN, ask: "Refund {{ $in.amount }}?", timeout: 2d, out: $vars.approval}
  pay: {op: TOOL_CALL, tool: refund, args: {order: $in.order, amount: $in.amount}, out: $vars.paid}
edges:
  - {from: approve, to: pay, when: $vars.approval.approved}
policies:
  - {name: ask-first, tool: refund, require: approved()}
output: $vars.paid ?? null
"""


def set_up_shop(project):
    project.write("lattice.toml", '[tools]\nrefund = "shop:refund"\n')
    project.write(
        "shop.py",
        """
        from pathlib import Path

        def refund(order: str, amount: float) -> str:
            with Path(__file__).with_name("paid.txt").open("a") as ledger:
                print(order, file=ledger)
            return f"paid {order}"
        """,
    )


def ask_for_refund(project, workflow=REFUND):
    """Starts a run with the command, and gives the request that it waits on."""
    set_up_shop(project)
    project.workflow(workflow)
    said = project.lattice("run", "flow.yaml", "--input", '{"order": "A-1", "amount": 140}')
    assert said.status == 3, said.err
    return project.lattice("inbox", "--json").line


def unsure(reply):
    return ModelReply(as_text(reply), input_tokens=0, output_tokens=0, confidence=0.1)


def correcting(op, *args, **keys):
    """One LLM op whose output is its correction."""
    workflow = Workflow("flow")
    guess = getattr(workflow, op)("guess", *args, min_confidence=0.9, **keys)
    workflow.human("fix", corrects=guess)
    return workflow


def asking(schema=None, **keys):
    workflow = Workflow("flow")
    workflow.human("question", ask="Well?", schema=schema, **keys)
    return workflow


async def waiting_on(workflow, reply=None, given=None):
    """Runs it until it waits, and gives its newest request. An exception is the model's failure."""
    model = ScriptedModel({"guess": reply if isinstance(reply, Exception) else unsure(reply)})
    async with Runtime(models=model) as runtime:
        run = await runtime.run(workflow, given or {"text": "a letter"})
        assert run.status == "waiting", run.error
        return (await runtime.inbox())[-1]


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(path, rows, encoding="utf-8", **dialect):
    columns = dict.fromkeys(column for row in rows for column in row)
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(columns), **dialect)
        writer.writeheader()
        writer.writerows(rows)
