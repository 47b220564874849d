"""What waiting runs cost a real `lattice serve`: its start, its idle CPU, and a signal's time.

One server has 100 waiting runs and another has 100,000. They are measured side by side.
"""

import asyncio
import statistics
import tempfile
import time
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.api import serving
from benchmarks.common import parser_for, table
from lattice import Runtime, Workflow
from lattice.contracts.effects import Address
from lattice.runtime.driving.engine import new_id
from lattice.runtime.driving.signals import topic_of
from lattice.runtime.people.mailbox import request_id_of
from lattice.runtime.storage.journal_setup import open_journal

FLOW = """
lattice: 1
name: flow
input: {type: object, required: [n], properties: {n: {type: integer}}}
nodes:
  paid: {op: WAIT, event: paid, key: $in.n, schema: {type: number}, timeout: 30d, out: $vars.sum}
output: $vars.sum
"""
FEW = 100
IDLE_SECONDS = 30


async def fill(folder, runs):
    """Start one real run, and store copies of it that each wait for a key of their own."""
    (folder / "lattice.toml").touch()
    (folder / "flow.yaml").write_text(FLOW)
    path = folder / ".lattice" / "journal.db"
    async with Runtime(journal=path) as runtime:
        first = await runtime.run(Workflow.load(folder / "flow.yaml"), {"n": 0})
    with closing(open_journal(path)) as journal, journal.transaction():
        run, events = journal.runs.get(first.run_id), list(journal.runs.events(first.run_id))
        (wait,) = journal.requests.waiting(run.run_id)
        for n in range(1, runs):
            copy = replace(run, run_id=new_id("run"), input={"n": n})
            request_id = request_id_of(copy.run_id, Address(wait.step, wait.attempt))
            asked, topic = wait.asked | {"key": str(n)}, topic_of("paid", str(n))
            own = {"request": asked, "request_id": request_id}
            log = [replace(e, data=e.data | own) if "request" in e.data else e for e in events]
            journal.runs.add(copy)
            journal.runs.save(copy, log)
            journal.runs.release(copy.run_id)
            journal.requests.add(
                replace(wait, request_id=request_id, run_id=copy.run_id, asked=asked, topic=topic)
            )


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


async def measure(folders, sizes):
    async with AsyncExitStack() as stack:
        servers, processes, starts = [], [], []
        for folder in folders:
            server, client = await stack.enter_async_context(serving(folder))
            (await client.get(f"{server.url}/health")).raise_for_status()
            servers.append((server, client))
            processes.append(psutil.Process(server.process.pid))
            starts.append(cpu_seconds(processes[-1]))
        await asyncio.sleep(3)
        before = [cpu_seconds(each) for each in processes]
        await asyncio.sleep(IDLE_SECONDS)
        idle = [
            (cpu_seconds(p) - was) / IDLE_SECONDS for p, was in zip(processes, before, strict=True)
        ]
        times = [[] for _ in sizes]
        for turn in range(FEW):
            for (server, client), size, taken in zip(servers, sizes, times, strict=True):
                body = {"event": "paid", "key": turn * size // FEW, "data": turn}
                began = time.perf_counter()
                reply = await client.post(f"{server.url}/signals?wait=30", json=body)
                taken.append((time.perf_counter() - began) * 1000)
                assert reply.json()["run"]["output"] == turn
        return [
            ["CPU time to start", *(f"{each:.1f} s" for each in starts)],
            ["share of a core while idle", *(f"{each:.2%}" for each in idle)],
            ["memory", *(f"{each.memory_info().rss / 1e6:.0f} MB" for each in processes)],
            ["a signal: median", *(f"{statistics.median(each):.1f} ms" for each in times)],
            ["a signal: 90th percentile", *(f"{sorted(each)[89]:.1f} ms" for each in times)],
        ]


async def main():
    parser = parser_for(__doc__)
    parser.add_argument(
        "--runs", type=int, default=100_000, help="how many wait on the larger server"
    )
    sizes = FEW, parser.parse_args().runs
    with tempfile.TemporaryDirectory() as few, tempfile.TemporaryDirectory() as many:
        folders = Path(few), Path(many)
        for folder, size in zip(folders, sizes, strict=True):
            await fill(folder, size)
        rows = await measure(folders, sizes)
    print(table(["", *(f"{size:,} waiting" for size in sizes)], rows))


if __name__ == "__main__":
    asyncio.run(main())
