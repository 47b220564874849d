import pytest

from tests.cluster.rig import Rig
from tests.cluster.temporal import TemporalServer
from tests.journal.postgres import database_url, postgres  # noqa: F401
from tests.providers.servers import OpenAI


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    server = TemporalServer(tmp_path_factory.mktemp("temporal"))
    try:
        server.start()
        yield server
    finally:
        server.close()


@pytest.fixture
def model():
    with OpenAI("stand-in") as server:
        server.key, server.answer = None, '{"label": "refund"}'
        yield server


@pytest.fixture
def rig(tmp_path, monkeypatch, database_url, temporal, model):  # noqa: F811
    """Commands in this process run in the folder of its `project`."""
    with Rig(tmp_path, database_url, temporal.address, model.url) as rig:
        for name, value in rig.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(rig.project.folder)
        yield rig
