"""A large job beside a tenth of it."""

import csv
import json
from itertools import chain
from pathlib import Path

from benchmarks.speed.measuring import LATTICE, Took, median, time_command
from benchmarks.speed.race import NO_OPS, entered
from benchmarks.speed.table import Line, verdict

_MOST_TIMES = 12
_MOST_MEGABYTES = 300
_WORKFLOW = {
    "lattice": 1,
    "name": "bench",
    "input": {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}},
    "nodes": {"step": {"op": "TOOL_CALL", "tool": "add", "args": {"n": "$in.n"}, "out": "$vars.n"}},
    "output": {"sum": "$vars.n"},
}


def long_map(items: int, rounds: int) -> list[Line]:
    side = NO_OPS[1]
    with entered(side, "each", items // 10) as tenth, entered(side, "each", items) as whole:
        turns = [(tenth() + tenth() + tenth(), whole()) for _ in range(rounds)]
    small, large = (median([*chain(*each)]) for each in zip(*turns, strict=True))
    return _lines("items", items, small, large)


def long_batch(rows: int, folder: Path) -> list[Line]:
    """Time a batch, with a tenth of it before and after, so a slowing machine favours neither."""
    write_project(folder)
    before, large, after = (_time_batch(count, folder) for count in (rows // 10, rows, rows // 10))
    return _lines("rows", rows, median([before, after]), large)


def write_project(folder: Path) -> None:
    (folder / "flow.json").write_text(json.dumps(_WORKFLOW))
    (folder / "adding.py").write_text("def add(n: int) -> int:\n    return n + 1\n")
    (folder / "lattice.toml").write_text('[tools.add]\npython = "adding:add"\neffect = "read"\n')


def _time_batch(rows: int, folder: Path) -> Took:
    (folder / "rows.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(rows)))
    (results := folder / "results.csv").unlink(missing_ok=True)
    command = [*LATTICE, "run", "flow.json", "--input", "rows.csv", "--out", results.name]
    took = time_command(command, folder)
    with results.open(newline="", encoding="utf-8-sig") as file:
        if [int(row["sum"]) for row in csv.DictReader(file)] != list(range(1, rows + 1)):
            raise AssertionError("the batch's results are wrong")
    return took


def _lines(unit: str, size: int, small: Took, large: Took) -> list[Line]:
    ratio = (large.wall / small.wall, large.cpu / small.cpu)
    is_met = ratio[0] <= _MOST_TIMES and large.megabytes < _MOST_MEGABYTES
    target = verdict(f"{_MOST_TIMES} or less, under {_MOST_MEGABYTES} MB", is_met)
    return [Line(f"{size // 10:,} {unit}", small), Line(f"{size:,} {unit}", large, ratio, target)]
