import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from lattice.models import ModelError
from tests.api.office import INVOICE, READ, open_office, unsure
from tests.api.serving import REVIEWER_TOKEN, eventually

YES = {"value": {"approved": True}}


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office")) as office:
        yield office


def refund(office, order, **more):
    run_id = office.run("refunds.yaml", {"order": order, "amount": 1400, **more})["run_id"]
    return run_id, f"/inbox/{office.question_of(run_id)}"


def asked(office, workflow, text, script):
    run_id = office.scripted(workflow, {"text": text}, script)
    path = f"/inbox/{office.question_of(run_id)}"
    return run_id, path, office.reviewer.get(path).json()


def marked(question):
    pieces = (piece for each in question["evidence"]["passages"] for piece in each["pieces"])
    return {field: piece["text"] for piece in pieces for field in piece["fields"]}


def test_an_approval_shows_its_call_and_tells_a_reviewer_of_no_run(office):
    run_id, path = refund(office, "A-1")
    shown = office.reviewer.get(path)
    (permit,) = shown.json()["permits"]
    assert (permit["tool"], permit["args"]) == ("refund", {"order": "A-1", "amount": 1400})
    assert shown.json()["kind"] == "approval"
    assert shown.json()["deadline"] == pytest.approx(shown.json()["opened_at"] + 2 * 86400)
    assert office.api.get(path).json()["run_id"] == run_id

    taken = office.reviewer.post(f"{path}/answer", json=YES | {"by": "accounts"})
    assert office.ended(run_id)["output"] == {"approved": True}
    late = office.reviewer.post(f"{path}/answer", json={"value": {"approved": False}})
    assert (taken.status_code, late.status_code, late.json()["code"]) == (
        200,
        409,
        "already_closed",
    )
    closed = office.reviewer.get(path)
    assert (closed.json()["standing"], closed.json()["answered_by"]) == ("answered", "accounts")
    for reply in (shown, taken, late, closed, office.reviewer.get("/inbox")):
        assert run_id not in reply.text
        assert "refunded" not in reply.text
    assert office.reviewer.get(f"/runs/{run_id}/progress").status_code == 403


def test_of_answers_at_one_moment_one_is_taken_and_may_be_sent_again(office):
    run_id, path = refund(office, "A-2")

    def answer(name):
        reply = office.client(REVIEWER_TOKEN).post(f"{path}/answer", json=YES | {"by": name})
        return reply.status_code

    with ThreadPoolExecutor(4) as threads:
        statuses = dict(zip("abcd", threads.map(answer, "abcd"), strict=True))
    assert sorted(statuses.values()) == [200, 409, 409, 409]
    assert {name: answer(name) for name in statuses} == statuses
    office.ended(run_id)
    assert office.project.read_lines("ledger").count("A-2 1400") == 1


def test_the_reply_does_not_wait_for_the_run_and_outlives_the_server(tmp_path):
    flow = """
    nodes:
      ask: {op: HUMAN, ask: Go on}
      wait: {op: TOOL_CALL, tool: gate, args: {name: opened}, out: $vars.word}
    edges: [{from: ask, to: wait}]
    output: $vars.word
    """
    with open_office(tmp_path) as first:
        first.project.workflow(flow, "slow")
        run_id = first.run("slow.yaml")["run_id"]
        path = f"/inbox/{first.question_of(run_id)}/answer"
        assert first.reviewer.post(path, json=YES).status_code == 200
        first.process.kill()
        first.process.wait()
    first.project.write("opened", "through")
    with open_office(tmp_path) as second:
        assert second.ended(run_id)["output"] == "through"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"value": {"approved": "yes"}}, "invalid_answer"),
        ({"accept": True}, "invalid_answer"),
        ({}, "bad_request"),
        (YES | {"accept": True}, "bad_request"),
        (YES | {"by": "x" * 201}, "bad_request"),
    ],
)
def test_a_bad_answer_leaves_its_request_open(office, body, code):
    _, path = refund(office, "A-3")
    refused = office.reviewer.post(f"{path}/answer", json=body)
    assert (refused.status_code, refused.json()["code"]) == (422, code)
    assert office.reviewer.get(path).json()["standing"] == "open"


def test_a_refusal_names_each_field_at_fault(office):
    _, path = refund(office, "A-5")
    refused = office.reviewer.post(f"{path}/answer", json={"value": {"comment": 1}})
    assert sorted((each["path"], each["message"]) for each in refused.json()["fields"]) == [
        (["approved"], "This must be filled in."),
        (["comment"], "This must be text."),
    ]


def test_an_answer_to_another_version_of_the_question_is_refused(office):
    (_, path), (_, other) = refund(office, "A-6"), refund(office, "A-7")
    own, stale = ({"version": office.reviewer.get(x).json()["version"]} for x in (path, other))
    refused = office.reviewer.post(f"{path}/answer", json=YES | stale)
    assert (refused.status_code, refused.json()["code"]) == (409, "changed")
    assert office.reviewer.post(f"{path}/answer", json=YES | own).status_code == 200


def test_a_reviewer_is_not_shown_a_models_address(office):
    down = ModelError("unavailable", "cannot reach http://127.0.0.1:1/v1")
    _, _, question = asked(office, "invoices", INVOICE, {"read": down})
    assert (question["why"], question["why_detail"]) == ("The model did not answer.", None)
    assert "127.0.0.1" not in json.dumps(question)


def test_a_corrected_amount_keeps_every_digit(office):
    run_id, path, _ = asked(office, "invoices", INVOICE, {"read": unsure(json.dumps(READ))})
    body = '{"value": {"supplier": "A", "date": "2025-03-03", "total": 12345678901234567.89}}'
    office.reviewer.post(
        f"{path}/answer", content=body, headers={"content-type": "application/json"}
    )
    office.ended(run_id)
    assert "12345678901234567.89" in office.api.get(f"/runs/{run_id}").text


def test_requests_that_timed_out_or_were_withdrawn_say_so(office):
    cancelled, withdrawn = refund(office, "A-4")
    office.api.post(f"/runs/{cancelled}/cancel", params={"wait": 50})
    hurried = office.run("hurried.yaml")["run_id"]
    office.ended(hurried)
    step = office.api.get(f"/runs/{hurried}/step", params={"path": "ask"}).json()
    overdue = f"/inbox/{step['moves'][0]['request_id']}"
    for path, standing in ((withdrawn, "withdrawn"), (overdue, "timed_out")):
        assert office.reviewer.get(path).json()["standing"] == standing
        assert office.reviewer.post(f"{path}/answer", json=YES).status_code == 409


def test_a_call_in_doubt_is_not_in_the_inbox(office):
    run_id = office.run("wires.yaml")["run_id"]
    moves = office.api.get(f"/runs/{run_id}/step", params={"path": "send"}).json()["moves"]
    path = f"/inbox/{moves[-1]['request_id']}"
    assert office.reviewer.get(path).status_code == 404
    assert office.reviewer.post(f"{path}/answer", json={"value": "done"}).status_code == 404
    assert office.reviewer.get("/inbox", params={"workflow": "wires"}).json()["items"] == []
    assert "wires" not in office.reviewer.get("/inbox/count").json()["workflows"]


def test_quoted_values_are_marked_as_the_source_spells_them(office):
    run_id, path, question = asked(office, "invoices", INVOICE, {"read": unsure(json.dumps(READ))})
    read = {"supplier": "ACME GmbH", "date": "2025-03-03", "total": 1234.5}
    assert (question["candidate"], marked(question)) == (read, READ)
    (passage,) = question["evidence"]["passages"]
    assert "".join(piece["text"] for piece in passage["pieces"]) == INVOICE
    assert question["why"] == "The model was 41% sure, and it takes 80% to go on unchecked."
    office.reviewer.post(f"{path}/answer", json={"accept": True})
    assert office.ended(run_id)["output"] == read


def test_a_candidate_that_broke_a_check_cannot_be_accepted(office):
    script = {"read": READ | {"total": "0", "supplier": "ACME"}}
    _, path, question = asked(office, "invoices", "ACME, 3 March 2025: 0", script)
    assert question["candidate_problem"] == question["why_detail"] == "total must be more than 0"
    listed = office.reviewer.get("/inbox", params={"workflow": "invoices"}).json()["items"]
    assert listed[-1]["about"] == "ACME, 3 March 2025: 0"
    refused = office.reviewer.post(f"{path}/answer", json={"accept": True})
    assert (refused.status_code, refused.json()["message"]) == (422, question["candidate_problem"])


def test_a_value_that_the_text_does_not_state_is_pointed_out(office):
    *_, question = asked(office, "invoices", INVOICE, {"read": READ | {"supplier": "Globex"}})
    assert question["evidence"]["unstated"] == ["supplier"]
    assert marked(question).keys() == {"date", "total"}


def test_a_long_number_is_shown_digit_for_digit_and_a_label_is_never_marked(office):
    _, path = refund(office, "Amount", amount=2**62 + 1)
    question = office.reviewer.get(path).json()
    assert str(2**62 + 1) in [each["text"] for each in question["permits"][0]["facts"]]
    assert marked(question) == {"order": "Amount", "amount": str(2**62 + 1)}


def test_an_option_is_chosen_by_its_id(office):
    run_id, path, question = asked(office, "matches", "Acme", {"pick": unsure("C-1")})
    assert [each["id"] for each in question["options"]] == ["C-1", "C-2"]
    assert (question["kind"], question["candidate"], question["allows_none"]) == (
        "choice",
        "C-1",
        True,
    )
    assert office.reviewer.post(f"{path}/answer", json={"value": "C-9"}).status_code == 422
    office.reviewer.post(f"{path}/answer", json={"value": "C-2"})
    assert office.ended(run_id)["output"] == {"id": "C-2", "name": "Acme GmbH"}


def test_paging_misses_nothing_while_requests_are_answered(office):
    office.run("lines.yaml", {"amounts": list(range(1000, 1120))})
    seen, query = [], {"workflow": "lines", "limit": 50}
    while True:
        page = office.reviewer.get("/inbox", params=query).json()
        seen += [each["ask"] for each in page["items"]]
        office.reviewer.post(f"/inbox/{page['items'][-1]['request_id']}/answer", json=YES)
        if not page["next"]:
            break
        query["cursor"] = page["next"]
    assert sorted(seen) == [f"Pay {amount}?" for amount in range(1000, 1120)]
    eventually(lambda: office.reviewer.get("/inbox/count").json()["workflows"]["lines"] == 117)
