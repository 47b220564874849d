"""Lattice, through its public API, with the journal on disk."""

import asyncio
from contextlib import contextmanager

from lattice import Runtime, Workflow, tool


def add_one(n: int) -> int:
    return n + 1


async def add_one_async(n: int) -> int:
    return n + 1


def _adding(effect="read", is_async=False, packs=False):
    """Return a function that adds one step to a workflow."""
    if packs:
        return lambda flow, name, n: flow.pack(name, n + 1)
    function = tool(add_one_async if is_async else add_one, effect=effect)
    return lambda flow, name, n: flow.tool(name, function, args={"n": n})


def _taking(schema):
    given = {"type": "object", "required": ["given"], "properties": {"given": schema}}
    return Workflow("bench", input=given)


@contextmanager
def _running(flow, folder):
    async def run(given):
        ended = await runtime.run(flow, {"given": given})
        return ended.error or ended.output

    runtime = Runtime(journal=folder)
    with asyncio.Runner() as runner:
        complete = runner.get_loop().run_until_complete
        complete(runtime.__aenter__())
        try:
            complete(runtime.check(flow))
            yield lambda given: complete(run(given))
        finally:
            complete(runtime.__aexit__())


def chain(steps, folder, **options):
    flow, add = _taking({"type": "integer"}), _adding(**options)
    n = flow.input.given
    for step in range(steps):
        n = add(flow, f"s{step}", n)
    return _running(flow, folder)


def parallel(steps, folder, **options):
    flow, add = _taking({"type": "integer"}), _adding(**options)
    flow.output([add(flow, f"s{step}", flow.input.given) for step in range(steps)])
    return _running(flow, folder)


def each(items, folder, **options):
    flow = _taking({"type": "array", "items": {"type": "integer"}, "maxItems": items})
    add = _adding(**options)
    flow.map("each", flow.input.given, lambda body, n: add(body, "step", n))
    return _running(flow, folder)
