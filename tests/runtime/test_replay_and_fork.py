import pytest

from lattice import LatticeError, Runtime, tool
from lattice.testing import ScriptedModel

DESK = """
nodes:
  amount: {op: PACK, value: 40, out: $vars.amount}
  kind: {op: LLM_CLASSIFY, input: $in.text, labels: [refund, other], after: [amount],
         out: $vars.kind}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: $vars.amount}, out: $vars.receipt}
edges: [{from: kind, to: pay, when: '$vars.kind == "refund"'}]
output: $vars.receipt ?? null
"""
APPROVED = """
nodes:
  approve: {op: HUMAN, ask: "Pay?", out: $vars.ok}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: 1}, out: $vars.receipt}
edges: [{from: approve, to: pay, when: $vars.ok.approved}]
output: $vars.receipt ?? null
"""
TICKET = {"text": "I want my money back"}


@pytest.fixture(params=["once", "idempotent"])
async def runtime(request, bank):
    pay = tool(bank.pay.function, effect=request.param)
    async with Runtime(tools=[pay], models=ScriptedModel({"kind": "refund"})) as runtime:
        yield runtime


@pytest.fixture
async def paid(project, runtime):
    return await runtime.run(project.workflow(DESK), TICKET)


async def test_replay_needs_no_model_and_no_tool(paid, bank):
    async with Runtime(models=ScriptedModel({})) as bare:
        assert (await bare.replay(paid)).output == "receipt 1"
    assert bank.paid == [40]


@pytest.mark.parametrize(
    ("old", "new", "step"),
    [
        ("value: 40", "value: 41", "`amount`: outcome.value was 40, and is now 41"),
        ("[refund, other]", "[refund, spam]", "`kind`: request.messages"),
        ("{amount: $vars.amount}", "{amount: 1}", "`pay`: request.args.amount was 40"),
        ('== "refund"', '== "other"', "`pay`: outcome.ending"),
        ("?? null", '+ "!" ?? null', "`output`"),
    ],
)
async def test_replay_names_the_first_step_that_diverges(project, runtime, paid, old, new, step):
    with pytest.raises(LatticeError) as raised:
        await runtime.replay(paid, project.workflow(DESK.replace(old, new)))
    assert f"diverges at {step}" in str(raised.value)


async def test_a_fork_pays_nothing_again(runtime, paid, bank):
    fork = await runtime.fork(paid, "kind")
    assert (fork.output, fork.model_calls) == ("receipt 1", 1)
    again = await runtime.fork(fork, "pay")
    assert (again.output, again.model_calls, bank.paid) == ("receipt 1", 0, [40])
    await runtime.replay(again)


async def test_a_fork_makes_a_new_call_only_when_allowed(runtime, paid, bank):
    refused = await runtime.fork(paid, "pay", set={"amount": 40, "kind": "other"})
    assert (refused.status, refused.output) == ("completed", None)
    allowed = await runtime.fork(paid, "pay", allow_effects=True)
    assert (allowed.output, bank.paid) == ("receipt 2", [40, 40])


async def test_a_fork_of_an_edited_workflow_stops_at_a_changed_call(project, runtime, paid, bank):
    edited = project.workflow(DESK.replace("value: 40", "value: 41"))
    fork = await runtime.fork(paid, "amount", workflow=edited)
    assert (fork.error_code, bank.paid) == ("effects_not_allowed", [40])
    assert "--allow-effects" in fork.next_step


@pytest.mark.parametrize(
    ("at", "replaced", "message"),
    [("pya", {}, "did you mean `pay`"), ("pay", {"kind": "refnud"}, "not valid")],
)
async def test_a_bad_fork_says_why(runtime, paid, at, replaced, message):
    with pytest.raises(LatticeError, match=message):
        await runtime.fork(paid, at, set=replaced)


async def test_a_fork_asks_for_approvals_anew(project, runtime, bank):
    await runtime.run(project.workflow(APPROVED))
    run = await runtime.answer((await runtime.inbox())[0], {"approved": True})
    assert (await runtime.fork(run, "pay", allow_effects=True)).status == "waiting"
    with pytest.raises(LatticeError, match="approval"):
        await runtime.fork(run, "pay", set={"approve": {"approved": True}})
    assert bank.paid == [1]


@pytest.mark.parametrize(
    ("op", "at", "again"),
    [("MAP", "all[1]/look", [1]), ("MAP", "all/look", [0, 1, 2]), ("LOOP", "all[1]/look", [1, 2])],
)
async def test_a_fork_can_start_inside_a_body(project, op, at, again):
    looked = []

    @tool(effect="read")
    async def look(n: int) -> int:
        looked.append(n)
        return n

    fields = {
        "MAP": "over: [7, 8, 9], max_items: 3",
        "LOOP": "start: 0, until: $out == 2, max_rounds: 3",
    }
    text = f"""
    nodes:
      all: {{op: {op}, as: x, {fields[op]}, body: {{output: $tmp.n, nodes: {{
        look: {{op: TOOL_CALL, tool: look, args: {{n: $ctx.index}}, out: $tmp.n}}}}}}}}
    output: done
    """
    async with Runtime(tools=[look]) as runtime:
        run = await runtime.run(project.workflow(text))
        assert (await runtime.fork(run, at)).output == "done"
        with pytest.raises(LatticeError, match=r"no `all\[9\]`"):
            await runtime.fork(run, "all[9]/look")
    assert looked[3:] == again
