"""Rung 1, on the real embedder. Language models are scripted, to show when they are called."""

import json
from dataclasses import replace

import pytest

from lattice import Runtime
from lattice.testing import ModelError, ScriptedModel

pytestmark = pytest.mark.model

TEAMS = {
    "billing": ["I was charged twice", "my invoice is wrong", "please refund my payment"],
    "delivery": ["my parcel is late", "where is my package", "the courier lost the box"],
    "login": ["I forgot my password", "cannot sign in", "my account is locked"],
}
CLASSIFY = {"op": "LLM_CLASSIFY", "labels": list(TEAMS), "examples": "examples.jsonl"}
CLEAR, VAGUE = "I forgot my password and cannot sign in", "the weather is mild in spring"
TOWNS = [
    "Leeds",
    "Oslo",
    "Porto",
    "Lyon",
    "Graz",
    "Turin",
    "Ghent",
    "Cork",
    "Malmo",
    "Bern",
    "Split",
    "Riga",
    "Brno",
    "Bath",
]
THINGS = [
    "lamp",
    "chair",
    "kettle",
    "rug",
    "desk",
    "mirror",
    "vase",
    "clock",
    "shelf",
    "stool",
    "fan",
    "tray",
    "mat",
    "jug",
]


class Llm:
    """A model that does not stand in for the head."""

    def __init__(self, *replies, is_embedded=False):
        scripted = ScriptedModel({"n": list(replies)})
        self.profile = replace(scripted.profile, is_embedded=is_embedded)
        self.complete, self.requests = scripted.complete, scripted.requests


@pytest.fixture
def teach(tmp_path):
    def write(pairs):
        rows = (json.dumps({"input": text, "expected": answer}) for text, answer in pairs)
        (tmp_path / "examples.jsonl").write_text("\n".join(rows))

    write((text, team) for team, texts in TEAMS.items() for text in texts)
    return write


def rung(asked):
    return asked.notes("step_ended")[0].get("rung")


async def test_a_confident_head_answers_with_no_model(ask, teach):
    asked = await ask(CLASSIFY, CLEAR, models=Llm("billing"))

    assert (asked.value, asked.calls, rung(asked)) == ("login", 0, "learned")


async def test_an_unsure_head_gives_way_to_a_better_model_whose_answer_is_noted(ask, teach):
    asked = await ask(CLASSIFY, VAGUE, models=Llm("billing"))

    assert (asked.value, asked.calls, rung(asked)) == ("billing", 1, "SMALL_EXEC")
    assert [(n["input"], n["expected"]) for n in asked.notes("taught")] == [(VAGUE, "billing")]


@pytest.mark.parametrize(("least", "outcome"), [({}, "unsure"), ({"min_confidence": 0}, "ok")])
async def test_the_embedded_model_never_overrules_the_head(ask, teach, least, outcome):
    asked = await ask(CLASSIFY | least, VAGUE, models=Llm("billing", is_embedded=True))

    assert (asked.outcome, asked.calls, rung(asked)) == (outcome, 0, "learned")
    assert (asked.value or asked.candidate) in TEAMS


async def test_an_escalation_passes_over_the_embedded_model(ask, teach):
    small, medium = Llm("login", is_embedded=True), Llm("billing")
    node = CLASSIFY | {"escalate": [{"to": "MEDIUM_PLAN", "after": ["unsure"]}]}

    asked = await ask(node, VAGUE, models={"SMALL_EXEC": small, "MEDIUM_PLAN": medium})

    assert (asked.value, small.requests) == ("billing", [])
    assert asked.notes("escalation") == [
        {"from": "learned", "to": "MEDIUM_PLAN", "cause": "unsure"}
    ]


async def test_when_the_better_model_is_down_the_heads_guess_is_the_candidate(ask, teach):
    asked = await ask(CLASSIFY, VAGUE, models=Llm(ModelError("unavailable", "down")))

    assert asked.outcome == "failed" and asked.candidate in TEAMS


async def test_a_model_gets_a_shortlist_and_the_nearest_examples(ask, teach):
    labels = [*THINGS, "other"]
    teach((f"my {thing} {fault}", thing) for thing in THINGS for fault in ("broke", "is late"))
    model = Llm("kettle")

    node = CLASSIFY | {"labels": labels, "min_confidence": 1}
    await ask(node, "the thing that boils water for tea broke", models=model)

    offered = model.requests[0].schema["properties"]["label"]["enum"]
    assert {"kettle", "other"} <= set(offered) < set(labels)
    said = [message.content for message in model.requests[0].messages]
    assert "my kettle broke" in said
    assert not any(label in text for label in set(labels) - set(offered) for text in said)


@pytest.mark.parametrize("multiple", [False, True])
async def test_a_head_that_has_no_idea_withholds_no_label(ask, teach, multiple):
    teach((f"my {thing} broke", [thing] if multiple else thing) for thing in THINGS)
    model, labels = Llm("kettle"), [*THINGS, *TOWNS]

    node = CLASSIFY | {"labels": labels, "multiple": multiple, "min_confidence": 1}
    await ask(node, VAGUE, models=model)

    (answer,) = model.requests[0].schema["properties"].values()
    assert answer.get("items", answer)["enum"] == labels


async def test_a_head_is_held_to_the_checks(ask, teach):
    node = CLASSIFY | {"checks": ['$out != "login"']}

    asked = await ask(node, CLEAR, models=Llm("billing", is_embedded=True))

    assert (asked.value, asked.calls) == ("billing", 1)


@pytest.mark.parametrize(
    ("node", "is_embedded", "calls"),
    [
        ({"labels": {"billing": "charges", "login": "passwords, signing in"}}, True, 0),
        ({"labels": ["billing", "login"]}, True, 0),
        ({"labels": ["billing", "login"]}, False, 1),
        ({"labels": ["billing", "login"], "learned": False}, True, 1),
        ({"labels": ["billing", "login"], "instruction": "Not {{ $in.text }}"}, True, 1),
        ({"labels": ["login", "no"], "instruction": "Is it about login?"}, True, 1),
    ],
)
async def test_labels_serve_as_examples_only_for_the_embedded_model(ask, node, is_embedded, calls):
    model = Llm("login", is_embedded=is_embedded)

    asked = await ask({"op": "LLM_CLASSIFY"} | node, CLEAR, models=model)

    assert (asked.value, asked.calls) == ("login", calls)


@pytest.mark.parametrize(
    ("labels", "pairs", "text", "answer"),
    [
        (["billing", "login"], [], CLEAR, "login"),
        (["login"], [("hello", "login")], VAGUE, "login"),
        (["billing", "password reset"], [("charged twice", "billing")], CLEAR, "password reset"),
    ],
    ids=["an empty file", "one label", "a label with no example"],
)
async def test_scant_examples_work(ask, teach, labels, pairs, text, answer):
    teach(pairs)

    asked = await ask(CLASSIFY | {"labels": labels}, text, models=Llm("", is_embedded=True))

    assert (asked.value, asked.calls) == (answer, 0)


@pytest.mark.parametrize("keys", [{"labels": [*TEAMS, "other"]}, {"otherwise": "front desk"}])
async def test_what_fits_no_label_gets_the_catch_all(ask, teach, keys):
    node = CLASSIFY | {"labels": [*TEAMS, "front desk"]} | keys
    model = Llm("", is_embedded=True)

    assert (await ask(node, VAGUE, models=model)).value == node["labels"][-1]
    assert (await ask(node, CLEAR, models=model)).value == "login"


async def test_a_scripted_model_stands_in_for_the_head(ask, teach):
    assert (await ask(CLASSIFY, CLEAR, "billing")).value == "billing"


async def test_a_ranker_chooses(ask, teach):
    teach([("my parcel is late", "track"), ("I was charged twice", "refund")])
    items = [
        {"id": "refund", "about": "give money back"},
        {"id": "track", "about": "find a parcel"},
        {"id": "reset", "about": "reset a password"},
    ]
    node = {"op": "LLM_CHOOSE", "from": items, "examples": "examples.jsonl"}

    asked = await ask(node, "I forgot my password", models=Llm("", is_embedded=True))

    assert (asked.value, asked.calls) == (items[2], 0)


def orders(**more):
    for number, (town, thing) in enumerate(zip(TOWNS, THINGS, strict=True), start=3):
        text = f"Send the {thing} to {town} for {number},{number + 100}.50 euros"
        yield text, {"town": town, "price": number * 1001 + 100.5} | more


def extraction(quote, **fields):
    schema = {"type": "object", "required": list(fields), "properties": fields}
    return {"op": "LLM_EXTRACT", "schema": schema, "quote": quote, "examples": "examples.jsonl"}


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
ORDER = "Send the sofa to Nantes for 2,450.50 euros"


async def test_a_tagger_copies_and_the_runtime_converts(ask, teach):
    teach(orders())
    node = extraction(["town", "price"], town=TEXT, price=NUMBER)

    asked = await ask(node, ORDER, models=Llm("", is_embedded=True))

    assert (asked.value, asked.calls) == ({"town": "Nantes", "price": 2450.5}, 0)


async def test_a_model_is_asked_only_for_what_is_not_quoted(ask, teach):
    teach(orders(urgent=False))
    node = extraction(["town", "price"], town=TEXT, price=NUMBER, urgent={"type": "boolean"})
    model = Llm("no JSON here", {"urgent": True, "town": "sofa"}, is_embedded=True)

    asked = await ask(node, ORDER, models=model)

    assert asked.value == {"town": "Nantes", "price": 2450.5, "urgent": True}
    assert [list(each.schema["properties"]) for each in model.requests] == [["urgent"]] * 2


async def test_a_head_is_not_taught_its_own_fields(ask, teach):
    teach(orders(urgent=False))
    node = extraction(["town", "price"], town=TEXT, price=NUMBER, urgent={"type": "boolean"})
    text, expected = next(orders(urgent=True))

    asked = await ask(node, text, models=Llm({"urgent": True}))

    assert (asked.value, asked.notes("taught")) == (expected, [])


async def test_an_unsure_tagger_escalates_though_other_fields_are_open(ask, teach):
    teach(orders(urgent=False))
    node = extraction(["town", "price"], town=TEXT, price=NUMBER, urgent={"type": "boolean"})
    node["escalate"] = [{"to": "MEDIUM_PLAN", "after": ["unsure"]}]
    answer = {"town": "Nantes", "price": 12, "urgent": True}
    small, medium = Llm({"urgent": False}, is_embedded=True), Llm(answer)

    text = "12, 13 or 14? Paris, Nantes and Rome all want one by 5"
    asked = await ask(node, text, models={"SMALL_EXEC": small, "MEDIUM_PLAN": medium})

    assert (asked.value, small.requests) == (answer, [])


def invoice(*lines):
    total = sum(amount for _, amount in lines)
    rows = "".join(f"{thing}: {amount}.00\n" for thing, amount in lines)
    items = [{"item": thing, "amount": amount} for thing, amount in lines]
    return f"Invoice\n{rows}Total due {total}.00", {"lines": items, "total": total}


async def test_a_tagger_reads_lists_of_items(ask, teach):
    priced = [(thing, 11 + 7 * n) for n, thing in enumerate(THINGS)]
    teach(invoice(*priced[n : n + 1 + n % 3]) for n in range(len(priced)))
    line = {"type": "object", "properties": {"item": TEXT, "amount": NUMBER}}
    quote = ["lines[*].item", "lines[*].amount", "total"]
    node = extraction(quote, lines={"type": "array", "items": line}, total=NUMBER)

    for lines in ([("sofa", 300)], [("bed", 250), ("table", 80), ("bench", 80)]):
        text, expected = invoice(*lines)
        assert (await ask(node, text, models=Llm("", is_embedded=True))).value == expected


async def test_a_run_replays_with_no_embedder(workflow, teach, tmp_path):
    async with Runtime() as rt:
        run = await rt.run(workflow(CLASSIFY), {"text": CLEAR})
    (tmp_path / "lattice.toml").write_text('embedder = "./gone"')

    async with Runtime("lattice.toml") as rt:
        assert (await rt.replay(run)).output["value"] == "login"


async def test_a_row_has_the_same_answer_whatever_its_neighbours(workflow, teach, tmp_path):
    texts = [f"{CLEAR} {'and ' * n}{town}" for n, town in enumerate(TOWNS)]
    (tmp_path / "rows.csv").write_text("\n".join(["text", *texts]))

    async def guess(rt, run):
        return [e.data["result"] async for e in rt.events(run) if e.kind == "effect_ended"]

    async with Runtime() as rt:
        flow = workflow(CLASSIFY)
        together = [await guess(rt, run) async for run in rt.batch(flow, "rows.csv")]
        alone = [await guess(rt, await rt.run(flow, {"text": text})) for text in texts]
    assert together == alone


async def findings(workflow, node):
    async with Runtime() as rt:
        report = await rt.check(workflow(node))
    return [(each.code, each.at.line, each.message) for each in report.findings if each.at]


async def test_a_value_that_is_not_in_its_text_is_reported_by_line(workflow, teach):
    teach([*orders(), (ORDER, {"town": "Nantes", "price": 451.5})])

    assert await findings(workflow, extraction(["town", "price"], town=TEXT, price=NUMBER)) == [
        ("bad_example", 15, "`price` is 451.5, which is not in the input")
    ]


async def test_conflicting_examples_are_reported_and_a_person_beats_a_model(workflow, tmp_path):
    (tmp_path / "examples.jsonl").write_text(
        '{"input": "lost it", "expected": "login"}\n'
        '{"input": "lost  it", "expected": "delivery"}\n'
        '{"input": "lost it", "expected": "billing", "source": "model"}\n'
        '{"input": "lost it", "expected": "delivery"}\n'
    )

    found = await findings(workflow, CLASSIFY)

    assert [(code, line) for code, line, _ in found] == [
        ("conflicting_examples", 1),
        ("conflicting_examples", 3),
    ]
    assert all('line 2, where the same input gives "delivery"' in each for *_, each in found)


async def test_otherwise_must_be_a_label(workflow, teach):
    (found,) = await findings(workflow, CLASSIFY | {"otherwise": "biling"})

    assert found[0] == "bad_label"
