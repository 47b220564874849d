"""What becomes of a guess where the workflow sets no threshold, and of very long lists."""

import json

import pytest

from lattice import Runtime
from lattice.contracts.models import BoundProfile, ModelReply
from lattice.heads import head_cache
from lattice.runtime.driving import driver
from tests.ladder.test_learned_tier import CLASSIFY, CLEAR, THINGS, TOWNS, VAGUE, Llm, teach

pytestmark = pytest.mark.model

__all__ = ["teach"]

BY_MODEL = {"op": "LLM_CLASSIFY", "labels": ["billing", "login"], "learned": False}
SUPPLIERS = [
    {"id": f"S-{100 + number}", "name": name, "town": TOWNS[number % 5]}
    for number, name in enumerate(
        [
            *(
                f"{town} {thing.title()} {kind} Ltd"
                for town in TOWNS
                for thing in THINGS
                for kind in ("Works", "Imports")
            ),
            *("Müller Bau GmbH", "Acme Ltd", "Acme Steel Ltd", "Orbit Inc.", "Orbit B.V."),
            "Quickfix Plumbing and Drains",
        ]
    )
]


def saying(answer, confidence, is_embedded=True):
    return Llm(ModelReply(answer, confidence=confidence), is_embedded=is_embedded)


@pytest.mark.parametrize(
    ("node", "confidence", "is_embedded", "outcome"),
    [
        (BY_MODEL, 0.6, True, "unsure"),
        (BY_MODEL, 0.95, True, "ok"),
        (BY_MODEL | {"min_confidence": 0}, 0.0006, True, "ok"),
        (BY_MODEL | {"min_confidence": 0.5}, 0.6, True, "ok"),
        (BY_MODEL, 0.1, False, "ok"),
        (BY_MODEL, None, False, "ok"),
        ({"op": "LLM_WRITE", "instruction": "Reply.", "max_words": 9}, 0.1, True, "ok"),
    ],
)
async def test_only_an_embedded_models_guess_is_unsure(ask, node, confidence, is_embedded, outcome):
    asked = await ask(node, CLEAR, models=saying("login", confidence, is_embedded))

    assert (asked.outcome, asked.calls, asked.value or asked.candidate) == (outcome, 1, "login")


async def test_an_embedded_models_guess_escalates(ask):
    node = BY_MODEL | {"escalate": [{"to": "MEDIUM_PLAN", "after": ["unsure"]}]}
    models = {"SMALL_EXEC": saying("billing", 0.6), "MEDIUM_PLAN": Llm("login")}

    asked = await ask(node, CLEAR, models=models)

    assert (asked.value, asked.calls) == ("login", 2)


@pytest.mark.parametrize("node", [CLASSIFY, BY_MODEL])
async def test_a_run_that_was_stored_with_no_threshold_replays(workflow, teach, monkeypatch, node):
    async with Runtime(models=saying("login", 0.3)) as runtime:
        with monkeypatch.context() as before:
            before.setattr(head_cache, "DEFAULT_MIN_CONFIDENCE", 0.0)
            before.setattr(
                driver, "with_default_limits", lambda p: BoundProfile(p.name, is_embedded=True)
            )
            stored = await runtime.run(workflow(node), {"text": VAGUE})
        assert (await runtime.replay(stored)).output["outcome"] == "ok"
        assert (await runtime.run(workflow(node), {"text": VAGUE})).output["outcome"] == "unsure"


@pytest.mark.parametrize(
    "labels",
    [
        ["urgent", "not_urgent"],
        ["spam", "notSpam"],
        ["Low priority", "High priority"],
        {"paid": "it has been settled", "unpaid": "it is still open"},
        ["dringend", "nicht dringend"],
        ["bug", "feature_request", "question"],
    ],
)
async def test_a_judgement_is_never_decided_by_a_labels_name(ask, labels):
    node = {"op": "LLM_CLASSIFY", "labels": labels, "learned": True}

    asked = await ask(node, "Production is down", models=saying(next(iter(labels)), 0.9))

    assert (asked.value, asked.calls) == (next(iter(labels)), 1)


async def test_one_request_is_found_in_a_long_email_and_two_are_unsure(ask, teach):
    def email(*requests):
        return (
            "Dear all,\nI hope you enjoyed the long weekend. We spent ours walking in the hills."
            f" {' '.join(requests)} My sister sends her greetings too.\n\nKind regards, Ann Lee\n"
            "This message is confidential. Please think of the trees before you print it."
        )

    model, parcel = Llm("", is_embedded=True), "My parcel is late."
    assert (await ask(CLASSIFY, email(parcel), models=model)).value == "delivery"
    assert (await ask(CLASSIFY, email(parcel, f"{CLEAR}."), models=model)).outcome == "unsure"


def choosing(**keys):
    return {"op": "LLM_CHOOSE", "from": SUPPLIERS, "allow_none": True} | keys


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Invoice 7\nPorto Kettle Imports Ltd\n3 Mill Road, Leeds", "Porto Kettle Imports Ltd"),
        ("SEPA MUELLER BAU 0042", "Müller Bau GmbH"),
        ("bill from Acme Steel Limited", "Acme Steel Ltd"),
        ("bill from Acme Ltd", "Acme Ltd"),
        ("Quikfix Plumbing & Drains", "Quickfix Plumbing and Drains"),
        ("our ref s-100", "Leeds Lamp Works Ltd"),
    ],
)
async def test_a_name_in_a_long_list_needs_no_model(ask, text, name):
    asked = await ask(choosing(), text, models=Llm("S-101", is_embedded=True))

    assert (asked.value["name"], asked.calls) == (name, 0)


@pytest.mark.parametrize("text", ["bill from Orbit", "Acme Mirror Ltd", "Müller Bau AG"])
async def test_a_small_model_cannot_make_a_lookalike_sure(ask, text):
    likeliest = Llm(
        lambda request: ModelReply(_offered(request)[-2], confidence=0.99), is_embedded=True
    )

    asked = await ask(choosing(), text, models=likeliest)

    assert asked.outcome == "unsure"
    assert len(_offered(likeliest.requests[0])) == 11


async def test_a_model_chooses_by_meaning_from_a_shortlist(ask):
    model = Llm(SUPPLIERS[-1]["id"])

    asked = await ask(choosing(), "the plumber who unblocked our sink", models=model)

    assert asked.value == SUPPLIERS[-1]
    assert len(_offered(model.requests[0])) == 26


async def test_a_shortlist_that_may_lack_the_answer_is_unsure(ask):
    model = Llm(lambda request: _offered(request)[0])

    asked = await ask(choosing(allow_none=False), "whichever is cheapest", models=model)

    assert asked.outcome == "unsure"


def _offered(request):
    return request.schema["properties"]["id"]["enum"]


def test_a_summary_says_what_to_do_about_unsure_rows(project):
    node = {"op": "LLM_CLASSIFY", "input": "$in.text", "labels": ["billing", "login"]}
    flow = {"lattice": 1, "name": "teams", "nodes": {"team": node | {"out": "$vars.team"}}}
    project.write("teams.json", json.dumps(flow | {"output": {"team": "$vars.team"}}))
    project.write("rows.csv", f"text\n{VAGUE}\n")

    said = project.lattice("run", "teams.json", "--input", "rows.csv", "--out", "out.csv")

    assert (said.status, "0 completed, 1 unsure" in said.err) == (1, True)
    assert "--from out.csv" in said.err
    assert "`min_confidence: 0`" in said.err
