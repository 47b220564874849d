import pytest
from playwright.sync_api import expect

from tests.api.staff import open_staff
from tests.studio.reviewing import PHONE, sign_in

pytestmark = pytest.mark.browser


def test_two_people_approve_from_a_link_on_a_phone(tmp_path, visit):
    with open_staff(tmp_path) as staff:
        staff.ask("anyone", "A-0")
        _, request = staff.ask("two", "A-1")
        link = f"/review/{request}"
        page = visit(staff, link, token=None, **PHONE)
        question = page.get_by_role("heading", name="Pay A-1?")
        approve = page.locator("[aria-keyshortcuts=A]")

        sign_in(page, staff.tokens["lead"])
        expect(question).to_be_visible()
        expect(page.get_by_role("banner")).to_contain_text("Signed in as lead")
        expect(page.get_by_label("Your name")).to_have_count(0)
        assert staff.lead.get(f"/inbox/{request}").json()["approved_by"] == []
        approve.click()
        expect(page.get_by_text("Approved, and waiting for another person")).to_be_visible()
        page.goto(link)
        expect(page.get_by_text("You have approved it, and it waits")).to_be_visible()
        expect(approve).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.get_by_role("button", name="Sign out").click()
        sign_in(page, staff.tokens["clerk"])
        expect(page.get_by_text("is for someone else")).to_be_visible()
        expect(page.locator("body")).not_to_contain_text("A-1")

        page.get_by_role("button", name="Sign out").click()
        sign_in(page, staff.tokens["deputy"])
        expect(page.get_by_label("Request", exact=True)).to_contain_text("Approved by lead")
        approve.click()
        expect(page.get_by_text("Approved: Pay A-1?")).to_be_visible()
        assert staff.lead.get(f"/inbox/{request}").json()["answered_by"] == "deputy"
        page.goto(link)
        expect(page.get_by_label("Closed")).to_contain_text("Approved by lead and you on")
        expect(page.get_by_label("Closed")).to_be_in_viewport()
        page.close()
