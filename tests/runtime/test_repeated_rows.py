"""Which rows, mails and items are the same, and how a batch that was asked for again goes on."""

import json
from itertools import count

import pytest

from lattice import Runtime, tool
from lattice.testing import ScriptedModel

TEXT = "input: {required: [text], properties: {text: {type: string}}}\n"
PAGE = "nodes: {page: {op: TOOL_CALL, tool: send, args: {what: ops}}}\noutput: 1"
ECHO = "nodes: {send: {op: TOOL_CALL, tool: send, args: {what: $in.text}}}\noutput: 1"
CHARGE = """
nodes:
  look: {op: TOOL_CALL, tool: balance, args: {customer: $in.text}, out: $vars.due}
  send: {op: TOOL_CALL, tool: send, args: {what: $in.text, also: $vars.due}, after: look}
output: 1
"""
EACH_READ = """
nodes:
  read:
    op: LLM_EXTRACT
    input: $in.text
    schema: {required: [to], properties: {to: {type: array, maxItems: 5, items: {type: string}}}}
    out: $vars.read
  each:
    op: MAP
    over: $vars.read.to
    concurrency: 1
    after: read
    body:
      nodes:
        memo: {op: LLM_WRITE, input: $tmp.item, instruction: Thank, max_words: 5, out: $tmp.memo}
        send: {op: TOOL_CALL, tool: send, args: {what: $tmp.item, also: %s}, after: memo}
      output: 1
output: 1
"""


class Desk:
    def __init__(self, project):
        self.project, self.sent, self.lists = project, [], []
        self._numbers = numbers = count()

        def send(what: object, also: object = None) -> None:
            self.sent.append(what)

        @tool(effect="read")
        def balance(customer: str) -> int:
            return next(numbers)

        script = {"read": lambda _: json.dumps({"to": self.lists.pop(0)})}
        script["memo"] = lambda _: f"Thanks {next(numbers)}"
        self.runtime = Runtime(tools=[send, balance], models=ScriptedModel(script))

    async def run(self, flow, content, suffix="csv"):
        path = self.project.write(f"{next(self._numbers)}.{suffix}", content)
        return [run async for run in self.runtime.batch(flow, path)]

    async def statuses(self, *args):
        return [run.error_code or run.status for run in await self.run(*args)]


@pytest.fixture
async def desk(project):
    desk = Desk(project)
    async with desk.runtime:
        yield desk


@pytest.mark.parametrize("nodes", [PAGE, CHARGE])
async def test_a_row_is_new_if_a_cell_that_is_not_read_differs(project, desk, nodes):
    flow = project.workflow(TEXT + nodes)
    await desk.run(flow, "id,text\n1,down")
    assert await desk.statuses(flow, "id,text\n2,down") == ["completed"]
    assert await desk.statuses(flow, "id,text\n3,down\n1,down") == ["completed", "repeat"]
    assert await desk.statuses(flow, "id,text,added\n1,down,x") == ["repeat"]


async def test_an_untyped_amount_is_the_same_once_a_spreadsheet_has_saved_it(project, desk):
    flow = project.workflow(ECHO)
    await desk.run(flow, "text\n10.50")
    assert await desk.statuses(flow, "text\n10.5\n10.05") == ["repeat", "completed"]


async def test_a_mail_is_the_same_once_it_is_marked_as_read(project, desk):
    flow = project.workflow(PAGE)
    mail = "From: ann@example.com\nMessage-ID: <1@example.com>\nSubject: Down\n\nHelp\n"
    mails = (mail, f"Status: RO\n{mail}", mail.replace("<1@", "<2@"), mail.replace("Help", "Fine"))
    seen = [status for each in mails for status in await desk.statuses(flow, each, "eml")]
    assert seen == ["completed", "repeat", "completed", "completed"]


@pytest.mark.parametrize("also", ["1", "$tmp.memo"])
async def test_a_list_that_is_read_otherwise_pays_no_item_twice(project, desk, also):
    flow = project.workflow(TEXT + EACH_READ % also)
    desk.lists = [["A1", "B2"], ["B2", "A1"], ["a 1", "B2"], ["C3", "A1", "B2"]]
    runs = [(await desk.run(flow, f"text,n\nA1 B2 C3,{n}"))[0] for n in range(4)]
    assert [run.status for run in runs] == ["completed", "repeat", "repeat", "failed"]
    assert (await desk.runtime.resume(runs[3], failed=True)).error_code == "unclear_repeat"
    fork = await desk.runtime.fork(runs[3], at="each[0]/send", allow_effects=True)
    assert (fork.status, desk.sent) == ("completed", ["A1", "B2", "C3"])


async def test_an_interrupted_batch_that_was_asked_for_again_is_continued(project, desk):
    flow = project.workflow(ECHO)
    rows = project.write("rows.csv", "\n".join(["text", *map(str, range(20))]))
    _ = [run async for run in desk.runtime.batch(flow, rows)]
    interrupted = desk.runtime.batch(flow, rows, again=True, concurrency=1)
    await anext(interrupted)
    await interrupted.aclose()
    assert 20 < len(desk.sent) < 40
    for total in (40, 60):
        _ = [run async for run in desk.runtime.batch(flow, rows, again=True)]
        assert len(desk.sent) == total


async def test_a_half_done_row_outlives_its_batch_and_can_be_finished(project, desk):
    flow = project.workflow(
        TEXT
        + """nodes:
  pay: {op: TOOL_CALL, tool: send, args: {what: $in.text}, out: $vars.receipt}
  read:
    op: LLM_EXTRACT
    input: $in.text
    schema: {required: [to], properties: {to: {type: array, minItems: 1, items: {type: string}}}}
    after: pay
  mail: {op: TOOL_CALL, tool: send, args: {what: mail, also: $vars.receipt}, after: read}
output: 1"""
    )
    desk.lists = [[]] * 20
    (failed,) = await desk.run(flow, "text\nA")
    assert await desk.runtime.prune(older_than_days=0) == 0
    desk.lists = [["A"]]
    assert (await desk.runtime.resume(failed, failed=True)).status == "completed"
    assert (await desk.runtime.prune(older_than_days=0), desk.sent) == (1, ["A", "mail"])
