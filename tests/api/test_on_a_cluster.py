import pytest

from tests.api.desk import act, await_calls, frames, furnish, open_gate, settled, start, upload
from tests.api.serving import Server, eventually
from tests.cluster.conftest import database_url, model, postgres, rig, temporal  # noqa: F401
from tests.journal.postgres import PASSWORD

pytestmark = pytest.mark.cluster


def test_runs_outlast_an_outage_of_postgres_and_a_kill(project, serve, postgres, database_url):  # noqa: F811
    furnish(project, f'[journal]\nurl = "{database_url}"')
    first = serve()
    through_outage, through_kill = (start(first, "hold.yaml", gate=gate) for gate in "ab")
    await_calls(first, "b")
    postgres.stop()
    for reply in (first.api.get("/health"), first.api.post("/runs", json={"workflow": "ask.yaml"})):
        assert (reply.status_code, reply.json()["code"]) == (503, "unreachable")
        assert PASSWORD not in reply.text
    open_gate(first, "a")
    postgres.start()
    eventually(lambda: settled(first, through_outage).get("output") == "paid")

    first.process.kill()
    second = serve()
    open_gate(second, "b")
    eventually(lambda: settled(second, through_kill)["output"] == "paid")
    assert PASSWORD not in first.log.read_text()


def test_workers_drive_what_the_server_accepts(rig):  # noqa: F811
    with Server(rig.project) as server:
        run_id = start(server, "pay.yaml", n=1)
        batch = upload(server, b"n\n2\n3\n", "pay.yaml").json()
        assert server.api.get(f"/runs/{run_id}").json()["status"] == "running"
        assert not rig.payments()
        worker = rig.worker()
        with server.api.stream("GET", f"/runs/{run_id}/events") as reply:
            assert list(frames(reply))[-1] == ("end", {"status": "completed"})
        batch = server.api.get(f"/batches/{batch['batch_id']}", params={"wait": 50}).json()
        assert (batch["status"], batch["counts"]["completed"]) == ("finished", 2)
        assert rig.payments() == {1: 1, 2: 1, 3: 1}
        assert {pid for _, pid in rig.noted("paid")} == {worker.pid}

        asked = server.run("ask.yaml", {"n": 4})
        assert asked["status"] == "waiting"
        assert act(server, asked["run_id"], "cancel").json()["status"] == "cancelled"
        assert act(server, run_id, "replay").status_code == 200
