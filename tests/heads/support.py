import asyncio
import hashlib
import random

from lattice.contracts.heads import Query, TrainingExample, TrainingSet
from lattice.lir.nodes import Label

_BY_LABEL = {
    "billing": [
        "I was charged twice for my subscription this month.",
        "Can you send me a copy of the March invoice?",
        "The amount on my statement is higher than the price you quoted.",
    ],
    "technical": [
        "The app crashes whenever I open the settings page.",
        "I get error 500 when I try to log in.",
        "Exports have stopped working since the last update.",
    ],
    "shipping": [
        "My parcel has not arrived and it has been two weeks.",
        "The tracking page says delivered but nothing came.",
        "Can I change the delivery address on my order?",
    ],
}
NEW_TICKETS = {
    "Why is there an extra fee on my bill?": "billing",
    "You took the payment from my card two times": "billing",
    "The website freezes on a blank screen": "technical",
    "Login fails with a timeout message": "technical",
    "Where is my package? The courier never showed up.": "shipping",
    "When will my order be delivered?": "shipping",
}
OFF_TOPIC = ["Who won the cup final in 1987?", "A recipe for lentil soup, please", "I love otters"]
LABELS = list(_BY_LABEL)
EXAMPLES = [TrainingExample(text, label) for label, texts in _BY_LABEL.items() for text in texts]
INVOICE_FIELDS = ("number", "date", "total", "lines[*].item", "lines[*].amount")


def training_set(kind, examples=(), labels=(), otherwise=None, fields=()):
    described = labels if isinstance(labels, dict) else dict.fromkeys(labels, "")
    labels = tuple(Label(name=name, description=text) for name, text in described.items())
    parts = (kind, list(examples), labels, otherwise, fields)
    return TrainingSet(hashlib.sha256(repr(parts).encode()).hexdigest(), *parts)


async def guesses(tier, taught, queries):
    queries = [Query(each) if isinstance(each, str) else each for each in queries]
    return await asyncio.gather(*(tier.guess(taught, each) for each in queries))


async def answers(tier, taught, queries):
    return [each.answer for each in await guesses(tier, taught, queries)]


def invoice(seed):
    """One of several layouts, with other numbers and dates about to mislead."""
    chance = random.Random(seed)
    text, spans = "", []

    def write(*parts):
        nonlocal text
        for part in parts:
            if isinstance(part, tuple):
                field, part = part
                spans.append([field, len(text), len(text) + len(part)])
            text += part

    def date():
        day, month = chance.randint(1, 28), chance.randint(1, 12)
        return chance.choice([f"2025-{month:02}-{day:02}", f"{day}/{month}/2025"])

    write(chance.choice(["Harbour Tools Ltd", "Nordlicht GmbH", "Quill & Co"]), "\n")
    number = f"{chance.choice(['INV-', 'A/', 'R'])}{chance.randint(100, 99999)}"
    write(chance.choice(["Invoice no: ", "Invoice "]), ("number", number), "\n")
    write(f"Your order: PO-{chance.randint(1000, 9999)}\n")
    write(chance.choice(["Date: ", "Issued "]), ("date", date()), f"\nDue: {date()}\n\n")
    kinds, goods = (
        ["Steel", "Blue", "Large", "Spare", "Oak"],
        ["bolts", "paper", "hinges", "cable", "desk"],
    )
    amounts = [chance.uniform(2, 2000) for _ in range(chance.randint(1, 3))]
    for amount in amounts:
        write(("lines[*].item", f"{chance.choice(kinds)} {chance.choice(goods)}"))
        write(f"   {chance.randint(1, 40)}   $", ("lines[*].amount", f"{amount:,.2f}"), "\n")
    write(f"\nTax: ${sum(amounts) * 0.2:,.2f}\n", chance.choice(["Total: $", "Amount due $"]))
    write(("total", f"{sum(amounts) * 1.2:,.2f}"), ".\n")
    return TrainingExample(text, spans)
