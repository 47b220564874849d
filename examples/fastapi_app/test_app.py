"""The whole app, with a script in place of the model."""

import time

import pytest
from app import create_app
from fastapi.testclient import TestClient

from lattice.testing import ScriptedModel

YES = {"value": {"approved": True}, "by": "accounts"}


@pytest.fixture(autouse=True)
def own_journal(tmp_path, monkeypatch):
    monkeypatch.setenv("LATTICE_HOME", str(tmp_path))


def desk(amount):
    return TestClient(
        create_app(ScriptedModel({"claim": {"order_id": "A-1234", "amount": amount}}))
    )


def ask_for(client, amount):
    """The run, once it has ended or must wait."""
    response = client.post("/refunds", json={"text": f"Please refund {amount} on A-1234."})
    assert response.status_code == 202
    run = response.json()
    while run["status"] == "running":
        time.sleep(0.01)
        run = client.get(f"/refunds/{run['run_id']}").json()
    return run


def test_a_small_refund_is_paid_at_once():
    with desk(40) as client:
        assert ask_for(client, 40)["output"] == {"receipt": "refunded 40.00 on A-1234"}
        assert client.get("/inbox").json() == []


def test_a_large_refund_waits_for_a_person_through_a_restart():
    with desk(400) as client:
        assert ask_for(client, 400)["status"] == "waiting"
    with desk(400) as client:
        (question,) = client.get("/inbox").json()
        assert question["permits"][0]["args"] == {"order_id": "A-1234", "amount": 400}
        run = client.post(f"/inbox/{question['request_id']}", json=YES).json()
        assert run["output"] == {"receipt": "refunded 400.00 on A-1234"}


def test_a_clients_mistakes_are_explained():
    with desk(400) as client:
        assert client.post("/refunds", json={"text": ""}).status_code == 422
        assert client.get("/refunds/run_unknown").status_code == 404
        assert client.post("/inbox/ask_unknown", json=YES).status_code == 404

        ask_for(client, 400)
        url = f"/inbox/{client.get('/inbox').json()[0]['request_id']}"
        invalid = client.post(url, json=YES | {"value": {"approved": "perhaps"}})
        assert invalid.status_code == 422 and "approved" in invalid.json()["detail"]
        refused = client.post(url, json=YES | {"value": {"approved": False}})
        assert refused.json()["output"] == {"receipt": None}
        assert client.post(url, json=YES).status_code == 409
