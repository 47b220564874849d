"""What a manager does in the accounts-payable job."""

import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.studio.test_people import sign_in


def link_in(sent):
    return re.search(r"http://\S+/review/ask_\w+", sent.message.get_content())[0]


def approve(page, token, question):
    sign_in(page, token)
    expect(page.get_by_role("heading", name=question)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    page.locator("[aria-keyshortcuts=A]").click()
    expect(page.get_by_text(f"Approved: {question}")).to_be_visible()
    page.close()


def posted_in_sqlite(folder):
    with closing(sqlite3.connect(folder / "books.db")) as books:
        return books.execute("SELECT number, total FROM bills ORDER BY number").fetchall()
