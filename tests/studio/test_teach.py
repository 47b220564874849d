import json

import pytest
from playwright.sync_api import expect

from tests.api.exports import LABELS, TRUTH, export
from tests.api.serving import Server
from tests.support import Project

pytestmark = pytest.mark.browser

READING_MS = 350


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(Project(tmp_path_factory.mktemp("teach"))) as server:
        yield server


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def on_show(page, after=None):
    row = page.locator("[aria-busy=false] > blockquote")
    expect(row).to_be_visible()
    if after:
        expect(row).not_to_have_text(after)
    page.wait_for_timeout(READING_MS)
    return row.inner_text()


def examples(server, name):
    lines = map(json.loads, server.project.read_lines(f"{name}/examples.jsonl"))
    return {each["input"]: each["expected"] for each in lines}


def test_from_an_export_to_its_results(server, visit):
    page = visit(server, "/teach")
    file = {"name": "May tickets.csv", "mimeType": "text/csv", "buffer": export()}
    page.get_by_label("Export").set_input_files(file)
    expect(page.get_by_role("radio", name="Customer message")).to_be_checked()
    button(page, "Name the labels").click()
    expect(page.get_by_text("Not asked about: 2 repeated and 2 empty.")).to_be_visible()
    expect(page.get_by_text("No clear label").first).to_be_visible()
    for label in LABELS:
        page.get_by_label("Label", exact=True).fill(label)
        page.keyboard.press("Enter")
        expect(button(page, f"Remove {label}")).to_be_visible()
    button(page, "Start answering").click()

    first = on_show(page)
    wrong = next(each for each in LABELS if each != TRUTH[first])
    page.keyboard.press(str(LABELS.index(wrong) + 1))
    on_show(page, after=first)
    assert examples(server, "May-tickets") == {first: wrong}
    page.keyboard.press("Control+z")
    expect(page.locator("blockquote")).to_have_text(first)
    assert examples(server, "May-tickets") == {}

    text = on_show(page)
    for _ in range(4):
        page.keyboard.press(str(LABELS.index(TRUTH[text]) + 1))
        text = on_show(page, after=text)
    page.reload()
    expect(page.get_by_text("3 answers taught, and 1 kept to test with")).to_be_visible()

    route = "/teach/May-tickets"
    for number in range(65):
        wanted = {"only_sample": number >= 41}
        asked = server.api.post(f"{route}/next", json=wanted).json()["question"]
        server.api.put(f"{route}/answers/{asked['row']}", json={"label": TRUTH[asked["text"]]})
    expect(page.get_by_text("From 39 test rows")).to_be_visible()
    expect(page.get_by_role("img", name="After 0 answers")).to_be_visible()
    page.get_by_role("radio", name="3. Results").check()
    button(page, "Guarantee it").click()
    expect(page.get_by_text("With 95% confidence, at most 10%")).to_be_visible()
    button(page, "Run 292 rows").click()
    expect(page.get_by_text("Download the results:")).to_be_visible()
    with page.expect_download() as download:
        button(page, "CSV").click()
    assert f"{first},{TRUTH[first]}" in download.value.path().read_text(encoding="utf-8-sig")


def test_on_a_phone_typing_and_doubled_presses_answer_nothing_else(server, visit):
    query = {"name": "phone", "column": "Customer message", "filename": "tickets.csv"}
    server.api.post("/teach", params=query, content=export()).raise_for_status()
    for label in LABELS:
        server.api.post("/teach/phone/labels", json={"name": label}).raise_for_status()
    page = visit(server, "/teach/phone?step=answer", viewport={"width": 340, "height": 700})

    first = on_show(page)
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 340
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.keyboard.type("tier 1 0 <b>")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Find or add a label")).to_have_value("tier 1 0 <b>")
    assert examples(server, "phone") == {}
    page.get_by_role("button", name="Answer with a new label").dblclick()
    second = on_show(page, after=first)
    page.keyboard.type("11")
    third = on_show(page, after=second)
    assert examples(server, "phone") == {first: "tier 1 0 <b>", second: "billing"}

    server.api.patch("/teach/phone/labels", json={"label": "login", "name": "access"})
    page.keyboard.press("3")
    expect(page.get_by_role("alert")).to_contain_text("renamed or merged")
    expect(page.get_by_role("button", name="access")).to_be_visible()
    assert on_show(page) == third


def test_a_search_that_loses_the_focus_to_the_next_row_answers_nothing(server, visit):
    query = {"name": "slow", "column": "Customer message", "filename": "tickets.csv"}
    server.api.post("/teach", params=query, content=export()).raise_for_status()
    for label in LABELS:
        server.api.post("/teach/slow/labels", json={"name": label}).raise_for_status()
    page = visit(server, "/teach/slow?step=answer")
    first, held = on_show(page), []
    page.route("**/answers/*", lambda route: held.append(route))
    page.keyboard.type("bill\n tier ")
    expect(page.locator("[aria-busy=true]")).to_be_visible()
    page.wait_for_timeout(100)
    held[0].continue_()
    on_show(page, after=first)
    page.keyboard.press("2")
    expect(page.get_by_text("Press Esc to use them")).to_be_visible()
    assert (len(held), examples(server, "slow")) == (1, {first: "billing"})
