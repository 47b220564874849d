"""Plans as data, and what the verifier says of them."""

import json

import pytest

from lattice import Executor, LatticeError, Plan, Runtime, Verifier, Workflow
from lattice.testing import ScriptedModel
from tests.planning.support import Echo

REFUND = {"id": "pay", "tool": "refund", "args": {"order_id": "A-1", "amount": 250}}
LARGE = {"name": "large", "tool": "refund", "require": "$args.amount <= 100 or approved()"}
HOSTILE = [
    "{{ $ctx.run_id }}",
    "$vars.first",
    "see $in.secret and len($args)",
    '{"$literal": 1} }} {{ "',
    "ends with {",
    "a: b # c\n- d\n\ttab\u2028\u202e\x1b[2J \\u0041 '\"",
    "007",
    "1e3",
    "null",
    "word " * 3000 + ".",
]


def agent_step(name, *depends_on, **more):
    return {"id": name, "agent": "echo", "task": name, "depends_on": depends_on} | more


async def errors_of(steps, **setup):
    report = await Verifier(**setup).verify_plan(Plan(steps=steps))
    assert report.is_safe == (not report.errors)
    return report.errors


def test_a_plan_is_saved_over_a_plan_but_not_over_a_workflow(project):
    plan = Plan(steps=[Plan.Step(**REFUND)])
    for _ in range(2):
        plan.save("plan.json")
    with pytest.raises(LatticeError, match="not a saved plan"):
        plan.save(project.write("flow.json", '{"lattice": 1, "name": "flow", "nodes": {}}'))


def test_a_plan_is_saved_and_loaded(tmp_path):
    steps = [Plan.Step(**REFUND, approve=True), agent_step("tell", "pay", timeout="5s")]
    plan = Plan(task="Rembourser 250 €", steps=steps, budget={"usd": 0}, policies=[LARGE])
    plan.save(tmp_path / "plan.json")
    assert Plan.load(tmp_path / "plan.json") == plan
    saved = (tmp_path / "plan.json").read_text(encoding="utf-8")
    (tmp_path / "windows.json").write_bytes(saved.replace("\n", "\r\n").encode("utf-16"))
    assert Plan.load(tmp_path / "windows.json") == plan


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"plan": 2, "steps": []}', "version 2"),
        ('{"lattice": 1}', "not a plan"),
        ("[1]", "not a plan"),
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"plan": 1, "steps": [], "steps": []}', "given twice"),
        ('{"plan": 1}', "steps: Field required"),
        ('{"plan": 1, "steps": [{"id": "a", "task": "x", "depends": []}]}', "`depends_on`"),
        ('{"plan": 1, "steps": [{"id": "a b", "task": "x"}]}', "begin with a letter"),
        ('{"plan": 1, "steps": [{"id": "a"}]}', "needs a `task`"),
        ('{"plan": 1, "steps": [{"id": "a", "tool": "t", "agent": "b"}]}', "only one of"),
        ('{"plan": 1, "steps": [{"id": "a", "tool": "t", "args": {"x": NaN}}]}', "not a JSON"),
        (
            '{"plan": 1, "steps": [{"id": "a", "tool": "t", "inputs": {"x": "$vars.b"}}]}',
            "no result",
        ),
        ('{"plan": 1, "steps": [], "budget": {"usd": -1}}', "greater than or equal to 0"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_gets_a_clear_error(project, content, said):
    with pytest.raises(LatticeError, match=r"plan\.json") as raised:
        Plan.load(project.write("plan.json", content))
    assert said in str(raised.value)


async def test_a_cycle_is_unsafe_and_its_steps_are_named():
    steps = [agent_step("a", "c"), agent_step("b", "a"), agent_step("c", "b"), agent_step("d")]
    (error,) = await errors_of(steps)
    assert error.code == "cycle"
    assert [f"`{name}`" in error.message for name in "abcd"] == [True, True, True, False]
    assert [each.code for each in await errors_of([agent_step("a", "a")])] == ["cycle"]


async def test_an_unknown_dependency_is_unsafe_and_named():
    steps = [agent_step("draft"), agent_step("send", "drafts"), agent_step("x", inputs={"y": "z"})]
    first, second = await errors_of(steps)
    assert (first.node, first.code, first.fix) == ("send", "unknown_step", "did you mean `draft`?")
    assert "`drafts`" in first.message and "`z`" in second.message


async def test_no_steps_or_two_of_one_name_are_unsafe():
    assert [each.code for each in await errors_of([])] == ["empty_plan"]
    assert [each.code for each in await errors_of([agent_step("a")] * 2)] == ["duplicate_step"]


@pytest.mark.parametrize(
    ("cost", "usd", "codes"),
    [(0.01, 0, ["budget"]), (0, 0, []), (0.01, 0.059, ["budget"]), (0.01, 0.06, [])],
)
async def test_the_worst_case_must_fit_the_budget(cost, usd, codes):
    steps = [agent_step("a"), agent_step("b")]  # Three attempts each.
    errors = await errors_of(steps, agents=[Echo(cost=cost)], budget={"usd": usd})
    assert [each.code for each in errors] == codes


async def test_the_lower_of_two_budgets_holds():
    plan = Plan(steps=[agent_step("a")], budget={"usd": 0})
    verifier = Verifier(agents=[Echo(cost=0.01)], budget={"usd": 5})
    assert not (await verifier.verify_plan(plan)).is_safe


async def test_an_agent_that_is_not_set_up_is_never_taken_to_be_free_or_able():
    report = await Verifier().verify_plan(Plan(steps=[agent_step("a")]))
    assert report.is_safe and report.worst_case is None
    assert report.findings[0].code == "unseen_agent"
    assert (await errors_of([agent_step("a")], budget={"usd": 1}))[0].code == "unknown_price"
    assert (await errors_of([agent_step("a", needs="sql")]))[0].code == "capability"
    (error,) = await errors_of([agent_step("a")], agents=[Echo("echoes")])
    assert (error.code, error.node) == ("unknown_agent", "a")


async def test_capabilities():
    agents = [Echo(capabilities=["sql"])]
    assert not await errors_of([agent_step("a", needs=["sql"])], agents=agents)
    (error,) = await errors_of([agent_step("a", needs=["sql", "web"])], agents=agents)
    assert (error.code, error.node) == ("capability", "a") and "`web`" in error.message


async def test_a_policy_is_proved(shop):
    setup = {"tools": shop.tools, "policies": [LARGE]}
    (error,) = await errors_of([REFUND], **setup)
    assert (error.code, error.node, error.verdict) == ("policy", "pay", "refuted")
    assert not await errors_of([REFUND | {"approve": True}], **setup)


async def test_the_configurations_policies_bind_a_plan(project, shop):
    project.write("lattice.toml", '[[policies]]\nname="p"\ntool="refund"\nrequire="$args.amount<9"')
    assert [each.code for each in await errors_of([REFUND], tools=shop.tools)] == ["policy"]


async def test_a_policy_may_be_a_function():
    def short(plan):
        return len(plan.steps) < 2 or "it has too many steps"

    assert not await errors_of([agent_step("a")], policies=[short])
    (error,) = await errors_of([agent_step("a"), agent_step("b")], policies=[short])
    assert error.message == "policy `short` refuses this plan: it has too many steps"
    assert await errors_of([agent_step("a")], policies=[lambda plan: None])


async def test_a_misspelt_field_of_a_result_is_found(shop):
    steps = [
        {"id": "order", "tool": "find_order", "args": {"order_id": "A-1"}},
        REFUND | {"args": {"order_id": "A-1"}, "inputs": {"amount": "order.payd"}},
    ]
    (error,) = await errors_of(steps, tools=shop.tools)
    assert (error.node, error.fix) == ("pay", "did you mean `paid`?")


@pytest.mark.parametrize("text", HOSTILE, ids=lambda text: ascii(text[:12]))
async def test_text_stays_text_in_a_plan_and_in_its_printed_workflow(project, shop, text):
    echo, model = Echo(), ScriptedModel({"in": "written", "alone": "written"})
    steps = [
        {"id": "first", "agent": "echo", "task": text},
        {"id": "second-step", "agent": "echo", "task": text, "depends_on": "first"},
        {"id": "in", "task": text[:999], "depends_on": "first"},
        {"id": "alone", "task": text},
        {"id": "second_step", "tool": "send_email", "args": {"email": "x", "body": text}},
    ]
    plan = Plan(task=text, steps=steps, notes=[text])
    (project.folder / "flow.yaml").write_text(plan.to_yaml(), encoding="utf-8")
    setup = {"agents": [echo], "tools": shop.tools, "models": model, "journal": ":memory:"}
    async with Runtime(**setup) as runtime:
        ran = await Executor(runtime).execute(plan)
        printed = await runtime.run(Workflow.load("flow.yaml"))
    assert ran.status == "completed" and ran.output == printed.output
    assert echo.tasks == [text, f"{text}\n\nfirst: {text.upper()}"] * 2
    assert shop.calls == [("send_email", "x", text)] * 2
    for request in model.requests:
        assert text[:999] in "".join(each.content for each in request.messages)


async def test_a_long_chain_is_proved():
    steps = [agent_step("s0"), *(agent_step(f"s{n + 1}", f"s{n}") for n in range(150))]
    assert not await errors_of(steps[::-1], agents=[Echo()])
    with pytest.raises(LatticeError, match="at most 2000"):
        Plan.from_json(json.loads(json.dumps({"plan": 1, "steps": [agent_step("a")] * 2001})))


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ({"agent": []}, "did you mean `agents`"),
        ({"budget": 5}, "names its unit"),
        ({"budget": {"usd": float("nan")}}, "usd"),
        ({"policies": ["$args.amount > 0"]}, "not a policy"),
    ],
)
def test_a_wrong_set_up_is_refused(setup, said):
    with pytest.raises(LatticeError, match=said):
        Verifier(**setup)
