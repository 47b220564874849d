import pytest

from lattice import Executor, Plan, Planner
from tests.planning.support import Echo, outline, planning_model

TASK = "Look up A-1 and refund 40 on it"
LARGE = [{"name": "large", "tool": "refund", "require": "$args.amount <= 100 or approved()"}]


async def succeed(runtime, task, **rules):
    plan = await Planner(runtime, **rules).plan(task)
    assert (await Executor(runtime).execute(plan)).status == "completed"


async def test_a_plan_that_succeeded_is_reused_with_the_new_values(runtime, shop, model):
    await succeed(runtime, TASK)
    model.requests.clear()
    plan = await Planner(runtime).plan("Please look up A-22, and refund 7.50 on it.")
    assert (plan.origin.strategy, model.requests) == ("skill", [])
    assert [step.task for step in plan.steps] == ["Look up A-22", "refund 7.50 on it"]
    await Executor(runtime).execute(plan)
    assert shop.calls[2:] == [("find_order", "A-22"), ("refund", "A-22", 7.5)]
    assert (await Planner(runtime).plan(TASK, reuse=False)).origin.strategy == "plan_and_solve"


async def test_skills_outlive_the_process(shop):
    setup = {"tools": shop.tools, "models": planning_model()}
    await Executor(**setup).execute(await Planner(**setup).plan(TASK))
    assert (await Planner(**setup).plan(TASK)).origin.strategy == "skill"


@pytest.mark.parametrize(
    "alike",
    [
        "Look up A-2 and do not refund 40 on it",
        "Look up A-2 and refund 40% on it",
        "Look up A-2 and refund €40 on it",
        "Look up A-2 and refund 40 on it twice",
        "Look up A-2 and refund 40 on A-3",
        "Look up INV-2 and refund 40 on it",
        "Look up A-2 and refund 1.234 on it",
        "Look up A-2 and charge 40 on it",
    ],
)
async def test_a_task_that_only_looks_alike_is_planned_afresh(runtime, alike):
    await succeed(runtime, TASK)
    assert (await Planner(runtime).plan(alike)).origin.strategy != "skill"


async def test_a_reused_plan_is_proved_afresh(runtime):
    await succeed(runtime, TASK, policies=LARGE)
    planner = Planner(runtime, policies=LARGE)
    large = await planner.plan("Look up A-2 and refund 900 on it")
    assert large.origin.strategy == "skill" and large.steps[1].approve
    await Executor(runtime).execute(large)
    await runtime.answer((await runtime.inbox())[0], {"approved": True})
    small = await planner.plan("Look up A-3 and refund 5 on it")
    assert small.origin.strategy == "skill" and not small.steps[1].approve
    assert (await planner.plan("Look up A-3 and refund 0 on it")).notes[-1].startswith("Not safe")
    narrowed = await planner.plan(TASK, available_tools=["find_order"])
    assert narrowed.origin.strategy != "skill"


@pytest.mark.parametrize("task", ["Refund {} of the 2000 on A-1", "Refund {} on A-1 if it is lost"])
async def test_a_reused_plan_keeps_an_approval_that_a_doubt_wanted_too(runtime, shop, task):
    planner = Planner(runtime, policies=LARGE)
    for amount, is_reused in [(900, False), (5, True), (6, True)]:
        plan = await planner.plan(task.format(amount))
        assert (plan.origin.strategy == "skill") == is_reused
        assert (await Executor(runtime).execute(plan)).status == "waiting"
        await runtime.answer((await runtime.inbox())[0], {"approved": True})
    assert [call[-1] for call in shop.calls] == [900, 5, 6]


async def test_only_success_makes_a_skill(runtime):
    planner, task = Planner(runtime, policies=LARGE), "Refund 900 on A-1"
    for approved in (False, True):
        await Executor(runtime).execute(await planner.plan(task))
        assert (await planner.plan(task)).origin.strategy == "react"
        await runtime.answer((await runtime.inbox())[0], {"approved": approved})
        assert ((await planner.plan(task)).origin.strategy == "skill") == approved


async def test_equal_values_are_not_mixed_up(runtime):
    await succeed(runtime, "Refund 5 on A-1, then refund 5 on A-2")
    plan = await Planner(runtime).plan("Refund 6 on A-3, then refund 7 on A-4")
    assert plan.origin.strategy == "skill"
    assert [tuple(args.values()) for _, args in outline(plan)] == [("A-3", 6), ("A-4", 7)]


@pytest.mark.parametrize(
    "step",
    [
        {"tool": "refund", "args": {"order_id": "A-1", "amount": 40}},
        {"task": "Write that 40 was refunded"},
        {"tool": "send_email", "args": {"email": "kim@example.com", "body": "Refund"}},
    ],
)
async def test_a_plan_with_a_value_that_its_task_lacks_is_not_kept(runtime, step):
    await Executor(runtime).execute(Plan(task="Refund A-1", steps=[{"id": "write"} | step]))
    assert (await Planner(runtime).plan("Refund A-1")).origin.strategy != "skill"


async def test_a_value_that_reached_no_step_must_be_the_same(runtime):
    step = {"id": "pay", "tool": "refund", "args": {"order_id": "A-1", "amount": 5}}
    await Executor(runtime).execute(Plan(task="Please Refund 5 on A-1", steps=[step]))
    assert (await Planner(runtime).plan("Please Refund 6 on A-2")).origin.strategy == "skill"
    assert (await Planner(runtime).plan("Please Charge 6 on A-2")).origin.strategy != "skill"


async def test_an_agents_task_gets_the_new_values():
    setup = {"agents": [Echo("researcher")], "models": planning_model()}
    await Executor(**setup).execute(await Planner(**setup).plan("Research sales in Oslo for 2024"))
    plan = await Planner(**setup).plan("Research sales in New York for 2025")
    assert (plan.origin.strategy, plan.steps[0].task) == ("skill", plan.task)
