"""What the benchmarks share: their command line, rows kept between runs, and figures as text."""

import json
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from lattice.models.local import DEFAULT_MODEL
from lattice.tuning.eval.scoring import wilson

RUNS = Path(__file__).resolve().parent / "runs"

Row = dict[str, Any]


def parser_for(description: str, *, data: bool = False, model: bool = False) -> ArgumentParser:
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    if data:
        parser.add_argument("data", type=Path, help="a folder with a folder for each data set")
    if model:
        parser.add_argument("--model", default=DEFAULT_MODEL, help="what follows `local:`")
    return parser


def add_time_limit(parser: ArgumentParser) -> None:
    help_text = "start no row after this long; the same command goes on from there"
    parser.add_argument("--seconds", type=float, default=float("inf"), help=help_text)


def read_rows(path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


class KeptRows:
    """Finished rows, in a JSON Lines file, so that a benchmark goes on where it stopped."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._path = path
        self.rows = list(read_rows(path))

    def add(self, row: Row) -> Row:
        with self._path.open("a", encoding="utf-8") as lines:
            print(json.dumps(row), file=lines)
        self.rows.append(row)
        return row


def table(head: list[str], rows: list[list[Any]]) -> str:
    return "\n".join(
        f"| {' | '.join(map(str, row))} |" for row in [head, ["---"] * len(head), *rows]
    )


def share(hits: Sequence[bool], places: int = 0) -> str:
    """Format a share as a percentage, with its 95% interval."""
    value, low, high = (f"{each:.{places}%}" for each in wilson(sum(hits), len(hits)))
    return f"{value} ({low} to {high})"


def auroc(good: Sequence[float], bad: Sequence[float]) -> float:
    """Return how often a good answer scores more than a bad one. A tie counts half."""
    return fmean((one > other) + (one == other) / 2 for one in good for other in bad)
