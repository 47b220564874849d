"""The HTTP API under load, against a real `lattice serve`.

python benchmarks/api.py crash   # 50 clients start 5,000 runs; the server is killed midway
python benchmarks/api.py list    # the run list, at 100,000 runs
python benchmarks/api.py upload  # a batch of 100,000 rows, and the server's pauses meanwhile
"""

import argparse
import asyncio
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import psutil

from lattice import Workflow
from lattice.contracts.outcomes import Outcome
from lattice.runtime.actions.starting import RunRequest, new_run
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup.bindings import Provided

TOKEN = "a-token-for-the-benchmark"
TOOLS = """
import asyncio

async def double(n: int) -> int:
    await asyncio.sleep(0.2)  # So that the kill finds runs under way, and others queued.
    return n * 2
"""
CONFIG = '[tools]\ndouble = { python = "bench_tools:double", effect = "idempotent" }'
FLOW = """
lattice: 1
name: flow
input: {type: object, required: [n], properties: {n: {type: integer}, text: {type: string}}}
nodes:
  call: {op: TOOL_CALL, tool: double, args: {n: $in.n}, out: $vars.twice}
output: $vars.twice
"""
TEXT = "Hello, I was charged twice for my order last week and would like a refund, please. " * 3


def furnish(folder):
    for name, text in {"bench_tools.py": TOOLS, "lattice.toml": CONFIG, "flow.yaml": FLOW}.items():
        (folder / name).write_text(text)


class Server:
    """A real `lattice serve` process, which can be killed and started again."""

    def __init__(self, folder):
        self.folder, self.url, self.process = folder, None, None

    async def start(self):
        env = os.environ | {"LATTICE_TOKEN": TOKEN, "LATTICE_HOME": str(self.folder / ".lattice")}
        command = [sys.executable, "-m", "lattice.cli", "serve", "--port", "0"]
        self.process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=subprocess.PIPE)
        greeting = await asyncio.to_thread(self.process.stdout.readline)
        self.url = re.search(r"http://[^/]+", greeting.decode())[0] + "/api"

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def client(self):
        headers = {"authorization": f"Bearer {TOKEN}"}
        return httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False, verify=False)


@asynccontextmanager
async def serving(folder):
    server = Server(folder)
    await server.start()
    try:
        async with server.client() as client:
            yield server, client
    finally:
        server.kill()


async def every_run(server, client, **params):
    params["limit"] = 500
    while params.get("cursor", True):
        page = (await client.get(f"{server.url}/runs", params=params)).json()
        for run in page["items"]:
            yield run
        params["cursor"] = page["next"]


@dataclass
class Crash:
    """The counts and timings of one crash test."""

    acknowledged_before_kill: int = 0
    unfinished_at_kill: int = 0
    retried: int = 0
    stored_but_unacknowledged: int = 0
    lost: int = 0
    stored: int = 0
    right: int = 0
    seconds: float = 0
    median_ms: float = 0
    p99_ms: float = 0


async def crash(folder, clients=50, runs=5000):
    """Kill the server under load. A client repeats only a request that got no answer."""
    furnish(folder)
    seen, acknowledged, waits = Crash(), {}, []
    numbers, is_midway, is_up = iter(range(runs)), asyncio.Event(), asyncio.Event()

    async def start_one(client, n):
        body = {"workflow": "flow.yaml", "input": {"n": n, "text": TEXT}}
        for _ in range(3):
            await is_up.wait()
            began = time.perf_counter()
            with suppress(httpx2.TransportError):
                headers = {"idempotency-key": f"order-{n}"}
                reply = await client.post(f"{server.url}/runs", json=body, headers=headers)
                waits.append(time.perf_counter() - began)
                return reply.raise_for_status()
            seen.retried += 1
        raise RuntimeError("the server keeps dropping a request")

    async def start_many():
        async with server.client() as client:
            for n in numbers:
                reply = await start_one(client, n)
                acknowledged[n] = reply.json()["run_id"]
                seen.stored_but_unacknowledged += reply.status_code == 200
                if len(acknowledged) >= runs // 2:
                    is_midway.set()

    async def kill_midway():
        await is_midway.wait()
        is_up.clear()
        server.kill()
        seen.acknowledged_before_kill = len(acknowledged)
        async with aclosing(engine_in(folder)) as engine:
            seen.unfinished_at_kill = len(engine.journal.runs.unfinished())
        await server.start()
        is_up.set()

    async with serving(folder) as (server, client):
        is_up.set()
        began = time.perf_counter()
        await asyncio.gather(kill_midway(), *(start_many() for _ in range(clients)))
        going = {"status": ["running", "interrupted"], "limit": 1}
        async with asyncio.timeout(150):
            while (await client.get(f"{server.url}/runs", params=going)).json()["items"]:
                await asyncio.sleep(0.1)
        seen.seconds = time.perf_counter() - began
        stored = {run["run_id"]: run["output_preview"] async for run in every_run(server, client)}
    seen.stored, seen.lost = len(stored), len(set(acknowledged.values()) - stored.keys())
    seen.right = sum(stored.get(run_id) == str(2 * n) for n, run_id in acknowledged.items())
    seen.median_ms = statistics.median(waits) * 1000
    seen.p99_ms = statistics.quantiles(waits, n=100)[-1] * 1000
    return seen


def engine_in(folder):
    return Engine(
        Provided.of(None, (), ()), folder / "lattice.toml", folder / ".lattice/journal.db"
    )


async def fill(folder, runs):
    """Store ended runs with no events, which a list does not read. The rare ones are the oldest."""
    async with aclosing(engine_in(folder)) as engine:
        runnable = engine.check(Workflow.load(folder / "flow.yaml")).runnable()
        with engine.journal.transaction():
            for n in range(runs):
                run = new_run(RunRequest(runnable, {"n": n, "text": TEXT if n else "Zanzibar"}))
                run.workflow, run.batch_id = ("flow", None) if n > 99 else ("rare", "batch_rare")
                engine.add(runnable, run, Outcome.ok(2 * n) if n > 99 else Outcome.failed("x", "y"))


async def listing(folder, runs=100_000):
    furnish(folder)
    await fill(folder, runs)
    async with serving(folder) as (server, client):
        began = time.perf_counter()
        ids = [run["run_id"] async for run in every_run(server, client)]
        assert len(set(ids)) == runs
        print(f"all {runs:,} runs, 500 a page: {time.perf_counter() - began:.1f} s")
        queries = {
            "the newest": {},
            "the oldest, by cursor": {"cursor": 60},
            "a rare workflow": {"workflow": "rare"},
            "a rare status": {"status": "failed"},
            "a common workflow and a rare status": {"workflow": "flow", "status": "failed"},
            "a batch": {"batch": "batch_rare"},
            "the start of an id": {"id": ids[-1][:10]},
            "common text": {"text": "refund"},
            "text in the oldest run alone": {"text": "zanzibar"},
        }
        for name, params in queries.items():
            times = []
            for _ in range(20):
                began = time.perf_counter()
                reply = await client.get(f"{server.url}/runs", params=params)
                times.append((time.perf_counter() - began) * 1000)
            found = len(reply.raise_for_status().json()["items"])
            print(f"{name}: {found} runs, median {statistics.median(times):.0f} ms", end="")
            print(f", worst {max(times):.0f} ms")


async def uploading(folder, rows=100_000):
    furnish(folder)
    content = ("n,text\n" + "".join(f'{n},"{TEXT}"\n' for n in range(rows))).encode()

    async def timed(name, method, path, **options):
        began, pause = time.perf_counter(), 0
        job = asyncio.create_task(client.request(method, server.url + path, **options))
        while not job.done():
            asked = time.perf_counter()
            (await client.get(f"{server.url}/health")).raise_for_status()
            pause = max(pause, time.perf_counter() - asked)
            await asyncio.wait([job], timeout=0.02)
        memory = psutil.Process(server.process.pid).memory_info().rss / 2**20
        took = time.perf_counter() - began
        print(f"{name}: {took:.1f} s; slowest /health {pause * 1000:.0f} ms; {memory:.0f} MB after")
        return job.result().raise_for_status()

    async with serving(folder) as (server, client):
        params = {"workflow": "flow.yaml", "filename": "rows.csv"}
        name = f"upload of {rows:,} rows, {len(content) / 2**20:.0f} MB"
        reply = await timed(name, "POST", "/batches", params=params, content=content)
        batch = f"/batches/{reply.json()['batch_id']}"
        await timed("progress", "GET", batch)
        await timed("cancel", "POST", f"{batch}/cancel")
        await timed("results as CSV", "GET", f"{batch}/results")


async def report_crash(folder):
    seen = await crash(folder)
    for name, value in vars(seen).items():
        print(f"{name}: {value:,.0f}")
    if seen.lost or not seen.stored == seen.right == 5000:
        sys.exit("a run was lost, doubled or wrong")


if __name__ == "__main__":
    parts = {"crash": report_crash, "list": listing, "upload": uploading}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(parts[parser.parse_args().part](Path(scratch)))
