"""What a step costs PostgreSQL, and how quick both journals are to search. No model is called.

python -m benchmarks.journal_postgres [steps] [search]
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg

from lattice import Runtime, Workflow, tool
from lattice.contracts.batches import BatchRecord, RowRecord
from lattice.contracts.journal import Journal
from lattice.contracts.runs import RunFilter, RunRecord
from lattice.models import ModelProfile, ModelReply
from lattice.runtime.storage.journal_setup import JournalSettings, copy_into, open_journal
from tests.journal.postgres import Postgres, ask

ROWS, STEPS, RUNS = 40, 10, 100_000
TEXT = "Please refund 40 on order A-1234, which came with a cracked lid. " * 4


@tool(effect="read")
async def look(text: str) -> int:
    return len(text)


@tool(effect="once")
async def pay(text: str) -> int:
    return len(text)


class Instant:
    """A model that answers at once."""

    profile = ModelProfile("instant", usd_per_mtok=(1, 1))

    async def complete(self, request: object) -> ModelReply:
        return ModelReply('{"label": "a"}', input_tokens=90, output_tokens=5)


CALL = {"op": "TOOL_CALL", "args": {"text": "$in.text"}}
KINDS: dict[str, Callable[[int], dict[str, Any]]] = {
    "a `read` tool": lambda n: CALL | {"tool": "look"},
    "a `once` tool": lambda n: CALL | {"tool": "pay"},
    "a `once` tool with a `key`": lambda n: CALL | {"tool": "pay", "key": f"$in.k{n}"},
    "a model call": lambda n: {"op": "LLM_CLASSIFY", "input": "$in.text", "labels": ["a", "b"]},
}


def count_messages() -> Counter[str]:
    """Count all that this thread sends from now on. The lease's thread adds a commit a second."""
    sent, execute = Counter[str](), psycopg.Connection.execute

    def counting(connection: Any, message: Any, *more: Any) -> Any:
        if isinstance(message, bytes) and threading.current_thread() is threading.main_thread():
            sent.update(trips=1, statements=message.count(b";\n") + 1)
            sent.update(commits=message.endswith(b"COMMIT"))
        return execute(connection, message, *more)

    psycopg.Connection.execute = counting  # type: ignore[assignment, method-assign]
    return sent


async def cost_of_a_row(url: str, sent: Counter[str], nodes: list[dict[str, Any]]) -> list[float]:
    fields = {name: {"type": "string"} for name in ("text", *(f"k{n}" for n in range(STEPS + 1)))}
    source = {
        "lattice": 1,
        "name": f"flow{random.getrandbits(32)}",
        "input": {"type": "object", "required": list(fields), "properties": fields},
        "nodes": {f"n{n}": node for n, node in enumerate(nodes)},
        "edges": [{"from": f"n{n}", "to": f"n{n + 1}"} for n in range(len(nodes) - 1)],
        "output": "done",
    }
    rows = ({name: f"{random.getrandbits(32)}" for name in fields} for _ in range(ROWS))
    with tempfile.TemporaryDirectory() as folder:
        flow, table = Path(folder, "flow.json"), Path(folder, "rows.jsonl")
        flow.write_text(json.dumps(source))
        table.write_text("\n".join(json.dumps(row | {"text": TEXT}) for row in rows))
        async with Runtime(models=Instant(), tools=[look, pay], journal=url) as runtime:
            await runtime.check(workflow := Workflow.load(flow))
            sent.clear()
            began = ask(url, "SELECT pg_current_wal_insert_lsn()")[0][0]
            async for run in runtime.batch(workflow, table):
                assert run.status == "completed", run.error
            log = ask(url, f"SELECT pg_current_wal_insert_lsn() - '{began}'")[0][0]
    return [n / ROWS for n in (sent["trips"], sent["statements"], sent["commits"], int(log))]


async def steps(server: Postgres) -> None:
    url, sent = server.new_database(), count_messages()
    print("| | round trips | statements | commits | bytes of WAL |\n|---|--:|--:|--:|--:|")

    def show(what: str, costs: list[float]) -> None:
        print(f"| {what} | {' | '.join(f'{abs(n):.1f}' for n in costs[:3])} | {costs[3]:,.0f} |")

    for n, (kind, node) in enumerate(KINDS.items()):
        await cost_of_a_row(url, sent, [node(0)])  # A page's first change logs all of it.
        one = await cost_of_a_row(url, sent, [node(0)])
        many = await cost_of_a_row(url, sent, list(map(node, range(STEPS + 1))))
        each = [(more - less) / STEPS for more, less in zip(many, one, strict=True)]
        if n == 0:
            show("a row, without its steps", [a - b for a, b in zip(one, each, strict=True)])
        show(kind, each)


def fill(journal: Journal) -> None:
    with journal.transaction():
        journal.batches.save(BatchRecord("batch_1", "", "triage", "", "", [], 0, None, RUNS, RUNS))
        journal.batches.add_rows("batch_1", [RowRecord(n, "", {}, {}) for n in range(RUNS)])
        for n in range(RUNS):
            run_id, given = f"run_{random.getrandbits(64):016x}", {"text": f"{TEXT} ticket {n}."}
            run = RunRecord(run_id, "triage", "", given, n, batch_id="batch_1", key=f"{n}")
            journal.runs.add(run)
            run.status, run.outcome = "completed" if n % 1000 else "failed", {"value": "refund"}
            journal.runs.save(run, [])
            journal.runs.release(run_id)
            journal.batches.set_run("batch_1", n, run_id)


def search(server: Postgres) -> None:
    def page(cursor: int | None = None, **wanted: Any) -> Callable[[Journal], object]:
        return lambda journal: journal.runs.search(RunFilter(**wanted), 50, cursor)

    questions: dict[str, Callable[[Journal], object]] = {
        "the newest 50 runs": page(),
        "a batch's oldest 50": page(50, batch_id="batch_1"),
        "a workflow's failed runs, 1 in 1,000": page(workflow="triage", statuses=["failed"]),
        "two statuses that none has": page(statuses=["waiting", "in_doubt"]),
        "by the start of an id": page(id_prefix="run_abc"),
        "by a start that all share": page(id_prefix="run_"),
        "by a workflow's key": lambda journal: journal.runs.with_key("triage", "7"),
        "a batch's rows by status": lambda journal: journal.batches.counts("batch_1"),
        "a batch's spending": lambda journal: journal.batches.spent("batch_1"),
    }
    with tempfile.TemporaryDirectory() as folder:
        path, url = Path(folder, "journal.db"), server.new_database()
        with closing(open_journal(path)) as journal:
            fill(journal)
        print(f"copied in {seconds(lambda: copy_into(JournalSettings(url=url), path)):.1f} s")
        print("| ms | SQLite | PostgreSQL |\n|---|--:|--:|")
        with closing(open_journal(path)) as local, closing(open_journal(url)) as shared:
            for name, question in questions.items():
                taken = ([seconds(question, each) for _ in range(5)] for each in (local, shared))
                print(f"| {name} |", *(f"{1000 * statistics.median(t):.1f} |" for t in taken))


def seconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["steps", "search"])
    parts = parser.parse_args().parts
    with Postgres(fsync="on", shared_buffers="128MB") as server:
        if "steps" in parts:
            asyncio.run(steps(server))
        if "search" in parts:
            search(server)


if __name__ == "__main__":
    main()
