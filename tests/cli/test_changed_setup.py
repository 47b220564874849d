"""A finished batch is not served again once what answered it has changed."""

import json
import os
import sys

import pytest

from lattice import Runtime, tool
from lattice.testing import ScriptedModel
from tests.connectors.support import SMALL_SERVER

CALLING = """
    input: {type: object, required: [a], properties: {a: {type: integer}}}
    nodes: {t: {op: TOOL_CALL, tool: TOOL, args: {a: $in.a, b: 1}, out: $vars.t}}
    output: $vars.t
    """
ASKING = "nodes: {n: {op: LLM_WRITE, input: hi, max_words: 5, out: $vars.n}}\noutput: $vars.n"
RUN = ("run", "flow.yaml", "--input", "rows.csv", "--json")


@pytest.fixture(autouse=True)
def rows(project):
    project.write("rows.csv", "a\n1\n2\n")


def test_a_change_in_a_module_that_a_tool_imports_is_noticed(project):
    project.write("lattice.toml", 'tools.t = { python = "fees:fee", effect = "read" }')
    project.write("fees.py", "def fee(a, b):\n  from rates import eu\n  return a * eu.RATE")
    project.write("rates/eu.py", "from .base import RATE")
    project.workflow(CALLING.replace("TOOL,", "t,"))

    def run(base):
        project.write("rates/base.py", base)
        out, _ = project.spawn(
            *RUN, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        ).communicate()
        return [json.loads(line) for line in out.splitlines()]

    first = run("RATE = 2")
    assert run("# Checked in May.\nRATE  =  2") == first
    assert [line["output"] for line in run("RATE = 3")] == [3, 6]


async def batch_of(flow, **given):
    async with Runtime(**given) as runtime:
        return [run async for run in runtime.batch(flow, "rows.csv")]


def times(rate, effect="read", calls=None):
    def t(a: int, b: int) -> int:
        if calls is not None:
            calls.append(a)
        return a * rate

    return [tool(t, effect=effect)]


@pytest.mark.parametrize("key", ["", "key: $in.a"])
async def test_a_function_from_python_is_known_by_what_it_has_bound(project, key):
    flow = project.workflow(CALLING.replace("TOOL,", "t,") + key)
    first = await batch_of(flow, tools=times(2))
    assert await batch_of(flow, tools=times(2)) == first
    assert [run.output for run in await batch_of(flow, tools=times(3))] == [3, 6]
    assert [run.output for run in await batch_of(flow, tools=times(2))] == [2, 4]


@pytest.mark.parametrize("key", ["", "key: $in.a"])
async def test_the_rerun_repeats_no_payment(project, key):
    flow, paid = project.workflow(CALLING.replace("TOOL,", "t,") + key), []
    first = await batch_of(flow, tools=times(2, "once", paid))
    second = await batch_of(flow, tools=times(3, "once", paid))
    assert first[0].batch_id != second[0].batch_id
    assert sorted(paid) == [1, 2]


async def test_an_interrupted_batch_goes_on_and_is_then_worked_out_anew(project):
    flow = project.workflow(CALLING.replace("TOOL,", "t,"))
    project.write("rows.csv", "a\n" + "1\n" * 30)
    async with Runtime(tools=times(2)) as runtime:
        runs = runtime.batch(flow, "rows.csv", concurrency=1)
        first = await anext(runs)
        await runs.aclose()
    with pytest.warns(UserWarning, match="has changed since"):
        runs = await batch_of(flow, tools=times(3))
    assert (runs[0], runs[-1].output) == (first, 3)
    assert {run.output for run in await batch_of(flow, tools=times(3))} == {3}


async def test_another_model_answers_anew(project):
    flow = project.workflow(ASKING)
    await batch_of(flow, models=ScriptedModel({"n": "Old."}, name="old"))
    runs = await batch_of(flow, models=ScriptedModel({"n": "New."}, name="new"))
    assert [run.output for run in runs] == ["New."] * 2


def test_an_mcp_servers_script_and_settings_count_but_not_its_token(project, monkeypatch):
    script = project.write("server.py", SMALL_SERVER.read_text())
    command = json.dumps([sys.executable, "-S", "server.py"])
    env = 'env = { REGION = "${REGION}", API_TOKEN = "${API_TOKEN}" }'
    project.write("lattice.toml", f'[mcp.s]\ncommand = {command}\neffects.add = "read"\n{env}')
    project.workflow(CALLING.replace("TOOL,", "s.add,"))

    def batch(region, token):
        monkeypatch.setenv("REGION", region)
        monkeypatch.setenv("API_TOKEN", token)
        return project.lattice(*RUN).lines[0]["batch_id"]

    first = batch("eu", "token-0001")
    assert batch("eu", "token-0002") == first
    second = batch("us", "token-0002")
    script.write_text(script.read_text().replace('+ args["b"]', '- args["b"]'))
    assert len({first, second, batch("us", "token-0002")}) == 3


@pytest.mark.parametrize("file", ["weights.gguf", "embedder/model.onnx"])
def test_a_replaced_model_file_is_another_version(project, file):
    from lattice.runtime.setup.versions import version_of
    from lattice.service import Service

    settings = 'models.SMALL_EXEC = "local:weights.gguf"\nembedder = "embedder"'
    config, flow = project.write("lattice.toml", settings), project.workflow(ASKING)
    runnable = Service.open(config).workflows.check(flow).runnable()
    project.write(file, "one")
    before = version_of(runnable)
    assert version_of(runnable) == before
    project.write(file, "another")
    assert version_of(runnable) != before
