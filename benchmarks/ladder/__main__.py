"""Lattice beside Instructor and schema-constrained decoding, on one real model and the same rows.

    python -m benchmarks.ladder DATA

Each finished row is appended under benchmarks/runs/, so the same command carries on after a stop.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from benchmarks.common import (
    RUNS,
    KeptRows,
    parser_for,
)
from benchmarks.ladder.report import report
from benchmarks.ladder.tasks import Case, cases
from benchmarks.metered import MeteredModel, one_node
from lattice import Runtime, Workflow
from lattice.models.local.files import locate
from lattice.models.local.server import LlamaServer, ServerSettings
from lattice.util.cache import cache_key

TASKS = [
    "snips_get_weather+examples",
    "snips_search_creative_work+examples",
    "snips_get_weather",
    "snips_search_creative_work",
    "bfcl_simple",
    "bfcl_multiple",
]
METHODS = ["instructor", "constrained", "lattice"]
PEER_CONTEXT_TOKENS = 4096

Method = Callable[[Case], Awaitable[dict[str, Any]]]


def workflow_for(case: Case, folder: Path) -> Workflow:
    node: dict[str, Any] = {"instruction": {"$literal": case.instruction}}
    if case.tools:
        return one_node(node | {"op": "LLM_CHOOSE", "from": "$in.tools"}, folder)
    node |= {"op": "LLM_EXTRACT", "schema": case.schema}
    if case.quoted:
        node["quote"] = list(case.schema["properties"])
    if case.examples:
        rows = [
            json.dumps({"input": each.input, "expected": each.expected}) for each in case.examples
        ]
        (folder / "examples.jsonl").write_text("\n".join(rows), "utf-8")
        node["examples"] = "examples.jsonl"
    return one_node(node, folder)


@asynccontextmanager
async def lattice_method(model_name: str) -> AsyncIterator[Method]:
    model = MeteredModel(model_name)

    async def answer(case: Case) -> dict[str, Any]:
        model.spent = Counter()
        with tempfile.TemporaryDirectory() as folder:
            workflow = workflow_for(case, Path(folder))
            run = await runtime.run(workflow, {"text": case.text, "tools": case.tools})
        if run.status != "completed":
            return {"answer": None, "error": str(run.error), **model.spent}
        chosen = {"answer": {"tool": run.output["answer"]["id"]}} if case.tools else {}
        return run.output | chosen | model.spent

    async with Runtime(models={"SMALL_EXEC": model}, journal=":memory:") as runtime:
        try:
            yield answer
        finally:
            await model.aclose()


@asynccontextmanager
async def peer_method(name: str, model_name: str, folder: Path) -> AsyncIterator[Method]:
    from benchmarks.ladder.peers import Peers  # Lattice's own rows need no peer installed.

    server = await LlamaServer.start(
        locate(model_name, Path()), folder, ServerSettings(PEER_CONTEXT_TOKENS)
    )
    peers = Peers(server, folder / "peer-calls.jsonl")

    async def answer(case: Case) -> dict[str, Any]:
        peers.spent = Counter()
        return {"answer": await getattr(peers, name)(case)} | peers.spent

    try:
        yield answer
    finally:
        await server.aclose()


async def measure(options: argparse.Namespace, folder: Path, task: str, method: str) -> list[Any]:
    kept = KeptRows(folder / f"{options.split}-{task}-{method}.jsonl")
    wanted = cases(options.data, task, options.split, options.rows)
    rows = {row["id"]: row for row in kept.rows}
    if due := [case for case in wanted if case.id not in rows and not options.report]:
        opened = (
            lattice_method(options.model)
            if method == "lattice"
            else peer_method(method, options.model, folder)
        )
        async with opened as answer:
            for case in track(due, f"{task}, {method}", console=Console(stderr=True)):
                rows[case.id] = kept.add({"id": case.id} | await answer(case))
    return [(case, rows[case.id]) for case in wanted if case.id in rows]


async def main() -> None:
    parser = parser_for(__doc__, data=True, model=True)
    parser.add_argument("--rows", type=int, default=30)
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--split", default="test", choices=["test", "train"])
    parser.add_argument("--report", action="store_true", help="only report the finished rows")
    options = parser.parse_args()
    for task in options.tasks:
        if not (about := options.data / task.partition("+")[0] / "task.json").is_file():
            parser.error(f"there is no {about}")
    folder = RUNS / f"ladder-{cache_key(options.model)}"
    results = {
        (task, method): await measure(options, folder, task, method)
        for task in options.tasks
        for method in options.methods
    }
    print(report(results))


if __name__ == "__main__":
    asyncio.run(main())
