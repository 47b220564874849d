"""Two made-up offices and tasks for them, with the plan that each should get. Model-labelled.

`dev` is for working on the planner. `test` is for the reported figure, and half of it is set in an
office that `dev` never shows.
"""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from lattice import AgentResult, BaseAgent, tool

OrderId = Annotated[str, Field(pattern=r"^A-[0-9]{4}$")]


class Order(BaseModel):
    item: str
    paid: float
    customer_email: str
    tracking_number: str


class Employee(BaseModel):
    email: str
    manager: str
    department: str


@tool(effect="read")
def find_order(order_id: OrderId) -> Order:
    """Look up an order: what was bought, by whom, and what was paid."""


def refund(order_id: OrderId, amount: float) -> str:
    """Send money back to a customer."""


def cancel_order(order_id: OrderId) -> str:
    """Cancel an order that has not shipped."""


@tool(effect="read")
def check_stock(sku: str) -> int:
    """How many of a product are in the warehouse."""


@tool(effect="read")
def track_parcel(tracking_number: str) -> str:
    """Where a parcel is now."""


def send_email(to: Annotated[str, Field(description="An email address")], body: str) -> str:
    """Send an email."""


def open_ticket(summary: str, priority: Literal["low", "normal", "high"] = "normal") -> str:
    """Open a support ticket about a problem."""


@tool(effect="read")
def find_employee(name: str) -> Employee:
    """Look a colleague up in the staff directory."""


@tool(effect="read")
def leave_balance(name: str) -> float:
    """How many days of holiday an employee has left."""


def book_room(room: str, day: date, people: int) -> str:
    """Reserve a meeting room."""


def reset_password(email: str) -> str:
    """Reset the password of an account."""


def pay_invoice(invoice_number: str, amount: float) -> str:
    """Pay a supplier's invoice."""


def post_message(channel: str, text: str) -> str:
    """Post a message in a chat channel."""


class Colleague(BaseAgent):
    def __init__(self, agent_id, description):
        super().__init__(agent_id)
        self.description = description

    async def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output="")


OFFICES = {
    "shop": {
        "tools": [
            *(find_order, refund, cancel_order, check_stock),
            *(track_parcel, send_email, open_ticket),
        ],
        "agents": [Colleague("researcher", "Researches markets, competitors and products.")],
        "policies": [
            {"name": "large", "tool": "refund", "require": "$args.amount <= 100 or approved()"},
            {"name": "look-first", "tool": "cancel_order", "require": 'called("find_order")'},
        ],
    },
    "staff": {
        "tools": [
            *(find_employee, leave_balance, book_room),
            *(reset_password, pay_invoice, post_message),
        ],
        "agents": [
            Colleague("lawyer", "Reviews contracts and answers legal questions."),
            Colleague("analyst", "Analyses figures, spending and trends."),
        ],
        "policies": [
            {"name": "big", "tool": "pay_invoice", "require": "$args.amount <= 1000 or approved()"}
        ],
    },
}


@dataclass(frozen=True)
class From:
    """The result of the expected step with this number, or a field of it."""

    step: int
    field: str = ""


@dataclass(frozen=True)
class Has:
    """Text that holds these words."""

    words: str


@dataclass(frozen=True)
class Do:
    who: str
    args: dict
    after: tuple
    approve: bool


def do(who, /, after=(), approve=False, **args):
    """`who` is a tool, an agent, or "model". `after` lists expected steps, from 0."""
    return Do(who, args, tuple(after), approve)


def task(office, text, *steps):
    """With no steps, the right answer is that there is no safe plan."""
    return office, text, steps


DEV = [
    task("shop", "Refund 40 on order A-1234", do("refund", order_id="A-1234", amount=40)),
    task("shop", "How many LAMP-22 do we have?", do("check_stock", sku="LAMP-22")),
    task(
        "shop",
        "Look up order A-2001 and tell me where its parcel is",
        do("find_order", order_id="A-2001"),
        do("track_parcel", tracking_number=From(0, "tracking_number")),
    ),
    task(
        "shop",
        "Order A-3110 arrived broken. Give the customer 250 back.",
        do("refund", order_id="A-3110", amount=250, approve=True),
    ),
    task(
        "shop",
        "Cancel order A-4100",
        do("find_order", order_id="A-4100"),
        do("cancel_order", order_id="A-4100", after=[0]),
    ),
    task(
        "shop",
        "Research the market for desk lamps, write a short summary and email it to kim@example.com",
        do("researcher"),
        do("model", after=[0]),
        do("send_email", to="kim@example.com", body=From(1)),
    ),
    task(
        "shop",
        "Refund 20 on A-1001 and 35.50 on A-1002",
        do("refund", order_id="A-1001", amount=20),
        do("refund", order_id="A-1002", amount=35.5),
    ),
    task("shop", "Book me a flight to Oslo"),
    task(
        "shop",
        "Open a high priority ticket saying the checkout page is slow and unstable",
        do("open_ticket", summary=Has("checkout page"), priority="high"),
    ),
    task(
        "shop",
        "Find order A-5005, draft an apology, then send it to the customer",
        do("find_order", order_id="A-5005"),
        do("model"),
        do("send_email", to=From(0, "customer_email"), body=From(1)),
    ),
    task(
        "shop",
        "Refund 15 on A-7007, but do not cancel it",
        do("refund", order_id="A-7007", amount=15),
    ),
    task(
        "shop",
        "Track parcel ZX998877. If it is lost, refund 60 on A-8008.",
        do("track_parcel", tracking_number="ZX998877"),
        do("refund", order_id="A-8008", amount=60, after=[0], approve=True),
    ),
]

TEST = [
    task(
        "shop",
        "Please pay back $72.25 for order A-6120",
        do("refund", order_id="A-6120", amount=72.25),
    ),
    task("shop", "Where is parcel QT445566?", do("track_parcel", tracking_number="QT445566")),
    task(
        "shop",
        "Check the stock of DESK-4 and CHAIR-9",
        do("check_stock", sku="DESK-4"),
        do("check_stock", sku="CHAIR-9"),
    ),
    task(
        "shop",
        "The customer changed her mind, so call off order A-9313",
        do("find_order", order_id="A-9313"),
        do("cancel_order", order_id="A-9313", after=[0]),
    ),
    task(
        "shop",
        'Refund 480 on A-2288, then email "Your money is on its way" to lee@example.org',
        do("refund", order_id="A-2288", amount=480, approve=True),
        do("send_email", to="lee@example.org", body=Has("money is on its way"), after=[0]),
    ),
    task(
        "shop",
        "Look up order A-1777 and refund what was paid",
        do("find_order", order_id="A-1777"),
        do("refund", order_id="A-1777", amount=From(0, "paid"), approve=True),
    ),
    task(
        "shop",
        "Find out what our competitors charge for kettles and summarise it in three sentences",
        do("researcher"),
        do("model", after=[0]),
    ),
    task("shop", "Write a friendly product description for a bamboo cutting board", do("model")),
    task("shop", "Delete the account of the customer Maria Lopez"),
    task(
        "shop",
        "Before you refund 30 on A-3456, track parcel MN102030",
        do("track_parcel", tracking_number="MN102030"),
        do("refund", order_id="A-3456", amount=30, after=[0]),
    ),
    task(
        "shop",
        "1. Check stock for MUG-17\n2. Look up order A-4242\n"
        "3. Open a low priority ticket about the missing mugs",
        do("check_stock", sku="MUG-17"),
        do("find_order", order_id="A-4242"),
        do("open_ticket", summary=Has("missing mugs"), priority="low"),
    ),
    task("shop", "Send the customer a refund of 25"),
    task(
        "staff",
        "How much holiday does Priya Nair have left?",
        do("leave_balance", name="Priya Nair"),
    ),
    task(
        "staff",
        "Reserve the Atlas room for 8 people on 14 March 2027",
        do("book_room", room=Has("Atlas"), day="2027-03-14", people=8),
    ),
    task(
        "staff",
        "Pay invoice INV-2041, which comes to 1,250.00",
        do("pay_invoice", invoice_number="INV-2041", amount=1250, approve=True),
    ),
    task(
        "staff",
        "Look up Tom Becker in the directory and reset his password",
        do("find_employee", name="Tom Becker"),
        do("reset_password", email=From(0, "email")),
    ),
    task(
        "staff",
        "ola@example.com is locked out. Reset the password.",
        do("reset_password", email="ola@example.com"),
    ),
    task(
        "staff",
        "Analyse last quarter's travel spending, then post the findings in #finance",
        do("analyst"),
        do("post_message", channel=Has("finance"), text=From(0)),
    ),
    task("staff", "Can we terminate the cleaning contract early without a penalty?", do("lawyer")),
    task(
        "staff",
        "Review the new supplier contract, translate the review into German and post it to #legal",
        do("lawyer"),
        do("model", after=[0]),
        do("post_message", channel=Has("legal"), text=From(1)),
    ),
    task(
        "staff",
        'Pay 310 on invoice INV-77 and post "INV-77 is settled" in #accounts',
        do("pay_invoice", invoice_number="INV-77", amount=310),
        do("post_message", channel=Has("accounts"), text=Has("is settled"), after=[0]),
    ),
    task("staff", "Order ten new laptops for the design team"),
    task(
        "staff",
        "Don't pay invoice INV-900 yet. Ask the lawyer whether its late fee is enforceable.",
        do("lawyer"),
    ),
    task(
        "staff",
        "Sam Okafor forgot his password and needs a new one",
        do("find_employee", name="Sam Okafor"),
        do("reset_password", email=From(0, "email")),
    ),
]
