"""One workflow on every side, in turns.

Each side has a process to itself, so that none pays for another's threads or garbage.
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.measuring import Took, median, megabytes_of, time_call
from benchmarks.speed.table import Line, faster

_TURN_SECONDS = 0.15
_WARM_UP_ITEMS = 20


class Side(NamedTuple):
    """One runtime in the comparison, with its options."""

    name: str
    module: str
    options: dict[str, object]


ASYNC, ONCE = "Lattice, `async def` read tools", "Lattice, `def` once tools"
NO_OPS = [
    Side(ASYNC, "lattice", {"is_async": True}),
    Side("Lattice, `def` read tools", "lattice", {}),
    Side("Lattice, PACK", "lattice", {"packs": True}),
]
_EFFECTS = [
    Side("Lattice, `def` idempotent tools", "lattice", {"effect": "idempotent"}),
    Side(ONCE, "lattice", {"effect": "once"}),
]
LANGGRAPH_SQLITE = [
    Side("LangGraph, SQLite", "langgraph", {"durability": "async"}),
    Side("LangGraph async, SQLite", "langgraph", {"durability": "async", "is_async": True}),
]
LANGGRAPH_BARE = [
    Side("LangGraph, no checkpointer", "langgraph", {}),
    Side("LangGraph async, no checkpointer", "langgraph", {"is_async": True}),
]
_OTHERS = [
    Side("LangGraph, SQLite at exit only", "langgraph", {"durability": "exit"}),
    Side("Burr, SQLite", "burr", {"persists": True}),
    Side("Burr, no persister", "burr", {}),
    Side("DBOS, SQLite", "dbos", {}),
    Side("pydantic-graph", "pydantic_graph", {}),
]
_SIDES = [*NO_OPS, *_EFFECTS, *LANGGRAPH_SQLITE, *LANGGRAPH_BARE, *_OTHERS]


def race(
    shape: str, size: int, rounds: int, rivals: list[Side], targets: dict[str, float]
) -> list[Line]:
    """Time every side in turns. Ratios, and the `targets` for them, are to the faster rival."""
    samples: dict[str, list[Took]] = {side.name: [] for side in _SIDES}
    with ExitStack() as stack:
        turns = {side.name: stack.enter_context(entered(side, shape, size)) for side in _SIDES}
        for _ in range(rounds):
            for name, take_turn in turns.items():
                samples[name] += take_turn()
    took = {name: median(each)._replace(megabytes=None) for name, each in samples.items()}
    rival = min(took[side.name] for side in rivals)
    return [faster(side.name, took[side.name], rival, targets.get(side.name)) for side in _SIDES]


@contextmanager
def entered(side: Side, shape: str, size: int) -> Iterator:
    """Start the side's process, and yield a function that has it take a turn."""
    pool = ProcessPoolExecutor(1, get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, pool:
        pool.submit(_Entrant.open, side, shape, size, Path(folder)).result()
        try:
            yield lambda: pool.submit(_Entrant.take_turn).result()
        finally:
            pool.submit(_Entrant.close).result()


class _Entrant:
    """What a side's process keeps between its turns."""

    _stack = ExitStack()

    @classmethod
    def open(cls, side: Side, shape: str, size: int, folder: Path) -> None:
        build = getattr(import_module(f"benchmarks.speed.sides.{side.module}"), shape)
        cls._run = cls._stack.enter_context(build(size, folder, **side.options))
        cls._name = side.name
        cls._given, cls._expected = {
            "chain": (7, 7 + size),
            "parallel": (7, [8] * size),
            "each": (list(range(size)), list(range(1, size + 1))),
        }[shape]
        cls._run(cls._given[:_WARM_UP_ITEMS] if shape == "each" else cls._given)

    @classmethod
    def take_turn(cls) -> list[Took]:
        samples, stop = [], time.perf_counter() + _TURN_SECONDS
        while not samples or time.perf_counter() < stop:
            took, result = time_call(cls._run, cls._given)
            # Not every peer keeps a map's order.
            if (sorted(result) if isinstance(result, list) else result) != cls._expected:
                raise AssertionError(f"{cls._name} gave {str(result)[:200]}")
            samples.append(took)
        most = megabytes_of(resource.getrusage(resource.RUSAGE_SELF))
        return [each._replace(megabytes=most) for each in samples]

    @classmethod
    def close(cls) -> None:
        cls._stack.close()
