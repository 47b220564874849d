import json
import re

import pytest
from playwright.sync_api import expect

from tests.api.office import INVOICE, READ, SCRIPT, open_office, unsure

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office")) as office:
        yield office


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def row(page, name):
    return page.get_by_label("Timeline").get_by_role("button", name=re.compile(name))


def test_a_run_is_found_and_its_repair_inspected_with_script_tags_as_text(office, visit):
    script = {"read": [READ | {"supplier": f"{SCRIPT} Inc"}, {"supplier": "ACME GmbH"}]}
    run_id = office.scripted("invoices", {"text": f"{SCRIPT} {INVOICE}"}, script)
    office.scripted("tickets", {"text": "Something else"}, {"team": "tech"})
    page = visit(office, "/runs")
    page.get_by_role("searchbox").fill("acme gmbh")
    expect(page).to_have_url(re.compile(r"text=acme\+gmbh"))
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text(SCRIPT)
    page.get_by_role("link", name=run_id).click()

    expect(page.get_by_label("Input", exact=True)).to_contain_text(SCRIPT)
    row(page, "Done read").click()
    expect(page.get_by_role("deletion")).to_contain_text(f'"supplier": "{SCRIPT} Inc"')
    expect(page.get_by_role("insertion")).to_contain_text('"supplier": "ACME GmbH"')
    page.get_by_text(re.compile(r"^Prompt")).last.click()
    expect(page.get_by_text("An earlier answer was rejected")).to_be_visible()
    expect(page.locator("main img, main script")).to_have_count(0)


def test_a_doubt_is_resolved_without_calling_again(office, visit):
    run_id = office.run("wires.yaml")["run_id"]
    page = visit(office, f"/runs/{run_id}")
    press(page, "Resolve")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("wire(amount=5)")
    expect(dialog.get_by_role("button", name="Resolve")).to_be_disabled()
    dialog.get_by_label("It acted").check()
    dialog.get_by_role("textbox", name="Its result").fill("receipt 8812")
    press(dialog, "Record the result")
    expect(page.get_by_label("Output", exact=True)).to_contain_text("receipt 8812")
    assert office.project.read_lines("ledger") == ["wired 5"]


def test_a_repeat_is_shown_as_one_and_its_call_can_be_made(office, visit, monkeypatch):
    monkeypatch.delenv("LATTICE_HOME")
    first = office.run("wires.yaml")["run_id"]
    office.project.spawn("resolve", first, "--done", '"receipt 1"').communicate()
    row_file = office.project.write("row.json", "{}")
    command = ("run", office.project.folder / "wires.yaml", "--input", row_file, "--json")
    held = json.loads(office.project.spawn(*command).communicate()[0])
    before = len(office.project.read_lines("ledger"))
    page = visit(office, f"/runs/{held['run_id']}")
    expect(page.get_by_text("Nothing was done: this repeats")).to_contain_text(held["repeat_of"])
    press(page, "Make the calls")
    press(page.get_by_role("dialog"), "Make them again")
    expect(page.get_by_role("button", name="Resolve")).to_be_visible()
    assert len(office.project.read_lines("ledger")) == before + 1


def test_a_failed_run_is_resumed_live_then_replayed_and_forked(office, visit):
    gate = office.project.write("door", "")
    run_id = office.run("gated.yaml", {"name": "door"})["run_id"]
    page = visit(office, f"/runs/{run_id}")
    dialog, output = page.get_by_role("dialog"), page.get_by_label("Output", exact=True)
    expect(page.get_by_role("alert")).to_contain_text("it is empty")
    gate.unlink()
    press(page, "Resume")
    press(dialog, "Resume")
    expect(page.locator(".inspect-graph [data-state=running]")).to_contain_text("wait")
    office.project.write("door.new", "open").replace(gate)
    expect(output).to_contain_text("open!")

    press(page, "Replay")
    press(dialog, "Replay")
    expect(dialog).to_contain_text("The replay matches at every step.")
    page.keyboard.press("Escape")

    row(page, "Done shout").click()
    press(page, "Fork")
    expect(dialog.get_by_label("Run again from")).to_have_value("shout")
    press(dialog, "Replace an earlier result")
    dialog.get_by_label("Replace the result of").fill("wait")
    dialog.get_by_label("With this JSON").fill('"shut"')
    press(dialog, "Fork")
    expect(output).to_contain_text("shut!")
    expect(page.get_by_role("link", name="Forked from")).to_have_attribute(
        "href", f"/runs/{run_id}"
    )


def test_a_long_run_is_paged_and_is_cancelled_only_once_confirmed(office, visit):
    run_id = office.run("lines.yaml", {"amounts": [1] * 300 + [-1, 5000]})["run_id"]
    page = visit(office, f"/runs/{run_id}?step=lines[260]/size")
    expect(row(page, "Done size")).to_have_attribute("aria-current", "true")
    expect(row(page, r"^Done Item")).to_have_count(25)
    press(page, "Later steps")
    expect(row(page, "Done Item 299")).to_be_visible()
    page.get_by_label("Which steps").select_option("Unfinished")
    expect(row(page, r"^(Done|Failed|Waiting) Item")).to_have_text(re.compile("Item 301"))

    press(page, "Cancel")
    press(page.get_by_role("dialog"), "Go back")
    assert office.api.get(f"/runs/{run_id}").json()["status"] == "waiting"
    press(page, "Cancel")
    press(page.get_by_role("dialog"), "Cancel the run")
    expect(page.locator("main header").get_by_text("Cancelled")).to_be_visible()


def test_each_round_of_a_loop_has_its_own_steps(office, visit):
    page = visit(office, f"/runs/{office.run('doubling.yaml')['run_id']}")
    press(page, "3 steps inside grow")
    expect(row(page, "^Done Round")).to_contain_text(["Round 0", "Round 1", "Round 2"])
    press(page, "1 step inside Round 1")
    row(page, "Done twice").click()
    expect(page.get_by_role("region", name="grow[1]/twice").locator("pre")).to_have_text("4")
    page.locator('[data-node="grow/twice"] > button').click()
    expect(row(page, "^Done grow")).to_contain_text([f"grow[{n}]/twice" for n in range(3)])


def test_a_run_that_ended_unsure_is_not_shown_as_failed(office, visit):
    node = "{op: LLM_CLASSIFY, input: Hm, labels: [a, b], min_confidence: 0.8}"
    office.project.workflow(f"nodes: {{sort: {node}}}\noutput: 1", "wary")
    office.scripted("wary", {"subject": "Printer", "floor": 0}, {"sort": unsure("a")})
    cells = visit(office, "/runs?workflow=wary&status=failed").locator("tbody td")
    expect(cells.nth(1)).to_have_text("Unsure")
    expect(cells.nth(2)).to_contain_text("subject: Printer")
    expect(cells.nth(2)).to_contain_text("floor: 0")


def test_a_tall_graph_shows_the_block_that_its_run_has_reached(office, visit):
    chain = "".join(f"  n{n + 1}: {{op: PACK, value: 1, after: n{n}}}\n" for n in range(20))
    last = "  last: {op: HUMAN, ask: Well, after: n20}\n"
    office.project.workflow(f"nodes:\n  n0: {{op: PACK, value: 1}}\n{chain}{last}output: 1", "tall")
    page = visit(office, f"/run?file=tall.yaml&run={office.run('tall.yaml')['run_id']}")
    expect(page.locator("[data-node=last][data-state=waiting]")).to_be_in_viewport()
