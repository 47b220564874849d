"""One batch on the embedded model, with a record of what llama.cpp was asked to do."""

import asyncio
import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from lattice import Runtime, Workflow
from lattice.models.local import server as server_module

# This also runs on earlier commits, where the class has another name.
LlamaServer = getattr(server_module, "LlamaServer", None) or server_module.Server


class Sent(NamedTuple):
    """One request to llama.cpp."""

    server: LlamaServer
    path: str
    body: dict
    tokens: int
    """How many llama.cpp says that it evaluated."""


def record_requests() -> list[Sent]:
    """Return a list to which each later request to llama.cpp is added."""
    sent, post = [], LlamaServer._post

    async def recording(server, path, **body):
        reply = await post(server, path, **body)
        sent.append(Sent(server, path, body, evaluated(reply)))
        return reply

    LlamaServer._post = recording
    return sent


def evaluated(reply) -> int:
    results = reply if isinstance(reply, list) else [reply]
    return sum(each.get("timings", {}).get("prompt_n", 0) for each in results)


def cpu_seconds() -> float:
    """Return the CPU seconds of this process and the model's."""
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


async def run_rows(runtime: Runtime, folder: Path, rows: str) -> list:
    workflow = Workflow.load(folder / "workflow.yaml")
    runs = [run async for run in runtime.batch(workflow, folder / rows, again=True)]
    assert all(run.status == "completed" for run in runs), [run.error for run in runs]
    return [run.output for run in runs]


async def measure(folder: Path) -> dict:
    sent = record_requests()
    async with Runtime(folder / "lattice.toml") as runtime:
        await run_rows(runtime, folder, "first.jsonl")
        began, cpu = time.perf_counter(), cpu_seconds()
        sent.clear()
        outputs = await run_rows(runtime, folder, "rows.jsonl")
        return {
            "wall": time.perf_counter() - began,
            "cpu": cpu_seconds() - cpu,
            "requests": len(sent),
            "passes": sum(each.path == "/completion" for each in sent),
            "tokens": sum(each.tokens for each in sent),
            "outputs": outputs,
        }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure(Path(sys.argv[1])))))
