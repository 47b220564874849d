"""`--out` replaces only what Lattice can write again."""

import shutil

import openpyxl
import pytest

from lattice import LatticeError, Runtime, tool
from lattice.testing import ScriptedModel

FLOW = """
    input: {type: object, required: [text], properties: {text: {type: string}}}
    nodes: {a: {op: PACK, value: {size: "{{ len($in.text) }}", status: open}, out: $vars.a}}
    output: $vars.a
    """
SORTING = """
    input: {type: object, required: [text], properties: {text: {type: string}}}
    nodes:
      a: {op: LLM_CLASSIFY, input: $in.text, labels: [x, y], examples: known.csv, out: $vars.a}
    output: $vars.a
    """
RUN = ("run", "flow.yaml", "--input", "rows.csv", "--out")


@pytest.fixture(autouse=True)
def desk(project, monkeypatch):
    monkeypatch.setenv("LATTICE_CACHE", str(project.folder / "cache"))
    project.workflow(FLOW)
    project.write("rows.csv", "text\nhello\n007\n")


def replace_in(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("next month.csv", "text\nlater\n"),
        ("one.json", '{"text": "hello"}'),
        ("callee.json", '{"lattice": 1, "name": "callee", "nodes": {}}'),
        ("half written.json", '{"lattice": 1, "name":'),
        ("examples.jsonl", '{"input": "hello", "expected": "x"}'),
        ("damaged.xlsx", "PK"),
    ],
)
def test_no_command_replaces_a_file_that_is_the_users(project, name, text):
    batch = project.lattice(*RUN, "r.csv", "--json").lines[0]["batch_id"]
    file = project.write(name, text)
    for command in (RUN, ("inbox", "--out"), ("export", batch, "--out")):
        said = project.lattice(*command, name)
        assert (said.status, file.read_text()) == (2, text), said.err


@pytest.mark.parametrize("target", ["rows.csv", "flow.yaml", "tools.py", ".lattice/journal.db"])
def test_nor_through_a_link(project, target):
    project.write("tools.py", "from bank import pay")
    project.lattice(*RUN, "r.csv")
    (project.folder / "link.csv").symlink_to(target)
    assert project.lattice(*RUN, ".lattice/../link.csv").status == 2


def test_results_that_are_now_the_input_are_kept(project):
    project.lattice(*RUN, "r.csv")
    said = project.lattice("run", "flow.yaml", "--input", "r.csv", "--out", "./r.csv")
    assert said.status == 2 and "overwrite the input" in said.err


@pytest.mark.parametrize("name", ["r.csv", "r.xlsx", "r.json", "r.jsonl", "r.tsv"])
def test_untouched_results_are_replaced(project, name):
    assert project.lattice(*RUN, name, "--dry-run").status == 0
    assert project.lattice(*RUN, name).status == 0
    shutil.rmtree(project.folder / "cache")
    assert project.lattice(*RUN, name, "--again").status == 0


def test_a_workbook_is_replaced_if_it_was_only_saved_but_not_with_a_note(project):
    project.lattice(*RUN, "r.xlsx")
    openpyxl.load_workbook("r.xlsx").save("r.xlsx")
    assert project.lattice(*RUN, "r.xlsx").status == 0
    book = openpyxl.load_workbook("r.xlsx")
    book.active["H1"], book.active["H3"] = "reviewed", "yes"
    book.save("r.xlsx")
    said = project.lattice(*RUN, "r.xlsx")
    assert said.status == 2 and "have not been learned" in said.err


async def test_corrections_are_kept_until_they_are_learned(project):
    project.write("known.csv", "input,expected\n")
    flow, results = project.workflow(SORTING), project.folder / "r.csv"
    async with Runtime(models=ScriptedModel({"a": "x"})) as runtime:

        async def batch(out):
            return [run async for run in runtime.batch(flow, "rows.csv", out=out)]

        with pytest.raises(LatticeError, match="the examples"):
            await batch("known.csv")
        await batch(results)
        replace_in(results, "hello,x", "hello,y")
        await runtime.learn(flow, results, dry_run=True)
        with pytest.raises(LatticeError, match="have not been learned"):
            await batch(results)
        await runtime.learn(flow, results)
        assert len(await batch(results)) == 2


async def test_a_correction_made_during_the_batch_is_kept_and_so_are_the_results(project):
    flow = project.workflow("nodes: {a: {op: TOOL_CALL, tool: t, out: $vars.a}}\noutput: $vars.a")
    results = project.folder / "r.csv"
    async with Runtime(tools={"t": tool(lambda: "wrong", effect="read")}) as runtime:
        assert [run async for run in runtime.batch(flow, "rows.csv", out=results)]
        with pytest.raises(LatticeError, match=r"the results are in .*partial"):
            async for _ in runtime.batch(flow, "rows.csv", out=results, again=True, limit=1):
                replace_in(results, "wrong", "right")
    assert "right" in results.read_text("utf-8")


def test_a_sheet_with_a_mistyped_answer_is_kept(project):
    project.workflow("nodes: {a: {op: HUMAN, ask: Pay, out: $vars.a}}\noutput: $vars.a")
    project.lattice("run", "flow.yaml")
    request = project.lattice("inbox", "--json").line["request_id"]
    project.write("r.csv", f"request_id,answer\n{request},yess\n")
    for command in (RUN, ("inbox", "--out")):
        assert "have not been taken" in project.lattice(*command, "r.csv").err


def test_a_report_replaces_a_report_but_no_other_page(project):
    project.write("labelled.csv", "text,size\nhello,5\n")
    project.write("invoice.html", "<p>Total 40</p>")
    command = "eval", "flow.yaml", "labelled.csv", "--report"
    statuses = [project.lattice(*command, f"{n}.html").status for n in ("r", "r", "invoice")]
    assert statuses == [0, 0, 2]
