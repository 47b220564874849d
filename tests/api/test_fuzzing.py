"""Schemathesis against every route. LATTICE_FUZZ=300 makes it that many requests each, unseeded."""

import os
from collections import Counter

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.api.desk import furnish, model_at, upload
from tests.api.serving import TOKEN

EXAMPLES = int(os.environ.get("LATTICE_FUZZ", 0))
EXTRACT = """
nodes:
  claim:
    op: LLM_EXTRACT
    input: Refund 40
    schema: {type: object, required: [amount], properties: {amount: {type: number}}}
    out: $vars.claim
  fix: {op: HUMAN, corrects: claim, out: $vars.claim}
edges: [{from: claim, to: fix, outcome: [unsure, failed]}]
output: $vars.claim
"""


def real_names(server):
    """Made-up ids would all stop at 404, and reach none of the code behind it."""
    runs = [server.run("flow.yaml", {"n": 1}), server.run("need.yaml", {"gate": "shut"})]
    runs += [server.run("lose.yaml", {"gate": "shut"}), *(server.run("ask.yaml") for _ in range(3))]
    runs.append(server.run("extract.yaml"))
    batch = upload(server, b"n\n1\nmany\n", wait=50).json()
    server.run("ask.yaml")
    return {
        "run_id": [each["run_id"] for each in runs],
        "batch_id": [batch["batch_id"]],
        "request_id": [each["request_id"] for each in server.api.get("/inbox").json()["items"]],
        "workflow": ["flow.yaml", "ask.yaml", "flow"],
        "path": ["flow.yaml", "extract.yaml", "new.yaml", "first", "claim"],
        "text": [(server.project.folder / "flow.yaml").read_text()],
        "filename": ["a.csv", "a.jsonl", "a.json", "a.xlsx", "a.txt", "a.pdf"],
        "at": ["first", "second", "call", "approve", "claim"],
    }


def test_no_request_is_a_server_error(project, serve, desk_model):
    desk_model.answer = '{"amount": "many"}'
    furnish(project, model_at(desk_model)).workflow(EXTRACT, "extract")
    server, statuses = serve(), Counter()
    names = real_names(server)
    schema = schemathesis.openapi.from_dict(server.api.get("/openapi.json").json())
    session = requests.Session()
    session.trust_env = False

    def fuzz(operation):
        cases = st.one_of(operation.as_strategy(mode) for mode in schemathesis.GenerationMode)

        @settings(
            max_examples=EXAMPLES or 6,
            derandomize=not EXAMPLES,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(cases, st.randoms(use_true_random=False))
        def send(case, random):
            for part in (case.path_parameters, case.query, case.body):
                for name in sorted(names.keys() & part.keys()) if isinstance(part, dict) else ():
                    if random.random() < 0.8:
                        part[name] = random.choice(names[name])
            headers = {"Authorization": f"Bearer {TOKEN}"}
            reply = case.call(server.url, session, headers, timeout=60)
            statuses[reply.status_code] += 1
            assert reply.status_code < 500, reply.text
            if reply.headers["content-type"] == ["application/json"]:
                case.validate_response(reply, checks=[response_schema_conformance])

        send()

    with session:
        for operation in schema.get_all_operations():
            fuzz(operation.ok())
    print(sorted(statuses.items()))
    assert statuses[200] + statuses[201] > statuses.total() / 5
