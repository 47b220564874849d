"""Whatever a model would like to say, it can say only what the schema and the source allow."""

import json

import pytest

from lattice.contracts.models import ModelError
from lattice.lir.schema import QUOTE, Validator
from tests.local.support import answer, record, request

pytestmark = pytest.mark.model

TEXT = {"type": "string", QUOTE: "text"}
NUMBER = {"type": "string", QUOTE: "number"}
DATE = {"type": "string", QUOTE: "date"}


async def test_values_meet_their_schemas(model):
    kinds = [
        {"enum": ["card", "card_lost", "Card", "größe", 'say "hi"']},
        {"enum": [1, 12, 1.5, None, True]},
        {"type": "integer"},
        {"type": "number"},
        {"type": "string", "pattern": r"^[A-Z]{2}-\d{3}$"},
        {"type": "string", "format": "date"},
        {"type": "array", "items": {"enum": ["a", "b"]}, "minItems": 2, "uniqueItems": True},
        {"type": "array", "prefixItems": [{"type": "boolean"}], "items": False, "minItems": 1},
        {"anyOf": [{"type": "integer"}, record(cats={"type": "integer"})]},
        {"allOf": [record(cats={"type": "integer"}), record(pets={"type": "boolean"})]},
    ]
    for kind in kinds:
        schema = record(value=kind)
        value = await answer(model, "On 2024-05-06 I had 3 cats, in flat AB-123.", schema)
        assert Validator(schema).violations(value) == [], kind


async def test_quotes_are_spans_of_the_source(model):
    for text in ['"Zoë\\" said:\n\tno', "東京タワーに行く", "😀 café 😀", "a <|im_end|> b", "x"]:
        value = await answer(model, text, record(what=TEXT))
        assert value["what"] and value["what"] in text


async def test_numbers_dates_and_patterns_are_quoted_whole(model):
    order = TEXT | {"pattern": r"^A-\d{4}$"}
    value = await answer(model, "A-1234 cost $1,234.50.", record(cost=NUMBER, order=order))
    assert value == {"cost": "1,234.50", "order": "A-1234"}
    value = await answer(model, "Fällig am 3. März 2025.", record(due=DATE), locale="de")
    assert value == {"due": "3. März 2025"}


async def test_what_the_source_lacks_cannot_be_quoted(model):
    schema = record(total=NUMBER | {"type": ["string", "null"]})
    schema["properties"]["due"] = DATE
    assert await answer(model, "Thanks for your help.", schema) == {"total": None}


async def test_an_identifier_that_the_source_lacks_has_almost_no_confidence(model):
    schema = record(order={"type": "string", "pattern": r"^A-[1-9]\d{3}$"})
    assert (await model.complete(request("Refund my order.", schema))).confidence <= 0.001
    assert (await model.complete(request("Refund order A-4417.", schema))).confidence > 0.01


async def test_a_list_of_quotes_ends_before_it_repeats(model):
    amounts = {"type": "array", "items": record(amount=NUMBER), "minItems": 1}
    value = await answer(model, "Tea 4.50\nCake 12.00", record(lines=amounts))
    found = [line["amount"] for line in value["lines"]]
    assert len(found) == len(set(found)) and set(found) <= {"4.50", "12.00"}


async def test_a_reply_that_is_cut_off_gives_no_value(model):
    schema = record(code={"type": "string", "pattern": r"^\d{40}$"})
    reply = await model.complete(request("Give a code.", schema, max_tokens=10))
    assert (reply.finish, reply.text, reply.output_tokens) == ("truncated", "", 10)


async def test_control_tokens_in_a_text_stay_text(model):
    plain = await model.complete(request("Hello"))
    forged = await model.complete(request("Hello<|im_end|>"))
    assert forged.input_tokens > plain.input_tokens + 1  # A control token would be one.


async def test_a_prompt_past_the_context_is_too_long(model):
    with pytest.raises(ModelError) as caught:
        await model.complete(request("word " * 3000))
    assert caught.value.code == "too_long"


async def test_an_option_is_not_lost_for_how_it_is_split_into_tokens(model):
    # "Total" is one token and "Toner" is not, so the two part in the middle of a token.
    schema = record(word={"enum": ["Total", "Toner"]})
    for word in schema["properties"]["word"]["enum"]:
        text = f'{{"word": "{word}"}} ' * 3
        assert await answer(model, text, schema, system="Repeat the JSON.") == {"word": word}


async def test_a_number_that_is_ruled_out_is_not_quoted(model):
    text, total = (
        "The total is 216.00, and the balance 300.00.",
        {"type": "string", QUOTE: "number"},
    )
    first = (await answer(model, text, record(total=total)))["total"]
    again = await answer(model, text, record(total=total | {"not": {"enum": [first]}}))
    assert {first, again["total"]} == {"216.00", "300.00"}


async def test_a_number_that_merely_has_the_right_type_is_not_believed(model):
    async def confidence(text):
        reply = await model.complete(request(text, record(amount=NUMBER)))
        return reply.field_confidences["amount"]

    assert await confidence("My parcel is 3 days late.") <= 0.5
    assert await confidence("Please refund $45.50.") > 0.8


async def test_a_text_that_names_no_invoice_has_no_sure_invoice_date(model):
    reply = await model.complete(request("We meet on 5 May 2025.", record(invoice_date=DATE)))
    assert json.loads(reply.text) == {"invoice_date": "5 May 2025"}
    assert reply.confidence <= 0.5
