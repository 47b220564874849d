"""Kills, a full disk, pruning, and two servers on one journal."""

import json
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress

import httpx2
import pytest

from tests.api.serving import Server, eventually
from tests.journal.postgres import database_url, postgres  # noqa: F401
from tests.triggers.office import ECHOING, ENV, arrival, ended, furnish, send, status

TRIGGERS = """
inbox = { workflow = "echo.yaml", folder = "inbox", settle = "100ms" }
orders = { workflow = "echo.yaml", webhook = "ORDERS_SECRET" }
"""
CLOCK = 'clock = { workflow = "tick.yaml", cron = "* * * * * *" }'
ROWS = 600
"""More than are stored in one transaction."""


def inputs(project, workflow):
    """Counts what a workflow's runs echoed. They call nothing, so the ledger hides no repeat."""
    runs = project.lattice("runs", workflow, "--limit", 9999, "--json").lines
    return Counter(json.dumps(each["output"]) for each in runs)


def drop(project, name):
    """Drops 20 documents, and gives their texts."""
    texts = [f"{name} {n}" for n in range(20)]
    for text in texts:
        project.write(f"inbox/{text}.txt", text)
    return texts


def order(server, text):
    with suppress(httpx2.TransportError):
        return send(server, "orders", text, json.dumps({"text": text}).encode()).json()["run_id"]


def all_ran_once(project, texts):
    wanted = Counter(json.dumps({"text": each}) for each in texts)
    eventually(lambda: time.sleep(0.3) or inputs(project, "echo").keys() >= wanted.keys())
    assert inputs(project, "echo") == wanted
    assert set((inputs(project, "tick") - Counter({"null": 99})).values()) == {1}


@pytest.fixture
def ticking(project):
    project.workflow(ECHOING.replace("text", "scheduled_at"), "tick")
    (project.folder / "inbox").mkdir()
    return project


def test_kills_edits_and_pruning_make_no_arrival_start_twice(ticking):
    project, texts = furnish(ticking, TRIGGERS + CLOCK), []
    rows = [f"row {n}" for n in range(ROWS)]
    with Server(project, env=ENV) as server:
        texts += [*drop(project, "first"), "order"]
        first = order(server, "order")
        eventually(lambda: status(server, "inbox")["latest"])
        server.process.kill()
    with Server(project, env=ENV) as server:
        project.write("inbox/rows.csv", "\n".join(["text", *rows]))
        eventually(lambda: server.api.get("/batches").json()["items"])
        server.process.kill()
    project.workflow(ECHOING.replace("copy", "renamed"), "echo")
    with Server(project, env=ENV) as server:
        assert order(server, "order") == first
        all_ran_once(project, [*texts, *rows])
        assert len(server.api.get("/batches").json()["items"]) == 1

        assert project.lattice("prune", "--older-than", "0s").status == 0
        (project.folder / "inbox").rename(project.folder / "old")
        (project.folder / "inbox").mkdir()
        (project.folder / "old").rename(project.folder / "inbox/moved")
        assert order(server, "order") == first
        project.write("inbox/last.txt", "last")
        ended(server, arrival(server, "inbox", "last.txt")["run_id"])
        assert list(inputs(project, "echo")) == ['{"text": "last"}']


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process's files")
def test_a_full_disk_is_shown_and_loses_nothing(ticking):
    from resource import RLIM_INFINITY, RLIMIT_FSIZE, prlimit

    project = furnish(ticking, TRIGGERS)
    with Server(project, env=ENV) as server:
        ended(server, order(server, "before"))
        prlimit(server.process.pid, RLIMIT_FSIZE, (100, RLIM_INFINITY))
        project.write("inbox/short.txt", "short")
        project.write("inbox/long.txt", "long " * 99)
        assert send(server, "orders", "during", b'{"text": "during"}').status_code == 503
        eventually(lambda: status(server, "inbox")["health"] == "failing")
        assert "disk" in status(server, "inbox")["last_error"]
        server.log.write_text("")

        prlimit(server.process.pid, RLIMIT_FSIZE, (RLIM_INFINITY, RLIM_INFINITY))
        for run_id in (
            order(server, "during"),
            *(arrival(server, "inbox", name)["run_id"] for name in ("short.txt", "long.txt")),
        ):
            assert ended(server, run_id)["status"] == "completed"
        eventually(
            lambda: {status(server, n)["health"] for n in ("inbox", "orders")} == {"working"}
        )
        assert sum(inputs(project, "echo").values()) == 4
        server.log.write_text("")  # Python's logging complains of the lines that it lost.


@pytest.mark.cluster
def test_two_servers_start_each_arrival_once_and_one_takes_over(ticking, database_url, monkeypatch):  # noqa: F811
    from concurrent.futures import ThreadPoolExecutor

    monkeypatch.setenv("DATABASE", database_url)
    project = furnish(ticking, TRIGGERS + CLOCK, '[journal]\nurl_env = "DATABASE"')
    with ExitStack() as stack, ThreadPoolExecutor(2) as senders:
        first = stack.enter_context(Server(project, env=ENV))
        eventually(lambda: status(first, "clock")["latest"])
        both = [first, stack.enter_context(Server(project, env=ENV))]
        texts = [f"order {n}" for n in range(20)]
        for text in texts:
            (run_id,) = set(senders.map(order, both, [text, text]))
            assert run_id
        texts += drop(project, "before")
        eventually(lambda: status(first, "inbox")["latest"])
        first.process.kill()
        texts += [*drop(project, "after"), "one", "two"]
        project.write("inbox/rows.csv", "text\none\ntwo\n")
        all_ran_once(project, texts)
