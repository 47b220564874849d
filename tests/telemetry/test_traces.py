import json
import socket
import subprocess
import sys
from textwrap import dedent

import pytest

from lattice import AgentResult, BaseAgent, Runtime, tool
from lattice.models import ModelReply
from lattice.testing import ScriptedModel

TICKET = "Please refund order A-1234 to Jo Private"
DESK = """
nodes:
  intent: {op: LLM_CLASSIFY, input: $in.text, labels: [refund, other], out: $vars.intent}
  each:
    op: MAP
    over: [1, 2]
    body:
      nodes:
        look: {op: TOOL_CALL, tool: look, args: {n: $tmp.item}, out: $tmp.found}
      output: $tmp.found
  ask: {op: HUMAN, after: [intent, each], ask: "Go on with {{ $in.text }}?"}
  last: {op: TOOL_CALL, after: [ask], tool: look, args: {n: 3}}
output: $vars.intent
"""
PLAIN = "nodes:\n  a: {op: PACK, value: 1, out: $vars.a}\noutput: $vars.a\n"


@tool(effect="read")
def look(n: int) -> str:
    return "a private result"


async def refund(project):
    usage = {"input_tokens": 30, "output_tokens": 2, "cached_tokens": 20}
    replies = ["refnd!", ModelReply("refund", **usage, response_id="r1", response_model="tiny-2")]
    model = ScriptedModel({"intent": replies}, name="tiny")
    async with Runtime(models=model, tools=[look]) as rt:
        run = await rt.run(project.workflow(DESK), {"text": TICKET})
    async with Runtime(models=model, tools=[look]) as rt:
        await rt.answer((await rt.inbox())[0], {"approved": True})
    return run


async def test_a_run_is_one_trace_across_its_resumes(project, collector):
    run = await refund(project)

    assert len({span.trace_id for span in collector.spans}) == 1
    first, second = collector.named("invoke_workflow flow")
    assert (first["lattice.status"], second["lattice.status"]) == ("waiting", "completed")
    assert first.parent is None and second.parent == first
    assert (first["gen_ai.workflow.name"], first["lattice.run_id"]) == ("flow", run.run_id)
    assert [span.parent for span in collector.named("verify")] == [first]
    assert [span.ancestry[1:-1] for span in collector.named("execute_tool look")] == [
        ["step each", "step each[]", "step each[]/look"],
        ["step each", "step each[]", "step each[]/look"],
        ["invoke_workflow flow", "step last"],
    ]
    happenings = [event.name for span in collector.named("step ask") for event in span.events]
    assert happenings == ["asked_person", "person_answered"]
    assert collector.service == "lattice"


async def test_each_model_attempt_follows_the_conventions(project, collector):
    await refund(project)

    answer, repair = collector.named("chat tiny")
    assert answer.parent == repair.parent == collector.named("step intent")[0]
    assert (answer["lattice.purpose"], repair["lattice.purpose"]) == ("answer", "repair")
    assert (repair.kind, repair["gen_ai.operation.name"]) == (repair.SPAN_KIND_CLIENT, "chat")
    usage = ("input_tokens", "output_tokens", "cache_read.input_tokens")
    assert [repair[f"gen_ai.usage.{each}"] for each in usage] == [30, 2, 20]
    assert repair["gen_ai.response.finish_reasons"] == ["stop"]
    assert (repair["gen_ai.response.id"], repair["gen_ai.response.model"]) == ("r1", "tiny-2")
    assert repair.parent["lattice.rung"] == "SMALL_EXEC"
    tokens = collector.metrics["gen_ai.client.token.usage"]
    assert sum(point.sum for about, point in tokens if about["gen_ai.token.type"] == "input") == 30
    runs = {about["lattice.status"]: n.as_int for about, n in collector.metrics["lattice.runs"]}
    assert runs == {"waiting": 1, "completed": 1}


@pytest.mark.parametrize("is_asked_for", [False, True])
async def test_content_is_sent_only_when_asked_for(project, collector, monkeypatch, is_asked_for):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", str(is_asked_for))

    await refund(project)

    for text in (b"Jo Private", b"a private result", b"refnd"):
        assert (text in collector.received) == is_asked_for


async def test_a_failure_is_marked_and_holds_no_secret(project, collector, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    monkeypatch.setenv("ERP_TOKEN", "tok-93hf82hf0s")

    @tool(effect="read")
    def post() -> str:
        raise RuntimeError("refused tok-93hf82hf0s")

    flow = project.workflow(
        "nodes:\n  a: {op: TOOL_CALL, tool: post, retry: {attempts: 1}}\noutput: 1"
    )
    async with Runtime(tools=[post]) as rt:
        await rt.run(flow)

    spans = [collector.named(n)[0] for n in ("execute_tool post", "step a", "invoke_workflow flow")]
    assert all(each.status.code == each.status.STATUS_CODE_ERROR for each in spans)
    assert all(each["error.type"] for each in spans)
    assert b"refused" in collector.received and b"93hf82" not in collector.received


class Echo(BaseAgent):
    async def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output=task)


async def test_routing_and_agents_have_spans(project, collector):
    flow = project.workflow("nodes:\n  do: {op: AGENT, task: hi, agents: [a, b]}\noutput: 1")
    async with Runtime(models=ScriptedModel({}), agents=[Echo("a"), Echo("b")]) as rt:
        await rt.run(flow)

    (route,) = collector.named("route")
    assert route["lattice.route.agents"] == ["a", "b"] and route.parent.name == "step do"
    (call,) = collector.named(f"call_agent {route['gen_ai.agent.name']}")
    assert call.parent.name == f"invoke_agent {route['gen_ai.agent.name']}"
    assert call.ancestry[:2] == ["invoke_workflow flow", "step do"]


def test_a_refused_workflow_still_has_its_verification(project, collector):
    project.workflow("nodes:\n  a: {op: PACK, value: $vars.nope}\noutput: 1")

    assert project.lattice("check", "flow.yaml").status == 1

    assert [span["lattice.is_safe"] for span in collector.named("verify")] == [False]


def test_logs_are_json_and_name_the_trace(project, collector, monkeypatch):
    monkeypatch.setenv("LATTICE_LOG", "info")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=billing")
    project.workflow(PLAIN)

    out, err = project.spawn("run", "flow.yaml", "--input", "{}", "--json").communicate()

    lines = [json.loads(line) for line in err.splitlines()]
    assert [each["event"] for each in lines] == ["run_started", "step_ended", "run_status"]
    (step,) = collector.named("step a")
    assert (lines[1]["trace_id"], lines[1]["span_id"]) == (step.trace_id.hex(), step.span_id.hex())
    assert lines[1]["run_id"] == json.loads(out)["run_id"]
    assert collector.headers["x-team"] == "billing"


def test_a_collector_that_never_answers_fails_nothing(project, monkeypatch):
    project.workflow(PLAIN)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(
            "OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}"
        )
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")
        command = project.spawn("run", "flow.yaml", "--input", "{}")
        out, err = command.communicate(timeout=120)  # Waiting for the export would take an hour.

    assert (command.returncode, out) == (0, "1\n")
    assert err.count("collector is not taking") == 1 and "Traceback" not in err


def test_an_exporter_that_is_not_installed_only_warns(project, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "carrier_pigeon")
    project.workflow(PLAIN)

    assert project.lattice("run", "flow.yaml", "--input", "{}").status == 0

    assert "telemetry is off: no exporter `carrier_pigeon`" in caplog.text


def test_without_the_extra_it_says_what_to_install_and_runs(project, monkeypatch, caplog):
    monkeypatch.setenv("LATTICE_LOG", "info")
    monkeypatch.setitem(sys.modules, "lattice.telemetry.observer", None)
    project.workflow(PLAIN)

    assert project.lattice("run", "flow.yaml", "--input", "{}").status == 0

    assert 'pip install ".[otel]"' in caplog.text


def test_a_refused_connection_is_one_warning_and_is_not_waited_for(project, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}"
        )
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")
        patient = "from lattice.telemetry import export; export.PATIENCE_SECONDS = 3600"
        err = in_a_host(project, patient, "asyncio.run(main()); asyncio.run(main())")

    (line,) = err.splitlines()
    assert "collector is not taking" in line and "refused" in line


async def test_a_collector_of_traces_alone_loses_no_span_of_a_batch(project, collector, caplog):
    collector.takes_metrics = False
    rows = project.write("rows.csv", "text\n" + "".join(f"row {n}\n" for n in range(750)))
    flow = project.workflow(PLAIN)
    async with Runtime(journal=":memory:") as rt:
        runs = [run async for run in rt.batch(flow, rows)]

    assert len(collector.spans) == 3 * len(runs) > 2048
    (warning,) = caplog.messages
    assert "not taking metrics" in warning


async def test_a_fork_is_a_trace_of_its_own_that_names_its_source(project, collector):
    async with Runtime() as rt:
        run = await rt.run(project.workflow(PLAIN))
        await rt.fork(run, "a")

    first, fork = collector.named("invoke_workflow flow")
    assert fork["lattice.forked_from"] == run.run_id and fork.trace_id != first.trace_id


@pytest.mark.parametrize("options", [[], ["--run"]])
def test_a_plan_shares_one_trace_with_its_proof_and_its_run(project, collector, options):
    project.write("lattice.toml", '[agents.echo]\npython = "echoing:Echo"')
    project.write("echoing.py", "from tests.telemetry.test_traces import Echo")

    assert project.lattice("plan", "Say hello", *options).status == 0

    assert {span.ancestry[0] for span in collector.spans} == {"plan"}
    assert collector.named("verify")
    assert len(collector.named("call_agent echo")) == len(options)


def in_a_host(project, before, after):
    project.workflow(PLAIN)
    program = f"""
import asyncio, logging, sys
from lattice import Runtime, Workflow
async def main():
    async with Runtime() as rt:
        await rt.run(Workflow.load("flow.yaml"))
{dedent(before)}
{dedent(after)}
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_off_it_loads_nothing(project):
    loaded = "[name for name in sys.modules if name.startswith(('opentelemetry', 'structlog'))]"
    in_a_host(project, "asyncio.run(main())", f"assert not {loaded}")


def test_the_hosts_globals_are_left_alone(project, collector, monkeypatch):
    monkeypatch.setenv("LATTICE_LOG", "warning")
    checks = """
        import structlog
        from opentelemetry import trace
        assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        assert not logging.root.handlers and not structlog.is_configured()
    """
    in_a_host(project, "asyncio.run(main())", checks)

    assert collector.named("step a")


def test_a_host_with_a_tracer_gets_the_run_under_its_own_span(project):
    setup = """
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        provider, kept = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(kept))
        trace.set_tracer_provider(provider)
        with trace.get_tracer("shop").start_as_current_span("request") as request:
            asyncio.run(main())
    """
    checks = """
        (run,) = [s for s in kept.get_finished_spans() if s.name == "invoke_workflow flow"]
        assert run.parent.span_id == request.get_span_context().span_id
        assert trace.get_tracer_provider() is provider
    """
    in_a_host(project, setup, checks)


async def test_a_wait_is_not_told_as_a_question(project, collector):
    async with Runtime() as runtime:
        await runtime.run(
            project.workflow("nodes: {w: {op: WAIT, event: e, key: 1}}\noutput: 1"), {}
        )
        await runtime.signal("e", 1)
    happenings = [event.name for span in collector.named("step w") for event in span.events]
    assert happenings == ["wait_began", "wait_ended"]
