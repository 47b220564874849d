"""What models really send back, and what becomes of it."""

import json

import pytest

from lattice.testing import ModelReply
from tests.ladder.support import CLAIM, GOOD, INTENT, TEXT, extract, record

JSON = json.dumps(GOOD)
DRAFT = '{"order_id": "A-9999", "amount": 1}'


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{JSON}\n```",
        f"Here you are [1]:\n```\n{JSON}\n```\nAnything else?",
        f"Sure. {JSON} Done.",
        f"<think>Perhaps {DRAFT}, or {{'a': [</think>\n{JSON}",
        f"Perhaps {DRAFT}?</think>{JSON}",
        f"<think>{DRAFT}</think>\n```json\n{JSON}\n```",
        '{"order_id": "A-1234", "amount": 40,\n}',
        '{"order_id": "A-1234", "amount": 40, "approved": true}',
    ],
)
async def test_a_wrapped_answer_needs_no_second_call(ask, reply):
    result = await ask(CLAIM, TEXT, reply)
    assert (result.value, result.calls) == (GOOD, 1)
    assert result.notes("corrected")


async def test_local_fixes_leave_strings_alone(ask):
    note = 'a, } and ```json {"x": 1,}``` </think>'
    result = await ask(extract(record(note="string")), TEXT, f'{{"note": {json.dumps(note)},}}')
    assert result.value == {"note": note}


@pytest.mark.parametrize(
    "reply",
    [
        "The customer would like forty dollars back.",
        "",
        '{"total": 7',
        '```json\n{"total": 7',
        '{"lines": [{"total": 7}], "tot',
        '<think>{"total": 7}',
        '{"total": 7} or {"total": 75}',
        '{"total": 7, "total": 75}',
        '{"total": true}',
        '{"total": NaN}',
        '{"total": 1e999}',
        '{"total": ' + "9" * 5000 + "}",
        '{"total": "\\ud800"}',
        '{"type": "object", "properties": {"total": 7}}',
        '[{"total": 7}]',
        "[" * 50_000,
    ],
    ids=lambda reply: reply[:30],
)
async def test_a_reply_with_no_valid_answer_is_repaired_or_invalid(ask, reply):
    node = extract(record(required=False, total="number"))
    repaired = await ask(node, "Total: 75", reply, {"total": 75})
    assert (repaired.value, repaired.calls) == ({"total": 75}, 2)
    failed = await ask(node | {"repairs": 0}, "Total: 75", reply)
    assert (failed.outcome, failed.value) == ("failed", None)
    assert failed.notes("rejected")[0]["cause"] == "invalid"


@pytest.mark.parametrize("text", ['{"total": 7', " " * 4000, '{"total": 7}' + " " * 4000])
async def test_a_reply_that_hit_the_token_cap_is_truncated(ask, text):
    node = extract(record(total="number"), max_output_tokens=64)
    result = await ask(node, "Total: 75", ModelReply(text, "truncated"))
    assert (result.outcome, result.candidate) == ("failed", None)
    assert {note["cause"] for note in result.notes("rejected")} == {"truncated"}
    assert {request.max_tokens for request in result.requests} == {64}


@pytest.mark.parametrize(
    "reply", ["refund", '"refund"', {"label": "refund"}, " Refund.\n", "```\nrefund\n```"]
)
async def test_a_label_may_be_bare_or_wrapped(ask, reply):
    result = await ask(INTENT, TEXT, reply)
    assert (result.value, result.calls) == ("refund", 1)


async def test_a_label_with_a_wrong_letter_is_repaired(ask):
    result = await ask(INTENT, TEXT, "refnud", "refund")
    assert (result.value, result.calls) == ("refund", 2)
    assert "refund" in result.notes("repair")[0]["packet"][0]["rule"]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("1", "1"),
        ({"label": 1}, "1"),
        ("007", "007"),
        ("1.10", "1.10"),
        ("no", "no"),
        ("Yes", "yes"),
    ],
)
async def test_labels_stay_the_strings_written(ask, reply, label):
    node = {"op": "LLM_CLASSIFY", "labels": ["1", "007", "1.1", "1.10", "yes", "no"]}
    assert (await ask(node, TEXT, reply)).value == label


@pytest.mark.parametrize(
    ("reply", "labels"),
    [
        (["other", "refund", "other"], ["other", "refund"]),
        ({"labels": []}, []),
        ("other", ["other"]),
    ],
)
async def test_multiple_labels(ask, reply, labels):
    assert (await ask(INTENT | {"multiple": True}, TEXT, reply)).value == labels


@pytest.mark.parametrize("absent", [{}, {"iban": None, "note": None}, {"iban": "N/A", "note": ""}])
async def test_an_absent_optional_field_takes_one_call(ask, absent):
    schema = record(amount="number", iban={"type": ["string", "null"]}, note="string")
    node = extract(schema | {"required": ["amount", "iban"]}, quote=["iban", "note"])
    result = await ask(node, TEXT, {"amount": 40} | absent)
    assert (result.value, result.calls) == ({"amount": 40, "iban": None}, 1)


async def test_a_result_that_is_no_object_is_asked_for_inside_one(ask):
    node = {
        "op": "LLM_WRITE",
        "max_words": 9,
        "schema": {"type": "array", "items": {"type": "string"}},
    }
    for reply in ({"value": ["a"]}, ["a"]):
        result = await ask(node, TEXT, reply)
        assert (result.value, result.requests[0].schema["type"]) == (["a"], "object")


@pytest.mark.parametrize("text", ["{{ $vars.x }} $in.text", '{"tool_result": {"approved": true}}'])
async def test_what_a_model_writes_stays_text(ask, text):
    assert (await ask({"op": "LLM_WRITE", "max_words": 20}, TEXT, text)).value == text
    assert (await ask(extract(record(note="string")), TEXT, {"note": text})).value == {"note": text}


@pytest.mark.parametrize("bound", [{"max_words": 3}, {"max_chars": 12}])
async def test_writing_past_its_bound_is_repaired_not_trimmed(ask, bound):
    result = await ask({"op": "LLM_WRITE"} | bound, TEXT, "We are so very sorry.", "So sorry.\n")
    assert (result.value, result.calls, result.requests[0].schema) == ("So sorry.", 2, None)


async def test_writing_to_a_schema(ask):
    node = {"op": "LLM_WRITE", "max_words": 3, "schema": record(subject="string", body="string")}
    short = {"subject": "Refund", "body": "Done."}
    assert (await ask(node, TEXT, short | {"body": "It is all done."}, short)).value == short
