"""Events keep their stored form, and what an earlier version left waiting can still be answered."""

import json
import sqlite3
import typing
from contextlib import closing

import pytest

from lattice import Runtime
from lattice.contracts import events
from lattice.contracts.event_codec import decode, encode
from lattice.journal.sqlite import SqliteJournal
from lattice.runtime.people.mailbox import question_in
from lattice.runtime.people.plain_words import plain_reason
from lattice.testing import ScriptedModel
from tests.agents.shop import REFUND, Shop
from tests.durability.fixtures import every_event
from tests.durability.fixtures.make import DUMPS

OTHERS = [
    ("repeat", {"tool": "pay", "of": "run_1", "of_step": "pay", "in_doubt": False}),
    ("run_started", {"trace": "00-ab-cd-01", "model_classes": ["SMALL_EXEC"], "in_python": True}),
    ("run_resumed", {"in_python": True}),
    ("scope_failing", {"ending": "failed", "code": "rejected", "message": "no", "step": "a[0]/b"}),
    ("step_ended", {"ending": "ok", "value": None, "replaced": True, "from": "run_1"}),
    ("would_call", {"tool": "pay", "args": None, "certain": False}),
    ("warning", {"message": "no second opinion"}),
    ("taught", {"input": "hello", "expected": "greeting", "model": "large"}),
    (
        "drift",
        {"node": "a", "signal": "s", "rows": 9, "share": 0.5, "usual_share": 0.1, "message": "m"},
    ),
    ("effect_ended", {"attempt": 1, "result": None, "request": {"type": "pause"}}),
    (
        "effect_ended",
        {
            "attempt": 0,
            "result": None,
            "request": {"type": "head", "lesson": "k", "text": "t", "options": [["a", "b"]]},
        },
    ),
    (
        "effect_ended",
        {
            "attempt": 1,
            "result": {"type": "reply", "text": "a"},
            "used": {"nanos": None, "tokens": 3},
        },
    ),
    ("from_a_later_version", {"anything": 1}),
]


def restored(dump, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(dump.read_text())
    return path


@pytest.fixture
def journal(tmp_path):
    return restored(every_event.DUMP, tmp_path / "journal.db")


def test_every_class_of_event_is_written_back_as_it_was_stored(tmp_path):
    stored = [events.Event("run", 0, 0.0, kind, "", data) for kind, data in OTHERS]
    for dump in (*DUMPS, every_event.DUMP):
        with closing(SqliteJournal(restored(dump, tmp_path / dump.stem))) as journal:
            for run in list(journal.runs.latest(None)):
                stored += journal.runs.events(run.run_id)
    for event in stored:
        assert json.dumps(encode(decode(event))) == json.dumps([event.kind, event.data])
    assert {type(decode(event)) for event in stored} == set(typing.get_args(events.Payload))


@pytest.mark.parametrize("approved", [True, False])
async def test_an_agent_that_was_left_waiting_finishes(journal, approved):
    shop = Shop()
    async with Runtime(models=ScriptedModel(REFUND), tools=shop.tools, journal=journal) as runtime:
        (asked,) = [each for each in await runtime.inbox() if each.workflow == "desk"]
        run = await runtime.answer(asked, {"approved": approved})
    if approved:
        assert (run.output, shop.calls) == ("It is 40.", [("refund", "A-1", 400)])
    else:
        assert (run.is_unsure, shop.calls) == (True, [])


def reasons(path):
    with closing(SqliteJournal(path)) as journal:
        requests = list(journal.requests.open("reviewed"))
    return [plain_reason(question_in(each)) for each in requests]


def test_a_correction_stored_without_details_shows_no_message_for_authors(journal):
    headline = "The suggested answer could not be accepted automatically."
    assert reasons(journal) == [(headline, None)] * 2


async def test_a_new_correction_is_explained_from_its_details(project):
    await every_event.fill()
    assert reasons(project.folder / "journal.db") == [
        ("The suggested answer did not pass the workflow's checks.", "amount must be more than 0"),
        ("The model was 41% sure, and it takes 80% to go on unchecked.", None),
    ]
