"""A new user's first weeks, with the real embedder."""

import json

import pytest

from tests.tuning.support import TEXT, editing, labelled, model_for, read_rows, write_rows

pytestmark = pytest.mark.model

# The teams' names say nothing of their work, so all that the head knows must be learned.
WORK = {
    "harbour": ["parcel", "delivery", "courier", "shipment", "package", "tracking number"],
    "granite": ["invoice", "refund", "payment", "receipt", "card charge", "bill"],
    "willow": ["password", "login", "username", "sign-in code", "account page", "website"],
}
WORDING = [
    "There is a problem with my {}.",
    "Can you help me with the {}?",
    "I have a question about a {}.",
    "Something is wrong with the {} again.",
]


def week(number):
    return {WORDING[number].format(each): team for team, topics in WORK.items() for each in topics}


@pytest.fixture
def desk(project):
    project.write("team.jsonl", "")
    labelled(project, week(3).items())
    return project


def write_workflow(desk, more):
    node = f"op: LLM_CLASSIFY, input: $in.text, labels: {json.dumps(list(WORK))}, out: $vars.team"
    nodes = f"nodes:\n  team: {{{node}, examples: team.jsonl, {more}}}\n"
    desk.workflow(f"{TEXT}{nodes}output: {{team: $vars.team}}")


def run_week(desk, number):
    write_rows(desk, "in.jsonl", [{"text": each} for each in week(number)])
    said = desk.lattice("run", "flow.yaml", "--input", "in.jsonl", "--out", "out.csv", "--json")
    pairs = zip(said.lines, week(number).values(), strict=True)
    right = sum(run["output"] == {"team": team} for run, team in pairs)
    return right, sum(run["is_unsure"] for run in said.lines), said.lines


def test_reviewing_the_unsure_rows_makes_the_next_batch_better(desk):
    write_workflow(desk, "min_confidence: 0.7")
    right, unsure, _ = run_week(desk, 0)
    assert right <= 6 and unsure >= 10
    with editing("out.csv") as rows:
        for text, row in rows.items():
            row["team"] = week(0)[text]
    assert desk.lattice("learn", "flow.yaml", "--from", "out.csv").status == 0
    assert len(read_rows(desk, "team.jsonl")) == 18 - right
    right, unsure, runs = run_week(desk, 1)
    assert right >= 14 and unsure <= 4
    assert not any(run["model_calls"] for run in runs)
    figures = desk.lattice("eval", "flow.yaml", "data.jsonl", "--json").line
    assert figures["accuracy"] >= 0.75 and list(figures["rungs"]) == ["learned"]


def test_a_models_answers_make_the_next_batch_cheaper_and_tuning_is_kept_fresh(desk):
    with model_for(desk) as answers:
        for number in range(4):
            answers |= week(number)
        write_workflow(desk, "learned: true")
        before = desk.lattice("eval", "flow.yaml", "data.jsonl", "--json").line
        alone, *_, whole = before["by_cost"]
        assert (alone["usd"], whole["usd"]) == (0, pytest.approx(before["cost_usd"]))
        assert alone["accuracy"] < 0.7 < whole["accuracy"] == before["accuracy"]

        calls = sum(run["model_calls"] for run in run_week(desk, 0)[2])
        assert desk.lattice("learn", "flow.yaml", "--json").line["from_models"] == calls >= 10
        right, _, runs = run_week(desk, 1)
        assert right >= 17 and sum(run["model_calls"] for run in runs) <= calls / 3

        assert desk.lattice("tune", "flow.yaml", "data.jsonl").status == 0
        assert "the tuning's rows" in desk.lattice("eval", "flow.yaml", "data.jsonl").err
        said = desk.lattice("learn", "flow.yaml", "--from", "out.csv", "--reviewed")
        assert said.status == 0 and "Tuning again" in said.err
        assert "stale" not in desk.lattice("check", "flow.yaml").out
        assert "Tuning again" not in desk.lattice("learn", "flow.yaml").err
