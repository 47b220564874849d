import pytest

from tests.api.serving import Server
from tests.support import Project
from tests.triggers.office import ECHOING, ENV, furnish

TRIGGERS = """
inbox = { workflow = "post.yaml", folder = "inbox", settle = "200ms" }
later = { workflow = "echo.yaml", folder = "later", settle = "200ms" }
edited = { workflow = "edited.yaml", folder = "edited", settle = "200ms" }
review = { workflow = "review.yaml", folder = "review", settle = "200ms" }
orders = { workflow = "post.yaml", webhook = "ORDERS_SECRET" }
edits = { workflow = "edited.yaml", webhook = "EDITS_SECRET" }
unset = { workflow = "echo.yaml", webhook = "NO_SUCH_SECRET" }
"""
REVIEWING = """
input: {type: object, properties: {text: {type: string}}}
nodes:
  ask: {op: HUMAN, ask: "Is this right?", out: $vars.answer}
output: $vars.answer
"""


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """One server with a trigger of each kind, which has other tests' arrivals in it."""
    project = furnish(Project(tmp_path_factory.mktemp("office")), TRIGGERS)
    project.workflow(ECHOING, "edited")
    project.workflow(REVIEWING, "review")
    for name in ("inbox", "edited", "review"):
        (project.folder / name).mkdir()
    with Server(project, env=ENV) as server:
        yield server
