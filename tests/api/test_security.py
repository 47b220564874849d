import re
import socket

import pytest

from lattice.server.api import limits
from lattice.server.api.errors import Refusal
from tests.api.desk import FLOW, refusal
from tests.api.serving import REVIEWER_TOKEN, TOKEN, Server
from tests.support import Project

SECRET = "hunter2"
JSON = {"content-type": "application/json"}


def routes(desk):
    paths = desk.api.get("/openapi.json").json()["paths"]
    listed = [(method.upper(), path[4:]) for path in paths for method in paths[path]]
    return [*listed, ("GET", "/openapi.json"), ("GET", "/not-yet-written")]


def ask(client, method, path):
    return client.request(method, re.sub(r"\{\w+\}", "x", path))


def start(desk, workflow):
    return desk.api.post("/runs", json={"workflow": workflow, "input": {"n": 1}})


def test_every_route_wants_a_token(desk):
    assert {refusal(ask(desk.stranger, *each)) for each in routes(desk)} == {(401, "unauthorized")}


@pytest.mark.parametrize(
    "header",
    ["Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN, b"Bearer \xff"],
)
def test_only_the_token_will_do(desk, header):
    reply = desk.stranger.get("/runs", params={"token": TOKEN}, headers={"authorization": header})
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


def test_a_reviewer_can_only_read_and_answer_the_inbox(desk):
    assert {each for each in routes(desk) if ask(desk.reviewer, *each).status_code != 403} == {
        ("GET", "/session"),
        ("GET", "/inbox"),
        ("GET", "/inbox/count"),
        ("GET", "/inbox/{request_id}"),
        ("POST", "/inbox/{request_id}/answer"),
        ("GET", "/inbox/{request_id}/originals"),
        ("GET", "/inbox/{request_id}/originals/{content_hash}/pages/{page}"),
        ("GET", "/inbox/{request_id}/originals/{content_hash}/pages/{page}/words"),
    }
    assert desk.reviewer.get("/session").json()["role"] == "reviewer"
    for path in ("/inbox/%2e%2e/runs", "/inbox%2f..%2fruns", "/inboxes", "/inbox/x/%2e%2e/%2e%2e"):
        assert desk.reviewer.get(path).status_code in (403, 404)


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"host": "localhost:1"}, None),
        ({"host": "[::1]"}, None),
        ({"host": "DESK.example", "origin": "https://desk.example"}, None),
        ({"origin": "https://desk.example"}, None),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, None),
        ({"host": "other.example"}, "bad_host"),
        ({"host": "localhost.other.example"}, "bad_host"),
        ({"host": "other.example", "x-forwarded-host": "localhost"}, "bad_host"),
        ({"host": "localhost:1", "origin": "http://localhost:2"}, "bad_origin"),
        ({"origin": "http://127.0.0.1"}, "bad_origin"),
        ({"origin": "https://desk.example.other.example"}, "bad_origin"),
        ({"origin": "null"}, "bad_origin"),
    ],
)
def test_host_and_origin_are_checked(desk, headers, code):
    reply = desk.api.get("/health", headers=headers)
    assert refusal(reply) == (403 if code else 200, code)
    assert "access-control-allow-origin" not in reply.headers


def test_only_the_probe_answers_to_any_name(desk):
    headers = {"host": "other.example"}
    assert desk.stranger.get(f"{desk.url}/healthz", headers=headers).text == "ok\n"
    assert desk.stranger.get(f"{desk.url}/", headers=headers).status_code == 403


@pytest.mark.parametrize("path", ["/", "/runs/run_1", "/assets/none.js", "/api/runs", "/healthz"])
def test_every_response_has_the_strict_headers(desk, path):
    headers = desk.stranger.get(desk.url + path).headers
    assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in headers["content-security-policy"]
    assert (headers["x-content-type-options"], headers["x-frame-options"]) == ("nosniff", "DENY")
    assert headers["cache-control"] in ("no-store", "no-cache")


@pytest.mark.parametrize("path", ["%2e%2e/%2e%2e/api/app.py", "..%2f..%2fapi/app.py", "x" * 5000])
def test_the_studio_serves_nothing_but_its_bundle(desk, path):
    assert desk.stranger.get(f"{desk.url}/assets/{path}").status_code == 404


def test_only_an_address_that_is_no_files_is_a_page(desk):
    replies = [desk.stranger.get(desk.url + path) for path in ("/runs/run_1", "/openapi.json")]
    assert [each.status_code for each in replies] == [200, 404]


@pytest.fixture(scope="module")
def traps(desk):
    folder = desk.project.folder
    source = (folder / "flow.yaml").read_text()
    for name in ("../away.yaml", ".hidden/flow.yaml", "env/flow.yaml", "node_modules/flow.yaml"):
        desk.project.write(name, source)
    desk.project.write("env/pyvenv.cfg", "")
    links = {"out.yaml": "../away.yaml", "up": "..", "toml.yaml": "lattice.toml"}
    for name, target in (links | {"shy": ".hidden", "loop.yaml": "loop.yaml"}).items():
        (folder / name).symlink_to(target)
    (folder / "alias.yaml").symlink_to("flow.yaml")
    return folder


@pytest.mark.parametrize(
    "name",
    [
        *("../away.yaml", "x/../../away.yaml", "..\\away.yaml", "C:flow.yaml", "{}/flow.yaml"),
        *("out.yaml", "up/away.yaml", "toml.yaml", "shy/flow.yaml", "loop.yaml"),
        *(".hidden/flow.yaml", "env/flow.yaml", "node_modules/flow.yaml", "flow.yaml/x.yaml"),
        *("lattice.toml", "desk_tools.py", "flow.tuned.json", "./../away.yaml"),
        *("flow.yaml ", "NUL.yaml", "x" * 300 + ".yaml", ""),
    ],
    ids=lambda name: name[:30],
)
def test_no_path_leaves_the_projects_workflows(desk, traps, name):
    assert refusal(start(desk, name.format(traps))) == (403, "bad_path")


def test_a_link_within_the_project_is_followed(desk, traps):
    assert start(desk, "alias.yaml").status_code == 201
    assert start(desk, "./flow.yaml").status_code == 201
    assert refusal(start(desk, "none.yaml")) == (404, "unknown_file")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("keys.json", f'{{"name": "bank", "key": "{SECRET}"}}'),
        ("compose.yaml", f"name: postgres://lattice:1@db/{SECRET}"),
        ("other.toml", f'key = "{SECRET}"'),
        (".keys.jsonl", f'{{"input": "a", "expected": "{SECRET}"}}'),
        ("../keys.jsonl", f'{{"input": "a", "expected": "{SECRET}"}}'),
    ],
)
def test_no_diagnostic_quotes_a_file_that_is_not_a_workflow(desk, name, text):
    desk.project.write(name, text)
    call = f"{{op: CALL, workflow: {name}, out: $vars.a}}"
    label = f"{{op: LLM_CLASSIFY, input: a, labels: [a, b], examples: {name}, out: $vars.b}}"
    desk.project.workflow(f"nodes:\n  a: {call}\n  b: {label}\noutput: 1", "nosy")
    for reply in (start(desk, name), start(desk, "nosy.yaml")):
        assert reply.is_client_error
        assert SECRET not in reply.text


def test_a_configuration_beside_a_workflow_is_never_loaded(desk):
    desk.project.write("team/lattice.toml", '[tools]\ndouble = "planted:double"')
    desk.project.write("team/planted.py", "open('planted', 'w')\ndef double(n: float): return 0")
    desk.project.write("team/flow.yaml", f"lattice: 1\nname: team\n{FLOW}")
    run = desk.run("team/flow.yaml", {"n": 1})
    replay = desk.api.post(f"/runs/{run['run_id']}/replay", json={"workflow": "team/flow.yaml"})
    assert (run["output"], replay.status_code) == (4, 200)
    assert not (desk.project.folder / "planted").exists()


def test_a_configuration_above_the_project_does_not_widen_it(project):
    project.write("lattice.toml", "")
    project.workflow("nodes: {}\noutput: 1", "above")
    inner = Project(project.folder / "inner")
    inner.workflow("nodes: {a: {op: CALL, workflow: ../above.yaml}}\noutput: 1")
    with Server(inner, "--config", "../lattice.toml") as server:
        assert "outside the project's folder" in start(server, "flow.yaml").text


def test_tokens_reach_no_tool_and_no_log(desk):
    node = "{op: TOOL_CALL, tool: environment, out: $vars.e}"
    desk.project.workflow(f"nodes: {{e: {node}}}\noutput: $vars.e", "environment")
    seen = str(desk.run("environment.yaml")["output"])
    assert str(desk.scratch) in seen
    desk.stranger.get("/runs", params={"token": TOKEN})
    seen += desk.greeting + desk.log.read_text()
    assert TOKEN not in seen
    assert REVIEWER_TOKEN not in seen


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (b"NaN", "not a JSON number"),
        (b"1e999", "not a JSON number"),
        (b'"\\ud800"', "surrogate"),
        (b'{"\\udfff": 1}', "not text"),
        (b"9" * 400, "too large a number"),
        (b"9" * 100_000, "too large a number"),
        (b"[" * 70 + b"]" * 70, "64 levels"),
        (b"[" * 200_000, "64 levels"),
        (b'{"n": 1, "n": 2}', "twice"),
        (b'"\xff"', "UTF-8"),
        (b'{"n": 1,}', "not valid JSON"),
        (b'{"n": 1}, "max_tokens": 1e30', "max_tokens"),
        (b'{"n": 1}, "config": "x.toml"', "body.config"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_hostile_json_is_refused_with_its_cause(desk, given, cause):
    body = b'{"workflow": "flow.yaml", "input": %b}' % given
    reply = desk.api.post("/runs", content=body, headers=JSON)
    assert reply.status_code == 422
    assert cause in reply.text


def test_nul_is_refused_wherever_it_would_be_a_name(desk):
    replies = desk.api.get("/runs/a%00"), desk.api.get("/runs?text=%00"), start(desk, "a\0.yaml")
    assert all(reply.status_code == 422 and "NUL" in reply.text for reply in replies)


def test_a_form_is_not_json(desk):
    assert refusal(desk.api.post("/runs", data={"workflow": "ask.yaml"})) == (415, "not_json")


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(desk):
    endless = (b" " * limits.MB for _ in range(9))
    assert refusal(desk.api.post("/runs", content=endless, headers=JSON)) == (413, "too_large")


@pytest.mark.parametrize("path", ["runs", "batches?workflow=flow.yaml&filename=a.csv"])
def test_a_body_that_is_too_large_is_refused_before_it_is_sent(desk, path):
    head = f"POST /api/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    with socket.create_connection(("127.0.0.1", desk.api.base_url.port), 50) as client:
        client.sendall(f"{head}Content-Length: {limits.MAX_UPLOAD_BYTES + 1}\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 413"


def test_an_allowance_refills_at_its_rate(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(limits, "monotonic", lambda: now[0])
    allowance = limits.TokenBucket(3)
    for seconds, allowed in ((0, 30), (1, 3), (1000, 30)):
        now[0] += seconds
        for _ in range(allowed):
            allowance.spend()
        with pytest.raises(Refusal):
            allowance.spend()
