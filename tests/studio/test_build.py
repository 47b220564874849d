import re

import pytest
from playwright.sync_api import expect

from tests.api.serving import TOKEN, Server, eventually
from tests.studio.bench import (
    FLOW,
    add,
    block,
    button,
    come_back,
    enter,
    field,
    payments_project,
    save,
    verdict,
)

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(payments_project(tmp_path_factory.mktemp("desk"))) as server:
        yield server


@pytest.fixture
def opened(server, visit, request):
    def opened(text=FLOW):
        file = server.project.write(f"{request.node.originalname[:40]}.yaml", text)
        return visit(server, f"/build?file={file.name}"), file

    return opened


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
        "output: $vars.tool ?? null",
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


def retype(page, label, text):
    """Backspaces a value away, lets the server see it gone, and types another."""
    field(page, label).press("End")
    while field(page, label).input_value():
        page.keyboard.press("Backspace")
    page.wait_for_function("() => !document.querySelector('[aria-label=Check][aria-busy=true]')")
    page.keyboard.type(text)


def test_a_value_that_is_emptied_and_typed_again_is_one_change_in_place(opened):
    args = "\n        args:\n            payee: 'us'   # Ours.\n            amount: 5   # Flat."
    text = FLOW.replace(
        " {op: TOOL_CALL, tool: pay, args: {payee: us, amount: $in.amount}, join: any}",
        f"\n        op: TOOL_CALL\n        tool: pay{args}\n        join: any",
    )
    page, file = opened(text)
    block(page, "ask").click()
    retype(page, "Ask", "Send it?")
    block(page, "pay").click()
    retype(page, "payee", "them")
    retype(page, "amount", "-7.5")
    save(page)
    edited = text.replace("Pay it", "Send it").replace("'us'", "'them'")
    assert file.read_text() == edited.replace("amount: 5 ", "amount: -7.5 ")
    button(page, "Undo").click()
    expect(field(page, "amount")).to_have_value("5")
    expect(field(page, "payee")).to_have_value("them")


def test_enter_commits_a_line_and_a_long_number_stays_exact(opened):
    page, file = opened(FLOW.replace("value: $in.amount}", "value: 12345678901234567890}"))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    block(page, "start").click()
    expect(field(page, "Value")).to_have_value("12345678901234567890")
    enter(page, "Value", "12345678901234567891")
    block(page, "pay").click()
    enter(page, "amount", "42")
    page.evaluate("navigator.clipboard.writeText('A-1\\r\\n')")
    field(page, "payee").select_text()
    page.keyboard.press("Control+v")
    page.keyboard.type("7\n")
    block(page, "ask").click()
    field(page, "Ask").press("End")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("Two\nThree")
    save(page)
    assert "value: 12345678901234567891}" in file.read_text()
    assert "args: {payee: A-17, amount: 42}" in file.read_text()
    assert "Pay it?\n            Two\n            Three\n" in file.read_text()


def test_a_switch_with_no_label_left_gets_a_default_edge_and_follows_a_renamed_label(opened):
    page, file = opened(
        "lattice: 1\nname: s\noutput: 1\nnodes:\n"
        "  kind: {op: LLM_CLASSIFY, labels: [bill, other], out: $vars.kind}\n"
        "  route: {op: SWITCH, value: $vars.kind, after: kind}\n"
        "  stop: {op: FAIL, message: No.}\n"
        "edges:\n  - {from: route, to: stop, case: [bill, other]}\n"
    )
    block(page, "route").click()
    add(page, "Pack", "pack")
    block(page, "kind").click()
    enter(page, "Label 1", "invoice")
    save(page)
    assert file.read_text().splitlines()[-2:] == [
        "  - {from: route, to: stop, case: [invoice, other]}",
        "  - {from: route, to: pack, default: true}",
    ]
    page.locator('button[data-edge="route to pack"]').click()
    field(page, "Case").press_sequentially("other")
    save(page)
    assert file.read_text().splitlines()[-1] == "  - {from: route, to: pack, case: other}"


def test_a_new_block_reads_the_inputs_text_and_the_output_follows_until_it_is_set(opened):
    given = "{required: [id, body], properties: {id: {type: string}, body: {type: string}}}"
    page, file = opened(f"lattice: 1\nname: n\ninput: {given}\nnodes: {{}}\noutput: {{}}\n")
    add(page, "Extract", "extract")
    add(page, "Write", "write")
    expect(field(page, "Input")).to_have_value("$in.body")
    button(page, "Workflow settings").click()
    expect(field(page, "Output")).to_have_value("$vars.write")
    field(page, "Output").fill("")
    enter(page, "Output", "$vars.write")
    block(page, "write").click()
    add(page, "Pack", "pack")
    save(page)
    assert file.read_text().endswith("\noutput: $vars.write\n")


def test_a_name_that_cannot_be_taken_stays_and_says_why(opened):
    page, _ = opened()
    block(page, "ask").click()
    for name, why in [("pay", "“pay” is taken"), ("two words", "Begin with a letter")]:
        field(page, "Id").fill(name)
        page.keyboard.press("Tab")
        expect(page.get_by_role("alert")).to_contain_text(why)
        expect(field(page, "Id")).to_have_value(name)
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()


def test_keys_that_are_typed_delete_and_undo_nothing_else(opened):
    page, file = opened()
    field(page, "Description").fill("Mine.")
    block(page, "ask").click()
    page.keyboard.type("Pax")
    page.keyboard.press("Backspace")
    block(page, "ask").click()
    block(page, "pay").press("Delete")
    field(page, "Id").press_sequentially("x")
    page.keyboard.press("Control+z")
    expect(field(page, "Id")).to_have_value("ask")
    save(page)
    assert file.read_text() == FLOW.replace("input:", "description: Mine.\ninput:")


def test_what_is_typed_while_a_rename_is_on_its_way_reaches_the_renamed_block(opened):
    page, file = opened()
    block(page, "ask").click()
    held = []
    page.route("**/api/workflows/edit", lambda route: held.append(route), times=1)
    enter(page, "Id", "confirm")
    retype(page, "Ask", "Send it?")
    expect(field(page, "Id")).to_have_value("confirm")
    held[0].continue_()
    save(page)
    assert file.read_text() == re.sub(r"ask(?=:\n|,)", "confirm", FLOW).replace("Pay it", "Send it")


def test_blocks_that_are_added_faster_than_the_server_answers_all_arrive(opened):
    page, _ = opened()
    held = []
    expect(block(page, "ask")).to_be_visible()
    page.route("**/api/workflows/edit", lambda route: held.append(route), times=1)
    for _ in range(3):
        button(page, "Add Pack").click()
    held[0].continue_()
    expect(block(page, "pack_3")).to_be_visible()


def test_a_finding_opens_the_folded_field_that_it_is_about(opened):
    page, _ = opened(FLOW.replace("join: any}", "join: any, timeout: soon}"))
    page.locator(".finding button.note").click()
    expect(field(page, "Timeout")).to_be_in_viewport()


def test_a_tool_that_is_added_while_serving_asks_for_a_restart(server, opened):
    page, _ = opened(FLOW.replace("tool: pay, args", "tool: refund, args"))
    verdict(page, "there is no tool refund")
    config = server.project.folder / "lattice.toml"
    before = config.read_text()
    try:
        config.write_text(f'{before}\nrefund = {{ python = "bank:pay" }}')
        come_back(page)
        block(page, "pay").click()
        expect(field(page, "Settings")).to_contain_text("Restart Lattice to use refund")
        verdict(page, "restart Lattice to use refund")
    finally:
        config.write_text(before)


def ask(page, question):
    block(page, "ask").click()
    enter(page, "Ask", question)


def test_undo_never_crosses_a_reload_and_two_tabs_edits_to_different_lines_merge(opened):
    one, file = opened()
    ask(one, "Send it?")
    save(one)
    other = one.context.new_page()
    other.goto(one.url)
    field(other, "Name").first.fill("theirs")
    save(other)
    come_back(one)
    expect(one.get_by_role("heading", name="theirs")).to_be_visible()
    expect(button(one, "Undo")).to_be_disabled()
    one.keyboard.press("Control+z")
    save(one)
    both = FLOW.replace("Pay it", "Send it").replace("payments", "theirs")
    assert file.read_text() == both

    file.write_text(both := both.replace("op: HUMAN", "op: HUMAN  # The line above."))
    ask(one, "Wire it?")
    for _ in range(2):
        one.keyboard.press("Control+s")
    expect(one.get_by_text("were merged with yours")).to_be_visible()
    expect(one.get_by_text("Saved", exact=True)).to_be_visible()
    assert file.read_text() == both.replace("Send it", "Wire it")
    expect(button(one, "Undo")).to_be_disabled()


def test_edits_to_one_line_conflict_and_neither_is_lost(opened):
    page, file = opened()
    ask(page, "Mine?")
    page.get_by_role("link", name="Workflows").click()
    page.get_by_role("link", name=file.name).click()
    leaving = "() => !dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert page.evaluate(leaving)

    file.write_text(theirs := FLOW.replace("Pay it?", "Theirs?"))
    button(page, "Save").click()
    expect(field(page, "Changed elsewhere")).to_contain_text("ask: 'Theirs?'")
    expect(field(page, "Changed here")).to_contain_text("ask: 'Mine?'")
    button(page, "Load theirs").click()
    expect(block(page, "ask")).to_contain_text("Theirs?")
    button(page, "Bring mine back").click()
    button(page, "Save").click()
    expect(field(page, "Changed elsewhere")).to_be_visible()
    file.write_text(theirs := theirs.replace("Theirs?", "Unseen?"))
    button(page, "Overwrite theirs").click()
    expect(field(page, "Changed elsewhere")).to_contain_text("Unseen?")
    button(page, "Save mine as a copy").click()
    button(page, "Create").click()
    expect(page).to_have_url(re.compile("-copy.yaml"))
    assert file.read_text() == theirs
    assert "Mine?" in file.with_stem(f"{file.stem}-copy").read_text()
    assert not page.evaluate(leaving)


def test_a_merge_with_errors_that_neither_side_had_is_not_saved(opened):
    page, file = opened()
    field(page, "Description").fill("Mine.")
    file.write_text(theirs := f"{FLOW}description: Theirs.\n")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("do not work together")
    button(page, "Merge, and mend it here").click()
    expect(field(page, "The workflow's text")).to_have_value(re.compile("Mine.*Theirs", re.DOTALL))
    assert file.read_text() == theirs


def test_a_file_that_is_emptied_or_replaced_on_disk_gives_the_conflict_dialog(opened):
    page, file = opened()
    ask(page, "Mine?")
    file.write_text("password: not a workflow\n")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("it is not a workflow")
    expect(button(page, "Save mine as a copy")).to_be_visible()
    button(page, "Cancel").click()
    file.write_text("")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("has been emptied")
    button(page, "Overwrite theirs").click()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert file.read_text() == FLOW.replace("Pay it?", "Mine?")


def test_signing_out_asks_first_and_then_leaves_no_edit_in_any_tab(opened):
    page, _ = opened()
    beside = page.context.new_page()
    beside.goto(page.url)
    block(beside, "ask").click()
    enter(beside, "Ask", "Left behind?")
    expect(block(beside, "ask")).to_contain_text("Left behind?")
    button(page, "Sign out").click()
    button(page, "Discard them, and sign out").click()
    enter(beside, "Token or link", TOKEN)
    expect(block(beside, "ask")).to_contain_text("Pay it?")
    assert "Left behind" not in page.evaluate("JSON.stringify(localStorage)")


def test_edits_outlive_a_server_that_restarts_with_a_new_token_a_reload_and_the_tab(
    tmp_path, visit
):
    project = payments_project(tmp_path)
    file = project.write("flow.yaml", FLOW)
    with Server(project) as first:
        page = visit(first, "/build?file=flow.yaml", tolerating="net::ERR_")
        block(page, "ask").click()
    field(page, "Ask").fill("")
    field(page, "Ask").press_sequentially("Send it?")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Your edits are kept")

    port = first.url.rpartition(":")[2]
    with Server(project, "--port", port, env={"LATTICE_TOKEN": "the-token-after-a-restart"}):
        expect(field(page, "Token or link")).to_be_visible()
        page.reload()
        enter(page, "Token or link", "the-token-after-a-restart")
        expect(block(page, "ask")).to_contain_text("Send it?")
        field(page, "Name").first.fill("later")
        context, address = page.context, page.url
        beside = context.new_page()
        beside.goto(address)
        expect(block(beside, "ask")).to_contain_text("Pay it?")
        page.close()
        eventually(lambda: len(beside.evaluate("navigator.locks.query()")["held"]) == 1)
        page = beside
        page.reload()
        expect(page.get_by_text("Your unsaved edits were kept.")).to_be_visible()
        save(page)
        page.close()
    assert file.read_text() == FLOW.replace("Pay it", "Send it").replace("payments", "later")
