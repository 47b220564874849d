import csv
import json

import pytest
from playwright.sync_api import expect

from tests.documents.office import workbook_needing_choices
from tests.studio.shop import MARKUP, open_shop

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with open_shop(tmp_path_factory.mktemp("shop")) as server:
        yield server


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def box(page, path):
    return page.locator(f'[data-path="{path}"]')


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path().read_text(encoding="utf-8-sig")


def choose_file(page, content, name="orders.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    field(page, "File of inputs").set_input_files(file)


def test_every_shape_of_input_arrives_as_it_was_entered(shop, visit):
    page = visit(shop, "/run?file=echo.yaml", timezone_id="Asia/Kolkata")
    typed = {"Text": f"{MARKUP}\nGrüße", "Count": "3", "Price": "-1.50", "Due": "2026-03-04"}
    typed |= {"Seen at": "2026-03-04T09:30", "Name": "Ada", "Extra": '{"any": [1, null]}'}
    for label, text in typed.items():
        field(page, label).fill(text)
    box(page, "urgent").get_by_role("radio", name="No", exact=True).check()
    field(page, "Team").select_option("tech")
    field(page, "vip").check()
    button(page, "Add Address").click()
    field(page, "City").fill("Oslo")
    button(page, "Add Lines").click()
    button(page, "Add to Lines").click()
    button(page, "Add to Lines").click()
    for number, sku in enumerate("abc"):
        box(page, f"lines.{number}").get_by_label("Sku").fill(sku)
    button(page, "Move Lines 3 up").click()
    button(page, "Remove Lines 1").click()
    button(page, "Add Rates").click()
    field(page, "New name in Rates").fill("__proto__")
    page.keyboard.press("Enter")
    field(page, "__proto__").press_sequentially("0.05")
    field(page, "Kind of Payment").select_option("Transfer")
    field(page, "Iban").fill("NO93")
    field(page, "Kind of Reference").select_option("Whole number")
    field(page, "Reference").press_sequentially("-42")
    page.keyboard.press("Control+Enter")

    expect(page.get_by_role("region", name="Result")).to_contain_text(MARKUP)
    assert json.loads(downloaded(page, "Download"))["output"] == {
        "text": f"{MARKUP}\nGrüße",
        "count": 3,
        "price": -1.5,
        "urgent": False,
        "team": "tech",
        "currency": "EUR",
        "due": "2026-03-04",
        "seen_at": "2026-03-04T09:30:00+05:30",
        "middle_name": None,
        "customer": {"name": "Ada", "address": {"city": "Oslo"}},
        "tags": ["vip"],
        "lines": [{"sku": "c"}, {"sku": "b"}],
        "rates": {"__proto__": 0.05},
        "payment": {"kind": "transfer", "iban": "NO93"},
        "reference": -42,
        "extra": {"any": [1, None]},
    }


def test_mistakes_are_shown_at_their_fields_and_nothing_runs(shop, visit):
    page = visit(shop, "/run?file=echo.yaml")
    before = shop.api.get("/runs").json()["items"]
    field(page, "Price").fill("12,50")
    field(page, "Extra").fill("{")
    button(page, "Run").click()
    expect(box(page, "extra")).to_contain_text("not JSON")
    expect(box(page, "price")).to_contain_text("no commas")

    field(page, "Price").fill("")
    field(page, "Extra").fill("")
    field(page, "Count").fill("0")
    button(page, "Add Address").click()
    field(page, "Zip").fill("x")
    button(page, "Run").click()
    for label in ("Text", "Count", "Team", "Name", "City", "Zip"):
        expect(field(page, label)).to_have_attribute("aria-invalid", "true")
    expect(box(page, "count")).to_contain_text("minimum of 1")
    expect(box(page, "urgent")).to_contain_text("required")
    expect(field(page, "Text")).to_be_focused()
    assert shop.api.get("/runs").json()["items"] == before

    field(page, "Workflow").select_option("wrong.yaml")
    expect(page.get_by_role("alert")).to_contain_text("nothing")
    expect(button(page, "Run")).to_have_count(0)


def test_tokens_are_provisional_until_a_verdict_and_the_graph_lights_up(shop, visit):
    shop.model.replies += [
        "We are really very sorry to hear about all this",
        "<b>Sorry</b> about that",
    ]
    page = visit(shop, "/run?file=replies.yaml")
    field(page, "Text").fill("It broke")
    button(page, "Run").click()
    first, second = (page.get_by_role("article").nth(n) for n in range(2))
    block = page.locator('[data-node="draft"]')

    expect(first).to_contain_text("We are really")
    expect(first).to_contain_text("Provisional")
    expect(first).not_to_contain_text("this")
    expect(block).to_have_attribute("data-state", "running")
    shop.model.go.release()
    expect(first).to_contain_text("Discarded")
    expect(second).to_contain_text("Provisional")
    shop.model.go.release()
    expect(second).to_contain_text("Committed")
    expect(second.locator("pre")).to_have_text("<b>Sorry</b> about that")
    expect(block).to_have_attribute("data-state", "ok")
    expect(page.get_by_role("region", name="Result")).to_contain_text("cost unknown")

    page.get_by_role("link", name="Overview").click()
    field(page, "Workflow").select_option("replies")
    expect(page.get_by_text("calls had no known price")).to_be_visible()
    expect(page.get_by_role("row", name="replies").get_by_role("cell").last).to_have_text("unknown")
    expect(page.get_by_role("region", name="Who answered")).to_contain_text("Small model 100%")


def test_a_start_whose_answer_is_lost_is_not_repeated(shop, visit):
    page = visit(shop, "/run?file=orders.yaml", tolerating="ERR_FAILED")
    page.route("**/api/runs?*", lambda route: (route.fetch(), route.abort()), times=1)
    field(page, "Text").fill("only once")
    field(page, "Amount").fill("1")
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    button(page, "Run").click()
    expect(page.get_by_role("region", name="Result")).to_contain_text("Completed")
    assert len(shop.api.get("/runs", params={"text": "only once"}).json()["items"]) == 1


def test_several_documents_are_one_batch(shop, visit):
    page = visit(shop, "/run?file=mails.yaml")
    page.get_by_role("radio", name="A file of inputs").check()
    message = (
        b"From a@example.com Tue Mar  4 09:30:00 2025\nFrom: a@example.com\nSubject: %s\n\n.\n"
    )
    files = {
        "Grüße.html": b"<html><p>A page",
        "cut.pdf": b"%PDF-1.7",
        "in.mbox": message % b"First" + message % b"Second",
    }
    chosen = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    field(page, "File of inputs").set_input_files(chosen)
    expect(page.get_by_text("Grüße.html and 2 more")).to_be_visible()
    expect(page.get_by_role("listitem").filter(has_text="cut.pdf")).to_contain_text("damaged")
    button(page, "Run 4 rows").click()

    expect(page.get_by_role("heading", name="4 of 4 rows ended")).to_be_visible()
    results = csv.DictReader(downloaded(page, "CSV").splitlines())
    assert [(row["name"], row["about"], row["status"]) for row in results] == [
        ("Grüße.html", "A page", "completed"),
        ("cut.pdf", "", "failed"),
        ("in.mbox#1", "First", "completed"),
        ("in.mbox#2", "Second", "completed"),
    ]


def test_hidden_rows_and_mixed_currencies_are_chosen_on_the_page(shop, visit):
    page = visit(shop, "/run?file=orders.yaml")
    page.get_by_role("radio", name="A file of inputs").check()
    choose_file(page, workbook_needing_choices(), "orders.xlsx")
    expect(page.get_by_role("alert")).to_contain_text("Under “Hidden rows” below")
    field(page, "Hidden rows").fill("skip")
    expect(page.get_by_role("alert")).to_contain_text("allow mixed currencies below")
    field(page, "Allow mixed currencies").fill("yes")
    button(page, "Run 2 rows").click()
    expect(page.get_by_role("heading", name="2 of 2 rows ended")).to_be_visible()
    results = csv.DictReader(downloaded(page, "CSV").splitlines())
    assert [row["double"] for row in results] == ["2", "6"]


def test_a_file_is_explained_mapped_run_and_downloaded(shop, visit):
    page = visit(shop, "/run?file=orders.yaml")
    page.get_by_role("radio", name="A file of inputs").check()
    choose_file(page, b"PK", "notes.odt")
    expect(page.get_by_role("alert")).to_contain_text("does not read .odt files")

    rows = f"Message,Amount\nGrüße,2\n{MARKUP},3\nbad,lots\nlarge,5000\n"
    choose_file(page, rows.encode("cp1252"))
    expect(page.get_by_role("alert")).to_contain_text("no column for the required field text")
    expect(button(page, "Run the file")).to_be_disabled()
    field(page, "Column for text").select_option("Message")
    expect(page.get_by_text("1 of 4 rows will fail")).to_be_visible()
    expect(page.get_by_role("listitem")).to_contain_text("lots")
    button(page, "Run 4 rows").click()

    expect(page.get_by_role("heading", name="3 of 4 rows ended")).to_be_visible()
    expect(page.get_by_role("region", name="Latest rows")).to_contain_text(MARKUP)
    button(page, "Cancel the batch").click()
    button(page, "Cancel 1 row").click()
    expect(page.get_by_role("heading", name="4 of 4 rows ended")).to_be_visible()
    results = list(csv.DictReader(downloaded(page, "CSV").splitlines()))
    assert [(row["said"], row["double"], row["status"]) for row in results] == [
        ("Grüße", "4", "completed"),
        (MARKUP, "6", "completed"),
        ("", "", "failed"),
        ("", "", "cancelled"),
    ]
