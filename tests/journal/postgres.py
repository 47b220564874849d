"""A real PostgreSQL on a free loopback port. Import the two fixtures into a conftest.py."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.journal.processes import until
from tests.memory.support import free_port

PASSWORD = "a-password-to-keep-out-of-errors"

_PATIENCE_SECONDS = 60
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "shared_buffers": "32MB",
    "fsync": "off",  # What is written outlives a crash of the server, which is all that tests do.
}


class Postgres:
    def __init__(self, **settings):
        self._programs = _programs()
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="lattice-postgres-"))
        self.log = self._folder / "log"
        self.port = free_port()
        self._settings = _SETTINGS | {"port": self.port} | settings
        self._server = None

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, self._user)
        options = "--no-sync --encoding UTF8 --locale C --username lattice --auth scram-sha-256"
        made = self._launch("initdb", *options.split(), "--pwfile", "password")
        assert made.wait() == 0, self.log.read_text()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def start(self):
        if self._server:
            return
        settings = (f"--{name}={value}" for name, value in self._settings.items())
        self._server = self._launch("postgres", *settings)
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while self._server.poll() is None and time.monotonic() < give_up:
            with suppress(psycopg.OperationalError):
                ask(self.url("postgres"), "SELECT")
                return
            time.sleep(0.02)
        pytest.fail(f"PostgreSQL did not start:\n{self.log.read_text()}")

    def stop(self, crash=False):
        """A crash loses all that the server had not written out."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._server.wait(_PATIENCE_SECONDS)
            self._server = None

    def restart(self, crash=False):
        self.stop(crash)
        self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and the system still accepts new ones."""
        backends = ask(self.url("postgres"), "SELECT pid FROM pg_stat_activity")
        pids = [self._server.pid, *(pid for (pid,) in backends)]
        _signal(pids, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(pids, signal.SIGCONT)

    def new_database(self, options=""):
        """Its URL."""
        name = f"test_{secrets.token_hex(6)}"
        ask(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def url(self, database):
        return f"postgresql://lattice:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def pooled(self, url):
        """The same database behind PgBouncer, which wipes a session after each transaction."""
        port, database = free_port(), url.rpartition("/")[2]
        settings = self._folder / f"pgbouncer-{port}.ini"
        settings.write_text(
            f"[databases]\n{database} = host=127.0.0.1 port={self.port} "
            f"user=lattice password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_reset_query_always = 1\n"
        )
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "this test needs PgBouncer: apt-get install pgbouncer"
        url = url.replace(f":{self.port}/", f":{port}/")
        with subprocess.Popen([program, "--quiet", settings], user=self._user) as pooler:
            try:
                until(lambda: _is_listening(port))
                yield url
            finally:
                pooler.terminate()

    def _launch(self, program, *arguments):
        with self.log.open("a") as log:
            return subprocess.Popen(
                [self._programs / program, "-D", self._folder / "data", *arguments],
                cwd=self._folder,
                user=self._user,
                stdout=log,
                stderr=log,
            )


def ask(url, sql):
    with psycopg.connect(url, autocommit=True, options="-c search_path=lattice") as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else []


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        pytest.fail("these tests need PostgreSQL's server: apt-get install postgresql")
    return Path(found).parent


_shared = []


@pytest.fixture(scope="session")
def postgres():
    """One for the session, however many conftest.py files import this."""
    if _shared:
        yield _shared[0]
        return
    with Postgres() as server:
        _shared.append(server)
        yield server


@pytest.fixture
def database_url(postgres):
    """Of an empty database. The server is running, whatever an earlier test did to it."""
    postgres.start()
    return postgres.new_database()
