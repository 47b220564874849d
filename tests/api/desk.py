"""A project whose tools can be held up, made to fail, and counted."""

import json

from tests.api.serving import eventually
from tests.providers.servers import Refusal

TOOLS = """
import asyncio
import os
from pathlib import Path

from lattice import NothingDone


def note(name, line):
    with open(name, "a", encoding="utf-8") as file:
        print(line, file=file)


def double(n: float) -> float:
    return n * 2


async def pay(gate: str) -> str:
    note(f"{gate}.calls", "called")
    while not Path(f"{gate}.open").exists():
        await asyncio.sleep(0.02)
    return "paid"


def need(gate: str) -> str:
    if not Path(f"{gate}.open").exists():
        raise NothingDone("it is shut")
    return "open"


def lose(gate: str) -> str:
    note(f"{gate}.calls", "called")
    if not Path(f"{gate}.open").exists():
        raise ConnectionError("the line went dead")
    return "paid"


def environment() -> list[str]:
    return list(os.environ.values())
"""
CONFIG = """
[tools]
double = { python = "desk_tools:double", effect = "read" }
hold = { python = "desk_tools:pay", effect = "read" }
need = { python = "desk_tools:need", effect = "read" }
environment = { python = "desk_tools:environment", effect = "read" }
pay = "desk_tools:pay"
lose = "desk_tools:lose"
"""
FLOW = """
input:
  type: object
  required: [n]
  properties: {n: {type: number}, text: {type: string}}
nodes:
  first: {op: TOOL_CALL, tool: double, args: {n: $in.n}, out: $vars.twice}
  second: {op: TOOL_CALL, tool: double, args: {n: $vars.twice}, out: $vars.result}
edges: [{from: first, to: second}]
output: $vars.result
"""
GATED = """
input: {type: object, required: [gate], properties: {gate: {type: string}}}
nodes:
  call: {op: TOOL_CALL, tool: TOOL, args: {gate: $in.gate}, retry: {attempts: 1}, out: $vars.r}
output: $vars.r
"""
# By its `kind`, a row ends in doubt, pays and then asks, or only asks.
STAGES = """
input: {required: [gate, kind], properties: {gate: {type: string}, kind: {type: string}}}
nodes:
  kind: {op: SWITCH, value: $in.kind}
  lose: {op: TOOL_CALL, tool: lose, args: {gate: "{{ $in.gate }}-lost"}}
  deposit: {op: TOOL_CALL, tool: pay, args: {gate: $in.gate}}
  ask: {op: HUMAN, ask: "Go on?", join: any}
edges:
  - {from: kind, to: lose, when: $in.kind == "lost"}
  - {from: kind, to: deposit, when: $in.kind == "paid"}
  - {from: kind, to: ask, when: $in.kind == "asks"}
  - {from: deposit, to: ask}
output: $in.kind
"""
ASK = """
nodes:
  approve: {op: HUMAN, ask: "May I?", out: $vars.approval}
output: $vars.approval.approved
"""
_REPLY = {"message": {"role": "assistant", "content": "Sorry"}, "finish_reason": "stop"}
WITHOUT_USAGE = Refusal(200, "", body=json.dumps({"choices": [_REPLY]}))
"""A model's reply that does not say how many tokens it took."""


def model_at(provider):
    return f'[models]\nSMALL_EXEC = {{ model = "ollama:small", base_url = "{provider.url}" }}'


def furnish(project, config=""):
    project.write("desk_tools.py", TOOLS)
    project.write("lattice.toml", CONFIG + config)
    project.workflow(FLOW)
    project.workflow(ASK, "ask")
    for tool in ("hold", "pay", "need", "lose"):
        project.workflow(GATED.replace("TOOL,", f"{tool},"), tool)
    return project


def start(server, workflow, **given):
    reply = server.api.post("/runs", json={"workflow": workflow, "input": given})
    assert reply.status_code == 201, reply.text
    return reply.json()["run_id"]


def settled(server, run_id):
    return server.api.get(f"/runs/{run_id}", params={"wait": 50}).json()


def act(server, run_id, action, **body):
    return server.api.post(f"/runs/{run_id}/{action}", params={"wait": 50}, json=body or None)


def upload(server, content, workflow="flow.yaml", filename="rows.csv", to="/batches", **options):
    params = {"workflow": workflow, "filename": filename, **options}
    return server.api.post(to, params=params, content=content)


def open_gate(server, gate):
    server.project.write(f"{gate}.open", "")


def calls(server, gate):
    return len(server.project.read_lines(f"{gate}.calls"))


def await_calls(server, gate, count=1):
    eventually(lambda: calls(server, gate) >= count)


def refusal(reply):
    return reply.status_code, reply.json().get("code")


def frames(reply):
    """Each server-sent event's name or id, and its data."""
    head = None
    for line in reply.iter_lines():
        field, _, value = line.partition(": ")
        if field in ("id", "event"):
            head = int(value) if field == "id" else value
        elif field == "data":
            yield head, json.loads(value)
