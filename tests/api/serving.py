"""A real `lattice serve` on a free port."""

import os
import re
import subprocess
import time

import httpx2

TOKEN = "the-token-of-the-admin"
REVIEWER_TOKEN = "a+reviewers/token=="


class Server:
    """Serves a `Project`. Write lattice.toml first; workflows may come and go later."""

    def __init__(self, project, *args, env=None):
        self.project = project
        self.log = project.folder / ".serve.log"
        self.env = env = {
            **os.environ,
            "LATTICE_HOME": str(project.folder / ".lattice"),
            "LATTICE_TOKEN": TOKEN,
            "LATTICE_REVIEWER_TOKEN": REVIEWER_TOKEN,
            **(env or {}),
        }
        with self.log.open("a") as log:
            self.process = project.spawn("serve", "--port", 0, *args, env=env, stderr=log)
        self.greeting = self.process.stdout.readline()
        link = re.search(r"http://[^/]+", self.greeting)
        assert link, self.log.read_text()
        self.url = link[0]
        self._clients = []
        self.api = self.client(TOKEN)
        self.reviewer = self.client(REVIEWER_TOKEN)
        self.stranger = self.client(None)

    def client(self, token):
        """Its paths are relative to /api."""
        headers = {"authorization": f"Bearer {token}"} if token else {}
        base = f"{self.url}/api"
        client = httpx2.Client(base_url=base, headers=headers, timeout=60, trust_env=False)
        self._clients.append(client)
        return client

    def run(self, workflow, given=None, **more):
        """Starts a run of a file, and gives it once it has ended or must wait."""
        body = {"workflow": workflow, "input": given or {}, **more}
        reply = self.api.post("/runs", params={"wait": 50}, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        self.process.terminate()
        try:
            self.process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


def eventually(look, seconds=60):
    """What `look` gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found
