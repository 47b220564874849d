"""A back office whose runs are made with a scripted model, and then looked at through a server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from lattice import Runtime, Workflow
from lattice.testing import ModelReply, ScriptedModel
from tests.api.serving import Server, eventually
from tests.support import Project

SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(2)>"
INVOICE = (
    "Danke 🙏🏽 𝔘nd Grüße! Invoice from ACME GmbH, dated 3 March 2025.\n"
    "Net 1.000,00 and tax 234,50, so the total is 1.234,50 EUR."
)
READ = {"supplier": "ACME GmbH", "date": "3 March 2025", "total": "1.234,50"}

_CONFIG = """
[tools]
refund = { python = "office_tools:refund", effect = "once" }
wire = { python = "office_tools:wire", effect = "once" }
gate = { python = "office_tools:gate", effect = "read" }

[[policies]]
name = "refunds-are-approved"
tool = "refund"
require = "approved()"

[agents.clerk]
tools = ["gate", "wire"]
"""
_TOOLS = """
import time
from pathlib import Path

def _note(line):
    with open(Path(__file__).with_name("ledger"), "a") as ledger:
        print(line, file=ledger)

def refund(order: str, amount: float) -> str:
    _note(f"{order} {amount:g}")
    return f"refunded {order}"

def wire(amount: int) -> str:
    "Send money."
    _note(f"wired {amount}")
    raise ConnectionError("the line dropped")

def gate(name: str) -> str:
    "Wait for a file, and read it."
    path = Path(__file__).with_name(name)
    while not path.exists():
        time.sleep(0.02)
    if not path.read_text():
        raise ValueError("it is empty")
    return path.read_text()
"""
_WORKFLOWS = {
    "refunds": """
input: {type: object, required: [order, amount], properties:
  {order: {type: string}, amount: {type: number}, text: {type: string}}}
nodes:
  approve: {op: HUMAN, ask: "Refund order {{ $in.order }}?", timeout: 2d, out: $vars.said}
  pay: {op: TOOL_CALL, tool: refund, args: {order: $in.order, amount: $in.amount}}
edges: [{from: approve, to: pay, when: $vars.said.approved}]
output: $vars.said
""",
    "invoices": """
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 2000}}}
nodes:
  read:
    op: LLM_EXTRACT
    input: $in.text
    schema: {type: object, required: [supplier, date, total], properties:
      {supplier: {type: string}, date: {type: string, format: date}, total: {type: number}}}
    quote: [supplier, date, total]
    checks: ["$out.total > 0"]
    repairs: 1
    min_confidence: 0.8
    out: $vars.invoice
  fix: {op: HUMAN, corrects: read, ask: Is this invoice read correctly?, out: $vars.invoice}
edges: [{from: read, to: fix, outcome: [unsure, failed]}]
output: $vars.invoice
""",
    "tickets": """
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 2000}}}
nodes:
  team:
    op: LLM_CLASSIFY
    input: $in.text
    labels: [billing, tech, legal]
    min_confidence: 0.8
    escalate: [{to: MEDIUM_PLAN, after: [unsure]}]
    out: $vars.team
  fix: {op: HUMAN, corrects: team, ask: "Which team should take this?", out: $vars.team}
edges: [{from: team, to: fix, outcome: [unsure, failed]}]
output: $vars.team
""",
    "topics": """
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 2000}}}
nodes:
  topics:
    op: LLM_CLASSIFY
    input: $in.text
    instruction: "Which topics do these {{ len($in.text) }} characters raise?"
    labels: {price: what it costs, speed: how long it takes, care: how staff behave}
    multiple: true
    min_confidence: 0.8
    out: $vars.topics
  fix: {op: HUMAN, corrects: topics, out: $vars.topics}
edges: [{from: topics, to: fix, outcome: [unsure, failed]}]
output: $vars.topics
""",
    "matches": """
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 2000}}}
nodes:
  pick:
    op: LLM_CHOOSE
    input: $in.text
    from: [{id: C-1, name: Acme Ltd}, {id: C-2, name: Acme GmbH}]
    allow_none: true
    min_confidence: 0.8
    out: $vars.customer
  fix: {op: HUMAN, corrects: pick, ask: "Which customer is this?", out: $vars.customer}
edges: [{from: pick, to: fix, outcome: [unsure, failed]}]
output: $vars.customer
""",
    "lines": """
input: {type: object, required: [amounts], properties:
  {amounts: {type: array, maxItems: 20000, items: {type: number}}}}
nodes:
  lines:
    op: MAP
    over: $in.amounts
    as: amount
    on_error: keep
    body:
      nodes:
        size: {op: SWITCH, value: "$tmp.amount"}
        refuse: {op: FAIL, message: it is negative}
        ask: {op: HUMAN, ask: "Pay {{ $tmp.amount }}?"}
      edges:
        - {from: size, to: refuse, when: "$tmp.amount < 0"}
        - {from: size, to: ask, when: "$tmp.amount >= 1000"}
      output: $tmp.amount
    out: $vars.paid
output: $vars.paid
""",
    "doubling": """
nodes:
  grow:
    op: LOOP
    start: 1
    as: size
    until: $out >= 8
    max_rounds: 5
    body:
      nodes: {twice: {op: PACK, value: "{{ $tmp.size * 2 }}", out: $tmp.next}}
      output: $tmp.next
    out: $vars.size
output: $vars.size
""",
    "wires": """
nodes:
  amount: {op: PACK, value: 5, out: $vars.amount}
  send: {op: TOOL_CALL, tool: wire, args: {amount: $vars.amount}, out: $vars.receipt}
edges: [{from: amount, to: send}]
output: $vars.receipt
""",
    "gated": """
input: {type: object, required: [name], properties: {name: {type: string}}}
nodes:
  wait: {op: TOOL_CALL, tool: gate, args: {name: $in.name}, retry: {attempts: 1}, out: $vars.word}
  shout: {op: PACK, value: "{{ $vars.word }}!", out: $vars.shout}
edges: [{from: wait, to: shout}]
output: $vars.shout
""",
    "hurried": "nodes: {ask: {op: HUMAN, ask: Quick, timeout: 1s}}\noutput: {}",
    "errand": "nodes: {do: {op: AGENT, agent: clerk, task: Say hello}}\noutput: {}",
}


def unsure(reply):
    return ModelReply(reply, input_tokens=40, output_tokens=2, confidence=0.41)


class Office(Server):
    def scripted(self, workflow, given, script):
        """The id of a run that has gone as far as it can."""

        async def run():
            folder = self.project.folder
            model, journal = ScriptedModel(script), folder / ".lattice/journal.db"
            async with Runtime(models=model, journal=journal) as runtime:
                return await runtime.run(Workflow.load(folder / f"{workflow}.yaml"), given)

        with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop.
            return thread.submit(lambda: asyncio.run(run())).result().run_id

    def question_of(self, run_id):
        return self.api.get(f"/runs/{run_id}/progress").json()["first_question"]

    def ended(self, run_id):
        def look():
            run = self.api.get(f"/runs/{run_id}").json()
            return run["status"] in ("completed", "failed", "cancelled") and run

        return eventually(look)

    def clear(self):
        """Cancels whatever waits, so that the inbox is empty."""
        for run in self.api.get("/runs", params={"status": "waiting"}).json()["items"]:
            self.api.post(f"/runs/{run['run_id']}/cancel", params={"wait": 50})


@contextmanager
def open_office(folder):
    project = Project(folder)
    project.write("lattice.toml", _CONFIG)
    project.write("office_tools.py", _TOOLS)
    for name, text in _WORKFLOWS.items():
        project.workflow(text, name)
    with Office(project) as office:
        yield office
