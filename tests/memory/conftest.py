import socket

import pytest
import redis

from lattice import ScopedMemory
from tests.journal.postgres import database_url, postgres  # noqa: F401
from tests.memory.support import POSTGRES, redis_server


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
def client(shared_server):
    with redis.Redis.from_url(shared_server) as client:
        client.flushall()
        yield client


@pytest.fixture
def url(shared_server, client):
    return shared_server


@pytest.fixture
def closed_port():
    """It is ours, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(params=["process", "journal", "redis", POSTGRES])
def place(request, tmp_path):
    """The arguments that put a memory in each store."""
    if request.param == "redis":
        return {"redis": request.getfixturevalue("url")}
    if request.param == "postgres":
        return {"journal": request.getfixturevalue("database_url")}
    return {"journal": str(tmp_path / "journal.db")} if request.param == "journal" else {}


@pytest.fixture
async def memory(place):
    async with ScopedMemory(embedder="words", **place) as memory:
        yield memory
