"""What Temporal's history holds, and that today's workflow code can replay it."""

import asyncio
import json
from pathlib import Path

import pytest
from temporalio.client import WorkflowExecutionStatus, WorkflowHistory
from temporalio.worker import Replayer

from lattice import Runtime, Workflow
from lattice.cluster.client import Temporal
from lattice.cluster.polling import Poller
from lattice.cluster.workflow import Attend
from lattice.contracts.cluster import Endpoint, WorkerResult

pytestmark = pytest.mark.cluster

RECORDED = Path(__file__).with_name("history.json")
"""Of a run that waited with a deadline and was answered. Deployed clusters hold ones like it."""
SECRET = "Zanzibar"


def connection(rig):
    return Temporal(Endpoint(rig.cluster["address"], "default", rig.cluster["queue"]))


async def test_users_data_stays_out_of_histories_and_they_replay(rig):
    await asyncio.to_thread(rig.worker)
    client = await connection(rig).require_namespace()
    async with Runtime() as runtime:
        asked = await runtime.run(Workflow.load("ask.yaml"), {"n": 1, "note": SECRET})
        (request,) = await runtime.inbox()
        await runtime.answer(request, {"approved": True, "comment": SECRET}, by=SECRET)
        rows = rig.project.write(f"{SECRET}.csv", f"n,note\n2,{SECRET}\n")
        (failed,) = [run async for run in runtime.batch(Workflow.load("pay.yaml"), rows)]
    assert SECRET in failed.error

    histories = []
    for target in (asked.run_id, failed.run_id, failed.batch_id):
        handle = client.get_workflow_handle(target)
        await handle.result()
        histories.append(await handle.fetch_history())
    stored = b"".join(event.SerializeToString() for each in histories for event in each.events)
    assert b'"status":"failed"' in stored
    assert SECRET.encode() not in stored
    assert b"receipt" not in stored
    for history in histories:
        await Replayer(workflows=[Attend]).replay_workflow(history)


async def test_a_history_from_the_first_release_replays_and_an_altered_one_does_not():
    replayer, recorded = Replayer(workflows=[Attend]), json.loads(RECORDED.read_text())
    await replayer.replay_workflow(WorkflowHistory.from_json("run", recorded))
    altered = json.dumps(recorded).replace('"name": "advance"', '"name": "retreat"')
    with pytest.raises(Exception, match="Nondeterminism"):
        await replayer.replay_workflow(WorkflowHistory.from_json("run", altered))


async def test_errors_give_only_a_code_and_a_long_history_starts_afresh(rig, monkeypatch):
    monkeypatch.setattr("lattice.cluster.workflow._TURNS_A_HISTORY", 3)
    temporal, turns, is_seen = connection(rig), [], asyncio.Event()
    client = await temporal.require_namespace()

    async def advance(target, order):
        if not is_seen.is_set():
            raise KeyError(SECRET)
        turns.append(target)
        return WorkerResult("waiting", 0) if len(turns) <= 3 else WorkerResult("completed")

    poller = Poller(client, rig.cluster["queue"], advance, 1, 0)
    polling = asyncio.create_task(poller.run())
    try:
        async with asyncio.timeout(120):
            await temporal.wake("run_long", None)
            while (await temporal.look_up("run_long")).refusal != "crashed":
                await asyncio.sleep(0.02)
            first = await client.get_workflow_handle("run_long").describe()
            assert SECRET.encode() not in first.raw_description.SerializeToString()
            is_seen.set()
            await client.get_workflow_handle("run_long").result()
    finally:
        await poller.drain()
        await polling
    handle = client.get_workflow_handle("run_long", run_id=first.run_id)
    assert (await handle.describe()).status == WorkflowExecutionStatus.CONTINUED_AS_NEW
    stored = b"".join(each.SerializeToString() for each in (await handle.fetch_history()).events)
    assert b"crashed" in stored
    assert SECRET.encode() not in stored
    assert len(turns) == 4
