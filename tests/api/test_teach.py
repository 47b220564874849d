import csv
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from lattice.server.teaching.curve import Outcome, trend_of
from tests.api.exports import LABELS, TRUTH, export
from tests.api.serving import Server
from tests.support import Project

FEW = list(TRUTH)[::18]
_names = (f"tickets-{number}" for number in count())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(Project(tmp_path_factory.mktemp("teach"))) as server:
        yield server


def upload(server, name, content, column="Customer message"):
    query = {"name": name, "column": column, "filename": "tickets.csv"}
    return server.api.post("/teach", params=query, content=content)


def results(server, batch):
    text = server.api.get(f"/batches/{batch['batch_id']}/results").content.decode("utf-8-sig")
    return {row["Customer message"]: row for row in csv.DictReader(text.splitlines())}


class Teacher:
    def __init__(self, server, texts=TRUTH, name=None):
        self.server, self.name = server, name or next(_names)
        if name is None:
            assert upload(server, self.name, export(texts)).status_code == 201
            for label in LABELS:
                self.ok("POST", "/labels", name=label)

    def send(self, method, route="", **body):
        return self.server.api.request(method, f"/teach/{self.name}{route}", json=body or None)

    def ok(self, method, route="", **body):
        reply = self.send(method, route, **body)
        assert reply.is_success, reply.text
        return reply.json()

    def ask(self, **more):
        return self.ok("POST", "/next", teacher=str(id(self)), **more)["question"]

    def answer(self, most, **more):
        asked = []
        while len(asked) < most and (question := self.ask(**more)):
            self.ok("PUT", f"/answers/{question['row']}", label=TRUTH[question["text"]])
            asked.append(question)
        return asked

    def lines(self, file):
        return [json.loads(x) for x in self.server.project.read_lines(f"{self.name}/{file}.jsonl")]

    def counts(self):
        return {each["name"]: each["answers"] for each in self.ok("GET")["labels"]}


def test_each_distinct_row_is_asked_once_and_the_sample_is_never_taught(server):
    teacher = Teacher(server, FEW)
    asked = teacher.answer(100)
    assert sorted(each["text"] for each in asked) == sorted(FEW)
    assert [teacher.ok("GET")[key] for key in ("rows", "repeated", "empty")] == [20, 2, 2]
    sample = {each["input"]["customer_message"] for each in teacher.lines("sample")}
    assert sample == {each["text"] for each in asked if each["is_sample"]}
    taught = {each["input"] for file in ("examples", "unlabelled") for each in teacher.lines(file)}
    assert len(sample) == 4
    assert taught == set(FEW) - sample


def test_the_first_questions_range_over_the_whole_file(server):
    taught = [each["text"] for each in Teacher(server).answer(24) if not each["is_sample"]]
    assert {TRUTH[each] for each in taught} == set(LABELS)
    assert len({each[:10] for each in taught}) >= 8


def test_an_upload_is_safe_to_repeat_and_never_replaces_a_folder(server):
    teacher = Teacher(server, FEW)
    teacher.answer(2)
    assert upload(server, teacher.name, export(FEW)).json()["examples"] == 2
    assert upload(server, teacher.name, export(FEW[1:])).status_code == 409
    assert "Customer message" in upload(server, "typo", export(FEW), "Custmer message").text
    assert "different texts" in upload(server, "typo", export(FEW[:3])).json()["message"]
    assert not (server.project.folder / "typo").exists()


def test_labels_change_and_keep_their_answers_and_other_edits(server):
    teacher = Teacher(server, FEW)
    teacher.answer(100)
    before, workflow = teacher.counts(), server.project.folder / teacher.name / "workflow.yaml"
    workflow.write_text(workflow.read_text().replace("nodes:", "# Mine.\nnodes:"))
    odd = ["no", "1.10", "$in.x", "a: #b {c}", "Rücksendung"]
    for name in odd:
        teacher.ok("POST", "/labels", name=name)
    for _ in range(2):
        teacher.ok("PATCH", "/labels", label="billing", name="Money")
        teacher.ok("PATCH", "/labels", label="login", name="delivery", merge=True)
    moved = {"Money": before["billing"], "delivery": before["delivery"] + before["login"]}
    assert list(teacher.counts().items()) == [*moved.items(), *dict.fromkeys(odd, 0).items()]
    assert teacher.send("PATCH", "/labels", label="Money", name="Delivery").status_code == 409
    assert teacher.send("DELETE", "/labels?label=Money").status_code == 409
    assert len(teacher.ok("DELETE", "/labels?label=no")["labels"]) == 6
    assert "# Mine." in workflow.read_text()
    checked = server.project.lattice("check", workflow)
    assert checked.status == 0, checked


_BRANCHES = """
  route: {op: SWITCH, value: $vars.label}
  refuse: {op: FAIL, message: Not ours}
  other: {op: FAIL, message: Nor this}

edges:
  - {from: label, to: route}
  - {from: route, to: refuse, case: [billing]}
  - {from: route, to: other, default: true, when: '$vars.label == "login"'}

output:"""


def test_a_label_changes_with_its_cases_or_not_at_all(server):
    teacher = Teacher(server, FEW)
    teacher.answer(6)
    workflow = server.project.folder / teacher.name / "workflow.yaml"
    workflow.write_text(workflow.read_text().replace("\noutput:", _BRANCHES))
    teacher.ok("PATCH", "/labels", label="billing", name="Money")
    text, counts = workflow.read_text(), teacher.counts()
    assert "case: [Money]" in text
    merged = teacher.send("PATCH", "/labels", label="Money", name="delivery", merge=True)
    compared = teacher.send("PATCH", "/labels", label="login", name="Access")
    assert [merged.status_code, compared.status_code] == [409, 409]
    assert "`route`" in merged.json()["message"]
    assert (workflow.read_text(), teacher.counts()) == (text, counts)
    checked = server.project.lattice("check", workflow)
    assert checked.status == 0, checked


def test_an_answer_names_the_one_that_it_replaces(server):
    teacher = Teacher(server, FEW)
    route = f"/answers/{teacher.ask()['row']}"
    assert teacher.send("PUT", route, label="gone").status_code == 409
    assert teacher.ok("PUT", route, label="login")["is_changed"]
    assert not teacher.ok("PUT", route, label="login")["is_changed"]
    assert teacher.send("PUT", route, label="billing").status_code == 409
    assert teacher.send("PUT", route, label=None, was="billing").status_code == 409
    assert teacher.counts()["login"] == 1
    teacher.ok("PUT", route, label=None, was="login")
    assert teacher.lines("examples") == []


def test_two_people_and_a_crash_lose_no_answer(server):
    one = Teacher(server)
    other = Teacher(server, name=one.name)
    assert one.ask()["row"] != other.ask()["row"]
    with Server(server.project) as second, ThreadPoolExecutor() as threads:
        teachers = [one, other, Teacher(second, name=one.name)]
        asked = [x for each in threads.map(lambda t: t.answer(8), teachers) for x in each]
        second.process.kill()
    answered = {each["text"] for each in asked}
    assert len(one.lines("examples") + one.lines("sample")) == len(answered) >= 16
    assert sum(one.counts().values()) == len(answered)


def test_the_results_have_every_answer_that_a_person_gave(server):
    teacher = Teacher(server, FEW)
    asked = teacher.answer(100)
    given = {text: TRUTH[text] for text in FEW}
    # One test row, and then one taught row, is given a label that the head would not give it.
    for is_sample in (True, False):
        odd = next(each for each in asked if each["is_sample"] == is_sample)
        was = given[odd["text"]]
        given[odd["text"]] = label = next(each for each in LABELS if each != was)
        teacher.ok("PUT", f"/answers/{odd['row']}", label=label, was=was)
        rows = results(server, teacher.ok("POST", "/run?wait=50", max_usd=None))
        assert {text: rows[text]["label"] for text in FEW} == given
        assert rows[FEW[0].upper()]["label"] == given[FEW[0]]
    server.api.post(f"/runs/{rows[odd['text']]['run_id']}/replay").raise_for_status()
    learn = {"workflow": f"{teacher.name}/workflow.yaml"}
    server.api.post("/workflows/learn", json=learn).raise_for_status()
    assert len(teacher.lines("examples")) == len(FEW) - 4


def test_groups_show_which_label_is_missing(server):
    teacher = Teacher(server)
    teacher.ok("DELETE", "/labels?label=login")
    about = "a parcel or package that is late, lost by the courier, or to be tracked"
    teacher.ok("PATCH", "/labels", label="delivery", name="delivery", description=about)
    groups = teacher.ok("GET", "/groups?count=9")["items"]
    found = {(TRUTH[each["typical"][0]], each["label"]) for each in groups}
    assert {label for truth, label in found if truth == "login"} == {None}
    assert ("delivery", "delivery") in found


def test_the_estimate_agrees_with_the_run_and_a_guarantee_ends_with_more_teaching(server):
    teacher = Teacher(server)
    teacher.answer(22)
    assert teacher.send("POST", "/guarantee", max_error=0.1).status_code == 422
    teacher.answer(100, only_sample=True)
    estimate = teacher.ok("GET", "/estimate")
    first, *_, last = estimate["points"]
    assert (estimate["sample"], first["answers"], last["answers"]) == (72, 0, 15)

    batch = teacher.ok("POST", "/run?wait=50", max_usd=None)
    assert teacher.ok("POST", "/run", max_usd=None)["batch_id"] == batch["batch_id"]
    query = {"workflow": f"{teacher.name}/workflow.yaml", "filename": "next.csv", "wait": 50}
    rows = results(server, server.api.post("/batches", params=query, content=export()).json())
    sample = [each["input"]["customer_message"] for each in teacher.lines("sample")]
    done = [x for x in sample if rows[x]["status"] == "completed" and rows[x]["label"] == TRUTH[x]]
    assert len(done) > 36
    assert abs(len(done) - last["right"]) <= 7

    assert teacher.ok("POST", "/guarantee", max_error=0.1)["is_given"]
    assert teacher.ok("GET", "/guarantee")["given"]["is_current"]
    teacher.answer(1)
    assert not teacher.ok("GET", "/guarantee")["given"]["is_current"]
    assert teacher.ok("POST", "/run?wait=50", max_usd=None)["batch_id"] != batch["batch_id"]


@pytest.mark.parametrize(
    ("earlier", "later", "labels", "trend"),
    [(60, 80, 3, "rising"), (90, 90, 3, "level"), (90, 90, 50, "unclear")],
)
def test_the_curve_is_level_only_once_each_label_has_had_answers(earlier, later, labels, trend):
    def outcomes(right):
        return [Outcome(row < right, True) for row in range(100)]

    assert trend_of({40: outcomes(earlier), 80: outcomes(later)}, labels) == trend
