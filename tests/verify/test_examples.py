"""The invoice example is proved, and is refused once a guard is taken out."""

import shutil
from pathlib import Path

import pytest

from lattice import LatticeError, Runtime, Workflow
from lattice.testing import ScriptedModel

EXAMPLE = Path(__file__).parents[2] / "examples" / "invoice_payment"


def runtime_for(folder):
    return Runtime(folder / "lattice.toml", models=ScriptedModel({}), journal=":memory:")


async def test_it_is_proved_with_no_warning():
    async with runtime_for(EXAMPLE) as runtime:
        report = await runtime.check(Workflow.load(EXAMPLE / "workflow.yaml"))
    assert {each.severity for each in report.findings} == {"info"}
    assert {"policy", "budget"} <= {f.code for f in report.findings if f.verdict == "proved"}


@pytest.mark.parametrize(
    ("guard", "instead", "code"),
    [
        (" and $vars.invoice.total <= 1000", "", "policy"),
        ("approve, to: post, when: $vars.decision.approved", "approve, to: post", "policy"),
        (" ?? null", "", "unset"),
        ("    quote:", "    repairs: 9\n    quote:", "budget"),
    ],
)
async def test_without_its_guard_it_is_refuted_and_not_run(tmp_path, guard, instead, code):
    path = shutil.copytree(EXAMPLE, tmp_path / "copy") / "workflow.yaml"
    path.write_text(path.read_text().replace(guard, instead))
    async with runtime_for(path.parent) as runtime:
        (finding,) = (await runtime.check(Workflow.load(path))).errors
        assert (finding.code, finding.verdict) == (code, "refuted")
        with pytest.raises(LatticeError, match=code):
            await runtime.run(Workflow.load(path), finding.counterexample["input"])
