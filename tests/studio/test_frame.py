import pytest
from playwright.sync_api import expect

from tests.api.serving import REVIEWER_TOKEN, TOKEN, Server
from tests.support import Project

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("desk"))
    project.workflow("nodes: {ask: {op: HUMAN, ask: Well}}\noutput: 1")
    with Server(project) as server:
        yield server


def heading(page):
    return page.get_by_role("heading", level=1)


def places(page):
    return page.get_by_role("navigation", name="Studio").get_by_role("link")


def test_signing_in_by_link_or_by_pasting_and_out_again(server, visit):
    page = visit(server, "/?days=30")
    expect(heading(page)).to_have_text("Overview")
    assert page.url == f"{server.url}/?days=30"
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    page.reload()

    for wrong in ("not-the-token", "naïve ☃"):
        page.get_by_label("Token or link").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not this server's")
    page.get_by_label("Token or link").fill(f" {server.url}/#token={TOKEN} ")
    page.keyboard.press("Enter")
    expect(places(page)).to_contain_text(["Overview", "Teach", "Build", "Run", "Inspect", "Review"])


def test_a_reviewer_sees_only_review_and_its_count(server, visit):
    page = visit(server, "/runs", token=REVIEWER_TOKEN)
    expect(places(page)).to_have_text(["Review"])
    expect(page).to_have_url(f"{server.url}/review")
    server.run("flow.yaml")
    expect(places(page)).to_have_text(["Review1 waiting"])


def test_the_theme_follows_the_system_until_one_is_chosen(server, visit):
    page = visit(server, color_scheme="dark")
    dark, light = "rgb(17, 18, 22)", "rgb(247, 247, 248)"
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("radio", name="Light theme").check()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
    page.get_by_role("radio", name="System theme").check()
    expect(page.locator("body")).to_have_css("background-color", dark)


def test_a_lost_connection_is_shown_and_mends_itself(server, visit):
    page = visit(server, tolerating="ERR_FAILED")
    expect(heading(page)).to_have_text("Overview")
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    page.unroute("**/api/**")
    expect(page.get_by_label("Workflow", exact=True)).to_have_value("flow.yaml")
    expect(page.get_by_text("The connection is lost")).to_be_hidden()


def test_a_page_that_fails_leaves_the_others_working(server, visit):
    page = visit(server, "/nowhere", tolerating="TypeError")
    expect(heading(page)).to_have_text("Not found")
    page.route("**/api/overview?*", lambda route: route.fulfill(json={}))
    page.get_by_role("link", name="Go to the overview").click()
    expect(page.get_by_role("alert")).to_contain_text("This page could not be shown")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(heading(page)).to_have_text("Run")
