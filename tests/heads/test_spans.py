import pytest

from lattice.contracts.heads import TrainingExample
from lattice.heads import tagger
from tests.heads.support import INVOICE_FIELDS, answers, guesses, invoice, training_set

pytestmark = pytest.mark.model

INVOICES = training_set("spans", [invoice(seed) for seed in range(12)], fields=INVOICE_FIELDS)


async def test_invoices_are_tagged_to_the_character(tier):
    new = [invoice(seed) for seed in range(100, 110)]
    found = await answers(tier, INVOICES, [each.text for each in new])
    assert sum(spans == each.answer for spans, each in zip(found, new, strict=True)) >= 9


async def test_a_field_that_is_no_list_is_found_once(tier):
    [guess] = await guesses(tier, INVOICES, [invoice(100).text + invoice(101).text])
    fields = [field for field, _, _ in guess.answer]
    assert fields.count("total") == fields.count("number") == 1
    assert fields.count("lines[*].amount") >= 2
    assert guess.confidence < 0.2


async def test_a_value_far_into_a_long_text_is_found(tier, monkeypatch):
    monkeypatch.setattr(tagger, "_PIECE", 2000)
    padding = "Thank you.\n" * 330
    text = padding + invoice(100).text
    [found] = await answers(tier, INVOICES, [text])
    [(start, end)] = [(a, b) for field, a, b in invoice(100).answer if field == "total"]
    assert ["total", len(padding) + start, len(padding) + end] in found


@pytest.mark.parametrize("count", [0, 1, 3])
async def test_very_few_examples_give_little_confidence(tier, count):
    taught = training_set("spans", [invoice(seed) for seed in range(count)], fields=INVOICE_FIELDS)
    found = await guesses(tier, taught, [invoice(0).text, invoice(100).text])
    assert max(each.confidence for each in found) <= 0.5


async def test_offsets_count_characters(tier):
    cities = ["Oslo", "São Paulo", "Lima", "Zürich", "Cork", "New York"]
    examples = [
        TrainingExample(f"Fly to {city} soon", [["city", 7, 7 + len(city)]]) for city in cities
    ]
    text = "🙂 Fly to Mala\u0301ga soon"
    [[(_, start, end)]] = await answers(
        tier, training_set("spans", examples, fields=("city",)), [text]
    )
    assert text[start:end] == "Mala\u0301ga"


async def test_texts_without_words(tier):
    assert await answers(tier, INVOICES, ["", " \n"]) == [[], []]


async def test_a_text_far_from_every_example_is_not_tagged_with_confidence(tier):
    cities = [
        "Oslo",
        "Lima",
        "Cork",
        "Rome",
        "Bern",
        "Riga",
        "Kyiv",
        "Doha",
        "Baku",
        "Nice",
        "Graz",
        "Pisa",
        "Lyon",
        "Bonn",
        "Linz",
    ]
    examples = [
        TrainingExample(f"{opening} {city} soon", [["city", 7, 11]])
        for city in cities
        for opening in ("Fly to", "Get to")
    ]
    taught = training_set("spans", examples, fields=("city",))
    near, far = await guesses(tier, taught, ["Fly to Faro soon", "Add the salt to Taste and stir"])
    assert far.confidence < 0.5 < near.confidence
    assert near.field_confidences == {"city": pytest.approx(near.confidence)}
