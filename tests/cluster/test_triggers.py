"""A server's triggers, with workers that drive their runs."""

import pytest

from tests.api.serving import Server, eventually

pytestmark = pytest.mark.cluster


def test_workers_drive_what_a_trigger_took_though_its_server_is_killed(rig):
    with (rig.project.folder / "lattice.toml").open("a") as config:
        config.write('\n[triggers.inbox]\nworkflow = "pay.yaml"\nfolder = "inbox"\nsettle = 0.1')
    rig.project.write("inbox/one.json", '{"n": 1}')
    rig.rows([2, 3], "inbox/rows.csv")
    with Server(rig.project) as server:

        def states():
            return [each["state"] for each in server.api.get("/triggers").json()[0]["latest"]]

        eventually(lambda: states() == ["started", "started"])
        server.process.kill()
    with Server(rig.project):
        rig.worker()
        eventually(lambda: len(rig.payments()) == 3)
    assert rig.payments() == {1: 1, 2: 1, 3: 1}
    assert len(rig.runs()) == 3
