"""Plan a task, prove the plan, run it, and do a similar one with no model call.

python quick_start.py [MODEL]
"""

import asyncio
import sys

from pydantic import BaseModel

from lattice import Executor, Planner, Runtime, Verifier, tool


class Order(BaseModel):
    item: str
    paid: float


@tool(effect="read")
def find_order(order_id: str) -> Order:
    """Look up an order."""
    return Order(item="kettle", paid=42)


def refund(order_id: str, amount: float) -> str:
    """Send money back to a customer."""
    return f"refunded {amount:.2f} on {order_id}"


POLICY = {"name": "small-refunds", "tool": "refund", "require": "$args.amount <= 100 or approved()"}
TASKS = [
    "Look up order A-1234, then refund 15 on it",
    "Look up order A-5678, then refund 250 on it",
]


async def main(model="local:HuggingFaceTB/SmolLM2-1.7B-Instruct"):
    async with Runtime(models=model, tools=[find_order, refund], journal=":memory:") as runtime:
        for task in TASKS:
            plan = await Planner(runtime, policies=[POLICY]).plan(task)
            print(f"\n{task}\nplanned by {plan.origin.strategy}, {plan.origin.model_calls} calls")
            for step in plan.steps:
                print(f"  {step.id} {step.args or step.task}")
            for note in plan.notes:
                print(f"  note: {note}")

            if not (await Verifier(runtime).verify_plan(plan)).is_safe:
                continue
            result = await Executor(runtime).execute(plan)
            print(f"{result.status}: {result.results}")
            for request in await runtime.inbox():
                print(f"asks: {request.ask}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
