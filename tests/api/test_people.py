"""People's own tokens, and what each route shows them."""

import re
from itertools import product
from pathlib import Path

import pytest

from tests.api.serving import REVIEWER_TOKEN, eventually
from tests.api.staff import PEOPLE, open_staff

YES = {"value": {"approved": True}}
SECRET = "the-confidential-bill"


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    with open_staff(tmp_path_factory.mktemp("staff")) as server:
        yield server


def listed(client):
    return [each["request_id"] for each in client.get("/inbox").json()["items"]]


def answer(client, request, **more):
    return client.post(f"/inbox/{request}/answer", json=YES | more)


def every_request(staff, run_id, request_id):
    """Each route of the app, aimed at one question by its path and by each query parameter."""
    for path, methods in staff.api.get("/openapi.json").json()["paths"].items():
        known = {"run_id": run_id, "request_id": request_id, "page": 1}
        address = re.sub(r"\{(\w+)\}", lambda name, k=known: str(k.get(name[1], "x")), path[4:])
        for method, operation in methods.items():
            names = [p["name"] for p in operation.get("parameters", ()) if p["in"] == "query"]
            values = (run_id, request_id, "assigned", "lead")
            body = YES | {"by": "lead"} if "requestBody" in operation else None
            for query in [{}, *({name: value} for name, value in product(names, values))]:
                yield method, address, {"params": query, "json": body}


@pytest.mark.parametrize("is_answered", [False, True])
def test_no_route_shows_or_takes_another_persons_question(staff, is_answered):
    run_id, request = staff.ask("assigned", SECRET, to="lead")
    if is_answered:
        assert answer(staff.lead, request).status_code == 200
    before = staff.lead.get(f"/inbox/{request}").json()
    assert SECRET in before["ask"]
    requests = list(every_request(staff, run_id, request))
    assert len({address for _, address, _ in requests}) > 40

    for outsider in (staff.deputy, staff.clerk, staff.reviewer):
        for method, address, options in requests:
            reply = outsider.request(method, address, **options)
            assert SECRET not in reply.text, address
            if request in address or run_id in address:
                # It cannot even be told from a question that does not exist.
                absent = address.replace(request, "ask_0").replace(run_id, "run_0")
                assert reply.status_code in (403, 404), address
                assert reply.text == outsider.request(method, absent, **options).text
            else:
                assert request not in reply.text and run_id not in reply.text, address
        assert "assigned" not in outsider.get("/inbox/count").json()["workflows"]
    assert staff.lead.get(f"/inbox/{request}").json() == before
    assert answer(staff.lead, request).status_code == 200


def test_the_admin_may_read_an_assigned_question_and_never_answer_it(staff):
    _, request = staff.ask("assigned", "B-1")
    assert request not in listed(staff.api)
    assert staff.api.get(f"/inbox/{request}").json()["may_answer"] is False
    assert answer(staff.api, request, by="lead").json()["code"] == "not_assignee"
    assert request in listed(staff.lead)
    assert answer(staff.deputy, request, by="lead").json()["answered_by"] == "deputy"


def test_shared_tokens_answer_the_unassigned_but_not_as_a_named_person(staff):
    requests = [staff.ask("anyone", f"C-{number}")[1] for number in range(3)]
    assert set(requests) <= set(listed(staff.reviewer)) & set(listed(staff.clerk))
    answers = zip((staff.reviewer, staff.api, staff.clerk), requests, strict=True)
    assert [answer(*each, by="Lead").json()["answered_by"] for each in answers] == [
        "Lead (with the reviewer token)",
        "Lead (with the admin token)",
        "clerk",
    ]


def test_the_second_unnamed_reviewer_is_told_and_a_repeat_does_nothing(staff):
    _, request = staff.ask("anyone", "D-1")
    first = answer(staff.reviewer, request, key="one").json()
    assert answer(staff.reviewer, request, key="one").json() == first | {"is_repeat": True}
    for more in ({"key": "two"}, {}):
        late = answer(staff.client(REVIEWER_TOKEN), request, **more)
        assert late.status_code == 409
        assert "by someone who gave no name" in late.json()["message"]


def test_an_approval_waits_for_a_second_person(staff):
    run_id, request = staff.ask("two", "E-1")
    assert answer(staff.lead, request).json()["standing"] == "open"
    again = answer(staff.lead, request).json()
    assert (again["standing"], again["is_repeat"]) == ("open", True)
    reworded = answer(staff.lead, request, value={"approved": True, "comment": "twice"})
    assert (reworded.status_code, reworded.json()["code"]) == (409, "already_approved")
    assert staff.deputy.get(f"/inbox/{request}").json()["approved_by"] == ["lead"]

    assert answer(staff.deputy, request).json()["standing"] == "answered"
    assert eventually(lambda: staff.api.get(f"/runs/{run_id}").json()["output"]) is True
    late = answer(staff.lead, request, value={"approved": False})
    assert "already been answered, by deputy" in late.json()["message"]


def test_revoking_and_removing_take_effect_on_a_running_server(staff):
    token = staff.people("token", "lead")
    assert staff.client(token).get("/session").json()["person"] == "lead"
    files = filter(Path.is_file, (staff.project.folder / ".lattice").iterdir())
    stored = b"".join(each.read_bytes() for each in files)
    assert b"lead" in stored and token.encode() not in stored
    staff.people("revoke", re.findall(r"token (\w{8})", staff.people())[1])
    assert staff.client(token).get("/session").status_code == 401

    _, request = staff.ask("assigned", "F-1", to="lead")
    try:
        staff.project.write("lattice.toml", "[people\n")
        assert staff.lead.get("/inbox").status_code == 503
        assert staff.api.get("/inbox").is_success and request not in listed(staff.reviewer)

        staff.project.write("lattice.toml", re.sub("lead = .*", "", PEOPLE))
        assert answer(staff.lead, request).status_code == 401
        assert request in listed(staff.api)
        assert staff.people("reassign", "lead", "clerk") == "Gave 1 question to clerk"
        assert request not in listed(staff.api)
        assert answer(staff.clerk, request).json()["answered_by"] == "clerk"
    finally:
        staff.project.write("lattice.toml", PEOPLE)


def test_a_namesake_does_not_inherit_a_token(staff):
    try:
        staff.project.write("lattice.toml", f"{PEOPLE}\n    temp = {{}}")
        temp = staff.client(staff.people("token", "temp"))
        assert temp.get("/session").json()["person"] == "temp"
        staff.project.write("lattice.toml", PEOPLE)
        eventually(lambda: "temp" not in staff.people())
        staff.project.write("lattice.toml", f"{PEOPLE}\n    temp = {{}}")
        assert temp.get("/session").status_code == 401
        assert staff.deputy.get("/session").is_success
    finally:
        staff.project.write("lattice.toml", PEOPLE)
