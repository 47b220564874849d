"""The workflow: a model reads a refund request, and a person approves the large ones."""

from typing import Annotated

from pydantic import BaseModel, Field

from lattice import Workflow, tool

APPROVAL_ABOVE = 100


class Ticket(BaseModel):
    text: Annotated[str, Field(min_length=1, max_length=2000)]


class Claim(BaseModel):
    order_id: Annotated[str, Field(pattern=r"^A-[0-9]{4}$")]
    amount: Annotated[float, Field(gt=0)]


@tool(effect="once")
def refund(order_id: str, amount: float) -> str:
    """Stands in for a payment provider."""
    return f"refunded {amount:.2f} on {order_id}"


workflow = Workflow("refunds", input=Ticket)
claim = workflow.extract(
    "claim",
    Claim,
    input=workflow.input.text,
    instruction="Find the order and the amount to refund.",
    quote=["order_id", "amount"],
)
approval = workflow.human(
    "approve",
    ask="Refund {{ $vars.claim.amount }} on {{ $vars.claim.order_id }}?",
    when=claim.amount > APPROVAL_ABOVE,
    timeout="7d",
)
receipt = workflow.tool("pay", refund, args=claim, join="any")
workflow.edge(claim, receipt, when=claim.amount <= APPROVAL_ABOVE)
workflow.edge(approval, receipt, when=approval.approved)
workflow.policy(
    "large-refunds-need-approval",
    tool=refund,
    require=f"$args.amount <= {APPROVAL_ABOVE} or approved()",
)
workflow.output({"receipt": "$vars.pay ?? null"})
