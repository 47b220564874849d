"""Two agents gather facts side by side, and a third writes them up under a critic.

    python research.py [MODEL]

The firm, its figures and the data vendor are made up.
"""

import asyncio
import sys

from lattice import AgentResult, BaseAgent, Executor, Plan, Runtime, Verifier, tool
from lattice.agents import Critic, ToolAgent


@tool(effect="read")
def get_sales(product: str) -> str:
    """Get last quarter's sales figures for a product."""
    if "kettle" not in product.casefold():
        return "There are no figures for this product."
    return "We sold 1,200 kettles last quarter at $42 each, 15% fewer than the quarter before."


class Vendor(BaseAgent):
    """Stands for a service that charges for each report."""

    description = "Buys a report on competitors' prices."
    capabilities = ("market-data",)
    effect = "read"
    max_cost_usd = 0.05

    async def execute(self, task, context=None):
        report = "Our two largest competitors cut their kettle prices to $35 last quarter."
        return AgentResult(agent_id=self.agent_id, task=task, output=report, cost_usd=0.02)


AGENTS = [
    Vendor("vendor"),
    ToolAgent("analyst", tools=[get_sales], max_rounds=2, max_words=40),
    ToolAgent(
        "writer",
        instruction="Answer in two sentences, from the facts given.",
        max_words=60,
        critic=Critic(principles={"accuracy": 2, "helpfulness": 1}, min_score=0.6),
    ),
]

PLAN = Plan(
    name="kettle-research",
    budget={"usd": 0.25},
    steps=[
        Plan.Step(id="sales", agent="analyst", task="Get the sales figures for kettles."),
        Plan.Step(id="market", agent="vendor", task="Kettle prices", needs=["market-data"]),
        Plan.Step(
            id="brief",
            agent="writer",
            task="Why did our kettle sales fall?",
            depends_on=["sales", "market"],
        ),
    ],
)


async def main(model="local:HuggingFaceTB/SmolLM2-1.7B-Instruct"):
    async with Runtime(models=model, agents=AGENTS, journal=":memory:") as runtime:
        report = await Verifier(runtime).verify_plan(PLAN)
        print(*(each.message for each in report.findings if each.code == "budget"))

        result = await Executor(runtime).execute(PLAN)
        for step, ending in result.steps.items():
            print(f"{step} ({ending}): {result.results.get(step, '')}")
        async for event in runtime.events(result):
            if (event.kind, event.step) == ("step_ended", "brief"):
                print(f"the critic's score: {event.data.get('confidence') or 0:.2f}")
        print(result.error or result.status)

        for row in await runtime.costs(by="agent"):
            print(f"{row.agent:8} {row.calls:2} calls {row.tokens:6,} tokens  ${row.cost_usd:.4f}")
        print(f"in all: ${result.total_cost_usd:.4f}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
