"""The journal's size and speed. No model is called.

python -m benchmarks.journal [size] [listing] [answering] [memory]

`size` needs the `bench` extra.
"""

import argparse
import asyncio
import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.journal_state import CASES, STEPS, edited, new_state
from benchmarks.speed.measuring import LATTICE, time_call
from lattice import Runtime, Workflow, tool

WAITING = 10

Call = Callable[[], Awaitable[object]]


@tool(effect="read")
async def keep(state: Any, step: int) -> Any:
    return state


@tool(effect="read")
async def edit(state: Any, step: int) -> Any:
    return edited(state, step)


@tool(effect="read")
async def count(state: Any, step: int) -> int:
    return len(state) + step


def workflow_of(folder: Path, **parts: object) -> Workflow:
    path = folder / "flow.json"
    path.write_text(json.dumps({"lattice": 1, "name": "bench", "output": 0, **parts}))
    return Workflow.load(path)


def chain(folder: Path, case: str) -> Workflow:
    name = {"read": "count", "passed on": "keep", "edited": "edit"}[case]
    nodes = {}
    for step in range(STEPS):
        state = f"$vars.s{step - 1}" if step and case != "read" else "$in.state"
        call = {"op": "TOOL_CALL", "tool": name, "args": {"state": state, "step": step}}
        nodes[f"s{step}"] = call | {"out": f"$vars.s{step}", "after": [f"s{step - 1}"][:step]}
    given = {"type": "object", "required": ["state"], "properties": {"state": {}}}
    return workflow_of(folder, input=given, nodes=nodes)


async def size(folder: Path) -> None:
    from benchmarks.journal_peer import bytes_stored

    print(f"{STEPS} steps over {len(json.dumps(new_state())) / 1e6:.2f} MB of state")
    for case in CASES:
        journal, began = folder / f"{case}.db", time.process_time()
        async with Runtime(tools=[keep, edit, count], journal=journal) as runtime:
            run = await runtime.run(chain(folder, case), {"state": new_state()})
            assert run.status == "completed", run.error
        took = time.process_time() - began
        print(f"  {case:10} Lattice   {journal.stat().st_size / 1e6:7.2f} MB {took:5.1f} s of CPU")
        peer, stored = time_call(bytes_stored, case, folder)
        print(f"  {case:10} LangGraph {stored / 1e6:7.2f} MB {peer.cpu:5.1f} s of CPU")


async def listing(folder: Path) -> None:
    print(f"Listing, with {WAITING} runs waiting (ms of CPU: median of 51 calls, of 3 commands)")
    homes = [folder / "few", folder / "many"]
    run_ids = [await _fill(home, runs) for home, runs in zip(homes, (100, 100_000), strict=True)]
    async with Runtime(journal=homes[0]) as small, Runtime(journal=homes[1]) as large:
        sides = [_listings(*each) for each in zip((small, large), homes, run_ids, strict=True)]
        for name in sides[0]:
            repeats = 3 if name.startswith("lattice") else 51
            few, many = await _median_ms([side[name] for side in sides], repeats)
            print(f"  {name:15} 100: {few:7.2f}  100,000: {many:7.2f}  ratio {many / few:.2f}")


def _listings(runtime: Runtime, home: Path, run_id: str) -> dict[str, Call]:
    async def events() -> object:
        return [event async for event in runtime.events(run_id)]

    return {
        "Runtime.runs": partial(runtime.runs, limit=100),
        "Runtime.inbox": runtime.inbox,
        "Runtime.events": events,
        "lattice runs": partial(_command, home, "runs"),
        "lattice inbox": partial(_command, home, "inbox"),
        "lattice show": partial(_command, home, "show", run_id),
    }


async def _fill(home: Path, runs: int) -> str:
    """Fill a journal with runs, and return the id of one that has completed."""
    home.mkdir()
    workflow = workflow_of(home, nodes={"ask": {"op": "HUMAN", "ask": "Go on?"}})
    async with Runtime(journal=home) as runtime:
        for _ in range(WAITING + 1):
            await runtime.run(workflow)
        done = await runtime.answer((await runtime.inbox())[0], {"approved": True})
    _copy_run(home / "journal.db", done.run_id, runs - WAITING - 1)
    return done.run_id


def _copy_run(journal: Path, run_id: str, copies: int) -> None:
    """Copy a run's rows in SQL, which takes a second where running it would take minutes."""
    with closing(sqlite3.connect(journal)) as database, database:
        database.execute("CREATE TEMP TABLE copies (new_id, new_run_id, new_request_id)")
        fresh = (
            (1000 + n, *(f"{k}_{os.urandom(8).hex()}" for k in ("run", "ask")))
            for n in range(copies)
        )
        database.executemany("INSERT INTO copies VALUES (?, ?, ?)", fresh)
        new = {
            "id": "new_id",
            "run": "new_id",
            "run_id": "new_run_id",
            "request_id": "new_request_id",
        }
        for table in ("runs", "events", "requests"):
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            own = (
                "run = (SELECT id FROM runs WHERE run_id = ?)" if "run" in columns else "run_id = ?"
            )
            values = ", ".join(new.get(column, column) for column in columns)
            sql = f"INSERT INTO {table} SELECT {values} FROM copies, {table} WHERE {own}"
            database.execute(sql, [run_id])


async def _median_ms(calls: list[Call], repeats: int) -> list[float]:
    """Time each call. They take turns, so that a busy spell slows them alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, taken in zip(calls, times, strict=True):
            began = _cpu_seconds()
            await call()
            taken.append(_cpu_seconds() - began)
    return [1000 * statistics.median(taken) for taken in times]


def _cpu_seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])


async def _command(home: Path, *args: str) -> float:
    """Run a command, and return the most memory that it was seen to hold, in MB."""
    environment = os.environ | {"LATTICE_HOME": str(home)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process, peak = psutil.Popen([*LATTICE, *args], cwd=home, env=environment, **quiet), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        await asyncio.sleep(0.05)
    assert process.returncode == 0, args
    return peak / 1e6


async def answering(folder: Path) -> None:
    print("Answering one item of a MAP: a tool, a question, a tool (ms of CPU: median of 5)")
    for items in (100, 1000):
        for waiting in (10, items):
            calls, took = await _time_answer(folder, items, waiting)
            print(f"  {items:5} items, {waiting:4} waiting: {took:6.1f} ms, {calls:g} call each")


async def _time_answer(folder: Path, items: int, waiting: int) -> tuple[float, float]:
    call = {"op": "TOOL_CALL", "tool": "counted", "args": {"n": "$tmp.n"}}
    nodes = {"first": call, "ask": {"op": "HUMAN", "ask": "Go on?"}, "last": call}
    edges = [{"from": "first", "to": "ask", "when": f"$tmp.n < {waiting}"}]
    body = {"nodes": nodes, "edges": [*edges, {"from": "ask", "to": "last"}], "output": "$tmp.n"}
    each = {"op": "MAP", "over": list(range(items)), "as": "n", "max_items": items, "body": body}
    calls = []

    async def counted(n: int) -> None:
        calls.append(n)

    journal = folder / f"{items}-{waiting}.db"
    async with Runtime(tools=[tool(counted, effect="read")], journal=journal) as runtime:
        await runtime.run(workflow_of(folder, nodes={"each": each}))
        requests = await runtime.inbox()
        calls.clear()
        (took,) = await _median_ms([lambda: runtime.answer(requests.pop(), {"approved": True})], 5)
    return len(calls) / 5, took


async def memory(folder: Path) -> None:
    print("A batch through `lattice run --out`, with one tool that does nothing")
    (folder / "idle.py").write_text("def nothing(n: int) -> int:\n    return n\n")
    tools = '[tools]\nnothing = { python = "idle:nothing", effect = "read" }\n'
    (folder / "lattice.toml").write_text(tools)
    given = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
    call = {"op": "TOOL_CALL", "tool": "nothing", "args": {"n": "$in.n"}}
    workflow_of(folder, input=given, nodes={"call": call})
    for rows in (500, 5000):
        lines = (f"{n},{os.urandom(1000).hex()}\n" for n in range(rows))
        (folder / "rows.csv").write_text("n,text\n" + "".join(lines))
        peak = await _command(folder, "run", "flow.json", "--input", "rows.csv", "--out", "out.csv")
        print(f"  {rows:6,} rows of 2 kB: {peak:.0f} MB at most")


def main() -> None:
    parts = {part.__name__: part for part in (size, listing, answering, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    options = parser.parse_args()
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(parts[name](Path(folder)))


if __name__ == "__main__":
    main()
