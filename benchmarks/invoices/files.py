"""Made-up invoices as PDF files, in five layouts, each with the answer that a reader should give.

Every cell is drawn on its own, as accounting programs draw them, so a file holds no lines of text
until a reader puts them together.
"""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from reportlab.pdfgen.canvas import Canvas

# A supplier's name, and what it sells with the price in cents.
SUPPLIERS = {
    "Harbour Paper Ltd": {
        "A4 copy paper, 500 sheets": 485,
        "C5 envelopes, box of 250": 1190,
        "Lever arch file": 235,
        "Laminating pouches": 875,
        "Black toner cartridge": 6450,
    },
    "Northfield Tools": {
        "Cordless drill 18V": 12900,
        "Safety goggles": 640,
        "Wood screws 4 x 40 mm": 715,
        "Spirit level": 2250,
        "Step ladder, 6 treads": 8400,
    },
    "Bluegate Catering": {
        "Sandwich platter": 3200,
        "Coffee beans 1 kg": 1875,
        "Fruit basket": 2450,
        "Sparkling water, case": 960,
        "Serving staff, per hour": 2100,
    },
    "Ridge & Vale Print": {
        "Business cards": 2800,
        "Roller banner": 7950,
        "A5 flyers, pack of 100": 1425,
        "Artwork changes": 4500,
        "Window sticker": 390,
    },
    "Kestrel Networks": {
        "24-port switch": 21900,
        "Patch cable 2 m": 310,
        "Wireless access point": 11450,
        "On-site installation": 9500,
        "Rack shelf": 2675,
    },
}
BUYER = ("Example Trading Ltd", "12 Station Road", "Leeds LS1 4AB")
LAYOUTS = ("classic", "quantity_first", "by_column", "coded", "statement")


@dataclass(frozen=True)
class Invoice:
    """Amounts are in cents. A line is a description, a quantity and a unit price."""

    supplier: str
    number: str
    order: str
    day: date
    lines: list[tuple[str, int, int]]
    overcharge: int = 0
    """By how much its subtotal is more than its lines."""

    @property
    def net(self) -> int:
        return sum(quantity * price for _, quantity, price in self.lines) + self.overcharge

    @property
    def tax(self) -> int:
        return round(self.net / 5)

    @property
    def total(self) -> int:
        return self.net + self.tax

    def expected(self) -> dict[str, Any]:
        lines = [
            {"description": name, "quantity": n, "unit_price": each / 100, "amount": n * each / 100}
            for name, n, each in self.lines
        ]
        sums = {"subtotal": self.net / 100, "tax": self.tax / 100, "total": self.total / 100}
        return {"invoice_number": self.number, "order": self.order, "lines": lines} | sums


def invent(seed: int) -> Invoice:
    chance = random.Random(seed)
    supplier = chance.choice(list(SUPPLIERS))
    goods = chance.sample(list(SUPPLIERS[supplier].items()), chance.randint(2, 4))
    prefix = chance.choice(["INV-", "2025/", f"{supplier[0]}X", ""])
    return Invoice(
        supplier,
        f"{prefix}{chance.randrange(10_000, 99_999)}",
        f"PO-{chance.randrange(1000, 9999)}",
        date(2025, 3, 1) + timedelta(chance.randrange(200)),
        [(name, chance.choice([1, 2, 3, 4, 6, 10, 12, 25]), price) for name, price in goods],
    )


def money(cents: int, sign: str = "") -> str:
    return f"{sign}{cents / 100:,.2f}"


class Page:
    """Positions are in points from the top left. A negative `x` ends the text there."""

    def __init__(self, path: Path) -> None:
        self.canvas = Canvas(str(path), invariant=True)

    def stack(self, x: int, y: int, *texts: object, size: int = 10, bold: bool = False) -> None:
        self.canvas.setFont("Helvetica-Bold" if bold else "Helvetica", size)
        draw = self.canvas.drawRightString if x < 0 else self.canvas.drawString
        for below, text in enumerate(texts):
            draw(abs(x), 842 - y - 18 * below, str(text))

    def rows(self, xs: list[int], y: int, *rows: tuple[object, ...], bold: bool = False) -> None:
        for below, row in enumerate(rows):
            for x, cell in zip(xs, row, strict=True):
                self.stack(x, y + 18 * below, cell, bold=bold)

    def table(self, xs: list[int], head: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
        self.rows(xs, 260, head, bold=True)
        self.canvas.line(50, 577, 545, 577)
        self.rows(xs, 280, *rows)


def classic(page: Page, it: Invoice) -> None:
    page.stack(50, 60, it.supplier, size=16, bold=True)
    page.stack(50, 80, "Unit 7, Canal Wharf", "Bristol BS1 6XN")
    page.stack(-545, 60, "INVOICE", size=16, bold=True)
    page.stack(50, 150, "Bill to", *BUYER)
    facts = ("Invoice no.", it.number), ("Date", f"{it.day:%d %B %Y}"), ("Your order", it.order)
    page.rows([370, -545], 150, *facts)
    rows = [(name, n, money(each), money(n * each)) for name, n, each in it.lines]
    page.table([50, -360, -450, -545], ("Description", "Qty", "Unit price", "Amount"), rows)
    sums = ("Subtotal", money(it.net)), ("VAT 20%", money(it.tax)), ("Total", money(it.total, "£"))
    page.rows([390, -545], 380, *sums)
    page.stack(50, 470, "Payment is due within 30 days.")


def quantity_first(page: Page, it: Invoice) -> None:
    page.stack(50, 60, f"Tax invoice {it.number}", size=16, bold=True)
    page.stack(50, 100, f"From: {it.supplier}", f"To: {BUYER[0]}", f"Issued: {it.day}")
    page.stack(50, 154, f"Purchase order: {it.order}")
    rows = [(n, name, money(each, "$"), money(n * each, "$")) for name, n, each in it.lines]
    page.table([50, 110, -450, -545], ("Quantity", "Item", "Rate", "Line total"), rows)
    page.stack(-545, 380, f"Net: {money(it.net, '$')}", f"Sales tax: {money(it.tax, '$')}")
    page.stack(-545, 416, f"Amount due: {money(it.total, '$')}", bold=True)


def by_column(page: Page, it: Invoice) -> None:
    """Draw an invoice a column at a time, with a form's captions before its values."""
    page.stack(50, 60, it.supplier, size=16, bold=True)
    page.stack(50, 120, "Invoice number", "Invoice date", "Customer", "Order reference")
    page.stack(390, 380, "Goods", "Tax", "Invoice total", bold=True)
    page.stack(170, 120, it.number, f"{it.day:%b %d, %Y}", BUYER[0], it.order)
    page.stack(50, 260, "Product", *(name for name, _, _ in it.lines))
    page.stack(-360, 260, "Price each", *(money(each) for _, _, each in it.lines))
    page.stack(-450, 260, "Units", *(n for _, n, _ in it.lines))
    page.stack(-545, 260, "Value", *(money(n * each) for _, n, each in it.lines))
    page.stack(-545, 380, money(it.net), money(it.tax), money(it.total))


def coded(page: Page, it: Invoice) -> None:
    """Draw captions above their values, and lines with a position, a code and a tax rate."""
    page.stack(50, 60, it.supplier, size=16, bold=True)
    page.stack(50, 80, "VAT registration 000 4417 52", f"Sold to {BUYER[0]}")
    xs = [50, 180, 310, 440]
    page.rows(xs, 170, ("Account", "Invoice", "Tax point", "Customer PO"), bold=True)
    page.rows(xs, 188, ("EXA004", it.number, f"{it.day:%d %b %Y}", it.order))
    rows = [
        (at, f"SK{each % 900 + 100}", name, n, money(each), "20%", money(n * each))
        for at, (name, n, each) in enumerate(it.lines, 1)
    ]
    head = ("Pos", "Code", "Details", "Qty", "Price", "VAT", "Net")
    page.table([50, 85, 140, -360, -425, -475, -545], head, rows)
    sums = ("Total net", money(it.net)), ("Total VAT", money(it.tax))
    page.rows([390, -545], 380, *sums, ("Total gross", money(it.total)))


def statement(page: Page, it: Invoice) -> None:
    """Draw an invoice that shows an unpaid balance beside its own total."""
    page.stack(-545, 60, it.supplier, size=16, bold=True)
    page.stack(50, 100, *BUYER)
    page.stack(50, 190, f"Invoice {it.number} of {it.day:%d %B %Y}, for your order {it.order}")
    rows = [(name, money(each, "£"), n, money(n * each, "£")) for name, n, each in it.lines]
    page.table([50, -370, -440, -545], ("Supplied", "Unit cost", "Quantity", "Cost"), rows)
    owed = 5000 + it.net * 7 % 40_000
    sums = {
        "Before tax": it.net,
        "VAT": it.tax,
        "This invoice": it.total,
        "Brought forward": owed,
        "Account balance": it.total + owed,
    }
    page.rows([370, -545], 380, *((name, money(cents, "£")) for name, cents in sums.items()))


def draw(invoice: Invoice, layout: str, path: Path) -> None:
    page = Page(path)
    drawers = (classic, quantity_first, by_column, coded, statement)
    drawers[LAYOUTS.index(layout)](page, invoice)
    page.canvas.save()
