"""How long commands take to start, beside importing LangGraph."""

import sys
from pathlib import Path

from benchmarks.speed.measuring import LATTICE, median, time_command
from benchmarks.speed.scaling import write_project
from benchmarks.speed.table import Line, faster

_HELP, _PEER = "`lattice --help`", "`import langgraph.graph`"
_COMMANDS = {
    _HELP: [*LATTICE, "--help"],
    "`lattice run`, one step": [*LATTICE, "run", "flow.json", "--input", "one.json"],
    "`lattice runs`": [*LATTICE, "runs"],
    _PEER: [sys.executable, "-c", "import langgraph.graph"],
}


def start_up(rounds: int, folder: Path) -> list[Line]:
    write_project(folder)
    (folder / "one.json").write_text('{"n": 1}')
    _warm_up, *turns = (
        {name: time_command(each, folder, folder / "home") for name, each in _COMMANDS.items()}
        for _ in range(1 + rounds)
    )
    took = {name: median([turn[name] for turn in turns]) for name in _COMMANDS}
    return [faster(name, took[name], took[_PEER], 5 if name == _HELP else None) for name in took]
