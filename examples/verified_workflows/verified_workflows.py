"""Five plans that the verifier refuses, and one that it proves. No model is needed.

python verified_workflows.py
"""

import asyncio
from pathlib import Path

from lattice import Executor, Plan, Runtime, Verifier

INVOICE = {"invoice_number": "INV-2041"}

find = Plan.Step(id="find", tool="find_invoice", args=INVOICE)
audit = Plan.Step(id="audit", agent="auditor", task="Audit this invoice.", depends_on=["find"])
pay = Plan.Step(
    id="pay",
    tool="pay_invoice",
    args=INVOICE,
    inputs={"amount": "find.total"},
    depends_on=["audit"],
    approve=True,
)
SAFE = Plan(name="pay-invoice", steps=[find, audit, pay], budget={"usd": 0.5})

UNSAFE = {
    "a cycle": SAFE.replace(steps=[find.replace(depends_on=["pay"]), audit, pay]),
    "a missing step": SAFE.replace(steps=[find, pay]),
    "a budget of zero": SAFE.replace(budget={"usd": 0}),
    "a missing capability": SAFE.replace(steps=[find, audit.replace(needs=["tax"]), pay]),
    "no approval": SAFE.replace(steps=[find, audit, pay.replace(approve=False)]),
}


async def main():
    async with Runtime(Path(__file__).with_name("lattice.toml"), journal=":memory:") as runtime:
        verifier = Verifier(runtime)
        for mistake, plan in UNSAFE.items():
            print(f"--- With {mistake}", *(await verifier.verify_plan(plan)).errors, sep="\n")

        print("--- As it should be")
        for finding in (await verifier.verify_plan(SAFE)).findings:
            if finding.verdict == "proved":
                print(finding.message)
        print(SAFE.to_yaml())

        await Executor(runtime).execute(SAFE)
        (request,) = await runtime.inbox()
        print(request.ask)
        run = await runtime.answer(request, {"approved": True}, by="example")
        print(f"{run.status}: {run.output['pay']}, for ${run.total_cost_usd:.2f}")


if __name__ == "__main__":
    asyncio.run(main())
