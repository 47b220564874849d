"""A made-up warehouse, as an MCP server on standard input and output."""

from typing import Literal

from mcp.server.mcpserver import MCPServer

Product = Literal["kettle", "toaster", "blender", "lamp"]

IN_STOCK = {"kettle": 42, "toaster": 0, "blender": 7, "lamp": 118}
PRICES = {"kettle": 34.5, "toaster": 27, "blender": 89.99, "lamp": 19.25}
ORDERS = {
    "A-1041": {"status": "shipped", "carrier": "Swiftpost", "delivery_date": "14 May"},
    "A-1042": {"status": "waiting for payment"},
    "A-1043": {"status": "cancelled", "reason": "the customer ordered twice"},
}

server = MCPServer("warehouse")


@server.tool()
def stock(product: Product) -> dict[str, int]:
    """Count how many of a product are in stock."""
    return {"units_in_stock": IN_STOCK[product]}


@server.tool()
def price(product: Product) -> dict[str, float]:
    """Get the price of a product."""
    return {"price_in_dollars": PRICES[product]}


@server.tool()
def order(order_id: str) -> dict[str, str]:
    """Look up an order: its status, carrier and delivery date."""
    return ORDERS.get(order_id, {"status": "there is no such order"})


if __name__ == "__main__":
    server.run()
