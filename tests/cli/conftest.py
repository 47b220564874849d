import pytest


@pytest.fixture
def shop(project):
    """A project that pays refunds, and asks first above 100."""
    project.write(
        "shop.py",
        """
        def refund(order_id: str, amount: float) -> str:
            print("a tool's own chatter")
            with open("paid.txt", "a") as paid:
                print(order_id, file=paid)
            if amount == 13:
                raise ConnectionError("no reply")
            return f"paid {order_id}"
        """,
    )
    project.write("lattice.toml", '[tools]\nrefund = { python = "shop:refund" }')
    project.workflow(
        """
        input:
          type: object
          required: [order_id, amount]
          properties: {order_id: {type: string}, amount: {type: number}}
        nodes:
          start: {op: PACK, value: $in.amount}
          approve: {op: HUMAN, ask: "Refund {{ $in.amount }}?", out: $vars.ok}
          pay:
            op: TOOL_CALL
            join: any
            tool: refund
            args: {order_id: $in.order_id, amount: $in.amount}
            out: $vars.receipt
        edges:
          - {from: start, to: pay, when: $in.amount <= 100}
          - {from: start, to: approve, when: $in.amount > 100}
          - {from: approve, to: pay, when: $vars.ok.approved}
        output: {receipt: $vars.receipt ?? null}
        """
    )
    project.write("rows.csv", "Order ID,Amount,Note\n001,10,=1+1\n002,20,\n003,30,\n")
    return project
