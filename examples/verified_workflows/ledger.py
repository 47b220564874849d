"""A pretend ledger, and an agent that costs money."""

from pydantic import BaseModel

from lattice import AgentResult, BaseAgent


class Invoice(BaseModel):
    supplier: str
    total: float


def find_invoice(invoice_number: str) -> Invoice:
    """Look up an invoice."""
    return Invoice(supplier="Northwind Paper", total=2400)


def pay_invoice(invoice_number: str, amount: float) -> str:
    """Pay a supplier's invoice."""
    return f"paid {amount:,.2f} on {invoice_number}"


class Auditor(BaseAgent):
    description = "Audits invoices and payments for fraud."
    capabilities = ("audit",)
    max_cost_usd = 0.10

    async def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output="A pretend audit.")
