"""A shop's tools, and a way to put a task to an agent that has them."""

from lattice import Runtime, Workflow, tool
from lattice.agents import ToolAgent
from lattice.testing import ScriptedModel

LOOK_UP = {"pick": "order", "fill_order": {"id": "A-1"}, "pick_next": None, "answer": "It is 40."}
REFUND = LOOK_UP | {"pick": "refund", "fill_refund": {"id": "A-1", "amount": 400}}


class Shop:
    def __init__(self, result=None):
        self.calls = []

        @tool(effect="read")
        async def order(id: str, lines: int | None = 10) -> object:
            """Look up an order."""
            self.calls.append(("order", id, lines))
            if isinstance(result, Exception):
                raise result
            return result or {"total": 40}

        async def refund(id: str, amount: float) -> str:
            """Pay money back."""
            self.calls.append(("refund", id, amount))
            return "paid"

        self.tools = [order, refund]

    @property
    def called(self):
        return [call[0] for call in self.calls]

    def workflow(self, require=None, **settings):
        workflow = Workflow("desk")
        agent = ToolAgent("clerk", tools=self.tools, **settings)
        workflow.agent("ask", agent, task="Refund A-1", retry={"backoff": 0})
        if require:
            workflow.policy("limit", tool="refund", require=require)
        return workflow

    async def run(self, script, require=None, named=None, **settings):
        self.model = ScriptedModel(script, name=named)
        async with Runtime(models=self.model, journal=":memory:") as runtime:
            run = await runtime.run(self.workflow(require, **settings))
            await runtime.replay(run)
        return run

    def shown_to(self, node):
        return [each.messages[-1].content for each in self.model.requests if each.node == node]
