"""LangGraph's graph API. With a `durability`, it has the SQLite checkpointer."""

import asyncio
import operator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from typing import Annotated, TypedDict
from uuid import uuid4

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

CHECKPOINTS = "checkpoints.db"


class Number(TypedDict):
    given: int


class Gathered(TypedDict):
    given: int | list[int]
    results: Annotated[list[int], operator.add]


def add_one(state: Number):
    return {"given": state["given"] + 1}


async def add_one_async(state: Number):
    return {"given": state["given"] + 1}


def gather_one(state: Number):
    return {"results": [state["given"] + 1]}


async def gather_one_async(state: Number):
    return {"results": [state["given"] + 1]}


@contextmanager
def running(graph, output, folder, durability=None, is_async=False):
    path = durability and str(folder / CHECKPOINTS)
    with (_awaiting if is_async else _invoking)(graph, path) as invoke:

        def run(given):
            config = {"configurable": {"thread_id": uuid4().hex}, "recursion_limit": 1000}
            return invoke({"given": given}, config, durability=durability)[output]

        yield run


@contextmanager
def _invoking(graph, path):
    with SqliteSaver.from_conn_string(path) if path else nullcontext() as saver:
        yield graph.compile(checkpointer=saver).invoke


@contextmanager
def _awaiting(graph, path):
    with asyncio.Runner() as runner:
        complete, stack = runner.get_loop().run_until_complete, AsyncExitStack()
        saver = AsyncSqliteSaver.from_conn_string(path) if path else nullcontext()
        compiled = graph.compile(checkpointer=complete(stack.enter_async_context(saver)))
        try:
            yield lambda *args, **keywords: complete(compiled.ainvoke(*args, **keywords))
        finally:
            complete(stack.aclose())


def chain(steps, folder, is_async=False, **options):
    node = add_one_async if is_async else add_one
    graph = StateGraph(Number).add_sequence([(f"s{step}", node) for step in range(steps)])
    return running(graph.add_edge(START, "s0"), "given", folder, is_async=is_async, **options)


def parallel(steps, folder, is_async=False, **options):
    graph, node = StateGraph(Gathered), gather_one_async if is_async else gather_one
    for step in range(steps):
        graph.add_node(f"s{step}", node).add_edge(START, f"s{step}")
    return running(graph, "results", folder, is_async=is_async, **options)


def each(items, folder, is_async=False, **options):
    def send_each(state):
        return [Send("step", {"given": n}) for n in state["given"]]

    graph = StateGraph(Gathered).add_node("step", gather_one_async if is_async else gather_one)
    graph.add_conditional_edges(START, send_each, ["step"])
    return running(graph, "results", folder, is_async=is_async, **options)
