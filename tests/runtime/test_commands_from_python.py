"""What the commands do, done through `Runtime`."""

import json
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from pydantic import BaseModel

from lattice import LatticeError, Runtime, Workflow, tool
from lattice.testing import ScriptedModel

PAY = """
input:
  type: object
  properties: {payee: {type: string}, amount: {type: number}}
  required: [payee, amount]
nodes:
  pay: {op: TOOL_CALL, tool: pay, args: {payee: $in.payee, amount: $in.amount}, out: $vars.paid}
output: $vars.paid
"""
ASK = 'nodes: {ok: {op: HUMAN, ask: "Go on?", out: $vars.ok}}\noutput: $vars.ok'
SORT = """
input: {type: object, properties: {text: {type: string}}, required: [text]}
nodes:
  sort:
    op: LLM_CLASSIFY
    input: $in.text
    labels: [bill, fault]
    examples: examples.jsonl
    out: $vars.kind
output: {kind: $vars.kind}
"""


@pytest.fixture
def paid():
    return []


@pytest.fixture
async def rt(project, paid):
    @tool(effect="once")
    def pay(payee: str, amount: float) -> str:
        paid.append((payee, amount))
        return "paid"

    async with Runtime(tools=[pay], models=ScriptedModel({"sort": "bill"})) as runtime:
        yield runtime


@pytest.fixture
def sorter(project):
    project.write("examples.jsonl", '{"input": "my invoice", "expected": "bill"}\n')
    return project.workflow(SORT)


async def test_a_batch_takes_a_mapping_a_locale_and_an_encoding(project, rt, paid, tmp_path):
    (rows := tmp_path / "rows.csv").write_bytes("Wer;Betrag\nMüller;1.250\n".encode("cp850"))
    flow, mapping = project.workflow(PAY), {"payee": "Wer", "amount": "Betrag"}
    with pytest.raises(LatticeError, match="`mapping`") as raised:
        await anext(rt.batch(flow, rows, encoding="cp850"))
    assert "--" not in str(raised.value)
    runs = rt.batch(flow, rows, mapping=mapping, locale="de-DE", encoding="cp850")
    assert [run.status async for run in runs] == ["completed"]
    assert paid == [("Müller", 1250)]


async def test_a_batch_warns_of_an_unread_sheet_and_can_choose_it(project, rt, paid, tmp_path):
    book, flow = openpyxl.Workbook(), project.workflow(PAY)
    for row in (["payee", "amount"], ["Ada", 5]):
        book.active.append(row)
    old = book.create_sheet("Old")
    for row in (["name", "amount"], ["Bo", 7]):
        old.append(row)
    book.save(path := tmp_path / "rows.xlsx")
    with pytest.warns(UserWarning, match="`sheet` chooses another"):
        assert len([run async for run in rt.batch(flow, path)]) == 1
    assert [run async for run in rt.batch(flow, path, sheet="Old", mapping={"payee": "name"})]
    assert paid == [("Ada", 5), ("Bo", 7)]


async def test_a_dry_run_lists_its_calls_and_leaves_nothing(project, rt, paid, tmp_path):
    flow, rows = project.workflow(PAY), project.write("rows.csv", "payee,amount\nAda,5\n")
    given, out = {"payee": "Ada", "amount": 5}, tmp_path / "out.csv"
    (row,) = [run async for run in rt.batch(flow, rows, dry_run=True, out=out)]
    single = await rt.run(flow, given, dry_run=True)
    call = {"node": "pay", "tool": "pay", "args": given, "certain": True}
    assert row.would_call == single.would_call == [call]
    assert ",dry_run," in out.read_text()
    assert (paid, await rt.runs()) == ([], [])
    assert [run.output async for run in rt.batch(flow, rows)] == ["paid"]


async def test_a_batch_is_resumed_and_cancelled_by_its_id(project, rt):
    rows = project.write("rows.csv", "n\n1\n2\n3\n")
    first, *_ = [run async for run in rt.batch(project.workflow(ASK), rows)]
    await rt.answer((await rt.inbox())[0], {"approved": True})
    resumed = [run.status async for run in rt.resume_batch(first.batch_id)]
    assert sorted(resumed) == ["completed", "waiting", "waiting"]
    assert [run.status for run in await rt.cancel_batch(first.batch_id)] == ["cancelled"] * 2
    assert (await rt.inbox(), len(await rt.runs(status="cancelled"))) == ([], 2)


async def test_compile_prompt_and_schema_match_the_commands(project, rt, sorter):
    compiled = Workflow.load(project.write("flow.lir.json", await rt.compile(sorter)))
    assert (await rt.run(compiled, {"text": "a"})).output == {"kind": "bill"}
    request = await rt.prompt(sorter, "sort", {"text": "it will not start"})
    assert "it will not start" in request.messages[-1].content
    assert rt.schema() == json.loads(project.lattice("schema").out)


async def test_eval_scores_rows_and_keeps_no_run(project, rt, sorter, tmp_path):
    data = project.write("data.csv", "Body,kind\na,bill\nb,bill\nc,bill\nd,fault\ne,other\n")
    with pytest.warns(UserWarning, match="left out as bad: 1"):
        figures = await rt.eval(sorter, data, mapping={"text": "Body"}, report=tmp_path / "r.html")
    assert (figures["accuracy"], len(figures["bad_rows"])) == (0.75, 1)
    assert "75" in (tmp_path / "r.html").read_text()
    assert await rt.runs() == []


async def test_learn_and_tune_take_effect_in_the_same_runtime(project, sorter, tmp_path):
    data, out = project.write("data.csv", "text,kind\na,bill\nb,fault\n"), tmp_path / "out.csv"
    model = ScriptedModel({"sort": "bill"})
    async with Runtime(models=model) as rt:
        assert (await rt.tune(sorter, data))["rows"] == 2
        # Tuning caches replies. That must not reach the runtime's own runs.
        asked = len(model.requests)
        for _ in range(2):
            await rt.run(sorter, {"text": "a"})
        assert len(model.requests) == asked + 2
        rows = project.write("rows.csv", "text\nit is broken\n")
        assert [run async for run in rt.batch(sorter, rows, out=out)]
        out.write_text(out.read_text().replace(",bill,", ",fault,"))
        assert "it is broken" not in await rt.compile(sorter)
        learned = await rt.learn(sorter, out, people_only=True)
        assert [each.to_json()["added"] for each in learned.changes] == [1]
        assert learned.tuning["rows"] == 2
        assert "it is broken" in await rt.compile(sorter)


async def test_errors_name_keywords_and_not_flags(project, rt, sorter):
    with pytest.raises(LatticeError, match='`mapping` "input='):
        await rt.eval(sorter, project.write("data.csv", "Body,kind\na,bill\n"))
    with pytest.raises(LatticeError, match="`done` JSON, `retry` and `fail`"):
        await rt.resolve("run_0")


async def test_what_cannot_be_tuned_or_copied_is_refused(rt, sorter):
    with pytest.raises(LatticeError, match="`max_error` must be above 0"):
        await rt.tune(sorter, "data.csv", max_error=5)
    with pytest.raises(LatticeError, match="built in Python"):
        await rt.learn(Workflow("built"))
    with pytest.raises(LatticeError, match="names no database"):
        await rt.copy_journal()


class Bill(BaseModel):
    due: date
    total: Decimal


async def test_a_built_workflow_gives_its_output_as_its_type(rt):
    flow = Workflow("bills", output=list[Bill])
    flow.pack("bills", flow.input.bills)
    run = await rt.run(flow, {"bills": [{"due": "2026-03-01", "total": 19.99}]})
    assert flow.output_of(run) == [Bill(due=date(2026, 3, 1), total=Decimal("19.99"))]
    assert run.output == [{"due": "2026-03-01", "total": 19.99}]
    with pytest.raises(LatticeError, match=r"\[0\]\.total: Field required"):
        flow.output_of(await rt.run(flow, {"bills": [{"due": "2026-03-01"}]}))
    asking = Workflow("asking", output=Bill)
    asking.human("ok", ask="Go on?")
    with pytest.raises(LatticeError, match="its status is waiting"):
        asking.output_of(await rt.run(asking))
    with pytest.raises(LatticeError, match="`output` must be a type"):
        Workflow("wrong", output={"type": "object"})
