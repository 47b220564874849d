import asyncio
import multiprocessing

import pytest

from lattice import Runtime, Workflow


def double(n: int) -> int:
    return 2 * n


def run_a_plain_function():
    async def run():
        flow = Workflow("doubling")
        flow.tool("double", double, args={"n": 2}, timeout="20s")
        async with Runtime(journal=":memory:") as runtime:
            assert (await runtime.run(flow, {})).output == 4

    asyncio.run(run())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_call_a_plain_function():
    run_a_plain_function()
    child = multiprocessing.get_context("fork").Process(target=run_a_plain_function)
    child.start()
    child.join()
    assert child.exitcode == 0
