"""The Python examples run, and print what they say that they show."""

import re
import runpy
from pathlib import Path

import pytest

from lattice.testing import ScriptedModel
from tests.local.support import TINY
from tests.planning.support import planning_model

EXAMPLES = Path(__file__).parent.parent / "examples"


async def printed_by(name, capsys, *model):
    await runpy.run_path(str(EXAMPLES / name / f"{name}.py"))["main"](*model)
    return capsys.readouterr().out


async def test_quick_start(capsys):
    _, first, second = (await printed_by("quick_start", capsys, planning_model())).split("\nLook")
    assert "planned by plan_and_solve" in first and "refunded 15.00 on A-1234" in first
    assert "planned by skill, 0 calls" in second and "waiting" in second
    assert '{"amount": 250, "order_id": "A-5678"}' in second and "refunded" not in second


@pytest.mark.model
async def test_quick_start_on_a_real_model(capsys):
    """This model is too small to plan well. Whatever it plans holds only the task's values."""
    printed = await printed_by("quick_start", capsys, f"local:{TINY}")
    assert re.search(r"planned by plan_and_solve, [1-9]\d* calls", printed)
    assert set(re.findall(r"'amount': ([\d.]+)", printed)) <= {"15", "250"}
    assert "refunded 250" not in printed


async def test_research(capsys):
    model = ScriptedModel(
        {
            "pick": "get_sales",
            "pick_next": "null",
            "fill_get_sales": {"product": "kettles"},
            "answer": ["We sold 15% fewer.", "Nobody knows."],
            "grade": ["no", "no", "yes"],
            "suggest": "Use the competitors' prices.",
            "revise": "Competitors cut their prices to $35.",
        }
    )
    printed = await printed_by("research", capsys, model)
    assert "no run can spend more than the budget ($0.25)" in printed
    assert "brief (ok): Competitors cut their prices to $35." in printed
    assert re.search(r"vendor +1 calls +0 tokens +\$0.0200\n", printed)
    assert printed.endswith("in all: $0.0200\n")
    brief = [each for each in model.requests if each.node == "answer"][1]
    assert "15% fewer" in str(brief.messages) and "$35" in str(brief.messages)


async def test_verified_workflows(capsys):
    printed = await printed_by("verified_workflows", capsys)
    codes = ["cycle", "unknown_step", "budget", "capability", "policy"]
    assert re.findall(r"error\[(\w+)\]", printed) == codes
    assert printed.endswith("completed: paid 2,400.00 on INV-2041, for $0.10\n")
