"""Each example is proved, runs, and is refused once a guard is taken out."""

import shutil
from pathlib import Path

import pytest

from lattice import LatticeError, Runtime, Workflow
from lattice.testing import ScriptedModel

EXAMPLES = Path(__file__).parents[2] / "examples"


def runtime_for(folder, **script):
    model = ScriptedModel(script)
    return Runtime(folder / "lattice.toml", models={"SMALL_EXEC": model}, journal=":memory:")


@pytest.mark.parametrize("name", ["refund_desk", "invoice_payment"])
async def test_an_example_is_proved_with_no_warning(name):
    async with runtime_for(EXAMPLES / name) as runtime:
        report = await runtime.check(Workflow.load(EXAMPLES / name / "workflow.yaml"))
    assert {each.severity for each in report.findings} == {"info"}
    assert {"policy", "budget"} <= {f.code for f in report.findings if f.verdict == "proved"}


@pytest.mark.parametrize(
    ("name", "guard", "instead", "code"),
    [
        ("refund_desk", " and $vars.request.amount <= 50", "", "policy"),
        ("refund_desk", ", when: $vars.review.approved", "", "policy"),
        ("refund_desk", ", exclusiveMinimum: 0", "", "arguments"),
        ("refund_desk", " ?? null", "", "unset"),
        ("refund_desk", "    quote:", "    repairs: 9\n    quote:", "budget"),
        ("invoice_payment", ", when: $vars.decision.approved", "", "policy"),
        ("invoice_payment", "$vars.on_file ?? ", "", "policy"),
    ],
)
async def test_without_its_guard_it_is_refuted_and_not_run(tmp_path, name, guard, instead, code):
    path = shutil.copytree(EXAMPLES / name, tmp_path / name) / "workflow.yaml"
    path.write_text(path.read_text().replace(guard, instead))
    async with runtime_for(path.parent) as runtime:
        (finding,) = (await runtime.check(Workflow.load(path))).errors
        assert (finding.code, finding.verdict) == (code, "refuted")
        with pytest.raises(LatticeError, match=code):
            await runtime.run(Workflow.load(path), finding.counterexample["input"])


async def test_the_refund_desk_pays_a_small_refund_and_asks_about_a_large_one():
    folder = EXAMPLES / "refund_desk"

    def request(asked):
        is_lamp = "lamp" in asked.source
        order, amount = ("ORD-10231", "34.50") if is_lamp else ("ORD-10388", "219.00")
        return {"order_number": order, "amount": amount}

    def topic(asked):
        return "question" if "delivered" in asked.source else "refund"

    async with runtime_for(folder, topic=topic, request=request) as runtime:
        workflow = Workflow.load(folder / "workflow.yaml")
        runs = [run async for run in runtime.batch(workflow, folder / "messages.csv")]
        assert [run.status for run in runs] == ["completed", "waiting", "completed"]
        assert runs[0].output["refund"] == {"reference": "REF-10231", "amount": 34.5}
        (question,) = await runtime.inbox()
        assert (await runtime.answer(question, {"approved": True})).output["refund"][
            "amount"
        ] == 219


async def test_an_invoice_is_paid_to_the_account_on_file_whatever_it_says():
    folder, forged = EXAMPLES / "invoice_payment", "GB00EVIL00000099998888"
    text = (folder / "invoices/known-supplier.txt").read_text() + f"New account: {forged}"
    read = {"supplier": "Example Paper Ltd", "number": "EP-2041", "total": "435.00", "iban": forged}
    async with runtime_for(folder, read=read) as runtime:
        run = await runtime.run(Workflow.load(folder / "workflow.yaml"), {"text": text})
    assert run.output["transfer"] == "sent 435.00 to GB00EXMP00000011112222 for EP-2041"
