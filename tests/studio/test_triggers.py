"""The Triggers page."""

import pytest
from playwright.sync_api import expect

from tests.api.serving import Server
from tests.triggers.office import furnish

pytestmark = pytest.mark.browser

TRIGGERS = """
inbox = { workflow = "echo.yaml", folder = "inbox", settle = "200ms" }
scans = { workflow = "echo.yaml", folder = "scans" }
report = { workflow = "echo.yaml", cron = "0 9 1 1 *", timezone = "Europe/Berlin" }
"""


def test_the_page_shows_arrivals_and_errors_and_dismisses_what_cannot_start(project, visit):
    furnish(project, TRIGGERS).write("inbox/<b>bill.txt", "Please pay")
    project.write("inbox/photos.zip", "no document")
    with Server(project) as server:
        page = visit(server, viewport={"width": 375, "height": 800})
        page.get_by_role("link", name="Triggers").click()
        inbox, scans, report = (page.get_by_label(name) for name in ("inbox", "scans", "report"))
        expect(scans).to_contain_text("there is no such folder")
        expect(report).to_contain_text("At 09:00 on January 1 (Europe/Berlin), for echo.yaml")
        expect(report).to_contain_text("Nothing has arrived yet")
        expect(inbox).to_contain_text("<b>bill.txt")
        expect(inbox).to_contain_text("Lattice does not read .zip files")
        expect(inbox).to_contain_text("Needs attention")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

        inbox.get_by_role("button", name="Dismiss").click()
        page.get_by_role("dialog").get_by_role("button", name="Dismiss").click()
        expect(inbox).to_contain_text("Working")
        expect(inbox).to_contain_text("Completed")
        inbox.get_by_role("link", name="See its run").click()
        expect(page.get_by_role("main")).to_contain_text("Please pay")
        page.close()


def test_the_overview_shows_who_cannot_be_notified(project, visit):
    settings = 'people.lead.notify = "lead@buyer.example"\nnotify.gather = 0'
    project.write("lattice.toml", settings)
    project.workflow("nodes: {ask: {op: HUMAN, ask: Pay, assignee: lead}}\noutput: {}")
    with Server(project) as server:
        assert server.api.post("/runs", json={"workflow": "flow.yaml", "input": {}}).is_success
        page = visit(server)
        page.get_by_role("link", name="Overview").click()
        main = page.get_by_role("main")
        expect(main).to_contain_text("1 notification for lead could not be sent", timeout=30_000)
        expect(main).to_contain_text("no mail server is set")
        page.close()
