"""Where real providers and the networks before them depart from the documented protocol."""

import json

import pytest

from lattice import LatticeError
from tests.providers.servers import Answer, Refusal
from tests.providers.support import INTENT, WRITE, on

ONCE = {"retry": {"attempts": 1}, "repairs": 0}
NUMBER = {
    "op": "LLM_EXTRACT",
    "schema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
}
ALL_THINKING = Answer("", "length", reasoning=140)
PAGE = "<!DOCTYPE html><html><body>You don't have permission to access this.</body></html>"


def thinks_unless_told(efforts=("none",)):
    def answer(request):
        effort = request.get("reasoning_effort")
        if effort and effort not in efforts:
            return Refusal(400, f"Unsupported value: 'reasoning_effort' cannot be '{effort}'")
        is_off = effort or request.get("thinking") == {"type": "disabled"}
        return "refund" if is_off else ALL_THINKING

    return answer


@on("ollama", "anthropic")
async def test_a_model_that_thinks_by_default_answers_at_the_first_attempt(hosted):
    hosted.server.answer = thinks_unless_told()
    assert (await hosted.run(INTENT | ONCE)).output == "refund"


@pytest.mark.parametrize("least", ["none", "low"])
async def test_an_unknown_server_is_asked_to_think_less_once_it_has_thought(hosted, least):
    hosted.server.answer = thinks_unless_told([least])
    assert (await hosted.run(INTENT)).output == "refund"
    first, *_, last = hosted.server.requests
    assert (first.get("reasoning_effort"), last["reasoning_effort"]) == (None, least)
    assert last["response_format"] == first["response_format"]


@on("ollama", "anthropic")
async def test_a_model_that_cannot_stop_thinking_says_what_to_change(hosted):
    def answer(request):
        is_told = "thinking" in request or "reasoning_effort" in request
        return Refusal(400, "thinking cannot be turned off") if is_told else ALL_THINKING

    hosted.server.answer = answer
    run = await hosted.run(INTENT | ONCE)
    assert "spent its whole reply on thinking" in str(run.error)
    hosted.configure(context_tokens=16_000)
    assert (await hosted.run(INTENT | {"max_output_tokens": 4096}, "refund")).output == "refund"
    assert hosted.server.requests[-1].keys().isdisjoint({"thinking", "reasoning_effort"})


@on("ollama")
async def test_an_effort_in_the_options_is_kept(hosted):
    hosted.configure(options={"reasoning_effort": "high"})
    await hosted.run(INTENT)
    assert hosted.server.requests[0]["reasoning_effort"] == "high"


async def test_a_400_for_the_token_limit_is_a_cut_reply_and_keeps_strict_mode(hosted):
    cut = Refusal(
        400,
        "Could not finish the message because max_tokens or model output limit was reached.",
    )
    run = await hosted.run(NUMBER | ONCE, cut)
    assert (run.status, len(hosted.server.requests)) == ("failed", 1)
    assert hosted.reply["finish"] == "truncated"
    assert (await hosted.run(NUMBER, cut, '{"n": 4}')).output == {"n": 4}
    assert all(each["response_format"]["json_schema"]["strict"] for each in hosted.server.requests)


async def test_a_setting_is_dropped_whatever_the_case_of_its_name(hosted):
    hosted.server.answer = lambda request: (
        Refusal(400, "Logprobs is not enabled for this model")
        if "logprobs" in request
        else '{"n": 4}'
    )
    assert (await hosted.run(NUMBER | ONCE)).output == {"n": 4}
    assert hosted.server.requests[-1]["response_format"]["json_schema"]["strict"]


@on("openai", "anthropic")
async def test_a_query_in_the_address_stays_a_query(hosted):
    hosted.server.path += "?api-version=2026-03-01"
    hosted.configure(base_url=f"{hosted.server.url}?api-version=2026-03-01")
    assert (await hosted.run(INTENT | ONCE)).output == "refund"


@on("openai", "anthropic", "litellm")
@pytest.mark.parametrize(
    "block", [Refusal(403, "", body=PAGE), Refusal(403, "Country or territory not supported")]
)
async def test_a_firewall_is_not_taken_for_a_bad_key(hosted, block):
    run = await hosted.run(INTENT, block)
    assert run.status == "failed"
    assert "a firewall" in str(run.error)
    assert "<html" not in str(run.error)


async def test_a_firewall_that_blocks_every_row_stops_the_batch(hosted):
    hosted.configure(concurrency=1)
    hosted.server.answer = Refusal(403, "", body=PAGE)
    with pytest.raises(LatticeError, match="let this machine reach"):
        await hosted.run_each(INTENT, [f"text {number}" for number in range(20)])
    assert len(hosted.server.requests) == 3


async def test_content_in_parts_gives_its_text_and_not_its_thinking(hosted):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
        {"type": "text", "text": "Thank "},
        {"type": "text", "text": "you."},
    ]
    choice = {"message": {"content": parts}, "finish_reason": "stop"}
    hosted.server.whole = lambda answer: {"choices": [choice]}
    assert (await hosted.run(WRITE | ONCE)).output == "Thank you."


async def test_a_wait_that_is_given_in_the_body_is_obeyed(hosted):
    details = [{"@type": "google.rpc.RetryInfo", "retryDelay": "1200s"}]
    body = json.dumps([{"error": {"message": "Quota used up", "details": details}}])
    with pytest.raises(LatticeError, match=r"(?s)429: Quota used up.*20 minutes"):
        await hosted.run(INTENT, Refusal(429, "", body=body))
