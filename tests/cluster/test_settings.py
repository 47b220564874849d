"""`[cluster]`, as far as it can be tested with no server."""

import subprocess
import sys

import pytest

from lattice import LatticeError, Runtime
from lattice.runtime.setup.config import load_config

JOURNAL = '[journal]\nurl_env = "NO_SUCH_DATABASE"\n'
CLUSTER = '[cluster]\naddress = "127.0.0.1:1"\n'
FLOW = "nodes:\n  one: {op: PACK, value: 1, out: $vars.one}\noutput: $vars.one"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (CLUSTER, "[cluster] needs a [journal]"),
        (JOURNAL + '[cluster]\naddress = "http://temporal"', '"HOST:PORT"'),
        (JOURNAL + CLUSTER + "queu = 'a'", "did you mean `queue`?"),
        (JOURNAL + CLUSTER + "api_key_env = 'sk-hunter2'", "name of an environment variable"),
        (JOURNAL + CLUSTER + "tls_cert_env = 'CERT'", "go together"),
        (JOURNAL + CLUSTER + "[tools", "not valid TOML"),
    ],
)
def test_a_wrong_setting_never_falls_back_to_the_local_journal(project, text, problem):
    project.write("lattice.toml", text)
    said = project.lattice("runs")
    assert said.status == 2
    assert problem in said.err
    assert "hunter2" not in said.err


def test_a_worker_needs_a_cluster(project):
    said = project.lattice("worker")
    assert (said.status, "[journal] and [cluster]" in said.err) == (2, True)


def test_credentials_come_from_the_environment_and_turn_tls_on(project, monkeypatch):
    names = "api_key_env = 'KEY'\ntls_ca_env = 'CA'\ntls_cert_env = 'CERT'\ntls_key_env = 'CERT'"
    settings = load_config(project.write("lattice.toml", JOURNAL + CLUSTER + names)).cluster
    monkeypatch.setenv("KEY", "hunter2")
    monkeypatch.setenv("CA", str(project.write("ca.pem", "from a file")))
    with pytest.raises(LatticeError, match="CERT, which is not set"):
        settings.endpoint()
    monkeypatch.setenv("CERT", "-----BEGIN inline")
    endpoint = settings.endpoint()
    assert (endpoint.tls, endpoint.api_key) == (True, "hunter2")
    assert (endpoint.ca, endpoint.certificate) == (b"from a file", b"-----BEGIN inline")
    assert "hunter2" not in repr(endpoint)


async def test_one_runtime_does_not_mix_two_journals(project):
    local, shared = project.workflow(FLOW), project.write("other/lattice.toml", JOURNAL)
    elsewhere = project.write("other/flow.yaml", local.path.read_text())
    async with Runtime() as runtime:
        await runtime.run(local)
        with pytest.raises(LatticeError, match="is in use already") as raised:
            await runtime.run(type(local).load(elsewhere))
    assert raised.value.where == str(shared)


def test_a_local_run_imports_nothing_of_the_cluster(project):
    project.workflow(FLOW)
    command = [sys.executable, "-X", "importtime", "-m", "lattice.cli", "run", "flow.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "lattice.runtime.driving.engine" in done.stderr
    for name in ("temporalio", "psycopg", "lattice.cluster", "runtime.driving.dispatching"):
        assert name not in done.stderr
