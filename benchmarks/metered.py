"""A one-node workflow, and an embedded model that counts its calls, tokens and time."""

import json
import time
from collections import Counter
from pathlib import Path
from typing import Any

import psutil

from lattice import Workflow
from lattice.contracts.models import ModelReply, ModelRequest
from lattice.models.local import LocalModel


def model_cpu_seconds() -> float:
    """Return the CPU time of the model's process, which a busy machine inflates less."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


class MeteredModel(LocalModel):
    """The embedded model, with counts of its calls, tokens and time."""

    def __init__(self, name: str) -> None:
        super().__init__(name, base=Path())
        self.spent: Counter[str] = Counter()

    async def complete(self, request: ModelRequest) -> ModelReply:
        started, cpu = time.perf_counter(), model_cpu_seconds()
        reply = await super().complete(request)
        self.spent.update(
            calls=1,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            seconds=time.perf_counter() - started,
            cpu_seconds=model_cpu_seconds() - cpu,
        )
        return reply


def one_node(node: dict[str, Any], folder: Path) -> Workflow:
    """Make a workflow whose output is one node's `answer` and `confidence`. No head is asked."""
    fields = {"text": {"type": "string"}, "tools": {"type": "array", "items": {"type": "object"}}}
    node = {"min_confidence": 0} | node  # The benchmarks score every answer.
    source = {
        "lattice": 1,
        "name": "benchmark",
        "input": {"type": "object", "required": list(fields), "properties": fields},
        "nodes": {"ask": node | {"input": "$in.text", "learned": False, "out": "$vars.answer"}},
        "output": {"answer": "$vars.answer", "confidence": "$ctx.nodes.ask.confidence"},
    }
    path = folder / "workflow.json"
    path.write_text(json.dumps(source), "utf-8")
    return Workflow.load(path)
