"""A person's inbox over HTTP, with 100 and with 100,000 questions waiting, on both databases.

python -m benchmarks.inbox
"""

import asyncio
import statistics
import tempfile
import time
from contextlib import aclosing, closing
from dataclasses import replace
from pathlib import Path

from benchmarks.api import serving
from lattice import Runtime, Workflow
from lattice.runtime.storage.journal_setup import open_journal
from lattice.service import Service
from tests.journal.postgres import Postgres

PEOPLE = '[people]\nlead = { groups = "finance" }\nclerk = {}\n'
FLOW = """
lattice: 1
name: bills
nodes: {approve: {op: HUMAN, ask: Pay this bill, assignee: finance}}
output: done
"""
TIMES = 20


async def fill(folder, place, count):
    """Store copies of one real question. All are the lead's, but for the newest ten."""
    config = folder / "lattice.toml"
    async with Runtime(config=config, journal=place) as runtime:
        await runtime.run(Workflow.load(folder / "bills.yaml"), {})
    with closing(open_journal(place)) as journal:
        (real,) = journal.requests.open()
        for first in range(1, count, 1000):
            with journal.transaction():
                for number in range(first, min(first + 1000, count)):
                    copy = replace(real, request_id=f"ask_{number}")
                    copy.assignee = "clerk" if number >= count - 10 else "finance"
                    copy.opened_at += number / 1000
                    journal.requests.add(copy)
    async with aclosing(Service.open(config, journal=place)) as service:
        return {name: service.people.issue_token(name) for name in ("lead", "clerk")}


async def measure(folder, url, count):
    (folder / "lattice.toml").write_text(PEOPLE + (f'[journal]\nurl = "{url}"' if url else ""))
    (folder / "bills.yaml").write_text(FLOW)
    tokens = await fill(folder, url or folder / ".lattice" / "journal.db", count)
    requests = {
        "first page, all theirs": ("lead", "/inbox"),
        "last page, all theirs": ("lead", f"/inbox?cursor=ask_{count - 60}"),
        "first page, ten theirs": ("clerk", "/inbox"),
        "count, all theirs": ("lead", "/inbox/count"),
        "count, ten theirs": ("clerk", "/inbox/count"),
        "one question": ("lead", "/inbox/ask_50"),
    }
    async with serving(folder) as (server, client):
        for name, (person, path) in requests.items():
            headers, times = {"authorization": f"Bearer {tokens[person]}"}, []
            for _ in range(TIMES):
                began = time.perf_counter()
                (await client.get(server.url + path, headers=headers)).raise_for_status()
                times.append((time.perf_counter() - began) * 1000)
            print(f"  {name}: median {statistics.median(times):.0f} ms", flush=True)


if __name__ == "__main__":
    with Postgres() as postgres:
        for database in ("SQLite", "PostgreSQL"):
            for waiting in (100, 100_000):
                print(f"{database}, {waiting:,} waiting")
                address = postgres.new_database() if database == "PostgreSQL" else None
                with tempfile.TemporaryDirectory() as scratch:
                    asyncio.run(measure(Path(scratch), address, waiting))
