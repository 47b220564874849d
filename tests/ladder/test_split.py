import re

from lattice.testing import ModelError
from tests.ladder.support import extract, record

LINES = {"type": "array", "minItems": 250, "items": record(sku="string", amount="number")}
INVOICE = extract(
    record(number="string", total="number", lines=LINES),
    quote=["number", "total", "lines[*].sku", "lines[*].amount"],
    split=True,
)
SUMS = {"checks": ["sum($out.lines[*].amount) == $out.total"]}
ROWS = [f"S{row:03} a widget of the usual kind, boxed 2.50" for row in range(300)]
EXPECTED = {
    "number": "INV-7",
    "total": 750,
    "lines": [{"sku": row[:4], "amount": 2.5} for row in ROWS],
}


def document(head="", tail="Total 750.00"):
    return "\n".join(["Invoice INV-7", head, *ROWS, tail])


def reader(request):
    """Answers from its own part alone, as a model would."""
    lines = re.findall(r"^(S\d+) .* (\S+)$", request.source, re.MULTILINE)
    return {
        "number": next(iter(re.findall(r"INV-\d", request.source)), None),
        "total": next(iter(re.findall(r"Total (\S+)", request.source)), None),
        "lines": [{"sku": sku, "amount": amount} for sku, amount in lines],
    }


async def test_parts_end_at_lines_and_are_joined_and_checked_whole(ask):
    result = await ask(INVOICE | SUMS, document(), reader)
    assert result.value == EXPECTED
    assert result.calls > 2
    assert "".join(request.source for request in result.requests) == document()


async def test_a_field_that_no_part_holds_fails(ask):
    result = await ask(INVOICE, document(tail=""), reader)
    assert result.outcome == "failed"
    assert "total" in str(result.error)
    assert result.candidate["lines"] == EXPECTED["lines"]


async def test_a_check_on_the_whole_is_repaired_in_the_parts(ask):
    def forgetful(request):
        return reader(request) | {"lines": reader(request)["lines"][1:]}

    assert (await ask(INVOICE | SUMS, document(), forgetful, reader)).value == EXPECTED


async def test_parts_that_disagree_are_unsure_unless_a_check_decides(ask):
    text = document(head="Total 10.00 was last month's")
    assert (await ask(INVOICE, text, reader)).outcome == "unsure"
    assert (await ask(INVOICE | SUMS, text, reader)).value == EXPECTED


async def test_a_part_that_is_too_long_for_the_model_is_halved(ask):
    def narrow(request):
        return ModelError("too_long", "no room") if len(request.source) > 1500 else reader(request)

    assert (await ask(INVOICE, document(), narrow)).value == EXPECTED


async def test_parts_shrink_to_the_nodes_own_limit(ask):
    result = await ask(INVOICE | {"max_input_tokens": 3000}, document(), reader)
    assert result.value == EXPECTED
    assert max(len(request.source) for request in result.requests) < 3000


async def test_the_habits_of_the_whole_text_settle_each_part(ask):
    node = extract(record(due={"type": "string", "format": "date"}), quote=["due"], split=True)
    text = document(head="Sent 25/03/2025", tail="Due 03/04/2025")
    result = await ask(node, text, lambda r: {"due": "03/04/2025" if "Due" in r.source else None})
    assert result.value == {"due": "2025-04-03"}
