"""The child process, and the prompts that it keeps evaluated."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import psutil
import pytest

from lattice import Runtime
from lattice.contracts.models import ModelError
from lattice.models.local import LocalModel
from tests.local.support import request

pytestmark = pytest.mark.model

PARENT = """
import asyncio, pathlib, sys
from lattice.models.local import LocalModel
model = LocalModel(sys.argv[1], base=pathlib.Path(), context_tokens=256)
asyncio.run(model.prepare())
print("ready", flush=True)
input()
"""


def server_of(parent):
    (child,) = [each for each in parent.children() if "child.py" in " ".join(each.cmdline())]
    return child


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_child_dies_with_its_parent(gguf, cache):
    command = [sys.executable, "-c", PARENT, gguf]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"ready"
        child = server_of(psutil.Process(parent.pid))
        parent.kill()
    deadline = time.monotonic() + 30
    while is_running(child) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(child)


async def test_the_server_is_on_loopback_and_wants_its_key(model):
    await model.prepare()
    sockets = server_of(psutil.Process()).net_connections()
    (address,) = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    assert address.ip == "127.0.0.1"
    url = f"http://127.0.0.1:{address.port}/completion"
    assert httpx2.post(url, json={"prompt": "Hi"}, trust_env=False).status_code == 401


async def test_a_child_that_dies_is_replaced(model):
    await model.prepare()
    server_of(psutil.Process()).kill()
    asked = [model.complete(request("Is it on?")) for _ in range(3)]
    for outcome in await asyncio.gather(*asked, return_exceptions=True):
        if isinstance(outcome, Exception):  # The death had not been seen yet.
            assert isinstance(outcome, ModelError) and outcome.code == "unavailable"
    assert (await model.complete(request("Is it on?"))).finish == "stop"


async def test_a_row_that_kills_the_child_fails_alone(project, model, monkeypatch):
    complete = model.complete

    async def fragile(asked):
        if "poison" in asked.messages[-1].content:
            server_of(psutil.Process()).kill()
        return await complete(asked)

    monkeypatch.setattr(model, "complete", fragile)
    flow = project.workflow(
        """
        nodes:
          a:
            op: LLM_CLASSIFY
            input: $in.text
            labels: [food, sport]
            learned: false
            min_confidence: 0
            retry: {attempts: 2, backoff: 0s}
            out: $vars.a
        output: $vars.a
        """
    )
    project.write("rows.csv", "text\nbread\ntennis\npoison\nsoup\n")
    async with Runtime(models=model) as runtime:
        statuses = [run.status async for run in runtime.batch(flow, "rows.csv")]
    assert statuses == ["completed", "completed", "failed", "completed"]


async def test_nodes_that_take_turns_keep_their_prefixes_across_rows_and_runs(model, gguf):
    tasks = {
        node: f"Say whether the text is about {node}. " * 10 for node in ("cats", "tax", "tea")
    }

    async def fresh_tokens(model, row):
        asked = [request(row, node=node, system=task) for node, task in tasks.items()]
        replies = [await model.complete(each) for each in asked]
        return [reply.input_tokens - reply.cached_tokens for reply in replies]

    assert min(await fresh_tokens(model, "The first row.")) > 80
    assert max(await fresh_tokens(model, "Another one.")) < 20
    await model.aclose()
    later = LocalModel(str(gguf), base=Path(), context_tokens=2048)
    assert max(await fresh_tokens(later, "In a later run.")) < 20
    await later.aclose()
