"""A pretend shop. The tools' schemas come from their type hints."""

from typing import Annotated

from pydantic import BaseModel, Field

from lattice import NothingDone


class Order(BaseModel):
    item: str
    paid: float


class Refund(BaseModel):
    reference: str
    amount: float


ORDERS = {
    "ORD-10231": Order(item="desk lamp", paid=34.5),
    "ORD-10388": Order(item="office chair", paid=219),
    "ORD-10415": Order(item="kettle", paid=42),
}


def find_order(order_number: str) -> Order:
    """What was bought, and what was paid for it."""
    if order_number not in ORDERS:
        raise NothingDone(f"there is no order {order_number}")
    return ORDERS[order_number]


def refund(order_number: str, amount: Annotated[float, Field(gt=0)]) -> Refund:
    """Send money back to the card that paid for an order."""
    return Refund(reference=order_number.replace("ORD", "REF"), amount=amount)
