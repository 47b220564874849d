import asyncio
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timedelta

import pytest

from lattice import Runtime
from lattice.runtime.reading.activity import Activity, HourCounts, tallies_since
from lattice.runtime.storage.journal_setup import open_journal
from lattice.testing import ModelReply, ScriptedModel
from tests.api.serving import eventually

TICKETS = """
input: {type: object, properties: {text: {type: string, maxLength: 100}}}
nodes:
  team:
    op: LLM_CLASSIFY
    input: $in.text
    labels: [billing, tech]
    min_confidence: 0.8
    escalate: [{to: MEDIUM_PLAN, after: [unsure]}]
    out: $vars.team
  fix: {op: HUMAN, corrects: team, out: $vars.team}
edges: [{from: team, to: fix, outcome: unsure}]
output: $vars.team
"""
LONG_AGO = datetime(2000, 1, 1)


def model(name, price, is_sure_of):
    def reply(request):
        confidence = 0.9 if is_sure_of in request.messages[-1].content else 0.3
        return ModelReply("tech", input_tokens=90, output_tokens=10, confidence=confidence)

    scripted = ScriptedModel({"team": reply}, name=name)
    scripted.profile = replace(scripted.profile, usd_per_mtok=price)
    return scripted


def runtime(medium_price=(10, 10)):
    small, medium = model("small", (1, 1), "easy"), model("medium", medium_price, "harder")
    return Runtime(models={"SMALL_EXEC": small, "MEDIUM_PLAN": medium})


def run_tickets(project, *texts, name="tickets", source=TICKETS, **options):
    async def run_each():
        async with runtime(**options) as running:
            return [await running.run(workflow, {"text": text}) for text in texts]

    workflow = project.workflow(source, name)
    return asyncio.run(run_each())


def overview(server, **params):
    while (found := server.api.get("/overview", params=params).json())["unread_runs"]:
        pass
    return found


def total_of(journal):
    assert Activity().catch_up(journal, 60)
    total = HourCounts()
    for tally in tallies_since(journal, LONG_AGO).values():
        total.add(tally)
    return total


@pytest.fixture
def journal(project):
    (project.folder / ".lattice").mkdir()
    with closing(open_journal(project.folder / ".lattice/journal.db")) as journal:
        yield journal


def test_the_overview_follows_spending_and_rungs(project, serve, monkeypatch):
    now = time.time
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: now() - 20 * 86_400)
        run_tickets(project, "easy", name="old")
    *_, waiting = run_tickets(project, "easy", "easy", "harder", "baffling")
    server = serve()

    week = overview(server)
    assert week["total"]["answered"] == {"SMALL_EXEC": 2, "MEDIUM_PLAN": 1}
    assert (week["total"]["runs"], week["total"]["unsure"]) == (4, 1)
    assert week["total"]["spent"]["cost_usd"] == pytest.approx(4 * 100e-6 + 2 * 1000e-6)
    assert {name: each["calls"] for name, each in week["models"].items()} == {
        "small": 4,
        "medium": 2,
    }
    assert [*week["workflows"]] == ["tickets"]
    days = [f"{date.today() - timedelta(n)}T00:00:00" for n in reversed(range(7))]
    assert [*week["periods"]] == days
    assert sum(each["runs"] for each in week["periods"].values()) == 4
    assert len(overview(server, days=1)["periods"]) == 24

    month = overview(server, days=30, workflow="old")
    assert month["total"]["answered"] == {"SMALL_EXEC": 1}
    assert {name: each["runs"] for name, each in month["workflows"].items()} == {
        "tickets": 4,
        "old": 1,
    }

    (question,) = project.lattice("inbox", "--json").lines
    assert question["run_id"] == waiting.run_id
    assert project.lattice("answer", question["request_id"], "billing").status == 0
    run_tickets(project, "harder", name="unpriced", medium_price=None)
    later = overview(server)
    assert later["total"]["answered"] == {"SMALL_EXEC": 2, "MEDIUM_PLAN": 2, "person": 1}
    assert later["total"]["unsure"] == 0
    assert later["total"]["spent"]["cost_usd"] is None
    assert later["total"]["spent"]["known_cost_usd"] == pytest.approx(2500e-6)
    assert later["workflows"]["tickets"]["spent"] == week["total"]["spent"]

    assert server.reviewer.get("/overview").status_code == 403
    assert server.api.get("/overview", params={"days": 0}).status_code == 422


def test_a_long_run_read_in_slices_gives_what_costs_gives(project, journal, monkeypatch):
    monkeypatch.setattr("lattice.runtime.reading.activity._LONG_RUN_EVENTS", 2)
    run_tickets(project, "easy", "harder", "baffling")
    activity, slices = Activity(), 0
    while not activity.catch_up(journal, 0):
        slices += 1
    assert slices > 8
    printed = project.lattice("costs", "--by", "model", "--json").lines
    spent = total_of(journal).spent
    assert {name: each.nanos / 1e9 for name, each in spent.items()} == {
        row["model"]: row["cost_usd"] for row in printed
    }


def test_a_fork_does_not_count_the_answers_that_it_inherits(project, journal):
    text = TICKETS.replace(
        "edges: [", "  last: {op: PACK, value: 1}\nedges: [{from: team, to: last}, "
    )
    (run,) = run_tickets(project, "easy", source=text)
    assert project.lattice("fork", run.run_id, "--at", "last").status == 0
    assert total_of(journal).answered == {"SMALL_EXEC": 1}


def test_unsure_rows_count_once_and_apart_from_failed_ones(project, journal):
    source = TICKETS.split("  fix:")[0] + "output: $vars.team"
    _, *unsure = run_tickets(project, "easy", "baffling", "baffling too", source=source)
    expected = {"runs": 3, "unsure_runs": 2, "unsure": 2}
    assert total_of(journal).numbers == expected

    async def retry():
        async with runtime() as running:
            await running.resume(unsure[0].run_id, failed=True)
            await running.fork(unsure[1].run_id, at="team", allow_effects=True)

    asyncio.run(retry())
    total = total_of(journal)
    assert (total.numbers, total.answered) == (expected, {"SMALL_EXEC": 1})
    assert total.spent["small"].calls == 5


def test_an_idle_server_counts_and_indexes_and_the_journal_keeps_it(project, journal, serve):
    run_tickets(project, "easy", "easy")
    server = serve()
    eventually(lambda: not journal.tallies.has_unread() and not journal.search_index.has_unread())
    with closing(sqlite3.connect(project.folder / ".lattice/journal.db")) as database, database:
        database.execute("DELETE FROM events")  # So that counting again would show.
    assert total_of(journal).answered == overview(server)["total"]["answered"] == {"SMALL_EXEC": 2}
    journal.prune(time.time() + 1)
    assert overview(server)["workflows"] == {}


def test_a_run_that_is_mended_no_longer_counts_as_failed(project, journal):
    project.write("lattice.toml", '[tools]\nread = { python = "mended:read", effect = "read" }')
    project.write("mended.py", "def read() -> str:\n    return open('word').read()")
    project.workflow("nodes: {read: {op: TOOL_CALL, tool: read, retry: {attempts: 1}}}\noutput: 1")
    run_id = project.lattice("run", "flow.yaml", "--input", "{}", "--json").line["run_id"]
    assert total_of(journal).numbers == {"runs": 1, "failed_runs": 1}
    project.write("word", "here")
    assert project.lattice("resume", run_id, "--failed").status == 0
    assert total_of(journal).numbers == {"runs": 1}


def test_a_damaged_run_is_reported_and_the_rest_are_counted(project, journal):
    run_tickets(project, "easy", "easy")
    with closing(sqlite3.connect(project.folder / ".lattice/journal.db")) as database, database:
        database.execute("DELETE FROM events WHERE run = 1 AND seq > 0")
    assert total_of(journal).numbers["damaged_runs"] == 1
    assert total_of(journal).answered == {"SMALL_EXEC": 1}
