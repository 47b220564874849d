"""Answering a batch's unsure rows, learning from that, and the pages that questions show."""

import json
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from PIL import Image

from lattice import LatticeError, Runtime
from lattice.testing import ScriptedModel
from tests.api.clerks import FAULTS, MISREAD, MONEY, furnish, invoice, open_clerks
from tests.api.office import unsure
from tests.api.serving import eventually
from tests.documents.office import mail


@pytest.fixture(scope="module")
def clerks(tmp_path_factory):
    with open_clerks(tmp_path_factory.mktemp("clerks")) as server:
        yield server


def test_answers_are_learned_and_the_rest_run_again_with_no_call_made_twice(clerks):
    api, texts = clerks.api, [*MONEY, *FAULTS]
    batch = clerks.tickets(texts)
    rows = {each["about"]: each["request_id"] for each in clerks.unsure_rows(batch)}
    assert list(rows) == texts

    def answer(text, label, by="Accounts"):
        return api.post(f"/inbox/{rows[text]}/answer", json={"value": label, "by": by})

    assert answer(MONEY[0], "west").status_code == 422
    with ThreadPoolExecutor() as people:
        both = people.map(answer, [MONEY[0]] * 2, ["north"] * 2, ["Accounts", "Support"])
        assert sorted(each.status_code for each in both) == [200, 409]
    for money, fault in zip(MONEY[1:10], FAULTS[:9], strict=True):
        assert answer(money, "north").is_success and answer(fault, "south").is_success
    assert answer(FAULTS[0], "south").is_success  # As after a lost reply.
    assert api.get(f"/batches/{batch}/unsure").json() == {"rows": 5, "answered": 19, "in_review": 0}

    def learn_and_run(_):
        body = {"workflow": "tickets.yaml"}
        lesson = api.post("/workflows/learn", json=body).json()
        assert api.post(f"/batches/{batch}/unsure/run", json=body).is_success
        return lesson["added"]

    with ThreadPoolExecutor() as people:
        assert sorted(people.map(learn_and_run, range(2))) == [0, 19]
    assert clerks.stopped(batch)["counts"]["completed"] == len(texts)
    labels = ["north"] * len(MONEY) + ["south"] * len(FAULTS)
    assert [each["team"] for each in clerks.results(batch)] == labels
    made = [
        f"{what} {text}"
        for text, label in zip(texts, labels, strict=True)
        for what in ("charged", label)
    ]
    assert sorted(clerks.project.read_lines("calls")) == sorted(made)
    assert "  team:  # Who takes it." in clerks.project.read_lines("tickets.yaml")

    # Somebody still had a row open, and gives it a wrong label. It is kept, and pointed out.
    assert "only be learned" in api.get(f"/inbox/{rows[MONEY[-1]]}").json()["ask"]
    assert answer(MONEY[-1], "south").is_success
    assert learn_and_run(0) == 1
    (slip,) = api.get("/workflows/slips", params={"path": "tickets.yaml"}).json()
    assert (slip["text"], slip["label"], slip["likelier"]) == (MONEY[-1], "south", "north")
    body = {"workflow": "tickets.yaml", "relabel": [slip["slip_id"]]}
    lessons = [api.post("/workflows/learn", json=body).json() for _ in range(2)]
    assert [(each["added"], each["problems"]) for each in lessons] == [(1, []), (0, [])]
    assert api.get("/workflows/slips", params={"path": "tickets.yaml"}).json() == []
    assert sorted(clerks.project.read_lines("calls")) == sorted(made)
    other = api.post(f"/batches/{batch}/unsure/run", json={"workflow": "scans.yaml"})
    assert "not of `scans`" in other.json()["message"]


def test_a_page_is_served_as_a_picture_whose_boxes_hold_the_values(clerks):
    batch = clerks.read("scans", "a.pdf", invoice()).batch_id
    (clerks.project.folder / "a.pdf").unlink()
    at = f"/inbox/{clerks.unsure_rows(batch)[0]['request_id']}"
    (original,) = clerks.api.get(f"{at}/originals").json()
    places = {each["field"]: each for each in original["values"]}
    assert {name: each["page"] for name, each in places.items()} == {
        "seller": 1,
        "date": 1,
        "total": 2,
    }
    pages = f"{at}/originals/{original['content_hash']}/pages"
    picture = Image.open(BytesIO(clerks.api.get(f"{pages}/2").content))
    box = [edge * side for edge, side in zip(places["total"]["box"], picture.size * 2, strict=True)]
    assert picture.format == "JPEG" and picture.crop(box).convert("L").getextrema()[0] < 100
    words = {each["text"]: each for each in clerks.api.get(f"{pages}/2/words").json()}
    assert words["1.000,00"]["box"] == places["total"]["box"]
    assert (words["1.234,50"]["numbers"], words["Total"]["numbers"]) == (["1234.50"], [])
    assert [clerks.api.get(f"{pages}/{page}").status_code for page in (0, 3)] == [404, 404]

    # No workflow chose to show this row to a reviewer.
    for path in (at, f"{at}/originals", f"{pages}/1", f"{pages}/1/words"):
        assert clerks.reviewer.get(path).status_code == 404
        assert clerks.stranger.get(path).status_code == 401
    assert clerks.reviewer.post(f"{at}/answer", json={"accept": True}).status_code == 404
    assert clerks.reviewer.get("/inbox", params={"batch": batch}).status_code == 403

    assert clerks.api.post(f"{at}/answer", json={"accept": True}).is_success
    eventually(lambda: clerks.results(batch)[0]["status"] == "completed")
    assert clerks.api.get(f"{pages}/1").is_success


def test_a_reviewer_sees_only_the_attachment_that_a_request_is_about(clerks):
    files = {"a.pdf": invoice("Ash Joinery"), "b.pdf": invoice("Elm Joinery")}
    clerks.read("mails", "two.eml", mail(attached=files).as_bytes())
    asked = [f"/inbox/{x['request_id']}" for x in clerks.reviewer.get("/inbox").json()["items"]]
    shown = [clerks.reviewer.get(f"{each}/originals").json() for each in asked]
    assert sorted(only["name"] for (only,) in shown) == ["a.pdf", "b.pdf"]
    own, other = (f"{asked[0]}/originals/{only['content_hash']}/pages/1" for (only,) in shown)
    assert clerks.reviewer.get(own).headers["content-type"] == "image/jpeg"
    assert [clerks.reviewer.get(x).status_code for x in (other, f"{other}/words")] == [404, 404]


async def test_python_answers_a_row_and_runs_the_others_again(project):
    flow = furnish(project)["scans"]
    for name in ("Ash", "Elm"):
        project.write(f"inbox/{name}.txt", f"{name} Joinery, 3 March 2025: 1.000,00")
    sure = {"seller": "Elm Joinery"}
    model = ScriptedModel({"read": [*[unsure(json.dumps(MISREAD))] * 2, MISREAD | sure]})
    async with Runtime(models=model) as runtime:
        (batch,) = {run.batch_id async for run in runtime.batch(flow, "inbox")}
        first, _ = await runtime.unsure_rows(batch)
        right = first.candidate | {"seller": "Ash Joinery"}
        assert (await runtime.answer(first, right)).output == right
        with pytest.raises(LatticeError, match="already answered"):
            await runtime.answer(first, first.candidate)
        assert [run.is_unsure for run in await runtime.run_unsure(flow, batch)] == [True]

        path = project.folder / "scans.yaml"
        path.write_text(path.read_text().replace("learned:", "examples: read.jsonl, learned:"))
        assert (await runtime.learn(flow)).changes[0].taught.total == 1
        (run,) = await runtime.run_unsure(flow, batch)
        assert (run.output["seller"], run.batch_id) == ("Elm Joinery", batch)
        assert await runtime.unsure_rows(batch) == await runtime.slips(flow) == []


async def test_rows_in_review_run_again_and_an_approval_is_left_alone(project):
    text = """
    input: {type: object, required: [text], properties: {text: {type: string, maxLength: 99}}}
    nodes:
      team: {op: LLM_CLASSIFY, input: $in.text, labels: [north, south], learned: false,
             min_confidence: 0.8, examples: team.jsonl, out: $vars.team}
      fix: {op: HUMAN, corrects: team, out: $vars.team}
      sign: {op: HUMAN, ask: Sign}
    edges:
      - {from: team, to: fix, outcome: unsure}
      - {from: team, to: sign, outcome: unsure, when: $in.text == 'large'}
    output: $vars.team
    """
    project.write("team.jsonl", "")
    project.write("rows.csv", "text\nfirst\nsecond\nlarge")
    flow = project.workflow(text)
    model = ScriptedModel({"team": [*[unsure("north")] * 3, "south"]})
    async with Runtime(models=model) as runtime:
        (batch,) = {run.batch_id async for run in runtime.batch(flow, "rows.csv")}
        assert [run.status for run in await runtime.run_unsure(flow, batch)] == ["waiting"] * 2
        (first,) = (each for each in await runtime.inbox() if each.input == "first")
        await runtime.answer(first, "south")
        await runtime.learn(flow)
        assert [run.output for run in await runtime.run_unsure(flow, batch)] == ["south"]
        assert sorted(each.node for each in await runtime.inbox()) == ["fix", "sign"]
        await runtime.export(batch, "out.jsonl")
    statuses = [json.loads(line)["status"] for line in project.read_lines("out.jsonl")]
    assert statuses == ["completed", "completed", "waiting"]
