"""The table in docs/benchmarks/speed.md."""

import os
import platform
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.measuring import Took

PAGE = Path(__file__).parents[2] / "docs/benchmarks/speed.md"

_BEGIN, _END = "<!-- make bench: begin -->\n", "<!-- make bench: end -->\n"
_HEAD = [
    "| work | done by | wall, ms | CPU, ms | peak, MB | ratio, wall | ratio, CPU | target |",
    "|---|---|--:|--:|--:|--:|--:|---|",
]
_PACKAGES = ("langgraph", "langgraph-checkpoint-sqlite", "apache-burr", "dbos", "pydantic-graph")


class Line(NamedTuple):
    """One side's line in the table."""

    side: str
    took: Took
    ratio: tuple[float, float] | None = None
    """Of wall time, and of CPU time."""
    target: str = ""


def faster(side: str, took: Took, peer: Took, at_least: float | None = None) -> Line:
    ratio = (peer.wall / took.wall, peer.cpu / took.cpu)
    target = "" if at_least is None else verdict(f"{at_least:g} or more", ratio[0] >= at_least)
    return Line(side, took, ratio, target)


def verdict(target: str, is_met: bool) -> str:
    return f"{target}: {'met' if is_met else '**missed**'}"


def rendered(work: str, lines: list[Line]) -> list[str]:
    def cells(line: Line) -> list[str]:
        wall, cpu, megabytes = line.took
        figures = [wall * 1000, cpu * 1000, megabytes, *(line.ratio or (None, None))]
        return [work, line.side, *map(_figure, figures), line.target]

    return [f"| {' | '.join(cells(line))} |" for line in lines]


def write(measured: dict[str, list[str]], order: list[str], load: float) -> None:
    """Rewrite the table. Work that was not measured this time keeps its lines."""
    before, _, rest = PAGE.read_text().partition(_BEGIN)
    old, _, after = rest.partition(_END)
    body = [line for line in old.splitlines() if line.startswith("|") and line not in _HEAD]
    kept = {work: list(lines) for work, lines in groupby(body, lambda at: at.split(" | ")[0][2:])}
    lines = [line for work in order for line in (kept | measured).get(work, ())]
    table = "\n".join([*_HEAD, *lines, "", _conditions(load), ""])
    PAGE.write_text(before + _BEGIN + table + _END + after)


def _conditions(load: float) -> str:
    peers = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return (
        f"Last run on {platform.system()} {platform.machine()} with {os.cpu_count()} cores and"
        f" Python {platform.python_version()}, from a load average of {load:.1f}.\nPeers: {peers}."
    )


def _figure(number: float | None) -> str:
    if number is None:
        return ""
    return f"{number:,.{0 if number >= 100 else 1 if number >= 3 else 2}f}"
