import codecs
import hashlib
import json
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest

from tests.api.serving import Server, eventually
from tests.support import Project

FLOW = """\
lattice: 1
name: pay-out  # Its name.
description: >-
  Pays, once
  a person agrees.
input: {type: object, required: [amount], properties: {amount: {type: number}}}
nodes:
  ask: {op: HUMAN, ask: Pay?, out: $vars.answer}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: $in.amount}}
edges:
  - {from: ask, to: pay, when: $vars.answer.approved}
policies:
  - {name: asked, tool: pay, require: approved()}
output: {}
"""
CONFIG = """
[tools]
pay = { python = "bank:pay" }  # hunter2
[agents]
clerk = { instruction = "Pay.", tools = ["pay"] }
"""
OTHERS = {
    "compose.yaml": "name: stack\npassword: hunter2\nservices:\n  lattice: 1\n",
    "package.json": '{"name": "hunter2", "dependencies": {"lattice": 1}}',
    "keys.yml": "lattice:\n  token: hunter2\n",
    ".hidden/flow.yaml": FLOW + "# hunter2\n",
    "notes.txt": FLOW + "# hunter2\n",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("around") / "project")
    project.write("lattice.toml", CONFIG)
    project.write("bank.py", 'def pay(amount: float) -> str:\n    "Sends money."\n    return "ok"')
    project.write("../outside.yaml", FLOW + "# hunter2\n")
    (project.folder / "out.yaml").symlink_to("../outside.yaml")
    (project.folder / "config.yaml").symlink_to("lattice.toml")
    for name, text in OTHERS.items():
        project.write(name, text)
    with Server(project) as server:
        yield server


def read(server, path):
    return server.api.get("/workflows/file", params={"path": path})


def save(server, path, text, version):
    return server.api.put("/workflows/file", json={"path": path, "text": text, "version": version})


def check(server, text, path="draft.yaml"):
    reply = server.api.post("/workflows/check", json={"path": path, "text": text})
    assert reply.is_success, reply.text
    return reply.json()


def errors(server, text):
    return [each for each in check(server, text)["findings"] if each["severity"] == "error"]


def test_the_list_pages_through_workflows_alone_broken_ones_too(server):
    server.project.write("listed/a.yaml", FLOW)
    server.project.write("listed/b.yaml", "lattice: 1\nnodes: [")
    server.project.write("listed/c.json", '{"lattice": 1, "name": "sea",')
    items, params = [], {"limit": 2}
    while params.get("cursor", "") is not None:
        page = server.api.get("/workflows", params=params).json()
        items, params["cursor"] = items + page["items"], page["next"]
    assert [each for each in items if each["path"].startswith("listed/")] == [
        {"path": "listed/a.yaml", "name": "pay-out", "description": "Pays, once a person agrees."},
        {"path": "listed/b.yaml", "name": "b", "description": ""},
        {"path": "listed/c.json", "name": "c", "description": ""},
    ]
    assert not {each["path"] for each in items} & {*OTHERS, "out.yaml", "config.yaml"}


@pytest.mark.parametrize(
    "path", [*OTHERS, "lattice.toml", "bank.py", "../outside.yaml", "out.yaml", "config.yaml"]
)
def test_no_other_file_is_read_written_or_quoted(server, path):
    before = (file := server.project.folder / path).read_bytes()
    replies = [
        read(server, path),
        save(server, path, FLOW, hashlib.sha256(before).hexdigest()),
        server.api.post("/workflows", json={"path": path, "text": FLOW}),
        server.api.get("/workflows/outline", params={"path": path}),
    ]
    assert all(each.is_client_error and "hunter2" not in each.text for each in replies)
    assert file.read_bytes() == before
    for node in ({"op": "CALL", "workflow": path}, {"op": "LLM_WRITE", "examples": path}):
        caller = {"lattice": 1, "name": "x", "nodes": {"a": node}, "output": 1}
        found = errors(server, json.dumps(caller))
        assert found and "hunter2" not in str(found) and "password" not in str(found)


def test_only_a_workflow_can_be_written_and_never_over_another(server):
    def create(text):
        return server.api.post("/workflows", json={"path": "made/new.yaml", "text": text})

    assert create("services: {}").json()["code"] == "not_a_workflow"
    assert not (server.project.folder / "made").exists()
    made = create(FLOW).json()
    assert create(FLOW + "# Again.").status_code == 409
    assert save(server, made["path"], "a: 1", made["version"]).json()["code"] == "not_a_workflow"
    assert read(server, made["path"]).json() == made
    assert [each.name for each in (server.project.folder / "made").iterdir()] == ["new.yaml"]


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.rstrip().encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n", 3).encode(),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    ],
    ids=["no last line end", "Windows", "mixed line ends", "UTF-16"],
)
def test_saving_keeps_every_byte_that_was_not_edited(server, encode):
    file = server.project.folder / "bytes.yaml"
    file.write_bytes(encode(FLOW))
    file.chmod(0o640)
    opened = read(server, file.name).json()
    assert save(server, file.name, opened["text"], opened["version"]).json() == opened
    assert file.read_bytes() == encode(FLOW)

    edits = [{"do": "set", "at": ["name"], "value": "zahlung-für"}]
    body = {"path": file.name, "text": opened["text"], "edits": edits}
    text = server.api.post("/workflows/edit", json=body).json()["text"]
    assert save(server, file.name, text, opened["version"]).is_success
    assert file.read_bytes() == encode(FLOW.replace("pay-out", "zahlung-für"))
    assert stat.S_IMODE(file.stat().st_mode) == 0o640


def test_of_many_saves_from_one_version_only_one_is_taken(server):
    file = server.project.write("raced.yaml", FLOW)
    version = read(server, file.name).json()["version"]
    with ThreadPoolExecutor(6) as pool:
        replies = list(
            pool.map(lambda n: save(server, file.name, f"{FLOW}#{n}", version), range(6))
        )
    statuses = [each.status_code for each in replies]
    assert sorted(statuses) == [200, 409, 409, 409, 409, 409]
    assert file.read_text() == f"{FLOW}#{statuses.index(200)}"


def test_broken_text_has_no_blocks_and_its_finding_has_a_line(server):
    broken = FLOW.replace("$vars.answer}", "$vars.answer")
    draft = server.api.post("/workflows/edit", json={"path": "x.yaml", "text": broken}).json()
    assert draft == {"text": broken, "data": None, "outline": None}
    assert [each["line"] for each in errors(server, broken)] == [9]


def test_a_finding_gives_its_address_and_a_counterexample_its_path(server):
    [typo] = errors(server, FLOW.replace("answer.approved", "answer.aproved"))
    assert (typo["at"], typo["fix"]) == (["edges", 0, "when"], "did you mean `approved`?")
    [breach] = errors(server, FLOW.replace(", when: $vars.answer.approved", ""))
    assert (breach["verdict"], breach["path"]) == ("refuted", {"ask": [], "pay": ["ask"]})


def test_the_worst_case_follows_the_text_and_nothing_is_saved(server):
    def tokens(rounds):
        body = {"nodes": {"w": {"op": "LLM_WRITE", "input": "x", "max_words": 9}}, "output": 1}
        loop = {"op": "LOOP", "until": False, "max_rounds": rounds, "body": body}
        text = json.dumps({"lattice": 1, "name": "x", "nodes": {"l": loop}, "output": 1})
        return check(server, text, "draft.json")["worst_case"]["tokens"]

    assert tokens(6) == 3 * tokens(2) > 0
    assert not (server.project.folder / "draft.json").exists()


def test_a_callee_is_found_beside_the_draft_and_its_faults_name_its_file(server):
    server.project.write("sub/callee.yaml", FLOW.replace("tool: pay, args", "tool: pya, args"))
    caller = "lattice: 1\nname: x\noutput: 1\nnodes: {c: {op: CALL, workflow: callee.yaml}}"
    findings = check(server, caller, "sub/caller.yaml")["findings"]
    [found] = [each for each in findings if each["code"] == "unknown_tool"]
    assert (found["file"], found["line"], found["node"]) == ("sub/callee.yaml", 9, "c/pay")


def test_the_catalogue_has_the_schema_and_the_tools(server):
    catalogue = server.api.get("/workflows/catalogue").json()
    [pay] = [each for each in catalogue["tools"] if each["name"] == "pay"]
    assert (pay["description"], list(pay["arguments"]["properties"])) == (
        "Sends money.",
        ["amount"],
    )
    assert "max_rounds" in catalogue["workflow_schema"]["$defs"]["LOOP"]["required"]


def test_a_blank_file_may_be_replaced_by_one_who_has_seen_it_but_is_not_listed(server):
    file = server.project.write("emptied.yaml", FLOW)
    version = read(server, file.name).json()["version"]
    file.write_text("\n")
    assert save(server, file.name, FLOW, version).status_code == 409
    assert file.name not in server.api.get("/workflows").text
    assert save(server, file.name, FLOW, read(server, file.name).json()["version"]).is_success
    assert file.read_text() == FLOW


def test_a_check_that_never_ends_delays_nothing_and_is_stopped_once_nobody_waits(server):
    def checkers():
        return psutil.Process(server.process.pid).children()

    server.project.write("quick.yaml", "lattice: 1\nname: quick\nnodes: {}\noutput: 7\n")
    check(server, FLOW)
    [stuck] = checkers()
    stuck.suspend()
    with pytest.raises(httpx2.TimeoutException):
        server.api.post("/workflows/check", json={"path": "a.yaml", "text": FLOW}, timeout=0.2)
    assert server.run("quick.yaml")["output"] == 7
    eventually(lambda: stuck not in checkers())
    assert errors(server, FLOW) == []


def test_a_draft_starts_the_mcp_server_that_it_names_and_hears_of_a_tool_added_since(tmp_path):
    project = Project(tmp_path)
    command = json.dumps([sys.executable, "-P", "-m", "mcp_server_time"])
    config = project.write("lattice.toml", f"[mcp.clock]\ncommand = {command}")
    text = (
        "lattice: 1\nname: t\noutput: 1\nnodes: {a: {op: TOOL_CALL, tool: clock.get_current_tim}}"
    )
    with Server(project) as server:
        assert errors(server, text)[0]["fix"] == "did you mean `clock.get_current_time`?"
        config.write_text(config.read_text() + '\n[tools]\nlate = { python = "bank:pay" }')
        project.write("late.yaml", text.replace("clock.get_current_tim", "late"))
        refusal = server.api.post("/runs", json={"workflow": "late.yaml", "input": {}})
        assert "restart Lattice to use `late`" in refusal.json()["message"]


def test_a_run_keeps_its_outline_when_the_file_changes(server):
    file = server.project.write("drawn.yaml", FLOW)
    before = server.api.get("/workflows/outline", params={"path": file.name}).json()
    run = server.run(file.name, {"amount": 5})
    file.unlink()
    assert server.api.get(f"/runs/{run['run_id']}/outline").json() == before
    assert [(each["id"], each["summary"]) for each in before["outline"]["nodes"]] == [
        ("ask", "Pay?"),
        ("pay", "pay"),
    ]
    assert before["outline"]["edges"][0]["condition"] == "$vars.answer.approved"
