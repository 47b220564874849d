"""A small shop, and a stand-in for the planner's model that goes by keywords."""

import re
from typing import Annotated

from pydantic import BaseModel, Field

from lattice import AgentResult, BaseAgent, tool
from lattice.testing import ModelReply, ScriptedModel


class Order(BaseModel):
    item: str
    paid: float
    customer_email: str


class Shop:
    def __init__(self):
        self.calls = []

        @tool(effect="read")
        def find_order(order_id: str) -> Order:
            """Look up an order."""
            self.calls.append(("find_order", order_id))
            paid = 0 if order_id == "A-0" else 42.5
            return Order(item="kettle", paid=paid, customer_email="kim@example.com")

        def refund(order_id: str, amount: Annotated[float, Field(gt=0)]) -> str:
            """Send money back."""
            self.calls.append(("refund", order_id, amount))
            return f"refunded {amount:g}"

        def send_email(email: str, body: str) -> str:
            """Send an email."""
            self.calls.append(("send_email", email, body))
            return "sent"

        self.tools = [find_order, refund, send_email]


class Echo(BaseAgent):
    def __init__(self, agent_id="echo", *, cost=0.0, capabilities=None):
        super().__init__(agent_id, capabilities=capabilities)
        self.max_cost_usd, self.tasks = cost, []

    async def execute(self, task, context=None):
        self.tasks.append(task)
        return AgentResult(agent_id=self.agent_id, task=task, output=task.upper())


ACTIONS = {
    "refund": "refund",
    "look up": "find_order",
    "email": "send_email",
    "write": "write",
    "research": "researcher",
}
VALUES = {"order_id": r"[A-Z]+-\d+", "amount": r"(?<![\w-])-?\d[\d,.]*\b", "email": r"\S+@\S+\w"}


def choose(request):
    offered = request.schema["properties"]["label"]["enum"]
    text = request.source.partition("\nAlready")[0].casefold()
    found = [name for word, name in ACTIONS.items() if word in text and name in offered]
    return found[0] if found else "other" if "other" in offered else offered[0]


def divide(request):
    verbs = (*ACTIONS, "book", "please")
    return "request" if request.source.casefold().startswith(verbs) else "detail"


def fill(request):
    """As a small model does, it copies a pronoun where the text has no id."""
    found = {name: re.search(pattern, request.source) for name, pattern in VALUES.items()}
    found["order_id"] = found["order_id"] or re.search(r"\bit\b", request.source)
    return {name: found[name][0] for name in request.schema["properties"] if found.get(name)}


def planning_model(**changes):
    tools = ("find_order", "refund", "send_email")
    script = {f"{role}_{name}": fill for role in ("fill", "mend") for name in tools}
    script |= {"divide": divide, "choose": choose, "choose_again": choose, "link": "null"}
    return ScriptedModel(script | {"write": "Sorry!"} | changes)


def with_confidence(label, confidence):
    return ModelReply(label, input_tokens=0, output_tokens=0, confidence=confidence)


def outline(plan):
    return [(step.tool or step.agent or "model", step.args | step.inputs) for step in plan.steps]
