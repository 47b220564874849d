"""Each provider through its real SDK, against a stand-in that enforces its documented limits."""

import json
import sys
from pathlib import Path

import pytest

from lattice import LatticeError
from lattice.runtime.setup.model_setup import build_model, settings_for
from tests.providers.servers import KEY, Answer, Refusal
from tests.providers.support import (
    INTENT,
    PROSE,
    WRITE,
    every_provider,
    in_turn,
    on,
    one_node,
    text_of,
)

both_ways = pytest.mark.parametrize("streamed", [False, True])
ONCE = {"retry": {"attempts": 1}, "repairs": 0}
STRING = {"type": "string"}


def record(fields, required=None):
    names = list(fields) if required is None else required
    return {"type": "object", "properties": fields, "required": names}


def nested(depth, leaf, wrap):
    return wrap(nested(depth - 1, leaf, wrap)) if depth else leaf


DEMANDING = record(
    {
        "code": {"type": "string", "pattern": r"^A-\d{4}$", "maxLength": 6},
        "amount": {"type": "number", "minimum": 1, "maximum": 99},
        "size": {"oneOf": [{"type": "integer"}, {"enum": ["big"]}]},
        "tags": {"type": "array", "items": STRING, "minItems": 2, "uniqueItems": True},
        "note": {"type": ["string", "null"], "not": {"const": ""}},
    },
    ["code", "amount", "size", "tags"],
)
FITTING = {"code": "A-1234", "amount": 40, "size": "big", "tags": ["a", "b"], "note": None}


@every_provider
@both_ways
async def test_the_subset_is_accepted_and_the_whole_schema_enforced(hosted, streamed):
    replies = json.dumps(FITTING | {"amount": 400}), json.dumps({"amount": 40})
    run = await hosted.run({"op": "LLM_EXTRACT", "schema": DEMANDING}, *replies, streamed=streamed)
    assert (run.output, run.repairs) == (FITTING, 1)
    assert not hosted.server.refusals
    assert "^A-[0-9]{4}$" in json.dumps(hosted.server.requests[0])
    assert bool(hosted.server.requests[0].get("stream")) == streamed


@on("openai", "anthropic")
@pytest.mark.parametrize(
    ("schema", "value", "constrained_by"),
    [
        (record({f"f{n}": STRING for n in range(38)}, []), {"f1": "x"}, {"openai", "anthropic"}),
        (record({f"f{n}": STRING for n in range(60)}, []), {"f1": "x"}, {"openai"}),
        (record({"a": {"enum": [f"v{n}" for n in range(1001)]}}), {"a": "v7"}, {"anthropic"}),
        (record({"a": {"type": "object"}}), {"a": {"any": 1}}, set()),
        (record({"a": {"enum": [[1], [2]]}}), {"a": [2]}, set()),
        (
            nested(11, STRING, lambda inner: record({"a": inner})),
            nested(11, "x", lambda inner: {"a": inner}),
            {"anthropic"},
        ),
    ],
)
async def test_a_schema_past_the_limits_is_never_sent_as_binding(
    hosted, schema, value, constrained_by
):
    run = await hosted.run({"op": "LLM_EXTRACT", "schema": schema}, json.dumps(value))
    assert run.output == value
    (request,) = hosted.server.requests
    is_binding = "output_config" in request or '"strict": true' in json.dumps(request)
    assert is_binding == (hosted.provider in constrained_by)


@every_provider
@both_ways
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer("I cannot help with that.", "refusal"), "refused"),
        (Answer(PROSE, "length"), "truncated"),
        (Answer(PROSE, fault="cut"), "unavailable"),
        (Answer(PROSE, fault="ends"), "unavailable"),
        (Answer(PROSE, fault="error"), "unavailable"),
        (Refusal(500, "Oops"), "unavailable"),
        (Refusal(400, "prompt is too long: 9 tokens > 8 maximum"), "too_long"),
    ],
)
async def test_half_an_answer_is_never_taken_for_one(hosted, streamed, answer, cause):
    if (hosted.provider, streamed, cause) == ("litellm", True, "refused"):
        cause = "invalid"  # LiteLLM leaves a refusal out of a stream, so the reply is empty.
    run = await hosted.run(WRITE | ONCE, answer, streamed=streamed)
    assert (run.status, run.error_code) == ("failed", cause)
    assert len(hosted.server.requests) == 1
    assert "committed" not in [token.kind for token in hosted.tokens]


@on("litellm-anthropic")
async def test_litellms_made_up_stop_is_not_believed(hosted):
    hosted.configure(base_url=hosted.server.url.removesuffix("/v1"))
    run = await hosted.run(WRITE, Answer(PROSE, fault="ends"), PROSE, streamed=True)
    assert (run.output, run.model_calls) == (PROSE, 2)


@every_provider
async def test_a_cut_stream_is_discarded_and_its_retry_committed(hosted):
    run = await hosted.run(WRITE, Answer(PROSE, fault="cut"), PROSE, streamed=True)
    assert run.output == PROSE
    cut, whole = ([t for t in hosted.tokens if t.attempt == n] for n in (1, 3))
    assert (cut[-1].kind, whole[-1].kind) == ("discarded", "committed")
    assert PROSE.startswith(text_of(cut))
    assert [token.text for token in whole[:-1]] == Answer(PROSE).pieces


@every_provider
@both_ways
async def test_retry_after_is_waited_for_and_costs_nothing(hosted, streamed):
    hosted.configure(usd_per_mtok=[1, 0])
    busy = Refusal(429, "Slow down", {"Retry-After": "0.15"})
    run = await hosted.run(INTENT, busy, Answer("refund", fresh=100), streamed=streamed)
    first, second = hosted.server.times
    assert second - first >= 0.15
    assert run.total_cost_usd == 100 / 1e6


@on("anthropic")
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer("refund", "schema_enforcement_failed"), "unavailable"),
        (Answer("refund", "pause_turn"), "unavailable"),
        (Answer("refund", "model_context_window_exceeded"), "truncated"),
        (Refusal(529, "Overloaded"), "unavailable"),
    ],
)
async def test_anthropics_own_endings(hosted, answer, cause):
    assert (await hosted.run(INTENT | ONCE, answer)).error_code == cause


@on("anthropic")
async def test_anthropic_streams_a_long_reply_and_caches_a_long_instruction(hosted):
    node = WRITE | {"max_output_tokens": 60_000, "instruction": "Be very kind. " * 400}
    assert (await hosted.run(node, PROSE)).output == PROSE
    (request,) = hosted.server.requests
    assert request["stream"]
    assert request["system"][0]["cache_control"] == {"type": "ephemeral"}


@on("ollama")
async def test_ollama_is_found_by_its_variable_and_never_sent_more_than_it_reads(
    hosted, monkeypatch
):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{hosted.server.server_port}")
    hosted.configure(base_url=None, api_key_env=None)
    assert (await hosted.run(INTENT)).output == "refund"
    assert (await hosted.run(INTENT, text="many words " * 3000)).error_code == "too_long"
    assert len(hosted.server.requests) == 1


@every_provider
async def test_a_server_that_answers_whole_whatever_it_is_asked(hosted):
    hosted.server.streams = False
    run = await hosted.run(WRITE, PROSE, streamed=True)
    assert run.output == text_of(hosted.tokens) == PROSE
    assert run.model_calls == len(hosted.server.requests) == 1 + (hosted.provider == "litellm")


@on("openai", "anthropic")
@both_ways
async def test_a_reply_keeps_its_servers_names_and_loses_an_echoed_key(hosted, streamed):
    run = await hosted.run(WRITE, f"You sent {KEY}.", streamed=streamed)
    assert run.output == "You sent [secret]."
    assert hosted.reply["response_model"] == hosted.server.model
    assert hosted.reply["response_id"] in ("c", "msg")


async def test_a_placeholder_key_is_not_taken_out_of_replies(hosted, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "anything")
    hosted.server.key = None
    assert (await hosted.run(WRITE, "Ask us anything.")).output == "Ask us anything."


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(400, "Unrecognized request argument: stream_options"),
        Refusal(400, "Streaming is not supported"),
        Refusal(501, "streaming not implemented"),
    ],
)
async def test_a_server_that_cannot_stream_still_answers(hosted, refusal):
    run = await hosted.run(WRITE, refusal, PROSE, streamed=True)
    assert run.output == text_of(hosted.tokens) == PROSE
    assert "stream" not in hosted.server.requests[-1]


@on("openai", "litellm")
async def test_options_are_sent_and_a_wrong_one_stops_the_run(hosted):
    hosted.configure(options={"seed": 7, "temperature": 0.5})
    await hosted.run(INTENT)
    assert hosted.server.requests[0].items() >= {"seed": 7, "temperature": 0.5}.items()
    with pytest.raises(LatticeError, match="correct `seed`"):
        await hosted.run(INTENT, Refusal(400, "Invalid value for 'seed'"))


def rows(hosted, count):
    one_node(hosted.project, INTENT)
    hosted.project.write("rows.csv", "text\n" + "".join(f"row {n}\n" for n in range(count)))
    return "run", "flow.json", "--input", "rows.csv", "--json"


@on("openai", "anthropic", "litellm")
def test_a_bad_key_stops_a_batch_at_once_and_it_resumes(hosted, monkeypatch):
    project, command, wrong = hosted.project, rows(hosted, 30), "sk-wrong-but-still-secret"
    hosted.configure(concurrency=4)
    monkeypatch.setenv("PROVIDER_KEY", wrong)
    said = project.lattice(*command)
    assert (said.status, said.out) == (2, "")
    assert "set PROVIDER_KEY to a key" in said.err
    assert len(hosted.server.requests) <= 4
    monkeypatch.setenv("PROVIDER_KEY", KEY)
    resumed = project.lattice("resume", "--json")
    assert [line["status"] for line in resumed.lines] == ["completed"] * 30
    assert project.lattice("replay", resumed.lines[0]["run_id"]).status == 0
    spent = sum(line["cost_usd"] for line in resumed.lines)
    assert project.lattice("costs", "--json").line["cost_usd"] == pytest.approx(spent)
    stored = b"".join(
        f.read_bytes() for f in project.folder.glob(".lattice/journal*") if f.is_file()
    )
    assert not any(key in said.err or key.encode() in stored for key in (wrong, KEY))


@every_provider
@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Refusal(404, f"model 'x' not found for {KEY}"), "check the model's name|ollama pull"),
        (Refusal(400, "Your credit balance is too low"), "add credit"),
        (Refusal(400, "API key not valid. Please pass a valid API key."), "set PROVIDER_KEY"),
        (Refusal(429, "Daily limit", {"Retry-After": "7200"}), "120 minutes.*lattice resume"),
    ],
)
async def test_a_fault_that_every_row_would_meet_says_what_to_do(hosted, answer, advice):
    with pytest.raises(LatticeError, match=advice) as raised:
        await hosted.run(INTENT, answer)
    assert KEY not in str(raised.value)
    assert len(hosted.server.requests) == 1


@on("openai", "anthropic", "ollama", "litellm-anthropic")
async def test_a_redirect_is_not_followed(hosted):
    moved = Refusal(307, "Moved", {"Location": hosted.server.url + "/elsewhere"})
    with pytest.raises(LatticeError, match=r"base_url|ollama pull"):
        await hosted.run(INTENT, moved)
    assert len(hosted.server.requests) == 1


@on("openai", "anthropic", "litellm", "litellm-anthropic")
@pytest.mark.parametrize("is_in_a_variable", [False, True])
async def test_a_providers_usual_key_goes_to_no_other_server(hosted, monkeypatch, is_in_a_variable):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    hosted.configure(api_key_env=None)
    if is_in_a_variable:
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(name, hosted.server.url)
        hosted.configure(api_key_env=None, base_url=None)
    with pytest.raises(LatticeError, match="add api_key_env"):
        await hosted.run(INTENT)


@every_provider
@pytest.mark.parametrize("status", [408, 500, 503])
async def test_a_request_rejected_with_an_error_status_costs_nothing(hosted, status):
    hosted.configure(usd_per_mtok=[1, 1])
    run = await hosted.run(INTENT | ONCE, Refusal(status, "Down"))
    assert (run.error_code, run.total_cost_usd, run.tokens) == ("unavailable", 0, 0)


@every_provider
def test_a_missing_key_names_its_variable_before_any_row(hosted, monkeypatch):
    monkeypatch.delenv("PROVIDER_KEY")
    said = hosted.project.lattice(*rows(hosted, 3))
    assert (said.status, hosted.server.requests) == (2, [])
    assert "set PROVIDER_KEY in the environment" in said.err
    assert not hosted.project.lattice("runs", "--json").lines


@pytest.mark.parametrize(
    ("name", "variable"),
    [("anthropic:claude-haiku-4-5", "ANTHROPIC_API_KEY"), ("litellm:groq/any", "GROQ_API_KEY")],
)
async def test_a_providers_usual_key_is_missed_before_anything_is_sent(name, variable, monkeypatch):
    monkeypatch.delenv(variable, raising=False)
    with pytest.raises(LatticeError, match=f"set {variable}"):
        await build_model(settings_for(name), Path()).prepare()


@on("anthropic", "litellm")
def test_a_missing_extra_gives_the_install_command(hosted, monkeypatch):
    monkeypatch.setitem(sys.modules, hosted.provider, None)
    said = hosted.project.lattice(*rows(hosted, 3))
    assert said.status == 2
    assert f'pip install ".[{hosted.provider}]"' in said.err


@on("litellm")
async def test_a_name_that_litellm_does_not_know_stops_the_run(hosted):
    hosted.configure(model="litellm:nobody/nothing")
    with pytest.raises(LatticeError, match="provider/model"):
        await hosted.run(INTENT)


@every_provider
async def test_a_stopped_server_is_unavailable_and_costs_nothing(hosted):
    hosted.configure(usd_per_mtok=[1, 1])
    hosted.server.__exit__()
    run = await hosted.run(INTENT | ONCE)
    assert (run.error_code, run.total_cost_usd) == ("unavailable", 0)
    assert "is its server running?" in run.error


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"model": "gpt-4o"}, "one of local, openai, anthropic, ollama, litellm"),
        ({"api_key_env": KEY}, "not the key itself"),
        ({"options": {"max_tokens": 9}}, "Lattice sets `max_tokens` itself"),
        ({"cache_usd_per_mtok": [1, 2]}, "needs `usd_per_mtok`"),
    ],
)
def test_a_wrong_setting_is_explained(hosted, settings, advice):
    hosted.configure(**settings)
    said = hosted.project.lattice(*rows(hosted, 1))
    assert said.status == 2
    assert advice in said.err
    assert KEY not in said.err


async def test_one_server_error_does_not_loosen_a_schema_that_has_worked(hosted):
    hosted.server.answer = in_turn(json.dumps(FITTING | {"amount": 0}), Refusal(500, "Oops"), "{}")
    await hosted.run({"op": "LLM_EXTRACT", "schema": DEMANDING, "repairs": 1})
    assert "minimum" in json.dumps(hosted.server.requests[2]["response_format"])
