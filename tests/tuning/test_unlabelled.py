"""`unlabelled`, from the workflow's file to the head's answers."""

import json

import pytest

from tests.tuning.support import TEXT, write_rows

# Only the unlabelled rows say which site writes about which subject.
SUBJECTS = {
    "billing": ("Kestrel Wharf", ["invoice", "bill", "payment", "charge"]),
    "shipping": ("Marigold House", ["parcel", "delivery", "shipment", "courier"]),
    "password": ("Obsidian Tower", ["password", "login", "passcode", "sign-in"]),
    "heating": ("Juniper Court", ["radiator", "boiler", "heater", "thermostat"]),
}
ENDINGS = ["again", "today", "please", "as before", "this week", "once more", "thanks", "now"]
POOL = [
    f"{site}: {word} {trouble} {ending}"
    for site, words in SUBJECTS.values()
    for word in words
    for trouble in ("problem", "query")
    for ending in ENDINGS
]
VAGUE = {f"{site}: problem {end}": name for name, (site, _) in SUBJECTS.items() for end in ENDINGS}


def write_flow(project, more="unlabelled: rows.jsonl", labels=SUBJECTS):
    node = f"op: LLM_CLASSIFY, input: $in.text, labels: {json.dumps(list(labels))}, learned: true"
    nodes = f"nodes:\n  team: {{{node}, min_confidence: 0, out: $vars.team, {more}}}\n"
    output = "output: {team: $vars.team, confidence: $ctx.nodes.team.confidence}"
    return project.workflow(TEXT + nodes + output)


def compiled(project):
    said = project.lattice("compile", "flow.yaml")
    assert said.status == 0, said.err
    return json.loads(said.out)


def answers(project, pool, texts=VAGUE, labels=SUBJECTS):
    write_rows(project, "rows.jsonl", [{"input": each} for each in pool])
    write_rows(project, "in.jsonl", [{"text": each} for each in texts])
    write_flow(project, labels=labels)
    runs = project.lattice("run", "flow.yaml", "--input", "in.jsonl", "--json").lines
    return [each["output"] for each in runs]


@pytest.mark.model
def test_the_rows_correct_answers_and_raise_no_confidence(project):
    before, after = answers(project, []), answers(project, POOL)
    right = [
        sum(a["team"] == b for a, b in zip(each, VAGUE.values(), strict=True))
        for each in (before, after)
    ]
    assert right[0] <= 20 and right[1] >= 30
    assert all(a["confidence"] <= b["confidence"] for a, b in zip(after, before, strict=True))
    assert answers(project, POOL, [*VAGUE][:1]) == after[:1]


@pytest.mark.model
@pytest.mark.parametrize(
    ("pool", "labels"),
    [(POOL[::2], SUBJECTS), (POOL, ["billing", "shipping"]), (POOL, ENDINGS)],
    ids=["too few", "one label dominates", "not clusters"],
)
def test_rows_that_could_do_harm_change_nothing(project, pool, labels):
    assert answers(project, pool, labels=labels) == answers(project, [], labels=labels)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "rows.jsonl",
            '{"input": {"text": "b"}}\n{"input": "a"}\n{"input": ""}\n{"input": null}\n',
        ),
        ("rows.jsonl", '{"id": 1, "text": "a"}\n{"id": 2, "text": "b", "expected": "x"}\n'),
        ("rows.csv", "Id;Text\n1;b\n2;\n3;a\n4;A\n"),
        ("rows.csv", "input\na\nb\n"),
    ],
)
def test_the_program_holds_each_text_once_however_the_file_is_written(project, name, content):
    project.write(name, content)
    write_flow(project, f"unlabelled: {name}")
    assert list(compiled(project)["unlabelled"].values()) == [["a", "b"]]


def test_a_line_that_is_no_record_is_left_out_with_a_warning(project):
    project.write("rows.jsonl", '{"input": "a"}\n"b"\n[1]\n')
    write_flow(project, "unlabelled: rows.jsonl")
    said = project.lattice("check", "flow.yaml")
    assert said.status == 0 and "rows.jsonl:2" in said.out + said.err
    assert list(compiled(project)["unlabelled"].values()) == [["a"]]


def test_an_export_may_name_its_column_after_the_field(project):
    project.write("rows.csv", "Id,Message\n1,a\n2,\n")
    node = "{op: LLM_CLASSIFY, input: $in.message, labels: [x, y], unlabelled: rows.csv}"
    project.workflow(f"{TEXT.replace('text', 'message')}nodes:\n  team: {node}\noutput: 1")
    assert list(compiled(project)["unlabelled"].values()) == [["a"]]
    said = project.lattice("check", "flow.yaml")
    assert "bad_unlabelled" not in said.out + said.err
    project.write("rows.csv", "Id,Body\n1,a\n")
    said = project.lattice("check", "flow.yaml")
    assert said.status == 1 and "rows.csv:1" in said.out + said.err


def test_a_program_without_the_key_does_not_mention_it(project):
    write_flow(project, "repairs: 1")
    assert "unlabelled" not in json.dumps(compiled(project))


def test_results_never_replace_the_rows(project):
    project.write("rows.csv", "text\na\n")
    project.write("in.csv", "text\nb\n")
    write_flow(project, "unlabelled: rows.csv")
    said = project.lattice("run", "flow.yaml", "--input", "in.csv", "--out", "rows.csv")
    assert said.status == 2 and project.read_lines("rows.csv") == ["text", "a"]
