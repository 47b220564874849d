"""A server whose project names its people, each with a token."""

from contextlib import contextmanager

from tests.api.serving import Server
from tests.support import Project

PEOPLE = """
[people]
lead = { groups = ["finance"] }
deputy = { groups = ["finance"] }
clerk = { groups = ["sales"] }
"""
FLOW = """
input:
  type: object
  required: [bill]
  properties: {bill: {type: string}, to: {type: string}}
nodes:
  approve: {op: HUMAN, ask: "Pay {{ $in.bill }}?", out: $vars.approval KEYS}
output: $vars.approval.approved
"""
KEYS = {
    "anyone": "",
    "assigned": ", assignee: \"{{ $in.to ?? 'finance' }}\"",
    "two": ", assignee: finance, approvals: 2",
}


class Staff(Server):
    def people(self, *args):
        """Runs `lattice people` in another process, as an operator would, and gives its output."""
        done = self.project.spawn("people", *args, env=self.env)
        out, err = done.communicate()
        assert done.returncode == 0, err
        return out.strip()

    def ask(self, workflow, bill, **more):
        """Starts a run, and gives its id and its question's."""
        run_id = self.run(f"{workflow}.yaml", {"bill": bill, **more})["run_id"]
        return run_id, self.api.get(f"/runs/{run_id}/progress").json()["first_question"]


@contextmanager
def open_staff(folder):
    project = Project(folder)
    project.write("lattice.toml", PEOPLE)
    for name, keys in KEYS.items():
        project.workflow(FLOW.replace(" KEYS", keys), name)
    with Staff(project) as server:
        server.tokens = {name: server.people("token", name) for name in ("lead", "deputy", "clerk")}
        server.lead, server.deputy, server.clerk = map(server.client, server.tokens.values())
        yield server
