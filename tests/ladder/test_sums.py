"""An embedded model's sums are mended by reading a number again, and never by making one fit."""

from dataclasses import replace

import pytest

from lattice.lir.schema import Validator
from lattice.testing import ScriptedModel
from tests.ladder.support import extract, record

TEXT = """Unit 2, Mill Lane
Drill 18V | 3 | 40.00 | 120.00
Goggles | 12 | 5.00 | 60.00
Net | 180.00
Tax | 36.00
Total | 216.00
Balance | 300.00"""
LINE = record(count="number", price="number", amount="number")
INVOICE = extract(
    record(lines={"type": "array", "items": LINE}, net="number", tax="number", total="number"),
    quote=["lines", "net", "tax", "total"],
    checks=[
        "all(line.count * line.price == line.amount for line in $out.lines)",
        "sum($out.lines[*].amount) == $out.net",
        "$out.net + $out.tax == $out.total",
    ],
)


def reading(drill=("3", "40.00", "120.00"), goggles=("12", "5.00", "60.00"), **sums):
    lines = [dict(zip(LINE["properties"], each, strict=True)) for each in (drill, goggles)]
    return {"lines": lines, "net": "180.00", "tax": "36.00", "total": "216.00"} | sums


@pytest.fixture
def read(ask):
    async def run(*replies, node=INVOICE, text=TEXT, is_embedded=True):
        model = ScriptedModel({"n": list(replies)})
        model.profile = replace(model.profile, is_embedded=is_embedded)
        result = await ask(node, text, models={"SMALL_EXEC": model})
        result.requests = model.requests
        result.reopened = [each["fields"] for each in result.notes("repair")]
        return result

    return run


@pytest.mark.parametrize(
    ("first", "fields"),
    [
        (reading(total="300.00"), ["total"]),
        (reading(net="216.00"), ["net"]),
        (reading(drill=("3", "2", "120.00")), ["lines[0].price"]),
        (reading(goggles=("3", "5.00", "5.00")), ["lines[1].count", "lines[1].amount"]),
        (reading(net="216.00", total="300.00"), ["net", "total"]),
    ],
)
async def test_only_the_misread_numbers_are_read_again(read, first, fields):
    result = await read(first, reading())
    assert (result.outcome, result.reopened) == ("ok", [fields])
    assert (result.value["total"], result.value["lines"][1]["count"]) == (216, 12)
    asked, again = result.requests
    assert again.messages == asked.messages
    reply = Validator(again.schema)
    assert not reply.violations(reading())
    assert reply.violations(first) and reply.violations(reading(tax="2"))


async def test_an_equation_may_allow_for_rounding(read):
    node = INVOICE | {"checks": ["abs($out.net + $out.tax - $out.total) <= 0.01"]}
    result = await read(reading(total="300.00"), reading(), node=node)
    assert (result.outcome, result.reopened) == ("ok", [["total"]])


async def test_a_second_reading_that_does_not_fit_is_dropped(read):
    node = INVOICE | {"repairs": 1}
    result = await read(reading(total="300.00"), reading(total="2"), node=node)
    assert (result.outcome, result.candidate["total"]) == ("failed", 300)
    assert "$out.net + $out.tax == $out.total" in result.error


async def test_another_rows_number_does_not_mend_a_text_that_is_wrong(read):
    text = TEXT.replace("3 | 40.00", "4 | 10.00")  # Twelve would fit, and the next row has it.
    result = await read(reading(drill=("4", "10.00", "120.00")), text=text)
    assert (result.outcome, result.reopened[0]) == ("failed", ["lines"])


@pytest.mark.parametrize("check", ["$out.total < 3", "$out.total == 216"])
async def test_a_limit_is_not_met_by_ruling_the_answer_out(read, check):
    node = extract(record(total="number"), quote=["total"], checks=[check])
    result = await read({"total": "300.00"}, node=node)
    assert result.outcome == "failed"
    assert not Validator(result.requests[1].schema).violations({"total": "300.00"})


async def test_a_repair_that_changed_nothing_is_not_made_again(read):
    wrong, text = reading(total="217.00"), TEXT.replace("216", "217")
    assert (await read(wrong, text=text)).calls == 2
    assert (await read(wrong, text=text, is_embedded=False)).calls == 3
