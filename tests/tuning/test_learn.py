import shutil

import openpyxl
import pytest

from tests.tuning.support import (
    ORDER,
    TEAM,
    Unsure,
    editing,
    flow,
    labelled,
    model_for,
    read_rows,
    write_rows,
)

TAUGHT = TEAM | {"examples": "team.jsonl"}
REVIEW = [{"from": "team", "to": "fix", "outcome": "unsure"}]


@pytest.fixture
def answers(project):
    with model_for(project) as answers:
        yield answers


@pytest.fixture
def desk(project, answers):
    project.write("team.jsonl", "")
    flow(project, {"team": TAUGHT}, {"team": "$vars.team"})
    answers |= {"one": "billing", "two": "tech", "three": Unsure("sales"), "four": Unsure("tech")}
    return project


def run(project, texts, out="out.csv"):
    write_rows(project, "in.jsonl", [{"text": each} for each in texts])
    return project.lattice("run", "flow.yaml", "--input", "in.jsonl", "--out", out, "--json")


def learn(project, *options):
    return project.lattice("learn", "flow.yaml", *options)


def examples(project, name="team.jsonl"):
    return {row["input"]: (row["expected"], row["source"]) for row in read_rows(project, name)}


def test_corrections_and_models_answers_are_learned_once(desk, answers):
    flow(desk, {"team": TAUGHT, "fix": {"op": "HUMAN", "corrects": "team"}}, "$vars.team", REVIEW)
    answers["five"] = Unsure("tech")
    run(desk, answers)
    desk.lattice("inbox", "--out", "inbox.csv")
    with editing("inbox.csv") as rows:
        rows["three"]["answer"], rows["four"]["answer"] = "billing", "ok"
    desk.lattice("answer", "--from", "inbox.csv")
    assert learn(desk, "--dry-run", "--json").line["added"] == 4
    assert examples(desk) == {}
    said = learn(desk, "--json")
    assert (said.status, said.line["from_people"], said.line["from_models"]) == (0, 2, 2)
    assert examples(desk) == {
        "one": ("billing", "model"),
        "two": ("tech", "model"),
        "three": ("billing", "person"),
        "four": ("tech", "person"),
    }
    before = desk.read_lines("team.jsonl")
    assert "nothing new" in learn(desk).out
    assert desk.read_lines("team.jsonl") == before


def test_only_what_was_changed_or_marked_is_a_persons_word(desk, answers):
    answers["five"] = "sales"
    run(desk, answers)
    with editing("out.csv") as rows:
        rows["one"]["team"], rows["three"]["team"] = "Sales", "tech"
        rows["two"]["Reviewed"] = rows["four"]["Reviewed"] = "x"
    said = learn(desk, "--from", "out.csv", "--people-only")
    assert said.status == 0 and "unchanged: 1 row" in said.err
    assert examples(desk) == {
        "one": ("sales", "person"),
        "two": ("tech", "person"),
        "three": ("tech", "person"),
    }
    learn(desk, "--from", "out.csv", "--reviewed")
    assert examples(desk)["five"] == ("sales", "person") and "four" not in examples(desk)


def test_ok_accepts_a_candidate_and_the_inputs_own_columns_mark_nothing(desk):
    desk.write("in.csv", "text,team,reviewed\none,tech,yes\ntwo,sales,yes\nthree,,yes\n")
    desk.lattice("run", "flow.yaml", "--input", "in.csv", "--out", "out.csv")
    with editing("out.csv") as rows:
        rows["three"]["output_team"] = "OK"
    assert learn(desk, "--from", "out.csv", "--people-only").status == 0
    assert examples(desk) == {"three": ("sales", "person")}


def test_an_unsure_row_says_so_and_offers_its_labels(desk):
    run(desk, ["one", "three"], "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    assert [cell.value for cell in book.active["C"]] == ["status", "completed", "unsure"]
    (drop_down,) = book.active.data_validations.dataValidation
    assert str(drop_down.sqref) == "B3"
    assert {cell.value for cell in book["Choices"]["A"]} == {"ok", *TEAM["labels"]}
    book.active["B3"] = "ok"
    book.save("out.xlsx")
    learn(desk, "--from", "out.xlsx", "--people-only")
    assert examples(desk) == {"three": ("sales", "person")}


def test_a_person_replaces_a_model_and_the_journal_never_undoes_it(desk):
    run(desk, ["one", "two"], "out.xlsx")
    learn(desk)
    for label in ("sales", "tech"):
        book = openpyxl.load_workbook("out.xlsx")
        book.active["B2"] = label
        book.save("out.xlsx")
        assert learn(desk, "--from", "out.xlsx", "--json").line["replaced"] == 1
        learn(desk)
        assert examples(desk) == {"two": ("tech", "model"), "one": (label, "person")}
        assert len(desk.read_lines("team.jsonl")) == 2


def test_a_row_of_the_users_own_is_never_replaced(desk):
    run(desk, ["one"])
    labelled(desk, [({"text": " one"}, "tech")], "team.jsonl")
    with editing("out.csv") as rows:
        rows["one"]["team"] = "sales"
    said = learn(desk, "--from", "out.csv")
    assert said.status == 1 and 'team.jsonl:1 has "tech"' in said.err
    assert len(desk.read_lines("team.jsonl")) == 1


def test_a_file_written_before_its_run_went_on_is_not_an_edit(desk):
    flow(desk, {"team": TAUGHT, "fix": {"op": "HUMAN", "corrects": "team"}}, "$vars.team", REVIEW)
    run(desk, ["three"])
    desk.lattice("answer", desk.lattice("inbox", "--json").line["request_id"], '"tech"')
    assert learn(desk, "--from", "out.csv").status == 0
    assert examples(desk) == {"three": ("tech", "person")}


def test_without_the_journal_only_filled_in_and_marked_rows_count(desk):
    run(desk, ["one", "two", "three"])
    shutil.rmtree(".lattice")
    with editing("out.csv") as rows:
        rows["two"]["reviewed"], rows["three"]["team"] = "yes", "billing"
    said = learn(desk, "--from", "out.csv")
    assert said.status == 1 and "out.csv:2: its run is not in the journal" in said.err
    assert examples(desk) == {"two": ("tech", "person"), "three": ("billing", "person")}
    desk.write("mine.csv", "text,team\nsix,sales\nseven,\n")
    assert "add --reviewed" in learn(desk, "--from", "mine.csv").err
    assert learn(desk, "--from", "mine.csv", "--reviewed", "--json").line["added"] == 1


def test_a_bad_correction_fails_alone(desk, answers):
    run(desk, [*answers, "two"])
    lines = desk.read_lines("out.csv")
    edits = {1: ("billing", "biling"), 2: ("tech", "sales"), 3: (",,", ",tech,")}
    for line, (old, new) in (edits | {5: ("tech", "billing")}).items():
        lines[line] = lines[line].replace(old, new, 1)
    desk.write("out.csv", "\n".join(lines))
    said = learn(desk, "--from", "out.csv", "--people-only")
    assert said.status == 1
    assert "out.csv:2" in said.err and "did you mean `billing`" in said.err
    assert "out.csv:3 gives another answer" in said.err
    assert examples(desk) == {"three": ("tech", "person")}


def test_an_extraction_is_taught_whole_and_only_as_check_allows(project, answers):
    project.write("claim.jsonl", "")
    output = {"order": "$vars.claim.order", "amount": "$vars.claim.amount"}
    flow(project, {"claim": ORDER | {"examples": "claim.jsonl"}}, output)
    answers |= {
        f"order 00{n} cost 5, or 1,200.50": {"order": f"00{n}", "amount": 5} for n in range(15)
    }
    run(project, answers)
    with editing("out.csv") as rows:
        respelled, corrected, emptied, *invented = rows.values()
        respelled["order"], respelled["amount"] = "0", "5.00"
        corrected["order"], corrected["amount"] = "1", "1200.5"
        emptied["amount"] = ""
        for row in invented:
            row["amount"] = "99"
    said = learn(project, "--from", "out.csv", "--people-only")
    assert said.err.count("which is not in the input") == 12
    assert [row["expected"] for row in read_rows(project, "claim.jsonl")] == [
        {"order": "001", "amount": 1200.5},
        {"order": "002", "amount": None},
    ]
    assert project.lattice("check", "flow.yaml").status == 0


def test_an_extraction_that_is_the_output_has_a_column_for_each_field(project, answers):
    project.write("claim.jsonl", "")
    flow(project, {"claim": ORDER | {"examples": "claim.jsonl"}}, "$vars.claim")
    answers["A1 cost 5, or 7"] = {"order": "A1", "amount": 5}
    run(project, answers)
    with editing("out.csv") as rows:
        rows["A1 cost 5, or 7"]["amount"] = "7"
    learn(project, "--from", "out.csv", "--people-only")
    assert read_rows(project, "claim.jsonl")[0]["expected"] == {"order": "A1", "amount": 7}


def test_a_choice_inside_a_called_workflow_is_taught_by_id(project, answers):
    items = [{"id": "s1", "name": "Acme"}, {"id": "s2", "name": "Bolt"}]
    pick = {"op": "LLM_CHOOSE", "from": items, "examples": "who.jsonl"}
    flow(project, {"who": pick}, "$vars.who", name="parts/inner")
    inner = project.folder / "parts/inner.yaml"
    inner.write_text(inner.read_text().replace("parts/", ""))
    call = {"op": "CALL", "workflow": "parts/inner.yaml", "input": {"text": "from {{ $in.text }}"}}
    flow(project, {"found": call}, {"supplier": "$vars.found"})
    assert learn(project).status == 0
    answers |= {"one": {"id": "s1"}, "two": {"id": "s1"}}
    run(project, answers)
    with editing("out.csv") as rows:
        rows["two"]["supplier"] = "s2"
    assert learn(project, "--from", "out.csv").status == 0
    assert examples(project, "parts/who.jsonl") == {
        "from one": ("s1", "model"),
        "from two": ("s2", "person"),
    }
    labelled(project, [("one", "s1"), ("two", {"supplier": items[1]})])
    assert project.lattice("eval", "flow.yaml", "data.jsonl", "--json").line["accuracy"] == 0.5


def test_answers_inside_a_map_are_learned(desk):
    nodes = {
        "team": TAUGHT | {"input": "$tmp.word", "learned": False, "out": "$tmp.team"},
        "fix": {"op": "HUMAN", "corrects": "team", "out": "$tmp.team"},
    }
    body = {"nodes": nodes, "edges": REVIEW, "output": "$tmp.team"}
    each = {"op": "MAP", "over": "{{ split($in.text, ' ') }}", "as": "word", "max_items": 5}
    flow(desk, {"teams": each | {"body": body}}, "$vars.teams")
    run(desk, ["one three"])
    desk.lattice("answer", desk.lattice("inbox", "--json").line["request_id"], '"tech"')
    assert learn(desk).status == 0
    assert examples(desk) == {"one": ("billing", "model"), "three": ("tech", "person")}
    assert "a HUMAN node that `corrects`" in learn(desk, "--from", "out.csv").err


def test_a_node_without_examples_says_what_to_add(desk):
    flow(desk, {"team": TEAM}, {"team": "$vars.team"})
    run(desk, ["three"])
    with editing("out.csv") as rows:
        rows["three"]["team"] = "tech"
    said = learn(desk, "--from", "out.csv")
    assert said.status == 1 and "add `examples: team.jsonl`" in said.err
    flow(desk, {"team": TEAM | {"examples": "new/team.csv"}}, {"team": "$vars.team"})
    assert learn(desk, "--from", "out.csv").status == 0
    assert desk.read_lines("new/team.csv") == ["input,expected,source", "three,tech,person"]


def test_a_label_that_has_since_gone_is_left_out(desk):
    run(desk, ["one", "two"])
    flow(desk, {"team": TAUGHT | {"labels": ["tech", "sales"]}}, {"team": "$vars.team"})
    said = learn(desk)
    assert said.status == 0 and '"billing" is not one of the labels' in said.err
    assert list(examples(desk)) == ["two"]


@pytest.mark.parametrize(
    ("name", "before", "after", "encoding"),
    [
        (
            "e.jsonl",
            '{"input":"old","expected":"tech","by":"é"}\r\n\r\n'
            '{"input":"=a; b","expected":"tech","source":"model"}',
            '{"input":"old","expected":"tech","by":"é"}\r\n\r\n'
            '{"input": "=a; b", "expected": "sales", "source": "person"}\r\n',
            "utf-8",
        ),
        (
            "e.json",
            '[{"input":"old","expected":"tech"},'
            '{"input":"=a; b","expected":"tech","source":"model"}]',
            '[\n  {"input":"old","expected":"tech"},\n'
            '  {"input": "=a; b", "expected": "sales", "source": "person"}\n]\n',
            "utf-8",
        ),
        (
            "e.csv",
            'sep=;\r\nMine\r\nNote;Expected;Input\r\né;Tech;"old\r\ntext"',
            'sep=;\r\nMine\r\nNote;Expected;Input;source\r\né;Tech;"old\r\ntext";\r\n'
            '"";"sales";"\'=a; b";"person"\r\n',
            "utf-8-sig",
        ),
        (
            "e.tsv",
            "input\texpected\tSource\n'=a; b\ttech\tmodel\nold\ttech\t\n",
            'input\texpected\tSource\nold\ttech\t\n"\'=a; b"\t"sales"\t"person"\n',
            "utf-16",
        ),
    ],
)
def test_the_file_keeps_its_format_and_its_other_rows(project, name, before, after, encoding):
    flow(project, {"team": TEAM | {"examples": name}}, {"team": "$vars.team"})
    (path := project.folder / name).write_bytes(before.encode(encoding))
    path.chmod(0o640)
    write_rows(project, "mine.jsonl", [{"text": "=a; b", "team": "sales"}])
    for _ in range(2):
        assert learn(project, "--from", "mine.jsonl", "--reviewed").status == 0
        assert path.read_bytes() == after.encode(encoding)
    assert path.stat().st_mode & 0o777 == 0o640
    assert not list(project.folder.glob(".*partial*"))


def test_a_grid_gains_a_column_and_refuses_what_a_cell_cannot_hold(project):
    flow(project, {"claim": ORDER | {"examples": "e.csv"}}, "$vars.claim")
    project.write("e.csv", "input,Order\nsend A1,A1\n")
    rows = [("B2 for 5", {"order": "B2", "amount": 5}), ("#REF!", {"order": "REF"})]
    write_rows(project, "mine.jsonl", [{"text": text, "output": each} for text, each in rows])
    said = learn(project, "--from", "mine.jsonl", "--reviewed")
    assert "mine.jsonl:2: not learned by `claim`: e.csv cannot hold this example" in said.err
    assert project.read_lines("e.csv") == [
        "input,Order,expected.amount,source",
        "send A1,A1,,",
        "B2 for 5,B2,5,person",
    ]


def test_a_row_that_is_sorted_apart_from_its_run_is_not_learned(desk):
    run(desk, ["one", "two", "three"])
    with editing("out.csv") as rows:
        one, two = rows["one"], rows["two"]
        one["run_id"], two["run_id"] = two["run_id"], one["run_id"]
        rows["three"]["team"] = "tech"
    said = learn(desk, "--from", "out.csv")
    assert (said.status, said.err.count("sorted apart from its `run_id`")) == (1, 2)
    assert examples(desk)["three"] == ("tech", "person")
    assert (examples(desk)["one"], examples(desk)["two"]) == (
        ("billing", "model"),
        ("tech", "model"),
    )


@pytest.mark.parametrize("way", ["learn", "force"])
def test_prune_keeps_a_correction_until_it_is_learned(desk, way):
    flow(desk, {"team": TAUGHT, "fix": {"op": "HUMAN", "corrects": "team"}}, "$vars.team", REVIEW)
    run(desk, ["one", "three"])
    desk.lattice("answer", desk.lattice("inbox", "--json").line["request_id"], "billing")
    prune = ("prune", "--older-than", "0s", "--json")
    learn(desk, "--dry-run")
    assert desk.lattice(*prune).line == {"pruned": 1}
    if way == "learn":
        learn(desk)
        assert examples(desk) == {"three": ("billing", "person")}
    assert desk.lattice(*prune, *["--force"] * (way == "force")).line == {"pruned": 1}
