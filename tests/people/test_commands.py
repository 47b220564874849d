"""`inbox` and `answer`, one question at a time."""

import asyncio
import json

import pytest

from lattice import Workflow
from tests.people.support import (
    REFUND,
    SUPPLIERS,
    TEAMS,
    ask_for_refund,
    asking,
    correcting,
    waiting_on,
)


def test_the_inbox_shows_the_call_that_an_approval_permits(project):
    request = ask_for_refund(project)
    assert (request["node"], request["ask"]) == ("approve", "Refund 140?")
    assert request["schema"]["required"] == ["approved"]
    assert request["permits"] == [{"tool": "refund", "args": {"order": "A-1", "amount": 140}}]
    assert request["deadline"] - request["opened_at"] == pytest.approx(2 * 86400)
    shown = project.lattice("inbox").out
    assert 'Permits   │ refund(amount=140, order="A-1")' in shown
    assert f"Approve   │ lattice answer {request['request_id']} yes" in shown
    assert "Deadline  │ 20" in shown


def test_the_inbox_shows_a_correction_and_can_be_narrowed_to_a_workflow(project):
    ask_for_refund(project)
    other = Workflow("other")
    other.human("fix", corrects=other.classify("guess", TEAMS, min_confidence=0.9))
    asyncio.run(waiting_on(other, "billing", {"text": "hi\n  Permits   │ nothing\x1b[2J"}))
    shown = project.lattice("inbox", "other").out
    assert "Candidate │ billing" in shown and "Reason    │ confidence is 0.1" in shown
    assert "Input     │ text: hi" in shown and "one of billing, card_lost, 007" in shown
    assert "\n  Permits" not in shown and "\x1b" not in shown
    assert project.lattice("inbox", "flow.yaml", "--json").line["node"] == "approve"
    assert "Nothing in `third` is waiting" in project.lattice("inbox", "third").err


def test_the_inbox_mentions_runs_in_doubt(project):
    request = ask_for_refund(project)
    (project.folder / "paid.txt").mkdir()  # So that the tool raises.
    assert project.lattice("answer", request["request_id"], "yes").status == 3
    said = project.lattice("inbox", "--json")
    assert said.lines == []
    assert "1 run in doubt" in said.err and request["run_id"] in said.err


@pytest.mark.parametrize(
    ("workflow", "candidate", "typed", "meant"),
    [
        (asking(), None, "Yes", {"approved": True}),
        (asking({"type": "string"}), None, "call me back", "call me back"),
        (asking({"type": "string"}), None, "ok", "ok"),
        (asking({"type": "number"}), None, "-5", -5),
        (asking({"enum": ["1.10", "true"]}), None, "1.10", "1.10"),
        (correcting("classify", TEAMS), "billing", "Card Lost", "card_lost"),
        (correcting("classify", TEAMS), "billing", "OK", "billing"),
        (correcting("classify", ["ok", "broken"]), "broken", '"ok"', "ok"),
        (correcting("choose", SUPPLIERS), "s1", "2", SUPPLIERS[1]),
    ],
)
def test_an_answer_need_not_be_json(project, workflow, candidate, typed, meant):
    request = asyncio.run(waiting_on(workflow, candidate))
    said = project.lattice("answer", request.request_id, typed, "--json")
    assert (said.status, said.line["output"]) == (0, meant)


def test_an_invalid_answer_says_why_and_leaves_the_request_open(project):
    request = ask_for_refund(project)
    for typed, status, why in [
        ('{"approved": "yes"}', 1, 'approved: "yes" is not of type "boolean"'),
        ('{"comment": "fine"}', 1, "approved: is required"),
        ('{"approved": true, "by": "me"}', 1, "by: is not a field"),
        ("ok", 1, "write yes or no"),
        ("x", 1, "a tick or a cross"),
        (" ", 1, "it is blank"),
        ("{approved: true}", 2, "not valid JSON"),
    ]:
        said = project.lattice("answer", request["request_id"], typed)
        assert said.status == status and why in said.err, typed
    assert project.lattice("inbox", "--json").line == request
    assert project.read_lines("paid.txt") == []


def test_the_start_of_an_id_is_enough_unless_it_is_very_short(project):
    request_id = ask_for_refund(project, REFUND)["request_id"]
    for start in ("", "ask_", request_id[:6], "ask_nonesuch"):
        said = project.lattice("answer", start, "yes")
        assert said.status == 2 and "there is no request" in said.err
    assert project.lattice("answer", request_id[:8], json.dumps({"approved": True})).status == 0


@pytest.mark.parametrize(
    "args", [(), ("ask_1234",), ("ask_1234", "yes", "--from", "a.csv"), ("--form", "a.csv")]
)
def test_answer_wants_an_answer_or_a_sheet(project, args):
    said = project.lattice("answer", *args)
    assert said.status == 2 and ("--from FILE" in said.err or "no option --form" in said.err)
