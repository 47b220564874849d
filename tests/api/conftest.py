from contextlib import ExitStack

import pytest

from tests.api.serving import Server


@pytest.fixture
def serve(project):
    """Starts a server for this test's project. That is slow, so share one where you can."""
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(Server(project, *args, **options))
