"""What `check` makes of an examples file."""

import asyncio
import json

import pytest

from lattice import Runtime

TEXT = {"type": "string"}
CLASSIFY = {"op": "LLM_CLASSIFY", "labels": ["late", "lost"], "out": "$vars.fault"}
CHOOSE = {"op": "LLM_CHOOSE", "from": [{"id": "late"}], "allow_none": True}
EXTRACT = {
    "op": "LLM_EXTRACT",
    "schema": {"type": "object", "properties": {"what": TEXT}},
    "quote": ["what"],
}
GIVEN = {"subject": "Parcel", "text": "it is late"}


@pytest.fixture
def flow(project):
    def write(node, *rows):
        lines = (json.dumps({"id": 1, "input": shown, "expected": said}) for shown, said in rows)
        project.write("examples.jsonl", "\n".join(lines))
        node = {"input": "$in.text", "examples": "examples.jsonl", "out": "$vars.n"} | node
        schema = {"type": "object", "required": [*GIVEN], "properties": dict.fromkeys(GIVEN, TEXT)}
        parts = {"input": schema, "nodes": {"n": node}, "output": node["out"]}
        return project.workflow("\n".join(f"{k}: {json.dumps(v)}" for k, v in parts.items()))

    return write


def compiled(project):
    (lines,) = json.loads(project.lattice("compile", "flow.yaml").out)["examples"].values()
    return [json.loads(line) for line in lines]


def findings(workflow):
    async def check():
        async with Runtime() as rt:
            return await rt.check(workflow)

    return [each for each in asyncio.run(check()).findings if each.at]


@pytest.mark.parametrize(
    ("node", "written", "answer"),
    [
        (CLASSIFY, {"any": "late"}, "late"),
        (CLASSIFY, {"mood": "cross", "fault": "late"}, "late"),
        (CLASSIFY | {"multiple": True}, {"faults": ["late"]}, ["late"]),
        (CHOOSE, {"tool": "late", "arguments": {}}, "late"),
        (CHOOSE, {"tool": None, "arguments": {}}, None),
        (CHOOSE, {"tool": {"id": "late", "about": "delays"}}, "late"),
        (EXTRACT, {"mood": "cross", "claim": {"what": "late"}}, {"what": "late"}),
        (EXTRACT, {"what": "late"}, {"what": "late"}),
    ],
)
def test_an_answer_is_found_in_the_workflows_output(project, flow, node, written, answer):
    flow(node, (GIVEN, written))

    assert compiled(project) == [["it is late", answer]]


@pytest.mark.parametrize(
    ("reads", "written", "shown"),
    [
        ("{{ $in.subject }}: {{ $in.text }}", GIVEN, "Parcel: it is late"),
        ("{{ $in.subject }}: {{ $in.text }}", "as it stands", "as it stands"),
        ({"body": "$in.text"}, GIVEN, {"body": "it is late"}),
        ({"body": "$in.text"}, {"body": "its own"}, {"body": "its own"}),
        ("$in", GIVEN, GIVEN),
    ],
)
def test_an_input_is_worked_out_from_the_workflows(project, flow, reads, written, shown):
    flow(CLASSIFY | {"input": reads}, (written, "late"))

    assert compiled(project) == [[shown, "late"]]


def test_no_guess_is_made_among_fields_that_are_not_the_nodes(flow):
    (found,) = findings(flow(CLASSIFY, (GIVEN, {"was": "late", "now": "lost"})))

    assert (found.severity, found.code) == ("error", "bad_example")


@pytest.mark.parametrize("part", ["lat", ""])
def test_a_value_that_cannot_be_quoted_costs_only_its_row(project, flow, part):
    workflow = flow(EXTRACT, ("so late", {"what": "late"}), ("it is late", {"what": part}))

    assert [(each.severity, each.at.line) for each in findings(workflow)] == [("warning", 2)]
    assert compiled(project) == [["so late", {"what": "late"}]]


def test_examples_of_a_text_suggest_reading_that_field(flow):
    found = findings(flow(CLASSIFY | {"input": "$in"}, ("it is late", "late")))

    assert any("`input: $in.subject`" in each.fix for each in found)


def test_the_lines_of_further_bad_examples_are_listed(flow):
    found = findings(flow(CLASSIFY, *((f"case {n}", "gone") for n in range(13))))

    assert len(found) == 11
    assert found[-1].message == "13 examples are bad in all; the other lines are 11, 12, 13"


def test_learn_knows_an_answer_that_the_file_has_inside_a_record(project, flow):
    flow(CLASSIFY, (GIVEN, {"fault": "late"}))
    project.write("checked.csv", "subject,text,output\nParcel,it is late,late\n")

    said = project.lattice("learn", "flow.yaml", "--from", "checked.csv", "--reviewed", "--json")

    assert (said.status, said.line["known"], said.line["added"]) == (0, 1, 0)


@pytest.mark.parametrize(
    ("node", "rows", "note"),
    [
        (CLASSIFY, [("it is late", "late")], "the learned tier answers first"),
        (CLASSIFY, [], "this is not sent"),
        (CLASSIFY | {"learned": False}, [("it is late", "late")], ""),
    ],
)
def test_prompt_says_when_a_head_answers(project, flow, node, rows, note):
    flow(node, *rows)

    said = project.lattice("prompt", "flow.yaml", "n")

    assert note in said.err if note else not said.err
