"""A real Redis server on loopback, for as long as a `with` lasts."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

POSTGRES = pytest.param("postgres", marks=pytest.mark.cluster)
PASSWORD = "correct-horse-battery"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def redis_server(folder, port=None):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    port = port or free_port()
    options = {"port": port, "bind": "127.0.0.1", "save": "", "dir": folder}
    options["requirepass"] = PASSWORD
    arguments = [part for name, value in options.items() for part in (f"--{name}", str(value))]
    with subprocess.Popen(
        ["redis-server", *arguments], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert any("Ready to accept" in line for line in server.stdout), "Redis did not start"
            yield f"redis://:{PASSWORD}@127.0.0.1:{port}"
        finally:
            server.kill()
