"""What `eval`, `tune` and `learn` share: reading rows, and reporting the bad ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.terminal import FAILED, Terminal
from lattice.lir.errors import FileError, LatticeError

if TYPE_CHECKING:
    from lattice.lir.program import Program
    from lattice.runtime.actions.batches import BatchInput
    from lattice.tuning.data import Data

_PROBLEMS_SHOWN = 20

DataFile = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="Rows of `input` and `expected`: JSON Lines, JSON, CSV, TSV or xlsx."
    ),
]


def read_labelled(
    terminal: Terminal, source: "BatchInput", program: "Program", limit: int | None
) -> "Data":
    from lattice.tuning.data import read_data

    data = read_data(source, program, limit)
    list_problems(terminal, data.problems)
    if not data.cases:
        raise FileError("none of its rows can be used", where=source.path.name)
    return data


def list_problems(terminal: Terminal, problems: Sequence[LatticeError]) -> None:
    """A bad row fails alone: the command goes on, and exits 1."""
    for problem in problems[:_PROBLEMS_SHOWN]:
        terminal.note(f"error: {problem}")
        terminal.exit_with(FAILED)
    if (more := len(problems) - _PROBLEMS_SHOWN) > 0:
        terminal.note(f"and {more:,} more, from {problems[_PROBLEMS_SHOWN].where}")
