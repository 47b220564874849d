"""A journal from before the ledger repeats none of its calls after the upgrade."""

import pytest

from lattice import Runtime
from tests.durability.fixtures.before_ledger import POSTGRES, SQLITE, batch, tools, workflow
from tests.durability.fixtures.restoring import DATABASES, restored
from tests.journal.postgres import database_url, postgres  # noqa: F401


@pytest.fixture(params=DATABASES)
def journal(request):
    return restored(request, SQLITE, POSTGRES)


@pytest.mark.parametrize("name", ["pay", "renamed"])
async def test_its_calls_are_repeats_and_its_runs_finish(journal, name):
    calls = []
    async with Runtime(tools={name: tools(calls)["pay"]}, journal=journal) as runtime:
        ids = ("single", "twin", "twin", "twin", "refused", "dropped")
        runs = await batch(runtime, workflow("plain", name), *ids)
        assert sorted(id for id, _ in calls) == ["refused", "twin"]
        assert (runs[0].status, runs[0].output, runs[5].status) == (
            "repeat",
            "paid single",
            "in_doubt",
        )
    async with Runtime(tools=tools(calls), journal=journal) as runtime:
        await runtime.resume((await runtime.runs("plain", status="failed"))[0], failed=True)
        answered = await runtime.answer((await runtime.inbox())[0], {"approved": True})
    assert (answered.output, len(calls)) == ("paid waiting", 3)


async def test_its_keys_hold_and_are_sent_as_they_were(journal):
    calls = []
    async with Runtime(tools=tools(calls), journal=journal) as runtime:
        run = await runtime.run(workflow("keyed", key="$in.id"), {"id": "pruned"})
        assert (run.output, calls) == ("paid pruned", [])
        await runtime.run(workflow("putting", "put", key="$in.id"), {"id": "lost"})
    assert calls == [("lost", "ef9ea57d4ef40af4bb89ffdc10438b35")]
