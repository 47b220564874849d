"""Memory as a workflow uses it."""

import json

import pytest

from lattice import LatticeError, Runtime, ScopedMemory
from tests.memory.support import PASSWORD, free_port, redis_server

VISITS = """
input: {type: object, required: [who], properties: {who: {type: string}}}
nodes:
  recall:
    op: TOOL_CALL
    tool: memory.get
    args: {scope: "customers/{{ $in.who }}", key: visits, default: 0}
    out: $vars.visits
  remember:
    op: TOOL_CALL
    after: [recall]
    tool: memory.set
    args:
      scope: "customers/{{ $in.who }}"
      key: visits
      value: $vars.visits + 1
      ttl: 30d
output: $vars.visits
"""
SEARCH = """
nodes:
  find:
    op: TOOL_CALL
    tool: memory.search
    args: {query: late parcels, limit: 1}
    out: $vars.found
output: $vars.found[*].value
"""


def visit(project, who, *options):
    return project.lattice("run", "flow.yaml", "--input", json.dumps({"who": who}), *options)


@pytest.fixture(params=["journal", "redis"])
def place(request, project):
    """Sets up the project, and gives the arguments for the same memory in Python."""
    in_redis = request.param == "redis"
    place = {"redis": request.getfixturevalue("url")} if in_redis else {"journal": ".lattice"}
    (project.folder / ".lattice").mkdir()
    server = f'redis = "{place["redis"]}"' if in_redis else ""
    project.write("lattice.toml", f'[memory]\nembedder = "words"\n{server}')
    return place


def test_runs_share_it_and_a_replay_or_dry_run_changes_nothing(project, place):
    project.workflow(VISITS)
    runs = [visit(project, who, "--json").line for who in ("ann", "ann", "bo")]
    assert [run["output"] for run in runs] == [0, 1, 0]
    assert project.lattice("replay", runs[0]["run_id"], "--json").line["output"] == 0
    dry = visit(project, "ann", "--dry-run", "--json")
    assert '"memory.set"' in dry.out
    assert '"value":3' in dry.out.replace(" ", "")
    assert visit(project, "ann", "--json").line["output"] == 2


async def test_a_workflow_finds_what_python_stored(project, place, memory):
    await memory.set("a", "Late parcels are refunded")
    await memory.set("b", "The shop opens at nine")
    async with Runtime() as runtime:
        run = await runtime.run(project.workflow(SEARCH))
    assert run.output == ["Late parcels are refunded"]


async def test_it_needs_no_configuration(project):
    async with Runtime(journal="j.db") as runtime:
        await runtime.run(project.workflow(VISITS), {"who": "ann"})
        assert await runtime.prune(older_than_days=0) == 1
    async with ScopedMemory("customers/ann", journal="j.db") as memory:
        assert await memory.get("visits") == 1


def test_a_dry_run_makes_no_journal(project):
    project.workflow(VISITS)
    assert visit(project, "ann", "--dry-run").status == 0
    assert not (project.folder / ".lattice").exists()


def test_a_missing_id_does_not_reach_the_outer_scope(project):
    project.workflow(VISITS)
    run = visit(project, "", "--json").line
    assert run["status"] == "failed"
    assert "has an empty name" in run["error"]


def test_mistakes_are_found_by_check(project):
    project.workflow(SEARCH.replace("query:", "qeury:").replace("[*].value", "[*].valeu"))
    said = project.lattice("check", "flow.yaml")
    assert said.status == 1
    assert "`query`" in said.out + said.err
    assert "`value`" in said.out + said.err


def test_check_connects_to_nothing_and_a_run_waits_for_redis(project, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MEMORY_URL", f"redis://:{PASSWORD}@127.0.0.1:{port}")
    project.write("lattice.toml", '[memory]\nredis_env = "MEMORY_URL"')
    project.workflow(VISITS)
    assert project.lattice("check", "flow.yaml").status == 0
    said = visit(project, "ann")
    assert said.status != 0
    assert f"Redis at 127.0.0.1:{port} cannot be reached" in " ".join((said.out + said.err).split())
    assert PASSWORD not in said.out + said.err
    with redis_server(tmp_path, port):
        assert project.lattice("resume", "--json").line["output"] == 0
    assert all(
        PASSWORD.encode() not in f.read_bytes()
        for f in tmp_path.glob(".lattice/*.db*")
        if f.is_file()
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('redis = "redis://:a/horse@127.0.0.1"', "memory.redis: .*wrong form"),
        ('ttl = "soon"', "memory.ttl: .*like 30s"),
        ("max_entrys = 5", "did you mean `max_entries`"),
    ],
)
async def test_bad_settings(project, setting, message):
    project.write("lattice.toml", f"[memory]\n{setting}")
    async with Runtime() as runtime:
        with pytest.raises(LatticeError, match=message) as caught:
            await runtime.check(project.workflow(SEARCH))
    assert "horse" not in str(caught.value)


@pytest.mark.parametrize(
    ("args", "status"),
    [
        ("{key: note, value: $vars.draft}", 1),
        ("{key: $vars.draft, value: 1}", 1),
        ('{key: note, value: 1, scope: "notes/{{ $vars.draft }}"}', 1),
        ("{key: note, value: 1}", 0),
    ],
)
def test_a_policy_keeps_a_model_s_text_out(project, args, status):
    policy = 'name = "p"\ntool = "memory.set"\nrequire = "not generated($args) or approved()"'
    project.write("lattice.toml", f"[[policies]]\n{policy}")
    project.workflow(f"""
nodes:
  draft: {{op: LLM_WRITE, instruction: Write a note., input: x, max_words: 5, out: $vars.draft}}
  keep: {{op: TOOL_CALL, after: [draft], tool: memory.set, args: {args}}}
output: $vars.draft
""")
    checked = project.lattice("check", "flow.yaml", "--json")
    errors = [line["node"] for line in checked.lines if line["severity"] == "error"]
    assert (checked.status, errors) == (status, ["keep"] * status)


async def test_an_id_with_a_slash_has_a_scope_of_its_own(project):
    flow, customers = project.workflow(VISITS), ["42", "42/x", "42%2Fx", "42/x", "http://a"]
    async with Runtime(journal="j.db") as runtime:
        seen = [(await runtime.run(flow, {"who": who})).output for who in customers]
    assert seen == [0, 0, 0, 1, 0]
    async with ScopedMemory(journal="j.db") as memory:
        assert await memory.scope("customers", "42/x").get("visits") == 2
        assert await memory.scope("customers", "42/y").get("visits") is None
