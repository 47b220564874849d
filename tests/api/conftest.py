from contextlib import ExitStack

import pytest

from tests.api.desk import furnish, model_at
from tests.api.serving import Server
from tests.providers.servers import Ollama
from tests.support import Project


@pytest.fixture
def serve(project):
    """Starts a server for this test's project. That is slow, so share one where you can."""
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(Server(project, *args, **options))


@pytest.fixture(scope="session")
def desk_model():
    with Ollama("small") as model:
        yield model


@pytest.fixture(scope="session")
def desk(tmp_path_factory, desk_model):
    """One server of `tests.api.desk`'s project, which has other tests' runs in it."""
    project = furnish(Project(tmp_path_factory.mktemp("outside") / "desk"), model_at(desk_model))
    scratch = tmp_path_factory.mktemp("scratch")
    with Server(project, "--allow-host", "desk.example", env={"TMPDIR": str(scratch)}) as server:
        server.scratch = scratch
        yield server
