import json

import pytest
from playwright.sync_api import expect

from lattice.models import ModelReply
from tests.api.office import INVOICE, READ, SCRIPT, open_office, unsure
from tests.api.serving import REVIEWER_TOKEN, TOKEN
from tests.studio.reviewing import PHONE, ready, refund, sign_in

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
    page.keyboard.type("72a")
    ready(page, "Which customer is this?")
    expect(page.get_by_role("radio", name="Acme Ltd")).to_be_checked()
    page.keyboard.type("3a")
    assert office.ended(ticket)["output"] == "tech"
    assert [office.ended(match)[each] for each in ("status", "output")] == ["completed", None]


def test_the_second_of_two_unnamed_reviewers_is_told_that_another_was_first(office, visit):
    request_id = office.question_of(refund(office, "A-3"))
    page = visit(office, "/review", token=REVIEWER_TOKEN)

    def get_in_first(route):
        body = {"value": {"approved": True}}
        office.reviewer.post(f"/inbox/{request_id}/answer", json=body).raise_for_status()
        route.continue_()

    page.route("**/answer", get_in_first)
    ready(page, "Refund order A-3?")
    page.keyboard.press("a")
    expect(page.get_by_label("Closed")).to_contain_text("Approved by someone who gave no name")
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


def standing(office, run_id):
    return office.api.get(f"/runs/{run_id}").json()["status"]


@pytest.mark.parametrize("end", ["answered", "timed out"])
def test_a_comment_that_loses_its_field_approves_nothing(office, visit, end):
    first, second = refund(office, "B-1"), refund(office, "B-2")
    request_id = office.question_of(first)
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    page.get_by_label("Comment").click()
    if end == "answered":
        page.keyboard.type("ask ")
        office.api.post(f"/inbox/{request_id}/answer", json={"value": {"approved": False}})
    else:  # Nothing has been typed yet. A real deadline would race with the page's loading.
        late = office.reviewer.get(f"/inbox/{request_id}").json() | {"standing": "timed_out"}
        page.route(f"**/api/inbox/{request_id}", lambda route: route.fulfill(json=late))
    said = "Refused by" if end == "answered" else "The time to answer ran out"
    expect(page.get_by_label("Closed")).to_contain_text(said)
    for key in ("j", "Tab", "j", "a"):
        page.keyboard.press(key, delay=450)
    expect(page.get_by_text("Press Esc to use them")).to_be_visible()
    assert page.url.endswith(request_id)
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    ready(page, "Refund order B-2?")
    assert standing(office, second) == "waiting"


# All at once, so that a busy machine puts no pause between them.
PRESS = """events => events.forEach(each => document.activeElement.dispatchEvent(
  new KeyboardEvent("keydown", {bubbles: true, cancelable: true, ...each})))"""


def test_words_and_compositions_outside_a_field_answer_nothing(office, visit):
    run_id = refund(office, "B-3")
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    ready(page, "Refund order B-3?")
    texts = [[{"key": key} for key in text] for text in ("a refund", "ring", "ka", "140 a")]
    composed = [{"key": "a", "isComposing": True}], [{"key": "a", "keyCode": 229}]
    for events in (*texts, *composed, [{"key": "A", "shiftKey": True}]):
        page.evaluate(PRESS, events)
        page.wait_for_timeout(450)
        page.keyboard.press("Escape")
    assert standing(office, run_id) == "waiting"
    page.keyboard.press("r")
    assert office.ended(run_id)["output"] == {"approved": False}


def test_a_comment_that_slips_onto_the_button_does_not_press_it(office, visit):
    run_id = refund(office, "B-8")
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    ready(page, "Refund order B-8?")
    page.get_by_label("Comment").fill("do")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Approve")).to_be_focused()
    page.keyboard.type("not pay this\n")
    expect(page.get_by_text("Press Esc to use them")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert office.ended(run_id)["output"] == {"approved": False, "comment": "do"}


def test_taps_on_a_slow_network_answer_one_request(office, visit):
    first, second = refund(office, "B-4"), refund(office, "B-5")
    page = visit(office, "/review", token=REVIEWER_TOKEN, **PHONE)
    held = []
    page.route("**/answer", lambda route: held.append(route))
    ready(page, "Refund order B-4?")
    page.get_by_role("button", name="Approve").dblclick()
    expect(page.get_by_text("Sending…")).to_be_visible()
    page.evaluate(DOUBLE, "B-5")
    held[0].continue_()
    expect(page.get_by_text("has only just appeared")).to_be_visible()
    ready(page, "Refund order B-5?")
    assert office.ended(first)["output"] == {"approved": True}
    assert (len(held), standing(office, second)) == (1, "waiting")


def test_a_draft_outlasts_a_reload_but_never_reaches_the_next_person(office, visit):
    office.scripted("invoices", {"text": INVOICE}, {"read": unsure(json.dumps(READ))})
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    name, total = page.get_by_label("Your name"), page.get_by_role("textbox", name="Total")

    def sign_out_and_in():
        page.get_by_role("button", name="Sign out").click()
        sign_in(page, REVIEWER_TOKEN)

    for change_person in (sign_out_and_in, lambda: page.goto(f"{page.url}#token={TOKEN}")):
        name.fill("night desk")
        total.fill("12345678901234567891.25")
        page.reload()
        expect(total).to_have_value("12345678901234567891.25")
        expect(name).to_have_value("night desk")
        change_person()
        expect(total).to_have_value("1234.5")
        expect(name).to_have_value("")


def test_several_labels_are_described_and_chosen_by_number_after_the_filter(office, visit):
    refund(office, "B-6")
    run_id = office.scripted("topics", {"text": "Slow, rude"}, {"topics": unsure('["price"]')})
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    page.get_by_label("Kind of work").focus()
    page.get_by_label("Kind of work").select_option("topics")
    ready(page, "Which topics do these 10 characters raise?")
    page.keyboard.type("123")
    page.reload()
    expect(page.get_by_role("checkbox", name="speed how long it takes")).to_be_checked()
    ready(page, "Which topics")
    page.keyboard.press("a")
    assert office.ended(run_id)["output"] == ["speed", "care"]


def test_the_approval_of_a_fork_with_effects_off_is_marked(office, visit):
    run_id = refund(office, "B-7")
    office.api.post(f"/runs/{run_id}/fork", params={"wait": 50}, json={"at": "approve"})
    page = visit(office, "/review", token=REVIEWER_TOKEN)
    ready(page, "Refund order B-7?")
    expect(page.get_by_role("link", name="Refund order B-7?")).to_contain_text(["", "Trial"])
    expect(page.get_by_role("article")).not_to_contain_text("trial")
    page.keyboard.press("j")
    expect(page.get_by_role("article")).to_contain_text("nothing is paid, sent or changed")
    expect(page.get_by_role("button", name="Approve the trial")).to_be_visible()


def test_on_a_phone_the_buttons_suit_a_thumb_and_the_evidence_stays_in_sight(office, visit):
    refund(office, "B-8", amount=12345678901234567891)
    run_id = office.scripted("invoices", {"text": INVOICE}, {"read": unsure(json.dumps(READ))})
    page = visit(office, "/review", token=REVIEWER_TOKEN, **PHONE, locale="de-DE")
    expect(page.get_by_label("What approving allows")).to_contain_text("12345678901234567891")
    yes, no = (page.get_by_role("button", name=x).bounding_box() for x in ("Approve", "Refuse"))
    assert min(yes["height"], no["height"]) >= 48
    assert no["x"] - yes["x"] - yes["width"] >= 24
    expect(page.locator("kbd:visible")).to_have_count(0)

    page.get_by_role("link", name="Is this invoice").tap()
    expect(page.get_by_role("heading", name="Is this invoice")).to_be_in_viewport()
    total = page.get_by_role("textbox", name="Total")
    expect(total).to_have_attribute("inputmode", "decimal")
    total.fill("12,50")  # This phone's keypad has a comma, and neither a point nor a minus.
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Change the sign").tap()
    page.get_by_role("button", name="Save correction").tap()
    expect(page.get_by_role("alert")).to_have_text("Not sent: total must be more than 0.")
    expect(page.locator("mark", has_text="1.234,50")).to_be_in_viewport()
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    assert page.evaluate("document.querySelector('.frame').scrollWidth") <= 360
    page.get_by_role("button", name="Change the sign").tap()
    page.get_by_role("button", name="Save correction").tap()
    assert office.ended(run_id)["output"]["total"] == 12.5
