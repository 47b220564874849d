"""WAIT and signals from the command line, with no server."""

import time

import pytest

FLOW = """
nodes:
  reply: {op: WAIT, event: reply, key: $in.id, schema: {type: number}, out: $vars.sum}
  nap: {op: WAIT, for: $in.nap, after: reply}
output: $vars.sum
"""


def test_commands_say_what_a_run_waits_for_and_move_it_on(project):
    project.workflow(FLOW)
    started = project.lattice("run", "flow.yaml", "--input", '{"id": 7, "nap": "1s"}')
    assert started.status == 3 and 'waits for `reply` with the key "7"' in started.err
    assert "lattice signal" in started.err and "inbox" not in started.err

    refused = project.lattice("signal", "reply", "--key", 7, '"five"')
    assert refused.status == 1 and "does not fit" in refused.err
    kept = project.lattice("signals", "--json").line
    run_id = project.lattice("runs", "--json").line["run_id"]
    assert f"{kept['signal_id']} does not fit" in project.lattice("show", run_id).out
    assert [project.lattice("signals", "--drop", kept["signal_id"]).status for _ in "12"] == [0, 2]
    assert project.lattice("signals", "--json").lines == []

    taken = project.lattice("signal", "reply", "--key", 7, "-", stdin="-5\n")
    assert taken.status == 3 and "`lattice resume` once one is due" in taken.err
    time.sleep(1)
    assert project.lattice("resume", "--json").line["output"] == -5
    assert "took the signal" in project.lattice("show", run_id).out


def test_a_batch_goes_past_a_row_that_waits(project):
    project.workflow(FLOW)
    project.write("rows.jsonl", '{"id": 1, "nap": 0}\n{"id": 2, "nap": 0}')
    early = project.lattice("signal", "reply", "--key", 2, "20", "--json")
    assert early.line["signal"]["status"] == "kept"
    command = ("run", "flow.yaml", "--input", "rows.jsonl", "--json")
    assert [row["status"] for row in project.lattice(*command).lines] == ["waiting", "completed"]
    assert project.lattice("signal", "reply", "--key", 1, "10").out == "10\n"
    assert [row["output"] for row in project.lattice(*command).lines] == [10, 20]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("out: $vars.x", "needs `for`, `until` or `event`"),
        ("for: 2 days", "must be a duration"),
        ("for: -1", "from 0 seconds"),
        ("for: 1s, event: x", "only one of"),
        ("for: 1s, timeout: 2s", "goes with `event`"),
        ("until: 2030-03-01 09:00", "has no time zone"),
        ("until: 2030-02-30", "must be a time"),
        ("until: 2030-03-01, timezone: Berlin", "must be a zone"),
        ("event: x", "needs `key`"),
        ("event: $in.x, key: 1", "not an expression"),
    ],
)
def test_a_mistake_in_a_wait_is_found_before_any_run(project, keys, problem):
    project.write("w.yaml", f"lattice: 1\nname: w\nnodes:\n  w: {{op: WAIT, {keys}}}\noutput: 1")
    assert problem in project.lattice("check", "w.yaml", "--json").line["message"]
