"""The `openai:` adapter, through its SDK, against a server on loopback."""

import json
import math

import pytest

from lattice.contracts.models import Message
from lattice.lir.errors import ConfigError
from lattice.models.openai import OpenAIModel
from lattice.testing import ModelError, ModelRequest, ScriptedModel
from tests.ladder.support import (
    CLAIM,
    GOOD,
    INTENT,
    TEXT,
    ChatServer,
    Response,
    completion,
    escalating,
    extract,
    record,
    rejection,
)

KEY = "sk-made-up-for-this-test"
REQUEST = ModelRequest("n", (Message("user", TEXT),), 64, record(label="string"))


@pytest.fixture
async def model(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    model = OpenAIModel("m", base_url=server.url, api_key_env="MY_KEY", usd_per_mtok=(1, 2))
    yield model
    await model.aclose()


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (completion(""), "invalid"),
        (completion(None), "invalid"),
        (completion("They want their money back."), "invalid"),
        (completion(None, refusal="I cannot help."), "refused"),
        (completion("", "content_filter"), "refused"),
        (rejection(400, "Blocked by the content management policy"), "refused"),
        (rejection(400, "No."), "refused"),
        (completion(" " * 64, "length"), "truncated"),
        (rejection(400, "the request exceeds the available context size"), "too_long"),
        (Response({"id": "x"}), "unavailable"),
        (Response({"choices": []}), "unavailable"),
        (Response("<html>Sign in</html>"), "unavailable"),
        (Response(completion("refund").body, is_cut=True), "unavailable"),
        (rejection(429, "Slow down"), "unavailable"),
        (rejection(503, "Loading"), "unavailable"),
    ],
)
async def test_every_fault_has_a_cause_that_escalate_can_match(ask, server, model, response, cause):
    server.respond = response
    models = {"SMALL_EXEC": model, "MEDIUM_PLAN": ScriptedModel({"n": "refund"})}
    result = await ask(escalating(INTENT, cause), TEXT, models=models)
    assert result.value == "refund"
    assert [note["cause"] for note in result.notes("escalation")] == [cause]


async def test_a_server_that_always_fails_is_called_exactly_attempts_times(ask, server, model):
    server.respond = rejection(500, "Oops")
    assert (await ask(INTENT, TEXT, models=model)).outcome == "failed"
    assert len(server.bodies) == 3


async def test_every_attempt_is_in_the_cost(ask, server, model):
    server.respond = completion("?")
    result = await ask(INTENT, TEXT, models=model)
    assert result.run.total_cost_usd == pytest.approx(3 * (50 * 1 + 10 * 2) / 1e6)


async def test_a_strict_subset_is_sent_and_the_whole_schema_enforced(ask, server, model):
    schema = record(
        code={"type": "string", "pattern": r"^A-\d[\dx]$"},
        word={"type": "string", "pattern": r"^\w+$", "maxLength": 100_000},
        size={"oneOf": [{"type": "integer"}, {"enum": ["big"]}]},
    )
    good = {"code": "A-12", "word": "fine", "size": "big"}
    replies = iter([good | {"word": "not one"}, good])
    server.respond = lambda request: completion(next(replies))
    result = await ask(extract(schema | {"required": ["code"]}), TEXT, models=model)
    assert (result.value, result.calls) == (good, 2)
    sent = server.bodies[0]["response_format"]["json_schema"]
    assert sent["strict"]
    assert sent["schema"]["required"] == list(good)
    assert sent["schema"]["additionalProperties"] is False
    assert sent["schema"]["properties"]["code"]["pattern"] == "^A-[0-9][0-9x]$"
    assert not any(each in json.dumps(sent) for each in ("\\", "maxLength", "oneOf", "x-"))


@pytest.mark.parametrize(
    ("status", "disliked", "first_row"),
    [
        (400, "pattern", 2),
        (500, "pattern", 2),
        (400, "json_schema", 3),
        (422, "response_format", 4),
    ],
)
async def test_a_rejected_schema_is_simplified_once(
    ask, server, model, status, disliked, first_row
):
    server.respond = lambda request: (
        rejection(status, "Bad request")
        if f'"{disliked}":' in json.dumps(request)
        else completion(GOOD)
    )
    for requests in (first_row, first_row + 1):
        assert (await ask(CLAIM, TEXT, models=model)).value == GOOD
        assert len(server.bodies) == requests


async def test_settings_that_a_model_refuses_are_dropped_once(server, model):
    complaints = {
        "max_tokens": "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
        "temperature": "'temperature' does not support 0 with this model.",
        "logprobs": "'logprobs' is not supported with this model.",
    }
    server.respond = lambda request: next(
        (rejection(400, why) for name, why in complaints.items() if name in request),
        completion("refund"),
    )
    for _ in range(2):
        assert (await model.complete(REQUEST)).text == "refund"
    assert len(server.bodies) == 5
    assert server.bodies[0]["max_tokens"] == server.bodies[-1]["max_completion_tokens"] == 64
    assert server.bodies[-1]["response_format"] == server.bodies[0]["response_format"]


def scored(*tokens):
    return {
        "content": [
            {"token": token, "logprob": own, "top_logprobs": [{"token": "x", "logprob": best}]}
            for token, own, best in tokens
        ]
    }


OPEN, CLOSE = ('{"label": "', -7, -0.1), ('"}', 0, 0)


@pytest.mark.parametrize(
    ("logprobs", "confidence"),
    [
        (scored(OPEN, ("ref", -0.2, -0.2), ("und", -0.1, -0.1), CLOSE), math.exp(-0.3)),
        (scored(("```json", -3, -3), OPEN, ("refund", -0.5, -0.5), CLOSE), math.exp(-0.5)),
        (scored(OPEN, ("refund", -9, -0.1), CLOSE), None),
        (scored(("unrelated", 0, 0)), None),
        ({"content": None}, None),
    ],
)
async def test_confidence_comes_from_unforced_value_tokens(server, model, logprobs, confidence):
    server.respond = completion({"label": "refund"}, logprobs=logprobs)
    assert (await model.complete(REQUEST)).confidence == pytest.approx(confidence)


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        (
            {
                "prompt_tokens": 9,
                "completion_tokens": 2,
                "prompt_tokens_details": {"cached_tokens": 4},
            },
            (9, 2, 4),
        ),
        ({"prompt_tokens": -9, "completion_tokens": 2}, (None, None, 0)),
        (None, (None, None, 0)),
    ],
)
async def test_usage_is_read_or_left_unknown(server, model, usage, counts):
    server.respond = Response(completion("refund").body | {"usage": usage})
    reply = await model.complete(REQUEST)
    assert (reply.input_tokens, reply.output_tokens, reply.cached_tokens) == counts


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry_After": "7"}, 7),
        ({"Retry_After": "7", "retry_after_ms": "250"}, 0.25),
        ({"Retry_After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"Retry_After": "soon"}, None),
    ],
)
async def test_retry_after_is_passed_on_and_the_sdk_never_retries(server, model, headers, seconds):
    server.respond = rejection(429, "Slow down", **headers)
    with pytest.raises(ModelError) as raised:
        await model.complete(REQUEST)
    assert (raised.value.retry_after, raised.value.billed, len(server.bodies)) == (
        seconds,
        False,
        1,
    )


@pytest.mark.parametrize(
    ("status", "said", "error"),
    [
        (401, "Incorrect API key", ConfigError),
        (404, "No such model", ConfigError),
        (429, "insufficient_quota", ConfigError),
        (502, "Bad gateway", ModelError),
    ],
)
async def test_a_fault_of_the_set_up_is_told_apart_and_no_key_shows(
    server, model, status, said, error
):
    server.respond = rejection(status, f"{said}: {KEY}")
    with pytest.raises(error) as raised:
        await model.complete(REQUEST)
    assert KEY not in str(raised.value)


async def test_a_server_that_has_stopped_is_unavailable_and_unbilled():
    with ChatServer() as stopped:
        model = OpenAIModel("m", base_url=stopped.url.replace("//", "//user:hunter2@"))
    with pytest.raises(ModelError) as raised:
        await model.complete(REQUEST)
    await model.aclose()
    assert (raised.value.code, raised.value.billed) == ("unavailable", False)
    assert "hunter2" not in str(raised.value) + model.profile.name


async def test_openais_other_credentials_are_not_sent_to_another_server(server, monkeypatch):
    for name in ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}")
    model = OpenAIModel("m", base_url=server.url)
    await model.complete(REQUEST)
    await model.aclose()
    assert KEY not in json.dumps(server.headers)


async def test_a_missing_key_says_what_to_set(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(ConfigError, match="OPENAI_API_KEY"):
        await OpenAIModel("m").prepare()
