"""What the journal holds after large state, a server that echoes its key, and a killed call."""

import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lattice import Runtime

ASKS = """
nodes:
  kind: {op: LLM_CLASSIFY, input: hello, labels: [a, b], retry: {attempts: 1}}
output: done
"""
HEADER_KEY, QUERY_KEY = "sk-header-0123456789", "query-0123456789"


class Echo(BaseHTTPRequestHandler):
    """Fails with `server.status`, quoting both keys. With no status, it hangs."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.was_called.set()
        if self.server.status is None:
            self.server.is_over.wait()
            return
        body = json.dumps({"message": f"{self.headers['Authorization']} {QUERY_KEY}"}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(project, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.status, server.was_called, server.is_over = (
            None,
            threading.Event(),
            threading.Event(),
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("SERVER_PASS", HEADER_KEY)
        project.workflow(ASKS)
        project.write(
            "lattice.toml",
            f"""
            [models.SMALL_EXEC]
            model = "openai:m"
            base_url = "http://127.0.0.1:{server.server_port}/v1?key={QUERY_KEY}"
            api_key_env = "SERVER_PASS"
            usd_per_mtok = [1, 1]
            """,
        )
        yield server
        server.is_over.set()
        server.shutdown()


@pytest.mark.parametrize("status", [404, 500])
def test_a_key_that_a_server_echoes_is_not_stored(project, server, status):
    server.status = status
    project.lattice("run", "flow.yaml")
    run = project.lattice("runs", "--json").line
    assert f"HTTP {status}" in run["error"]
    stored = run["error"] + project.lattice("show", run["run_id"], "--json").out
    stored += (project.folder / ".lattice/journal.db").read_text(errors="replace")
    assert HEADER_KEY not in stored
    assert QUERY_KEY not in stored


def test_a_paid_call_that_is_killed_is_charged_in_full(project, server):
    with project.spawn("run", "flow.yaml") as process:
        assert server.was_called.wait(60)
        process.kill()
    killed = project.lattice("runs", "--json").line
    events = project.lattice("show", killed["run_id"], "--json").lines
    (reserved,) = [each["data"]["reserved"] for each in events if "reserved" in each["data"]]
    assert killed["cost_usd"] == reserved["nanos"] / 1e9 > 0
    server.status = 429  # A refusal is free, so all that is left is the first call's charge.
    assert project.lattice("resume", "--json").line["cost_usd"] == killed["cost_usd"]


async def test_a_megabyte_of_state_over_500_steps_is_stored_once(project):
    state = random.Random(0).randbytes(500_000).hex()
    flow = project.workflow(
        """
        nodes:
          steps:
            op: LOOP
            start: {text: $in.text, n: 0}
            as: state
            until: $out.n == 500
            max_rounds: 500
            body:
              nodes:
                next: {op: PACK, value: {text: $tmp.state.text, n: $tmp.state.n + 1}, out: $tmp.x}
              output: $tmp.x
            out: $vars.last
        output: $vars.last.n
        """
    )
    async with Runtime() as runtime:
        assert (await runtime.run(flow, {"text": state})).output == 500
    assert (project.folder / ".lattice/journal.db").stat().st_size < 2_000_000


async def test_a_placeholder_for_a_key_stays_in_a_tools_result(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    flow = project.workflow("nodes: {a: {op: TOOL_CALL, tool: say, out: $vars.a}}\noutput: $vars.a")

    def say() -> str:
        return "Ask us anything."

    async with Runtime(tools=[say]) as runtime:
        assert (await runtime.run(flow)).output == "Ask us anything."
