"""Every later version must open, show, replay and finish the journals that earlier ones wrote."""

import sqlite3
from contextlib import closing

import pytest

from lattice import Runtime
from tests.durability.fixtures.make import DUMPS, LETTER, tools

NAMES = ("reading", "small", "large", "dropped", "diverges", "doubled", "row1", "row2")


@pytest.fixture(params=DUMPS, ids=lambda path: path.stem)
def dump(request):
    return request.param.read_text()


@pytest.fixture
def runs(project, dump):
    (project.folder / ".lattice").mkdir()
    with closing(sqlite3.connect(project.folder / ".lattice/journal.db")) as journal:
        journal.executescript(dump)
    return dict(zip(NAMES, project.lattice("runs", "--json").lines, strict=True))


def test_it_is_listed_and_shown(project, runs):
    unfinished = {name: run["status"] for name, run in runs.items() if run["status"] != "completed"}
    assert unfinished == {"large": "waiting", "dropped": "in_doubt", "row2": "interrupted"}
    reading = runs["reading"]
    assert reading["output"] == {"order": "A-1234", "amount": 40}
    assert (reading["model_calls"], reading["repairs"]) == (2, 1)
    shown = {name: project.lattice("show", run["run_id"], "--full") for name, run in runs.items()}
    assert {said.status for said in shown.values()} == {0}
    assert LETTER in shown["reading"].out
    assert "-40" in shown["reading"].out
    assert "the line dropped" in shown["dropped"].out


def test_it_replays(project, runs):
    """Not the run with a model, since prompts may be reworded."""
    for name in ("small", "large", "dropped", "row1", "row2"):
        assert project.lattice("replay", runs[name]["run_id"]).status == 0, name
    diverged = project.lattice("replay", runs["diverges"]["run_id"], "--json")
    assert (diverged.status, diverged.line["error_step"]) == (1, "each[0]/pay")
    assert "amount was 10, and is now 20" in diverged.err


async def test_it_is_finished_and_nothing_is_paid_again(runs, dump):
    payments = []
    async with Runtime(tools=tools(payments)) as runtime:
        (asked,) = await runtime.inbox()
        assert asked.ask == "Refund 500?"
        large = await runtime.answer(asked, {"approved": True})
        assert large.output == ["paid large 10", "paid large 500"]
        dropped = await runtime.resolve(runs["dropped"]["run_id"], done="found")
        assert dropped.output == ["found"]
        rows = await runtime.resume_all()
        assert [run.output for run in rows] == [[f"paid row{n} 10"] for n in range(2, 6)]
        for run in (large, dropped, *rows):
            await runtime.replay(run)
    first_unpaid = 3 if "paid row2" in dump else 2  # It was interrupted before or after its call.
    # A batch's rows run side by side and take turns by the clock, so they pay in any order.
    assert sorted(payments) == ["large 500", *(f"row{n} 10" for n in range(first_unpaid, 6))]
