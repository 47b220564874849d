import random

import pytest

from lattice.contracts.heads import TrainingExample
from lattice.heads import ridge
from tests.heads.support import (
    EXAMPLES,
    LABELS,
    NEW_TICKETS,
    OFF_TOPIC,
    answers,
    guesses,
    training_set,
)

pytestmark = pytest.mark.model


async def test_a_few_examples_are_enough(tier):
    found = await guesses(tier, training_set("label", EXAMPLES, LABELS), NEW_TICKETS)
    assert [each.answer for each in found] == list(NEW_TICKETS.values())
    for guess in found:
        assert guess.ranked[0] == [guess.answer, guess.confidence]
        assert sum(chance for _, chance in guess.ranked) == pytest.approx(1, abs=1e-4)
        assert [EXAMPLES[at].answer for at in guess.nearest[:3]] == [n for n, _ in guess.ranked]


async def test_an_unrelated_text_is_less_sure_and_less_familiar(tier):
    taught = training_set("label", EXAMPLES, LABELS)
    near, far = await guesses(tier, taught, NEW_TICKETS), await guesses(tier, taught, OFF_TOPIC)
    assert max(each.confidence for each in far) < 0.8
    assert max(each.familiarity for each in far) < min(each.familiarity for each in near)


@pytest.mark.parametrize(
    "labels",
    [
        ["lostOrStolenCard", "change_address"],
        {"Q1": "A card was lost or stolen", "Q2": "The customer has a new home address"},
    ],
)
async def test_names_or_descriptions_serve_without_examples(tier, labels):
    texts = ["Someone took my wallet with the card in it", "I have moved house"]
    assert await answers(tier, training_set("label", [], labels), texts) == list(labels)


async def test_a_label_with_no_example_can_win(tier):
    taught = training_set("label", EXAMPLES, [*LABELS, "job_application"])
    assert await answers(tier, taught, ["I would like to apply for the job"]) == ["job_application"]


@pytest.mark.parametrize("otherwise", [None, "only"])
async def test_one_label(tier, otherwise):
    found = await guesses(tier, training_set("label", [], ["only"], otherwise), ["anything", ""])
    assert [(each.answer, each.confidence) for each in found] == [("only", 1.0)] * 2


async def test_none_fits_without_an_example_of_it(tier):
    taught = training_set("label", EXAMPLES, [*LABELS, "other"], "other")
    assert await answers(tier, taught, OFF_TOPIC) == ["other"] * 3
    assert await answers(tier, taught, NEW_TICKETS) == list(NEW_TICKETS.values())


async def test_the_name_of_otherwise_teaches_nothing(tier):
    one, other = [
        await guesses(tier, training_set("label", EXAMPLES, [*LABELS, name], name), NEW_TICKETS)
        for name in ("other", "late parcel")
    ]
    assert [each.confidence for each in one] == [each.confidence for each in other]


async def test_examples_of_otherwise_claim_texts_near_a_label(tier):
    pitches = [
        "We sell billing software, want a demo?",
        "Our invoicing product could save you money",
    ]
    text = ["Want a demo of our invoicing software?"]
    labels = [*LABELS, "other"]
    assert await answers(tier, training_set("label", EXAMPLES, labels, "other"), text) == [
        "billing"
    ]
    taught = training_set(
        "label", EXAMPLES + [TrainingExample(each, "other") for each in pitches], labels, "other"
    )
    assert await answers(tier, taught, text) == ["other"]


async def test_a_person_outweighs_a_model(tier):
    text = "The courier charged me a fee"
    for right, wrong in (("billing", "shipping"), ("shipping", "billing")):
        both = [TrainingExample(text, right), TrainingExample(text + ".", wrong, by_model=True)]
        assert await answers(tier, training_set("label", EXAMPLES + both, LABELS), [text]) == [
            right
        ]


async def test_labels_that_mean_nothing_give_no_confidence(tier):
    chance = random.Random(1)
    texts = [f"{each.text} Ref {number}" for each in EXAMPLES for number in range(12)]
    taught = training_set(
        "label", [TrainingExample(text, chance.choice("ABC")) for text in texts], "ABC"
    )
    assert max(each.confidence for each in await guesses(tier, taught, NEW_TICKETS)) < 0.6


PRAISE = [
    f"The {part} is {quality}."
    for part in ("film", "acting", "story")
    for quality in ("a delight", "superb", "full of charm")
]


@pytest.mark.parametrize("others", [["negative"], ["negative", "mixed", "neutral"]])
@pytest.mark.parametrize("complaints", [[], ["I walked out after an hour."]])
async def test_a_label_is_not_sure_for_having_most_of_the_examples(tier, others, complaints):
    examples = [TrainingExample(text, "positive") for text in PRAISE]
    examples += [TrainingExample(text, "negative") for text in complaints]
    texts = ["The film is a mess.", "The acting is wooden.", "The story is full of holes."]
    found = await guesses(tier, training_set("label", examples, ["positive", *others]), texts)
    assert all(each.answer == "negative" or each.confidence < 0.8 for each in found)


async def test_lopsided_examples_stay_sure_where_the_names_agree(tier):
    taught = training_set("label", EXAMPLES[:3], ["billing", "shipping"])
    [guess] = await guesses(tier, taught, ["Why is there an extra fee on my bill?"])
    assert guess.answer == "billing"
    assert guess.confidence >= 0.8


async def test_the_end_of_a_long_text_counts(tier):
    filler = "Hello. " * 200
    texts = [filler + text * 12 for text in NEW_TICKETS]
    taught = training_set("label", EXAMPLES, LABELS)
    assert await answers(tier, taught, texts) == list(NEW_TICKETS.values())


async def test_a_lesson_in_cells_answers_as_a_whole_one(tier, monkeypatch):
    monkeypatch.setattr(ridge, "CELL_SIZE", 40)
    monkeypatch.setattr(ridge, "_CORE_SIZE", 15)
    many = [
        TrainingExample(f"{text} Ref {n}", label) for text, label, _ in EXAMPLES for n in range(12)
    ]
    found = await guesses(tier, training_set("label", many, LABELS), NEW_TICKETS)
    assert [each.answer for each in found] == list(NEW_TICKETS.values())
    assert [many[each.nearest[0]].answer for each in found] == list(NEW_TICKETS.values())


async def test_several_labels_or_none(tier):
    examples = [TrainingExample(text, [label]) for text, label, _ in EXAMPLES]
    texts = [
        "I was billed twice this month. Also, my parcel never arrived.",
        "The app crashes when I log in",
        OFF_TOPIC[0],
    ]
    found = await answers(tier, training_set("labels", examples, LABELS), texts)
    assert found == [["billing", "shipping"], ["technical"], []]


@pytest.mark.parametrize("examples", [[], [TrainingExample("Good morning", [])]])
async def test_several_labels_from_names_alone(tier, examples):
    taught = training_set("labels", examples, ["refund request", "damaged item", "password reset"])
    text = "The item arrived damaged, and I want a refund."
    assert await answers(tier, taught, [text, ""]) == [["refund request", "damaged item"], []]
