import asyncio
import json
from contextlib import ExitStack

import pytest

from benchmarks import recorded
from lattice import Runtime, Workflow
from tests.tuning import desk

pytestmark = pytest.mark.model

ESCALATES = "escalate: [{to: MEDIUM_PLAN, after: [unsure]}]"
MIXED = desk.plain_rows()[::4] + desk.coded_rows(30)
FALLBACK = """\
  other: {op: PACK, value: billing, out: $vars.topic}
edges:
  - {from: topic, to: other, outcome: unsure, when: "($ctx.nodes.topic.confidence ?? 0) < 0.3"}
output:"""


@pytest.fixture
def models(project):
    """Starts a server for each class, which gives these answers."""
    with ExitStack() as stack:

        def start(**answers):
            servers = {
                name: stack.enter_context(recorded.serve(desk.answering(rows)))
                for name, rows in answers.items()
            }
            lines = [recorded.config(server, name) for name, server in servers.items()]
            project.write("lattice.toml", "".join(["[models]\n", *lines]))
            return list(servers.values())

        yield start


def tune(project, rows, *options, status=0):
    data = desk.write_rows(project, "data.jsonl", rows)
    said = project.lattice("tune", "flow.yaml", data, "--json", *options)
    assert said.status == status, said.err
    return said.line


def run(project, rows):
    project.write("inputs.json", json.dumps([{"text": text} for text, _ in rows]))
    return project.lattice("run", "flow.yaml", "--input", "inputs.json", "--json", "--again")


def topics(said):
    return [each["output"] and each["output"]["topic"] for each in said.lines]


def test_a_useless_model_is_never_called_and_a_useful_one_only_where_it_helps(project, models):
    desk.set_up(project, ESCALATES)
    poor, good = models(SMALL_EXEC=desk.mistaken(MIXED), MEDIUM_PLAN=MIXED)
    settings = tune(project, MIXED)["nodes"]["topic"]["settings"]
    assert settings["unused"] == ["SMALL_EXEC"]
    assert poor.calls <= 64
    poor.asked.clear()
    good.asked.clear()
    assert topics(run(project, MIXED)) == [label for _, label in MIXED]
    assert poor.calls == 0
    assert 20 <= good.calls <= 35


def test_no_model_is_paid_for_when_the_head_is_always_right(project, models):
    desk.set_up(project)
    rows = desk.plain_rows()[::6]
    (model,) = models(SMALL_EXEC=rows)
    assert tune(project, rows)["model_calls"] == 0
    run(project, desk.coded_rows(3))
    assert model.calls == 0


def test_a_useless_head_is_never_asked(project, models):
    desk.set_up(project)
    models(SMALL_EXEC=desk.coded_rows(60))
    assert tune(project, desk.coded_rows(60))["nodes"]["topic"]["settings"]["head"] is False


def test_without_a_head_a_useless_first_model_is_passed_over(project, models):
    desk.set_up(project, f"learned: false\n{ESCALATES}")
    rows = desk.coded_rows(24)
    poor, _ = models(SMALL_EXEC=desk.mistaken(rows), MEDIUM_PLAN=rows)
    tune(project, rows)
    poor.asked.clear()
    assert topics(run(project, rows[:3])) == [label for _, label in rows[:3]]
    assert poor.calls == 0


def test_the_share_escalated_and_the_spending_can_be_capped(project, models):
    desk.set_up(project)
    (model,) = models(SMALL_EXEC=MIXED)
    assert 0 < tune(project, MIXED, "--max-escalated", 0.15)["nodes"]["topic"]["escalated"] <= 0.15
    model.asked.clear()
    capped = tune(project, MIXED, "--max-usd", 0.08)
    assert 0 < capped["cost_usd"] <= 0.08
    assert capped["model_calls"] == model.calls
    assert "--max-usd ran out" in capped["notes"][-1]


def test_a_model_that_is_down_is_not_judged_useless(project):
    desk.set_up(project, "retry: {attempts: 1}")
    with recorded.serve([]) as gone:
        project.write("lattice.toml", f"[models]\n{recorded.config(gone, 'SMALL_EXEC')}")
    said = project.lattice("tune", "flow.yaml", desk.write_rows(project, "data.jsonl", MIXED))
    assert said.status == 1
    assert "cannot be measured" in said.err
    assert list(project.folder.glob("*tuned*")) == []


def test_a_min_confidence_still_holds(project, models):
    desk.set_up(project, "min_confidence: 0.99999")
    models(SMALL_EXEC=desk.mistaken(MIXED))
    tune(project, MIXED)
    assert topics(run(project, desk.coded_rows(2))) == [None, None]


def test_rows_that_are_examples_are_left_out(project, models):
    desk.set_up(project)
    models(SMALL_EXEC=[])
    seen = [("My invoice  is wrong", "billing"), ("no package", "shipping")]
    tuned = tune(project, seen + desk.plain_rows()[:5])
    assert tuned["rows"] == 5
    assert "as examples: 2 rows" in tuned["notes"][0]
    said = project.lattice("tune", "flow.yaml", desk.write_rows(project, "seen.jsonl", seen))
    assert said.status == 2
    assert "every row is also an example" in said.err


def test_an_example_is_known_whatever_the_order_of_its_fields(project):
    desk.set_up(project)
    flow = (project.folder / "flow.yaml").read_text()
    project.write("flow.yaml", flow.replace("$in.text", "{body: $in.text, via: mail}"))
    rows = desk.plain_rows()[::12]
    taught = [{"input": {"via": "mail", "body": text}, "expected": team} for text, team in rows]
    project.write("examples.jsonl", "\n".join(map(json.dumps, taught)))
    said = project.lattice("tune", "flow.yaml", desk.write_rows(project, "data.jsonl", rows))
    assert said.status == 2 and "every row is also an example" in said.err


def test_steps_that_no_row_scores_are_not_run_and_nothing_is_changed(project, models):
    desk.set_up(project)
    project.write("desk_tools.py", "def file(topic: str) -> str: raise SystemExit('called')")
    steps = """
  reply: {op: LLM_WRITE, input: $in.text, max_words: 20, after: [topic], out: $vars.reply}
  file: {op: TOOL_CALL, tool: file, args: {topic: $vars.topic}, after: [topic]}
output: {topic: $vars.topic, reply: $vars.reply}"""
    text = (project.folder / "flow.yaml").read_text()
    project.write("flow.yaml", text.replace("\noutput: {topic: $vars.topic}", steps))
    models(SMALL_EXEC=[])
    with (project.folder / "lattice.toml").open("a") as file:
        file.write('[tools]\nfile = "desk_tools:file"')
    tuned = tune(project, [(text, {"topic": label}) for text, label in desk.plain_rows()[:9]])
    assert (list(tuned["nodes"]), tuned["model_calls"]) == (["topic"], 0)
    assert project.lattice("runs", "--json").lines == []


def test_the_guarantee_sets_doubtful_rows_aside(project):
    desk.set_up(project)
    rows = desk.plain_rows()[::2] + desk.coded_rows(60)
    guarantee = tune(project, rows, "--max-error", 0.05)["guarantee"]
    assert 130 <= guarantee["let_through"] <= 150
    assert "random sample" in guarantee["assumes"]
    given = topics(run(project, rows))
    assert sum(each is not None for each in given) == guarantee["let_through"]
    wrong = sum(each not in (None, label) for each, (_, label) in zip(given, rows, strict=True))
    assert wrong == guarantee["wrong"]


def test_rows_that_chose_the_settings_do_not_vouch_for_them(project, models):
    desk.set_up(project)
    rows = desk.plain_rows()[::4] + desk.coded_rows(51)
    models(SMALL_EXEC=rows)
    guarantee = tune(project, rows, "--max-error", 0.1)["guarantee"]
    assert guarantee["rows"] == 80
    assert guarantee["let_through"] >= 70


def test_a_guarantee_can_make_a_node_unsure_above_its_min_confidence(project):
    desk.set_up(project, "min_confidence: 0.3")
    path = project.folder / "flow.yaml"
    path.write_text(path.read_text().replace("output:", FALLBACK))
    data = desk.write_rows(project, "data.jsonl", desk.plain_rows()[::9])
    assert project.lattice("check", "flow.yaml").status == 0

    said = project.lattice("tune", "flow.yaml", data, "--max-error", 0.2)

    assert "`$vars.topic` may be unset" in said.err
    assert not (project.folder / "flow.tuned.json").exists()


def test_too_few_rows_for_a_guarantee(project):
    desk.set_up(project)
    data = desk.write_rows(project, "data.jsonl", desk.plain_rows()[:20])
    said = project.lattice("tune", "flow.yaml", data, "--max-error", 0.05)
    assert said.status == 2
    assert "needs 59 rows" in said.err
    rows = desk.plain_rows()[::4]
    rows[::35] = desk.mistaken(rows[::35])
    before = topics(run(project, rows[1:2]))
    guarantee = tune(project, rows, "--max-error", 0.05, status=1)["guarantee"]
    assert guarantee["rows_needed"] > len(rows)
    assert not list(project.folder.glob("*tuned*"))
    assert topics(run(project, rows[1:2])) == before != [None]


def test_a_batch_warns_of_drift_once_and_only_then(project):
    desk.set_up(project)
    rows = desk.plain_rows()
    tune(project, rows[::5], "--max-error", 0.2)
    assert "drift" not in run(project, rows[1::5]).err
    strays = [(text, None) for text in desk.dressed(desk.STRAYS)[::2]]
    assert run(project, rows[2::15] + strays).err.count("warning: drift at `topic`") == 1

    async def from_python():
        async with Runtime() as runtime:
            with pytest.warns(UserWarning, match="no longer look like the calibration rows"):
                batch = runtime.batch(Workflow.load("flow.yaml"), "inputs.json")
                runs = [each async for each in batch]
            events = [(each, event) for each in runs async for event in runtime.events(each)]
            ((noticed, event),) = [pair for pair in events if pair[1].kind == "drift"]
            assert event.data["node"] == "topic"
            assert (await runtime.replay(noticed)).status == noticed.status

    asyncio.run(from_python())


def test_the_odds_that_no_label_fits_are_raised_where_rows_show_it(project, models):
    desk.set_up(project)
    flow = (project.folder / "flow.yaml").read_text()
    project.write("flow.yaml", flow.replace("account]", "account, other]"))
    near = ["the printer is wrong", "my bus is late", "I forgot my umbrella", "my bike is locked"]
    rows = desk.plain_rows()[::9] + [(text, "other") for text in desk.dressed(near)[::5]]
    models(SMALL_EXEC=[(text, "billing") for text, _ in rows])
    assert tune(project, rows)["nodes"]["topic"]["settings"]["otherwise_weight"] > 1
    assert topics(run(project, rows[-12:])).count("other") >= 8


def test_each_node_gets_its_own_rungs(project, models):
    """The head reads the city well, and cannot know which room a code stands for."""
    cities = ["Oslo", "Lima", "Accra", "Hanoi", "Quito", "Turin", "Perth", "Cork", "Graz", "Pune"]
    texts = {f"{a} to {city} soon": city for a in ("fly", "drive", "go", "ride") for city in cities}
    trips = [(text, {"city": city}) for text, city in texts.items()]
    desk.write_rows(project, "examples.jsonl", trips[:20])
    project.workflow("""
        input:
          type: object
          required: [text, codes]
          properties:
            text: {type: string, maxLength: 99}
            codes: {type: array, maxItems: 1, items: {type: string, maxLength: 99}}
        nodes:
          trip:
            op: LLM_EXTRACT
            input: $in.text
            schema: {type: object, required: [city], properties: {city: {type: string}}}
            quote: [city]
            examples: examples.jsonl
            out: $vars.trip
          rooms:
            op: MAP
            over: $in.codes
            as: code
            body:
              nodes:
                pick:
                  op: LLM_CHOOSE
                  input: $tmp.code
                  from: [{id: north}, {id: south}, {id: west}]
                  out: $tmp.room
              output: $tmp.room.id
            out: $vars.rooms
        output: {city: $vars.trip.city, rooms: $vars.rooms}
        """)
    rooms = [(f"code {7919 * at % 1000}", ["north", "south", "west"][at % 3]) for at in range(20)]
    models(SMALL_EXEC=trips + [(code, {"id": room}) for code, room in rooms])
    rows = [
        {"input": {"text": text, "codes": [code]}, "expected": trip | {"rooms": [room]}}
        for (text, trip), (code, room) in zip(trips[20:], rooms, strict=True)
    ]
    project.write("data.json", json.dumps(rows))
    nodes = project.lattice("tune", "flow.yaml", "data.json", "--json").line["nodes"]
    assert nodes["trip"]["settings"]["unused"] == ["SMALL_EXEC"]
    assert nodes["rooms/pick"]["settings"]["head"] is False
    figures = project.lattice("eval", "flow.yaml", "data.json", "--json").line
    assert (figures["accuracy"], figures["model_calls"]) == (1, 20)
