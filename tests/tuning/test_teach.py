"""`lattice teach`, with the real embedder."""

import asyncio
import os
import pty
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from lattice import Runtime
from tests.tuning.support import (
    ORDER,
    Unsure,
    editing,
    flow,
    labelled,
    model_for,
    read_rows,
    write_rows,
)
from tests.tuning.test_text_pool import PHRASES, TEXTS, TRUTH

pytestmark = pytest.mark.model

TEAM = {"op": "LLM_CLASSIFY", "labels": list(PHRASES), "examples": "team.jsonl"}
TEACH = ("teach", "flow.yaml", "--input", "in.jsonl")
VENDORS = [{"id": 7, "name": "Harbour Tools"}, {"id": 8, "name": "Quill and Co"}]


def texts(project, rows):
    write_rows(project, "in.jsonl", [{"text": each} for each in rows])


def examples(project, name="team.jsonl"):
    return {each["input"]: each["expected"] for each in read_rows(project, name)}


@pytest.fixture
def desk(project):
    flow(project, {"team": TEAM}, {"team": "$vars.team"})
    texts(project, TEXTS)
    return project


@pytest.fixture
def attended(monkeypatch):
    monkeypatch.setattr("lattice.cli.prompts.is_attended", lambda: True)


def test_examples_repeats_and_empty_rows_are_left_out(desk):
    labelled(desk, [*TRUTH.items()][:6], "team.jsonl")
    said = desk.lattice(*TEACH, "--rows", 100, "--json")
    assert said.status == 0 and "--keep" in said.err
    assert sorted(each["input"]["text"] for each in said.lines) == sorted([*TRUTH][6:])


def test_a_row_with_an_id_and_no_text_is_no_error(desk):
    desk.write("in.csv", "Id,Text\n1,Where is my parcel?\n2,\n")
    said = desk.lattice("teach", "flow.yaml", "--input", "in.csv", "--json")
    assert (said.status, len(said.lines)) == (0, 1)


def test_a_filled_in_sheet_is_learned_and_is_kept_until_then(desk):
    assert desk.lattice(*TEACH, "--rows", 4, "--out", "ask.csv").status == 0
    with editing("ask.csv") as rows:
        typed, accepted, *_ = rows
        rows[typed]["team"], rows[accepted]["team"] = TRUTH[typed], "ok"
        rows[typed]["note"] = str(desk.folder)  # Learned sheets are remembered by their bytes.
    assert desk.lattice(*TEACH, "--out", "ask.csv").status == 2
    assert desk.lattice("learn", "flow.yaml", "--from", "ask.csv").status == 0
    assert examples(desk) == {typed: TRUTH[typed], accepted: rows[accepted]["best_guess"]}
    assert desk.lattice(*TEACH, "--out", "ask.csv").status == 0
    assert desk.lattice(*TEACH, "--out", "in.jsonl").status == 2


def test_a_terminal_takes_keys_and_names_and_goes_back(desk, attended):
    typed = "1\nnonsense\nSHIP\n/b\nbill\n/s\n/q\n"
    said = desk.lattice(*TEACH, stdin=typed)
    first, second = examples(desk).items()
    assert first[1] == TRUTH[first[0]] and second[1] == "billing"
    assert "is not one of the answers" in said.err and "learned 2 answers" in said.out


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_terminal_loses_no_answer(desk, stop):
    keyboard, terminal = pty.openpty()
    with desk.spawn(*TEACH, stdin=terminal) as process:
        os.write(keyboard, b"1\n1\n")
        assert any("[3/50]" in line for line in process.stderr)
        process.send_signal(stop)
        os.close(keyboard)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    os.close(terminal)
    assert len(examples(desk)) == 2


def test_several_writers_of_one_file_lose_nothing(desk):
    desk.write("team.jsonl", "")

    def learn(pair):
        name = f"{abs(hash(pair))}.jsonl"
        write_rows(desk, name, [{"text": pair[0], "team": pair[1]}])

        async def work():
            async with Runtime() as runtime:
                await runtime.learn("flow.yaml", name, reviewed=True)

        asyncio.run(work())

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(learn, TRUTH.items()))
    assert examples(desk) == TRUTH


def test_a_slip_is_pointed_out(desk):
    slip = next(iter(TRUTH))
    labelled(desk, (TRUTH | {slip: "shipping"}).items(), "team.jsonl")
    assert f'"{slip}" has `shipping`, but is like `billing`' in desk.lattice(*TEACH).err


def test_the_file_can_be_kept_as_the_unlabelled_rows(desk):
    before = (desk.folder / "flow.yaml").read_text()
    assert desk.lattice(*TEACH, "--rows", 0, "--keep").status == 0
    assert [each["input"] for each in read_rows(desk, "team-unlabelled.jsonl")] == [*TRUTH]
    assert (desk.folder / "flow.yaml").read_text().startswith(before.partition("nodes:")[0])
    assert len(*desk.lattice("compile", "flow.yaml", "--json").line["unlabelled"].values()) == 36


def test_a_model_answers_under_a_cap_and_only_its_sure_answers_are_kept(desk):
    flow(desk, {"team": TEAM | {"min_confidence": 0.5}}, {"team": "$vars.team"})
    with model_for(desk) as answers:
        answers |= {text: Unsure(team) if "late" in text else team for text, team in TRUTH.items()}
        said = desk.lattice(*TEACH, "--by", "SMALL_EXEC", "--rows", 30, "--json")
        assert said.status == 0 and 24 <= len(said.lines) < 30
        assert f"no sure answer: {30 - len(said.lines)}." in said.err
        assert examples(desk) == {e["node_input"]: TRUTH[e["node_input"]] for e in said.lines}
        assert {each["source"] for each in read_rows(desk, "team.jsonl")} == {"model"}
        desk.write("team.jsonl", "")
        said = desk.lattice(*TEACH, "--by", "SMALL_EXEC", "--max-usd", 0.15)
        assert "cap was reached" in said.err and 0 < len(examples(desk)) <= 15
    assert "not set" in desk.lattice(*TEACH, "--by", "LARGE_JUDGE").err
    assert desk.lattice(*TEACH, "--by", "gpt").status == 2


def test_an_extraction_is_taught_field_by_field_and_by_sheet(project, attended):
    flow(project, {"order": ORDER | {"examples": "order.jsonl"}}, "$vars.order")
    texts(project, ["Order A-17 came to 12.50"])
    said = project.lattice(*TEACH, stdin="B-99\n12.50\nA-17\n12.50\n")
    assert "not in the input" in said.err
    taught = {"Order A-17 came to 12.50": {"order": "A-17", "amount": 12.5}}
    assert examples(project, "order.jsonl") == taught

    known = [
        (f"Order A-{n} came to {n}.25", {"order": f"A-{n}", "amount": n + 0.25}) for n in range(12)
    ]
    labelled(project, known, "order.jsonl")
    texts(
        project, ["Order A-40 came to 9.25", "Order A-41 came to 3.25", "we paid 4 for C7, thanks"]
    )
    assert project.lattice(*TEACH, "--rows", 1, "--out", "ask.csv").status == 0
    with editing("ask.csv") as rows:
        rows["we paid 4 for C7, thanks"] |= {"order": "C7", "amount": "4"}
    assert project.lattice("learn", "flow.yaml", "--from", "ask.csv").status == 0
    assert read_rows(project, "order.jsonl")[-1]["expected"] == {"order": "C7", "amount": 4}


def test_a_choice_gets_its_options_from_the_steps_before_it(project, attended):
    nodes = {
        "known": {"op": "PACK", "value": VENDORS},
        "vendor": {
            "op": "LLM_CHOOSE",
            "from": "$vars.known",
            "after": ["known"],
            "examples": "vendor.jsonl",
        },
    }
    flow(project, nodes, {"vendor": "$vars.vendor"})
    texts(project, ["Paper from Quill and Co"])
    assert project.lattice(*TEACH, stdin="1\n").status == 0
    texts(project, ["A spanner"])
    assert project.lattice(*TEACH, "--out", "ask.csv").status == 0
    with editing("ask.csv") as rows:
        rows["A spanner"]["vendor"] = "7"
    assert project.lattice("learn", "flow.yaml", "--from", "ask.csv").status == 0
    assert examples(project, "vendor.jsonl") == {"Paper from Quill and Co": 8, "A spanner": 7}


async def test_python_chooses_rows_too(desk):
    async with Runtime() as runtime:
        taught = await runtime.teach("flow.yaml", "in.jsonl", rows=3, out="ask.xlsx")
    assert [each["node_input"] in TRUTH for each in taught.rows] == [True] * 3
    assert (desk.folder / "ask.xlsx").exists() and taught.usd == 0
