"""A project whose batches end with unsure rows: tickets for a head, and invoices on paper."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from lattice import Runtime, Workflow
from lattice.testing import ScriptedModel
from tests.api.office import unsure
from tests.api.serving import Server, eventually
from tests.documents.pages import pdf
from tests.support import Project

_CONFIG = """
[models]
SMALL_EXEC = "local:HuggingFaceTB/SmolLM2-135M-Instruct"

[tools]
note = { python = "clerk_tools:note", effect = "once" }
"""
_TOOLS = """
from pathlib import Path

def note(text: str, what: str) -> str:
    with open(Path(__file__).with_name("calls"), "a") as calls:
        print(what, text, file=calls)
    return what
"""
# The labels' names say nothing, so only examples can teach them.
TICKETS = """
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 200}}}
nodes:
  charge: {op: TOOL_CALL, tool: note, args: {text: $in.text, what: charged}}
  team:  # Who takes it.
    op: LLM_CLASSIFY
    after: charge
    input: $in.text
    labels: {north: the first desk, south: the second desk}
    learned: true
    min_confidence: 0.7
    out: $vars.team
  send: {op: TOOL_CALL, after: team, tool: note, args: {text: $in.text, what: $vars.team}}
output: {team: $vars.team}
"""
_READ = """op: LLM_EXTRACT, learned: false, min_confidence: 0.8, out: $tmp.invoice,
          quote: [seller, date, total], schema: {type: object, required: [seller, date, total],
          properties: {seller: {type: string}, date: {type: string, format: date},
          total: {type: number}}}"""
_WORKFLOWS = {
    "tickets": TICKETS,
    "scans": f"""
input: {{type: object, required: [text], properties: {{text: {{type: string}}}}}}
nodes:
  read: {{input: $in.text, {_READ}}}
output: $tmp.invoice
""",
    "mails": f"""
input:
  type: object
  required: [attachments]
  properties:
    attachments:
      type: array
      maxItems: 5
      items: {{type: object, required: [text], properties: {{text: {{type: string}}}}}}
nodes:
  each:
    op: MAP
    over: $in.attachments
    as: file
    body:
      nodes:
        read: {{input: $tmp.file.text, {_READ}}}
        fix: {{op: HUMAN, corrects: read, out: $tmp.invoice}}
      edges: [{{from: read, to: fix, outcome: unsure}}]
      output: $tmp.invoice
    out: $vars.all
output: $vars.all
""",
}
_THINGS = ("invoice", "refund", "card payment", "bill", "receipt", "subscription fee")
MONEY = [
    f"{start} {thing}" for thing in _THINGS for start in ("I was overcharged on my", "Pay back my")
]
_PARTS = ("app", "website", "server", "login page", "software", "browser plugin")
FAULTS = [
    f"The {part} {end}" for part in _PARTS for end in ("crashes with an error", "will not load")
]


def invoice(seller="Birch Lane Joinery", total="1.234,50"):
    """Two pages, with the totals on the second."""

    def lines(*texts):
        return lambda page: [page.drawString(50, 700 - 30 * at, x) for at, x in enumerate(texts)]

    first = lines(seller, "Ordered 3 March 2025", "Invoiced 04/05/2025")
    return pdf(first, lines("Net 1.000,00", f"Total {total} EUR"))


MISREAD = {"seller": "Joinery", "date": "3 March 2025", "total": "1.000,00"}


class Clerks(Server):
    def tickets(self, texts, workflow="tickets"):
        """The id of a batch that has ended."""
        rows = "\n".join(json.dumps({"text": each}) for each in texts)
        query = {"workflow": f"{workflow}.yaml", "filename": "tickets.jsonl"}
        batch_id = self.api.post("/batches", params=query, content=rows).json()["batch_id"]
        self.stopped(batch_id)
        return batch_id

    def stopped(self, batch_id):
        def look():
            batch = self.api.get(f"/batches/{batch_id}", params={"wait": 50}).json()
            return batch["status"] != "running" and batch

        return eventually(look, 200)

    def read(self, workflow, name, content, reply=None):
        """The run of a document that a scripted model misreads, and is unsure of."""
        (path := self.project.folder / name).write_bytes(content)

        async def run():
            folder = self.project.folder
            model = ScriptedModel({"read": reply or unsure(json.dumps(MISREAD))})
            async with Runtime(models=model, journal=folder / ".lattice/journal.db") as runtime:
                flow = Workflow.load(folder / f"{workflow}.yaml")
                return [each async for each in runtime.batch(flow, path)]

        with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop.
            (result,) = thread.submit(lambda: asyncio.run(run())).result()
        return result

    def unsure_rows(self, batch_id):
        return self.api.get("/inbox", params={"batch": batch_id}).json()["items"]

    def results(self, batch_id):
        reply = self.api.get(f"/batches/{batch_id}/results", params={"format": "jsonl"})
        return [json.loads(line) for line in reply.text.splitlines()]


def furnish(project):
    project.write("lattice.toml", _CONFIG)
    project.write("clerk_tools.py", _TOOLS)
    return {name: project.workflow(text, name) for name, text in _WORKFLOWS.items()}


@contextmanager
def open_clerks(folder):
    furnish(project := Project(folder))
    with Clerks(project) as clerks:
        yield clerks
