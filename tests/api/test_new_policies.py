"""A server follows the policies of lattice.toml as they now stand."""

TOOLS = '[tools]\npay = "till:pay"\n'
POLICY = '[[policies]]\nname = "new"\ntool = "pay"\nrequire = "$args.amount < 100"'
ASKED = """
nodes:
  ask: {op: HUMAN, ask: "Pay?"}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: 900}, after: ask}
output: done
"""


def test_a_new_policy_binds_a_run_that_waits_on_a_running_server(project, serve):
    project.write("till.py", "def pay(amount: int) -> None: open('paid', 'w').close()")
    project.write("lattice.toml", TOOLS)
    project.workflow(ASKED)
    server = serve()
    run_id = server.run("flow.yaml")["run_id"]
    project.write("lattice.toml", TOOLS + POLICY)
    (request,) = server.api.get("/inbox").json()["items"]
    server.api.post(f"/inbox/{request['request_id']}/answer", json={"value": {"approved": True}})
    run = server.api.get(f"/runs/{run_id}", params={"wait": 50}).json()
    assert (run["error_code"], (project.folder / "paid").exists()) == ("policy", False)
