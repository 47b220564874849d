import pytest

from lattice import LatticeError, Plan, Verifier

PLAN = Plan(steps=[{"id": "pay", "agent": "echo", "task": "Pay it"}])


async def test_a_policy_at_a_misspelt_step_is_reported():
    report = await Verifier(policies={"name": "n", "at": "pai", "require": "false"}).verify_plan(
        PLAN
    )
    (finding,) = [each for each in report.findings if each.code == "idle_policy"]
    assert "`pay`" in finding.fix


async def test_one_policy_needs_no_list():
    assert not (await Verifier(policies=lambda plan: "no").verify_plan(PLAN)).is_safe


def test_an_async_policy_is_refused():
    async def allows(plan):
        return True

    with pytest.raises(LatticeError, match="plain function"):
        Verifier(policies=[allows])
