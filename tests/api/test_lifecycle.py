import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import api as benchmark
from tests.api.desk import (
    ASK,
    await_calls,
    calls,
    frames,
    furnish,
    open_gate,
    refusal,
    settled,
    start,
    upload,
)
from tests.api.serving import eventually


def test_with_no_token_it_prints_a_link_and_guessing_is_slowed(serve):
    server = serve(env={"LATTICE_TOKEN": "", "LATTICE_REVIEWER_TOKEN": ""})
    (token,) = re.findall(r"http://127\.0\.0\.1:\d+/#token=([\w-]{40,})$", server.greeting)
    assert refusal(server.reviewer.get("/session")) == (401, "unauthorized")
    assert server.stranger.get("/session", headers={"authorization": "Bearer"}).status_code == 401
    slowed = next(r for _ in range(5000) if (r := server.api.get("/session")).status_code != 401)
    assert (slowed.status_code, slowed.headers["retry-after"]) == (429, "1")
    assert server.client(token).get("/session").json()["role"] == "admin"
    assert token not in server.log.read_text()


@pytest.mark.parametrize(
    ("args", "env", "config", "cause"),
    [
        ([], {"LATTICE_TOKEN": "same", "LATTICE_REVIEWER_TOKEN": "same"}, "", "is the same as"),
        ([], {"LATTICE_TOKEN": "two words"}, "", "cannot be sent"),
        (["--allow-host", "*"], {}, "", "not a host's name"),
        ([], {}, "[tool]", "no such setting"),
    ],
)
def test_a_bad_set_up_stops_it_at_once(project, monkeypatch, args, env, config, cause):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    project.write("lattice.toml", config)
    said = project.lattice("serve", "--port", 0, *args)
    assert (said.status, said.out) == (2, "")
    assert cause in said.err


def test_a_port_in_use_is_explained(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = project.lattice("serve", "--port", taken.getsockname()[1])
    assert said.status == 2
    assert "is in use" in said.err


def test_a_journal_that_cannot_be_opened_is_a_503_until_it_can(project, serve):
    furnish(project)
    obstacle = project.write(".lattice", "a file, where the journal's folder should be")
    server = serve()
    start_one = server.api.post("/runs", json={"workflow": "ask.yaml"})
    for reply in (server.api.get("/health"), server.api.get("/runs?text=a"), start_one):
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert ".lattice" in reply.text
    probe = server.stranger.get(f"{server.url}/healthz")
    assert (probe.status_code, probe.text) == (503, "unavailable\n")
    obstacle.unlink()
    assert server.run("flow.yaml", {"n": 1})["output"] == 4


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_streams_and_waits_for_the_call_under_way(project, serve, stop):
    furnish(project)
    server, is_following = serve(), threading.Event()
    run_id = start(server, "pay.yaml", gate="slow")
    await_calls(server, "slow")

    def follow():
        with server.api.stream("GET", f"/runs/{run_id}/events") as reply:
            is_following.set()
            return [name for name, _ in frames(reply)]

    with ThreadPoolExecutor() as pool:
        following = pool.submit(follow)
        assert is_following.wait(50)
        server.process.send_signal(stop)
        assert "end" not in following.result(50)
    eventually(lambda: "Stopping" in server.log.read_text())
    assert server.process.poll() is None
    open_gate(server, "slow")
    assert server.process.wait(50) == 0
    assert project.lattice("resume", run_id, "--json").line["output"] == "paid"
    assert calls(server, "slow") == 1


def test_after_a_kill_it_carries_on_with_runs_batches_and_time_outs(project, serve):
    furnish(project).workflow(ASK.replace("out: $vars", "timeout: 1s, out: $vars"), "impatient")
    first = serve()
    held, paying = (start(first, f"{name}.yaml", gate=name) for name in ("hold", "pay"))
    batch = upload(first, b"gate\n" + b"rows\n" * 20, "hold.yaml").json()
    await_calls(first, "rows", 8)
    await_calls(first, "pay")
    asked = first.run("impatient.yaml")["run_id"]
    first.process.kill()
    first.process.wait()
    for gate in ("hold", "pay", "rows"):
        open_gate(first, gate)
    (project.folder / "hold.yaml").unlink()

    second = serve()
    assert settled(second, held)["output"] == "paid"
    assert (settled(second, paying)["status"], calls(second, "pay")) == ("in_doubt", 1)
    batch = second.api.get(f"/batches/{batch['batch_id']}", params={"wait": 50}).json()
    assert (batch["status"], batch["counts"]["completed"]) == ("finished", 20)
    eventually(lambda: settled(second, asked)["error_code"] == "timeout")


async def test_no_acknowledged_run_is_lost_to_a_kill(tmp_path):
    seen = await benchmark.crash(tmp_path, clients=10, runs=150)
    assert 75 <= seen.acknowledged_before_kill < 150
    assert (seen.lost, seen.stored, seen.right) == (0, 150, 150)
