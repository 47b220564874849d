"""LangGraph's side of the journal's size benchmark, set up as in the speed benchmark."""

from functools import partial
from pathlib import Path
from typing import TypedDict

from langgraph.graph import START, StateGraph

from benchmarks.journal_state import STEPS, State, edited, new_state
from benchmarks.speed.sides.langgraph import CHECKPOINTS, running


class Carried(TypedDict):
    given: State
    count: int


def take_step(case: str, step: int, carried: Carried) -> dict[str, object]:
    records = carried["given"]
    if case == "read":
        return {"count": len(records) + step}
    return {"given": edited(records, step) if case == "edited" else records}


def bytes_stored(case: str, folder: Path) -> int:
    steps = [(f"s{step}", partial(take_step, case, step)) for step in range(STEPS)]
    graph = StateGraph(Carried).add_sequence(steps).add_edge(START, "s0")
    with running(graph, "given", folder, durability="async") as run:
        run(new_state())
    stored = (folder / CHECKPOINTS).stat().st_size
    (folder / CHECKPOINTS).unlink()
    return stored
