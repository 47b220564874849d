"""pydantic-graph's builder. It stores nothing."""

import asyncio
from contextlib import contextmanager
from itertools import pairwise

from pydantic_graph import GraphBuilder, StepContext, reduce_list_append


async def add_one(context: StepContext[None, None, int]) -> int:
    return context.inputs + 1


@contextmanager
def _running(builder):
    graph = builder.build()
    with asyncio.Runner() as runner:
        yield lambda given: runner.get_loop().run_until_complete(graph.run(inputs=given))


def _steps(builder, count):
    return [builder.step(add_one, node_id=f"s{step}") for step in range(count)]


def _gather(builder, steps):
    join = builder.join(reduce_list_append, initial_factory=list[int])
    builder.add(builder.edge_from(*steps).to(join), builder.edge_from(join).to(builder.end_node))


def chain(steps, folder):
    builder = GraphBuilder(input_type=int, output_type=int, auto_instrument=False)
    for source, target in pairwise([builder.start_node, *_steps(builder, steps), builder.end_node]):
        builder.add(builder.edge_from(source).to(target))
    return _running(builder)


def parallel(steps, folder):
    builder = GraphBuilder(input_type=int, output_type=list[int], auto_instrument=False)
    branches = _steps(builder, steps)
    builder.add(builder.edge_from(builder.start_node).to(*branches))
    _gather(builder, branches)
    return _running(builder)


def each(items, folder):
    builder = GraphBuilder(input_type=list[int], output_type=list[int], auto_instrument=False)
    (step,) = _steps(builder, 1)
    builder.add(builder.edge_from(builder.start_node).map().to(step))
    _gather(builder, [step])
    return _running(builder)
