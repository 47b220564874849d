"""Times Lattice beside its peers, and writes the table in docs/benchmarks/speed.md.

It needs the `bench` extra. Files go under $TMPDIR, which must be on a real disk.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import table
from benchmarks.speed.learned import learned_batch
from benchmarks.speed.race import ASYNC, LANGGRAPH_BARE, LANGGRAPH_SQLITE, ONCE, race
from benchmarks.speed.scaling import long_batch, long_map
from benchmarks.speed.starting import start_up


class Work(NamedTuple):
    """One measurement in the speed table."""

    title: str
    measure: Callable[[Path, Path | None], list[table.Line]]
    """Given an empty folder, and the data sets' folder."""
    needs_data: bool = False


def embedded(folder: Path, _: Path | None) -> list[table.Line]:
    # Imported late: what this process holds counts towards the peak memory of those it starts.
    from benchmarks.speed.embedded import embedded_batch

    return embedded_batch(5, folder)


WORK = {
    "chain": Work("chain of 20", lambda *_: race("chain", 20, 7, LANGGRAPH_SQLITE, {ASYNC: 10})),
    "map": Work(
        "MAP of 2,000", lambda *_: race("each", 2000, 3, LANGGRAPH_SQLITE, {ASYNC: 12, ONCE: 3})
    ),
    "parallel": Work("10 parallel", lambda *_: race("parallel", 10, 7, LANGGRAPH_BARE, {ASYNC: 1})),
    "long-map": Work("long MAP", lambda *_: long_map(20_000, 7)),
    "batch": Work("long batch", lambda folder, _: long_batch(100_000, folder)),
    "start": Work("start-up", lambda folder, _: start_up(5, folder)),
    "learned": Work(
        "learned tier", lambda folder, data: learned_batch(data, 10_000, 3, folder), needs_data=True
    ),
    "embedded": Work("embedded model", embedded),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORK", help=", ".join(WORK))
    parser.add_argument("--data", type=Path, help="the folder that holds banking77/")
    parser.add_argument("--print-only", action="store_true", help="leave the page as it is")
    options, load = parser.parse_args(), os.getloadavg()[0]
    possible = [name for name, work in WORK.items() if options.data or not work.needs_data]
    for name in set(options.names).difference(possible):
        parser.error(f"`{name}` needs --data" if name in WORK else f"there is no work `{name}`")
    measured = {}
    for work in (WORK[name] for name in options.names or possible):
        with tempfile.TemporaryDirectory() as folder:
            lines = work.measure(Path(folder), options.data)
        measured[work.title] = table.rendered(work.title, lines)
        print(*measured[work.title], sep="\n", flush=True)
    if not options.print_only:
        table.write(measured, [work.title for work in WORK.values()], load)


if __name__ == "__main__":
    main()
