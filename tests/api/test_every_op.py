"""One workflow with every op, through every route that reads a workflow or a run."""

import pytest

from lattice.compiler.parsing import grammar
from tests.api.office import open_office

EVERY_OP = """\
lattice: 1
name: every-op
nodes:
  a: {op: LLM_CLASSIFY, input: text, labels: [x, y], out: $vars.label}
  b: {op: LLM_EXTRACT, input: text, schema: {properties: {total: {type: number}}}}
  c: {op: LLM_CHOOSE, input: text, from: [{id: one}, {id: two}]}
  d: {op: LLM_WRITE, input: text, instruction: Reply., max_words: 5}
  e: {op: TOOL_CALL, tool: gate, args: {name: every.yaml}}
  f: {op: HUMAN, corrects: b, after: b}
  g: {op: AGENT, agent: clerk, task: Look.}
  h: {op: SWITCH, value: $vars.label, after: a}
  i: {op: MAP, over: [1], body: {nodes: {in: {op: PACK, value: 1}}, output: 1}}
  j: {op: LOOP, until: true, max_rounds: 1, body: {nodes: {in: {op: PACK, value: 1}}, output: 1}}
  k: {op: CALL, workflow: doubling.yaml}
  l: {op: PACK, value: {size: 2}}
  m: {op: MERGE, values: [{a: 1}]}
  n: {op: FAIL, message: No.}
  o: {op: WAIT, for: 0s}
edges:
  - {from: h, to: l, case: x}
  - {from: h, to: n, default: true}
output: 1
"""
SCRIPT = {"a": "x", "b": {"total": 4}, "c": "one", "d": "Thanks"}
SCRIPT |= {"pick": {"id": None}, "answer": "Hello", "grade": "yes"}


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office")) as office:
        office.project.write("every.yaml", EVERY_OP)
        yield office


def get(office, route, **query):
    return office.api.get(route, params=query).raise_for_status().json()


def steps_of(office, run_id, inside=""):
    for step in get(office, f"/runs/{run_id}/steps", inside=inside)["items"]:
        yield get(office, f"/runs/{run_id}/step", path=step["path"])
        yield from steps_of(office, run_id, step["path"])


def test_it_is_drawn_alike_from_its_source_and_from_its_program(office):
    written = office.api.post("/workflows/edit", json={"path": "every.yaml", "text": EVERY_OP})
    for drawn in (get(office, "/workflows/outline", path="every.yaml"), written.json()):
        nodes = {each["op"]: each for each in drawn["outline"]["nodes"]}
        assert nodes.keys() == grammar.OPS.keys()
        assert all(each["summary"] for each in nodes.values())
        summaries = [nodes[op]["summary"] for op in ("LLM_EXTRACT", "AGENT", "PACK")]
        assert summaries == ["total", "clerk", "size"]
        assert nodes["AGENT"]["body"] is None and nodes["MAP"]["body"]["nodes"][0]["id"] == "in"
        conditions = {each["target"]: each["condition"] for each in drawn["outline"]["edges"]}
        assert (conditions["l"], conditions["n"]) == ("x", "otherwise")


def test_its_run_is_answered_inspected_replayed_and_forked(office):
    run_id = office.scripted("every", {}, SCRIPT)
    request = f"/inbox/{office.question_of(run_id)}"
    assert get(office, request)["ask"] == "Check these details."
    office.api.post(f"{request}/answer", json={"accept": True}).raise_for_status()
    assert office.ended(run_id)["status"] == "completed"

    fork = office.api.post(f"/runs/{run_id}/fork", json={"at": "k"}).json()["run_id"]
    assert office.ended(fork)["status"] == "completed"
    for each in (run_id, fork):
        endings = {
            step["path"]: step["moves"][-1]["ending"]
            for step in steps_of(office, each)
            if step["op"]
        }
        assert endings.keys() >= {*"abcdefghijklmo", "i[0]/in", "j[0]/in", "k[]/grow[2]/twice"}
        assert {path for path, ending in endings.items() if ending != "ok"} <= {"n"}
        assert len(get(office, f"/runs/{each}/outline")["outline"]["nodes"]) == len(grammar.OPS)
        office.api.post(f"/runs/{each}/replay").raise_for_status()
    assert get(office, "/overview")["total"]["answered"]["person"] == 1
