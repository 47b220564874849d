import pytest

from tests.ladder.support import CLAIM, extract, record

DATE = {"type": "string", "format": "date"}


def quoting(kind, **settings):
    return extract(record(x=kind), quote=["x"], repairs=0, **settings)


@pytest.mark.parametrize(
    ("kind", "text", "reply", "value"),
    [
        ("number", "Total: $1,234.50.", "1,234.50", 1234.5),
        ("number", "Total: $1,234.50.", "$1,234.50", 1234.5),
        ("number", "Total: $1,234.50.", 1234.5, 1234.5),
        ("number", "Total: $1,234.50.", "1234.50", 1234.5),
        ("number", "Summe: 1.234,50 €", "1.234,50 €", 1234.5),
        ("number", "1.200 Stück zu 3,50", "1.200", 1200),
        ("number", "Credit of -40.00", "-40.00", -40),
        ("number", "Credit 40.00-", "40.00-", -40),
        ("number", "VAT at 19%", "19%", 19),
        ("integer", "We need 1,200 of them", "1,200", 1200),
        ("integer", "A table for six", "six", 6),
        ("integer", "A table for six", 6, 6),
        (DATE, "Due 3 March 2025.", "3 March 2025", "2025-03-03"),
        (DATE, "Due 3 March 2025.", "2025-03-03", "2025-03-03"),
        (DATE, "Sent 25/03/2025, due 03/04/2025", "03/04/2025", "2025-04-03"),
        ("string", "From ACME\n  Ltd.", "acme ltd", "ACME\n  Ltd"),
        ("string", "Ask O’Brien", "O'Brien", "O’Brien"),
        ("string", "A-12345 and A-1234.", "A-1234", "A-1234"),
        ("string", "请给张伟退款", "张伟", "张伟"),
        ("string", "Order #4471", 4471, "4471"),
        ("string", "Surname: None", "None", "None"),
        ("string", "Open 6am-7am", "6am", "6am"),
        ("string", "A 5-star hotel", "5", "5"),
        ("string", "A 4.5-star hotel", "star", "star"),
        ("string", "Open 6 AM-7 PM", "7 PM", "7 PM"),
        ("string", "ΟΔΟΣ 5, Straße 1", "οδος 5,  STRAßE", "ΟΔΟΣ 5, Straße"),
        ({"type": "string", "pattern": "^A-"}, "order a-1234", "A-1234", "A-1234"),
    ],
)
async def test_the_model_copies_and_the_runtime_converts(ask, kind, text, reply, value):
    assert (await ask(quoting(kind), text, {"x": reply})).value == {"x": value}


@pytest.mark.parametrize(
    ("kind", "text", "reply"),
    [
        ("number", "Total: 1,234.50", 234.5),
        ("number", "Total: 1,234.50", "234.50"),
        ("number", "Total: 1,234.50", "1,234"),
        ("number", "Refund order A-1234", 1234),
        ("number", "Credit of -40.00", 40),
        ("number", "Refund 1 item", True),
        ("number", "Refund 40", [40]),
        ("integer", "It weighs 2.5 kg", "2.5"),
        (DATE, "Due 13 March 2025", "3 March 2025"),
        (DATE, "Due 3 March 2025", "2025-03-04"),
        ("string", "Order A-1234", "A-123"),
        ("string", "Order A-1234", "A-9999"),
        ("string", "Invoice INV-2024-001", "INV-2024"),
        ("string", "Joanna called", "Ann"),
        ("string", "Part 12-ABC", "12"),
        ("string", "Part x-12-abc", "abc"),
        ("string", "A 4.5-star hotel", "5"),
    ],
)
async def test_what_the_input_does_not_state_is_rejected(ask, kind, text, reply):
    result = await ask(quoting(kind), text, {"x": reply})
    assert (result.outcome, result.value) == ("failed", None)
    assert [problem["field"] for problem in result.notes("rejected")[0]["problems"]] == ["x"]


@pytest.mark.parametrize(
    ("kind", "text", "reply", "locale", "value"),
    [
        ("number", "Pay 1.234 now", "1.234", "de", 1234),
        ("number", "Pay 1.234 now", 1.234, "en", 1.234),
        (DATE, "Due 03/04/2025", "03/04/2025", "en-GB", "2025-04-03"),
        (DATE, "Due 03/04/2025", "2025-03-04", "en-US", "2025-03-04"),
    ],
)
async def test_ambiguity_is_unsure_until_a_locale_settles_it(ask, kind, text, reply, locale, value):
    unsure = await ask(quoting(kind) | {"repairs": 2}, text, {"x": reply})
    assert (unsure.outcome, unsure.value, unsure.calls) == ("unsure", None, 1)
    assert "locale" in str(unsure.error)
    settled = await ask(quoting(kind, locale=locale), text, {"x": reply})
    assert (settled.value, settled.requests[0].locale) == ({"x": value}, locale)


async def test_quotes_reach_into_lists(ask):
    lines = {"type": "array", "items": record(kind="string", amount="number")}
    node = extract(record(lines=lines), quote=["lines[*].amount"])
    replies = [
        {"lines": [{"kind": "fee", "amount": each} for each in ("3.50", wrong)]}
        for wrong in ("8", "7")
    ]
    result = await ask(node, "Post 3.50, packing 7", *replies)
    assert [line["amount"] for line in result.value["lines"]] == [3.5, 7]
    assert result.notes("rejected")[0]["problems"][0]["field"] == "lines[1].amount"


async def test_strings_inside_an_object_input_can_be_quoted(ask):
    said = 'the "blue"\none'
    result = await ask(quoting("string") | {"input": "$in"}, f"I want {said}", {"x": said})
    assert result.value == {"x": said}


async def test_a_required_field_that_the_text_lacks_is_not_forced(ask):
    result = await ask(CLAIM, "Refund 40, please.", {"order_id": None, "amount": "40"})
    assert (result.outcome, result.candidate) == ("failed", {"amount": 40})
    assert "order_id" in str(result.error)
    assert all("null" in each.schema["properties"]["order_id"]["type"] for each in result.requests)


@pytest.mark.parametrize("keyword", ["oneOf", "anyOf", "allOf"])
async def test_no_branch_of_a_schema_escapes_its_quote(ask, keyword):
    card = record(amount="number", card="string")
    bank = record(required=keyword != "allOf", amount="number", iban="string")
    node = extract(record(payment={keyword: [card, bank]}), quote=["payment.amount"])
    replies = {"payment": {"amount": 41, "card": "Visa"}}, {"payment": {"amount": "$1,040"}}
    result = await ask(node, "Paid $1,040 by Visa", *replies)
    assert (result.value, result.calls) == ({"payment": {"amount": 1040, "card": "Visa"}}, 2)


async def test_quoting_a_list_of_objects_quotes_each_field(ask):
    lines = {"type": "array", "items": record(item="string", amount="number")}
    node = extract(record(lines=lines), quote=["lines"], repairs=0)
    result = await ask(node, "A lamp, 40", {"lines": [{"item": "desk", "amount": "41"}]})
    (rejection,) = result.notes("rejected")
    assert [each["field"] for each in rejection["problems"]] == ["lines[0].item", "lines[0].amount"]


@pytest.mark.parametrize(
    ("kind", "text", "reply"),
    [
        ("number", "Total RM84.20[?]", "84.20"),
        ("number", "Total RM84.20[?]", "RM84.20[?]"),
        ("number", "Total EUR 1[?] 284,20", "1 284,20"),
        (DATE, "Due 3[?] March 2025", "3 March 2025"),
        ("string", "Invoice A-1284[?]", "A-1284"),
    ],
)
async def test_what_ocr_was_unsure_of_is_unsure(ask, kind, text, reply):
    answer = await ask(quoting(kind), text, {"x": reply})
    assert answer.outcome == "unsure"


async def test_a_figure_that_ocr_read_well_elsewhere_is_sure(ask):
    answer = await ask(quoting("number"), "Total 84.20[?]\nCard 84.20", {"x": "84.20"})
    assert answer.value == {"x": 84.2}
