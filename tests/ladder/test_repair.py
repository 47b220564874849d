import pytest

from lattice import Runtime
from lattice.testing import ScriptedModel
from tests.ladder.support import CLAIM, GOOD, TEXT, extract, prompt_of, record

LINE = record(sku="string", amount={"type": "number", "minimum": 0})
A, B, C = ({"sku": sku, "amount": amount} for amount, sku in enumerate("abc", 1))


async def test_only_the_broken_field_is_asked_for_and_the_rest_is_frozen(ask):
    text = "Refund 40 on A-1234, not A-5678."
    result = await ask(CLAIM, text, GOOD | {"amount": 41}, {"order_id": "A-5678", "amount": 40})
    assert result.value == GOOD
    assert list(result.requests[1].schema["properties"]) == ["amount"]
    (complaint,) = result.notes("repair")[0]["packet"]
    assert complaint["field"] == "amount"
    assert complaint["rule"] in prompt_of(result.requests[1])


async def test_a_nested_field_is_repaired_alone(ask):
    node = extract(record(payee=record(name="string", age="integer")))
    replies = {"payee": {"name": "Ann", "age": "old"}}, {"payee": {"name": "Bo", "age": 80}}
    result = await ask(node, TEXT, *replies)
    assert result.value == {"payee": {"name": "Ann", "age": 80}}
    assert list(result.requests[1].schema["properties"]["payee"]["properties"]) == ["age"]


@pytest.mark.parametrize(
    ("again", "lines"),
    [
        ([A, B, C], [A, B, C]),
        ([A | {"amount": 9}, B | {"sku": "z"}, C], [A, B, C]),
        ([B], [A, B, C]),
        ([B, A, C], [A, B, C]),
        ([A, C], [A, C]),
        ([A | {"amount": 9}, C], [A, B, C]),
        ([], [A, C]),
    ],
)
async def test_valid_items_of_a_list_survive_its_repair(ask, again, lines):
    node = extract(record(lines={"type": "array", "items": LINE}))
    result = await ask(
        node, TEXT, {"lines": [A, B | {"amount": -2}, C]}, {"lines": again}, {"lines": [B]}
    )
    assert result.value == {"lines": lines}


async def test_a_failed_check_asks_for_the_fields_that_it_reads(ask):
    schema = record(vendor="string", total="number", lines={"type": "array", "items": LINE})
    node = extract(schema, checks=["sum($out.lines[*].amount) == $out.total"])
    first = {"vendor": "Acme", "total": 6, "lines": [A, B]}
    result = await ask(node, TEXT, first, {"vendor": "Other", "total": 6, "lines": [A, B, C]})
    assert result.value == first | {"lines": [A, B, C]}
    assert set(result.requests[1].schema["properties"]) == {"total", "lines"}


async def test_a_repair_that_passes_over_a_checked_field_leaves_it(ask):
    node = extract(record(net="number", gross="number"), checks=["$out.net <= $out.gross"])
    result = await ask(node, TEXT, {"net": 10, "gross": 2}, {"gross": 12})
    assert (result.value, result.calls) == ({"net": 10, "gross": 12}, 2)


async def test_an_unreadable_repair_loses_nothing(ask):
    result = await ask(CLAIM, TEXT, GOOD | {"amount": 41}, "Sorry!", {"amount": "40"})
    assert (result.value, result.calls) == (GOOD, 3)


async def test_packets_are_bounded_and_hold_no_history(ask):
    names = [f"field_{number}" for number in range(20)]
    replies = [
        dict.fromkeys(names, letter * size)
        for letter, size in zip("wxyz", (500, 600, 9, 900), strict=True)
    ]
    result = await ask(extract(record(**dict.fromkeys(names, "number")), repairs=3), TEXT, *replies)
    asked, first, _, third = (len(prompt_of(request)) for request in result.requests)
    assert third <= first < asked + 2000
    assert "www" not in prompt_of(result.requests[3])
    assert list(result.requests[3].schema["properties"]) == names


async def test_when_all_repairs_fail_the_error_says_what_and_where(ask):
    node = CLAIM | {"checks": ["$out.amount > 50"]}
    result = await ask(node, TEXT, GOOD)
    assert (result.outcome, result.value, result.candidate) == ("failed", None, GOOD)
    assert "amount: `$out.amount > 50`" in str(result.error)
    assert result.calls == len(result.notes("rejected")) == 3


ITEMS = [{"id": 1, "price": 5}, {"id": 2, "price": 50}]


@pytest.fixture
def choose(workflow):
    async def run(items, *replies, **settings):
        node = {"op": "LLM_CHOOSE", "from": "$in.items"} | settings
        offered = {"type": "array", "items": record(required=False, id="integer", price="number")}
        model = ScriptedModel({"n": list(replies)})
        async with Runtime(models=model, journal=":memory:") as runtime:
            run = await runtime.run(workflow(node, items=offered), {"text": TEXT, "items": items})
        return run.output, len(model.requests)

    return run


@pytest.mark.parametrize("reply", [2, "2", {"id": "2"}, {"id": 2, "price": 0}])
async def test_a_choice_is_the_item_that_was_offered(choose, reply):
    output, calls = await choose(ITEMS, reply)
    assert (output["value"], calls) == (ITEMS[1], 1)


@pytest.mark.parametrize("wrong", [3, True, None, {}, 2])
async def test_a_choice_that_is_not_on_offer_or_fails_a_check_is_repaired(choose, wrong):
    output, calls = await choose(ITEMS, wrong, 1, checks=["($out.price ?? 0) < 10"])
    assert (output["value"], calls) == (ITEMS[0], 2)


@pytest.mark.parametrize(("items", "calls"), [(ITEMS, 1), ([], 0)])
async def test_none_may_be_chosen(choose, items, calls):
    output, made = await choose(items, None, allow_none=True)
    assert (output["outcome"], output["value"], made) == ("ok", None, calls)


@pytest.mark.parametrize(
    ("items", "why"),
    [([], "empty"), ([{"id": 1}, {"id": 1}], "two items"), ([{"price": 1}], "no `id`")],
)
async def test_options_that_cannot_be_chosen_from_fail_with_no_call(choose, items, why):
    output, calls = await choose(items, 1)
    assert (output["outcome"], calls) == ("failed", 0)
    assert why in str(output["error"])
