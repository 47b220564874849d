"""Overview and the search of runs, at a phone's width with large text."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.api.serving import Server
from tests.api.test_overview import TICKETS, run_tickets

pytestmark = pytest.mark.browser


def test_unsure_runs_are_told_apart_and_found_by_keyboard(project, visit):
    source = TICKETS.split("  fix:")[0] + "output: $vars.team"
    texts = ("easy", "harder", "Élodie is baffled", "baffling")
    with ThreadPoolExecutor(1) as pool:  # Playwright has this thread's event loop.
        pool.submit(run_tickets, project, *texts, source=source).result()
    with Server(project) as server:
        page = visit(server, viewport={"width": 375, "height": 740})
        page.evaluate("document.documentElement.style.fontSize = '150%'")
        expect(page.get_by_text("2 unsure, 0 failed")).to_be_visible()
        shares = page.get_by_role("region", name="Who answered")
        expect(shares).to_contain_text("Small model 25%")
        expect(shares).to_contain_text("Unsure 50%")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.locator(".headline").evaluate_all(
            "all => all.every(each => each.scrollWidth <= each.clientWidth)"
        )

        page.get_by_role("link", name="tickets").press("Enter")
        page.get_by_role("searchbox").press_sequentially("baffled elodie")
        expect(page.get_by_role("link", name="tickets")).to_have_count(1)
