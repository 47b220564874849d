"""Measures the ledger: sequences of what users do, and a call's cost as the ledger grows.

python -m benchmarks.repeats sequences --count 10000
python -m benchmarks.repeats sequences --postgres     # on a server that it starts
python -m benchmarks.repeats growth
"""

import asyncio
import os
import secrets
import statistics
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, ExitStack, closing
from pathlib import Path

from benchmarks.common import add_time_limit, parser_for
from lattice import Runtime, Workflow
from lattice.journal.sqlite import SqliteJournal
from tests.durability.sequences import play

_SEQUENCES_A_JOURNAL = 100
_ROWS, _ROUNDS = 250, 24
_PAY = """
lattice: 1
name: pay
input: {type: object, required: [id], properties: {id: {type: string}}}
nodes: {pay: {op: TOOL_CALL, tool: pay, args: {id: $in.id}}}
output: done
"""


async def sequences(root: Path, first: int, count: int, url: str | None, seconds: float) -> None:
    tally, began, played = Counter[str](), time.monotonic(), 0
    for seed in range(first, first + count):
        if time.monotonic() - began > seconds:
            break
        folder = root / str(played // _SEQUENCES_A_JOURNAL) / "project"
        folder.mkdir(parents=True, exist_ok=True)
        tally += await play(seed, folder, url)
        played += 1
    print(f"{played:,} sequences from seed {first}, with no fault: {dict(tally)}")


async def pay(id: str) -> None:
    pass


def _fill(path: Path, calls: int) -> None:
    with closing(SqliteJournal(path)) as journal, journal.transaction():
        ids = (f"run_{secrets.token_hex(8)}" for _ in range(calls))
        journal.database.write_each(
            "INSERT INTO ledger VALUES (?, 1, ?2, 'pay', ?2, ?2, 0, NULL)",
            ((os.urandom(16), each) for each in ids),
        )


async def growth(root: Path, calls: int) -> None:
    """Run rows one at a time against an empty ledger and a full one, taking turns."""
    (root / "pay.yaml").write_text(_PAY)
    flow, rows = Workflow.load(root / "pay.yaml"), root / "rows.csv"
    times: dict[int, list[tuple[float, float]]] = {0: [], calls: []}
    async with AsyncExitStack() as stack:
        runtimes = {}
        for size in times:
            _fill(path := root / f"{size}.db", size)
            runtimes[size] = await stack.enter_async_context(Runtime(tools=[pay], journal=path))
        for turn in range(_ROUNDS):
            for size in sorted(times, reverse=turn % 2 == 1):
                rows.write_text("id\n" + "".join(f"{turn}-{n}\n" for n in range(_ROWS)))
                cpu, wall = time.process_time(), time.perf_counter()
                async for run in runtimes[size].batch(flow, rows, concurrency=1):
                    assert run.status == "completed"
                times[size].append((time.process_time() - cpu, time.perf_counter() - wall))
    for at, name in enumerate(("CPU", "wall")):
        empty, full = (statistics.median(each[at] for each in times[size]) for size in times)
        print(
            f"{name}: {empty / _ROWS * 1000:.3f} ms a row with no calls,"
            f" {full / _ROWS * 1000:.3f} ms with {calls:,}: {full / empty - 1:+.1%}"
        )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("what", choices=["sequences", "growth"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true")
    add_time_limit(parser)
    options = parser.parse_args()
    os.environ.pop("LATTICE_HOME", None)
    with ExitStack() as stack:
        root, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if options.postgres:
            from tests.journal.postgres import Postgres

            url = stack.enter_context(Postgres()).url("postgres")
        if options.what == "growth":
            asyncio.run(growth(root, options.calls))
        else:
            asyncio.run(sequences(root, options.seed, options.count, url, options.seconds))


if __name__ == "__main__":
    main()
