import re

import pytest
from playwright.sync_api import expect

from tests.api.serving import Server, eventually
from tests.support import Project

pytestmark = pytest.mark.browser

BANK = """
from pathlib import Path

def pay(payee: str, amount: float) -> str:
    Path(__file__).with_name("paid.txt").write_text(f"{amount:g} to {payee}")
    return "sent"
"""
FLOW = """\
# Finance owns this file.
lattice: 1
name: payments
input:
    type: object
    required: [amount]
    properties: {amount: {type: number}}

nodes:
    start: {op: PACK, value: $in.amount}   # Nothing yet.
    ask:
        op: HUMAN
        ask: 'Pay it?'   # Keep this short.
        out: $vars.answer
    pay: {op: TOOL_CALL, tool: pay, args: {payee: us, amount: $in.amount}, join: any}

edges:
- {from: start, to: ask, when: $in.amount > 50}
- {from: start, to: pay, when: $in.amount <= 50}   # Small ones.
- {from: ask, to: pay, when: $vars.answer.approved}
policies:
- {name: large-ones-are-approved, tool: pay, require: $args.amount <= 50 or approved()}
output: {}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("desk"))
    project.write("lattice.toml", '[tools]\npay = { python = "bank:pay" }')
    project.write("bank.py", BANK)
    with Server(project) as server:
        yield server


@pytest.fixture
def opened(server, visit, request):
    def opened(text=FLOW):
        file = server.project.write(f"{request.node.name[:40]}.yaml", text)
        return visit(server, f"/build?file={file.name}"), file

    return opened


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def block(page, path):
    return page.locator(f'[data-node="{path}"] > button')


def enter(page, label, text):
    field(page, label).fill(text)
    field(page, label).press("Enter")


def add(page, title, path):
    button(page, f"Add {title}").click()
    expect(block(page, path)).to_have_attribute("aria-pressed", "true")


def verdict(page, text):
    expect(page.locator('[aria-label="Check"][aria-busy="false"]')).to_contain_text(text)


def save(page):
    button(page, "Save").click()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()


def test_a_workflow_is_built_from_blocks_saved_run_and_approved(server, visit):
    page = visit(server, "/build")
    button(page, "New workflow").click()
    enter(page, "File name", "refunds")
    button(page, "Add a field to Input").click()
    enter(page, "Name of field", "amount")
    field(page, "Type of amount").select_option("Number")
    button(page, "Add Policies").click()
    policy = page.locator('[data-path="policies.0"]')
    field(policy, "Name").fill("asked-first")
    field(policy, "Tool").select_option("pay")
    field(policy, "Require").click()
    page.get_by_role("option", name="approved()").click()

    button(page, "Add Tool").drag_to(page.get_by_role("region", name="Graph"))
    expect(block(page, "tool")).to_have_attribute("aria-pressed", "true")
    enter(page, "Id", "send")
    expect(block(page, "send")).to_be_visible()
    field(page, "Tool").select_option("pay")
    field(page, "payee").press_sequentially("$te")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    field(page, "amount").fill("$in.amount")
    verdict(page, "policy asked-first can be broken at send")

    button(page, "Workflow settings").click()
    add(page, "Person", "person")
    field(page, "Ask").fill("Refund $in.am")
    page.get_by_role("option", name="$in.amount").click()
    handle = page.locator('[data-node="person"] > .source')
    handle.drag_to(page.locator('[data-node="send"] > .target'), force=True, steps=5)
    expect(field(page, "When")).to_have_value("$vars.person.approved")
    verdict(page, "Safe to run")

    button(page, "Save and run").click()
    field(page, "Text").fill("Ada")
    field(page, "Amount").fill("12.5")
    button(page, "Run").click()
    expect(page.locator('[data-node="person"]')).to_have_attribute("data-state", "waiting")
    assert not server.project.read_lines("paid.txt")
    page.get_by_role("navigation").get_by_role("link", name="Review").click()
    expect(page.get_by_role("heading", name="Refund 12.5")).to_be_visible()
    page.get_by_role("button", name=re.compile("^Approve")).click()
    assert eventually(lambda: server.project.read_lines("paid.txt")) == ["12.5 to Ada"]
    assert server.project.read_lines("refunds.yaml")[8:] == [
        "nodes:",
        "  send:",
        "    op: TOOL_CALL",
        "    tool: pay",
        "    args: {payee: $in.text, amount: $in.amount}",
        "    out: $vars.tool",
        "  person:",
        "    op: HUMAN",
        "    ask: Refund {{ $in.amount }}",
        "    out: $vars.person",
        "edges:",
        "  - {from: person, to: send, when: $vars.person.approved}",
        "output: {}",
        "policies:",
        "  - {name: asked-first, tool: pay, require: approved()}",
    ]


def test_edits_keep_comments_and_can_be_undone_and_redone(opened):
    page, file = opened()
    block(page, "ask").click()
    field(page, "Ask").press("End")
    field(page, "Ask").press_sequentially(" It's due.")
    enter(page, "Id", "confirm")
    expect(block(page, "confirm")).to_be_visible()
    save(page)
    edited = re.sub(r"ask(?=:\n|,)", "confirm", FLOW).replace("it?'", "it? It''s due.'")
    assert file.read_text() == edited

    block(page, "start").click()
    page.keyboard.press("Delete")
    expect(block(page, "start")).to_have_count(0)
    page.get_by_role("radio", name="YAML").check()
    text = field(page, "The workflow's text")
    expect(text).not_to_have_value(re.compile("start"))
    page.keyboard.press("Control+z")
    expect(text).to_have_value(edited)
    while button(page, "Undo").is_enabled():
        button(page, "Undo").click()
    expect(text).to_have_value(FLOW)
    button(page, "Redo").click()
    expect(text).to_have_value(re.compile(r"Pay it\? "))


def test_a_counterexample_lights_up_its_path(opened):
    page, _ = opened()
    page.locator('button[data-edge="start to pay"]').click()
    field(page, "When").fill("$in.amount <= 500")
    page.get_by_role("button", name="Show how").click()
    expect(field(page, "How it happens")).to_contain_text("pay calls pay with")
    expect(block(page, "pay")).to_have_attribute("aria-pressed", "true")
    expect(page.locator('g[data-edge="start to pay"]')).to_have_attribute("data-lit", "true")
    expect(page.locator('g[data-edge="ask to pay"]')).to_have_attribute("data-lit", "false")

    button(page, "Line 15").click()
    expect(field(page, "The workflow's text")).to_be_focused()
    chosen = "area => area.value.slice(area.selectionStart, area.selectionEnd)"
    assert field(page, "The workflow's text").evaluate(chosen).startswith("pay: {op: TOOL_CALL")


def test_an_edit_made_elsewhere_is_not_overwritten_and_nothing_is_lost(opened):
    page, file = opened()
    field(page, "Description").fill("Mine.")
    expect(page.get_by_text("Unsaved")).to_be_visible()
    page.get_by_role("link", name="Workflows").click()
    page.get_by_role("link", name=file.name).click()
    expect(field(page, "Description")).to_have_value("Mine.")
    leaving = "() => !dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert page.evaluate(leaving)

    file.write_text(theirs := FLOW + "# Theirs.\n")
    button(page, "Save").click()
    expect(field(page, "Changed elsewhere")).to_contain_text("+ # Theirs.")
    expect(field(page, "Changed here")).to_contain_text("+ description: Mine.")
    button(page, "Save mine as a copy").click()
    button(page, "Create").click()
    expect(page).to_have_url(re.compile("-copy.yaml"))
    assert file.read_text() == theirs
    assert "description: Mine." in file.with_stem(f"{file.stem}-copy").read_text()
    assert not page.evaluate(leaving)


def test_a_map_is_given_a_body_by_keyboard(server, opened):
    notes = "{required: [notes], properties: {notes: {items: {type: string}}}}"
    page, file = opened(f"lattice: 1\nname: m\ninput: {notes}\nnodes: {{}}\noutput: $vars.map\n")
    for title, path in [("Map", "map"), ("Pack", "map/pack"), ("Pack", "map/pack_2")]:
        button(page, f"Add {title}").press("Enter")
        expect(block(page, path)).to_have_attribute("aria-pressed", "true")
    field(page, "Value").fill("Re: {{ $tmp.pack }}")
    block(page, "map").press("Enter")
    expect(field(page, "Over")).to_have_value("$in.notes")
    field(page, "Output").fill("$tmp.pack_2")
    verdict(page, "Safe to run")
    page.keyboard.press("Control+s")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert server.run(file.name, {"notes": ["a", "b"]})["output"] == ["Re: a", "Re: b"]


def test_a_switch_hands_its_labels_to_new_edges_and_an_edge_can_be_changed(opened):
    page, file = opened("lattice: 1\nname: s\nnodes: {}\noutput: {}\n")
    add(page, "Classify", "classify")
    enter(page, "Label 2", "other")
    add(page, "Switch", "switch")
    add(page, "Fail", "fail")
    button(page, "Add Pack").drag_to(block(page, "switch"))
    expect(page.locator('button[data-edge="switch to pack"]')).to_have_text("other")
    page.locator('button[data-edge="switch to fail"]').click()
    page.keyboard.press("Delete")
    expect(page.locator('[data-edge="switch to fail"]')).to_have_count(0)
    block(page, "classify").click()
    field(page, "Connect to").select_option("fail")
    button(page, "Connect").click()
    button(page, "To fail").click()
    field(page, "failed").check()
    save(page)
    assert file.read_text().splitlines()[-4:-1] == [
        "  - {from: classify, to: switch}",
        "  - {from: switch, to: pack, case: other}",
        "  - {from: classify, to: fail, outcome: [failed]}",
    ]


def test_every_op_has_a_block_and_a_form_with_all_its_keys(server, opened):
    definitions = server.api.get("/workflows/catalogue").json()["workflow_schema"]["$defs"]
    page, _ = opened("lattice: 1\nname: all\nnodes: {}\noutput: {}\n")
    for op in definitions["node"]["properties"]["op"]["enum"]:
        page.locator(f'.palette [title^="{op}:"]').click()
        keys = definitions[op]["properties"].keys() - {"op", "body", "after"}
        boxes = ", ".join(f'.inspector > :not(section) [data-path="{key}"]' for key in keys)
        expect(page.locator(boxes)).to_have_count(len(keys))
        button(page, "Workflow settings").click()


def test_broken_yaml_opens_as_text_and_gives_blocks_once_mended(opened):
    page, _ = opened(FLOW.replace("'Pay it?'", "'<script>alert(1)</script>"))
    verdict(page, "not valid YAML")
    field(page, "The workflow's text").fill(FLOW.replace("Pay it?", "<script>alert(1)</script>"))
    verdict(page, "Safe to run")
    page.get_by_role("radio", name="Blocks").check()
    expect(block(page, "ask")).to_contain_text("<script>alert(1)</script>")
