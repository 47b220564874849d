"""What works on one machine works on a cluster, with only lattice.toml changed."""

import asyncio
import json
import os
import sys
import time
from contextlib import aclosing

import mcp
import pytest

from lattice import Runtime, Workflow, tool
from lattice.service import Service
from tests.api.desk import frames
from tests.api.serving import Server
from tests.cluster.temporal import wait_until
from tests.support import COMMAND

pytestmark = pytest.mark.cluster


def run(rig, workflow, **given):
    return rig.project.lattice("run", workflow, "--input", json.dumps(given), "--json").line


def test_commands_are_carried_out_by_a_worker_with_its_own_copy_of_the_project(rig):
    worker, lattice = rig.worker("--concurrency=1"), rig.project.lattice
    waiting, unwanted = run(rig, "ask.yaml", n=1), run(rig, "ask.yaml", n=2)
    assert (waiting["status"], unwanted["status"]) == ("waiting", "waiting")

    paid = run(rig, "pay.yaml", n=3)  # So the waiting runs do not hold the worker's one slot.
    assert paid["output"] == "receipt 3"

    request = lattice("inbox", "--json").lines[0]["request_id"]
    assert lattice("answer", request, "yes", "--json").line["output"] == "receipt 1"
    assert lattice("cancel", unwanted["run_id"], "--json").line["status"] == "cancelled"

    fork = ("fork", paid["run_id"], "--at=pay", "--set=look=4", "--allow-effects", "--json")
    assert lattice(*fork).line["output"] == "receipt 4"
    assert lattice("replay", paid["run_id"]).status == 0

    failed = run(rig, "pay.yaml", n=5, note="a missing order")
    assert lattice("resume", failed["run_id"], "--failed", "--json").line["status"] == "failed"
    assert [n for n, _ in rig.noted("looked")] == [3, 5, 5]

    assert rig.noted("paid") == [[n, worker.pid] for n in (3, 1, 4)]
    os.chdir(rig.folder)
    assert lattice("runs", "--json").lines == []
    listed = lattice("runs", "--json", "--config", rig.project.folder / "lattice.toml").lines
    assert len(listed) == 5
    assert lattice("run", "desk/pay.yaml", "--input", '{"n": 6}').out == "receipt 6\n"
    assert not list(rig.folder.rglob("journal.db"))


async def test_runtime_mcp_and_the_api_use_the_workers(rig):
    worker = rig.worker()
    async with Runtime() as runtime:
        started = await runtime.start(Workflow.load("ask.yaml"), {"n": 1})
        assert started.status != "interrupted"
        events = [event async for event in runtime.events(started)]
        assert events[-1].data == {"status": "waiting"}
        (request,) = await runtime.inbox()
        assert (await runtime.answer(request, {"approved": True})).output == "receipt 1"

    offer = mcp.StdioServerParameters(
        command=sys.executable, args=[*COMMAND[1:], "mcp", "pay.yaml"], env=rig.env
    )
    async with mcp.Client(offer) as client:
        assert (await client.call_tool("pay", {"n": 2})).structured_content["output"] == "receipt 2"

    with Server(rig.project) as server:
        run_id, get = server.run("ask.yaml", {"n": 3})["run_id"], server.api.get
        (asked,) = get("/inbox").json()["items"]
        approval = {"value": {"approved": True}}
        server.api.post(f"/inbox/{asked['request_id']}/answer", json=approval).raise_for_status()
        with server.api.stream("GET", f"/runs/{run_id}/events") as reply:
            *_, (_, last), _ = frames(reply)
        assert last["data"] == {"status": "completed"}
        assert [step["state"] for step in get(f"/runs/{run_id}/steps").json()["items"]] == [
            "ok"
        ] * 2
        wait_until(lambda: get("/overview").json()["total"]["runs"] == 3)
    assert rig.noted("paid") == [[n, worker.pid] for n in (1, 2, 3)]


async def test_a_run_with_a_tool_from_python_stays_where_the_tool_is(rig, monkeypatch):
    """Its answer also wakes a worker, which must neither force it away nor wait for it."""
    monkeypatch.setattr("lattice.service.cluster._FORCE_SECONDS", 0)
    stop, called = asyncio.Event(), asyncio.Event()

    @tool
    async def pay(n: int) -> str:
        called.set()
        await stop.wait()
        return "paid here"

    async with (
        Runtime(tools=[pay]) as runtime,
        aclosing(Service.open("lattice.toml")) as service,
        asyncio.timeout(60),
    ):
        asked = await runtime.run(Workflow.load("ask.yaml"), {"n": 1})
        (request,) = await runtime.inbox()
        answering = asyncio.create_task(runtime.answer(request, {"approved": True}))
        await called.wait()
        standing = await service.cluster.advance(asked.run_id, None)
        stop.set()
        assert (standing.status, (await answering).output) == ("running", "paid here")
    assert not rig.payments()


def test_with_no_cluster_section_the_command_drives_its_own_runs(rig):
    rig.cluster = {}
    rig.machine("desk")
    assert run(rig, "pay.yaml", n=1)["output"] == "receipt 1"
    assert rig.noted("paid") == [[1, os.getpid()]]
    assert [each.status for each in rig.runs()] == ["completed"]


def test_temporal_fires_a_time_out_with_no_command_running(rig):
    rig.worker()
    text = (rig.project.folder / "ask.yaml").read_text()
    rig.project.write("ask.yaml", text.replace("timeout: 1h", "timeout: 2s"))
    run(rig, "ask.yaml", n=1)
    (failed,) = wait_until(lambda: [each for each in rig.runs() if each.status == "failed"], 30)
    assert failed.outcome["code"] == "timeout"


def test_a_batch_is_bounded_spreads_over_workers_and_outlives_its_command(rig):
    workers = rig.workers(2, "--concurrency=2")
    rig.hold()
    arguments = ("run", "pay.yaml", "--input", rig.rows([*range(20), "bad"]), "--concurrency=6")
    command = rig.spawn(*arguments)
    wait_until(lambda: len(rig.noted("paid")) >= 4 and len(rig.runs()) >= 6)
    command.kill()
    assert sorted(pid for _, pid in rig.noted("paid")) == sorted(2 * [w.pid for w in workers])
    assert len(rig.runs()) == 6
    assert {each["status"] for each in rig.project.lattice("runs", "--json").lines} == {"running"}

    rig.let_go()
    rig.wait_for("completed", 20)
    rows = rig.project.lattice(*arguments, "--json").lines
    assert [row["output"] for row in rows] == [*(f"receipt {n}" for n in range(20)), None]
    assert rig.payments() == dict.fromkeys(range(20), 1)


def test_keys_and_caps_hold_across_workers(rig, model):
    rig.workers(2, "--concurrency=4", env={"PAY_SECONDS": "0.1"})
    text = (rig.project.folder / "pay.yaml").read_text()
    rig.project.write("pay.yaml", text.replace("tool: pay,", "tool: pay, key: $vars.n,"))
    rows = rig.project.lattice("run", "pay.yaml", "--input", rig.rows([7] * 12), "--json").lines
    assert [row["output"] for row in rows] == ["receipt 7"] * 12
    assert rig.payments() == {7: 1}

    def slowly(_):
        time.sleep(0.05)
        return '{"label": "refund"}'

    model.answer = slowly
    batch = ("run", "sort.yaml", "--input", rig.rows(range(30)), "--json")
    rows = rig.project.lattice(*batch, "--max-tokens=1500").lines
    assert {row["error_code"] for row in rows} == {None, "budget"}
    assert 0 < sum(each.fresh + each.output for each in model.billed) <= 1500
    rows = rig.project.lattice(*batch, "--max-tokens=100000").lines
    assert [row["output"] for row in rows] == ["refund"] * 30
    assert len(model.billed) == 30


def test_temporal_keeps_a_waits_timer_and_signals_race_with_workers(rig):
    rig.workers(2, "--concurrency=4")
    rig.project.workflow("""
        nodes:
          paid: {op: WAIT, event: paid, key: all, timeout: 1h, out: $vars.n}
          nap: {op: WAIT, for: 1s, after: paid}
        output: $vars.n
    """)
    rig.spawn("run", "flow.yaml", "--input", rig.rows(range(12)))

    async def send_all():
        async with aclosing(Service.open()) as service:  # It has no clock to fire a timer.
            for n in range(12):
                service.signals.send("paid", "all", n)
                await asyncio.sleep(0.02)

    wait_until(rig.runs)
    asyncio.run(send_all())
    rig.wait_for("completed", 12)
    assert sorted(each.outcome["value"] for each in rig.runs()) == list(range(12))
