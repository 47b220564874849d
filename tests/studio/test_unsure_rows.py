"""Answering unsure rows, on their pages, and learning from the answers."""

import pytest
from playwright.sync_api import expect

from tests.api.clerks import FAULTS, MONEY, invoice, open_clerks
from tests.api.serving import REVIEWER_TOKEN, eventually
from tests.documents.office import mail
from tests.studio.reviewing import PHONE

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def clerks(tmp_path_factory):
    with open_clerks(tmp_path_factory.mktemp("clerks")) as server:
        yield server


def word(page, text):
    return page.locator(".review-page").get_by_role("button", name=text, exact=True)


def test_a_batch_is_answered_learned_and_run_again(clerks, visit):
    batch = clerks.tickets([*MONEY, *FAULTS])
    rows = {each["about"]: each["request_id"] for each in clerks.unsure_rows(batch)}
    given = dict.fromkeys(MONEY[1:10], "north") | dict.fromkeys([*FAULTS[:9], MONEY[10]], "south")
    for text, label in given.items():
        assert clerks.api.post(f"/inbox/{rows[text]}/answer", json={"value": label}).is_success
    page = visit(clerks, f"/batches/{batch}")
    expect(page.get_by_role("heading", name="Unsure about 5 rows")).to_be_visible()
    page.get_by_role("link", name="Answer them").click()
    expect(page.get_by_label("What came in")).to_contain_text(MONEY[0])
    expect(page.get_by_label("Request", exact=True)).to_contain_text("takes 70% to go on")
    page.get_by_text("the first desk").click()
    page.locator("[aria-keyshortcuts=A]").dblclick()
    expect(page.get_by_text("4 rows waiting")).to_be_visible()

    page.get_by_role("link", name="Back to the batch").click()
    reruns = []
    page.on("request", lambda each: each.url.endswith("/unsure/run") and reruns.append(each))

    def cancel_meanwhile(route):
        clerks.api.post(f"/batches/{batch}/cancel", params={"wait": 50})
        route.continue_()

    page.route("**/workflows/learn", cancel_meanwhile, times=1)
    page.get_by_role("button", name="Learn, and run them again").click()
    expect(page.get_by_role("alert")).to_contain_text("acted on since you looked at it")
    expect(page.get_by_text("Learned 20 answers")).to_be_visible()
    expect(page.get_by_label("Likely slips")).to_contain_text(f"“{MONEY[10]}” is labelled south")
    page.get_by_role("button", name="Change to north").click()
    expect(page.get_by_label("Likely slips")).to_be_hidden()
    assert (len(reruns), len(clerks.unsure_rows(batch))) == (1, 4)
    page.get_by_role("button", name="Learn, and run them again").click()
    expect(page.get_by_role("heading", name="No row is unsure")).to_be_visible()
    expect(page.get_by_text("24 completed")).to_be_visible()
    assert len(clerks.api.get("/runs", params={"batch": batch}).json()["items"]) == 24
    assert len(clerks.project.read_lines("calls")) == 48


def test_words_on_the_page_fill_the_fields_and_outlast_a_reload(clerks, visit):
    batch = clerks.read("scans", "a.pdf", invoice()).batch_id
    page = visit(clerks, f"/review?batch={batch}")
    seller, date, total = (
        page.locator(f"[data-path={name}]").locator("input, textarea")
        for name in ("seller", "date", "total")
    )
    expect(page.locator(".review-page mark")).to_have_count(2)
    word(page, "Birch").click()
    word(page, "Joinery").click(modifiers=["Shift"])
    expect(seller).to_have_value("Birch Lane Joinery")

    date.focus()
    word(page, "Ordered").click()
    expect(page.get_by_text("“Ordered” is not a date")).to_be_visible()
    word(page, "04/05/2025").click()
    page.get_by_role("button", name="4 May 2025").click()
    expect(date).to_have_value("2025-05-04")

    total.focus()
    expect(page.get_by_alt_text("Page 2 of a.pdf")).to_be_visible()
    word(page, "1.234,50").click()
    page.reload()
    expect(total).to_have_value("1234.5")
    page.get_by_role("button", name="Save correction").click()
    expect(page.get_by_text("No row is waiting")).to_be_visible()
    (row,) = eventually(lambda: [x for x in clerks.results(batch) if x["status"] == "completed"])
    assert (row["seller"], row["date"], row["total"]) == (
        "Birch Lane Joinery",
        "2025-05-04",
        1234.5,
    )


def test_a_reviewer_corrects_an_attachment_on_a_phone_and_it_is_learned(clerks, visit):
    clerks.read("mails", "one.eml", mail(attached={"ash.pdf": invoice("Ash Joinery")}).as_bytes())
    page = visit(clerks, "/review", token=REVIEWER_TOKEN, **PHONE)
    expect(page.get_by_role("button", name="Zoom out")).to_be_visible()
    for text in ("Ash", "Joinery"):
        word(page, text).tap()
    expect(page.get_by_text("Now: Ash Joinery")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
    expect(page.get_by_role("button", name="Learn from")).to_have_count(0)
    page.get_by_role("button", name="Save correction").tap()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()

    page = visit(clerks, "/review")
    page.get_by_role("button", name="Learn from the answers").click()
    page.get_by_label("Workflow").select_option("mails.yaml")
    page.get_by_role("button", name="Learn", exact=True).click()
    expect(page.get_by_text("Learned 1 answer")).to_be_visible()
    (example,) = clerks.project.read_lines("mails-each-read-examples.jsonl")
    assert '"seller": "Ash Joinery"' in example


def test_the_least_sure_field_leads_and_signing_out_clears_a_draft(clerks, visit):
    batch = clerks.read("scans", "b.pdf", invoice("Fir Joinery")).batch_id
    page = visit(clerks, f"/batches/{batch}")

    def doubt_the_total(route):  # A scripted model gives no confidence for each field.
        route.fulfill(json=route.fetch().json() | {"unsure_fields": ["total"]})

    page.route("**/api/inbox/row-*", doubt_the_total)
    page.get_by_role("link", name="Answer them").click()
    expect(page.locator("form div[data-path]").first).to_have_attribute("data-path", "total")
    expect(page.locator("mark[data-unsure=true]")).to_have_attribute("data-field", "total")
    word(page, "1.234,50").click()
    expect(page.locator("[data-path=total] input")).to_have_value("1234.5")
    page.unroute_all(behavior="ignoreErrors")
    page.get_by_role("button", name="Sign out").click()
    assert page.evaluate("localStorage.length") == 0
