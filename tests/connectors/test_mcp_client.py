import json
import logging
import re
import sys
import threading
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from lattice import Runtime, Workflow
from lattice.testing import ScriptedModel
from tests.connectors.support import (
    SECRET,
    all_that_is_kept,
    calling,
    eventually,
    is_running,
    run,
    small_server,
)

WITH_TOKEN = 'env.API_TOKEN = "${SHOP_LOGIN}"\n'
NUMBER = {"type": "number"}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("SHOP_LOGIN", SECRET)


def blocks(*texts):
    return {"content": [{"type": "text", "text": each} for each in texts]}


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    """The SDK gives a stuck server two seconds to leave by itself."""
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.2)


def patience_for(tool):
    """A short time-out would catch the others too, on a busy machine."""
    return 0.5 if tool == "hang" else 60


async def test_the_time_server(project):
    page = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text(encoding="utf-8")
    config, text = re.findall(r"```(?:toml|yaml)\n(.*?)```", page, re.DOTALL)
    command = json.dumps([sys.executable, "-m", "mcp_server_time"])
    project.write("lattice.toml", config.replace('["uvx", "mcp-server-time"]', command))

    def edited(old, new):
        return Workflow.load(project.write("flow.yaml", text.replace(old, new)))

    async with Runtime() as runtime:
        now = await runtime.run(edited("day_of_week", "datetime"))
        assert now.output.endswith("+09:00")
        assert (await runtime.run(edited("", ""))).output.endswith("day")
        for old, new in [
            ("timezone", "time_zone"),
            ("day_of_week", "day_of_wek"),
            ("_time", "_tim"),
        ]:
            (first, *_) = (await runtime.check(edited(old, new))).findings
            assert "did you mean" in first.fix and old in first.fix
        nowhere = await runtime.run(edited("Asia/Tokyo", "Asia/Nowhere"))
        assert nowhere.error_code == "tool_error" and "Nowhere" in nowhere.error


def test_one_server_serves_a_batch_from_its_last_page_and_then_ends(project):
    small_server(project)
    calling(project, "s.add", a="number", b="number")
    project.write("rows.jsonl", "\n".join(f'{{"a": {n}, "b": 1}}' for n in range(40)))
    lines = project.lattice("run", "flow.yaml", "--input", "rows.jsonl", "--json").lines
    assert [each["output"] for each in lines] == list(range(1, 41))
    (pid,) = project.read_lines("starts")
    assert not is_running(pid)
    assert project.lattice("replay", lines[0]["run_id"]).status == 0
    assert len(project.read_lines("starts")) == 1


def test_a_server_that_no_workflow_uses_is_not_started(project):
    policy = '[[policies]]\nname = "p"\ntool = "s.pay"\nrequire = "$args.amount > 0"'
    small_server(project, f'{policy}\n[agents.helper]\ntools = ["s.add"]')
    project.workflow("nodes: {one: {op: PACK, value: 1, out: $vars.one}}\noutput: $vars.one")
    assert (run(project)["output"], project.read_lines("starts")) == (1, [])
    calling(project, "s.pay", "{amount: -1}")
    assert project.lattice("check", "flow.yaml").status == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('effects = { ad = "read" }', "did you mean `add`"),
        ('effects = { add = "raed" }', "'read', 'idempotent' or 'once'"),
        ("results = { ad = {} }", "did you mean `add`"),
        ('[[policies]]\nname = "p"\ntool = "s.pya"\nrequire = "false"', "did you mean `pay`"),
        ('url = "http://127.0.0.1/mcp"', "one of `command` and `url`"),
        ('env = { A = "${NOT_SET}" }', "export NOT_SET="),
    ],
)
def test_a_wrong_setting_is_explained(project, settings, words):
    small_server(project, settings)
    calling(project, "s.add")
    said = project.lattice("check", "flow.yaml")
    assert said.status == 2 and words in said.err
    assert not any(map(is_running, project.read_lines("starts")))


def test_a_missing_extra_says_how_to_install_it(project, monkeypatch):
    for name in [each for each in sys.modules if each.startswith("lattice.tools.mcp")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "mcp", None)
    small_server(project)
    calling(project, "s.add")
    assert 'pip install ".[mcp]"' in project.lattice("check", "flow.yaml").err


@pytest.mark.parametrize(
    ("reply", "schema", "value"),
    [
        (blocks('{"a": 1}'), "", {"a": 1}),
        (blocks('{"a": 1}'), 'type = "string"', '{"a": 1}'),
        (blocks('{"a": 1}'), 'type = "array"', [{"a": 1}]),
        (blocks('{"a": 1}', '{"a": 2}'), "", [{"a": 1}, {"a": 2}]),
        (blocks("00123"), "", "00123"),
        (blocks("123"), 'type = "integer"', 123),
        (blocks("[draft] one", "two"), "", "[draft] one\ntwo"),
        (blocks(), "", None),
        (blocks("x") | {"structuredContent": {"result": 1}}, "", {"result": 1}),
        (
            {"content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}]},
            "",
            "[image/png content left out]",
        ),
    ],
)
def test_results(project, reply, schema, value):
    small_server(project, f"results.say = {{ {schema} }}")
    calling(project, "s.say")
    line = run(project, reply)
    assert (line["status"], line["output"]) == ("completed", value)


def test_a_server_that_speaks_only_the_newest_protocol(project):
    small_server(project, "", "newest")
    calling(project, "s.add", "{a: 1, b: 2}")
    assert run(project)["output"] == 3


async def test_a_configured_agent_uses_a_servers_tool(project):
    small_server(project, 'effects.add = "read"\n[agents.helper]\ntools = ["s.add"]')
    workflow = project.workflow("""
        nodes: {sum: {op: AGENT, agent: helper, task: Add 2 and 3., out: $vars.sum}}
        output: $vars.sum
    """)
    replies = {"pick": "s.add", "fill_s_add": {"a": 2, "b": 3}, "pick_next": None, "answer": "5"}
    model = ScriptedModel({node: [reply] for node, reply in replies.items()})
    async with Runtime(models=model) as runtime:
        ended = await runtime.run(workflow)
    assert (ended.error, project.read_lines("calls")) == (None, ["add"])


def test_schemas_in_other_dialects(project):
    fields = {
        "email": {"type": "string", "pattern": r"^(?!\.)\S+@\S+$"},
        "pair": {"type": "array", "items": [NUMBER, NUMBER]},
    }
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}
    changes = {"new": {"inputSchema": schema | {"properties": fields}}}
    project.write("changes.json", json.dumps(changes))
    small_server(project)
    calling(project, "s.new")
    assert run(project, {"email": "a@b", "pair": [1, 2]})["output"] == "done"
    assert run(project, {"pair": [1, "x"]})["error_code"] == "invalid_arguments"


@pytest.mark.parametrize(
    ("tool", "given", "words"),
    [
        ("fail", {}, "no such account for [secret]"),
        ("die", {}, "login=[secret] | [secret] | out of memory | (exit status 1)"),
        ("hang", {}, "within 0.5 s"),
        ("pay", {"amount": 0}, "receipt"),
        ("say", blocks("x" * 2000), "more than 1,000 bytes"),
        ("say", {"content": 7}, "not a tool's result"),
    ],
)
def test_a_call_is_once_unless_declared_and_so_in_doubt(project, tool, given, words):
    small_server(project, f"{WITH_TOKEN}timeout = {patience_for(tool)}\nmax_bytes = 1000")
    calling(project, f"s.{tool}", json.dumps(given))
    line = run(project)
    assert (line["status"], project.read_lines("calls")) == ("in_doubt", [tool])
    assert words in line["error"]
    assert not any(map(is_running, project.read_lines("starts")))


@pytest.mark.parametrize("tool", ["die", "hang"])
def test_a_read_is_retried_on_a_restarted_server(project, tool):
    small_server(project, f'effects.{tool} = "read"\ntimeout = {patience_for(tool)}')
    calling(project, f"s.{tool}")
    assert (run(project)["output"], len(project.read_lines("starts"))) == ("done", 2)


def test_a_row_that_kills_the_server_fails_alone(project):
    small_server(project, 'effects.add = "read"')
    calling(project, "s.add", a="integer", b="integer")
    project.write("rows.csv", "a,b\n" + "".join(f"{a},0\n" for a in range(-13, 7)))
    lines = project.lattice("run", "flow.yaml", "--input", "rows.csv", "--json").lines
    assert [line["output"] for line in lines] == [None, *range(-12, 7)]


async def test_a_stuck_server_is_replaced_though_the_nodes_time_out_came_first(project):
    small_server(project, 'effects.hang = "read"')
    calling(project, "s.hang", more="timeout: 0.2")
    async with Runtime() as runtime:
        assert (await runtime.run(Workflow.load("flow.yaml"))).error_code == "timeout"
        (pid,) = project.read_lines("starts")
        eventually(lambda: not is_running(pid))
        calling(project, "s.hang")
        assert (await runtime.run(Workflow.load("flow.yaml"))).output == "done"


async def test_a_server_that_left_between_calls_leaves_no_doubt(project):
    small_server(project)
    calling(project, "s.leave")
    workflow = Workflow.load("flow.yaml")
    async with Runtime() as runtime:
        assert (await runtime.run(workflow)).status == "completed"
        eventually(lambda: not any(each.name == "lattice-mcp" for each in threading.enumerate()))
        assert (await runtime.run(workflow)).status == "completed"
    assert len(project.read_lines("starts")) == 2


def test_a_server_that_will_not_start(project):
    calling(project, "s.add")
    project.write("lattice.toml", '[mcp.s]\ncommand = ["./no-such-server"]')
    assert "`./no-such-server` cannot be run" in project.lattice("check", "flow.yaml").err
    small_server(project, "", "circles")
    assert "goes round in circles" in project.lattice("check", "flow.yaml").err
    small_server(project, f"{WITH_TOKEN}start_timeout = 1", "mute", "rubbish")
    said = project.lattice("check", "flow.yaml").err
    assert "within 1 s" in said and "not MCP: Welcome! Your token is [secret]" in said
    project.write("broken", "")
    said = project.lattice("check", "flow.yaml")
    assert said.status == 2 and "cannot log in with [secret]" in said.err


def test_a_server_gets_only_its_own_secrets_and_none_is_kept(project, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OTHER_TOKEN", "not for this server")
    small_server(project, WITH_TOKEN + 'env.GIT_AUTHOR_NAME = "Accounts desk"', "rubbish")
    calling(project, "s.environment")
    seen = run(project)["output"]
    assert (seen["API_TOKEN"], seen["GIT_AUTHOR_NAME"]) == ("[secret]", "Accounts desk")
    assert "OTHER_TOKEN" not in seen
    assert "s3cr3t" not in all_that_is_kept(project) + caplog.text


def test_the_sdks_own_spans_hold_no_secret(project, monkeypatch):
    provider, kept = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    # The global provider, which a host application would set, can be set only once.
    monkeypatch.setattr("mcp.shared._otel._tracer", provider.get_tracer("sdk"))
    small_server(project, WITH_TOKEN)
    calling(project, "s.say")
    assert "unknown to [secret]" in run(project)["error"]
    spans = "".join(each.to_json() for each in kept.get_finished_spans())
    assert "unknown to [secret]" in spans and "s3cr3t" not in spans


def pay_tool(arguments, result):
    def record(fields):
        required = [name for name in fields if name != "note"]
        return {"type": "object", "properties": fields, "required": required}

    return {"inputSchema": record(arguments), "outputSchema": record(result)}


@pytest.mark.parametrize(
    ("now", "words"),
    [
        (pay_tool({"amount": NUMBER, "note": {}}, {"receipt": {}, "note": {}}), None),
        (pay_tool({"cents": NUMBER}, {"receipt": {}}), "no longer fit"),
        (pay_tool({"amount": NUMBER}, {"id": {}}), "result.receipt is gone"),
        (pay_tool({"amount": NUMBER}, {"receipt": NUMBER}), "another type"),
        (None, "s.pay"),
    ],
)
def test_a_tool_that_changed_while_the_run_waited(project, now, words):
    small_server(project)
    project.workflow("""
        nodes:
          ask: {op: HUMAN, ask: Pay?}
          pay: {op: TOOL_CALL, tool: s.pay, args: {amount: 5}, after: [ask], out: $vars.paid}
        output: $vars.paid.receipt
    """)
    assert run(project)["status"] == "waiting"
    changes = project.write("changes.json", json.dumps({"pay": now}))
    said = project.lattice("answer", project.lattice("inbox", "--json").line["request_id"], "yes")
    if words:
        assert words in said.err and project.read_lines("calls") == []
        changes.unlink()
        said = project.lattice("resume")
    assert "R-1" in said.out and project.read_lines("calls") == ["pay"]


def test_a_busy_server_does_not_outlive_a_killed_lattice(project):
    small_server(project)
    calling(project, "s.hang")
    with project.spawn("run", "flow.yaml") as process:
        eventually(lambda: project.read_lines("calls"))
        process.kill()
    (pid,) = project.read_lines("starts")
    assert project.lattice("resume", "--json").line["status"] == "in_doubt"
    eventually(lambda: not is_running(pid))
