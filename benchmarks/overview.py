"""How long the Overview takes over a large journal, and what other requests feel meanwhile.

python -m benchmarks.overview [RUNS]

One real run, with a model call, is copied until the journal has RUNS of them over 30 days.
"""

import asyncio
import statistics
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil

from lattice import Runtime
from lattice.runtime.storage.journal_setup import open_journal
from lattice.testing import ScriptedModel
from tests.api.serving import TOKEN, Server
from tests.support import Project

WORKFLOW = """
input: {type: object, properties: {text: {type: string, maxLength: 1000}}}
nodes:
  team: {op: LLM_CLASSIFY, input: $in.text, labels: [billing, tech], out: $vars.team}
  queue: {op: PACK, value: "{{ $vars.team }}-inbox", out: $vars.queue}
edges: [{from: team, to: queue}]
output: $vars.queue
"""
DAYS = 30


def fill(project, runs):
    path = project.folder / ".lattice/journal.db"

    async def run_one():
        async with Runtime(models=ScriptedModel({"team": "tech"}), journal=path) as runtime:
            return await runtime.run(project.workflow(WORKFLOW), {"text": "It is broken. " * 20})

    run_id = asyncio.run(run_one()).run_id
    with closing(open_journal(path)) as journal, journal.transaction():
        run, events = journal.runs.get(run_id), list(journal.runs.events(run_id))
        for number in range(1, runs):
            earlier = (1 - number / runs) * (DAYS - 1) * 86_400
            copy = replace(run, run_id=f"run_{number:016x}", started_at=run.started_at - earlier)
            journal.runs.add(copy)
            journal.runs.save(copy, [replace(each, at=each.at - earlier) for each in events])
            journal.runs.release(copy.run_id)
    return len(events)


def timed(client, path, **params):
    began = time.perf_counter()
    reply = client.get(path, params=params).raise_for_status()
    return time.perf_counter() - began, reply.json()


def main(runs=100_000):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        print(f"{runs:,} runs of {fill(project, runs)} events")
        with Server(project) as server:
            process, other, waits = psutil.Process(server.process.pid), server.client(TOKEN), []
            counted = threading.Event()

            def probe():
                while not counted.wait(0.05):
                    waits.append(timed(other, "/health")[0] * 1000)

            timed(other, "/health")
            memory, cpu = process.memory_info().rss, process.cpu_times().user
            prober = threading.Thread(target=probe)
            prober.start()
            began = time.perf_counter()
            first, overview = timed(server.api, "/overview", days=DAYS)
            while overview["unread_runs"]:
                overview = timed(server.api, "/overview", days=DAYS)[1]
            whole = time.perf_counter() - began
            counted.set()
            prober.join()
            assert overview["total"]["runs"] == overview["total"]["spent"]["calls"] == runs
            cpu, memory = process.cpu_times().user - cpu, process.memory_info().rss - memory
            later = statistics.median(
                timed(server.api, "/overview", days=DAYS)[0] for _ in range(9)
            )
        with Server(project) as server:
            again, overview = timed(server.api, "/overview", days=DAYS)
            assert (overview["unread_runs"], overview["total"]["runs"]) == (0, runs)
    print(f"after a restart: {again * 1000:.0f} ms")
    print(f"first figures after {first:.1f} s; all after {whole:.0f} s ({cpu:.0f} s of CPU)")
    print(f"later requests: {later * 1000:.0f} ms; memory gained: {memory / 1e6:.0f} MB")
    print(f"/health meanwhile: median {statistics.median(waits):.0f} ms, most {max(waits):.0f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
