"""Workers on a real Temporal and a real PostgreSQL, all on this machine.

python -m benchmarks.cluster chaos [--rows 1000] [--seed 0]
python -m benchmarks.cluster scaling [--concurrency 1]
python -m benchmarks.cluster costs
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from collections import Counter
from contextlib import chdir, closing, contextmanager, nullcontext
from itertools import count, pairwise
from pathlib import Path

import psutil

from lattice import Runtime, Workflow
from tests.cluster.chaos import Chaos
from tests.cluster.rig import Rig
from tests.cluster.temporal import TemporalServer
from tests.journal.postgres import Postgres, ask
from tests.providers.servers import OpenAI

FAULTS = [
    *("kill_worker", "kill_worker", "freeze_worker", "kill_command", "restart_temporal"),
    *("kill_worker", "restart_postgres", "kill_worker"),
]
MODEL_SECONDS = 0.2
RUNS = 40
STEPS = {
    "read": "op: TOOL_CALL, tool: look, args: {n: $in.n}",
    "once": "op: TOOL_CALL, tool: pay, args: {n: $in.n}",
    "model": "op: LLM_CLASSIFY, input: Please refund it., labels: [refund, other]",
}
FRESH = count()


@contextmanager
def deployment():
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(fsync="on") as postgres,
        closing(TemporalServer(Path(folder))) as temporal,
        OpenAI("stand-in") as model,
    ):
        temporal.start()
        model.key, model.answer = None, '{"label": "refund"}'
        with Rig(Path(folder), postgres.new_database(), temporal.address, model.url) as rig:
            os.environ.update(rig.env)
            try:
                with chdir(rig.project.folder):
                    yield rig, postgres, temporal, model
            except Exception:
                for process in rig.processes:
                    print(f"{process.args[3]}, exit {process.poll()}:\n{process.said[-3000:]}")
                raise


async def batch(rig, workflow, rows):
    """Return the seconds from reading the file to its last result."""
    path = rig.rows(next(FRESH) for _ in range(rows))
    async with Runtime() as runtime:
        await runtime.check(workflow)
        began = time.perf_counter()
        statuses = Counter([run.status async for run in runtime.batch(workflow, path)])
        assert statuses == {"completed": rows}, statuses
        return time.perf_counter() - began


def chaos(options, rig, postgres, temporal, _):
    began = time.perf_counter()
    audit = Chaos(rig, postgres, temporal, options.rows, options.seed).run(FAULTS)
    print(f"{options.rows} rows in {time.perf_counter() - began:.0f} s, through {FAULTS}")
    print(f"{dict(audit.statuses)}; {audit.paid} paid")
    print(f"repeated: {len(audit.repeated)}; lost: {len(audit.lost)}")
    middle, longest = statistics.median(audit.take_overs), max(audit.take_overs)
    print(f"{len(audit.take_overs)} take-overs: median {middle:.1f} s, longest {longest:.1f} s")
    raise SystemExit(bool(audit.repeated or audit.lost or longest >= 10))


def scaling(options, rig, _postgres, _temporal, model):
    answer, workflow = model.answer, Workflow.load("sort.yaml")
    model.answer = lambda _: time.sleep(MODEL_SECONDS) or answer
    model.lock = nullcontext()  # It would otherwise answer one call at a time.
    rates = {}
    for workers in (1, 4):
        rig.workers(workers - len(rig.processes), f"--concurrency={options.concurrency}")
        slots = workers * options.concurrency
        asyncio.run(batch(rig, workflow, 10 * slots))  # Each worker loads its model's client.
        times = [asyncio.run(batch(rig, workflow, 30 * slots)) for _ in range(3)]
        rates[workers] = 30 * slots / statistics.median(times)
        print(f"{workers} workers: {rates[workers]:.1f} runs/s of {slots / MODEL_SECONDS:g}")
    print(f"ratio {rates[4] / rates[1]:.2f}")
    raise SystemExit(rates[4] < 3 * rates[1])


def chain(rig, kind, steps):
    names = [f"s{number}" for number in range(steps)]
    nodes = ", ".join(f"{name}: {{{STEPS[kind]}, out: $vars.{name}}}" for name in names)
    edges = ", ".join(f"{{from: {a}, to: {b}}}" for a, b in pairwise(names))
    text = "input: {type: object, required: [n], properties: {n: {type: integer}}}\n"
    text += f"nodes: {{{nodes}}}\nedges: [{edges}]\noutput: $vars.s0"
    return rig.project.workflow(text, f"{kind}{steps}")


async def latency(workflow):
    async with Runtime() as runtime:
        times = []
        for number in range(RUNS):
            began = time.perf_counter()
            assert (await runtime.run(workflow, {"n": number})).status == "completed"
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def cpu_of(pid):
    """Return the CPU seconds of a process and its children, living or dead."""
    process = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children()])


def costs(_, rig, postgres, temporal, _model):
    url, one_step = rig.env["RIG_DATABASE"], chain(rig, "read", 1)
    cluster, rig.cluster = rig.cluster, {}
    rig.machine("desk")
    alone = asyncio.run(latency(one_step))
    rig.cluster = cluster
    rig.machine("desk")
    worker = rig.worker()
    dispatched = asyncio.run(latency(one_step))
    print(f"one run of one step: {alone:.0f} ms in process, {dispatched:.0f} ms by a worker")

    ((backend,),) = ask(url, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
    server = psutil.Process(backend).ppid()
    pids = {"Temporal": temporal.process.pid, "PostgreSQL": server, "worker": worker.pid}
    before = {name: cpu_of(pid) for name, pid in pids.items()}
    seconds = asyncio.run(batch(rig, one_step, 5 * RUNS))
    for name, pid in pids.items():
        print(f"{name}: {(cpu_of(pid) - before[name]) / (5 * RUNS) * 1000:.1f} ms of CPU a run")
    print(f"{5 * RUNS / seconds:.0f} runs/s")

    def written(workflow):
        """Return the writing transactions and the bytes of WAL for each run."""
        sql = "SELECT txid_current(), (pg_current_wal_insert_lsn() - '0/0')::bigint"
        (start,) = ask(url, sql)
        asyncio.run(batch(rig, workflow, RUNS))
        return [(end - began) / RUNS for began, end in zip(start, *ask(url, sql), strict=True)]

    for kind in STEPS:
        short, long = written(chain(rig, kind, 1)), written(chain(rig, kind, 11))
        step = [(more - less) / 10 for less, more in zip(short, long, strict=True)]
        print(f"{kind}: a run of one step {short[0]:.1f} commits, {short[1]:.0f} B;", end=" ")
        print(f"each further step {step[0]:.1f} commits, {step[1]:.0f} B")


def main() -> None:
    parts = {part.__name__: part for part in (chaos, scaling, costs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--concurrency", type=int, default=1, help="of each worker")
    options = parser.parse_args()
    print(f"load average at the start: {os.getloadavg()[0]:.1f}")
    with deployment() as deployed:
        parts[options.part](options, *deployed)


if __name__ == "__main__":
    main()
