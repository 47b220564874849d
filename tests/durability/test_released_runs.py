"""Runs that release 10de152 left half done finish today, and repeat no tool's or model's call."""

import pytest

from lattice import Runtime
from lattice.testing import ScriptedModel
from tests.durability.fixtures import mid_way
from tests.durability.fixtures.restoring import DATABASES, restored
from tests.journal.postgres import database_url, postgres  # noqa: F401


@pytest.fixture(params=DATABASES)
def journal(request):
    return restored(request, mid_way.SQLITE, mid_way.POSTGRES)


async def finish(journal, workflow, approved, script):
    """Answer the workflow's question. Return its run, the tools' calls and the models' nodes."""
    calls, model = [], ScriptedModel(script)
    async with Runtime(models=model, tools=mid_way.tools(calls), journal=journal) as runtime:
        await runtime.resume_all()
        (asked,) = [each for each in await runtime.inbox() if each.workflow == workflow]
        run = await runtime.answer(asked, {"approved": approved})
        await runtime.resume_all()
    return run, calls, [each.node for each in model.requests]


async def test_a_waiting_run_makes_only_the_call_that_was_left(journal):
    run, calls, asked = await finish(journal, "claims", True, {})
    assert (run.status, run.output) == ("completed", "paid 250")
    assert (calls, asked) == ([("refund", "B-2", 250)], [])


async def test_an_agent_goes_on_from_its_third_round(journal):
    script = {"pick_next": None, "answer": "I refunded 8 and 400.", "grade": "yes"}
    run, calls, asked = await finish(journal, "desk", True, script)
    assert (run.status, run.output) == ("completed", "I refunded 8 and 400.")
    assert calls == [("refund", "A-1", 400)]
    assert [node for node in asked if node != "grade"] == ["pick_next", "answer"]


async def test_an_agent_that_is_refused_pays_no_more(journal):
    script = {"pick_next": None, "answer": "I refunded 8.", "grade": "yes"}
    run, calls, _ = await finish(journal, "desk", False, script)
    assert (run.is_unsure, calls) == (True, [])
