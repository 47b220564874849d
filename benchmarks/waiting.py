"""What waiting runs cost a real `lattice serve`: its start, its idle CPU, and a signal's time.

One server has 100 waiting runs and another has 100,000. They are measured side by side. Each
also has as many open questions with reminders, notifications, and a trigger of each kind.
"""

import asyncio
import os
import statistics
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack, closing
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.api import serving
from benchmarks.common import parser_for, table
from benchmarks.triggers import delay
from lattice import Runtime, Workflow
from lattice.contracts.effects import Address
from lattice.runtime.driving.engine import new_id
from lattice.runtime.driving.signals import topic_of
from lattice.runtime.people.mailbox import request_id_of
from lattice.runtime.storage.journal_setup import open_journal
from tests.api.serving import eventually
from tests.mail.servers import PASSWORD, Authority, Dovecot, Smtp
from tests.support import Project
from tests.triggers.office import ECHOING, ENV

FLOW = """
lattice: 1
name: flow
input: {type: object, required: [n], properties: {n: {type: integer}}}
nodes:
  paid: {op: WAIT, event: paid, key: $in.n, schema: {type: number}, timeout: 30d, out: $vars.sum}
output: $vars.sum
"""
ASKING = """
lattice: 1
name: asking
nodes: {approve: {op: HUMAN, ask: Pay it?, assignee: finance, remind: 1d}}
output: {}
"""
PEOPLE = '[people]\nlead = { groups = "finance" }\nchief = { groups = "finance" }\n'
NOTIFIED = """
notify.smtp = "mailto://127.0.0.1:%d?from=ap@buyer.example"
people.lead = { groups = "finance", notify = "lead@buyer.example" }
people.chief = { groups = "finance", notify = "chief@buyer.example" }
"""
TRIGGERS = """
triggers.folder = { workflow = "echo.yaml", folder = "inbox" }
triggers.webhook = { workflow = "echo.yaml", webhook = "ORDERS_SECRET" }
triggers.cron = { workflow = "echo.yaml", cron = "@daily", input = { text = "report" } }
[triggers.mail]
workflow = "echo.yaml"
"""
FEW = 100
IDLE_SECONDS = 30


async def fill(folder, runs):
    """Start one real run, and store copies of it that each wait for a key of their own."""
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


async def open_questions(folder, count):
    """Ask one real question with a daily reminder, and store copies of it."""
    (folder / "asking.yaml").write_text(ASKING)
    path = folder / ".lattice" / "journal.db"
    async with Runtime(journal=path) as runtime:
        await runtime.run(Workflow.load(folder / "asking.yaml"), {})
    with closing(open_journal(path)) as journal, journal.transaction():
        (first,) = journal.requests.open()
        for number in range(1, count):
            journal.requests.add(replace(first, request_id=f"ask_{number:016x}", attempt=number))


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


async def measure(folders, sizes, smtp):
    async with AsyncExitStack() as stack:
        servers, processes, starts = [], [], []
        for folder in folders:
            server, client = await stack.enter_async_context(serving(folder))
            (await client.get(f"{server.url}/health")).raise_for_status()
            servers.append((server, client))
            processes.append(psutil.Process(server.process.pid))
            starts.append(cpu_seconds(processes[-1]))
        await asyncio.to_thread(eventually, lambda: len(smtp.sent) == 2 * len(folders), 240)
        for server, client in servers:  # Each run is indexed and counted once, which is not idling.
            (await client.get(f"{server.url}/runs", params={"text": "paid"})).raise_for_status()
            while (await client.get(f"{server.url}/overview")).json()["unread_runs"]:
                pass
        await asyncio.sleep(5)
        before = [cpu_seconds(each) for each in processes]
        await asyncio.sleep(IDLE_SECONDS)
        idle = [
            (cpu_seconds(p) - was) / IDLE_SECONDS for p, was in zip(processes, before, strict=True)
        ]
        times, before = [[] for _ in sizes], [cpu_seconds(each) for each in processes]
        for turn in range(FEW):
            for (server, client), size, taken in zip(servers, sizes, times, strict=True):
                body = {"event": "paid", "key": turn * size // FEW, "data": turn}
                began = time.perf_counter()
                reply = await client.post(f"{server.url}/signals?wait=30", json=body)
                taken.append((time.perf_counter() - began) * 1000)
                assert reply.json()["run"]["output"] == turn
        spent = [(cpu_seconds(p) - was) / FEW for p, was in zip(processes, before, strict=True)]
        for server, client in servers:
            triggers = (await client.get(f"{server.url}/triggers")).json()
            assert len(triggers) == 4 and not any(each["failing_since"] for each in triggers)
        delays = [[delay(Project(each), f"{n}.txt", str(n)) for n in range(5)] for each in folders]
        return [
            ["CPU time to start", *(f"{each:.1f} s" for each in starts)],
            ["share of a core while idle", *(f"{each:.2%}" for each in idle)],
            ["memory", *(f"{each.memory_info().rss / 1e6:.0f} MB" for each in processes)],
            ["a signal: median", *(f"{statistics.median(each):.1f} ms" for each in times)],
            ["a signal: 90th percentile", *(f"{sorted(each)[89]:.1f} ms" for each in times)],
            ["a signal: CPU time", *(f"{each * 1000:.1f} ms" for each in spent)],
            ["from a file to its run: worst of 5", *(f"{max(each):.1f} s" for each in delays)],
        ]


async def main():
    parser = parser_for(__doc__)
    parser.add_argument(
        "--runs", type=int, default=100_000, help="how many wait on the larger server"
    )
    sizes = FEW, parser.parse_args().runs
    os.environ.update(ENV, MAIL_PASSWORD=PASSWORD)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        authority, folders = Authority(scratch), [scratch / "few", scratch / "many"]
        (dovecot := stack.enter_context(closing(Dovecot(authority)))).start()
        (smtp := Smtp(authority, tls=None, requires_login=False)).start()
        stack.callback(smtp.stop)
        for folder, size in zip(folders, sizes, strict=True):
            (folder / "inbox").mkdir(parents=True)
            Project(folder).workflow(ECHOING, "echo")
            settings = NOTIFIED % smtp.port + TRIGGERS + dovecot.new_mailbox().settings()
            (folder / "lattice.toml").write_text(settings)
            await fill(folder, size)
            await open_questions(folder, size)
        rows = await measure(folders, sizes, smtp)
    print(table(["", *(f"{size:,} waiting" for size in sizes)], rows))


if __name__ == "__main__":
    asyncio.run(main())
