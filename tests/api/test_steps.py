import pytest

from lattice.testing import ModelReply
from tests.api.office import INVOICE, READ, open_office, unsure
from tests.api.serving import eventually

KINDS = ("removed", "added")


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office")) as office:
        yield office


def get(office, run_id, route, **query):
    reply = office.api.get(f"/runs/{run_id}/{route}", params=query)
    assert reply.is_success, reply.text
    return reply.json()


def changed(step):
    """What each repair removed and added."""
    return [
        tuple("".join(c["text"] for c in diff if c["kind"] == kind).strip() for kind in KINDS)
        for diff in step["diffs"].values()
    ]


def test_a_repair_is_a_diff_of_the_draft_though_its_reply_has_one_field(office):
    script = {"read": [READ | {"total": "999"}, {"total": "1.234,50"}]}
    step = get(office, office.scripted("invoices", {"text": INVOICE}, script), "step", path="read")
    assert [each["kind"] for each in step["moves"]] == [
        "model",
        "rejected",
        "repair",
        "model",
        "end",
    ]
    assert INVOICE in step["moves"][0]["messages"][-1]["content"]
    assert step["moves"][1]["complaints"][0]["field"] == "total"
    assert changed(step) == [('"total": "999"', '"total": "1.234,50"')]
    assert (step["repairs"], step["rung"], step["state"]) == (1, "SMALL_EXEC", "ok")


def test_prose_is_compared_by_words(office):
    flow = "nodes: {note: {op: LLM_WRITE, input: Thank them, max_words: 4}}\noutput: {}"
    office.project.workflow(flow, "notes")
    run_id = office.scripted("notes", {}, {"note": ["Thank you so very much", "Thank you so much"]})
    assert changed(get(office, run_id, "step", path="note")) == [("very", "")]


def test_each_part_of_a_split_input_is_compared_with_its_own_draft(office):
    flow = """
    input: {type: object, required: [text], properties: {text: {type: string, maxLength: 12000}}}
    nodes:
      read:
        op: LLM_EXTRACT
        input: $in.text
        split: true
        schema: {type: object, properties: {codes: {type: array, items: {type: string}}}}
        checks: ['not ("bad" in ($out.codes ?? []))']
    output: {}
    """
    office.project.workflow(flow, "long")

    def reply(request):
        asked = request.messages[-1].content
        if "FIRST" not in asked:
            return {"codes": ["later"]}
        return {"codes": ["good" if "rejected" in asked else "bad"]}

    run_id = office.scripted("long", {"text": "FIRST. " + "Some words. " * 900}, {"read": reply})
    first, *others = changed(get(office, run_id, "step", path="read"))
    assert (first, set(others)) == (('"bad"', '"good"'), {("", "")})


def test_an_escalation_has_its_cause_and_each_call_its_cost(office):
    sure = ModelReply("tech", input_tokens=50, output_tokens=1, confidence=0.9, cost_usd=0.002)
    run_id = office.scripted("tickets", {"text": "Help"}, {"team": [unsure("billing"), sure]})
    step = get(office, run_id, "step", path="team")
    (move,) = (each for each in step["moves"] if each["kind"] == "escalation")
    assert (move["source"], move["target"], move["cause"]) == (
        "SMALL_EXEC",
        "MEDIUM_PLAN",
        "unsure",
    )
    facts = step["rung"], step["confidence"], step["tokens"], step["cost_usd"]
    assert facts == ("MEDIUM_PLAN", 0.9, 93, 0.002)
    assert [each["usage"]["tokens"] for each in step["moves"] if each["kind"] == "model"] == [
        42,
        51,
    ]


def test_items_are_paged_filtered_and_counted(office):
    amounts = [1] * 600
    amounts[2], amounts[420] = 5000, -1
    run_id = office.run("lines.yaml", {"amounts": amounts})["run_id"]
    nodes = get(office, run_id, "progress")["nodes"]
    assert (nodes["lines"], nodes["lines/size"]) == ({"waiting": 1}, {"ok": 600})
    assert nodes["lines/refuse"] == {"skipped": 599, "failed": 1}

    def paths(**query):
        page = get(office, run_id, "steps", **query)
        return [each["path"] for each in page["items"]], page["next"], page["total"]

    assert paths(inside="lines", cursor=9, limit=2) == (["lines[9]", "lines[10]"], "11", 600)
    assert paths(inside="lines", cursor=599) == (["lines[599]"], None, 600)
    assert paths(inside="lines", only="failed") == (["lines[420]"], None, 1)
    assert paths(node="lines/ask", only="unfinished") == (["lines[2]/ask"], None, 1)

    # The answer is more than a thousand events after its question.
    answer = {"value": {"approved": False}, "by": "accounts"}
    office.api.post(f"/inbox/{office.question_of(run_id)}/answer", json=answer)
    office.ended(run_id)
    asked, _ = get(office, run_id, "step", path="lines[2]/ask")["moves"]
    assert (asked["ask"], asked["by"], asked["value"]) == ("Pay 5000?", "accounts", answer["value"])


def test_progress_follows_a_step_that_fails_and_is_tried_again(office):
    gate = office.project.write("door", "")
    run_id = office.run("gated.yaml", {"name": "door"})["run_id"]
    assert get(office, run_id, "progress")["nodes"] == {"wait": {"failed": 1}}
    gate.unlink()
    office.api.post(f"/runs/{run_id}/resume", json={"failed": True})
    eventually(lambda: get(office, run_id, "progress")["nodes"] == {"wait": {"running": 1}})
    office.project.write("door.new", "open").replace(gate)
    office.ended(run_id)
    moves = get(office, run_id, "step", path="wait")["moves"]
    assert [each["ending"] for each in moves if each["kind"] == "end"] == ["failed", "ok"]


def test_a_doubt_names_its_call_until_it_is_resolved(office):
    run_id = office.run("wires.yaml")["run_id"]
    progress = get(office, run_id, "progress")
    assert [(each["step"], each["call"]) for each in progress["doubts"]] == [
        ("send", "wire(amount=5)")
    ]
    assert progress["nodes"]["send"] == {"in_doubt": 1}
    office.api.post(f"/runs/{run_id}/resolve", json={"verdict": "fail"})
    assert get(office, run_id, "progress")["doubts"] == []


def test_an_agents_untaken_branches_are_listed_nowhere(office, monkeypatch):
    script = {"pick": {"id": None}, "answer": "Hello", "grade": "yes"}
    run_id = office.scripted("errand", {}, script)
    nodes = get(office, run_id, "progress")["nodes"]
    assert "do/rounds/pick" in nodes
    assert not any("skipped" in states for states in nodes.values())
    monkeypatch.setenv("LATTICE_HOME", str(office.project.folder / ".lattice"))
    shown = office.project.lattice("show", run_id).out
    assert "pick  LLM_CHOOSE" in shown
    assert "call_wire" not in shown
    assert "call_wire" in office.project.lattice("show", run_id, "--json").out


@pytest.mark.parametrize("route", ["step?path=sned", "steps?inside=sned", "steps?node=sned"])
def test_a_mistyped_step_is_refused_with_the_nearest(office, route):
    run_id = office.run("wires.yaml")["run_id"]
    reply = office.api.get(f"/runs/{run_id}/{route}")
    assert (reply.status_code, reply.json()["fix"]) == (404, "did you mean `send`?")
