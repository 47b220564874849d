import json
import threading
from types import SimpleNamespace

import pytest

from lattice import Runtime, Workflow
from lattice.testing import ScriptedModel
from tests.ladder.support import ChatServer


@pytest.fixture
def workflow(tmp_path):
    """A workflow of one node, `n`, whose output is how that node ended."""

    def build(node, text=None, **inputs):
        defaults = {
            "input": "$in.text",
            "out": "$vars.n",
            "retry": {"attempts": 3, "backoff": "0s"},
        }
        fields = {"text": text or {"type": "string"}} | inputs
        facts = {name: f"$ctx.nodes.n.{name}" for name in ("outcome", "candidate", "error")}
        source = {
            "lattice": 1,
            "name": "one-node",
            "input": {"type": "object", "required": list(fields), "properties": fields},
            "nodes": {"n": defaults | node, "end": {"op": "PACK", "value": 1}},
            "edges": [{"from": "n", "to": "end", "outcome": ["ok", "unsure", "failed"]}],
            "output": {"value": "$vars.n ?? null"} | facts,
        }
        path = tmp_path / "workflow.json"
        path.write_text(json.dumps(source))
        return Workflow.load(path)

    return build


@pytest.fixture
def ask(workflow):
    """Runs a node on scripted replies, or on the given models."""

    async def run(node, text, *replies, models=None, text_schema=None):
        scripted = ScriptedModel({"n": list(replies)})
        async with Runtime(models=models or scripted, journal=":memory:") as runtime:
            run = await runtime.run(workflow(node, text_schema), {"text": text})
            events = [event async for event in runtime.events(run.run_id)]
        assert run.status == "completed", run.error
        return SimpleNamespace(
            **run.output,
            run=run,
            calls=run.model_calls,
            requests=scripted.requests,
            notes=lambda kind: [event.data for event in events if event.kind == kind],
        )

    return run


@pytest.fixture
def server():
    with ChatServer() as chat:
        thread = threading.Thread(target=chat.serve_forever, args=(0.01,))
        thread.start()
        yield chat
        chat.shutdown()
        thread.join()
