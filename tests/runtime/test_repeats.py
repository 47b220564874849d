"""Which calls are the same call. Making one twice is a fault, and so is holding a new one back."""

import csv
import json
from decimal import Decimal
from itertools import count

import pytest

from lattice import LatticeError, NothingDone, Runtime, ToolContext, tool
from lattice.agents import ToolAgent
from lattice.api.runtime import service_of
from lattice.service import ChosenId, RunRequest
from lattice.testing import ScriptedModel

INPUT = """
input:
  type: object
  required: [id]
  properties: {id: {type: string}, note: {type: string}, month: {type: string}}
"""
WRITE = "write: {op: LLM_WRITE, input: $in.id, instruction: %s, max_words: 9, out: $vars.text}"
READ = """read:
    op: LLM_EXTRACT
    input: $in.%s
    schema: {type: object, required: [total], properties: {total: {type: number}}}
    out: $vars.bill"""
KIND = "kind: {op: LLM_CLASSIFY, input: $in.note, labels: [billing, other], out: $vars.kind}"


class Shop:
    """Runs rows through a workflow, with a model that never answers the same twice."""

    def __init__(self, project):
        self.project, self.calls, self.closed = project, [], set()
        numbers = count(100)

        def send(what: object, also: object = None) -> str:
            if str(what) in self.closed:
                raise NothingDone("closed")
            self.calls.append(what)
            return f"receipt {len(self.calls)}"

        @tool(effect="read")
        def look(id: str = "") -> list[str]:
            return [f"bill {next(numbers)}"]

        script = {"write": lambda _: f"Dear {next(numbers)}", "kind": "billing"}
        script["read"] = lambda _: json.dumps({"total": next(numbers)})
        self.runtime = Runtime(tools=[send, look], models=ScriptedModel(script))

    def flow(self, *nodes, name="flow", more="output: done"):
        lines = "".join(f"\n  {each}" for each in nodes)
        return self.project.workflow(f"{INPUT}nodes:{lines}\n{more}", name)

    async def run(self, flow, *rows, **options):
        """Run the rows in a file that was never seen before."""
        header = f"id,note,month{' ' * len(list(self.project.folder.iterdir()))}"
        path = self.project.write(f"{len(header)}.csv", "\n".join([header, *rows]))
        return [run async for run in self.runtime.batch(flow, path, **options)]

    async def statuses(self, flow, *rows):
        return [run.status for run in await self.run(flow, *rows)]


def send(args, name="send", more=""):
    call = "op: TOOL_CALL, tool: send, retry: {attempts: 1}"
    return f"{name}: {{{call}, args: {args}, out: $vars.{name}{more}}}"


@pytest.fixture
async def shop(project):
    shop = Shop(project)
    async with shop.runtime:
        yield shop


async def test_equal_rows_each_count(shop):
    flow = shop.flow(send("{what: $in.id}"))
    assert await shop.statuses(flow, *["A,,"] * 40) == ["completed"] * 40
    assert await shop.statuses(flow, *["A,,"] * 41) == ["repeat"] * 40 + ["completed"]
    assert len(shop.calls) == 41


async def test_equal_items_of_one_row_each_count(shop):
    body = "{nodes: {send: {op: TOOL_CALL, tool: send, args: {what: $in.id}}}, output: 1}"
    each = "each: {op: MAP, over: %s, as: n, max_items: 9, body: %s}"
    await shop.run(shop.flow(each % ([1, 1], body)), "A,,")
    (run,) = await shop.run(shop.flow(each % ([1, 1, 1], body)), "A,,")
    assert (run.status, run.repeat_of is not None, len(shop.calls)) == ("completed", True, 3)


@pytest.mark.parametrize(
    "nodes",
    [
        [send("{what: page}")],
        [KIND, send("{what: $vars.kind}", more=", after: kind")],
        [send('{what: "Run {{ $ctx.run_id }} needs you"}')],
    ],
)
async def test_arguments_that_say_nothing_of_the_row_are_known_with_it(shop, nodes):
    flow = shop.flow(*nodes)
    await shop.run(flow, "A,help,")
    assert await shop.statuses(flow, "A,help,", "B,help,") == ["repeat", "completed"]


@pytest.mark.parametrize(
    ("before", "varying"),
    [
        ([], "$ctx.run_id"),
        ([], '"{{ $in.id }} at {{ $ctx.started_at }} in {{ $ctx.run_id }}"'),
        ([WRITE % "Thank"], "$vars.text"),
        ([READ % "id"], "$vars.bill.total"),
        (["look: {op: TOOL_CALL, tool: look, args: {}, out: $vars.now}"], "$vars.now"),
    ],
)
async def test_an_argument_that_varies_makes_no_new_call(shop, before, varying):
    after = "".join(f", after: {each.partition(':')[0]}" for each in before)
    nodes = [*before, send(f"{{what: $in.id, also: {varying}}}", more=after)]
    await shop.run(shop.flow(*nodes), "A,tpyo,")
    renamed = shop.flow(*nodes, name="renamed")
    assert await shop.statuses(renamed, "A,typo,", "B,typo,") == ["repeat", "completed"]


async def test_a_letter_is_known_by_what_it_was_written_for(shop):
    letter = send("{what: $in.id, also: $vars.text}", more=", after: write")
    await shop.run(shop.flow(WRITE % "Welcome", letter), "A,,")
    assert await shop.statuses(shop.flow(WRITE % "Greet", letter), "A,,") == ["repeat"]
    reminder = shop.flow(WRITE % "Remind", letter, name="reminder")
    assert await shop.statuses(reminder, "A,,") == ["completed"]


async def test_new_items_that_a_tool_lists_are_new_calls(shop):
    body = "{nodes: {send: {op: TOOL_CALL, tool: send, args: {what: $tmp.bill}}}, output: 1}"
    flow = shop.flow(
        "look: {op: TOOL_CALL, tool: look, args: {id: $in.id}, out: $vars.due}",
        f"each: {{op: MAP, over: $vars.due, as: bill, max_items: 9, after: look, body: {body}}}",
    )
    assert await shop.statuses(flow, "A,,") + await shop.statuses(flow, "A,,") == ["completed"] * 2


async def test_a_document_is_known_wherever_it_lies_and_however_it_is_read(shop, project):
    nodes = f"  {READ % 'text'}\n  " + send(
        "{what: $vars.bill.total, also: $in.name}", more=", after: read"
    )
    flow = project.workflow(f"nodes:\n{nodes}\noutput: done")

    async def statuses():
        return [run.status async for run in shop.runtime.batch(flow, project.folder / "in")]

    first = project.write("in/scan.txt", "Bill 1")
    assert await statuses() == ["completed"]
    project.write("in/done/scan.txt", first.read_text())
    project.write("in/done/scan (1).txt", first.read_text())
    first.write_text("Bill 2")
    assert await statuses() == ["repeat", "repeat", "completed"]


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize("also", ["1", "$vars.send"])
async def test_a_rows_second_call_is_made_if_only_its_first_was(shop, is_pruned, also):
    second = send(f'{{what: "mail {{{{ $in.id }}}}", also: {also}}}', "mail", ", after: send")
    flow, shop.closed = shop.flow(send("{what: $in.id}"), second), {"mail A"}
    (failed,) = await shop.run(flow, "A,,")
    shop.closed = set()
    if is_pruned:
        await shop.runtime.prune(older_than_days=0)
    (run,) = await shop.run(flow, "A,,")
    assert (run.status, run.repeat_of, shop.calls) == ("completed", failed.run_id, ["A", "mail A"])
    await shop.runtime.replay(run)
    assert await shop.runtime.prune(older_than_days=0) == 2


async def test_a_pruned_journal_holds_nothing_of_the_row(shop, project):
    flow = shop.flow(send("{what: $in.id}"), more="key: $in.id\noutput: done")
    await shop.run(flow, "Ann Private,,")
    await shop.runtime.prune(older_than_days=0)
    stored = b"".join(
        each.read_bytes() for each in project.folder.glob(".lattice/*.db*") if each.is_file()
    )
    assert b"Private" not in stored
    assert await shop.statuses(flow, "Ann Private,,") == ["repeat"]
    (other,) = await shop.run(flow, "Ann Private,changed,")
    assert (other.error_code, shop.calls) == ("key_conflict", ["Ann Private"])


@pytest.mark.parametrize("is_pruned", [False, True])
async def test_nobody_is_asked_to_approve_a_repeat(shop, is_pruned):
    edges = "edges: [{from: ask, to: send, when: $vars.ok.approved}]\noutput: $vars.send ?? null"
    flow = shop.flow(
        "ask: {op: HUMAN, ask: Pay, out: $vars.ok}", send("{what: $in.id}"), more=edges
    )
    await shop.run(flow, "A,,")
    await shop.runtime.answer((await shop.runtime.inbox())[0], {"approved": True})
    if is_pruned:
        await shop.runtime.prune(older_than_days=0)
    held, equal = await shop.run(flow, "A,,", "A,,")
    assert (held.status, equal.status) == ("repeat", "waiting")
    assert held.output == (None if is_pruned else "receipt 1")
    await shop.runtime.replay(held)
    assert (await shop.runtime.again(held)).status == "waiting"
    assert shop.calls == ["A"]


async def test_keys_tell_equal_calls_apart_and_refuse_other_arguments(shop):
    flow = shop.flow(send("{what: $in.id}", more=", key: $in.month ?? $in.id"))
    await shop.run(flow, "A,,May")
    runs = await shop.run(flow, "A,,May", "A,,June", "B,,May")
    assert [run.error_code or run.status for run in runs] == ["repeat", "completed", "key_conflict"]


async def test_a_workflows_key_is_free_for_a_correction_until_a_call_is_made(shop):
    flow = shop.flow(send("{what: $in.note}"), more="key: $in.id\noutput: done")
    shop.closed = {"wrong"}
    assert await shop.statuses(flow, "A,wrong,") == ["failed"]
    assert await shop.statuses(flow, "A,right,", "A,right,") == ["completed", "repeat"]
    (run,) = await shop.run(flow, "A,other,")
    assert (run.error_code, shop.calls) == ("key_conflict", ["right"])


async def test_a_mended_workflow_makes_no_other_call_under_a_used_key(shop):
    more, mail = "key: $in.id\noutput: done", send("{what: mail}", "mail", ", after: send")
    shop.closed = {"mail"}
    await shop.run(shop.flow(send("{what: $in.id, also: 50}"), mail, more=more), "A,,")
    (run,) = await shop.run(shop.flow(send("{what: $in.id, also: 5}"), mail, more=more), "A,,")
    assert (run.error_code, shop.calls) == ("key_conflict", ["A"])


async def test_a_repeat_is_shown_in_a_dry_run_and_the_results_until_it_is_made(shop, project):
    flow = shop.flow(send("{what: $in.id}"))
    first = await shop.runtime.run(flow, {"id": "A"})
    dry = await shop.run(flow, "A,,", "A,,", dry_run=True)
    assert [run.would_call[0].get("repeat_of") for run in dry] == [first.run_id, None]
    (held,) = await shop.run(flow, "A,,", out=project.folder / "out.csv")
    (row,) = csv.DictReader(project.read_lines("out.csv"))
    assert (row["status"], first.run_id in row["error"]) == ("repeat", True)
    made = await shop.runtime.again(held)
    await shop.runtime.export(held.batch_id, project.folder / "after.csv")
    (row,) = csv.DictReader(project.read_lines("after.csv"))
    assert (row["status"], row["run_id"], shop.calls) == ("completed", made.run_id, ["A", "A"])


async def test_an_idempotent_call_that_may_have_acted_is_sent_with_its_first_key(project):
    keys = []

    @tool(effect="idempotent")
    def send(what: str, context: ToolContext) -> None:
        keys.append(context.idempotency_key)
        if len(keys) == 1:
            raise ConnectionError

    nodes = "{op: TOOL_CALL, tool: send, args: {what: $in.id}, retry: {attempts: 1}}"
    flow = project.workflow(f"{INPUT}nodes: {{send: {nodes}}}\noutput: done")
    async with Runtime(tools=[send]) as runtime:
        for note in "abc":
            _ = [
                run
                async for run in runtime.batch(flow, project.write("r.csv", f"id,note\nA,{note}"))
            ]
        assert [run.status for run in await runtime.resume_all(failed=True)] == ["repeat"]
    assert keys == [keys[0]] * 2


@pytest.mark.parametrize(
    "again", ['{"amount": 10.50, "id": "A"}', '{"id": "A", "amount": 10.5, "via": "card"}']
)
async def test_an_agent_makes_a_change_once_however_it_spells_it(again):
    paid = []

    def pay(id: str, amount: Decimal, via: str = "card") -> str:
        paid.append(amount)
        return "paid"

    script = {"pick": "pay", "pick_next": ["pay", None], "answer": "done"}
    model = ScriptedModel(script | {"fill_pay": ['{"id": "A", "amount": 10.5}', again]})
    async with Runtime(models=model) as runtime:
        await ToolAgent("clerk", tools=[pay]).execute("Pay A 10.50", runtime=runtime)
    assert paid == [Decimal("10.5")]


async def test_a_chosen_id_whose_run_acted_is_refused_after_prune(shop):
    service = service_of(shop.runtime)
    runnable = service.workflows.check(shop.flow(send("{what: $in.id}"))).runnable()
    request = RunRequest(runnable, {"id": "A"}, chosen_id=ChosenId("run_chosen"))
    await service.runs.run(request)
    await shop.runtime.prune(older_than_days=0)
    with pytest.raises(LatticeError, match="has been pruned"):
        await service.runs.run(request)


async def test_a_fork_takes_over_a_call_in_doubt_and_a_question(project, bank):
    nodes = "{op: TOOL_CALL, tool: pay, args: {amount: %d}, after: start}"
    flow = "nodes: {start: {op: PACK, value: 1}, ask: {op: HUMAN, ask: Why}, pay: %s}\noutput: 1"
    bank.faults = ["hang up"]
    async with Runtime(tools=[bank.pay]) as runtime:
        run = await runtime.run(project.workflow(flow % nodes % 50))
        mended = project.workflow(flow % nodes % 5)
        fork = await runtime.fork(run, "start", workflow=mended, allow_effects=True)
        assert ((await runtime.get(run)).status, fork.status) == ("cancelled", "in_doubt")
        assert [each.run_id for each in await runtime.inbox()] == [fork.run_id]
        await runtime.resolve(fork, done="found")
    assert bank.paid == [50]
