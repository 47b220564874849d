"""Steps that the tests of the Review page share."""

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}


def refund(office, order, **more):
    return office.run("refunds.yaml", {"order": order, "amount": 140, **more})["run_id"]


def ready(page, question):
    expect(page.get_by_role("heading", name=question)).to_be_visible()
    expect(page.locator("[aria-keyshortcuts=A]")).to_be_enabled()


def sign_in(page, token):
    page.get_by_label("Token or link").fill(token)
    page.get_by_role("button", name="Sign in").click()
