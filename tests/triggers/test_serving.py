"""Folders and webhooks, on a real server."""

import io
import json
import shutil
import time

import pytest
from reportlab.pdfgen.canvas import Canvas

from tests.api.serving import eventually
from tests.triggers.office import ECHOING, arrival, ended, send, signed, status


def posted(office, word):
    return [line for line in office.project.read_lines("posted.log") if word in line]


def test_a_file_starts_one_run_and_a_copy_or_a_move_starts_none(office):
    path = office.project.write("inbox/2027/a.txt", "Invoice of apples")
    run = ended(office, arrival(office, "inbox", "2027/a.txt")["run_id"])
    assert (run["status"], run["input"]) == ("completed", {"text": "Invoice of apples"})

    shutil.copy(path, path.with_name("copy.txt"))
    path.rename(office.project.folder / "inbox/moved.txt")
    office.project.write("inbox/z.txt", "Invoice of pears")
    ended(office, arrival(office, "inbox", "z.txt")["run_id"])
    labels = {each["label"] for each in status(office, "inbox")["latest"]}
    assert labels.isdisjoint({"2027/copy.txt", "moved.txt"})
    assert posted(office, "apples") == ["Invoice of apples"]


def test_a_table_gives_a_batch_and_an_edit_posts_only_its_new_rows(office):
    office.project.write("inbox/rows.csv", "Text,other\nrow one,1\nrow two,2\n")
    batch = arrival(office, "inbox", "rows.csv")["batch_id"]
    office.api.get(f"/batches/{batch}", params={"wait": 50})
    assert office.api.get(f"/batches/{batch}/results").text.count("completed") == 2
    assert sorted(posted(office, "row ")) == ["row one", "row two"]

    office.project.write("inbox/rows.csv", "Text,other\nrow one,1\nrow two,2\nrow three,3\n")
    eventually(lambda: posted(office, "row three"))
    edited = arrival(office, "inbox", "rows.csv")["batch_id"]
    office.api.get(f"/batches/{edited}", params={"wait": 50})
    assert sorted(posted(office, "row ")) == ["row one", "row three", "row two"]


def test_a_reviewer_sees_the_original_of_a_file(office):
    canvas = Canvas(pdf := io.BytesIO())
    canvas.drawString(72, 720, "Invoice 4711 of the glazier, total 120.00")
    canvas.save()
    (office.project.folder / "review/bill.pdf").write_bytes(pdf.getvalue())
    ended(office, arrival(office, "review", "bill.pdf")["run_id"])
    (question,) = office.api.get("/inbox", params={"workflow": "review"}).json()["items"]
    originals = office.api.get(f"/inbox/{question['request_id']}/originals")
    assert "bill.pdf" in originals.text


def test_a_missing_folder_is_shown_and_is_watched_once_it_is_there(office):
    eventually(lambda: status(office, "later")["failures"] >= 2)
    failing = status(office, "later")
    assert failing["health"] == "failing"
    assert "later: there is no such folder" in failing["last_error"]
    assert failing["failing_since"] < failing["last_error_at"]

    office.project.write("later/a.txt", "At last")
    arrival(office, "later", "a.txt")
    eventually(lambda: status(office, "later")["health"] == "working")
    mended = status(office, "later")
    assert (mended["failures"], mended["failing_since"]) == (0, None)
    assert "no such folder" in mended["last_error"]


def test_what_could_not_start_is_retried_once_the_workflow_is_mended(office):
    project = office.project
    project.write("edited/old.txt", "Before the edit")
    old = arrival(office, "edited", "old.txt")
    project.write("edited/other.csv", "body\nanother column\n")
    project.write("edited/junk.zip", "no document")
    assert "`map`" in arrival(office, "edited", "other.csv", "unreadable")["note"]
    junk = arrival(office, "edited", "junk.zip", "unreadable")

    project.write("edited.yaml", "lattice: 1\nname: edited\nnodes: {a: {op: NO_SUCH_OP}}")
    eventually(lambda: "NO_SUCH_OP" in status(office, "edited")["last_error"])
    gone = project.write("edited/new.json", '{"body": "While it was broken"}')
    arrival(office, "edited", "new.json", "waiting")
    gone.unlink()
    reply = send(office, "edits", "held", b'{"body": "So was this"}')
    assert (reply.status_code, reply.json()["note"]) == (202, "its workflow cannot run")

    project.workflow(ECHOING.replace("text", "body"), "edited")
    run = ended(office, arrival(office, "edited", "new.json")["run_id"])
    assert run["output"] == {"body": "While it was broken"}
    assert arrival(office, "edited", "other.csv")["batch_id"]
    held = arrival(office, "edits", "held")
    assert send(office, "edits", "held", b"{}").json()["run_id"] == held["run_id"]
    assert arrival(office, "edited", "old.txt") == old

    assert status(office, "edited")["held"] == [junk]
    assert status(office, "edited")["health"] == "failing"
    office.api.post(f"/triggers/edited/arrivals/{junk['key']}/dismiss").raise_for_status()
    eventually(lambda: status(office, "edited")["health"] == "working")


def test_an_unreadable_file_blocks_no_other_and_goes_when_it_is_removed(office):
    bad = office.project.write("inbox/bad.pdf", "%PDF-1.7 nonsense %%EOF")
    (link := bad.with_name("link.txt")).symlink_to(office.project.folder / "lattice.toml")
    office.project.write("inbox/good.txt", "Invoice of plums")
    arrival(office, "inbox", "good.txt")
    arrival(office, "inbox", "bad.pdf", "unreadable")
    assert "it is a link" in arrival(office, "inbox", "link.txt", "unreadable")["note"]
    bad.unlink()
    link.unlink()
    eventually(lambda: status(office, "inbox")["health"] == "working")
    assert status(office, "inbox")["held_count"] == 0


def test_a_senders_retry_gets_the_same_run_and_a_new_id_a_new_one(office):
    body = json.dumps({"text": "Order of figs"}).encode()
    first, retry, other = (send(office, "orders", each, body).json() for each in "aab")
    assert first == retry != other
    assert [ended(office, each["run_id"])["status"] for each in (first, other)] == ["completed"] * 2
    assert len(posted(office, "figs")) == 2


def test_a_request_may_bring_a_table(office):
    reply = send(office, "orders", "table", b"text\nkiwi\nlime\n", {"content-type": "text/csv"})
    assert reply.json()["batch_id"]
    eventually(lambda: posted(office, "kiwi") and posted(office, "lime"))


@pytest.mark.parametrize(
    "headers",
    [
        lambda body: {},
        lambda body: signed("x", b"{}"),
        lambda body: signed("y", body) | {"webhook-id": "x"},
        lambda body: signed("x", body, at=time.time() - 400),
        lambda body: signed("x", body, at=time.time() + 400),
        lambda body: signed("x", body, secret="whsec_" + "A" * 44),
        lambda body: signed("x", body) | {"webhook-timestamp": "nan"},
    ],
)
def test_a_request_that_is_not_signed_just_now_is_refused(office, headers):
    body = b'{"text": "Not signed"}'
    reply = office.stranger.post(f"{office.url}/hooks/orders", content=body, headers=headers(body))
    assert (reply.status_code, reply.json()["code"]) == (401, "bad_signature")
    orders = status(office, "orders")
    assert "a request was refused" in orders["last_error"]
    assert orders["health"] == "working"
    assert "x" not in {each["label"] for each in orders["latest"]}


def test_other_requests_are_refused_without_telling_of_the_set_up(office):
    assert send(office, "orders", "large", b" " * (8 * 2**20 + 1)).status_code == 413
    assert send(office, "inbox", "a", b"{}").status_code == 404
    reply = send(office, "unset", "a", b"{}")
    assert reply.status_code == 503
    assert "NO_SUCH_SECRET" not in reply.text
    assert "$NO_SUCH_SECRET holds no secret" in status(office, "unset")["last_error"]
    assert office.reviewer.get("/triggers").status_code == 403


def test_the_command_shows_what_the_server_does(office, monkeypatch):
    send(office, "orders", "seen-from-outside", b'{"text": "Order of nuts"}')
    monkeypatch.chdir(office.project.folder)
    monkeypatch.setenv("LATTICE_HOME", str(office.project.folder / ".lattice"))
    said = office.project.lattice("triggers")
    assert said.status == 1
    assert "orders: working\n  Signed requests to /hooks/orders, for post.yaml" in said.out
    assert "seen-from-outside  started run_" in said.out
    assert "unset: failing since" in said.out
    assert office.project.lattice("triggers", "orders", "--json").line == status(office, "orders")
    assert "did you mean `orders`" in office.project.lattice("triggers", "order").err
