import json

import pytest
from playwright.sync_api import expect

from lattice.models import ModelReply
from tests.api.office import INVOICE, READ, SCRIPT, open_office, unsure
from tests.api.serving import REVIEWER_TOKEN

pytestmark = pytest.mark.browser

# As the next request appears, press A and click Approve: the second half of a doubled press.
DOUBLE = """text => new MutationObserver((_, observer) => {
  if (!document.querySelector("article h2")?.textContent.includes(text)) return;
  observer.disconnect();
  setTimeout(() => {
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "a", bubbles: true}));
    document.querySelector("[aria-keyshortcuts=A]").click();
    document.body.dataset.doubled = "yes";
  }, 50);
}).observe(document.body, {childList: true, subtree: true})"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office")) as office:
        yield office


@pytest.fixture
def office(served):
    served.clear()
    return served


def refund(office, order, **more):
    return office.run("refunds.yaml", {"order": order, "amount": 140, **more})["run_id"]


def ready(page, question):
    expect(page.get_by_role("heading", name=question)).to_be_visible()
    expect(page.locator("[aria-keyshortcuts=A]")).to_be_enabled()


def test_approvals_are_cleared_by_keyboard_and_no_stray_press_answers_one(office, visit):
    first, second = refund(office, "A-1", text=SCRIPT), refund(office, "A-2")
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    ready(page, "Refund order A-1?")
    expect(page.get_by_label("What approving allows")).to_contain_text("RefundAmount140OrderA-1")
    expect(page.get_by_label("What came in")).to_contain_text(SCRIPT)
    page.get_by_label("Your name").press_sequentially("Accounts, rear desk")
    page.keyboard.press("Enter")
    page.keyboard.press("j")
    ready(page, "Refund order A-2?")
    page.keyboard.press("k")
    ready(page, "Refund order A-1?")

    page.evaluate(DOUBLE, "A-2")
    page.keyboard.down("a")
    expect(page.locator("body")).to_have_attribute("data-doubled", "yes")
    ready(page, "Refund order A-2?")
    page.keyboard.down("a")  # It is still held.
    page.keyboard.up("a")

    page.keyboard.press("e")
    page.keyboard.type("a rare error\n")
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert office.ended(first)["output"] == {"approved": True}
    assert office.ended(second)["output"] == {"approved": False, "comment": "a rare error"}
    assert office.project.read_lines("ledger") == ["A-1 140"]
    step = office.api.get(f"/runs/{first}/step", params={"path": "approve"}).json()
    assert step["moves"][0]["by"] == "Accounts, rear desk"


def test_a_candidate_is_corrected_beside_its_highlighted_source(office, visit):
    script = {"read": unsure(json.dumps(READ | {"total": "234,50"}))}
    run_id = office.scripted("invoices", {"text": INVOICE}, script)
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    ready(page, "Is this invoice read correctly?")
    expect(page.locator("mark")).to_have_text(["ACME GmbH", "3 March 2025", "234,50"])
    expect(
        page.get_by_text("The model was 41% sure, and it takes 80% to go on unchecked.")
    ).to_be_visible()
    page.keyboard.press("e")
    expect(page.locator("mark[data-focused=true]")).to_have_text("ACME GmbH")

    total = page.get_by_role("textbox", name="Total")
    total.fill("-5")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("total must be more than 0")
    total.fill("1234.50")
    page.keyboard.press("Control+Enter")
    read = {"supplier": "ACME GmbH", "date": "2025-03-03", "total": 1234.5}
    assert office.ended(run_id)["output"] == read


def test_only_the_doubtful_field_is_marked_and_editing_begins_there(office, visit):
    fields = {"supplier": 0.99, "date": 0.97, "total": 0.43}
    reply = ModelReply(json.dumps(READ), confidence=0.41, field_confidences=fields)
    office.scripted("invoices", {"text": INVOICE}, {"read": reply})
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    ready(page, "Is this invoice read correctly?")
    expect(page.get_by_text("Check this")).to_have_text(["Check this: 43% sure"])
    expect(page.locator("[data-path=date]")).to_contain_text("97% sure")
    page.keyboard.press("e")
    expect(page.get_by_role("textbox", name="Total")).to_be_focused()


def test_labels_and_options_are_chosen_by_number(office, visit):
    ticket = office.scripted("tickets", {"text": "It broke"}, {"team": unsure("billing")})
    match = office.scripted("matches", {"text": "From Globex"}, {"pick": unsure("C-1")})
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    ready(page, "Which team should take this?")
    page.keyboard.type("2a")
    ready(page, "Which customer is this?")
    expect(page.get_by_role("radio", name="Acme Ltd")).to_be_checked()
    page.keyboard.type("3a")
    assert office.ended(ticket)["output"] == "tech"
    assert [office.ended(match)[each] for each in ("status", "output")] == ["completed", None]


def test_an_answer_that_comes_second_is_told_who_was_first(office, visit):
    request_id = office.question_of(refund(office, "A-3"))
    page = visit(office, "/review", token=REVIEWER_TOKEN)

    def get_in_first(route):
        body = {"value": {"approved": False}, "by": "the night shift"}
        office.api.post(f"/inbox/{request_id}/answer", json=body).raise_for_status()
        route.continue_()

    page.route("**/answer", get_in_first)
    ready(page, "Refund order A-3?")
    page.keyboard.press("a")
    expect(page.get_by_label("Closed")).to_contain_text("Answered by the night shift")
    expect(page.get_by_label("Closed")).to_contain_text("Your answer was not used.")
    page.keyboard.press("j")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


def test_the_keyboard_walks_across_pages_of_the_inbox(office, visit):
    office.run("lines.yaml", {"amounts": list(range(1000, 1030))})
    asks = [each["ask"] for each in office.api.get("/inbox").json()["items"]]
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    page.get_by_role("link", name=asks[24]).click()
    for key, place in (("j", 25), ("j", 26), ("k", 25), ("k", 24)):
        page.keyboard.press(key)
        expect(page.get_by_role("heading", name=asks[place])).to_be_visible()
        expect(page.locator(".review-list [aria-current=true]")).to_contain_text(asks[place])
