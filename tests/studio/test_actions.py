"""Starting, resolving, cancelling and forking, and what the pages then say."""

import csv
import os
import re

import pytest
from playwright.sync_api import expect

from tests.api.desk import (
    STAGES,
    WITHOUT_USAGE,
    act,
    await_calls,
    calls,
    furnish,
    open_gate,
    upload,
)
from tests.api.serving import TOKEN, Server
from tests.providers.servers import Ollama
from tests.studio.reviewing import sign_in
from tests.studio.test_run import button, choose_file, downloaded, field
from tests.support import Project

pytestmark = pytest.mark.browser

LONG = "12345678901234567890"
A_COMMAND = re.compile(r"lattice [a-z]+|\s--[a-z]")
WORKFLOWS = {
    "stages": STAGES,
    "write": """
input: {required: [text], properties: {text: {type: string, maxLength: 20}}}
nodes: {draft: {op: LLM_WRITE, input: $in.text, max_words: 5, out: $vars.reply}}
output: $vars.reply
""",
    "echo": """
input: {properties: {id: {type: integer}, extra: {}, note: {type: string}}}
nodes: {keep: {op: PACK, value: $in, out: $vars.kept}}
output: $vars.kept
""",
    "checked": """
nodes:
  gate: {op: PACK, value: checked, checks: ["$out != 'other'"], out: $vars.gate}
  call: {op: TOOL_CALL, tool: pay, args: {gate: $vars.gate}, after: gate}
output: 1
""",
    "dear": "nodes: {say: {op: LLM_WRITE, input: Hi, model: MEDIUM_PLAN, max_words: 5}}\noutput: 1",
    "later": """
input: {required: [kind], properties: {kind: {type: string}}}
nodes:
  kind: {op: SWITCH, value: $in.kind}
  reply: {op: WAIT, event: reply, key: $in.kind}
  nap: {op: WAIT, for: 2d}
  ask: {op: HUMAN, ask: "Well?"}
edges:
  - {from: kind, to: reply, when: $in.kind == "event"}
  - {from: kind, to: nap, when: $in.kind == "time"}
  - {from: kind, to: ask, when: $in.kind == "person"}
output: 1
""",
    "items": """
nodes:
  each:
    op: MAP
    over: [1, -1, 2]
    as: n
    on_error: keep
    body:
      nodes: {sign: {op: SWITCH, value: $tmp.n}, refuse: {op: FAIL, message: it is negative}}
      edges: [{from: sign, to: refuse, when: $tmp.n < 0}]
      output: $tmp.n
output: 1
""",
}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with Ollama("clerk") as model:
        config = f"""[models]
MEDIUM_PLAN = {{ model = "openai:clerk", base_url = "{model.url}", usd_per_mtok = [900, 900] }}
SMALL_EXEC = {{ model = "openai:clerk", base_url = "{model.url}" }}"""
        project = furnish(Project(tmp_path_factory.mktemp("desk")), config)
        for name, text in WORKFLOWS.items():
            project.workflow(text, name)
        with Server(project) as server:
            server.model = model
            yield server


def header(page):
    return page.locator("main header").first


def notice(page, text):
    return page.locator(".notice").filter(has_text=text)


def with_file(visit, desk, workflow, content, name="rows.csv", **options):
    page = visit(desk, f"/run?file={workflow}.yaml", **options)
    page.get_by_role("radio", name="A file of inputs").check()
    choose_file(page, content, name)
    return page


def test_a_doubled_click_or_a_held_key_pays_once_and_a_second_run_must_be_asked_for(desk, visit):
    open_gate(desk, "double")
    page = visit(desk, "/run?file=pay.yaml")
    field(page, "Gate").fill("double")
    button(page, "Run").dblclick(delay=120)
    expect(page.get_by_role("region", name="Result")).to_contain_text("Completed")
    field(page, "Gate").focus()
    page.keyboard.down("Control")
    for _ in range(15):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.keyboard.up("Control")
    expect(notice(page, "has been run once")).to_be_visible()
    assert calls(desk, "double") == 1

    first = page.url
    button(page, "Run it again").dblclick(delay=120)
    expect(page).not_to_have_url(first)
    expect(page.get_by_role("region", name="Result")).to_contain_text("Completed")
    assert calls(desk, "double") == 2


def test_a_file_that_is_run_again_is_paid_once_though_the_answer_is_lost(desk, visit):
    open_gate(desk, "lost-file")
    page = with_file(visit, desk, "pay", b"gate\nlost-file\n", tolerating="ERR_FAILED")

    def lose_the_answer(route):
        route.fetch(url=f"{route.request.url}&wait=50&filename=rows.csv", **as_a_file(route))
        route.abort()

    def as_a_file(route):
        # Playwright does not pass a form's files on.
        headers = route.request.headers | {"content-type": "text/csv"}
        return {"headers": headers, "post_data": b"gate\nlost-file\n"}

    page.route("**/api/batches?workflow=pay.yaml*", lose_the_answer, times=1)
    page.get_by_label("Run every row again").check()
    button(page, "Run 1 row").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    button(page, "Run 1 row").click()
    expect(header(page)).to_contain_text("Finished")
    assert calls(desk, "lost-file") == 1


def lose_the_reply(page, address):
    def lose(route):
        route.fetch(url=f"{route.request.url.partition('?')[0]}?wait=50")
        route.abort()

    page.route(address, lose, times=1)


def test_a_run_whose_reply_was_lost_is_paid_once_though_it_is_typed_again(desk, visit):
    open_gate(desk, "retyped")
    page = visit(desk, "/run?file=pay.yaml", tolerating="ERR_FAILED")
    lose_the_reply(page, "**/api/runs?stream=true")
    for said in ("may already have started", "has been run once"):
        page.reload()
        field(page, "Gate").fill("retyped")
        button(page, "Run").click()
        expect(notice(page, said)).to_be_visible()
    assert calls(desk, "retyped") == 1


def test_a_fork_whose_reply_was_lost_pays_once_and_its_original_points_to_it(desk, visit):
    open_gate(desk, "forked")
    address = f"/runs/{desk.run('pay.yaml', {'gate': 'forked'})['run_id']}?step=call"
    page = visit(desk, address, tolerating="ERR_FAILED")

    def fork():
        button(page, "Fork").click()
        page.get_by_label("Make calls that change things").check()
        button(page, "Fork, and make its calls").click()

    lose_the_reply(page, "**/fork")
    fork()
    expect(page.get_by_role("alert")).to_contain_text("may already have started")
    page.reload()
    heir = notice(page, "has taken over").get_by_role("link").get_attribute("href")
    fork()
    expect(page).to_have_url(desk.url + heir)
    assert calls(desk, "forked") == 2


def test_the_second_of_two_people_cannot_make_a_call_in_doubt_a_third_time(desk, visit):
    run_id = desk.run("lose.yaml", {"gate": "two"})["run_id"]
    first, second = pages = [visit(desk, f"/runs/{run_id}") for _ in range(2)]
    for page in pages:
        button(page, "Resolve").click()
        page.get_by_label("call it again").check()
    button(first, "Call it again").click()
    await_calls(desk, "two", 2)
    assert desk.api.get(f"/runs/{run_id}", params={"wait": 50}).json()["status"] == "in_doubt"
    button(second, "Call it again").click()
    expect(second.get_by_role("alert")).to_contain_text("acted on since you looked at it")
    assert calls(desk, "two") == 2


def test_a_cancelled_file_says_which_rows_acted_and_its_rest_can_be_run(desk, visit):
    content = b"gate,kind\nmid,lost\nmid,asks\n" + b"mid,paid\n" * 10
    page = with_file(visit, desk, "stages", content)
    button(page, "Run 12 rows").click()
    await_calls(desk, "mid", 8)
    notice(page, "1 row: in doubt").get_by_role("link", name="Show the rows").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("In doubt.*kind: lost")])
    page.go_back()
    button(page, "Cancel the batch").click()
    button(page, "Cancel 12 rows").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    open_gate(desk, "mid")
    expect(notice(page, "8 rows: cancelled after acting")).to_be_visible()
    expect(notice(page, "1 row: cancelled, may have acted")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text(A_COMMAND)
    assert [row["status"] for row in csv.DictReader(downloaded(page, "CSV").splitlines())] == [
        *("cancelled_in_doubt", "cancelled"),
        *["cancelled_after_acting"] * 8,
        *["cancelled"] * 2,
    ]

    page = with_file(visit, desk, "stages", content)
    button(page, "Run 12 rows").click()
    button(page, "Run the cancelled rows").click()
    assert calls(desk, "mid") == 8
    button(page, "Run 12 rows").click()
    expect(notice(page, "11 rows: waiting")).to_be_visible()
    expect(header(page)).to_contain_text("In doubt")
    assert (calls(desk, "mid"), calls(desk, "mid-lost")) == (10, 1)


def test_a_capped_file_says_so_keeps_its_cap_and_is_resumed_with_a_higher_one(desk, visit):
    page = with_file(visit, desk, "write", b"text\nIt is late\n")
    expect(button(page, "Run 1 row")).to_be_enabled()
    page.get_by_text("Spending caps").last.click()
    field(page, "Most tokens").last.fill("5")
    button(page, "Run 1 row").click()
    expect(header(page)).to_contain_text("Stopped at its cap")

    page = with_file(visit, desk, "write", b"text\nIt is late\n")
    button(page, "Run 1 row").click()
    expect(header(page)).to_contain_text("Stopped at its cap")
    expect(page.get_by_text("capped at 5 tokens")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text(A_COMMAND)
    assert desk.model.requests == []
    page.get_by_role("link", name="It is late").click()
    page.get_by_role("link", name="Open its batch").click()

    field(page, "Most dollars").fill("3")
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text("a limit in dollars cannot be kept")
    field(page, "Most dollars").fill("")
    field(page, "Most tokens").fill("5000")
    button(page, "Resume").click()
    expect(page.get_by_role("link", name="1 completed")).to_be_visible()


def test_a_bad_cap_is_shown_though_it_was_folded_away_and_a_good_one_stops_the_run(desk, visit):
    page = visit(desk, "/run?file=write.yaml")
    field(page, "Text").fill("It broke")
    page.get_by_text("Spending caps").click()
    field(page, "Most tokens").fill("1,5")
    page.get_by_text("Spending caps").click()
    button(page, "Run").click()
    expect(page.get_by_text("Write a whole number")).to_be_visible()
    field(page, "Most tokens").fill("5")
    button(page, "Run").click()
    result = page.get_by_role("region", name="Result")
    expect(result).to_contain_text(re.compile("Stopped at its cap.*0 model calls"))
    expect(result).not_to_contain_text(A_COMMAND)
    page.get_by_role("link", name="Open the run").click()
    button(page, "Resume").click()
    field(page, "Most tokens").fill("5000")
    page.keyboard.press("Enter")
    expect(header(page)).to_contain_text("Completed")


def test_a_fork_whose_value_breaks_a_check_is_refused_in_its_dialog(desk, visit):
    open_gate(desk, "checked")
    page = visit(desk, f"/runs/{desk.run('checked.yaml')['run_id']}?step=call")
    button(page, "Fork").click()
    button(page, "Replace an earlier result").click()
    field(page, "Replace the result of").fill("gate")
    field(page, "With this JSON").fill('"other"')
    page.get_by_label("Make calls that change things").check()
    button(page, "Fork, and make its calls").click()
    expect(page.get_by_role("dialog")).to_contain_text("the value for gate is not valid")
    runs = desk.api.get("/runs", params={"workflow": "checked"}).json()["items"]
    assert (len(runs), calls(desk, "other")) == (1, 0)


def test_long_numbers_are_exact_and_the_form_is_still_filled_after_going_back(desk, visit):
    page = visit(desk, "/run?file=echo.yaml")
    field(page, "Id").fill(LONG)
    field(page, "Extra").fill(f'{{"ids": [-{LONG}, 0.5, {LONG}.25]}}')
    button(page, "Run").click()
    page.get_by_role("region", name="Result").get_by_role("link", name="Inspect").click()
    shown = re.compile(rf"id{LONG}extra.*-{LONG},\s+0.5,\s+{LONG}.25", re.DOTALL)
    expect(field(page, "Output")).to_contain_text(shown)
    page.go_back()
    expect(field(page, "Id")).to_have_value(LONG)
    expect(field(page, "Extra")).to_have_value(re.compile(f"{LONG}.25"))
    assert f"{LONG}.25" in downloaded(page, "Download")


def test_signing_out_empties_the_form(desk, visit):
    page = visit(desk, "/run?file=echo.yaml")
    field(page, "Note").fill("private")
    button(page, "Sign out").click()
    sign_in(page, TOKEN)
    expect(field(page, "Note")).to_have_value("")


def test_a_column_that_matched_an_optional_field_can_be_left_out(desk, visit):
    page = with_file(visit, desk, "echo", b"id,note\n7,private\n")
    expect(field(page, "Column for note")).to_have_value("note")
    field(page, "Column for note").select_option("No column")
    expect(page.get_by_role("cell", name="private")).to_have_count(0)
    button(page, "Run 1 row").click()
    expect(page.get_by_role("link", name="1 completed")).to_be_visible()
    expect(page.get_by_role("region", name="Latest rows")).not_to_contain_text("private")


def test_reserved_money_reads_up_to_on_every_page(desk, visit, monkeypatch):
    monkeypatch.setattr(desk.model, "answer", WITHOUT_USAGE)
    batch = upload(desk, b"n\n1\n", "dear.yaml", wait=50).json()
    page = visit(desk, f"/batches/{batch['batch_id']}")
    expect(page.get_by_text("cost up to $")).to_be_visible()
    page.get_by_role("link", name="1 completed").click()
    expect(page.get_by_role("cell", name="up to $")).to_be_visible()
    page.get_by_role("link", name="dear").click()
    page.get_by_role("button", name="Done say").click()
    expect(page.get_by_text("up to $")).to_have_count(3)  # The run, its step and its call.


def test_an_interrupted_batch_says_so_and_is_resumed(desk, visit):
    rows = desk.project.write("held.csv", "gate\n" + "killed\n" * 10)
    home = {"LATTICE_HOME": str(desk.project.folder / ".lattice")}
    command = desk.project.spawn("run", "hold.yaml", "--input", rows, env=os.environ | home)
    await_calls(desk, "killed", 8)
    command.kill()
    command.communicate()
    (batch,) = desk.api.get("/batches", params={"workflow": "hold"}).json()["items"]
    page = visit(desk, f"/batches/{batch['batch_id']}")
    expect(notice(page, "8 rows: interrupted")).to_contain_text("Resume it to carry on")
    expect(page.locator("main")).not_to_contain_text("8 running")
    open_gate(desk, "killed")
    button(page, "Resume").click()
    button(page, "Carry on").click()
    expect(page.get_by_role("link", name="10 completed")).to_be_visible()


def test_rows_say_what_they_wait_for_and_all_of_it_fits_a_phone(desk, visit):
    batch = upload(desk, b"kind\nevent\ntime\nperson\n", "later.yaml", wait=50).json()
    page = visit(desk, f"/batches/{batch['batch_id']}", viewport={"width": 360, "height": 700})
    for what in ("a person", "an event", "a time"):
        expect(notice(page, f"1 row: waiting for {what}")).to_be_visible()
    expect(notice(page, "Review")).to_have_count(1)
    expect(page.locator("main")).not_to_contain_text(A_COMMAND)
    rows = page.get_by_role("region", name="Latest rows").locator(".scroll")
    assert rows.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_an_error_of_the_api_names_no_command(desk):
    run_id = desk.run("items.yaml")["run_id"]
    replies = [
        desk.api.get("/runs/run_none"),
        desk.api.get("/runs/batch_none"),
        desk.api.get("/batches/batch_none"),
        desk.api.get("/inbox/ask_none"),
        desk.api.post(f"/runs/{run_id}/fork", json={"at": "each[9]/sign"}),
    ]
    assert [each.text for each in replies if each.is_success or A_COMMAND.search(each.text)] == []


def test_a_trial_that_lacks_an_event_names_no_command(desk):
    run_id = desk.run("later.yaml", {"kind": "event"})["run_id"]
    fork = act(desk, run_id, "fork", at="reply").json()
    assert fork["error_code"] == "effects_not_allowed"
    assert not A_COMMAND.search(f"{fork['error']} {fork['next_step']}")


def test_the_failed_filter_finds_an_item_that_its_map_kept(desk, visit):
    page = visit(desk, f"/runs/{desk.run('items.yaml')['run_id']}")
    field(page, "Which steps").select_option("Failed or unsure")
    items = field(page, "Timeline").get_by_role("button", name=re.compile(r"^\w+ Item"))
    expect(items).to_have_text([re.compile("Item 1")])
