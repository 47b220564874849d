"""A project for the Build page, and the steps that its tests share."""

from playwright.sync_api import expect

from tests.support import Project

BANK = """
from pathlib import Path

def pay(payee: str, amount: float) -> str:
    Path(__file__).with_name("paid.txt").write_text(f"{amount:g} to {payee}")
    return "sent"
"""
FLOW = """\
# Finance owns this file.
lattice: 1
name: payments
input:
    type: object
    required: [amount]
    properties: {amount: {type: number}}

nodes:
    start: {op: PACK, value: $in.amount}   # Nothing yet.
    ask:
        op: HUMAN
        ask: 'Pay it?'   # Keep this short.
        out: $vars.answer
    pay: {op: TOOL_CALL, tool: pay, args: {payee: us, amount: $in.amount}, join: any}

edges:
- {from: start, to: ask, when: $in.amount > 50}
- {from: start, to: pay, when: $in.amount <= 50}   # Small ones.
- {from: ask, to: pay, when: $vars.answer.approved}
policies:
- {name: large-ones-are-approved, tool: pay, require: $args.amount <= 50 or approved()}
output: {}
"""


def payments_project(folder):
    project = Project(folder)
    project.write("lattice.toml", '[tools]\npay = { python = "bank:pay" }')
    project.write("bank.py", BANK)
    return project


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def block(page, path):
    return page.locator(f'[data-node="{path}"] > button')


def enter(page, label, text):
    field(page, label).fill(text)
    field(page, label).press("Enter")


def add(page, title, path):
    button(page, f"Add {title}").click()
    expect(block(page, path)).to_have_attribute("aria-pressed", "true")


def verdict(page, text):
    expect(page.locator('[aria-label="Check"][aria-busy="false"]')).to_contain_text(text)


def save(page):
    button(page, "Save").click()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()


def come_back(page):
    """Does what a browser does when its window has the focus again."""
    page.evaluate("dispatchEvent(new Event('focus'))")
