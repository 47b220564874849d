import json
from html.parser import HTMLParser

import openpyxl
import pytest

from tests.tuning.support import ORDER, TEAM, Unsure, flow, labelled, model_for, write_rows

HOSTILE = '<script src="//example.com/x"></script> {{ 7 * 7 }}'


@pytest.fixture
def answers(project):
    with model_for(project) as answers:
        yield answers


@pytest.fixture
def desk(project, answers):
    """Two rows right, one wrong, one unsure and one failed."""
    flow(project, {"team": TEAM | {"repairs": 0}}, {"team": "$vars.team"})
    answers |= {"one": "billing", "two": "tech", HOSTILE: "tech"}
    answers |= {"four": Unsure("sales"), "five": "no such label"}
    expected = ["billing", "tech", "billing", "sales", "sales"]
    labelled(project, zip(answers, expected, strict=True))
    return project


def evaluate(project, *options, data="data.jsonl"):
    return project.lattice("eval", "flow.yaml", data, "--json", *options)


def test_unsure_and_failed_rows_count_against_accuracy(desk):
    said = evaluate(desk)
    got = said.line
    assert said.status == 0
    assert [got[each] for each in ("rows", "answered", "unsure", "failed")] == [5, 3, 1, 1]
    assert (got["accuracy"], got["answered_accuracy"]) == (0.4, pytest.approx(2 / 3))
    assert got["accuracy_interval"] == pytest.approx([0.1176, 0.7693], abs=1e-4)
    assert (got["model_calls"], got["cost_usd"]) == (5, 0.05)
    assert got["rungs"]["SMALL_EXEC"]["share"] == 0.6
    team = got["fields"]["team"]
    assert team["confusions"] == [{"expected": "billing", "given": "tech", "rows": 1}]
    scores = {name: (each["precision"], each["recall"]) for name, each in team["labels"].items()}
    assert scores == {"billing": (1, 0.5), "tech": (0.5, 1), "sales": (None, 0)}
    assert [(each["row"], each["ending"]) for each in got["wrong"]] == [
        ("data.jsonl:3", "answered"),
        ("data.jsonl:4", "unsure"),
        ("data.jsonl:5", "failed"),
    ]
    assert not (desk.folder / ".lattice").exists()
    assert "40.0% (11.8% to 76.9%)" in desk.lattice("eval", "flow.yaml", "data.jsonl").out


@pytest.mark.parametrize(("floor", "status"), [(0.4, 0), (0.41, 1), (40, 2), ("nan", 2)])
def test_min_accuracy_is_a_gate(desk, floor, status):
    assert evaluate(desk, "--min-accuracy", floor).status == status


def test_an_outage_is_not_passed_off_as_a_poor_score(desk, answers):
    flow(desk, {"team": TEAM | {"retry": {"attempts": 1}}}, {"team": "$vars.team"})
    answers["two"] = None
    said = evaluate(desk, "--limit", 2)
    assert said.line["failed"] == 1 and "unavailable, which counts as failed: 1 of 2" in said.err


def test_a_cap_leaves_a_prefix_and_fails_the_gate(desk, answers):
    answers |= {f"text {n:02}": "tech" for n in range(60)}
    labelled(desk, [(f"text {n:02}", "tech") for n in range(60)])
    said = evaluate(desk, "--max-usd", 0.3, "--min-accuracy", 0.5)
    got = said.line
    assert 0 < got["rows"] == 60 - got["not_run"] < 60
    assert (got["accuracy"], said.status) == (1, 1)
    assert got["rows"] * 0.01 <= got["cost_usd"] + 1e-9 <= 0.3
    assert f"the first {got['rows']} of 60 rows" in said.err


def test_the_report_is_self_contained_and_keeps_text_as_text(desk):
    tags, texts = [], []

    class Page(HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.append(tag)
            assert not {"src", "href"} & dict(attrs).keys()

        def handle_data(self, data):
            texts.append(data)

    assert evaluate(desk, "--report", "r.html").status == 0
    Page().feed((desk.folder / "r.html").read_text())
    assert "svg" in tags and "script" not in tags
    assert HOSTILE in texts and "40.0%" in texts


@pytest.mark.parametrize("name", ["data.jsonl", "missing/r.html"])
def test_a_report_that_cannot_be_written_is_refused_before_any_call(desk, name):
    said = evaluate(desk, "--report", name)
    assert (said.status, said.out) == (2, "")
    assert len(desk.read_lines("data.jsonl")) == 5


def test_f1_counts_values_that_are_not_null(project, answers):
    flow(project, {"claim": ORDER}, "$vars.claim")
    answers |= {
        "A1 cost 5": {"order": "A1", "amount": 5},
        "B2 or C3, 7": {"order": "B2", "amount": 7},
        "just D4 for 9": {"order": "D4"},
    }
    expected = [{"order": "A1", "amount": 5.0}, {"order": "C3"}, {"order": "D4", "amount": "9"}]
    labelled(project, zip(answers, expected, strict=True))
    got = evaluate(project).line
    assert (got["metric"], got["right"]) == ("f1", 1)
    assert [got[each] for each in ("precision", "recall", "f1")] == pytest.approx([0.6] * 3)
    assert got["f1_interval"][0] < 0.6 < got["f1_interval"][1]
    assert got["fields"]["amount"]["f1"] == pytest.approx(0.5)
    assert evaluate(project, "--min-f1", 0.7).status == 1


def test_a_null_for_want_of_an_answer_is_not_right(project, answers):
    edges = [{"from": "team", "to": "end", "outcome": ["ok", "unsure"]}]
    nodes = {"team": TEAM, "end": {"op": "PACK", "value": 1}}
    flow(project, nodes, {"team": "$vars.team ?? null"}, edges)
    answers |= {"one": "tech", "two": Unsure("tech")}
    labelled(project, [("one", "tech"), ("two", {"team": None})])
    got = evaluate(project).line
    assert (got["right"], got["unsure"], len(got["wrong"])) == (1, 1, 1)


def test_nothing_is_changed_and_nobody_is_asked(project, answers):
    project.write("shop.py", "def post(team: str) -> str:\n    open('posted', 'w')\n    return 'x'")
    with (project.folder / "lattice.toml").open("a") as config:
        config.write('[tools]\npost = "shop:post"')
    nodes = {
        "team": TEAM,
        "fix": {"op": "HUMAN", "corrects": "team"},
        "sent": {"op": "TOOL_CALL", "tool": "post", "args": {"team": "$vars.team"}, "join": "any"},
    }
    edges = [
        {"from": "team", "to": "fix", "outcome": "unsure"},
        {"from": "team", "to": "sent"},
        {"from": "fix", "to": "sent"},
    ]
    flow(project, nodes, {"team": "$vars.team", "sent": "$vars.sent"}, edges)
    with (project.folder / "flow.yaml").open("a") as workflow:
        workflow.write("key: '\"the same for all\"'")
    answers |= {"one": "tech", "two": Unsure("tech")}
    labelled(project, [(each, {"team": "tech", "sent": "x"}) for each in answers])
    said = evaluate(project)
    assert [said.line[each] for each in ("right", "answered", "unsure")] == [1, 1, 1]
    assert "`sent` is not scored" in said.err
    assert not (project.folder / "posted").exists()
    assert project.lattice("inbox", "--json").lines == []


def test_a_row_that_is_set_aside_is_unsure_through_a_call(project, answers):
    edges = [{"from": "team", "to": "aside", "outcome": "unsure"}]
    nodes = {"team": TEAM, "aside": {"op": "PACK", "value": 1}}
    flow(project, nodes, {"team": "$vars.team ?? null"}, edges, "inner")
    call = {"op": "CALL", "workflow": "inner.yaml", "input": {"text": "$in.text"}}
    flow(project, {"sorted": call}, {"queue": "$vars.sorted.team"})
    answers |= {"one": "tech", "two": Unsure("tech")}
    labelled(project, [(each, "tech") for each in answers])
    got = evaluate(project).line
    assert [got[each] for each in ("right", "answered", "unsure")] == [1, 1, 1]


def test_rows_among_the_examples_draw_a_warning(desk):
    labelled(desk, [({"text": "Two "}, "tech")], "team.jsonl")
    flow(desk, {"team": TEAM | {"examples": "team.jsonl"}}, {"team": "$vars.team"})
    assert "the examples, which flatters the figures: 1 of 5 rows" in evaluate(desk).err


def test_rows_among_the_examples_of_a_node_in_a_map_draw_it_too(desk):
    labelled(desk, [("Two ", "tech")], "team.jsonl")
    team = TEAM | {"input": "$tmp.item", "examples": "team.jsonl", "learned": False}
    body = {"nodes": {"team": team | {"out": "$tmp.team"}}, "output": "$tmp.team"}
    each = {"op": "MAP", "over": ["$in.text"], "max_items": 1, "body": body}
    flow(desk, {"each": each}, {"team": "$vars.each[0] ?? null"})
    assert "the examples, which flatters the figures: 1 of 5 rows" in evaluate(desk).err


@pytest.fixture
def echo(project):
    """It gives back its input, so that no model is needed to see how rows are read."""

    def make(output, **fields):
        given = {"type": "object", "required": list(fields), "properties": fields}
        flow(project, {"n": {"op": "PACK", "value": "$in"}}, output, given=f"input: {given}\n")
        return project

    return make


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("d.jsonl", '{"id": 1, "input": {"text": "007"}, "expected": {"team": "007"}}', ()),
        ("d.jsonl", '{"input": "007", "expected": "007"}', ()),
        ("d.jsonl", '{"input": "007", "expected": {"label": "007"}}', ()),
        ("d.csv", "text,team\nNew York,New\u00a0York", ()),
        ("d.json", '[{"text": "007", "team": "007"}]', ()),
        ("d.csv", "\ufeffInput,Expected\r\n007,007\r\n", ()),
        ("d.csv", 'input,expected\n"{""text"": ""007""}","{""team"": ""007""}"', ()),
        ("d.csv", "March rows\n\nNote;Text;Team\n;007; 007 \n", ()),
        ("d.tsv", "input.text\texpected.team\n007\t007", ()),
        ("d.csv", "text,team,Expected team\n007,other,007", ()),
        ("d.csv", "Body,Gold\n007,007", ("--map", "text=Body", "--map", "expected=Gold")),
    ],
)
def test_rows_are_read_however_they_are_laid_out(echo, name, text, options):
    project = echo({"team": "$in.text"}, text={"type": "string"})
    project.write(name, text)
    said = evaluate(project, *options, data=name)
    assert (said.status, said.line["rows"], said.line["right"]) == (0, 1, 1)


def test_cells_are_converted_by_the_output(echo):
    tags = {"type": "array", "items": {"enum": ["a", "b"]}}
    project = echo({"sum": "$in.n", "tags": "$in.t"}, n={"type": "number"}, t=tags)
    book = openpyxl.Workbook()
    for row in (["n", "t", "Sum", "Tags"], [1200.5, "a;b", "$1,200.50", "B; a"], [2, "a", 2, None]):
        book.active.append(row)
    book.save("d.xlsx")
    (wrong,) = evaluate(project, data="d.xlsx").line["wrong"]
    assert (wrong["row"], [each["field"] for each in wrong["differences"]]) == (
        "d.xlsx:3",
        ["tags"],
    )


def test_a_bad_row_is_reported_by_line_and_fails_alone(echo):
    project = echo({"team": "$in.t", "n": "$in.n"}, t={"enum": ["tech"]}, n={"type": "integer"})
    good = {"t": "tech", "n": 1}
    rows = [{"team": "tech"}, {"team": "tek"}, {"teem": "tech"}, "tech", {}]
    write_rows(project, "data.jsonl", [{"input": good, "expected": each} for each in rows])
    with (project.folder / "data.jsonl").open("a") as file:
        file.write('{"input": \n' + json.dumps({"input": {"n": 1}, "expected": {"n": 1}}))
    said = evaluate(project)
    assert (said.status, said.line["rows"], said.line["right"]) == (1, 1, 1)
    causes = ["not a choice", "no field `teem`", "several fields", "no expected", "JSON", "t: is"]
    for line, (bad, cause) in enumerate(zip(said.line["bad_rows"], causes, strict=True), 2):
        assert bad["row"] == f"data.jsonl:{line}" and cause in bad["message"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("input,expected\n", "no rows"),
        ("text,gold\na,b\n", "none of its columns holds the expected output"),
        ("body,team\na,b\n", '--map "input=COLUMN"'),
        ("text,team\na,\n", "d.csv:2: it has no expected output"),
    ],
)
def test_a_file_of_no_use_says_why(echo, text, cause):
    project = echo({"team": "$in.text"}, text={"type": "string"})
    project.write("d.csv", text)
    said = evaluate(project, data="d.csv")
    assert said.status == 2 and cause in said.err
