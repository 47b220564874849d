"""How a model answers when its server ignores the reply's schema."""

import pytest

from tests.ladder.support import INTENT, extract, record

SEVERAL = INTENT | {"multiple": True}
WRITE = {"op": "LLM_WRITE", "max_words": 9}
LINES = {"type": "array", "items": record(required=False, unit_price="number")}
ORDER = extract(record(required=False, order_id="string", lines=LINES))


@pytest.mark.parametrize(
    ("node", "reply", "value"),
    [
        (INTENT, "Label: refund", "refund"),
        (INTENT, '{"category": "refund", "why": "asks for money"}', "refund"),
        (INTENT, '["refund"]', "refund"),
        (SEVERAL, "refund, other", ["refund", "other"]),
        (SEVERAL, "- refund\n- other", ["refund", "other"]),
        (WRITE, '"Thank you."', "Thank you."),
        (WRITE, '"Yes," she said, "do."', '"Yes," she said, "do."'),
        (WRITE, "Be brief.</think>Thank you.", "Thank you."),
        (
            ORDER,
            '{"Order ID": "A", "lines": [{"unitPrice": 2}]}',
            {"order_id": "A", "lines": [{"unit_price": 2}]},
        ),
        (ORDER, '{"Order ID": "B", "order_id": "A"}', {"order_id": "A"}),
    ],
)
async def test_a_plain_answer_needs_no_repair(ask, node, reply, value):
    answer = await ask(node, "text", reply)
    assert (answer.value, answer.calls) == (value, 1)


@pytest.mark.parametrize(
    ("node", "reply"),
    [
        (INTENT, "not refund"),
        (INTENT, '["refund", "other"]'),
        (INTENT, '{"rejected": "refund"}'),
        (SEVERAL, "refund, but not other"),
        (WRITE, '""'),
    ],
)
async def test_an_answer_that_would_be_a_guess_is_invalid(ask, node, reply):
    assert (await ask(node | {"repairs": 0}, "text", reply)).outcome == "failed"
