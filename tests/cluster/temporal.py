"""A real Temporal server, on loopback, that can be killed and started again."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack


def wait_until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.05)
    return found


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in servers]


class TemporalServer:
    def __init__(self, folder):
        assert shutil.which("temporal"), "install temporalio-cli from conda-forge"
        self.folder = folder
        self.port, self._http, self._metrics = free_ports(3)
        self.address = f"127.0.0.1:{self.port}"
        self.process = None

    def start(self):
        options = {
            "ip": "127.0.0.1",
            "port": self.port,
            "http-port": self._http,
            "metrics-port": self._metrics,
            "db-filename": self.folder / "temporal.db",
            "sqlite-pragma": "journal_mode=WAL",
            "dynamic-config-value": "frontend.enableServerVersionCheck=false",
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        flags += ["--sqlite-pragma=synchronous=OFF"]  # Only the process is ever killed.
        flags += ["--headless", "--disable-config-env", "--disable-config-file"]
        with (self.folder / "temporal.log").open("a") as log:
            self.process = subprocess.Popen(
                ["temporal", "server", "start-dev", *flags],
                env=os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"},
                stdout=log,
                stderr=log,
            )
        wait_until(self._is_serving)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def _is_serving(self):
        assert self.process.poll() is None, (self.folder / "temporal.log").read_text()
        return self.ask("operator", "namespace", "describe", "--namespace=default")

    def ask(self, *words):
        """Whether this command of Temporal's own succeeded."""
        command = ["temporal", *words]
        command += [f"--address={self.address}", "--disable-config-env", "--disable-config-file"]
        return subprocess.run(command, capture_output=True).returncode == 0
