import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from lattice.service.background import RUNS_AT_ONCE
from tests.api.desk import (
    ASK,
    FLOW,
    act,
    await_calls,
    calls,
    open_gate,
    refusal,
    settled,
    start,
)
from tests.api.serving import eventually


def keyed(desk, key, workflow="flow.yaml", **given):
    body = {"workflow": workflow, "input": given}
    return desk.api.post("/runs", json=body, headers={"idempotency-key": key})


def listed(desk, **params):
    return [each["run_id"] for each in desk.api.get("/runs", params=params).json()["items"]]


def test_a_start_is_answered_before_the_run_ends(desk):
    reply = desk.api.post("/runs", json={"workflow": "hold.yaml", "input": {"gate": "early"}})
    run = reply.json()
    assert (reply.status_code, run["status"]) == (201, "running")
    assert desk.api.get(reply.headers["location"][4:], params={"wait": 0.05}).json() == run
    open_gate(desk, "early")
    assert settled(desk, run["run_id"][:14])["output"] == "paid"


def test_text_comes_back_as_it_went(desk):
    given = {"n": 1, "text": "<script>'\";--\0\u2028 é 😀"}
    assert desk.run("flow.yaml", given)["input"] == given


def test_an_invalid_input_names_each_field_and_stores_nothing(desk):
    before = listed(desk)
    reply = desk.api.post("/runs", json={"workflow": "flow.yaml", "input": {"text": 3}})
    assert refusal(reply) == (422, "invalid_input")
    assert sorted(each["path"] for each in reply.json()["fields"]) == [["n"], ["text"]]
    assert listed(desk) == before


def test_a_workflow_with_errors_is_not_run(desk):
    desk.project.workflow(FLOW.replace("tool: double", "tool: doubel"), "typo")
    reply = desk.api.post("/runs", json={"workflow": "typo.yaml", "input": {"n": 1}})
    assert refusal(reply) == (422, "check")
    assert reply.json()["message"].startswith("typo.yaml:")
    assert "did you mean `double`" in reply.json()["message"]


def test_an_edit_to_a_callee_is_seen_by_the_next_start(desk):
    caller = "nodes: {c: {op: CALL, workflow: callee.yaml, input: {n: 1}, out: $vars.c}}"
    desk.project.workflow(FLOW, "callee")
    desk.project.workflow(f"{caller}\noutput: $vars.c", "caller")
    assert desk.run("caller.yaml")["output"] == 4
    desk.project.workflow(FLOW.replace("output: $vars.result", "output: $vars.twice"), "callee")
    assert desk.run("caller.yaml")["output"] == 2


def test_one_key_starts_one_run_however_many_race(desk):
    open_gate(desk, "race")
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: keyed(desk, "race", "pay.yaml", gate="race"), range(12)))
    assert sorted(reply.status_code for reply in replies) == [200] * 11 + [201]
    (run_id,) = {reply.json()["run_id"] for reply in replies}
    assert (settled(desk, run_id)["status"], calls(desk, "race")) == ("completed", 1)


def test_a_key_outlives_its_file_and_refuses_another_body(desk):
    path = desk.project.workflow(FLOW, "fleeting").path
    first = keyed(desk, "once", "fleeting.yaml", n=1, text="a").json()
    path.unlink()
    assert keyed(desk, "once", "fleeting.yaml", text="a", n=1).json()["run_id"] == first["run_id"]
    assert refusal(keyed(desk, "once", "fleeting.yaml", n=2, text="a")) == (409, "key_reused")


def test_the_workflows_own_key_gives_the_earlier_run(desk):
    desk.project.workflow(f"key: $in.n{FLOW}", "unique")
    first = desk.run("unique.yaml", {"n": 7})
    again = desk.api.post("/runs", json={"workflow": "unique.yaml", "input": {"n": 7}})
    assert (again.status_code, again.json()) == (200, first)


def test_pages_hold_each_run_once_while_more_are_started(desk):
    desk.project.workflow(FLOW, "paged")
    ids = [desk.run("paged.yaml", {"n": n})["run_id"] for n in range(7)]
    seen, cursor = [], {}
    while cursor.get("cursor", True):
        page = desk.api.get("/runs", params={"workflow": "paged", "limit": 3, **cursor}).json()
        seen.append([each["run_id"] for each in page["items"]])
        cursor = {"cursor": page["next"]}
        start(desk, "paged.yaml", n=0)
    assert seen == [ids[:3:-1], ids[3:0:-1], ids[:1]]


def test_runs_are_found_by_status_id_and_text(desk):
    desk.project.workflow(ASK, "sought")
    waiting, gone = (desk.run("sought.yaml")["run_id"] for _ in range(2))
    act(desk, gone, "cancel")
    worded = desk.run("flow.yaml", {"n": 1, "text": "100% Zanzibar"})["run_id"]
    assert listed(desk, workflow="sought", status="waiting") == [waiting]
    assert listed(desk, workflow="sought", status=["waiting", "cancelled"]) == [gone, waiting]
    assert listed(desk, id=waiting[:14]) == [waiting]
    assert listed(desk, text="100% zanzi") == [worded]
    assert listed(desk, text="1%bar") == listed(desk, id="%") == []


def test_a_flood_of_one_workflow_queues_and_holds_up_no_other(desk):
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda _: start(desk, "hold.yaml", gate="flood"), range(RUNS_AT_ONCE)))
    queued, cancelled = (start(desk, "hold.yaml", gate="flood") for _ in range(2))
    await_calls(desk, "flood", RUNS_AT_ONCE)
    assert desk.run("flow.yaml", {"n": 1})["output"] == 4
    assert act(desk, cancelled, "cancel").json()["status"] == "cancelled"
    assert calls(desk, "flood") == RUNS_AT_ONCE
    open_gate(desk, "flood")
    assert {settled(desk, each)["status"] for each in (*ids, queued)} == {"completed"}
    assert calls(desk, "flood") == RUNS_AT_ONCE + 1
    assert settled(desk, cancelled)["status"] == "cancelled"


def test_cancel_stops_a_run_but_not_one_that_has_ended(desk):
    run_id = start(desk, "hold.yaml", gate="never")
    await_calls(desk, "never")
    assert desk.api.post(f"/runs/{run_id}/cancel").json()["status"] == "running"
    open_gate(desk, "never")  # A cancel waits for the call under way.
    assert settled(desk, run_id)["status"] == "cancelled"
    done = desk.run("flow.yaml", {"n": 1})
    assert act(desk, done["run_id"], "cancel").json() == done


def test_resume_tries_a_failed_step_again_only_when_asked(desk):
    run = desk.run("need.yaml", {"gate": "later"})
    assert (run["status"], run["error_step"], run["can_resume"]) == ("failed", "call", True)
    open_gate(desk, "later")
    assert act(desk, run["run_id"], "resume").json()["status"] == "failed"
    assert act(desk, run["run_id"], "resume", failed=True).json()["output"] == "open"


@pytest.mark.parametrize(
    ("verdict", "output", "count"),
    [("done", "by hand", 1), ("retry", "paid", 2), ("fail", None, 1)],
)
def test_a_call_in_doubt_is_resolved_once(desk, verdict, output, count):
    run = desk.run("lose.yaml", {"gate": verdict})
    assert run["status"] == "in_doubt"
    open_gate(desk, verdict)
    assert act(desk, run["run_id"], "resolve", verdict="done", result=5).status_code == 422
    body = {"verdict": verdict} | ({"result": output} if verdict == "done" else {})
    assert act(desk, run["run_id"], "resolve", **body).json()["output"] == output
    assert act(desk, run["run_id"], "resolve", **body).status_code == 422
    assert calls(desk, verdict) == count


def test_a_fork_inherits_and_a_replay_names_where_an_edit_diverges(desk):
    run_id = desk.run("flow.yaml", {"n": 1})["run_id"]
    fork = act(desk, run_id, "fork", at="second", set={"first": 10}).json()
    assert (fork["output"], fork["forked_from"], fork["allow_effects"]) == (20, run_id, False)
    assert "did you mean `second`" in act(desk, run_id, "fork", at="secnod").json()["fix"]

    desk.project.workflow(FLOW.replace("{n: $vars.twice}", "{n: 50}"), "edited")
    assert act(desk, run_id, "fork", at="second", workflow="edited.yaml").json()["output"] == 100
    assert act(desk, run_id, "replay").json()["output"] == 4
    diverged = act(desk, run_id, "replay", workflow="edited.yaml")
    assert refusal(diverged) == (409, "diverged")
    assert "`second`" in diverged.json()["message"]


def test_a_time_out_fires_with_nobody_asking(desk):
    desk.project.workflow(ASK.replace("out: $vars", "timeout: 0.2s, out: $vars"), "impatient")
    run_id = start(desk, "impatient.yaml")
    eventually(lambda: desk.api.get(f"/runs/{run_id}").json()["error_code"] == "timeout")


def test_a_signal_is_delivered_and_the_server_fires_a_commands_timer(desk):
    desk.project.workflow(
        """
        nodes:
          nap: {op: WAIT, for: 1s}
          reply: {op: WAIT, event: reply, key: 7, schema: {type: number}, after: nap, out: $vars.n}
        output: $vars.n
        """,
        "waits",
    )
    env = os.environ | {"LATTICE_HOME": str(desk.project.folder / ".lattice")}
    command = desk.project.spawn("run", "waits.yaml", "--input", "{}", "--json", env=env)
    run_id = json.loads(command.communicate()[0])["run_id"]

    def send(**body):
        body = {"event": "reply", "key": "7", "delivery_id": str(body)} | body
        return desk.api.post("/signals", params={"wait": 30}, json=body)

    def waits():
        return desk.api.get(f"/runs/{run_id}/progress").json()["waits"]

    eventually(lambda: [each for each in waits() if each["event"] == "reply"])
    refused = send(data="five")
    assert (refused.status_code, refused.json()["code"]) == (422, "invalid_event")
    assert "does not fit" in waits()[0]["problems"][0]
    assert send(data=5).json()["run"]["output"] == 5
    assert [send(data=n).json()["status"] for n in (5, 6)] == ["repeat", "kept"]


def test_a_cell_of_an_unreadable_row_is_found(desk, monkeypatch):
    monkeypatch.chdir(desk.project.folder)
    monkeypatch.setenv("LATTICE_HOME", ".lattice")
    desk.project.write("unreadable.csv", "n,text\n1,plain\nZwölftausend,Élodie\n")
    desk.project.lattice("run", "flow.yaml", "--input", "unreadable.csv")
    (found,) = desk.api.get("/runs", params={"text": "elodie zwolftausend"}).json()["items"]
    assert found["status"] == "failed"
