"""LangGraph's side of the journal's size benchmark, with its SQLite checkpointer and defaults."""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph

from benchmarks.journal_state import STEPS, State, edited, new_state


class Carried(TypedDict):
    records: State
    count: int


def take_step(case: str, step: int, carried: Carried) -> dict[str, object]:
    records = carried["records"]
    if case == "read":
        return {"count": len(records) + step}
    return {"records": edited(records, step) if case == "edited" else records}


def main(case: str, path: str) -> None:
    began = time.process_time()
    graph = StateGraph(Carried)
    graph.add_sequence([(f"s{step}", partial(take_step, case, step)) for step in range(STEPS)])
    graph.set_entry_point("s0")
    with SqliteSaver.from_conn_string(path) as saver:
        options = {"configurable": {"thread_id": "1"}, "recursion_limit": STEPS + 1}
        graph.compile(checkpointer=saver).invoke({"records": new_state(), "count": 0}, options)
    print(json.dumps([Path(path).stat().st_size, time.process_time() - began]))
    Path(path).unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
