import json
import shutil

import pytest

from tests.api.serving import Server
from tests.support import Project
from tests.tuning import desk

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tuned"))
    desk.set_up(project)
    data = desk.write_rows(project, "data.jsonl", desk.plain_rows()[::9])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        assert project.lattice("tune", "flow.yaml", data, "--max-error", 0.2).status == 0
    return project.folder


@pytest.fixture
def tuned(project, original):
    shutil.copytree(original, project.folder, dirs_exist_ok=True)
    return project


def edit(project, name, old, new):
    path = project.folder / name
    text = path.read_text() if path.exists() else ""
    assert old in text
    path.write_text(text.replace(old, new, 1))


def findings(project, name="flow.yaml"):
    return {each["code"]: each for each in project.lattice("check", name, "--json").lines}


def is_tuned(project, name="flow.yaml"):
    return "accept_from" in project.lattice("compile", name).out


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("flow.yaml", "account]", "account, sales]", "its labels have"),
        ("flow.yaml", "    out:", "    instruction: Be quick.\n    out:", "its definition has"),
        ("examples.jsonl", "refund me", "pay me back", "its examples have"),
        ("lattice.toml", "", '[models]\nSMALL_EXEC = "local:other/model"', "its models have"),
        ("lattice.toml", "", '[embedder]\nmodel = "local:other/encoder"', "the embedder has"),
        ("flow.tuned.json", '"heads": "', '"heads": "older ', "learned tier has"),
        ("flow.yaml", "  topic:\n", "  subject:\n", "no longer such an LLM node"),
    ],
)
def test_stale_tuning_is_reported_and_not_used(tuned, name, old, new, why):
    edit(tuned, name, old, new)
    stale = findings(tuned)["stale_tuning"]
    assert why in stale["message"]
    assert "guarantee no longer holds" in stale["message"]
    assert stale["fix"] == "lattice tune flow.yaml data.jsonl --max-error 0.2"
    assert not is_tuned(tuned)


def test_the_studio_reports_it_with_no_command(tuned):
    edit(tuned, "examples.jsonl", "refund me", "pay me back")
    body = {"path": "flow.yaml", "text": "\n".join(tuned.read_lines("flow.yaml"))}
    with Server(tuned) as server:
        found = server.api.post("/workflows/check", json=body).json()["findings"]
    (fix,) = (each["fix"] for each in found if each["code"] == "stale_tuning")
    assert fix == "undo the change, or tune the workflow again"


def test_a_run_reports_it_too(tuned):
    edit(tuned, "examples.jsonl", "refund me", "pay me back")
    said = tuned.lattice("run", "flow.yaml", "--input", '{"text": "my parcel is late"}')
    assert said.status == 0
    assert "warning[stale_tuning]" in said.err


def test_layout_and_comments_change_nothing(tuned):
    edit(tuned, "flow.yaml", "nodes:\n", "# The desk.\n\nnodes:\n")
    path = tuned.folder / "flow.tuned.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert not {"stale_tuning", "stale_guarantee"} & findings(tuned).keys()
    assert is_tuned(tuned)


def test_another_step_puts_the_guarantee_in_doubt(tuned):
    edit(tuned, "flow.yaml", "{topic: $vars.topic}", "{topic: '{{ lower($vars.topic) }}'}")
    assert "stale_guarantee" in findings(tuned)
    assert is_tuned(tuned)


def test_a_callee_brings_its_tuning(tuned):
    tuned.workflow(
        """
        nodes:
          desk: {op: CALL, workflow: flow.yaml, input: {text: hello}, out: $vars.desk}
        output: $vars.desk
        """,
        "outer",
    )
    assert is_tuned(tuned, "outer.yaml")
    edit(tuned, "examples.jsonl", "refund me", "pay me back")
    assert findings(tuned, "outer.yaml")["stale_tuning"]["node"] == "desk/topic"


def test_a_compiled_program_pins_its_tuning_while_the_models_stay(tuned):
    tuned.write("program.json", tuned.lattice("compile", "flow.yaml").out)
    (tuned.folder / "flow.tuned.json").unlink()
    assert is_tuned(tuned, "program.json")
    assert "cannot be tuned" in tuned.lattice("tune", "program.json", "data.jsonl").err
    tuned.write("lattice.toml", '[models]\nSMALL_EXEC = "local:other/model"')
    assert "stale_tuning" in findings(tuned, "program.json")
    assert not is_tuned(tuned, "program.json")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "bad_tuning"),
        ('{"tuned": 1, "nodes"', "bad_tuning"),
        ("[]", "bad_tuning"),
        ("[" * 100_000, "bad_tuning"),
        (json.dumps({"tuned": 1, "data": {"path": "x"}, "nodes": {"a": {}}}), "bad_tuning"),
        ('{"tuned": 2}', "newer_version"),
    ],
    ids=["empty", "cut off", "a list", "deep", "no settings", "newer"],
)
def test_a_file_that_cannot_be_read_is_an_error(tuned, text, code):
    tuned.write("flow.tuned.json", text)
    finding = findings(tuned)[code]
    assert (finding["severity"], finding["file"]) == ("error", "flow.tuned.json")


def test_tuning_again_keeps_a_damaged_file_aside(tuned):
    tuned.write("flow.tuned.json", "<<<<<<< ours")
    assert tuned.lattice("tune", "flow.yaml", "data.jsonl").status == 0
    assert tuned.read_lines("flow.tuned.json.old") == ["<<<<<<< ours"]
    assert is_tuned(tuned)
